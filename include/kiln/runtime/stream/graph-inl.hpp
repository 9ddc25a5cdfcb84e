#pragma once

#include <mutex>
#include <optional>

#include <kiln/runtime/memory/usable.hpp>
#include <kiln/runtime/stream/callback_order.hpp>
#include <kiln/runtime/stream/graph.hpp>
#include <kiln/runtime/stream/submission.hpp>

namespace kiln {
namespace detail {

struct GraphState {
  StreamState& origin;
  SourceLocation where;
  std::uint32_t generation = origin.generation;
  Captures::Shared capture{};
  NativeExecutable executable = nullptr;
  std::mutex launching{};  ///< Its error channel follows one launch at a time.
};

inline void capture_into(GraphState& state, StreamState& stream, Callback<void()> body) {
  DeviceState& device = stream.device;
  NativeGraph graph = nullptr;
  const Finally discard([&] {
    if (graph != nullptr) release_quietly([&] { device.queues.destroy_graph(graph); });
  });
  std::string failure;
  {
    const StreamScope scope(StreamAccess::refer_to(stream));
    state.capture = with_reclaim(device, [&] { return device.captures.begin(stream); });
    const auto end = [&] { graph = device.captures.end(stream, *state.capture, failure); };
    {
      const Undo end_early(end);
      body();
    }
    end();
  }
  if (graph == nullptr) {
    fail<DeviceError>(state.where, {"cannot capture this graph: ", failure,
                                    ". Do not wait for the device in a capture, and make its "
                                    "stream wait for each stream that branches from it"});
  }
  state.capture->return_blocks();
  state.executable = with_reclaim(device, [&] { return device.queues.instantiate(graph); });
}

}  // namespace detail

KILN_API Graph Graph::record(const StreamRef& stream, detail::Callback<void()> body,
                             detail::SourceLocation where) {
  using namespace detail;
  refuse_while_tracing("this captures a graph", where);
  StreamState& origin = resolve(stream);
  if (origin.device.captures.on(origin)) {
    fail<DeviceError>(where, {"this stream is already being captured, and captures do not nest. "
                              "Call the inner body directly"});
  }
  // The capture's arrays cannot take retired blocks, so the pool should have their memory.
  free_retired(origin.device, Retired::stale, &origin);
  Graph graph;
  graph.state_ = new GraphState{origin, where};
  // CUDA cannot capture the legacy stream, so a new one stands in for it.
  const StreamScope on_its_device(stream);
  std::optional<Stream> stand_in;
  if (origin.is_default()) stand_in.emplace();
  capture_into(*graph.state_, stand_in ? resolve(*stand_in) : origin, body);
  return graph;
}

KILN_API Graph::~Graph() {
  using namespace detail;
  const std::unique_ptr<GraphState> state(state_);
  if (!state) return;
  release_quietly([&] {
    DeviceState& device = state->origin.device;
    if (state->executable != nullptr) device.queues.destroy_executable(state->executable);
    device.captures.collect_finished();
  });
}

KILN_API void Graph::launch(detail::SourceLocation where) const {
  using Kind = detail::StreamState::Kind;
  const bool has_origin = state_ != nullptr && state_->origin.kind != Kind::closed &&
                          state_->generation == state_->origin.generation;
  if (has_origin && state_->origin.kind == Kind::per_thread)
    return launch(StreamRef::per_thread(), where);
  launch(has_origin ? detail::StreamAccess::refer_to(state_->origin) : StreamRef(), where);
}

KILN_API void Graph::launch(const StreamRef& stream, detail::SourceLocation where) const {
  using namespace detail;
  refuse_while_tracing("this launches a graph", where);
  if (state_ == nullptr)
    fail<LaunchError>(where, {"this Graph is empty. Assign it what Graph::capture returns first"});
  StreamState& target = resolve(stream);
  if (&target.device != &state_->origin.device) {
    fail<LaunchError>(where, {"this Graph was captured on ", label_of(state_->origin.device),
                              ", so it cannot run on a stream of ", label_of(target.device)});
  }
  Submission submission(target);
  if (submission.capture())
    fail<LaunchError>(where, {"a Graph cannot be launched into a capture. Call its body there"});
  const Work& work = state_->capture->work();
  for (const MemoryUse& array : work.arrays) {
    if (is_alive(*array.memory)) continue;
    refuse_memory(target.device, *array.memory,
                  {"memory that the Graph captured at ", state_->where, " uses"}, where);
  }
  const std::lock_guard lock(state_->launching);
  if (ErrorChannel* const errors = state_->capture->errors) {
    error_channels().redirect(*errors, target);
    submission.report_to(*errors);
  }
  if (work.is_callback) CallbackOrder::release();
  submission.run(work,
                 [&](NativeStream native) { target.queues.launch(state_->executable, native); });
}

}  // namespace kiln
