// Removes variables whose values never reach memory or a decision.
#pragma once

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// The variable that a statement gives a value to, or null.
inline const Node* variable_stored_by(const Program& program, const Statement& statement) {
  const bool stores =
      statement.kind == Statement::Kind::declare || statement.kind == Statement::Kind::assign;
  return stores && program[statement.target].is(Code::variable) ? &program[statement.target]
                                                                : nullptr;
}

/// Whether the expression must run even if its value is not needed.
inline Table find_effectful_nodes(const Program& program) {
  Table result(program.nodes.size());
  for (NodeId id = 0; id < result.size(); ++id) {
    result[id] = program[id].operation->effects & effect::stays;
    for (const NodeId operand : program[id].operands) result[id] |= result[operand];
  }
  return result;
}

inline Table find_live_variables(const Program& program, const Table& effectful) {
  // The values that are stored to each variable form a linked list, threaded through `earlier`.
  NodeIds pending, stored;
  Table latest(program.variables.size(), no_node), earlier;
  for_each_statement(program, [&](const Statement& statement) {
    const Node* target = variable_stored_by(program, statement);
    const Variable* variable = target != nullptr ? &program.variables[target->variable()] : nullptr;
    if (variable == nullptr || !variable->name.empty() || variable->is_reference) {
      for (const NodeId operand : operands_of(statement)) pending.push_back(operand);
    } else if (statement.value != no_node) {
      if (effectful[statement.value] != 0) pending.push_back(statement.value);
      earlier.push_back(
          std::exchange(latest[target->variable()], static_cast<NodeId>(stored.size())));
      stored.push_back(statement.value);
    }
  });

  Table live(program.variables.size()), seen(program.nodes.size());
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (id == no_node || std::exchange(seen[id], 1) != 0) continue;
    for (const NodeId operand : program[id].operands) pending.push_back(operand);
    if (!program[id].is(Code::variable) || std::exchange(live[program[id].variable()], 1) != 0)
      continue;
    for (NodeId k = latest[program[id].variable()]; k != no_node; k = earlier[k]) {
      pending.push_back(stored[k]);
    }
  }
  return live;
}

inline void prune(Program& program) {
  const Table effectful = find_effectful_nodes(program);
  const Table live = find_live_variables(program, effectful);
  replace_statements(program, [&](Statement& statement, Block& out) {
    const Node* target = variable_stored_by(program, statement);
    if (target != nullptr && live[target->variable()] == 0) {
      if (statement.value == no_node || effectful[statement.value] == 0) return;
      statement.kind = Statement::Kind::evaluate;
      statement.target = no_node;
    }
    out.push_back(std::move(statement));
  });
}

}  // namespace kiln::detail
