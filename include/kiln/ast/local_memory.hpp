// Which pointers reach a thread's own arrays.
#pragma once

#include <utility>

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// For each node of a traced program, whether some path makes it point into a local array.
inline Table find_local_pointers(const Program& program) {
  Table nodes(program.nodes.size());
  Table variables(program.variables.size());
  bool is_settled = false;
  const auto flow = [&](NodeId value, VariableId target) {
    if (nodes[value] != 0 && std::exchange(variables[target], 1) == 0) is_settled = false;
  };
  const auto visit = [&](NodeId id, const Node& node) {
    if (node.is(Code::call)) return for_each_argument(program, node, flow);
    if (!node.type->is_pointer()) return;
    if (node.is(Code::variable)) {
      const bool is_array = program.variables[node.variable()].role == Variable::Role::local_array;
      nodes[id] = is_array ? 1 : variables[node.variable()];
    } else if (node.is(Code::address)) {
      const Node& whole = whole_of(program, node.operands[0]);
      nodes[id] = whole.is(Code::element) ? nodes[whole.operands[0]] : 0;
    } else if (node.is(Code::cast) || node.is(Code::select)) {
      for (const NodeId operand : node.operands) nodes[id] |= nodes[operand];
    }
  };
  while (!std::exchange(is_settled, true)) {
    for_each_node(program, visit);
    for_each_statement(program, [&](const Statement& statement) {
      if (statement.target == no_node || statement.value == no_node) return;
      const Node& target = program[statement.target];
      if (target.is(Code::variable)) flow(statement.value, target.variable());
    });
  }
  return nodes;
}

}  // namespace kiln::detail
