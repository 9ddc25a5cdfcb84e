// Brings the factors of each `mma` to where its instructions want them, and overlaps the products
// of a loop with each other and with the code between them.
#pragma once

#include <set>

#include <kiln/tile/compiler/multiply.hpp>
#include <kiln/tile/compiler/values.hpp>

namespace kiln::detail::untyped::tile_compiler {

class Products {
 public:
  Products(const TileGraph& graph, const Plan& plan, Stages& stages, PendingProducts& pending,
           Values& values, LoadsAhead& ahead)
      : graph_(graph),
        plan_(plan),
        stages_(stages),
        pending_(pending),
        values_(values),
        ahead_(ahead),
        first_thread_(plan.uses(Instruction::wgmma) || plan.producer
                          ? perform(Op::warpgroup_id, types::i32) * warpgroup_size
                          : Value(0)) {}

  /// The first thread of this warpgroup, or 0 in a kernel with no `wgmma` and no producer.
  const Value& first_thread() const { return first_thread_; }

  /// Gives the first warpgroup its first turn. The turn then goes round through all loops,
  /// and nothing awaits the last.
  void start() const {
    if (plan_.takes_turns) if_(group() == groups() - 1, [&] { pass_turn(); });
  }

  /// A product whose sums are certain to be 0 need not read them.
  void note_value(VariableId tile, bool is_zero) {
    is_zero ? void(zeros_.insert(tile)) : void(zeros_.erase(tile));
  }
  void forget_values() { zeros_.clear(); }

  /// A factor goes to shared memory where it is defined, which may be outside its product's loop.
  void after_definition(VariableId tile) {
    if (plan_.stagings.contains(tile) && !is_staged_late(tile))
      stages_.write(tile, values_.evaluate(tile));
  }

  void multiply(StepId step) {
    const Product& product = plan_.products.at(step);
    const VariableId left = graph_.operand(graph_.operation(step), 1);
    const Registers& sums = values_.storage(product.sums);
    const bool adds = zeros_.erase(product.sums) == 0;
    if (plan_.threads == 1)
      return multiply_registers(sums, widened(left, sums),
                                widened(graph_.operand(graph_.operation(step), 2), sums));

    const int depth = product.depth;
    LeftFactor a;
    if (product.a_is_in_registers) {
      const RegisterLayout layout = left_factor_layout(sums.layout(), depth);
      const Reader source = values_.read(left, layout);
      pending_.finish(
          [](const PendingProduct& pending) { return pending.product.a_is_in_registers; });
      if (delayed_ && delayed_->step == step) return delay(source);
      a.held.emplace(graph_.element(left), layout, source);
    }
    stage_late_factors(product);
    ahead_.refill(graph_[step].parent);
    stages_.prepare_to_read({a.held ? product.b.tile : product.a.tile, product.b.tile});
    if (!a.held) a.shared.emplace(in_shared(product.a));
    const SharedTile b = in_shared(product.b);

    if (product.instruction != Instruction::wgmma) pending_.finish_sums(product.sums);
    if (product.instruction == Instruction::fma) return multiply_by_fma(sums, *a.shared, b, depth);
    if (product.instruction == Instruction::mma) return multiply_by_mma(sums, a, b, depth);
    if (is_fp8(b.type())) {
      pending_.finish_all();
      return multiply_fp8(sums, *a.shared, b, depth, first_thread_);
    }
    const bool leads = delayed_ && delayed_->after == step;
    if (leads && plan_.takes_turns) perform(Op::await_turn, {group()});
    multiply_by_wgmma(sums, a, b, depth, adds, first_thread_);
    pending_.add({product, sums});
    if (leads) start_delayed();
    if (leads && plan_.takes_turns) pass_turn();
  }

  /// ptxas would give the sums of `fma` the registers of the vectors that store them, where each
  /// shares a bank with its factor. Adding 0 after the loop frees its choice, and changes no sum
  /// that began at 0.
  void after_loop(StepId loop) {
    for (const auto& [step, product] : plan_.products) {
      if (product.instruction != Instruction::fma || plan_.threads == 1 ||
          graph_[step].loop != loop ||
          graph_[graph_.flow(product.sums).definition].loop != graph_[loop].loop ||
          graph_.flow(product.sums).definition > loop ||
          !graph_.is_zero(graph_.definition(product.sums).value))
        continue;
      const Registers& sums = values_.storage(product.sums);
      sums.fill([&](const Slot& slot) { return node_of(sums(slot) + zero(sums.element())); });
    }
  }

  /// `record` records the loop, and calls its argument with what records the loop's body. The last
  /// product of a trip runs on into the next, so that the tensor cores never drain.
  void overlap_trips(StepId loop, Callback<void(Callback<void(Callback<void()>)>)> record) {
    const StepId last = find_overlappable(loop);
    const auto drained = [&](Callback<void()> body) { body(), pending_.finish_all(); };
    if (last == no_step) return record(drained);
    if (prepare_delay(loop, last)) {
      record(drained);
      start_delayed();
      return delayed_.reset();
    }

    const Product& product = plan_.products.at(last);
    PendingProduct carried{product, values_.storage(product.sums)};
    for (const VariableId tile : factors_loaded_in(loop, product))
      carried.releases.push_back({tile, no_stage(), true});
    record([&](Callback<void()> body) {
      pending_.add(carried);
      body();
      pending_.carry_over(carried);
    });
  }

 private:
  /// The last product of a trip, if it starts only after the first one of the next. It then runs
  /// beside the code that makes its next factor, as attention's does beside the softmax.
  struct Delayed {
    StepId step, after;
    Registers a;
    NodeId stage;  ///< A variable with the second factor's stage, or -1 in the first trip.
  };

