// Removes variables whose values never reach memory or a decision.
#pragma once

#include <kiln/ast/analysis/fact_graph.hpp>

namespace kiln::detail {

/// The variable that a statement gives a value to, or null.
inline const Node* variable_stored_by(const Program& program, const Statement& statement) {
  const bool stores =
      statement.kind == Statement::Kind::declare || statement.kind == Statement::Kind::assign;
  return stores && program[statement.target].is(Op::variable) ? &program[statement.target]
                                                              : nullptr;
}

/// For each node, whether it must run even if its value is not needed.
inline Table find_effectful_nodes(const Program& program) {
  Table result(program.nodes.size());
  for (NodeId id = 0; id < result.size(); ++id) {
    result[id] = program[id].effects & effect::side_effects;
    for (const NodeId operand : program[id].operands) result[id] |= result[operand];
  }
  return result;
}

/// For each node and then each variable, whether its value is needed.
inline Table find_live(const Program& program, const Table& effectful) {
  FactGraph live(program.nodes.size() + program.variables.size());
  for (NodeId id = 0; id < program.nodes.size(); ++id) {
    for (const NodeId operand : program[id].operands) live.link(id, operand);
    if (program[id].is(Op::variable)) live.link(id, vertex_of(program, program[id].variable()));
  }
  for_each_statement(program, [&](const Statement& statement) {
    const Node* target = variable_stored_by(program, statement);
    const Variable* variable = target != nullptr ? &program.variables[target->variable()] : nullptr;
    if (variable == nullptr || !variable->name.empty() || variable->is_reference) {
      for (const NodeId operand : operands_of(statement)) {
        if (operand != no_node) live.start(operand);
      }
    } else if (statement.value != no_node) {
      if (effectful[statement.value] != 0) live.start(statement.value);
      live.link(vertex_of(program, target->variable()), statement.value);
    }
  });
  return live.spread();
}

/// Needs nothing.
/// Leaves only variables that are named or needed. Effects stay, even if their value is unused.
inline void prune(Program& program) {
  const Table effectful = find_effectful_nodes(program);
  const Table live = find_live(program, effectful);
  replace_statements(program, [&](Statement& statement, Region& out) {
    const Node* target = variable_stored_by(program, statement);
    // An operation with a region must keep its target.
    if (target != nullptr && statement.body.empty() &&
        live[vertex_of(program, target->variable())] == 0) {
      if (statement.value == no_node || effectful[statement.value] == 0) return;
      statement.kind = Statement::Kind::evaluate;
      statement.target = no_node;
    }
    out.push_back(std::move(statement));
  });
}

}  // namespace kiln::detail
