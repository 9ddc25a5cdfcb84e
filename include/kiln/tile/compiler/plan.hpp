// What is chosen for a tile kernel before any code is made.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include <kiln/tile/compiler/map_source.hpp>
#include <kiln/tile/compiler/product_layouts.hpp>
#include <kiln/tile/compiler/slices.hpp>

namespace kiln::detail::untyped::tile_compiler {

enum class Instruction : std::uint8_t { fma, mma, wgmma };

/// A factor of a product, as the tile that it is a view of.
struct Factor {
  VariableId tile;
  bool is_transposed;
};

struct Product {
  VariableId sums;
  Factor a, b;
  int depth;
  Instruction instruction = Instruction::fma;
  bool a_is_in_registers = false;

  bool reads(VariableId tile) const { return a.tile == tile || b.tile == tile; }
};

/// How a tile comes to shared memory.
enum class Transport : std::uint8_t {
  stores,    ///< From the registers that hold it.
  chunks,    ///< By `cp.async` copies of 16 bytes.
  elements,  ///< By `cp.async` copies of one element.
  tma        ///< By TMA, at the request of one thread.
};

/// A tile of rank 2 in shared memory.
struct Staging {
  bool is_transposed = false;  ///< Its columns are contiguous.
  TileShape shape{};           ///< With padding.
  bool is_padded = false;      ///< As a `TileLayout` is.
  bool pads_depth = false;     ///< The padding goes into some sums, so it must be 0.
  Transport transport = Transport::stores;
  int stages = 1;
  bool is_pipelined = false;  ///< It has a stage for each of several trips.
  /// A producer warp fetches it (warp specialisation). Else all threads do, for a later trip.
  bool is_produced = false;
  bool is_multicast = false;  ///< Each block of a cluster fetches a part of it for all.
  MapSource source{};         ///< For TMA.

  /// Grows the shape to at least `extent` along an axis, and to what a `SharedTile` takes.
  void pad(const Type& element, std::size_t axis, int extent) {
    shape[axis] = std::max(shape[axis], extent);
    const std::size_t along = is_transposed ? 1 : 2;
    shape[along] = round_up(shape[along], 2 * widest(element));
    shape[3 - along] = round_up(shape[3 - along], 8);
  }
  TileLayout layout(const Type& element) const {
    const std::size_t along = is_transposed ? 1 : 2;
    return {shape[3 - along], shape[along], size_of(element), is_padded};
  }
  bool is_copied_by_consumers() const { return transport != Transport::stores && !is_produced; }
};

struct Plan {
  int threads = 1;           ///< The consumers, which share the tiles. The producer follows.
  int blocks = 0;            ///< How many should fit a multiprocessor. 0 leaves it to ptxas.
  bool predicates = false;   ///< Masks are predicates, which the sanitizer could not follow.
  bool takes_turns = false;  ///< Warpgroups may take turns at the tensor cores (ping-pong).
  /// Programmatic dependent launch: the kernel sets up its barriers while the one before it ends.
  bool starts_early = false;
  /// The blocks that the device runs at once, if they are too few to keep its memory busy. Else 0.
  int resident_blocks = 0;
  std::map<StepId, Product> products;
  std::map<VariableId, Staging> stagings;
  /// Loads that feed a product but cannot be copied. Registers get them a trip ahead.
  std::set<VariableId> loaded_ahead;
  bool has_store_buffers = false;  ///< Each warp has shared memory through which it stores sums.
  std::optional<Slice> producer;
  /// The producer is a warpgroup that uses `cp.async`, in place of one thread that uses TMA.
  bool producer_copies = false;
  int producer_registers = 0, consumer_registers = 0;  ///< 0 if the threads trade none.
  std::vector<std::optional<RegisterLayout>> layouts;  ///< For each variable that is a tile.

  /// Gives a tile a staging, unless it has one already.
  Staging& stage(const TileGraph& graph, VariableId tile, bool is_transposed) {
    const auto [staging, is_new] =
        stagings.try_emplace(tile, Staging{is_transposed, graph.shape(tile)});
    if (is_new) staging->second.pad(graph.element(tile), 1, 1);
    return staging->second;
  }
  /// Only whole warpgroups can trade registers.
  int producer_threads() const {
    return !producer ? 0 : consumer_registers != 0 || producer_copies ? warpgroup_size : warp_size;
  }

  /// Whether the tile is loaded straight into shared memory.
  bool is_copied(VariableId tile) const {
    const auto found = stagings.find(tile);
    return found != stagings.end() && found->second.transport != Transport::stores;
  }

  /// Whether the tile can be read in any layout with no exchange.
  bool suits_any_layout(const TileGraph& graph, VariableId tile) const {
    return graph.flow(tile).is_free || is_copied(tile);
  }

  bool multicasts() const {
    return std::ranges::any_of(stagings, [](const auto& each) { return each.second.is_multicast; });
  }
  bool uses(Instruction instruction) const {
    return std::ranges::any_of(
        products, [&](const auto& each) { return each.second.instruction == instruction; });
  }

  /// The fewest registers with which ptxas compiles the widest `wgmma`.
  int instruction_registers() const {
    int most = 0;
    for (const auto& [step, product] : products) {
      if (product.instruction == Instruction::wgmma)
        most = std::max(most, wgmma_registers(*layouts[product.sums]));
    }
    return most;
  }
};

/// Whether a tile could go from its load straight to shared memory, in rows of whole vectors.
inline bool can_copy(const Analysis& analysis, const Plan& plan, VariableId tile) {
  constexpr Index most_indirect_bytes = 32 * 1024;
  const TileGraph& graph = analysis.graph;
  const Access* load = analysis.load_of(tile);
  if (load == nullptr || load->shape()[0] != 1 || load->width == 1) return false;
  const std::size_t outer = 3 - load->axis;
  return load->width == widest(load->element()) &&
         analysis.zeros[load->strides[outer]] >= log2_floor(load->width) &&
         graph.is_zero(load->last) &&
         analysis.is_repeatable(graph[graph.flow(tile).definition].behaviour) &&
         (plan.stagings.contains(tile) ||
          (load->shape()[outer] >= 8 && bytes_in(*load->tile) <= most_indirect_bytes));
}

/// The tiles whose elements go into a factor, with nothing between but maps, views and assignments.
inline Table find_feeders(const TileGraph& graph, const Plan& plan) {
  Table feeds(plan.layouts.size()), pending;
  const auto reach = [&](VariableId tile) {
    if (graph.type(tile).is_tile() && std::exchange(feeds[tile], 1) == 0) pending.push_back(tile);
  };
  for (const auto& [step, product] : plan.products) reach(product.a.tile), reach(product.b.tile);
  while (!pending.empty()) {
    const Flow& flow = graph.flow(pending.back());
    pending.pop_back();
    Table sources = flow.writers;
    sources.push_back(flow.definition);
    const auto combines = [&](StepId step) {
      return graph.does(step, Op::reduce_tile) || graph.does(step, Op::mma_tile);
    };
    if (std::ranges::any_of(sources, combines)) continue;
    for (const StepId step : sources) std::ranges::for_each(graph[step].reads, reach);
  }
  return feeds;
}

}  // namespace kiln::detail::untyped::tile_compiler
