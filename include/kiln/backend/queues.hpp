// Streams, events and graphs of a backend.
//
// None of this is virtual, so a program compiles only what it uses. The CPU device has done its
// work by the time that a call returns, so there a stream is only a name and an event is a time.
#pragma once

#include <cstdint>
#include <optional>

#include <kiln/backend/cuda/cuda_backend.hpp>
#include <kiln/core/clock.hpp>

namespace kiln::detail {

using NativeEvent = void*;

class Queues {
 public:
  explicit Queues(Backend& backend) : backend_(backend), gpu_(CudaBackend::of(backend)) {}

  /// While the result lives, calls on other streams do not spoil a capture.
  std::optional<RelaxedCapture> relax() const {
    if (gpu_ == nullptr) return std::nullopt;
    return std::optional<RelaxedCapture>(std::in_place, gpu_->driver());
  }

  NativeStream create_stream(int priority = 0) const {
    if (gpu_ == nullptr) return new char;
    CUstream stream = nullptr;
    KILN_CALL_ON(*gpu_, cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, priority);
    return stream;
  }

  void destroy_stream(NativeStream stream) const {
    if (gpu_ == nullptr) return delete static_cast<char*>(stream);
    KILN_CALL_ON(*gpu_, cuStreamDestroy, handle(stream));
  }

  void wait_for_stream(NativeStream stream) const {
    if (gpu_ == nullptr) return backend_.synchronize();
    KILN_CALL_ON(*gpu_, cuStreamSynchronize, handle(stream));
  }

  bool is_stream_done(NativeStream stream) const {
    return gpu_ == nullptr ||
           is_ready(KILN_TRY_ON(*gpu_, cuStreamQuery, handle(stream)), "cuStreamQuery");
  }

  void call(NativeStream stream, void (*function)(void*), void* argument) const {
    if (gpu_ == nullptr) return function(argument);
    KILN_CALL_ON(*gpu_, cuLaunchHostFunc, handle(stream), function, argument);
  }

  /// The same, but `function` runs even after a fault, and is told of it. No graph can hold it.
  void call_with_status(NativeStream stream, void (*function)(CUstream, CUresult, void*),
                        void* argument) const {
    if (gpu_ == nullptr) return function(nullptr, CUDA_SUCCESS, argument);
    KILN_CALL_ON(*gpu_, cuStreamAddCallback, handle(stream), function, argument, 0);
  }

