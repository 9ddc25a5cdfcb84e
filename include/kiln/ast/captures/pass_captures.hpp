// While it is traced, a device function names what its lambda captures by the kernel's own
// parameters. This step hands those down through the calls.
#pragma once

#include <map>
#include <vector>

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// The function that each node is in.
inline Table find_owners(const Program& program) {
  Table owners(program.nodes.size());
  for (std::uint32_t function = 1; function < program.functions.size(); ++function) {
    for_each_statement(program.functions[function].body, [&](const Statement& statement) {
      for (const NodeId id : operands_of(statement)) {
        if (id != no_node) owners[id] = function;
      }
    });
  }
  for (std::size_t id = owners.size(); id-- > 0;) {
    for (const NodeId operand : program.nodes[id].operands)
      owners[operand] = std::max(owners[operand], owners[id]);
  }
  return owners;
}

/// Needs the references among the parameters marked. Leaves each function with only its own
/// variables.
inline void pass_captures(Program& program) {
  const std::vector<Parameter>& captures = program.kernel().parameters;
  if (program.functions.size() == 1 || captures.empty() || !captures.back().is_captured) return;
  Table capture_of(program.variables.size(), no_node);
  for (std::uint32_t k = 0; k < captures.size(); ++k)
    std::fill(capture_of.begin() + captures[k].first, capture_of.begin() + captures[k].end(), k);

  const Table owners = find_owners(program);
  std::vector<Table> callers(program.functions.size());
  std::vector<std::pair<std::uint32_t, std::uint32_t>> needs;  // A function and a capture.
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.is(Op::call)) callers[node.callee()].push_back(owners[id]);
    if (node.is(Op::variable) && capture_of[node.variable()] != no_node)
      needs.emplace_back(owners[id], capture_of[node.variable()]);
  });

  // For each device function, its own parameter for each capture that it or a callee uses.
  std::vector<std::map<std::uint32_t, Parameter>> copies(program.functions.size());
  while (!needs.empty()) {
    const auto [function, k] = needs.back();
    needs.pop_back();
    if (function == 0 || copies[function].contains(k)) continue;
    copies[function][k] =
        make_parameter(program, *program.variables[captures[k].first].type, captures[k].rank);
    for (const std::uint32_t caller : callers[function]) needs.emplace_back(caller, k);
  }

  const auto name_in = [&](std::uint32_t function, VariableId id) {
    const std::uint32_t k = capture_of[id];
    return make_name(program,
                     function == 0 ? id : copies[function][k].first + id - captures[k].first);
  };
  Rewriter(program).run([&](NodeId id, Node& node) {
    if (node.is(Op::variable) && capture_of[node.variable()] != no_node)
      return name_in(owners[id], node.variable());
    if (!node.is(Op::call)) return add_node(program, std::move(node));
    for (const auto& [k, copy] : copies[node.callee()]) {
      for (VariableId part = captures[k].first; part < captures[k].end(); ++part)
        node.operands.push_back(name_in(owners[id], part));
    }
    return add_node(program, std::move(node));
  });
  for (std::size_t function = 1; function < copies.size(); ++function) {
    for (const auto& [k, copy] : copies[function])
      program.functions[function].parameters.push_back(copy);
  }
}

}  // namespace kiln::detail
