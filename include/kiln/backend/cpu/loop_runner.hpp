// Runs the blocks of a kernel whose threads are loops.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <span>
#include <tuple>

#include <kiln/backend/cpu/blocks.hpp>
#include <kiln/backend/cpu/fiber.hpp>
#include <kiln/core/numbers/float_environment.hpp>

namespace kiln::detail {

/// The part of a launch that one host thread runs. It starts with an equal share of the blocks,
/// which is the same in each launch, so that its cache may still have their data. Then it helps the
/// others.
class alignas(64) LoopRunner : kiln_Block {
 public:
  struct Launch {
    /// Waking a thread of the host pays only for work of some microseconds.
    Launch(const LoadedKernel& loaded, const Geometry& shape, void** values, int cores)
        : kernel(loaded), geometry(shape), arguments(values), layout(*loaded.traits.loops) {
      constexpr double least_instructions = 1e5, chunks_each = 32;
      const auto blocks = static_cast<double>(volume(shape.grid));
      const double cost = (layout.instructions + 1) * static_cast<double>(volume(shape.block));
      const double least_blocks = std::max(least_instructions / cost, 1.0);
      runners = static_cast<int>(std::clamp<double>(blocks / least_blocks, 1, cores));
      chunk = static_cast<Index>(
          runners == 1 ? blocks : std::max(blocks / runners / chunks_each, least_blocks));
    }

    const LoadedKernel& kernel;
    const Geometry& geometry;
    void** arguments;
    const LoopLayout& layout;
    int runners;
    Index chunk;  ///< The blocks that a runner takes at once.
  };

  /// Does all that can fail, so that `run` cannot. This runner is `all[k]`.
  void prepare(const Launch& launch, std::span<LoopRunner> all, int k) {
    stacks_.reserve(1, base_stack_bytes + 2 * launch.layout.stack_bytes);
    if (launch.geometry.shared_bytes != 0 && !shared_) shared_ = std::make_unique<SharedMemory>();
    launch_ = &launch;
    all_ = all;
    const Index blocks = volume(launch.geometry.grid);
    const auto start = [&](int share) {
      return blocks / launch.runners * share + std::min<Index>(share, blocks % launch.runners);
    };
    next_.store(start(k), std::memory_order_relaxed);
    end_ = start(k + 1);
    errors = nullptr;
  }

  /// On a stack of its own, since a kernel's arrays may not fit that of the user's thread.
  void run() {
    const DefaultFloatEnvironment environment;
    context_.prepare(stacks_, 0, enter, this);
    caller_.switch_to(context_);
  }

  /// Reports the failure that threads would have come to first, had they run one after another.
  static void report(std::span<const LoopRunner> all) {
    const LoopRunner* first = nullptr;
    for (const LoopRunner& runner : all) {
      if (runner.errors != nullptr && (first == nullptr || runner.order_ < first->order_))
        first = &runner;
    }
    if (first != nullptr)
      publish(*static_cast<const kiln_ErrorChannel*>(first->errors), first->record_);
  }

 private:
  KILN_UNSANITIZED static void enter(void* erased) {
    auto* const self = static_cast<LoopRunner*>(erased);
    self->run_shares();
    self->context_.switch_to(self->caller_);
  }

  [[gnu::noinline]] void run_shares() {
    block_dim = axes(launch_->geometry.block);
    grid_dim = axes(launch_->geometry.grid);
    dynamic_shared_bytes = static_cast<unsigned>(launch_->geometry.shared_bytes);
    dynamic_shared = shared_ ? shared_->bytes : nullptr;
    fail = note_failure;
    mark_ended = note_ended;
    skip = skip_threads;
    const auto own = static_cast<std::size_t>(this - all_.data());
    for (std::size_t k = 0; k < all_.size(); ++k) {
      LoopRunner& owner = all_[(own + k) % all_.size()];
      for (Index first = 0; (first = owner.next_.fetch_add(launch_->chunk)) < owner.end_;)
        run_blocks(first, std::min(first + launch_->chunk, owner.end_));
    }
    if (adds.count != 0) adds.apply(adds);
  }

  /// Blocks are numbered along the axis of the rows first.
  void run_blocks(Index first, Index end) {
    const bool is_along_y = launch_->layout.axis == 1;
    const Dim3& grid = launch_->geometry.grid;
    const Dim3 turned = is_along_y ? Dim3(grid.y, grid.x, grid.z) : grid;
    const Index width = is_along_y ? block_dim.y : block_dim.x;
    const Index most = std::max<Index>(launch_->layout.longest_run / width, 1);
    unsigned& along = is_along_y ? block_idx.y : block_idx.x;
    while (first < end) {
      block_idx = position(first, turned);
      if (is_along_y) std::swap(block_idx.x, block_idx.y);
      for (const Index line_end = std::min(end, first + turned.x - along); first < line_end;) {
        const Index count = std::min(most, line_end - first);
        run_threads = static_cast<int>(count * width);
        reinterpret_cast<KernelEntry>(launch_->kernel.function)(this, launch_->arguments);
        first += count;
        along += static_cast<unsigned>(count);
      }
    }
  }

  static void note_ended(kiln_Block* block, int rank) {
    block->ended_lanes[rank / 32] |= 1U << (rank % 32);
    ++block->ended;
  }

  static int skip_threads(const kiln_Block* block, bool finds_live, int first, int end) {
    while (first < end) {
      const unsigned ended = block->ended_lanes[first / 32];
      const unsigned found = (finds_live ? ~ended : ended) >> (first % 32);
      if (found != 0) return std::min(first + std::countr_zero(found), end);
      first += 32 - first % 32;
    }
    return end;
  }

  /// `place` counts from the start of the run, which may be several blocks long.
  static void note_failure(kiln_Block* thread, int site, long long a, long long b, int place,
                           int row, long long phase, const void* channel) {
    auto& self = *static_cast<LoopRunner*>(thread);
    const bool is_along_y = self.launch_->layout.axis == 1;
    const Axes &size = self.block_dim, &grid = self.grid_dim;
    const unsigned width = is_along_y ? size.y : size.x, side = is_along_y ? size.x : size.y;
    Axes block = self.block_idx;
    (is_along_y ? block.y : block.x) += static_cast<unsigned>(place) / width;
    Axes at{static_cast<unsigned>(place) % width, static_cast<unsigned>(row) % side,
            static_cast<unsigned>(row) / side};
    if (is_along_y) std::swap(at.x, at.y);

    const unsigned rank = (at.z * size.y + at.y) * size.x + at.x;
    const Order order{(Index{block.z} * grid.y + block.y) * grid.x + block.x, phase >> 32,
                      rank / warp_size, phase, rank};
    if (self.errors != nullptr && self.order_ <= order) return;
    self.errors = channel;
    self.order_ = order;
    self.record_ = {nullptr, site, {block.x, block.y, block.z}, {at.x, at.y, at.z}, {a, b}};
  }

  /// Sorts failures in the order that fibers run: by block, barrier, warp, warp operation, thread.
  using Order = std::tuple<Index, Index, unsigned, Index, unsigned>;

  alignas(64) std::atomic<Index> next_{0};  ///< The next block of its share. Others steal it.
  Index end_ = 0;
  const Launch* launch_ = nullptr;
  std::span<LoopRunner> all_;
  Stacks stacks_;
  Context caller_, context_;
  std::unique_ptr<SharedMemory> shared_;
  Order order_{};  ///< Of the first failure, if `errors` is set.
  kiln_ErrorRecord record_{};
};

}  // namespace kiln::detail
