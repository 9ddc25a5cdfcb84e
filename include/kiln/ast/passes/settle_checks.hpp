// Keeps or removes the checks that tracing recorded, such as `assert_`.
#pragma once

#include <kiln/ast/error_channel.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

inline void settle_checks(Program& program, bool are_on) {
  replace_statements(program, [&](Statement& statement, Block& out) {
    if (statement.value != no_node && program[statement.value].is(Code::check)) {
      if (!are_on) return;
      Node required = program[statement.value];
      required.operation = &ops::require;
      statement.value = add_node(program, std::move(required));
    }
    out.push_back(std::move(statement));
  });
}

}  // namespace kiln::detail
