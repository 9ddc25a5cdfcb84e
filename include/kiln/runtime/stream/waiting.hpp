// Waits on the host, which are where the errors of kernels surface.
#pragma once

#include <kiln/core/trace_context.hpp>
#include <kiln/runtime/memory/pool.hpp>
#include <kiln/runtime/stream/callback_order.hpp>
#include <kiln/runtime/stream/error_channels.hpp>
#include <kiln/runtime/stream/stream_state.hpp>

namespace kiln::detail {

/// A global's destructor may wait after the driver has shut down. Nothing is left to wait for then.
inline void unless_exiting(Callback<void()> wait) {
  try {
    wait();
  } catch (const DriverGone&) {
    return;
  }
}

inline void check_can_wait(StreamState& stream, SourceLocation where) {
  if (TraceContext* trace = TraceContext::innermost()) trace->check_wait(where);
  if (stream.bypassed_capture != nullptr || stream.device.captures.on(stream)) {
    fail<DeviceError>(where,
                      {"cannot wait for the device while a graph is being captured: its work "
                       "has not run. Read the results after launching the graph"});
  }
}

/// Whose errors a wait throws. `PendingErrors` says which count as a thread's own.
enum class Errors { own, any };

/// Follows a wait for one stream of the device, or with none for all. Throws their first error.
inline void finish_wait(DeviceState& device, StreamId stream, Errors errors = Errors::own) {
  CallbackOrder::acquire();
  device.captures.collect_finished();
  flush_prints();
  free_overdue(device);
  error_channels().deliver({device, stream, errors == Errors::any});
}

inline void wait_for_all(Errors errors, SourceLocation where) {
  unless_exiting([&] {
    check_can_wait(current_stream(), where);
    devices().for_each([](DeviceState& device) { device.synchronize(); });
    devices().for_each([&](DeviceState& device) { finish_wait(device, {}, errors); });
  });
}

/// Waits for kiln's work on a stream, unless that is only being captured.
inline void wait_if_running(StreamState& stream) {
  if (stream.device.captures.on(stream)) return;
  ordering().drain(stream);
  finish_wait(stream.device, StreamId::of(stream));
}

}  // namespace kiln::detail
