// Makes a tile kernel's plan. It chooses the instructions of products, and what is pipelined.
#pragma once

#include <kiln/tile/compiler/choose_layouts.hpp>
#include <kiln/tile/compiler/choose_threads.hpp>
#include <kiln/tile/compiler/occupancy.hpp>

namespace kiln::detail::untyped::tile_compiler {

class Planner {
 public:
  /// No load gets more than `most_stages`, and with 0 none is copied straight to shared memory.
  Planner(const Analysis& analysis, const KernelOptions& options, const Modes& modes,
          int most_stages)
      : analysis_(analysis),
        graph_(analysis.graph),
        target_(analysis.target),
        options_(options),
        modes_(modes),
        most_stages_(most_stages) {}

  Plan run() && {
    plan_.layouts.resize(analysis_.program.variables.size());
    for (const StepId step : analysis_.products) {
      const Node node = graph_.operation(step);
      const VariableId left = graph_.operand(node, 1);
      plan_.products[step] = {graph_.operand(node, 0), factor_of(left),
                              factor_of(graph_.operand(node, 2)), graph_.shape(left)[2]};
    }
    if (!target_.is_core) {
      choose_instructions();
      plan_.threads = choose_threads(analysis_, plan_, options_);
      lay_out_sums();
      choose_transports();
    }
    LayoutChooser(analysis_, plan_).run();
    if (target_.is_core) return std::move(plan_);
    plan_.predicates = !modes_.sanitize;
    plan_.takes_turns = plan_.producer && plan_.products.size() > 1 &&
                        plan_.threads > warpgroup_size &&
                        !has_effects(analysis_.program, effect::raises);
    keep_factors_in_registers();
    Occupancy occupancy(analysis_, options_, plan_);
    if (!plan_.products.empty()) {
      occupancy.choose_blocks_and_stages(most_stages_);
    } else if (!modes_.checks) {
      occupancy.count_resident_blocks();
    }
    return std::move(plan_);
  }

 private:
  Factor factor_of(VariableId tile) const {
    Factor factor{tile, false};
    while (graph_.flow(factor.tile).is_inline && graph_.is_view(factor.tile)) {
      const auto [source, order] = graph_.viewed(factor.tile);
      if (order[0] != 0 || !graph_.definitions().is_fixed(source)) break;
      factor = {source, factor.is_transposed != (order[1] != 1)};
    }
    return factor;
  }

  const Type& factor_type(const Product& product) const {
    return *graph_.type(product.a.tile).element;
  }

  /// A load keeps the order that it has in memory. Any other tile has its depth along its rows if
  /// the tensor cores need that.
  Staging& stage(VariableId tile, bool has_depth_down_columns = false) {
    const Access* load = analysis_.load_of(tile);
    const bool is_transposed = load != nullptr
                                   ? load->axis == 1
                                   : has_depth_down_columns && graph_.type(tile).element->size != 2;
    const auto [staging, is_new] =
        plan_.stagings.try_emplace(tile, Staging{is_transposed, graph_.shape(tile)});
    if (is_new) pad(tile, 1, 1);
    return staging->second;
  }

  void pad(VariableId tile, std::size_t axis, int extent) {
    Staging& staging = plan_.stagings.at(tile);
    staging.shape[axis] = std::max(staging.shape[axis], extent);
    const std::size_t along = staging.is_transposed ? 1 : 2;
    staging.shape[along] = round_up(staging.shape[along], 2 * widest(*graph_.type(tile).element));
    staging.shape[3 - along] = round_up(staging.shape[3 - along], 8);
  }

  void choose_instructions() {
    for (auto& [step, product] : plan_.products) {
      const Type& type = factor_type(product);
      const bool has_depth_along_rows =
          stage(product.a.tile, product.a.is_transposed).is_transposed == product.a.is_transposed &&
          stage(product.b.tile, !product.b.is_transposed).is_transposed != product.b.is_transposed;
      stage(product.b.tile);
      const bool has_tensor_cores =
          (type.size <= 2 || type == types::f64) && info(mma_for(type)).arch <= target_.arch;
      const bool has_wgmma = target_.arch.sm == 90 && modes_.optimize &&
                             options_.max_registers == 0 &&
                             (type.size == 2 || (type.size == 1 && has_depth_along_rows)) &&
                             graph_.shape(product.sums)[1] > warpgroup_rows / 2;
      product.instruction = !has_tensor_cores ? Instruction::fma
                            : has_wgmma       ? Instruction::wgmma
                                              : Instruction::mma;
    }
  }

  /// The tiles whose elements go into a factor, with nothing between but maps and views.
  Table find_feeders() const {
    Table feeds(plan_.layouts.size());
    for (const auto& [step, product] : plan_.products)
      feeds[product.a.tile] = feeds[product.b.tile] = 1;
    for (auto tile = graph_.tiles().rbegin(); tile != graph_.tiles().rend(); ++tile) {
      const StepId step = graph_.flow(*tile).definition;
      if (feeds[*tile] == 0 || !graph_.definitions().is_fixed(*tile) ||
          graph_.does(step, Op::reduce_tile))
        continue;
      for (const VariableId input : graph_[step].reads) feeds[input] = graph_.type(input).is_tile();
    }
    return feeds;
  }

