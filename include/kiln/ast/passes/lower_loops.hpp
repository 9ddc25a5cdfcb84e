// Makes every counted loop safe to print as a C++ `for`. Where the counter could wrap, or the sign
// of the step is unknown, the loop counts its trips instead.
#pragma once

#include <kiln/ast/analysis/intervals.hpp>

namespace kiln::detail {

inline void count_trips(Program& program, Statement& loop, Region& out) {
  const Type& type = program.type(loop.target);
  const Type& count = types::integer(type.size, false);
  const NodeId trips = make_variable(program, {&count, Role::temporary});
  const NodeId trip = make_variable(program, {&count, Role::counter});
  out.push_back(
      {.kind = Statement::Kind::declare,
       .target = trips,
       .value = make_operation(program, Op::trips, count, {loop.value, loop.stop, loop.step}),
       .where = loop.where});

  const NodeId distance =
      make_operation(program, Op::multiply, count, {trip, make_cast(program, loop.step, count)});
  const NodeId position = make_operation(program, Op::add, count, {loop.value, distance});
  program.variables[program[loop.target].variable()].role = Role::local;
  prepend(loop.body, {.kind = Statement::Kind::declare,
                      .target = loop.target,
                      .value = make_cast(program, position, type),
                      .where = loop.where});
  loop.target = trip;
  loop.value = make_integer(program, count, 0);
  loop.stop = trips;
  loop.step = make_integer(program, types::i64, 1);
}

/// Needs nothing.
/// Leaves each counted loop with a step of known sign, and a counter that cannot wrap.
inline void lower_loops(Program& program) {
  bool has_loops = false;
  for_each_statement(
      program, [&](const Statement& each) { has_loops |= each.kind == Statement::Kind::for_loop; });
  if (!has_loops) return;
  const Intervals intervals(program);
  replace_statements(program, [&](Statement& statement, Region& out) {
    if (statement.kind == Statement::Kind::for_loop) {
      const Interval step = intervals[statement.step];
      const bool has_sign = step.low > 0 || step.high < 0;
      const bool is_unit = step.low >= -1 && step.high <= 1;
      if (has_sign &&
          (is_unit || (intervals[statement.stop] + step).fits(program.type(statement.target)))) {
        statement.counts_down = step.high < 0;
      } else {
        count_trips(program, statement, out);
      }
    }
    out.push_back(std::move(statement));
  });
}

}  // namespace kiln::detail
