// Runs the threads of one block, or of one cluster, as fibers on one thread of the host.
#pragma once

#include <bit>
#include <cstdlib>
#include <span>
#include <vector>

#include <kiln/backend/cpu/fiber.hpp>
#include <kiln/backend/cpu/grid_scheduler.hpp>
#include <kiln/core/callback.hpp>
#include <kiln/core/numbers/float_environment.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

/// What the blocks of one launch share.
struct CpuLaunch {
  ~CpuLaunch() {
    while (heap != nullptr) std::free(std::exchange(heap, *static_cast<void**>(heap)));
  }

  const LoadedKernel& kernel;
  const Geometry& geometry;
  void** const arguments;
  GridScheduler grid;
  void* heap = nullptr;  ///< A list of what its threads have allocated.
};

/// Threads that can wait for each other get a fiber each. Otherwise one fiber runs them all in
/// turn, and starts afresh after a thread that exits early.
class FiberRunner {
 public:
  /// Does all that can fail, so that `run_blocks` cannot.
  [[gnu::noinline]] void prepare(CpuLaunch& launch) {
    launch_ = &launch;
    threads_ = static_cast<unsigned>(volume(launch.geometry.block));
    const KernelTraits& traits = launch.kernel.traits;
    cluster_ = traits.threads_wait ? traits.cluster : Dim3{};
    fibers_.resize(traits.threads_wait ? threads_ * blocks_together() : 1);
    if (shared_.size() < blocks_together()) shared_.resize(blocks_together());
    stacks_.reserve(fibers_.size(), base_stack_bytes + 2 * traits.local_bytes +
                                        traits.recursion_bytes +
                                        (traits.links_code ? most_local_bytes : 0));
  }

  /// Runs the launch's blocks until none is left. `runners` threads share the blocks.
  [[gnu::noinline]] void run_blocks(int runners) {
    const DefaultFloatEnvironment environment;
    const Index blocks = launch_->grid.blocks;
    const bool threads_wait = launch_->kernel.traits.threads_wait;
    const Index batch =
        threads_wait ? volume(cluster_) : std::clamp<Index>(blocks / (Index{64} * runners), 1, 64);
    for (Index first = 0; (first = launch_->grid.take_blocks(batch)) < blocks;) {
      for (Index block = first; block < std::min(first + batch, blocks);
           block += volume(cluster_)) {
        threads_wait ? run_together(block) : run_in_turn(block);
      }
    }
  }

  /// The body of a thread that a `GridScheduler` adds.
  static void serve(void* erased) {
    CpuLaunch& launch = *static_cast<CpuLaunch*>(erased);
    try {
      FiberRunner runner;
      runner.prepare(launch);
      runner.run_blocks(1);
    } catch (const std::exception&) {
      launch.grid.abandon(true);
    }
    launch.grid.end_thread();
  }

 private:
  using Wait = kiln_Thread::Wait;

  struct Fiber : kiln_Thread {
    FiberRunner* runner;
    Context context;
    Wait state;
  };

  using Group = std::span<Fiber>;

  std::size_t blocks_together() const { return static_cast<std::size_t>(volume(cluster_)); }

  /// Blocks are numbered cluster by cluster.
  kiln_Thread::Axes block_position(Index block) const {
    const Dim3 &grid = launch_->geometry.grid, &size = launch_->kernel.traits.cluster;
    const auto outer =
        position(block / volume(size), {grid.x / size.x, grid.y / size.y, grid.z / size.z});
    const auto inner = position(block % volume(size), size);
    return axes(
        {outer.x * size.x + inner.x, outer.y * size.y + inner.y, outer.z * size.z + inner.z});
  }

  void start(std::size_t slot, Index block, unsigned thread, unsigned following) {
    const Geometry& geometry = launch_->geometry;
    Fiber& fiber = fibers_[slot];
    fiber = {};
    fiber.thread_idx = position(thread, geometry.block);
    fiber.block_idx = block_position(block);
    fiber.block_dim = axes(geometry.block);
    fiber.grid_dim = axes(geometry.grid);
    fiber.following = following;
    fiber.dynamic_shared_bytes = static_cast<unsigned>(geometry.shared_bytes);
    fiber.dynamic_shared = shared_[slot / threads_].bytes;
    fiber.cluster_rank = static_cast<int>(block % volume(launch_->kernel.traits.cluster));
    fiber.cluster_stride = sizeof(SharedMemory);
    fiber.offers = offers_;
    fiber.wait = wait;
    fiber.exit = exit;
    fiber.report = report;
    fiber.stack = stacks_.bottom(slot);
    fiber.stack_end = stacks_.bottom(slot + 1);
    fiber.heap = &launch_->heap;
    fiber.runner = this;
    fiber.context.prepare(stacks_, slot, enter, &fiber);
  }

  void run_in_turn(Index block) {
    for (unsigned next = 0; next < threads_; next = threads_ - fibers_[0].following) {
      start(0, block, next, threads_ - next - 1);
      scheduler_.switch_to(fibers_[0].context);
    }
  }

