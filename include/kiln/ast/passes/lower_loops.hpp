// Makes every counted loop safe to print as a C++ `for`. Where the counter could wrap, or the sign
// of the step is unknown, the loop counts its trips instead.
#pragma once

#include <kiln/ast/analysis/intervals.hpp>

namespace kiln::detail {
namespace ops {

inline constexpr Snippet trips_snippet{"trips", R"(
template <class Count, class T> __device__ inline Count kiln_trips(T start, T stop, long long step) {
  if (step > 0 && start < stop) return Count(Count(stop) - Count(start) - 1) / (unsigned long long)step + 1;
  if (step < 0 && start > stop) return Count(Count(start) - Count(stop) - 1) / (0ull - step) + 1;
  return 0;
}
)"};

inline constexpr Operation trips{
    .name = "trips", .spelling = "kiln_trips<$T>($*)", .needs = &trips_snippet};

}  // namespace ops

inline void count_trips(Program& program, Statement& loop, Block& out) {
  const Type& type = program.type(loop.target);
  const Type& count = types::integer(type.size, false);
  const NodeId trips = make_variable(program, {&count, Variable::Role::temporary});
  const NodeId trip = make_variable(program, {&count, Variable::Role::counter});
  out.push_back(
      {.kind = Statement::Kind::declare,
       .target = trips,
       .value = make_operation(program, ops::trips, count, {loop.value, loop.stop, loop.step}),
       .where = loop.where});

  const NodeId distance =
      make_operation(program, ops::multiply, count, {trip, make_cast(program, loop.step, count)});
  const NodeId position = make_operation(program, ops::add, count, {loop.value, distance});
  program.variables[program[loop.target].variable()].role = Variable::Role::local;
  prepend(loop.body, {.kind = Statement::Kind::declare,
                      .target = loop.target,
                      .value = make_cast(program, position, type),
                      .where = loop.where});
  loop.target = trip;
  loop.value = make_integer(program, count, 0);
  loop.stop = trips;
  loop.step = make_integer(program, types::i64, 1);
}

inline void lower_loops(Program& program) {
  const Intervals intervals(program);
  replace_statements(program, [&](Statement& statement, Block& out) {
    if (statement.kind == Statement::Kind::count) {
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
