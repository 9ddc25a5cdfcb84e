// Follows pointers from where they are made to where they are used.
#pragma once

#include <optional>

#include <kiln/ast/analysis/fact_graph.hpp>
#include <kiln/ast/build.hpp>

namespace kiln::detail {

/// Visits each step by which a pointer comes from another, as two vertices of a `FactGraph` over
/// the nodes and variables of a traced program.
inline void for_each_pointer_step(const Program& program,
                                  Callback<void(std::uint32_t from, std::uint32_t to)> visit) {
  const auto flow = [&](NodeId value, VariableId target) {
    visit(value, vertex_of(program, target));
  };
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.is(Op::call)) return for_each_argument(program, node, flow);
    if (!node.type->is_pointer()) return;
    if (node.is(Op::variable)) {
      visit(vertex_of(program, node.variable()), id);
    } else if (node.is(Op::address)) {
      const Node& whole = whole_of(program, node.operands[0]);
      if (whole.is(Op::element)) visit(whole.operands[0], id);
    } else if (node.is(Op::cast) || node.is(Op::select) || node.is(Op::load)) {
      for (const NodeId operand : node.operands) visit(operand, id);
    }
  });
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.target == no_node || statement.value == no_node) return;
    const Node& target = program[statement.target];
    if (target.is(Op::variable)) flow(statement.value, target.variable());
  });
}

/// For each node, whether some path makes it point into a local array.
inline Table find_local_pointers(const Program& program) {
  FactGraph local(program.nodes.size() + program.variables.size());
  for (VariableId id = 0; id < program.variables.size(); ++id) {
    if (program.variables[id].role == Role::local_array) local.start(vertex_of(program, id));
  }
  for_each_pointer_step(program,
                        [&](std::uint32_t from, std::uint32_t to) { local.link(from, to); });
  return local.spread();
}

/// For each node and variable, whether some path leads from it to one of `pointers`.
inline Table find_pointer_sources(const Program& program, const NodeIds& pointers) {
  FactGraph sources(program.nodes.size() + program.variables.size());
  for (const NodeId pointer : pointers) sources.start(pointer);
  for_each_pointer_step(program,
                        [&](std::uint32_t from, std::uint32_t to) { sources.link(to, from); });
  return sources.spread();
}

/// The value of a pointer that is a constant, as that of a captured array is.
inline std::optional<Index> constant_address(const Program& program, const Node& node) {
  if (!node.is(Op::cast) || !node.type->is_pointer()) return std::nullopt;
  return integer_value(program[node.operands[0]]);
}

/// Whether the node is a pointer that only the running kernel knows: one from memory, from a
/// struct, from an integer or from raw code.
inline bool is_computed_address(const Program& program, const Node& node) {
  if (!node.type->is_pointer()) return false;
  if (node.is(Op::cast))
    return !program.type(node.operands[0]).is_pointer() && !constant_address(program, node);
  return node.is(Op::element) || node.is(Op::index) || node.is(Op::member) || node.is_access() ||
         node.is(Op::bit_cast) || node.is(Op::raw);
}

}  // namespace kiln::detail
