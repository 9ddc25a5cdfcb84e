// Gives the blocks of one launch to threads of the host, and lets them wait for each other.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cpu/blocks.hpp>
#include <kiln/backend/cpu/deadlocks.hpp>
#include <kiln/core/error.hpp>
#include <kiln/core/os/threads.hpp>

namespace kiln::detail {

/// The most blocks that run at once: as many as fit 32 of an H100's multiprocessors.
inline Index cpu_resident_blocks(Index threads, Index shared_bytes) {
  constexpr Index processors = 32, blocks_each = 32, warps_each = 64;
  const Index by_threads = warps_each / ((threads + warp_size - 1) / warp_size);
  return processors *
         std::min({blocks_each, by_threads, cpu_shared_bytes / std::max<Index>(shared_bytes, 1)});
}

/// A block keeps its thread of the host until it ends, since its shared arrays are `thread_local`.
/// So when blocks wait for one that has not started, the scheduler starts another thread.
class GridScheduler {
 public:
  /// `serve(launch)` is the body of each added thread, and ends by calling `end_thread`.
  GridScheduler(Index count, void (*serve)(void*), void* launch)
      : blocks(count), serve_(serve), launch_(launch) {}

  /// Hands out `count` blocks in order, so one that waits for an earlier one never waits in vain.
  Index take_blocks(Index count) { return next_.fetch_add(count); }

  /// For kernels whose threads wait: a block has started (1) or ended (-1).
  void count_resident(int change) {
    const std::lock_guard lock(mutex_);
    resident_ += change;
    if (change < 0) ++ended_;
    last_start_or_end_ = steady_seconds();
    deadlock_.note_progress();
    release_grid_if_complete();
  }

  /// Returns false if the launch was abandoned instead.
  bool wait_for_grid() {
    std::unique_lock lock(mutex_);
    const Index barrier = barriers_passed_;
    ++at_grid_sync_;
    deadlock_.note_progress();
    if (!release_grid_if_complete() && next_ < blocks && !add_thread()) {
      lacks_resources_ = is_abandoned_ = true;
      changed_.notify_all();
    }
    while (barrier == barriers_passed_ && !is_abandoned_) changed_.wait(lock);
    return !is_abandoned_;
  }

  /// Called when all of a block's runnable threads are polling memory. The block keeps `round`
  /// for the `DeadlockDetector`. Returns whether no block can ever go on.
  bool note_spinning(bool has_progressed, Index most_resident, Index& round) {
    const double stall_seconds = has_progressed ? 0.05 : 0.002;
    if (!has_progressed) std::this_thread::yield();
    const std::lock_guard lock(mutex_);
    const double now = steady_seconds();
    if (next_ < blocks && now - last_start_or_end_ > stall_seconds && resident_ < most_resident &&
        add_thread())
      last_start_or_end_ = now;
    if (has_progressed) deadlock_.note_progress();
    return !has_progressed && deadlock_.note_idle(round, resident_ - at_grid_sync_, now);
  }

  /// Starts no more blocks, and ends those that wait.
  void abandon(bool lacks_resources = false) {
    const std::lock_guard lock(mutex_);
    has_failed = is_abandoned_ = true;
    lacks_resources_ |= lacks_resources;
    next_ = blocks;
    changed_.notify_all();
  }

  void end_thread() {
    const std::lock_guard lock(mutex_);
    if (--added_threads_ == 0) changed_.notify_all();
  }

  /// Waits for the threads that it has added.
  void finish() {
    std::unique_lock lock(mutex_);
    while (added_threads_ > 0) changed_.wait(lock);
    if (!lacks_resources_) return;
    fail<OutOfMemory>({"the CPU device cannot start a thread and its stacks for each of the ",
                       blocks, " blocks that wait for each other. Launch fewer blocks"});
  }

  const Index blocks;
  std::atomic<bool> has_failed{false};  ///< A thread has raised, so others may wait in vain.

 private:
  bool add_thread() {
    if (!start_thread(serve_, launch_)) return false;
    ++added_threads_;
    return true;
  }

  bool release_grid_if_complete() {
    if (at_grid_sync_ == 0 || at_grid_sync_ + ended_ < blocks) return false;
    at_grid_sync_ = 0;
    ++barriers_passed_;
    changed_.notify_all();
    return true;
  }

  void (*serve_)(void*);
  void* launch_;
  std::atomic<Index> next_{0};
  std::mutex mutex_;
  std::condition_variable changed_;
  Index resident_ = 0, ended_ = 0, at_grid_sync_ = 0, barriers_passed_ = 0, added_threads_ = 0;
  bool is_abandoned_ = false, lacks_resources_ = false;
  double last_start_or_end_ = 0;
  DeadlockDetector deadlock_;
};

}  // namespace kiln::detail
