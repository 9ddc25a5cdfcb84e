// Keeps the work of a lambda that is being traced out of a capture.
#pragma once

#include <kiln/runtime/stream/stream.hpp>
#include <kiln/runtime/stream/waiting.hpp>

namespace kiln::detail {

/// Calls `trace`. The tables that it makes belong to the kernel and not to a graph, so if the
/// current stream is being captured, another fills them at once.
inline void trace_outside_capture(Callback<void()> trace) {
  StreamState* const current = thread_state().stream;
  const bool may_be_captured =
      current != nullptr && can_use_devices() && current->kind != StreamState::Kind::closed;
  const auto capture = may_be_captured ? current->device.captures.on(*current) : nullptr;
  if (!capture) return trace();
  const Stream stream;
  const StreamScope scope(stream);
  StreamState& state = resolve(stream);
  state.bypassed_capture = capture.get();
  const Finally leave([&] { state.bypassed_capture = nullptr; });
  trace();
}

}  // namespace kiln::detail
