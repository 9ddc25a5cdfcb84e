// Chooses how each load that feeds a product comes from memory ahead of its use.
#pragma once

#include <kiln/tile/compiler/choose_threads.hpp>
#include <kiln/tile/compiler/occupancy.hpp>
#include <kiln/tile/compiler/transport_rules.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// Completes a plan that has its threads, the layouts of its sums, and a staging for each factor.
class TransportChooser {
 public:
  TransportChooser(const Analysis& analysis, const KernelOptions& options, const Modes& modes,
                   Plan& plan, int most_stages)
      : analysis_(analysis),
        graph_(analysis.graph),
        plan_(plan),
        has_cp_async_(most_stages >= 2 && analysis.target.arch >= info(Op::copy_async).arch),
        // TMA would hide an index that is out of bounds from the checks.
        has_room_for_producer_(
            !modes.checks && tiles::can_have_producer(analysis.target.arch.sm, plan.threads) &&
            plan.threads + warpgroup_size <= most_threads(options) &&
            register_budget(plan.threads + warp_size, std::max(options.min_blocks, 1)) >=
                plan.instruction_registers()),
        // A warpgroup can give registers away only in optimised code with no `.max_registers`.
        can_trade_registers_(modes.optimize && options.max_registers == 0) {
    const Table feeds = find_feeders(graph_, plan);
    for (const VariableId tile : graph_.tiles()) {
      if (feeds[tile] != 0 && analysis.load_of(tile) != nullptr &&
          analysis.is_repeatable(graph_[step_of(tile)].behaviour))
        loads_.push_back(tile);
    }
  }

  void run() {
    Table loads = loads_;
    std::erase_if(loads, [&](VariableId tile) { return !is_pipelined(tile) && !is_factor(tile); });
    const auto all_pipelined = [&](Callback<bool(VariableId)> holds) {
      return std::ranges::all_of(
          loads, [&](VariableId tile) { return !is_pipelined(tile) || holds(tile); });
    };
    // Where some loads need barriers anyway, only `wgmma` gains by a producer for the others.
    const bool uses_tma =
        has_room_for_producer_ &&
        (plan_.uses(Instruction::wgmma) ||
         (plan_.uses(Instruction::mma) && can_trade_registers_ &&
          all_pipelined([&](VariableId tile) { return map_source(tile).has_value(); })));
    plan_.producer_copies =
        !uses_tma && has_room_for_producer_ && can_trade_registers_ && has_large_sums() &&
        all_pipelined([&](VariableId tile) { return by_cp_async(tile) != Transport::stores; });
    for (const VariableId tile : loads) {
      if (uses_tma && give_to_tma(tile)) continue;
      if (!is_pipelined(tile)) continue;
      const Transport transport = by_cp_async(tile);
      if (plan_.producer_copies &&
          give_to_producer(tile, graph_.operation(step_of(tile)).operands, transport))
        continue;
      if (!can_run_ahead(analysis_, step_of(tile))) continue;
      transport == Transport::stores ? void(plan_.loaded_ahead.insert(tile))
                                     : void(stage(tile, transport));
    }
    plan_.producer_copies &= plan_.producer.has_value();
  }

 private:
  StepId step_of(VariableId tile) const { return graph_.flow(tile).definition; }
  bool is_factor(VariableId tile) const { return plan_.stagings.contains(tile); }

  /// Only the loads of the innermost loops that have any are pipelined.
  bool is_pipelined(VariableId tile) const {
    const StepId loop = graph_[step_of(tile)].loop;
    return loop != no_step && std::ranges::none_of(loads_, [&](VariableId other) {
             return graph_[step_of(other)].loop != loop && graph_.contains(loop, step_of(other));
           });
  }

  /// Few such blocks fit a multiprocessor, so none would multiply while another finds addresses.
  bool has_large_sums() const {
    constexpr Index many_bytes = 16 * 1024;
    return plan_.threads <= 2 * warpgroup_size &&
           std::ranges::any_of(plan_.products, [&](const auto& each) {
             return bytes_in(graph_.type(each.second.sums)) >= many_bytes;
           });
  }

  /// Whether its rows are whole vectors, which lie in shared memory as they do outside.
  bool has_chunks(VariableId tile) const {
    return can_copy(analysis_, plan_, tile) &&
           (!is_factor(tile) ||
            plan_.stagings.at(tile).is_transposed == (analysis_.load_of(tile)->axis == 1));
  }

  /// How `cp.async` can fetch the tile, or `Transport::stores` if it cannot.
  Transport by_cp_async(VariableId tile) const {
    if (!has_cp_async_) return Transport::stores;
    if (has_chunks(tile)) return Transport::chunks;
    const Access& load = *analysis_.load_of(tile);
    const bool has_words = is_factor(tile) && load.shape()[0] == 1 &&
                           tiles::can_copy_singly(load.element()) && !load.may_start_before[1] &&
                           !load.may_start_before[2] && graph_.is_zero(load.last);
    return has_words ? Transport::elements : Transport::stores;
  }

  std::optional<MapSource> map_source(VariableId tile) const {
    if (!has_chunks(tile)) return std::nullopt;
    const Access& load = *analysis_.load_of(tile);
    const TileShape& shape = is_factor(tile) ? plan_.stagings.at(tile).shape : load.shape();
    if (shape[3 - load.axis] > tallest_box ||
        (is_factor(tile) && plan_.stagings.at(tile).pads_depth))
      return std::nullopt;
    return find_map_source(analysis_, load);
  }

  bool give_to_tma(VariableId tile) {
    const auto source = map_source(tile);
    if (!source || !give_to_producer(tile, source->corner, Transport::tma)) return false;
    Staging& staging = plan_.stagings.at(tile);
    staging.source = *source;
    Slice own(analysis_);
    own.add(step_of(tile), source->corner);
    const auto blocks = static_cast<int>(volume(analysis_.program.cluster));
    staging.is_multicast = blocks > 1 && own.is_same_in_cluster() &&
                           staging.layout(graph_.element(tile)).rows % (8 * blocks) == 0;
    return true;
  }

  /// The producer must be able to compute `needed`.
  bool give_to_producer(VariableId tile, const NodeIds& needed, Transport transport) {
    Slice slice = plan_.producer ? *plan_.producer : Slice(analysis_);
    slice.add(step_of(tile), needed);
    if (!slice.is_possible()) return false;
    plan_.producer.emplace(slice);
    stage(tile, transport).is_produced = true;
    return true;
  }

  Staging& stage(VariableId tile, Transport transport) {
    Staging& staging = plan_.stage(graph_, tile, analysis_.load_of(tile)->axis == 1);
    staging.transport = transport;
    staging.is_pipelined = is_pipelined(tile);
    return staging;
  }

  const Analysis& analysis_;
  const TileGraph& graph_;
  Plan& plan_;
  bool has_cp_async_, has_room_for_producer_, can_trade_registers_;
  Table loads_;  ///< The loads that go into a factor, and that may be read early.
};

}  // namespace kiln::detail::untyped::tile_compiler
