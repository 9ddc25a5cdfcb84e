// Barriers and fences.
#pragma once

#include <utility>

#include <kiln/ast/builder/threads.hpp>
#include <kiln/lang/values/var.hpp>

namespace kiln {

/// Waits for the other threads of the block. What they wrote before it can be read after it.
/// Threads that have returned count as arrived, at this and at every other wait.
inline void syncthreads(KILN_WHERE) { detail::perform(detail::Op::syncthreads, {}, where); }

/// As `syncthreads`, and returns how many threads gave true.
template <detail::NumberValue X>
auto syncthreads_count(X&& vote, KILN_WHERE) {
  using namespace detail;
  return perform<int>(Op::syncthreads_count, {node_as<bool>(std::forward<X>(vote), where)}, where);
}

/// As `syncthreads`, and returns whether all threads gave true.
template <detail::NumberValue X>
auto syncthreads_and(X&& vote, KILN_WHERE) {
  using namespace detail;
  return perform<bool>(Op::syncthreads_and, {node_as<bool>(std::forward<X>(vote), where)}, where);
}

/// As `syncthreads`, and returns whether any thread gave true.
template <detail::NumberValue X>
auto syncthreads_or(X&& vote, KILN_WHERE) {
  using namespace detail;
  return perform<bool>(Op::syncthreads_or, {node_as<bool>(std::forward<X>(vote), where)}, where);
}

/// As `syncthreads`, for the whole grid. All its blocks must fit the device at once.
inline void grid_sync(KILN_WHERE) { detail::perform(detail::Op::grid_sync, {}, where); }

/// The device's other threads see this one's earlier writes before its later ones.
inline void threadfence(KILN_WHERE) { detail::record_fence(MemoryScope::device, where); }

/// As `threadfence`, for the threads of this block only.
inline void threadfence_block(KILN_WHERE) { detail::record_fence(MemoryScope::block, where); }

/// As `threadfence`, for the host and other devices too.
inline void threadfence_system(KILN_WHERE) { detail::record_fence(MemoryScope::system, where); }

/// Pauses this thread for 0 to twice that many nanoseconds, and at most a millisecond.
template <detail::IntegerValue X>
void nanosleep(X&& nanoseconds, KILN_WHERE) {
  using namespace detail;
  perform(Op::nanosleep, {node_as<element_t<X>>(std::forward<X>(nanoseconds), where)}, where);
}

/// Stops in the debugger. Without one it is a fault on a GPU, and SIGTRAP on the CPU device.
inline void breakpoint(KILN_WHERE) { detail::perform(detail::Op::breakpoint, {}, where); }

}  // namespace kiln
