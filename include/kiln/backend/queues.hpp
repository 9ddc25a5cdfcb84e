// The streams, events and graphs of a device.
#pragma once

#include <cstdint>
#include <exception>
#include <string>

namespace kiln::detail {

/// The driver's handle. Null is the device's legacy default stream.
using NativeStream = void*;
using NativeEvent = void*;
using NativeGraph = void*;
using NativeExecutable = void*;  ///< A graph that is ready to launch.

/// CUDA's `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`.
inline const NativeStream legacy_handle = reinterpret_cast<NativeStream>(1);      // NOLINT
inline const NativeStream per_thread_handle = reinterpret_cast<NativeStream>(2);  // NOLINT

/// Host code for a device to call, perhaps on a thread of the driver.
class HostFunction {
 public:
  /// `fault` is the hardware fault that came before it, or null.
  virtual void run(const std::exception_ptr& fault) noexcept = 0;

 protected:
  ~HostFunction() = default;
};

struct CaptureInfo {
  NativeGraph graph = nullptr;  ///< Null unless the stream is being captured.
  std::uint64_t id = 0;         ///< Unique in the process, and not 0.
};

/// Any thread may call these functions. No call invalidates a capture on a stream that it does not
/// name.
class Queues {
 public:
  /// Whether work has finished when its call returns. A stream is then only a name.
  virtual bool is_synchronous() const = 0;
  /// A synchronous device cannot queue a free, so it waits for any kernel of another thread.
  virtual void wait_for_running_kernel() {}

  virtual NativeStream create_stream(int priority) = 0;
  virtual void destroy_stream(NativeStream stream) = 0;
  virtual void wait_for_stream(NativeStream stream) = 0;
  virtual bool is_stream_done(NativeStream stream) = 0;
  /// A number that no other stream of this process has had. `is_under_capture` must be false.
  virtual std::uint64_t identify(NativeStream stream) = 0;

  /// Queues a call that does not run after a fault.
  virtual void call(NativeStream stream, HostFunction& function) = 0;
  /// Queues a call that runs even after a fault. No graph can hold it.
  virtual void call_even_after_fault(NativeStream stream, HostFunction& function) = 0;

  virtual NativeEvent create_event(bool is_timed) = 0;
  virtual void destroy_event(NativeEvent event) = 0;
  virtual void record(NativeEvent event, NativeStream stream) = 0;
  /// Makes a stream wait for an event, whose device must be as synchronous as this one.
  virtual void wait(NativeStream stream, NativeEvent event) = 0;
  virtual void wait_for_event(NativeEvent event) = 0;
  virtual bool is_event_done(NativeEvent event) = 0;
  virtual double seconds_between(NativeEvent start, NativeEvent stop) = 0;

  /// Whether recording an event on the stream would join or invalidate a capture. That includes
  /// the legacy default stream while a blocking stream is being captured.
  virtual bool is_under_capture(NativeStream stream) = 0;
  virtual CaptureInfo capture_info(NativeStream stream) = 0;
  virtual void begin_capture(NativeStream stream) = 0;
  /// Gives null if the capture was invalidated, and says how in `failure`.
  virtual NativeGraph end_capture(NativeStream stream, std::string& failure) = 0;
  /// Calls `function` once the graph and all its instances have been destroyed and have stopped.
  virtual void call_after(NativeGraph graph, HostFunction& function) = 0;
  virtual void destroy_graph(NativeGraph graph) = 0;
  virtual NativeExecutable instantiate(NativeGraph graph) = 0;
  virtual void launch(NativeExecutable graph, NativeStream stream) = 0;
  virtual void destroy_executable(NativeExecutable graph) = 0;

 protected:
  ~Queues() = default;
};

}  // namespace kiln::detail
