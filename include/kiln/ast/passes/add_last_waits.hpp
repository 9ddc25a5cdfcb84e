// Keeps a block from ending while a copy or another block still uses its shared memory.
#pragma once

#include <algorithm>

#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/passes/runtime_calls.hpp>

namespace kiln::detail {

/// Whether every thread passes a `cluster_sync` after its last use of another block.
inline bool ends_with_cluster_sync(const Program& program) {
  Pointers pointers(program);
  Table is_remote(program.nodes.size());
  for_each_node(program, [&](NodeId id, const Node& node) {
    is_remote[id] = info(node.op).last_wait == Op::leave_cluster || node.is(Op::call) ||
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
    has_left |= may_return(statement);
    is_settled |= !has_left && statement.kind == Statement::Kind::evaluate &&
                  program[statement.value].is(Op::cluster_sync);
  }
  return is_settled;
}

/// Needs a GPU variant. The CPU device finishes copies at once, and keeps a cluster's memory.
/// Leaves the waits before each exit, and lists them in `last_waits` for threads that fail.
inline void add_last_waits(Program& program) {
  std::vector<Op>& waits = program.last_waits;
  for_each_node(program, [&](NodeId, const Node& node) {
    const std::optional<Op> wait = info(node.op).last_wait;
    if (wait && std::count(waits.begin(), waits.end(), *wait) == 0) waits.push_back(*wait);
  });
  if (std::count(waits.begin(), waits.end(), Op::leave_cluster) != 0) {
    if (volume(program.cluster) == 1 || ends_with_cluster_sync(program)) {
      std::erase(waits, Op::leave_cluster);
    } else {
      call_at_start(program, Op::join_cluster);
    }
  }
  for (const Op wait : waits) call_at_exits(program, wait, wait);
}

}  // namespace kiln::detail