  int groups() const { return plan_.threads / warpgroup_size; }
  Value group() const { return first_thread_ >> log2_floor(warpgroup_size); }
  void pass_turn() const {
    perform(Op::pass_turn, {select(group() == groups() - 1, 0, group() + 1)});
  }

  static NodeId no_stage() { return Builder::current().snapshot(node_of(-1)); }

  Registers widened(VariableId factor, const Registers& sums) {
    const RegisterLayout layout{graph_.shape(factor)};
    const Reader read = values_.read(factor, layout);
    return {sums.element(), layout,
            [&](const Slot& slot) { return node_of(cast(sums.element(), FromNode{read(slot)})); }};
  }

  /// Whether a factor goes to shared memory only at its product, so that no barrier comes between
  /// its loads and the other factor's.
  bool is_staged_late(VariableId tile) const {
    const auto reads = [&](const auto& each) { return each.second.reads(tile); };
    return plan_.stagings.contains(tile) && !plan_.is_copied(tile) &&
           std::ranges::count_if(plan_.products, reads) == 1 &&
           graph_[std::ranges::find_if(plan_.products, reads)->first].region ==
               graph_[graph_.flow(tile).definition].region;
  }

  void stage_late_factors(const Product& product) {
    std::vector<std::pair<VariableId, Registers>> factors;
    for (const VariableId tile : std::set{product.a.tile, product.b.tile}) {
      if (is_staged_late(tile)) factors.emplace_back(tile, values_.evaluate(tile));
    }
    for (const auto& [tile, values] : factors) stages_.write(tile, values);
  }

  SharedTile in_shared(const Factor& factor, NodeId stage = no_node) const {
    const SharedTile tile = stages_.find(factor.tile, stage);
    return factor.is_transposed ? tile.transpose() : tile;
  }

  std::set<VariableId> factors_loaded_in(StepId loop, const Product& product) const {
    std::set<VariableId> tiles{product.a.tile, product.b.tile};
    std::erase_if(tiles, [&](VariableId tile) {
      return !plan_.stagings.contains(tile) || graph_.flow(tile).definition < loop;
    });
    return tiles;
  }

  /// The loop's last product, if nothing would overwrite its factors while it ran on.
  StepId find_overlappable(StepId loop) const {
    auto last = plan_.products.lower_bound(graph_[loop].end);
    if (last == plan_.products.begin() || graph_[(--last)->first].parent != loop) return no_step;
    const Product& product = last->second;
    const bool has_spare_stages =
        std::ranges::all_of(factors_loaded_in(loop, product), [&](VariableId tile) {
          return plan_.stagings.at(tile).transport == Transport::tma &&
                 plan_.stagings.at(tile).stages > 1;
        });
    const bool may_run_on =
        product.instruction == Instruction::wgmma && !is_fp8(graph_.element(product.a.tile)) &&
        graph_.flow(product.sums).definition < loop && has_spare_stages && !graph_.has_jumps(loop);
    return may_run_on ? last->first : no_step;
  }

  bool prepare_delay(StepId loop, StepId last) {
    const StepId first = plan_.products.upper_bound(loop)->first;
    const Product &earlier = plan_.products.at(first), &product = plan_.products.at(last);
    if (delayed_ || first == last || graph_[first].parent != loop ||
        earlier.instruction != Instruction::wgmma || !product.a_is_in_registers ||
        factors_loaded_in(loop, product) != std::set{product.b.tile} ||
        graph_.flow(product.b.tile).last_use != last)
      return false;
    // The delayed product's sums are whole only between `first` and `last`. No load in an inner
    // region there may wait for the stage that the delayed product holds.
    const auto is_in_the_way = [&](StepId step) {
      if (step > first && step <= last)
        return graph_.does(step, Op::load_tile) && graph_[step].parent != loop;
      return graph_.touches(step, product.sums);
    };
    if (graph_.any_within(loop, is_in_the_way)) return false;
    const VariableId left = graph_.operand(graph_.operation(last), 1);
    const Type& type = graph_.element(left);
    const RegisterLayout layout =
        left_factor_layout(values_.layout_of(product.sums), product.depth);
    delayed_.emplace(Delayed{
        last, first, {type, layout, [&](const Slot&) { return node_of(zero(type)); }}, no_stage()});
    return true;
  }

  void delay(const Reader& a) {
    const VariableId b = plan_.products.at(delayed_->step).b.tile;
    delayed_->a.fill(a);
    Builder::current().assign(delayed_->stage, stages_.stage(b));
    pending_.take_over(b);
  }

  void start_delayed() {
    const Product& product = plan_.products.at(delayed_->step);
    const Registers& sums = values_.storage(product.sums);
    const auto start = [&] {
      multiply_by_wgmma(sums, {.held = delayed_->a}, in_shared(product.b, delayed_->stage),
                        product.depth, true, first_thread_);
    };
    // Waits count groups, so there are as many in either case.
    const auto skip = [&] {
      for (int group = 0; group < row_pieces(sums.layout()); ++group) perform(Op::wgmma_commit);
    };
    if_(value_of(delayed_->stage) >= 0, start, skip);
    pending_.add({product, sums, {{product.b.tile, delayed_->stage, true}}, true});
  }

  const TileGraph& graph_;
  const Plan& plan_;
  Stages& stages_;
  PendingProducts& pending_;
  Values& values_;
  LoadsAhead& ahead_;
  Value first_thread_;
  std::set<VariableId> zeros_;
  std::optional<Delayed> delayed_;
};

}  // namespace kiln::detail::untyped::tile_compiler
