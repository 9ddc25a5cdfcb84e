// Shares a multiprocessor's registers and shared memory among the blocks of a tile kernel.
#pragma once

#include <kiln/launch/compile/modes.hpp>
#include <kiln/tile/compiler/plan.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// The most registers that each of a block's `threads` can have, if that many blocks share a
/// multiprocessor.
inline int register_budget(int threads, int blocks) {
  constexpr int most = 248;  // The last multiple of 8 among a thread's 255.
  return std::min(registers_per_thread(threads / warp_size * blocks), most);
}

inline int wanted_stages(const KernelOptions& options) {
  return options.stages > 0 ? options.stages : 6;
}

/// Completes a plan that has its layouts and its transports.
class Occupancy {
 public:
  Occupancy(const Analysis& analysis, const KernelOptions& options, Plan& plan)
      : graph_(analysis.graph), target_(analysis.target), options_(options), plan_(plan) {}

  /// Counts the blocks that the GPU holds at once, if each multiprocessor has so few that they
  /// cannot hide each other's loads.
  void count_resident_blocks() {
    constexpr int few = 2;
    const int registers = std::min(estimate_registers(), register_budget(plan_.threads, 1));
    int blocks = 1;
    while (blocks <= few && register_budget(plan_.threads, blocks + 1) >= registers) ++blocks;
    if (blocks <= few) plan_.resident_blocks = blocks * target_.processors;
  }

  /// One block's prologue and epilogue hide behind another's products, so more blocks come before
  /// more than three stages.
  void choose_blocks_and_stages(int most_stages) {
    constexpr Index reserved = 1024, for_barriers = 2048;
    constexpr int most_blocks = 4;
    Index fixed = for_barriers, each_stage = 0;
    for (const auto& [tile, staging] : plan_.stagings) {
      const TileLayout layout = staging.layout(graph_.element(tile));
      (staging.is_pipelined ? each_stage : fixed) +=
          Index{layout.rows} * layout.pitch() * layout.element_bytes;
    }
    const auto room = [&](int blocks) {
      return (target_.max_shared_bytes + reserved) / blocks - reserved - fixed;
    };
    const auto stages_for = [&](int blocks) {
      return static_cast<int>(
          std::min<Index>(room(blocks) / std::max<Index>(each_stage, 1), wanted_stages(options_)));
    };
    constexpr int least_registers = 64;  // With fewer, ptxas may refuse an `mma` of doubles.
    const int registers =
                  std::max({estimate_registers(), plan_.instruction_registers(), least_registers}),
              needed_stages = options_.stages > 0         ? options_.stages
                              : plan_.products.size() > 1 ? 2
                                                          : 3;
    int blocks = options_.min_blocks > 0 ? options_.min_blocks : most_blocks;
    while (blocks > 1 && options_.min_blocks == 0 &&
           (std::max(own_budget(blocks), traded_budget(blocks)) < registers ||
            stages_for(blocks) < needed_stages))
      --blocks;
    plan_.blocks = blocks;
    const Index buffers = Index{plan_.threads} / warp_size * store_buffer_bytes;
    plan_.has_store_buffers = plan_.uses(Instruction::wgmma) && most_stages > 0 &&
                              room(blocks) - buffers >= each_stage * needed_stages;
    if (plan_.has_store_buffers) fixed += buffers;
    for (auto& [tile, staging] : plan_.stagings) {
      const int least = staging.is_copied_by_consumers() ? 2 : 1;
      if (staging.is_pipelined) staging.stages = std::clamp(stages_for(blocks), least, most_stages);
    }
    if (traded_budget(blocks) <= own_budget(blocks)) return;
    const int groups = plan_.threads / warpgroup_size,
              each = register_budget(plan_.threads + warpgroup_size, blocks);
    plan_.consumer_registers = traded_budget(blocks);
    plan_.producer_registers = each * (groups + 1) - groups * plan_.consumer_registers;
  }

 private:
  /// The registers that a thread needs, roughly.
  int estimate_registers() const {
    constexpr int for_addresses = 24;
    const auto words = [&](VariableId tile) -> Index {
      return plan_.stagings.contains(tile)
                 ? 0
                 : plan_.layouts[tile]->registers() * size_of(graph_.element(tile)) / 4;
    };
    Index factors = 0;
    for (const auto& [step, product] : plan_.products) {
      const RegisterLayout& sums = *plan_.layouts[product.sums];
      if (product.instruction != Instruction::wgmma)
        factors = std::max<Index>(factors, 4 * sums.registers(1) + 2 * sums.registers(2));
      if (product.a_is_in_registers)
        factors = std::max<Index>(factors, sums.registers(1) * product.depth / 16);
    }
    for (const auto& [tile, staging] : plan_.stagings) {
      if (staging.transport == Transport::stores && graph_[graph_.flow(tile).definition].depth > 0)
        factors += plan_.layouts[tile]->registers();
    }
    return static_cast<int>(graph_.peak(words).first + factors) + for_addresses;
  }

  /// The registers of each thread that shares the tiles, if they trade none.
  int own_budget(int blocks) const {
    return register_budget(plan_.threads + plan_.producer_threads(), blocks);
  }

  /// The registers of each consumer, if the producer is a warpgroup that gives up most of its own.
  /// ptxas wants each instruction to fit the registers that a thread starts with.
  int traded_budget(int blocks) const {
    constexpr int most = 240;
    const int groups = plan_.threads / warpgroup_size,
              each = register_budget(plan_.threads + warpgroup_size, blocks);
    if (!plan_.producer || each < plan_.instruction_registers()) return 0;
    // The sums of one product leave enough to keep a producer's indices out of local memory.
    const int least = plan_.producer_copies || (plan_.products.size() == 1 && groups < 3) ? 40 : 24;
    return std::min((each * (groups + 1) - least) / groups / 8 * 8, most);
  }

  const TileGraph& graph_;
  const Target& target_;
  const KernelOptions& options_;
  Plan& plan_;
};

}  // namespace kiln::detail::untyped::tile_compiler
