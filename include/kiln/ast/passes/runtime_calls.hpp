// Calls that passes add to a program, to tell its prelude what the threads are doing.
#pragma once

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// A site with no message, by which the CPU device's reports name a line.
inline NodeId make_line_site(Program& program, SourceLocation where) {
  return make_site(program, {where, {}});
}

inline void call_at_start(Program& program, Op call, NodeIds operands = {}) {
  prepend(program.kernel().body,
          make_effect(program, call, std::move(operands), program.kernel().where));
}

/// Calls `on_return` before each `return_` of the kernel, and `on_end` after its last statement.
inline void call_at_exits(Program& program, Op on_return, Op on_end, const NodeIds& operands = {}) {
  Region& body = program.kernel().body;
  for_each_region(body, [&](Region& block) {
    rebuild(block, [&](Statement& statement, Region& out) {
      if (statement.kind == Statement::Kind::return_)
        out.push_back(make_effect(program, on_return, operands, statement.where));
      out.push_back(std::move(statement));
    });
  });
  body.push_back(make_effect(program, on_end, operands,
                             body.empty() ? program.kernel().where : body.back().where));
}

}  // namespace kiln::detail
