// Makes a tile kernel's plan. It chooses the instructions of products, and what is pipelined.
#pragma once

#include <kiln/tile/compiler/choose_layouts.hpp>
#include <kiln/tile/compiler/choose_transports.hpp>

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
      if (most_stages_ > 0)
        TransportChooser(analysis_, options_, modes_, plan_, most_stages_).run();
    }
    LayoutChooser(analysis_, plan_).run();
    if (target_.is_core) return std::move(plan_);
    plan_.predicates = !modes_.sanitize;
    plan_.takes_turns = plan_.producer && plan_.uses(Instruction::wgmma) &&
                        plan_.products.size() > 1 && plan_.threads > warpgroup_size &&
                        !has_effects(analysis_.program, effect::raises);
    // In a user's kernel, the compiler could move a load of constant memory above the wait.
    plan_.starts_early = has_promises(analysis_.program) && target_.arch.sm >= 90;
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

  bool has_tensor_cores() const {
    return plan_.uses(Instruction::mma) || plan_.uses(Instruction::wgmma);
  }

  const Type& factor_type(const Product& product) const { return graph_.element(product.a.tile); }

  /// Gives a factor its staging, and returns whether its depth runs along the rows there. `lines`
  /// is the factor's other axis. A load keeps the order that it has in memory. Any other tile has
  /// its depth along its rows if the tensor cores need that. `fma` is best with a vector of lines
  /// for each depth, which repays copies of single elements if each is `reused` often.
  bool stage_factor(const Factor& factor, std::size_t lines, bool uses_fma, int reused) {
    constexpr int often = 32;
    const bool has_depth_down_columns = factor.is_transposed != (lines == 2);
    const std::size_t size = graph_.element(factor.tile).size;
    const Access* load = analysis_.load_of(factor.tile);
    bool is_transposed = uses_fma ? !has_depth_down_columns : has_depth_down_columns && size != 2;
    if (load != nullptr && !(uses_fma && size >= 4 && reused >= often))
      is_transposed = load->axis == 1;
    return plan_.stage(graph_, factor.tile, is_transposed).is_transposed == has_depth_down_columns;
  }

  void choose_instructions() {
    for (auto& [step, product] : plan_.products) {
      const Type& type = factor_type(product);
      const TileShape& shape = graph_.shape(product.sums);
      // Of the tensor cores' instructions, only `wgmma` takes fp8.
      const bool has_mma = (type.size <= 2 || type == types::f64) && !is_fp8(type) &&
                           info(mma_for(type)).arch <= target_.arch;
      const bool uses_fma = !has_mma && !is_fp8(type);
      const bool a_suits = stage_factor(product.a, 1, uses_fma, shape[2]),
                 b_suits = stage_factor(product.b, 2, uses_fma, shape[1]);
      const bool has_wgmma = target_.arch.sm == 90 && modes_.optimize &&
                             options_.max_registers == 0 &&
                             (type.size == 2 || (type.size == 1 && a_suits && b_suits)) &&
                             shape[1] > warpgroup_rows / 2;
      product.instruction = has_wgmma ? Instruction::wgmma
                            : has_mma ? Instruction::mma
                                      : Instruction::fma;
    }
  }

  void lay_out_sums() {
    const Table feeds = find_feeders(graph_, plan_);
    const bool is_chained = std::ranges::any_of(
        plan_.products, [&](const auto& each) { return feeds[each.second.sums] != 0; });
    for (auto& [step, product] : plan_.products) {
      const RegisterLayout layout = wgmma_layout(graph_.shape(product.sums), plan_.threads);
      const bool fits = plan_.threads % warpgroup_size == 0 &&
                        wgmma_columns(layout) <= widest_wgmma &&
                        wgmma_registers(layout) <=
                            register_budget(plan_.threads, std::max(options_.min_blocks, 1));
      if (product.instruction == Instruction::wgmma && !fits)
        product.instruction = is_fp8(factor_type(product)) ? Instruction::fma : Instruction::mma;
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
    for (auto& [tile, staging] : plan_.stagings) staging.is_padded = !has_tensor_cores();
  }

  /// Pads each factor's staging to whole instructions.
  void pad_factors(const Product& product) {
    const bool uses_fma = product.instruction == Instruction::fma;
    const Type& type = factor_type(product);
    const RegisterLayout sums = in_pieces(*plan_.layouts[product.sums]);
    const int depth = round_up(product.depth, uses_fma ? widest(type) : step_depth(type));
    const auto pad_factor = [&](const Factor& factor, std::size_t lines) {
      Staging& staging = plan_.stagings.at(factor.tile);
      const std::size_t own = factor.is_transposed ? 3 - lines : lines;
      staging.pad(type, own, uses_fma ? 1 : sums.reach(lines));
      staging.pad(type, 3 - own, depth);
      staging.pads_depth |= depth != product.depth;
    };
    pad_factor(product.a, 1);
    pad_factor(product.b, 2);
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