  /// Each round runs every warp until all its lanes wait for something outside it.
  void run_together(Index first_block) {
    launch_->grid.count_resident(1);
    for (unsigned slot = 0; slot < fibers_.size(); ++slot)
      start(slot, first_block + slot / threads_, slot % threads_, 0);
    is_stopped_ = false;
    deadlock_round_ = 0;
    do {
      spinner_ = nullptr;
      for_each_group(warp_size, [&](Group warp) {
        if (!is_stopped_) run_warp(warp.data(), static_cast<unsigned>(warp.size()));
      });
    } while (!is_stopped_ &&
             (pass_inner_barriers() || (spinner_ != nullptr ? keep_spinning() : pass_barrier())));
    launch_->grid.count_resident(-1);
  }

  /// Visits the fibers `size` at a time. No group spans two blocks.
  void for_each_group(unsigned size, Callback<void(Group)> visit) {
    for (std::size_t block = 0; block < fibers_.size(); block += threads_) {
      for (unsigned first = 0; first < threads_; first += size)
        visit({&fibers_[block + first], std::min(threads_ - first, size)});
    }
  }

  /// Completes the barriers that need only some of the fibers. Returns whether there was one.
  bool pass_inner_barriers() {
    bool has_passed = false;
    const auto pass = [&](unsigned size, Wait barrier) {
      for_each_group(size, [&](Group group) {
        bool has_waiter = false;
        for (const Fiber& fiber : group) {
          if (fiber.state != barrier && fiber.state != Wait::exited) return;
          has_waiter |= fiber.state == barrier;
        }
        if (has_waiter) release_barrier(group);
        has_passed |= has_waiter;
      });
    };
    pass(4 * warp_size, Wait::warpgroup_sync);
    if (blocks_together() > 1) pass(threads_, Wait::barrier);
    return has_passed;
  }

  static void release_barrier(Group group) {
    int votes = 0;
    for (const Fiber& fiber : group)
      votes += fiber.state != Wait::exited && fiber.offer != 0 ? 1 : 0;
    for (Fiber& fiber : group) {
      fiber.votes = votes;
      if (fiber.state != Wait::exited) fiber.state = Wait::ready;
    }
  }

  /// A warp operation completes only once no lane can run, so each has read the values that the
  /// last one exchanged before they are replaced.
  void run_warp(Fiber* warp, unsigned size) {
    for (bool is_first = true; is_first || complete_warp_operations(warp, size); is_first = false) {
      for (Fiber* lane = warp; lane != warp + size && !is_stopped_; ++lane) {
        if (lane->state != Wait::ready && !(is_first && lane->state == Wait::spin)) continue;
        scheduler_.switch_to(lane->context);
        if (lane->state == Wait::spin) spinner_ = lane;
      }
      if (is_stopped_) return;
    }
  }

  /// Completes each warp operation that all its lanes have reached. Returns whether there was one.
  bool complete_warp_operations(Fiber* warp, unsigned size) {
    unsigned live = 0, waiting = 0;
    for (unsigned lane = 0; lane < size; ++lane) {
      if (warp[lane].state != Wait::exited) live |= 1U << lane;
      if (warp[lane].state > Wait::active_mask) waiting |= 1U << lane;
    }
    bool has_met = false;
    while (waiting != 0) {
      const Fiber& first = warp[std::countr_zero(waiting)];
      const unsigned group = lanes_waiting_with(first, warp, size);
      waiting &= ~group;
      if ((first.lanes & live & ~group) != 0) continue;
      if (launch_->kernel.traits.checks_waits && !check_lanes(warp, size, group)) return false;
      release(warp, group);
      has_met = true;
    }
    if (has_met) return true;

    // As on a GPU, lanes that are further back in the code go first, and may catch the others up.
    const Fiber* earliest = nullptr;
    for (const Fiber* lane = warp; lane != warp + size; ++lane) {
      if (lane->state == Wait::active_mask && (earliest == nullptr || lane->site < earliest->site))
        earliest = lane;
    }
    if (earliest != nullptr) release(warp, lanes_waiting_with(*earliest, warp, size));
    return earliest != nullptr;
  }

  /// The lanes that wait at the same operation as `one`.
  static unsigned lanes_waiting_with(const Fiber& one, const Fiber* warp, unsigned size) {
    unsigned group = 0;
    for (unsigned lane = 0; lane < size; ++lane) {
      const Fiber& other = warp[lane];
      const bool is_same =
          one.state == Wait::active_mask ? other.site == one.site : other.lanes == one.lanes;
      if (other.state == one.state && is_same) group |= 1U << lane;
    }
    return group;
  }

  void release(Fiber* warp, unsigned group) {
    for (unsigned rest = group; rest != 0; rest &= rest - 1) {
      const int lane = std::countr_zero(rest);
      offers_[lane] = warp[lane].offer;
      warp[lane].lanes = group;
      warp[lane].state = Wait::ready;
    }
  }