  void lay_out_sums() {
    const Table feeds = find_feeders();
    const bool is_chained = std::ranges::any_of(
        plan_.products, [&](const auto& each) { return feeds[each.second.sums] != 0; });
    for (auto& [step, product] : plan_.products) {
      const RegisterLayout layout = wgmma_layout(graph_.shape(product.sums), plan_.threads);
      const bool fits = plan_.threads % warpgroup_size == 0 &&
                        wgmma_columns(layout) <= widest_wgmma &&
                        wgmma_registers(layout) <=
                            register_budget(plan_.threads, std::max(options_.min_blocks, 1));
      if (product.instruction == Instruction::wgmma && !fits)
        product.instruction = Instruction::mma;
    }
    // Each instruction can use the layouts of those that are more particular.
    for (const Instruction instruction : {Instruction::fma, Instruction::mma, Instruction::wgmma}) {
      for (const auto& [step, product] : plan_.products) {
        const TileShape& shape = graph_.shape(product.sums);
        if (product.instruction != instruction) continue;
        plan_.layouts[product.sums] =
            instruction == Instruction::fma
                ? fma_layout(shape, plan_.threads, widest(factor_type(product)))
            : instruction == Instruction::mma ? mma_layout(shape, plan_.threads, is_chained)
                                              : wgmma_layout(shape, plan_.threads);
      }
    }
    for (const auto& [step, product] : plan_.products) pad_factors(product);
    for (const auto& [step, product] : plan_.products) note_padded_depths(product);
  }

  void pad_factors(const Product& product) {
    const bool is_plain = product.instruction == Instruction::fma;
    const RegisterLayout sums = in_pieces(*plan_.layouts[product.sums]);
    const int steps = round_up(
        product.depth, is_plain ? widest(factor_type(product)) : step_depth(factor_type(product)));
    const auto pad_factor = [&](const Factor& factor, std::size_t lines) {
      const std::size_t own = factor.is_transposed ? 3 - lines : lines;
      pad(factor.tile, own, is_plain ? 1 : sums.reach(lines));
      pad(factor.tile, 3 - own, steps);
    };
    pad_factor(product.a, 1);
    pad_factor(product.b, 2);
  }

  void note_padded_depths(const Product& product) {
    const bool pads = product.depth % (product.instruction == Instruction::fma
                                           ? widest(factor_type(product))
                                           : step_depth(factor_type(product))) !=
                      0;
    for (const Factor& factor : {product.a, product.b})
      plan_.stagings.at(factor.tile).pads_depth |= pads;
  }

  void choose_transports() {
    if (most_stages_ == 0 || target_.arch.sm < 80) return;
    const Table feeds = find_feeders();
    Table loads;
    for (const VariableId tile : graph_.tiles()) {
      if (feeds[tile] != 0 && can_copy(analysis_, plan_, tile)) loads.push_back(tile);
    }
    const auto is_in_innermost_loop = [&](VariableId tile) {
      const StepId loop = graph_[graph_.flow(tile).definition].loop;
      return loop != no_step && std::ranges::none_of(loads, [&](VariableId other) {
               const Step& step = graph_[graph_.flow(other).definition];
               return step.loop != loop && graph_.contains(loop, graph_.flow(other).definition);
             });
    };
    for (const VariableId tile : loads) {
      const bool is_pipelined = is_in_innermost_loop(tile);
      if (!is_pipelined && !plan_.stagings.contains(tile)) continue;
      if (!give_to_producer(tile) && (!is_pipelined || !copy_ahead(tile))) continue;
      plan_.stagings.at(tile).is_pipelined = is_pipelined;
    }
  }

  bool give_to_producer(VariableId tile) {
    constexpr int tallest_box = 256;
    // TMA would hide an index that is out of bounds from the checks.
    if (!plan_.uses(Instruction::wgmma) || modes_.checks ||
        plan_.threads + warpgroup_size > most_threads(options_) ||
        register_budget(plan_.threads + warp_size, std::max(options_.min_blocks, 1)) <
            plan_.instruction_registers())
      return false;
    const Access& load = *analysis_.load_of(tile);
    const auto source = find_map_source(analysis_, load);
    const auto known = plan_.stagings.find(tile);
    const bool is_factor = known != plan_.stagings.end();
    if (!source || (is_factor && known->second.pads_depth) ||
        (is_factor ? known->second.shape : load.shape())[3 - load.axis] > tallest_box)
      return false;
    Slice slice = plan_.producer ? *plan_.producer : Slice(analysis_);
    slice.add(graph_.flow(tile).definition, source->corner);
    if (!slice.is_possible()) return false;
    plan_.producer.emplace(slice);
    stage(tile).transport = Transport::tma;
    stage(tile).source = *source;
    return true;
  }

  bool copy_ahead(VariableId tile) {
    if (most_stages_ < 2 || !can_run_ahead(analysis_, graph_.flow(tile).definition)) return false;
    stage(tile).transport = Transport::cp_async;
    return true;
  }

  void keep_factors_in_registers() {
    Table is_needed(plan_.layouts.size());
    for (auto& [step, product] : plan_.products) {
      const auto& own = plan_.layouts[graph_.operand(graph_.operation(step), 1)];
      product.a_is_in_registers =
          product.instruction != Instruction::fma && factor_type(product).size == 2 &&
          !plan_.is_copied(product.a.tile) &&
          own == left_factor_layout(*plan_.layouts[product.sums], product.depth);
      is_needed[product.b.tile] = 1;
      if (!product.a_is_in_registers) is_needed[product.a.tile] = 1;
    }
    std::erase_if(plan_.stagings, [&](const auto& each) {
      return is_needed[each.first] == 0 && !plan_.is_copied(each.first);
    });
  }

  const Analysis& analysis_;
  const TileGraph& graph_;
  const Target& target_;
  const KernelOptions& options_;
  const Modes& modes_;
  int most_stages_;
  Plan plan_;
};

}  // namespace kiln::detail::untyped::tile_compiler
