// What the blocks of one launch share.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <utility>

#include <kiln/backend/backend.hpp>
#include <kiln/core/clock.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

/// The shared memory that a block of the CPU device may have. It is an H100's.
inline constexpr Index cpu_shared_bytes = Index{227} * 1024;

/// The most blocks that run at once. They are those of 32 of an H100's multiprocessors.
inline Index cpu_resident_blocks(Index threads, Index shared_bytes) {
  const Index by_threads = 64 / ((threads + 31) / 32);
  return 32 *
         std::min({Index{32}, by_threads, cpu_shared_bytes / std::max<Index>(shared_bytes, 1)});
}

/// A block keeps its thread of the host until it ends, since its shared arrays are `thread_local`.
/// So when blocks wait for one that has not started, the launch starts another thread.
class CpuLaunch {
 public:
  /// `serve` is the body of those threads. It gets this launch, and ends by calling `retire`.
  CpuLaunch(const LoadedKernel& loaded, const Geometry& sizes, void** values, void* (*serve)(void*))
      : kernel(loaded), geometry(sizes), arguments(values), serve_(serve) {}
  CpuLaunch(const CpuLaunch&) = delete;
  CpuLaunch& operator=(const CpuLaunch&) = delete;
  ~CpuLaunch() {
    while (heap != nullptr) std::free(std::exchange(heap, *static_cast<void**>(heap)));
  }

  /// Hands out `count` blocks in order, so one that waits for an earlier one never waits in vain.
  Index take_blocks(Index count) { return next_.fetch_add(count); }

  /// For kernels whose threads wait: a block has started (1) or ended (-1).
  void count_resident(int change) {
    const std::lock_guard lock(mutex_);
    resident_ += change;
    if (change < 0) ++ended_;
    last_turnover_ = steady_seconds();
    quiet_censuses_ = 0;
    release_grid_if_complete();
  }

  /// Returns false if the launch was abandoned instead.
  bool wait_for_grid() {
    std::unique_lock lock(mutex_);
    const Index barrier = barriers_passed_;
    ++at_grid_sync_;
    quiet_censuses_ = 0;
    if (!release_grid_if_complete() && next_ < blocks && !add_thread()) {
      lacks_resources_ = is_abandoned_ = true;
      changed_.notify_all();
    }
    while (barrier == barriers_passed_ && !is_abandoned_) changed_.wait(lock);
    return !is_abandoned_;
  }

  /// Each thread of a block that can run is in a loop that polls memory. `census` is the block's
  /// own. Returns whether no block can ever go on.
  bool note_spinning(bool has_progressed, Index& census) {
    constexpr double idle_patience = 0.002, busy_patience = 0.05,
                     deadlock_patience = 2;  // Seconds.
    if (!has_progressed) ::sched_yield();
    const std::lock_guard lock(mutex_);
    const double time = steady_seconds();
    const Index shared_bytes =
        kernel.static_shared_bytes + static_cast<Index>(geometry.shared_bytes);
    if (next_ < blocks &&
        time - last_turnover_ > (has_progressed ? busy_patience : idle_patience) &&
        resident_ < cpu_resident_blocks(volume(geometry.block), shared_bytes) && add_thread()) {
      last_turnover_ = time;
    }
    if (has_progressed) quiet_censuses_ = 0;
    if (!has_progressed && std::exchange(census, census_) != census_) ++idle_;
    if (has_progressed || idle_ + at_grid_sync_ < resident_) return false;
    ++census_;
    idle_ = 0;
    if (quiet_censuses_++ == 0) quiet_since_ = time;
    // The wait leaves time for another thread of the host to write what is polled.
    return quiet_censuses_ > 16 && time - quiet_since_ > deadlock_patience;
  }

  /// Starts no more blocks, and ends those that wait.
  void abandon(bool lacks_resources = false) {
    const std::lock_guard lock(mutex_);
    has_failed = is_abandoned_ = true;
    lacks_resources_ |= lacks_resources;
    next_ = blocks;
    changed_.notify_all();
  }

  void retire() {
    const std::lock_guard lock(mutex_);
    if (--added_threads_ == 0) changed_.notify_all();
  }

  /// Waits for the threads that the launch has added.
  void finish() {
    std::unique_lock lock(mutex_);
    while (added_threads_ > 0) changed_.wait(lock);
    if (!lacks_resources_) return;
    fail<OutOfMemory>({"the CPU device cannot start a thread and its stacks for each of the ",
                       blocks, " blocks that wait for each other. Launch fewer blocks"});
  }

  const LoadedKernel& kernel;
  const Geometry& geometry;
  void** const arguments;
  const Index blocks = volume(geometry.grid);
  std::atomic<bool> has_failed{false};  ///< A thread has raised, so others may wait in vain.
  void* heap = nullptr;

 private:
  bool add_thread() {
    pthread_t thread{};
    if (::pthread_create(&thread, nullptr, serve_, this) != 0) return false;
    ::pthread_detach(thread);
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

  void* (*serve_)(void*);
  std::atomic<Index> next_{0};
  std::mutex mutex_;
  std::condition_variable changed_;
  Index resident_ = 0, ended_ = 0, at_grid_sync_ = 0, barriers_passed_ = 0, added_threads_ = 0;
  bool is_abandoned_ = false, lacks_resources_ = false;
  double last_turnover_ = 0;

  // A census is complete once every resident block has been found idle.
  Index census_ = 1, idle_ = 0, quiet_censuses_ = 0;
  double quiet_since_ = 0;
};

}  // namespace kiln::detail