  bool check_lanes(const Fiber* warp, unsigned size, unsigned group) {
    const Fiber& first = warp[std::countr_zero(group)];
    for (unsigned lane = 0; lane < size; ++lane) {
      const bool is_named = (first.lanes >> lane & 1U) != 0;
      if (!is_named && (group >> lane & 1U) != 0) return stop(findings::outside_mask, warp[lane]);
      if (is_named && warp[lane].has_finished)
        return stop(findings::missed_warp_operation, first, &warp[lane]);
    }
    return true;
  }

  /// Called when no thread can run. Returns whether a barrier has released them. Threads that have
  /// exited count as arrived.
  bool pass_barrier() {
    const Fiber* first = nullptr;
    for (const Fiber& fiber : fibers_) {
      if (fiber.state > Wait::active_mask)
        return stop(findings::deadlock, fiber, awaited_by(fiber));
      if (first == nullptr && fiber.state != Wait::exited) first = &fiber;
    }
    if (first == nullptr) return false;
    for (const Fiber& fiber : fibers_) {
      const bool has_exited = fiber.state == Wait::exited;
      if (!has_exited && fiber.state != first->state)
        return stop(findings::deadlock, *first, &fiber);
      if (launch_->kernel.traits.checks_waits &&
          (has_exited ? fiber.has_finished : fiber.site != first->site)) {
        return stop(findings::missed_barrier, *first, &fiber);
      }
    }
    if (first->state == Wait::grid_sync && !launch_->grid.wait_for_grid()) return false;
    release_barrier(fibers_);
    return true;
  }

  /// A lane that `waiter` names in its mask, and that waits for something else.
  const Fiber* awaited_by(const Fiber& waiter) const {
    const auto slot = static_cast<unsigned>(&waiter - fibers_.data());
    const unsigned first = slot - slot % threads_ % warp_size;
    const unsigned size = std::min<unsigned>(threads_ - first % threads_, warp_size);
    const unsigned missing = waiter.lanes & ~lanes_waiting_with(waiter, &fibers_[first], size);
    for (unsigned lane = 0; lane < size; ++lane) {
      const Fiber& other = fibers_[first + lane];
      if ((missing >> lane & 1U) != 0 && other.state != Wait::exited) return &other;
    }
    return nullptr;
  }

  bool keep_spinning() {
    if (launch_->grid.has_failed) return false;
    bool has_progressed = false;
    const Fiber* other = nullptr;
    for (Fiber& fiber : fibers_) {
      has_progressed |= std::exchange(fiber.has_progressed, false);
      if (fiber.state > Wait::spin && other == nullptr) other = &fiber;
    }
    const Index most_resident =
        cpu_resident_blocks(threads_, launch_->kernel.static_shared_bytes +
                                          static_cast<Index>(launch_->geometry.shared_bytes));
    return !launch_->grid.note_spinning(has_progressed, most_resident, deadlock_round_) ||
           stop(findings::endless_wait, *spinner_, other);
  }

  /// Reports what is wrong with one or two threads, and ends the launch. Returns false.
  bool stop(const findings::Problem& problem, const Fiber& first, const Fiber* second = nullptr) {
    kiln_Thread::Finding finding{
        problem.text, problem.advice, {findings::witness(first, first.state)}};
    if (second != nullptr) finding.witnesses[1] = findings::witness(*second, second->state);
    return stop(first, finding);
  }

  bool stop(const kiln_Thread& thread, const kiln_Thread::Finding& finding) {
    findings::publish(thread, finding);
    launch_->grid.abandon();
    is_stopped_ = true;
    return false;
  }

  KILN_UNSANITIZED static void enter(void* erased) {
    auto* fiber = static_cast<Fiber*>(erased);
    const CpuLaunch& launch = *fiber->runner->launch_;
    reinterpret_cast<KernelEntry>(launch.kernel.function)(fiber, launch.arguments);
    wait(fiber, Wait::exited);
  }

  KILN_UNSANITIZED static void wait(kiln_Thread* thread, Wait reason) {
    auto* fiber = static_cast<Fiber*>(thread);
    fiber->state = reason;
    fiber->context.switch_to(fiber->runner->scheduler_);
  }

  /// For a thread that has raised.
  KILN_UNSANITIZED static void exit(kiln_Thread* thread) {
    static_cast<Fiber*>(thread)->runner->launch_->grid.has_failed = true;
    wait(thread, Wait::exited);
  }

  KILN_UNSANITIZED static void report(kiln_Thread* thread, const kiln_Thread::Finding& finding) {
    static_cast<Fiber*>(thread)->runner->stop(*thread, finding);
    wait(thread, Wait::exited);
  }

  std::vector<SharedMemory> shared_;  ///< For each block of a cluster.
  CpuLaunch* launch_ = nullptr;
  unsigned threads_ = 0;
  Dim3 cluster_;  ///< The blocks that run at once.
  std::vector<Fiber> fibers_;
  Stacks stacks_;
  Context scheduler_;
  unsigned long long offers_[warp_size] = {};
  const Fiber* spinner_ = nullptr;  ///< A fiber that has polled in this round.
  Index deadlock_round_ = 0;
  bool is_stopped_ = false;
};

}  // namespace kiln::detail
