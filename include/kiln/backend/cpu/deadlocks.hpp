// How the CPU device finds that threads will never meet, and what it says then.
#pragma once

#include <bit>
#include <utility>

#include <kiln/backend/cpu/blocks.hpp>

namespace kiln::detail {

/// Watches blocks that poll memory. A round ends once each has been seen idle, and many rounds with
/// no progress are a deadlock. Callers hold a lock.
class DeadlockDetector {
 public:
  void note_progress() { idle_rounds_ = 0; }

  /// One of `blocks` is idle, and was last seen so in `last_round`. Returns whether all are stuck.
  bool note_idle(Index& last_round, Index blocks, double now) {
    // Leaves time for another thread of the host to write what is polled.
    constexpr double timeout_seconds = 2;
    if (std::exchange(last_round, round_) != round_) ++idle_blocks_;
    if (idle_blocks_ < blocks) return false;
    ++round_;
    idle_blocks_ = 0;
    if (idle_rounds_++ == 0) idle_since_ = now;
    return idle_rounds_ > 16 && now - idle_since_ > timeout_seconds;
  }

 private:
  Index round_ = 1, idle_blocks_ = 0, idle_rounds_ = 0;
  double idle_since_ = 0;
};

namespace findings {

struct Problem {
  const char* text;
  const char* advice;
};

inline constexpr Problem deadlock{
    "deadlock: threads wait for each other at different operations",
    "A barrier needs every thread of its block, and a warp operation every lane of its .mask. Move "
    "it out of the branch, or give it a .mask from ballot"};
inline constexpr Problem endless_wait{
    "deadlock: this loop waits for a write, and no thread that can run will make it",
    "Check that the writer is not behind a barrier or this same wait, and that all blocks that "
    "wait for each other fit the device at once"};
inline constexpr Problem missed_barrier{
    "not all threads of the block reach this barrier",
    "Move the barrier out of the branch or the uneven loop, or end the other threads with return_"};
inline constexpr Problem missed_warp_operation{
    "not all lanes of the mask reach this warp operation",
    "Move it out of the branch, give it a .mask from ballot, or end the other lanes with return_"};
inline constexpr Problem outside_mask{"a lane calls this warp operation but is not in its mask",
                                      "Only the lanes of a .mask may call the operation"};

inline kiln_Thread::Finding::Witness witness(const kiln_Thread& thread, kiln_Thread::Wait state) {
  // In the order of `Wait`.
  constexpr const char* actions[] = {"runs",
                                     "reached the end of the kernel",
                                     "polls memory in a loop",
                                     "waits at warpgroup_sync",
                                     "waits at a block barrier",
                                     "waits at cluster_sync",
                                     "waits at grid_sync",
                                     "waits at active_mask",
                                     "waits at syncwarp",
                                     "waits at a vote",
                                     "waits at a shuffle",
                                     "waits at a match"};
  return {actions[state], thread.site, thread.block_idx, thread.thread_idx};
}

/// Sends a finding down the thread's error channel, unless an error is there already.
inline void publish(const kiln_Thread& thread, const kiln_Thread::Finding& finding) {
  auto* const copy = new kiln_Thread::Finding(finding);
  const kiln_ErrorRecord record{nullptr, finding_site, {}, {}, {std::bit_cast<long long>(copy)}};
  if (!detail::publish(*static_cast<const kiln_ErrorChannel*>(thread.errors), record)) delete copy;
}

}  // namespace findings
}  // namespace kiln::detail
