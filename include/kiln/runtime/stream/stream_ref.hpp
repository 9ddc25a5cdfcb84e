// `StreamRef`: names a queue of work on a device.
#pragma once

#include <cstdint>
#include <exception>
#include <type_traits>
#include <utility>

#include <kiln/backend/queues.hpp>
#include <kiln/core/config.hpp>
#include <kiln/core/source_location.hpp>
#include <kiln/core/trace_context.hpp>

struct CUstream_st;

// Whether a null handle means the per-thread stream in the code that includes this.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define KILN_NULL_IS_PER_THREAD true
#else
#define KILN_NULL_IS_PER_THREAD false
#endif

namespace kiln {

class Device;
class Event;

namespace detail {

struct StreamState;
struct StreamAccess;

/// Notes that other code has the stream's handle, and so may capture it.
KILN_API void expose(StreamState& stream);

/// A default argument, so that each file of a program keeps its own meaning for a null handle.
struct NullStream {
  bool is_per_thread;
};

/// A callable that a stream owns.
class HostTask {
 public:
  explicit HostTask(bool takes_status) : wants_status(takes_status) {}
  virtual ~HostTask() = default;
  virtual void run(const std::exception_ptr& status) = 0;

  const bool wants_status;
};

}  // namespace detail

/// A stream that something else owns. The default value stands for the thread's current stream.
class StreamRef {
 public:
  StreamRef() = default;
  /// Takes a `CUstream` or a `cudaStream_t` of the current device.
  explicit StreamRef(void* native, detail::NullStream null = {KILN_NULL_IS_PER_THREAD})
      : native_(native == nullptr && null.is_per_thread ? detail::per_thread_handle : native),
        is_foreign_(true) {}

  /// CUDA's legacy default stream, which is current until a `StreamScope` names another.
  static StreamRef legacy() { return StreamRef(nullptr, {false}); }
  /// CUDA's per-thread default stream, of whichever thread uses it.
  static StreamRef per_thread() { return StreamRef(nullptr, {true}); }
  /// The stream that this thread's work goes to now.
  KILN_API static StreamRef current();

  /// A handle that converts to `CUstream`, `cudaStream_t` and `void*`.
  CUstream_st* native(detail::NullStream null = {KILN_NULL_IS_PER_THREAD}) const {
    if (state_ == nullptr && !is_foreign_) return current().native(null);
    if (state_ != nullptr) detail::expose(*state_);
    const bool must_name_legacy = native_ == nullptr && null.is_per_thread;
    return static_cast<CUstream_st*>(must_name_legacy ? detail::legacy_handle : native_);
  }
  KILN_API Device device() const;

  /// Waits for its work. Throws the first error that its kernels have raised since the last wait.
  /// On the default stream, that is the first of this thread's.
  KILN_API void synchronize(KILN_WHERE) const;
  /// Whether its work has finished.
  KILN_API bool is_done(KILN_WHERE) const;
  /// Its later work starts after the work that `event` last recorded.
  KILN_API void wait(const Event& event, KILN_WHERE) const;

  /// Calls `callback()` on the host, after the work before it and before the work after it. The
  /// callback must not use a device. What it throws is thrown again by the next wait.
  ///
  /// It may take a `std::exception_ptr`: the error that the stream's next wait will throw, or null.
  /// Only such a callback runs after a hardware fault.
  template <class F>
  void then(F callback, KILN_WHERE) const {
    static_assert(std::is_invocable_v<F&> || std::is_invocable_v<F&, const std::exception_ptr&>,
                  "kiln: a stream's callback takes no arguments, or one std::exception_ptr");
    struct Task final : detail::HostTask {
      explicit Task(F&& given) : HostTask(!std::is_invocable_v<F&>), callable(std::move(given)) {}
      void run([[maybe_unused]] const std::exception_ptr& status) override {
        if constexpr (std::is_invocable_v<F&>) {
          callable();
        } else {
          callable(status);
        }
      }
      F callable;
    };
    detail::refuse_while_tracing("this queues a callback", where);
    adopt_task(new Task(std::move(callback)));
  }

 protected:
  void* native_ = nullptr;
  detail::StreamState* state_ = nullptr;

 private:
  friend detail::StreamAccess;

  StreamRef(void* native, detail::StreamState* state, std::uint32_t generation)
      : native_(native), state_(state), generation_(generation) {}

  KILN_API void adopt_task(detail::HostTask* task) const;

  std::uint32_t generation_ = 0;  ///< Of `state_`, which a later stream may take over.
  bool is_foreign_ = false;       ///< `native_` is looked up at each use.
};

}  // namespace kiln
