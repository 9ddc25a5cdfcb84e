// Runs the threads of one block on one thread of the host.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cpu/fiber.hpp>
#include <kiln/core/device_abi.hpp>

namespace kiln::detail {

/// The shared memory that a block of the CPU device may have. It is an H100's.
inline constexpr Index cpu_shared_bytes = Index{227} * 1024;

struct CpuLaunch {
  const LoadedKernel& kernel;
  const Geometry& geometry;
  void** arguments;
};

/// Threads that can wait for each other get a fiber each. Otherwise one fiber runs them all in
/// turn, and starts afresh after a thread that exits early.
class BlockRunner {
 public:
  /// Does all that can fail, so that `run` cannot.
  void prepare(const CpuLaunch& launch) {
    constexpr std::size_t base_stack_bytes = std::size_t{256} * 1024;
    launch_ = &launch;
    threads_ = static_cast<unsigned>(volume(launch.geometry.block));
    fibers_.resize(launch.kernel.traits.threads_wait ? threads_ : 1);
    stacks_.reserve(fibers_.size(), base_stack_bytes + 2 * launch.kernel.traits.local_bytes);
  }

  void run(Index block) {
    block_ = position(block, launch_->geometry.grid);
    if (launch_->kernel.traits.threads_wait) return run_together();
    for (unsigned next = 0; next < threads_; next = threads_ - fibers_[0].following) {
      start(0, next, threads_ - next - 1);
      scheduler_.switch_to(fibers_[0].context);
    }
  }

 private:
  struct Fiber : kiln_Thread {
    enum class State : std::uint8_t { ready, at_barrier, exited };
    BlockRunner* runner;
    Context context;
    State state;
  };

  struct alignas(1024) SharedMemory {
    unsigned char bytes[cpu_shared_bytes];
  };

  static kiln_Thread::Axes axes(const Dim3& size) {
    return {static_cast<unsigned>(size.x), static_cast<unsigned>(size.y),
            static_cast<unsigned>(size.z)};
  }

  static kiln_Thread::Axes position(Index index, const Dim3& size) {
    return axes({index % size.x, index / size.x % size.y, index / size.x / size.y});
  }

  void start(std::size_t slot, unsigned thread, unsigned following) {
    const Geometry& geometry = launch_->geometry;
    Fiber& fiber = fibers_[slot];
    static_cast<kiln_Thread&>(fiber) = {
        .thread_idx = position(thread, geometry.block),
        .block_idx = block_,
        .block_dim = axes(geometry.block),
        .grid_dim = axes(geometry.grid),
        .following = following,
        .dynamic_shared_bytes = static_cast<unsigned>(geometry.shared_bytes),
        .dynamic_shared = shared_.bytes,
        .barrier = barrier,
        .exit = exit};
    fiber.runner = this;
    fiber.state = Fiber::State::ready;
    fiber.context.prepare(stacks_.bottom(slot), stacks_.bytes_each(), enter, &fiber);
  }

  /// Each round runs every thread to its next barrier. Those that have exited count as arrived.
  void run_together() {
    for (unsigned thread = 0; thread < threads_; ++thread) start(thread, thread, 0);
    for (bool is_running = true; is_running;) {
      is_running = false;
      for (Fiber& fiber : fibers_) {
        if (fiber.state == Fiber::State::exited) continue;
        fiber.state = Fiber::State::ready;
        scheduler_.switch_to(fiber.context);
        is_running |= fiber.state != Fiber::State::exited;
      }
      votes_ = std::exchange(pending_votes_, 0);
    }
  }

  static void enter(void* erased) {
    auto* fiber = static_cast<Fiber*>(erased);
    const CpuLaunch& launch = *fiber->runner->launch_;
    reinterpret_cast<void (*)(kiln_Thread*, void**)>(launch.kernel.function)(fiber,
                                                                             launch.arguments);
    exit(fiber);
  }

  static void suspend(kiln_Thread* thread, Fiber::State state) {
    auto* fiber = static_cast<Fiber*>(thread);
    fiber->state = state;
    fiber->context.switch_to(fiber->runner->scheduler_);
  }

  static void exit(kiln_Thread* thread) { suspend(thread, Fiber::State::exited); }

  /// Returns how many threads gave a true predicate.
  static int barrier(kiln_Thread* thread, int predicate) {
    BlockRunner& runner = *static_cast<Fiber*>(thread)->runner;
    runner.pending_votes_ += predicate != 0 ? 1 : 0;
    suspend(thread, Fiber::State::at_barrier);
    return runner.votes_;
  }

  SharedMemory shared_;
  const CpuLaunch* launch_ = nullptr;
  unsigned threads_ = 0;
  kiln_Thread::Axes block_{};
  std::vector<Fiber> fibers_;
  Stacks stacks_;
  Context scheduler_;
  int pending_votes_ = 0;
  int votes_ = 0;
};

}  // namespace kiln::detail
