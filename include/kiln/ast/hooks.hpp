// Calls that passes add to a program, to tell its prelude what the threads are doing.
#pragma once

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

inline Statement make_hook(Program& program, const Operation& hook, NodeIds operands,
                           SourceLocation where) {
  const NodeId call = add_node(program, {&hook, &types::nothing, std::move(operands), 0, where});
  return {.value = call, .where = where};
}

/// A site that only names a line.
inline NodeId make_landmark(Program& program, SourceLocation where) {
  return make_site(program, {where, {}});
}

inline void hook_start(Program& program, const Operation& hook, NodeIds operands = {}) {
  prepend(program.kernel().body,
          make_hook(program, hook, std::move(operands), program.kernel().where));
}

/// Calls `on_return` before each `return_` of the kernel, and `on_end` after its last statement.
inline void hook_exits(Program& program, const Operation& on_return, const Operation& on_end) {
  Block& body = program.kernel().body;
  for_each_block(body, [&](Block& block) {
    rebuild(block, [&](Statement& statement, Block& out) {
      if (statement.kind == Statement::Kind::leave)
        out.push_back(make_hook(program, on_return, {}, statement.where));
      out.push_back(std::move(statement));
    });
  });
  body.push_back(
      make_hook(program, on_end, {}, body.empty() ? program.kernel().where : body.back().where));
}

}  // namespace kiln::detail
