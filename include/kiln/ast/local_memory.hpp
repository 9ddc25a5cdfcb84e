// Which pointers reach a thread's own arrays.
#pragma once

#include <kiln/ast/fact_graph.hpp>

namespace kiln::detail {

/// For each node of a traced program, whether some path makes it point into a local array.
inline Table find_local_pointers(const Program& program) {
  FactGraph local(program.nodes.size() + program.variables.size());
  const auto flow = [&](NodeId value, VariableId target) {
    local.link(value, vertex_of(program, target));
  };
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.is(Code::call)) return for_each_argument(program, node, flow);
    if (!node.type->is_pointer()) return;
    if (node.is(Code::variable)) {
      if (program.variables[node.variable()].role == Variable::Role::local_array) local.start(id);
      local.link(vertex_of(program, node.variable()), id);
    } else if (node.is(Code::address)) {
      const Node& whole = whole_of(program, node.operands[0]);
      if (whole.is(Code::element)) local.link(whole.operands[0], id);
    } else if (node.is(Code::cast) || node.is(Code::select)) {
      for (const NodeId operand : node.operands) local.link(operand, id);
    }
  });
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.target == no_node || statement.value == no_node) return;
    const Node& target = program[statement.target];
    if (target.is(Code::variable)) flow(statement.value, target.variable());
  });
  return local.spread();
}

}  // namespace kiln::detail
