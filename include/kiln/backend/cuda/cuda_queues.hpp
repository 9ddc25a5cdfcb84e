// The streams, events and graphs of a GPU.
#pragma once

#include <optional>

#include <kiln/backend/cuda/context.hpp>
#include <kiln/backend/queues.hpp>

namespace kiln::detail {

class CudaQueues final : public Queues {
 public:
  explicit CudaQueues(const PrimaryContext& gpu) : gpu_(gpu) {}

  bool is_synchronous() const override { return false; }

  NativeStream create_stream(int priority) override {
    const auto relaxed = gpu_.relax();
    CUstream stream = nullptr;
    KILN_CALL_ON(gpu_, cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, priority);
    return stream;
  }

  void destroy_stream(NativeStream stream) override {
    const auto relaxed = gpu_.relax();
    KILN_CALL_ON(gpu_, cuStreamDestroy, handle(stream));
  }

  void wait_for_stream(NativeStream stream) override {
    const auto relaxed = gpu_.relax();
    KILN_CALL_ON(gpu_, cuStreamSynchronize, handle(stream));
  }

  bool is_stream_done(NativeStream stream) override {
    const auto relaxed = gpu_.relax();
    return KILN_ASK_ON(gpu_, CUDA_ERROR_NOT_READY, cuStreamQuery, handle(stream));
  }

  std::uint64_t identify(NativeStream stream) override {
    unsigned long long id = 0;
    KILN_CALL_ON(gpu_, cuStreamGetId, handle(stream), &id);
    return id;
  }

  void call(NativeStream stream, HostFunction& function) override {
    KILN_CALL_ON(gpu_, cuLaunchHostFunc, handle(stream), run, &function);
  }

  void call_even_after_fault(NativeStream stream, HostFunction& function) override {
    KILN_CALL_ON(gpu_, cuStreamAddCallback, handle(stream), run_with_status, &function, 0);
  }

  NativeEvent create_event(bool is_timed) override {
    const auto relaxed = gpu_.relax();
    CUevent event = nullptr;
    KILN_CALL_ON(gpu_, cuEventCreate, &event,
                 is_timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
    return event;
  }

  void destroy_event(NativeEvent event) override {
    KILN_CALL_ON(gpu_, cuEventDestroy, as_event(event));
  }

  void record(NativeEvent event, NativeStream stream) override {
    KILN_CALL_ON(gpu_, cuEventRecord, as_event(event), handle(stream));
  }

  void wait(NativeStream stream, NativeEvent event) override {
    KILN_CALL_ON(gpu_, cuStreamWaitEvent, handle(stream), as_event(event), 0);
  }

  void wait_for_event(NativeEvent event) override {
    const auto relaxed = gpu_.relax();
    KILN_CALL_ON(gpu_, cuEventSynchronize, as_event(event));
  }

  bool is_event_done(NativeEvent event) override {
    const auto relaxed = gpu_.relax();
    return KILN_ASK_ON(gpu_, CUDA_ERROR_NOT_READY, cuEventQuery, as_event(event));
  }

  double seconds_between(NativeEvent start, NativeEvent stop) override {
    float milliseconds = 0;
    KILN_CALL_ON(gpu_, cuEventElapsedTime, &milliseconds, as_event(start), as_event(stop));
    return 1e-3 * milliseconds;
  }

  bool is_under_capture(NativeStream stream) override {
    CUstreamCaptureStatus capture{};
    return !KILN_ASK_ON(gpu_, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cuStreamIsCapturing,
                        handle(stream), &capture) ||
           capture != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  CaptureInfo capture_info(NativeStream stream) override {
    // Each major version of cuda.h gives this name other parameters.
    using Query = CUresult (*)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                               const CUgraphNode**, std::size_t*);
    static const auto query = gpu_.driver().entry<Query>("cuStreamGetCaptureInfo_v2");
    // Launches ask this, and only the default streams need a context to name them.
    std::optional<ContextScope> scope;
    if (stream == nullptr || stream == per_thread_handle)
      scope.emplace(gpu_.driver(), gpu_.context());
    CUstreamCaptureStatus status{};
    // This call is faster than `query`, and most streams are in no capture.
    KILN_CUDA_ENTRY(gpu_.driver(), cuStreamIsCapturing, handle(stream), &status);
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return {};
    cuuint64_t id = 0;
    CUgraph graph = nullptr;
    gpu_.driver().check(query(handle(stream), &status, &id, &graph, nullptr, nullptr),
                        "cuStreamGetCaptureInfo");
    return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? CaptureInfo{graph, id + 1} : CaptureInfo{};
  }

  void begin_capture(NativeStream stream) override {
    KILN_CALL_ON(gpu_, cuStreamBeginCapture, handle(stream), CU_STREAM_CAPTURE_MODE_RELAXED);
  }

  NativeGraph end_capture(NativeStream stream, std::string& failure) override {
    CUgraph graph = nullptr;
    const CUresult status = KILN_TRY_ON(gpu_, cuStreamEndCapture, handle(stream), &graph);
    if (status == CUDA_SUCCESS) return graph;
    if (status == CUDA_ERROR_OUT_OF_MEMORY) gpu_.driver().check(status, "cuStreamEndCapture");
    failure = gpu_.driver().describe(status);
    return nullptr;
  }

  void call_after(NativeGraph graph, HostFunction& function) override {
    CUuserObject object = nullptr;
    KILN_CALL_ON(gpu_, cuUserObjectCreate, &object, &function, run, 1,
                 CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    KILN_CALL_ON(gpu_, cuGraphRetainUserObject, as_graph(graph), object, 1,
                 CU_GRAPH_USER_OBJECT_MOVE);
  }

  void destroy_graph(NativeGraph graph) override {
    KILN_CALL_ON(gpu_, cuGraphDestroy, as_graph(graph));
  }

  NativeExecutable instantiate(NativeGraph graph) override {
    const auto relaxed = gpu_.relax();
    CUgraphExec executable = nullptr;
    KILN_CALL_ON(gpu_, cuGraphInstantiate, &executable, as_graph(graph), 0);
    return executable;
  }

  void launch(NativeExecutable graph, NativeStream stream) override {
    KILN_CALL_ON(gpu_, cuGraphLaunch, static_cast<CUgraphExec>(graph), handle(stream));
  }

  void destroy_executable(NativeExecutable graph) override {
    const auto relaxed = gpu_.relax();
    KILN_CALL_ON(gpu_, cuGraphExecDestroy, static_cast<CUgraphExec>(graph));
  }

 private:
  static CUstream handle(NativeStream stream) { return PrimaryContext::handle(stream); }
  static CUevent as_event(NativeEvent event) { return static_cast<CUevent>(event); }
  static CUgraph as_graph(NativeGraph graph) { return static_cast<CUgraph>(graph); }

  static void run(void* function) { static_cast<HostFunction*>(function)->run(nullptr); }

  static void run_with_status(CUstream /*stream*/, CUresult status, void* function) {
    std::exception_ptr fault;
    try {
      if (status != CUDA_SUCCESS) process_wide<Driver>().check(status, "the work on this stream");
    } catch (...) {
      fault = std::current_exception();
    }
    static_cast<HostFunction*>(function)->run(fault);
  }

  const PrimaryContext& gpu_;
};

}  // namespace kiln::detail
