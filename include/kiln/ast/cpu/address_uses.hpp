// What a kernel does with the addresses of its variables and local arrays.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/cpu/queries.hpp>

namespace kiln::detail {

struct AddressUses {
  explicit AddressUses(const Program& program)
      : definitions(program),
        is_pointed_to(program.variables.size()),
        is_plain(program.variables.size()) {
    Pointers pointers(program);
    // For each alias set: its arrays, and what is done with its pointers besides indexing.
    Table arrays(program.variables.size() + 1), escapes(arrays.size()), is_addressed(arrays.size());
    for_each_node(program, [&](NodeId id, const Node& node) {
      for (const NodeId operand : node.operands) {
        if (!program.type(operand).is_pointer()) continue;
        if (node.is(Op::element)) {
          elements.emplace_back(id, pointers.alias_set(operand));
        } else {
          escapes[pointers.alias_set(operand)] = 1;
        }
      }
      if (!node.is(Op::address)) return;
      const Node& place = program[node.operands[0]];
      is_addressed[pointers.alias_set(id)] = 1;
      escapes[pointers.alias_set(id)] |= !place.is(Op::element) || is_part(program, place);
    });
    for_each_statement(program, [&](const Statement& statement) {
      if (statement.value != no_node && program.type(statement.value).is_pointer())
        is_addressed[pointers.alias_set(statement.value)] = 1;
      if (statement.kind != Statement::Kind::declare ||
          !program.variables[program[statement.target].variable()].is_array())
        return;
      const VariableId set = pointers.alias_set(statement.target);
      escapes[set] |= arrays[set]++ != 0 || !pointers.is_own(statement.target);
      sets.emplace(program[statement.target].variable(), set);
    });
    for (VariableId id = 0; id < is_plain.size(); ++id)
      is_pointed_to[id] = definitions.is_pointed_to(id);
    for (const auto& [array, set] : sets) {
      is_pointed_to[array] = is_addressed[set] | escapes[set];
      is_plain[array] = escapes[set] == 0 && !is_large_array(program.variables[array]);
    }
  }

  Definitions definitions;
  Table is_pointed_to;  ///< For each variable, whether a pointer may lead to it.
  /// For each variable, whether it is a small array whose pointers are only indexed. Its elements
  /// may then be spaced out.
  Table is_plain;
  std::map<VariableId, VariableId> sets;                ///< The alias set of each array.
  std::vector<std::pair<NodeId, VariableId>> elements;  ///< Each `element`, with its alias set.
};

}  // namespace kiln::detail
