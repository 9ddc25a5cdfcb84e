// Decides which checks a variant makes, and whether it needs the error channel.
#pragma once

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// Needs every `check` that a pass adds to be in place.
/// Leaves no `check`: each becomes a `require`, or is removed.
inline void settle_checks(Program& program, bool are_on) {
  replace_statements(program, [&](Statement& statement, Region& out) {
    if (value_is(program, statement, Op::check)) {
      if (!are_on) return;
      Node required = program[statement.value];
      required.become(Op::require);
      statement.value = add_node(program, std::move(required));
    }
    out.push_back(std::move(statement));
  });
}

/// Needs every operation that can raise to be in place.
/// Leaves all functions taking the error channel, if any raises.
inline void pass_errors(Program& program) {
  const bool raises = has_effects(program, effect::raises);
  for (Function& function : program.functions) function.takes_errors = raises;
}

}  // namespace kiln::detail
