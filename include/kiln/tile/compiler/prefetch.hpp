// Asks the L2 cache for the tile of the block that will take this one's place. Where tiles are so
// large that a multiprocessor holds only a block or two, memory then stays busy while these
// blocks compute.
#pragma once

#include <kiln/tile/compiler/global_memory.hpp>
#include <kiln/tile/compiler/plan.hpp>
#include <kiln/tile/compiler/replay.hpp>

namespace kiln::detail::untyped::tile_compiler {

inline void prefetch_lines(Access load, int threads) {
  load.width = 1 << log2_floor(std::clamp(cache_line_bytes / size_of(load.element()), 1,
                                          load.shape()[load.axis]));
  Window(load, blocked_layout(load.shape(), threads, load.axis, load.width), {}).prefetch();
}

/// Records nothing where the successor's tile cannot be known, or is the same as this block's.
inline void prefetch_for_successor(const Analysis& analysis, const Plan& plan, StepId step) {
  const TileGraph& graph = analysis.graph;
  const Access& load = analysis.accesses.at(step);
  if (plan.resident_blocks == 0 || graph[step].parent != no_step || !load.is_contiguous ||
      !analysis.is_repeatable(graph[step].behaviour))
    return;
  Slice slice(analysis);
  slice.add(step, graph.operation(step).operands);
  if (!slice.is_possible() || slice.has_jumps() || slice.block_indices().empty()) return;
  if_(block_idx() < grid_dim() - plan.resident_blocks, [&] {
    Replay replay(graph, slice);
    replay.replace_nodes(slice.block_indices(),
                         Builder::current().snapshot(node_of(block_idx() + plan.resident_blocks)));
    replay.run(0, step + 1, [&](StepId each) {
      if (each == step) prefetch_lines(replay.copy(load), plan.threads);
    });
  });
}

}  // namespace kiln::detail::untyped::tile_compiler
