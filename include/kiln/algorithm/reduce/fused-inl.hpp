// An assignment whose reductions all run along the same lines, as one kernel. A team goes through
// its line once for each reduction and once to store it: in registers if it fits, and else through
// the cache.
#pragma once

#include <kiln/algorithm/assign.hpp>
#include <kiln/algorithm/reduce/reduce-inl.hpp>

namespace kiln::detail {
namespace untyped {

class FusedAssignment {
 public:
  /// Runs the fused kernel unless that would be wrong or slow, and says whether it did.
  static bool try_on(AnyView to, const Input& given, bool is_new, SourceLocation where) {
    const std::span all(given.reductions, given.reduction_count);
    const AxisSet axes = all[0].axes << (to.rank() - all[0].shape.rank());
    const Index length = length_along(axes, to.extents());
    const Type* widest_state = &types::u8;
    for (const LazyReduction& each : all) {
      const auto extents = each.shape.extents();
      const auto fits = [](Index own, Index whole) { return own == whole || own == 1; };
      if (!each.reducer.commutes || each.axes << (to.rank() - extents.size()) != axes ||
          length_along(each.axes, extents) != length ||
          !std::ranges::equal(extents, to.extents().last(extents.size()), fits) ||
          !may_recompute(each.input, to, where))
        return false;
      if (each.reducer.combine.type->size > widest_state->size)
        widest_state = each.reducer.combine.type;
    }
    if (to.size() == 0 || length > TeamPlanner::longest_part || is_large_value(*widest_state) ||
        !may_recompute(given, to, where))
      return false;

    // If this gives up, the unfused plan needs the leaves as they were.
    std::vector<AnyView> leaves(given.leaves.begin(), given.leaves.end());
    Input input = given;
    input.leaves = leaves;
    input.reduction_count = 0;
    Lines lines(input, to.extents(), where);
    if (!is_new && lines.may_alias(to, true)) return false;
    const bool is_in_place = !is_new && lines.may_alias(to, false);
    const bool uses_positions = std::ranges::any_of(
        all, [](const LazyReduction& each) { return each.reducer.uses_positions; });
    lines.choose_axes(axes, &to, uses_positions ? AxisOrder::kept : AxisOrder::memory);
    const TeamPlanner planner(lines, {widest_state, true, false});
    const std::optional<TeamPlan> in_registers = planner.in_registers();
    const TeamPlan plan = in_registers ? *in_registers : planner.plan();
    if (!in_registers && !keeps_device_busy(lines, plan)) return false;
    FusedAssignment(lines, given, to, plan, in_registers.has_value(), is_in_place).run();
    return true;
  }

 private:
  /// Whether an input may be evaluated again and again, while `to` is written.
  static bool may_recompute(const Input& input, const AnyView& to, SourceLocation where) {
    if (!input.has_user_code()) return true;
    const auto code = inspect_input(input, where);
    return !has_side_effects(*code) && !captures_may_reach(*code, to.ref());
  }

  /// A few long lines are better cut into parts, which takes more launches.
  static bool keeps_device_busy(const Lines& lines, const TeamPlan& plan) {
    // One thread would also round a long sum badly.
    if (wants_core_plans())
      return (lines.count() >= 16 || lines.size() <= 1 << 18) &&
             lines.length() <= 1024 * plan.lanes();
    return lines.count() * plan.lanes() >= 1 << 16 ||
           lines.length() <= 16 * plan.lanes() * plan.runs;
  }

  FusedAssignment(const Lines& lines, const Input& given, const AnyView& to, const TeamPlan& plan,
                  bool is_in_registers, bool is_in_place)
      : lines_(lines),
        to_(to),
        plan_(plan),
        reads_(lines, plan.run),
        is_in_registers_(is_in_registers),
        is_in_place_(is_in_place),
        stores_vectors_(LeafReads::has_vectors(lines, plan.run, to)),
        reductions_(given.reductions, given.reduction_count),
        originals_(find_originals(reductions_, true)),
        given_leaves_(given.leaves.data()) {}

  void run() const {
    std::string details = "fused " + reads_.key();
    for (const std::size_t original : originals_) details += concat({original, " "});
    const Index count = lines_.count();
    // A multiprocessor holds one large block, whose loads hide behind no other's work. Narrow
    // elements leave memory idle meanwhile, so a block prefetches the next block's line into the L2
    // cache.
    const int ahead =
        plan_.lanes() > TeamPlanner::most_threads ? Device::current().processors() : 0;
    lines_.launch(
        {plan_.key(), int{is_in_registers_} | int{stores_vectors_} << 1 | int{is_in_place_} << 2,
         lines_.short_length()},
        {.name = "assign",
         .max_threads =
             is_in_registers_ ? TeamPlanner::most_threads_in_registers : TeamPlanner::most_threads},
        plan_.launch(lines_), {to_.argument(), {&count}, {&ahead}}, [&] { record(); }, details);
  }