  NativeEvent create_event(bool is_timed) const {
    if (gpu_ == nullptr) return new double{};
    CUevent event = nullptr;
    KILN_CALL_ON(*gpu_, cuEventCreate, &event,
                 is_timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
    return event;
  }

  void destroy_event(NativeEvent event) const {
    if (gpu_ == nullptr) return delete &time_of(event);
    KILN_CALL_ON(*gpu_, cuEventDestroy, event_handle(event));
  }

  void record(NativeEvent event, NativeStream stream) const {
    if (gpu_ == nullptr) return void(time_of(event) = steady_seconds());
    KILN_CALL_ON(*gpu_, cuEventRecord, event_handle(event), handle(stream));
  }

  /// The event is that of a GPU, though not always this one.
  void follow(NativeStream stream, NativeEvent event) const {
    if (gpu_ != nullptr)
      KILN_CALL_ON(*gpu_, cuStreamWaitEvent, handle(stream), event_handle(event), 0);
  }

  void wait_for_event(NativeEvent event) const {
    if (gpu_ == nullptr) return backend_.synchronize();
    KILN_CALL_ON(*gpu_, cuEventSynchronize, event_handle(event));
  }

  bool is_event_done(NativeEvent event) const {
    return gpu_ == nullptr ||
           is_ready(KILN_TRY_ON(*gpu_, cuEventQuery, event_handle(event)), "cuEventQuery");
  }

  double seconds_between(NativeEvent start, NativeEvent stop) const {
    if (gpu_ == nullptr) return time_of(stop) - time_of(start);
    float milliseconds = 0;
    KILN_CALL_ON(*gpu_, cuEventElapsedTime, &milliseconds, event_handle(start), event_handle(stop));
    return 1e-3 * milliseconds;
  }

  /// Whether an event cannot be recorded on the stream without entering or spoiling a capture. That
  /// is so of the legacy stream too, while a stream that waits for it is being captured.
  bool is_barred(NativeStream stream) const {
    if (gpu_ == nullptr) return false;
    CUstreamCaptureStatus capture{};
    const CUresult status = KILN_TRY_ON(*gpu_, cuStreamIsCapturing, handle(stream), &capture);
    if (status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;
    gpu_->driver().check(status, "cuStreamIsCapturing");
    return capture != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  /// A number that no other stream of this process has had. It is 0 on the CPU device, and while
  /// the stream is being captured, since asking would spoil that.
  std::uint64_t identify(NativeStream stream) const {
    if (gpu_ == nullptr || is_barred(stream)) return 0;
    unsigned long long id = 0;
    KILN_CALL_ON(*gpu_, cuStreamGetId, handle(stream), &id);
    return id + 1;
  }

  struct CaptureInfo {
    CUgraph graph = nullptr;  ///< Null if the stream is not being captured.
    cuuint64_t id = 0;
  };

  CaptureInfo capture_info(NativeStream stream) const {
    if (gpu_ == nullptr) return {};
    // Each major version of cuda.h gives this name other parameters.
    using Query = CUresult (*)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                               const CUgraphNode**, std::size_t*);
    static const auto query = gpu_->driver().entry<Query>("cuStreamGetCaptureInfo_v2");
    const ContextScope scope = gpu_->enter();
    CUstreamCaptureStatus status{};
    CaptureInfo info;
    gpu_->driver().check(query(handle(stream), &status, &info.id, &info.graph, nullptr, nullptr),
                         "cuStreamGetCaptureInfo");
    return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? info : CaptureInfo{};
  }

  /// Calls `function` on a thread of the driver, once the graph and all that was made from it have
  /// been destroyed and have stopped running.
  void call_after(CUgraph graph, void (*function)(void*), void* argument) const {
    CUuserObject object = nullptr;
    KILN_CALL_ON(*gpu_, cuUserObjectCreate, &object, argument, function, 1,
                 CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    KILN_CALL_ON(*gpu_, cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  }

  void begin_capture(NativeStream stream) const {
    if (gpu_ != nullptr)
      KILN_CALL_ON(*gpu_, cuStreamBeginCapture, handle(stream), CU_STREAM_CAPTURE_MODE_RELAXED);
  }

  /// Gives null on the CPU device, and if `is_wanted` is false.
  CUgraphExec end_capture(NativeStream stream, bool is_wanted, SourceLocation where) const {
    if (gpu_ == nullptr) return nullptr;
    CUgraph graph = nullptr;
    CUgraphExec runnable = nullptr;
    CUresult status = KILN_TRY_ON(*gpu_, cuStreamEndCapture, handle(stream), &graph);
    if (status == CUDA_SUCCESS) {
      if (is_wanted) status = KILN_TRY_ON(*gpu_, cuGraphInstantiate, &runnable, graph, 0);
      KILN_CALL_ON(*gpu_, cuGraphDestroy, graph);
    }
    if (is_wanted && status != CUDA_SUCCESS) {
      if (status == CUDA_ERROR_OUT_OF_MEMORY) gpu_->driver().check(status, "cuGraphInstantiate");
      fail<DeviceError>(where, {"cannot capture this graph: ", gpu_->driver().describe(status),
                                ". Do not wait for the device in a capture, and make its stream "
                                "wait for each stream that branches from it"});
    }
    return runnable;
  }

  void launch(CUgraphExec graph, NativeStream stream) const {
    KILN_CALL_ON(*gpu_, cuGraphLaunch, graph, handle(stream));
  }

  void destroy(CUgraphExec graph) const { KILN_CALL_ON(*gpu_, cuGraphExecDestroy, graph); }

 private:
  static CUstream handle(NativeStream stream) { return CudaBackend::handle(stream); }
  static CUevent event_handle(NativeEvent event) { return static_cast<CUevent>(event); }
  static double& time_of(NativeEvent event) { return *static_cast<double*>(event); }

  bool is_ready(CUresult status, const char* call) const {
    if (status != CUDA_ERROR_NOT_READY) gpu_->driver().check(status, call);
    return status == CUDA_SUCCESS;
  }

  Backend& backend_;
  CudaBackend* gpu_;
};

}  // namespace kiln::detail
