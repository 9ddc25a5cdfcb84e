// How many threads share a tile kernel's tiles.
#pragma once

#include <kiln/core/options.hpp>
#include <kiln/tile/compiler/plan.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// Whether no tile of that many elements is needed after the kernel's first reduction.
inline bool only_reduces(const TileGraph& graph, int elements) {
  StepId first = 0;
  while (first < graph.size() && !graph.does(first, Op::reduce_tile)) ++first;
  return first < graph.size() && std::ranges::all_of(
                                     graph.tiles(),
                                     [&](VariableId tile) {
                                       return elements_in(graph.shape(tile)) < elements ||
                                              graph.flow(tile).last_use <= first;
                                     });
}

/// Each thread takes two vectors, or eight elements. A reduction has a cost for each warp, so its
/// threads take more. Where all is reduced at once they take the most, since small blocks overlap
/// each other better.
inline int threads_for_tiles(const Analysis& analysis) {
  // The bytes of a load that each thread takes.
  constexpr int bytes_for_fold = 64, bytes_for_fold_in_loop = 128, bytes_if_only_reducing = 256;
  constexpr int least_reducing_threads = 128, usual_most_threads = 512, most_elements_each = 64;
  const TileGraph& graph = analysis.graph;
  int fold_bytes = 0;
  for (StepId step = 0; step < graph.size(); ++step) {
    if (graph.folds(step))
      fold_bytes =
          std::max(fold_bytes, graph[step].depth > 0 ? bytes_for_fold_in_loop : bytes_for_fold);
  }
  int elements = 1;                 // Of the largest tile.
  int element_size = 0, width = 1;  // Of the loads of that many elements.
  for (const VariableId tile : graph.tiles())
    elements = std::max(elements, elements_in(graph.shape(tile)));
  for (const auto& [step, access] : analysis.accesses) {
    if (access.op != Op::load_tile || elements_in(access.shape()) != elements) continue;
    element_size = std::max(element_size, size_of(access.element()));
    width = std::max(width, access.width);
  }
  const int elements_each =
      fold_bytes != 0 ? std::min(fold_bytes / std::min(element_size != 0 ? element_size : 4, 4),
                                 most_elements_each)
                      : std::max(2 * width, 8);
  // The two fractions keep a tile that is just over a power of two from doubling the threads.
  const int threads = 1 << log2_ceil(std::max(elements * 7 / 8 / elements_each, 1));
  if (element_size != 0 && only_reduces(graph, elements))
    return std::min(
        threads, 1 << log2_ceil(std::max(elements * element_size * 3 / 4 / bytes_if_only_reducing,
                                         least_reducing_threads)));
  const bool would_hold_many = elements > most_elements_each / 2 * usual_most_threads;
  return fold_bytes != 0 || would_hold_many ? threads : std::min(threads, usual_most_threads);
}

/// Enough threads to hold the sums, in whole warpgroups for `wgmma`.
inline int threads_for_products(const Analysis& analysis, const Plan& plan) {
  constexpr int most_words = 160;  // Of sums, in one thread.
  const TileGraph& graph = analysis.graph;
  const auto bytes_of_sums = [&](VariableId tile) {
    const auto adds_to_it = [&](const auto& each) { return each.second.sums == tile; };
    return std::ranges::any_of(plan.products, adds_to_it) ? bytes_in(graph.type(tile)) : 0;
  };
  const auto words = static_cast<int>(graph.peak(bytes_of_sums).first / 4);
  int threads = std::clamp(1 << log2_ceil(std::max(words / 16, 1)), warp_size,
                           plan.uses(Instruction::fma) && words > 4096 ? 256 : 128);
  if (plan.uses(Instruction::wgmma)) {
    int rows = 0;
    for (const auto& [step, product] : plan.products)
      rows = std::max(rows, graph.shape(product.sums)[1]);
    const int pieces = (rows - 1) / warpgroup_rows + 1;
    threads = warpgroup_size * (pieces <= 3 ? pieces : 2);
    const Product& first = plan.products.begin()->second;
    // Two blocks of one warpgroup do better than one of two, unless the threads must copy.
    const bool is_fed_by_tma =
        plan.products.size() > 1 ||
        (can_copy(analysis, plan, first.a.tile) && can_copy(analysis, plan, first.b.tile));
    if (pieces == 2 && is_fed_by_tma && words <= 128 * warpgroup_size) threads = warpgroup_size;
  }
  while (words / threads > most_words && threads < 512) threads = 2 << log2_floor(threads);
  // Under 256 threads cannot use all of a multiprocessor's registers, so other tiles might spill.
  const auto bytes_in_registers = [&](VariableId tile) {
    return plan.stagings.contains(tile) ? 0 : bytes_in(graph.type(tile));
  };
  constexpr Index registers_for_tiles = 224;  // Of a thread's 255.
  const bool would_spill = graph.peak(bytes_in_registers).first / 4 > registers_for_tiles * threads;
  return would_spill ? std::max(threads, 256) : threads;
}

inline int most_threads(const KernelOptions& options) {
  return options.max_threads > 0 ? options.max_threads : most_block_threads;
}

/// Needs a plan whose products have their instructions.
inline int choose_threads(const Analysis& analysis, const Plan& plan,
                          const KernelOptions& options) {
  if (options.warps > 0) return options.warps * warp_size;
  const int wanted =
      plan.products.empty() ? threads_for_tiles(analysis) : threads_for_products(analysis, plan);
  return wanted <= most_threads(options) ? std::max(wanted, warp_size)
                                         : 1 << log2_floor(most_threads(options));
}

}  // namespace kiln::detail::untyped::tile_compiler