  /// A reduction's input, over the leaves of the lines.
  Input input_of(const LazyReduction& reduction) const {
    Input input = reduction.input;
    input.leaves = lines_.input.leaves.subspan(
        static_cast<std::size_t>(input.leaves.data() - given_leaves_), input.leaves.size());
    return input;
  }

  void record() const {
    const Span to = span_parameter(*to_.type, static_cast<int>(to_.rank()));
    const Value count = parameter(types::i64), ahead = parameter(types::i32);
    const Team team(lines_, plan_, count, 1);
    const Line line(lines_, team.number());
    const Walk walk(team, plan_, line, reads_, line.size());
    std::vector<Batch> whole = is_in_registers_ ? walk.all_batches() : std::vector<Batch>();
    // Spare lanes must not see elements that others overwrite.
    const bool is_masked = is_in_place_ && plan_.reads_batches();
    for (Batch& batch : whole) {
      if (is_masked) batch.mask_reads(team.has_line());
    }
    if (is_in_registers_ && lines_.rank() == 2 && lines_.inner() == 1 && plan_.run.width >= 8) {
      for (Batch& batch : whole) batch.read(input_of(reductions_[0]));
      if_(ahead > 0 && team.number() + ahead < count, [&] {
        for (int run = 0; run < plan_.runs; ++run)
          if_(whole[0].exists(run), [&] { line.prefetch(whole[0].position(run), ahead); });
      });
    }

    std::vector<NodeIds> results;  // Of each reduction, for each line.
    const auto pass = [&](const Input& input, Walk::Visitor visit) {
      const auto with_results = [&](Batch& batch) {
        if (is_masked && !is_in_registers_) batch.mask_reads(team.has_line());
        for (std::size_t k = 0; k < results.size(); ++k)
          batch.set(lines_.input
                        .leaves[static_cast<std::size_t>(&reductions_[k].result() - given_leaves_)],
                    results[k]);
        visit(batch);
      };
      if (!is_in_registers_) return walk.for_each_batch(with_results);
      // All reads come before the first use.
      for (Batch& batch : whole) batch.read(input);
      for (Batch& batch : whole) with_results(batch);
    };
    for (std::size_t k = 0; k < reductions_.size(); ++k) {
      if (originals_[k] != k) {
        results.push_back(results[originals_[k]]);
        continue;
      }
      const Input input = input_of(reductions_[k]);
      const Accumulation work{reductions_[k].reducer, input, false, is_masked};
      Totals totals = work.identities(plan_.run);
      pass(input, [&](Batch& batch) { work.add(totals, batch, team.has_line()); });
      team.combine(totals, work.reducer, true);
      NodeIds finished;
      for (const Value& total : totals)
        finished.push_back(Builder::current().snapshot(node_of(work.finish(total, line.size()))));
      results.push_back(finished);
    }
    pass(lines_.input, [&](Batch& batch) { store(batch, line, to, team.has_line()); });
  }

  void store(Batch& batch, const Line& line, const Span& to, const Value& has_line) const {
    batch.read(lines_.input);
    for (int run = 0; run < batch.places().runs; ++run) {
      if_(has_line && batch.exists(run), [&] {
        const NodeIds values = batch.evaluate(lines_.input, run);
        line.store(to, batch.position(run), batch.places().run, stores_vectors_,
                   [&](int k) { return value_of(values.begin()[k]); });
      });
    }
  }

  const Lines& lines_;
  const AnyView& to_;
  const TeamPlan& plan_;
  LeafReads reads_;
  bool is_in_registers_, is_in_place_, stores_vectors_;
  std::span<const LazyReduction> reductions_;
  std::vector<std::size_t> originals_;
  const AnyView* given_leaves_;  ///< The reductions refer to these.
};

}  // namespace untyped

KILN_API void assign_reducing(const AnyView& to, Input& input, bool is_new, SourceLocation where) {
  plan_and_launch(input.leaves, [&] {
    if (!wants_general_plan() && untyped::FusedAssignment::try_on(to, input, is_new, where)) return;
    Input settled = input;
    settle_reductions(settled, where);
    assign_input(to, settled, is_new, where);
  });
}

}  // namespace kiln::detail
