// Gives each counted loop the form that is safe, and that the GPU's compilers unroll best.
#pragma once

#include <kiln/ast/analysis/cost.hpp>
#include <kiln/ast/analysis/intervals.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

class LoopLowering {
 public:
  LoopLowering(Program& program, const Modes& modes)
      : program_(program),
        intervals_(program),
        costs_(program),
        may_copy_(!modes.as_loops && !modes.bounds && !modes.checks && !modes.sanitize &&
                  !program.failed_threads_go_on) {}

  void lower(Statement& loop, Region& out) {
    const Type& type = program_.type(loop.target);
    const Interval step = intervals_[loop.step];
    const bool has_sign = step.low > 0 || step.high < 0;
    const bool never_wraps = step.is_within({-1, 1}) || (intervals_[loop.stop] + step).fits(type);
    loop.counting = !has_sign || !never_wraps ? Counting::guarded
                    : step.high < 0           ? Counting::down
                                              : Counting::up;
    if (step.low == step.high || loop.unroll != 0) return;

    // NVRTC would start with a division to count the trips, which a short loop never earns back.
    loop.unroll = 1;
    if (may_copy_ && step.high > 0 && is_worth_unrolling(loop)) run_in_groups(loop, out);
    // A signed step would also make NVRTC keep a pointer into each array, in two registers.
    if (step.low > 0)
      loop.step = make_cast(program_, loop.step, step.fits(types::u32) ? types::u32 : types::u64);
  }

 private:
  using Kind = Statement::Kind;
  using Counting = Statement::Counting;
  static constexpr int group = 4;

  /// Whether copies of the region can stand side by side, with their loads moved to the front.
  bool is_straight(const Region& region) const {
    return std::ranges::all_of(region, [&](const Statement& statement) {
      if (statement.is_jump() || statement.is_loop()) return false;
      if (statement.kind == Kind::declare &&
          program_.variables[program_[statement.target].variable()].is_array())
        return false;
      const Node* const value = statement.value != no_node ? &program_[statement.value] : nullptr;
      if (value != nullptr && (value->has(effect::waits | effect::raises) || value->is(Op::call)))
        return false;
      return is_straight(statement.body) && is_straight(statement.otherwise);
    });
  }

  /// Whether the loop spends its time waiting for loads that several trips could issue together.
  bool is_worth_unrolling(const Statement& loop) {
    constexpr double most_instructions = 48;
    if (!is_straight(loop.body) ||
        (intervals_[loop.stop] - intervals_[loop.value]).high <= most_block_threads)
      return false;
    const Cost cost = costs_.of(loop.body);
    return cost.instructions <= most_instructions && cost.loaded_bytes > 0;
  }

  NodeId apply(Op op, NodeId a, NodeId b) {
    return make_operation(program_, op, result_type(op, program_.type(a), program_.type(b)),
                          {a, b});
  }

  NodeId number(std::int64_t value) { return make_integer(program_, types::i32, value); }

  /// Adds a loop that runs whole groups of trips, and leaves the rest to `loop`.
  void run_in_groups(Statement& loop, Region& out) {
    const Type& type = program_.type(loop.target);
    const Interval start = intervals_[loop.value], stop = intervals_[loop.stop],
                   step = intervals_[loop.step];
    const NodeId next = make_variable(program_, {&type});
    out.push_back(
        {.kind = Kind::declare, .target = next, .value = loop.value, .where = loop.where});
    loop.value = next;

    const Interval span = step * Interval{group, group};
    const bool has_room =
        loop.counting == Counting::up && span.fits(type) && (stop - span).fits(type);
    const Type& distance = has_room ? type : types::integer(type.size, false);
    const NodeId stride = make_cast(program_, loop.step, distance);
    const auto steps = [&](NodeId count) { return apply(Op::multiply, stride, count); };
    NodeId has_group =
        apply(Op::less, next, apply(Op::subtract, loop.stop, steps(number(group - 1))));
    NodeId advance = steps(number(group));
    if (!has_room) {
      const NodeId left = apply(Op::subtract, make_cast(program_, loop.stop, distance),
                                make_cast(program_, next, distance));
      has_group = both(apply(Op::less, next, loop.stop),
                       apply(Op::greater, left, steps(number(group - 1))));
      advance = apply(Op::min, advance, left);
      constexpr int longest_step = (1 << 30) - 1;
      if (!step.is_within({1, longest_step})) {
        has_group = both(both(apply(Op::greater, loop.step, number(0)),
                              apply(Op::less_equal, loop.step, number(longest_step))),
                         has_group);
      }
    }
    const auto after = [&](NodeId amount) {
      return make_cast(program_, apply(Op::add, next, amount), type);
    };

    Statement groups{.kind = Kind::loop, .unroll = 1, .where = loop.where};
    groups.body.push_back(
        {.kind = Kind::branch,
         .value = make_operation(program_, Op::logical_not, types::boolean, {has_group}),
         .where = loop.where});
    groups.body.back().body.push_back({.kind = Kind::break_loop, .where = loop.where});

    const NodeId trip = make_variable(program_, {&types::i32, Role::counter});
    Statement trips{Kind::for_loop, trip,        number(0), number(group),
                    number(1),      full_unroll, {},        loop.where};
    const NodeId counter = make_variable(program_, {&type});
    trips.body.push_back({.kind = Kind::declare,
                          .target = counter,
                          .value = after(steps(trip)),
                          .where = loop.where});
    if (!cloner_) cloner_.emplace(program_);
    cloner_->replace_variable(program_[loop.target].variable(), counter);
    cloner_->copy(loop.body, trips.body);
    groups.body.push_back(std::move(trips));
    groups.body.push_back(
        {.kind = Kind::assign, .target = next, .value = after(advance), .where = loop.where});
    if (has_room && start.low >= 0) {
      // A test that all threads share lets short loops skip the groups at less cost.
      out.push_back({.kind = Kind::branch,
                     .value = apply(Op::greater, loop.stop, steps(number(group - 1))),
                     .where = loop.where});
      out.back().body.push_back(std::move(groups));
    } else {
      out.push_back(std::move(groups));
    }
  }

  NodeId both(NodeId a, NodeId b) {
    return make_operation(program_, Op::logical_and, types::boolean, {a, b});
  }

  Program& program_;
  Intervals intervals_;
  Costs costs_;
  bool may_copy_;
  std::optional<Cloner> cloner_;
};

/// Needs nothing.
/// Leaves each counted loop with its `counting`, and so with a counter that cannot wrap.
inline void lower_loops(Program& program, const Modes& modes) {
  const auto is_counted = [](const Statement& each) {
    return each.kind == Statement::Kind::for_loop;
  };
  if (!any_statement(program, is_counted)) return;
  LoopLowering lowering(program, modes);
  replace_statements(program, [&](Statement& statement, Region& out) {
    if (statement.kind == Statement::Kind::for_loop) lowering.lower(statement, out);
    out.push_back(std::move(statement));
  });
}

}  // namespace kiln::detail
