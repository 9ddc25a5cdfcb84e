// Keeps a block from ending while a copy or another block still uses its shared memory.
#pragma once

#include <algorithm>

#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/hooks.hpp>
#include <kiln/ast/threads.hpp>

namespace kiln::detail {

/// Whether every thread passes a `cluster_sync` after its last use of another block.
inline bool ends_with_cluster_sync(const Program& program) {
  Pointers pointers(program);
  Table is_remote(program.nodes.size());
  for_each_node(program, [&](NodeId id, const Node& node) {
    is_remote[id] = node.operation->last_wait == &ops::leave_cluster || node.is(Code::call) ||
                    (node.type->is_pointer() && pointers.is_untracked(id));
    for (const NodeId operand : node.operands) is_remote[id] |= is_remote[operand];
  });
  bool is_settled = false, has_left = false;
  const auto note = [&](const Statement& statement) {
    for (const NodeId operand : operands_of(statement))
      is_settled &= operand == no_node || is_remote[operand] == 0;
  };
  for (const Statement& statement : program.kernel().body) {
    note(statement);
    for_each_statement(statement.body, note);
    for_each_statement(statement.otherwise, note);
    has_left |= may_leave(statement);
    is_settled |= !has_left && statement.kind == Statement::Kind::evaluate &&
                  is_cluster_barrier(*program[statement.value].operation);
  }
  return is_settled;
}

/// The printer adds the same waits to the way out of a thread that fails. The CPU device needs
/// none: its copies finish at once, and it keeps a cluster's memory to the end.
inline void add_last_waits(Program& program) {
  std::vector<const Operation*>& waits = program.last_waits;
  for_each_node(program, [&](NodeId, const Node& node) {
    const Operation* wait = node.operation->last_wait;
    if (wait != nullptr && std::count(waits.begin(), waits.end(), wait) == 0) waits.push_back(wait);
  });
  if (std::count(waits.begin(), waits.end(), &ops::leave_cluster) != 0) {
    if (volume(program.cluster) == 1 || ends_with_cluster_sync(program)) {
      std::erase(waits, &ops::leave_cluster);
    } else {
      hook_start(program, ops::join_cluster);
    }
  }
  for (const Operation* wait : waits) hook_exits(program, *wait, *wait);
}

}  // namespace kiln::detail
