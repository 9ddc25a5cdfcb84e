// Chooses a tile kernel's threads, the instructions of its products, and what is pipelined.
#pragma once

#include <kiln/tile/compiler/choose_layouts.hpp>
#include <kiln/tile/compiler/product_layouts.hpp>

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
      plan_.products[step] = {graph_.operand(node, 0), factor_of(graph_.operand(node, 1)),
                              factor_of(graph_.operand(node, 2))};
    }
    if (!target_.is_core) {
      choose_instructions();
      plan_.threads = choose_threads();
      lay_out_sums();
      choose_transports();
    }
    LayoutChooser(analysis_, plan_).run();
    if (target_.is_core) return std::move(plan_);
    plan_.predicates = !modes_.sanitize;
    plan_.takes_turns = plan_.producer && plan_.threads > warpgroup_size &&
                        !has_effects(analysis_.program, effect::raises);
    keep_factors_in_registers();
    plan_.products.empty() ? count_resident_blocks() : choose_occupancy();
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
  int depth(const Product& product) const {
    return graph_.shape(product.a.tile)[product.a.is_transposed ? 1 : 2];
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
    staging.shape[along] = padded(staging.shape[along], 2 * widest(*graph_.type(tile).element));
    staging.shape[3 - along] = padded(staging.shape[3 - along], 8);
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

  int most_threads() const { return options_.max_threads > 0 ? options_.max_threads : 1024; }

  int choose_threads() const {
    if (options_.warps > 0) return options_.warps * warp_size;
    const int wanted = plan_.products.empty() ? threads_for_tiles() : threads_for_products();
    return wanted <= most_threads() ? std::max(wanted, warp_size) : 1 << log2_floor(most_threads());
  }

  /// Each thread takes two vectors, or eight elements. A reduction has a cost for each warp, so
  /// then a thread takes 64 bytes of a load, and twice that in a loop.
  int threads_for_tiles() const {
    int fold_bytes = 0;
    for (StepId step = 0; step < graph_.size(); ++step) {
      if (graph_.does(step, Op::reduce_tile) || graph_.does(step, Op::scan_tile))
        fold_bytes = std::max(fold_bytes, graph_[step].depth > 0 ? 128 : 64);
    }
    int elements = 1, size = 0, width = 1;  // Of the largest tile, and of the loads of its size.
    for (const VariableId tile : graph_.tiles())
      elements = std::max(elements, elements_in(graph_.shape(tile)));
    for (const auto& [step, access] : analysis_.accesses) {
      if (access.op != Op::load_tile || elements_in(access.shape()) != elements) continue;
      size = std::max(size, size_of(access.element()));
      width = std::max(width, access.width);
    }
    const int each = fold_bytes != 0 ? std::min(fold_bytes / std::min(size != 0 ? size : 4, 4), 64)
                                     : std::max(2 * width, 8);
    const int threads = 1 << log2_ceil(std::max(elements * 7 / 8 / each, 1));
    return fold_bytes != 0 || elements > 32 * 512 ? threads : std::min(threads, 512);
  }

  int threads_for_products() const {
    constexpr int most_words = 160;  // Of sums, in one thread.
    const auto words = static_cast<int>(
        graph_
            .peak([&](VariableId tile) { return is_sums(tile) ? bytes_in(graph_.type(tile)) : 0; })
            .first /
        4);
    int rows = 0, columns = 0;
    for (const auto& [step, product] : plan_.products) {
      rows = std::max(rows, graph_.shape(product.sums)[1]);
      columns = std::max(columns, graph_.shape(product.sums)[2]);
    }
    int threads = std::clamp(1 << log2_ceil(std::max(words / 16, 1)), warp_size,
                             plan_.uses(Instruction::fma) && words > 4096 ? 256 : 128);
    if (plan_.uses(Instruction::wgmma)) {
      const int pieces = (rows - 1) / warpgroup_rows + 1;
      threads = warpgroup_size * (pieces <= 3 ? pieces : 2);
      const Product& only = plan_.products.begin()->second;
      // With no other work between products, two blocks of one warpgroup do better than one of two.
      if (pieces == 2 && plan_.products.size() == 1 && can_copy(only.a.tile) &&
          can_copy(only.b.tile) && words <= 128 * warpgroup_size)
        threads = warpgroup_size;
    }
    while (words / threads > most_words && threads < 512) threads = 2 << log2_floor(threads);
    return threads;
  }

  bool is_sums(VariableId tile) const {
    return std::ranges::any_of(plan_.products,
                               [&](const auto& each) { return each.second.sums == tile; });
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

  /// The most that each of these threads can have, if that many blocks share a multiprocessor.
  static int register_budget(int threads, int blocks) {
    return std::min(512 / (padded(threads / warp_size * blocks, 4) / 4) / 8 * 8, 248);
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
    const int steps = padded(
        depth(product), is_plain ? widest(factor_type(product)) : step_depth(factor_type(product)));
    const auto pad_factor = [&](const Factor& factor, std::size_t lines) {
      const std::size_t own = factor.is_transposed ? 3 - lines : lines;
      pad(factor.tile, own, is_plain ? 1 : sums.reach(lines));
      pad(factor.tile, 3 - own, steps);
    };
    pad_factor(product.a, 1);
    pad_factor(product.b, 2);
  }

  void note_padded_depths(const Product& product) {
    const bool pads = depth(product) % (product.instruction == Instruction::fma
                                            ? widest(factor_type(product))
                                            : step_depth(factor_type(product))) !=
                      0;
    for (const Factor& factor : {product.a, product.b})
      plan_.stagings.at(factor.tile).pads_depth |= pads;
  }

  bool can_copy(VariableId tile) const {
    constexpr Index most_indirect_bytes = 32 * 1024;
    const Access* load = analysis_.load_of(tile);
    return load != nullptr && load->shape()[0] == 1 && load->width > 1 &&
           load->width == widest(load->element()) && graph_.is_zero(load->last) &&
           analysis_.is_repeatable(graph_[graph_.flow(tile).definition].behaviour) &&
           (plan_.stagings.contains(tile) ||
            (load->shape()[3 - load->axis] >= 8 && bytes_in(*load->tile) <= most_indirect_bytes));
  }

  void choose_transports() {
    if (most_stages_ == 0 || target_.arch.sm < 80) return;
    const Table feeds = find_feeders();
    Table loads;
    for (const VariableId tile : graph_.tiles()) {
      if (feeds[tile] != 0 && can_copy(tile)) loads.push_back(tile);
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
        plan_.threads + warpgroup_size > most_threads() ||
        register_budget(plan_.threads + warp_size, std::max(options_.min_blocks, 1)) <
            instruction_registers())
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
          own == left_factor_layout(*plan_.layouts[product.sums], depth(product));
      is_needed[product.b.tile] = 1;
      if (!product.a_is_in_registers) is_needed[product.a.tile] = 1;
    }
    std::erase_if(plan_.stagings, [&](const auto& each) {
      return is_needed[each.first] == 0 && !plan_.is_copied(each.first);
    });
  }

  /// That a thread needs, roughly.
  int estimate_registers() const {
    constexpr int for_addresses = 24;
    const auto words = [&](VariableId tile) -> Index {
      return plan_.stagings.contains(tile)
                 ? 0
                 : plan_.layouts[tile]->registers() * size_of(*graph_.type(tile).element) / 4;
    };
    Index factors = 0;
    for (const auto& [step, product] : plan_.products) {
      const RegisterLayout& sums = *plan_.layouts[product.sums];
      if (product.instruction != Instruction::wgmma)
        factors = std::max<Index>(factors, 4 * sums.registers(1) + 2 * sums.registers(2));
      if (product.a_is_in_registers)
        factors = std::max<Index>(factors, sums.registers(1) * depth(product) / 16);
    }
    for (const auto& [tile, staging] : plan_.stagings) {
      if (staging.transport == Transport::stores && graph_[graph_.flow(tile).definition].depth > 0)
        factors += plan_.layouts[tile]->registers();
    }
    return static_cast<int>(graph_.peak(words).first + factors) + for_addresses;
  }

  void count_resident_blocks() {
    constexpr int few = 2;
    const int registers = std::min(estimate_registers(), register_budget(plan_.threads, 1));
    int blocks = 1;
    while (blocks <= few && register_budget(plan_.threads, blocks + 1) >= registers) ++blocks;
    if (blocks <= few && !modes_.checks) plan_.resident_blocks = blocks * target_.processors;
  }

  /// What the threads that share the tiles have, beside a producer's one warp.
  int own_budget(int blocks) const {
    return register_budget(plan_.threads + (plan_.producer ? warp_size : 0), blocks);
  }

  /// The same beside a whole warpgroup, which gives them most of its registers. ptxas wants each
  /// instruction to fit those that a thread starts with.
  int traded_budget(int blocks) const {
    constexpr int least = 24, most = 240;
    const int groups = plan_.threads / warpgroup_size,
              each = register_budget(plan_.threads + warpgroup_size, blocks);
    if (!plan_.producer || each < instruction_registers()) return 0;
    return std::min((each * (groups + 1) - least) / groups / 8 * 8, most);
  }

  /// The fewest with which ptxas compiles the widest `wgmma`.
  int instruction_registers() const {
    int most = 0;
    for (const auto& [step, product] : plan_.products) {
      if (product.instruction == Instruction::wgmma)
        most = std::max(most, wgmma_registers(*plan_.layouts[product.sums]));
    }
    return most;
  }

  /// One block's prologue and epilogue hide behind another's products, so more blocks come before
  /// more than three stages.
  void choose_occupancy() {
    constexpr Index reserved = 1024, for_barriers = 2048;
    constexpr int most_stages = 6, most_blocks = 4;
    Index fixed = for_barriers, each_stage = 0;
    for (const auto& [tile, staging] : plan_.stagings)
      (staging.is_pipelined ? each_stage : fixed) +=
          Index{elements_in(staging.shape)} * size_of(*graph_.type(tile).element);
    const auto stages_for = [&](int blocks) {
      const Index room = (target_.max_shared_bytes + reserved) / blocks - reserved - fixed;
      return static_cast<int>(std::min<Index>(room / std::max<Index>(each_stage, 1),
                                              options_.stages > 0 ? options_.stages : most_stages));
    };
    const int registers = std::max(estimate_registers(), instruction_registers()),
              needed_stages = options_.stages > 0         ? options_.stages
                              : plan_.products.size() > 1 ? 2
                                                          : 3;
    int blocks = options_.min_blocks > 0 ? options_.min_blocks : most_blocks;
    while (blocks > 1 && options_.min_blocks == 0 &&
           (std::max(own_budget(blocks), traded_budget(blocks)) < registers ||
            stages_for(blocks) < needed_stages))
      --blocks;
    plan_.blocks = blocks;
    for (auto& [tile, staging] : plan_.stagings) {
      const int least = staging.transport == Transport::cp_async ? 2 : 1;
      if (staging.is_pipelined)
        staging.stages = std::clamp(stages_for(blocks), least, most_stages_);
    }
    if (traded_budget(blocks) <= own_budget(blocks)) return;
    const int groups = plan_.threads / warpgroup_size,
              each = register_budget(plan_.threads + warpgroup_size, blocks);
    plan_.consumer_registers = traded_budget(blocks);
    plan_.producer_registers = each * (groups + 1) - groups * plan_.consumer_registers;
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
