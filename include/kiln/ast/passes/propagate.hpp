// Replaces variables that only repeat a constant or another variable, and folds what that allows.
// Tracing makes many of them: every copy of a `Span` copies its pointer, extents and strides.
#pragma once

#include <kiln/ast/analysis/definitions.hpp>
#include <kiln/ast/analysis/fact_graph.hpp>
#include <kiln/ast/fold.hpp>

namespace kiln::detail {

/// For each variable, the one integer constant that it ever holds, or `no_node`. This is how two
/// spans that are swapped in a loop keep their unit strides.
inline NodeIds find_constant_variables(const Program& program, const Definitions& definitions) {
  const std::size_t count = program.variables.size();
  const auto stores = [&](const Statement& statement) {
    return statement.target != no_node && program[statement.target].is(Op::variable);
  };
  const auto copies = [&](const Statement& statement) {
    return value_is(program, statement, Op::variable);
  };
  Partition groups(count);
  for_each_statement(program, [&](const Statement& statement) {
    if (stores(statement) && copies(statement)) {
      groups.join(program[statement.target].variable(), program[statement.value].variable());
    }
  });

  NodeIds constants(count, no_node);
  Table varies(count);
  for_each_statement(program, [&](const Statement& statement) {
    if (!stores(statement) || copies(statement)) return;
    const VariableId group = groups.leader(program[statement.target].variable());
    const auto value =
        statement.value == no_node ? std::nullopt : integer_value(program[statement.value]);
    const bool differs =
        constants[group] != no_node && integer_value(program[constants[group]]) != value;
    if (!value || differs) varies[group] = 1;
    if (value) constants[group] = statement.value;
  });
  for (VariableId id = 0; id < count; ++id) {
    const Role role = program.variables[id].role;
    const bool is_plain = role == Role::local || role == Role::temporary;
    if (!is_plain || definitions.is_pointed_to(id)) varies[groups.leader(id)] = 1;
  }

  NodeIds result(count, no_node);
  for (VariableId id = 0; id < count; ++id) {
    if (varies[groups.leader(id)] == 0) result[id] = constants[groups.leader(id)];
  }
  return result;
}

/// Whether the node is as cheap and as clear as a name for it would be, and never changes.
inline bool is_trivial(const Program& program, const Definitions& definitions, const Node& node) {
  if (node.is(Op::cast) && types::holds_all(*node.type, program.type(node.operands[0]))) {
    return is_trivial(program, definitions, program[node.operands[0]]);
  }
  return node.is(Op::constant) || (node.is(Op::variable) && definitions.is_fixed(node.variable()));
}

/// Moves into `out` what is left of a block without the stores to replaced variables, the checks
/// that hold, and the arms that a constant rules out.
inline void drop_dead_statements(const Program& program, const Table& is_replaced, Region& block,
                                 Region& out) {
  using Kind = Statement::Kind;
  for (Statement& statement : block) {
    if (statement.target != no_node && is_replaced[statement.target] != 0) continue;
    if (statement.kind == Kind::evaluate) {
      const Node& node = program[statement.value];
      if (node.is(Category::requirement) && integer_value(program[node.operands[0]]) == 1) continue;
    }
    if (statement.kind == Kind::branch && program[statement.value].is(Op::constant)) {
      const bool holds = program[statement.value].bits() != 0;
      drop_dead_statements(program, is_replaced, holds ? statement.body : statement.otherwise, out);
      continue;
    }
    for (Region* inner : {&statement.body, &statement.otherwise}) {
      Region all = std::exchange(*inner, {});
      drop_dead_statements(program, is_replaced, all, *inner);
    }
    out.push_back(std::move(statement));
  }
}

/// Needs nothing.
/// Leaves copies unused, for `prune` to remove. Named ones stay, for the reader and the debugger.
inline void propagate(Program& program) {
  const Definitions definitions(program);
  const NodeIds constants = find_constant_variables(program, definitions);
  std::vector<std::int64_t> constant_values(constants.size());
  for (VariableId id = 0; id < constants.size(); ++id) {
    if (constants[id] != no_node) constant_values[id] = *integer_value(program[constants[id]]);
  }

  // Targets get nodes of their own, which stay as they are, so that their statements can be found.
  const auto first_target = static_cast<NodeId>(program.nodes.size());
  for_each_region(program, [&](Region& block) {
    for (Statement& statement : block) {
      if (statement.target == no_node || !program[statement.target].is(Op::variable)) continue;
      statement.target = add_node(program, Node(program[statement.target]));
    }
  });

  Rewriter rewriter(program);
  Table is_replaced;
  rewriter.run([&](NodeId id, Node& node) {
    if (!node.is(Op::variable)) return fold(program, node);
    const VariableId variable = node.variable();
    NodeId value = rewriter.new_id(definitions.fixed_value(variable));
    if (value != no_node && !is_trivial(program, definitions, program[value])) value = no_node;
    if (constants[variable] != no_node)
      value = make_integer(program, *node.type, constant_values[variable]);
    if (!program.variables[variable].name.empty()) value = no_node;
    if (id < first_target && value != no_node) return value;

    const NodeId kept = add_node(program, std::move(node));
    is_replaced.resize(program.nodes.size());
    is_replaced[kept] =
        id >= first_target && constants[variable] != no_node && value != no_node ? 1 : 0;
    return kept;
  });
  is_replaced.resize(program.nodes.size());
  for (Function& function : program.functions) {
    Region all = std::exchange(function.body, {});
    drop_dead_statements(program, is_replaced, all, function.body);
  }
}

}  // namespace kiln::detail
