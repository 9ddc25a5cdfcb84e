// What a user's function does besides giving its value. An algorithm must know that before it runs
// the function on padding, or more than once, or while it writes its output.
#pragma once

#include <kiln/ast/analysis/definitions.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/analysis/summaries.hpp>

namespace kiln::detail {

/// The first operation that would show how often it ran, such as `atomic_add`. Null if none would.
inline const Node* find_unrepeatable(const Program& program) {
  const Node* found = nullptr;
  for_each_node(program, [&](NodeId, const Node& node) {
    if (found == nullptr &&
        (node.is(Category::atomic_swap) || node.is(Category::atomic_update) || node.is(Op::print)))
      found = &node;
  });
  return found;
}

/// Whether the function may change anything that outlasts its call. Raising an error does not
/// count.
inline bool has_side_effects(const Program& program) {
  Pointers pointers(program);
  bool result = pointers.writes_unknown_memory();
  for (const Parameter& parameter : program.kernel().parameters)
    result |= parameter.is_view() && pointers.may_be_written(parameter.first);
  return result || any_node(program, [](const Node& node) {
           return changes_state(node) && !node.is(Op::call);
         });
}

/// Whether the function may raise, hang or leave an array if its data are made up. The data are
/// whatever does not follow from the kernel's parameters alone.
inline bool may_fail_on_any_data(const Program& program, bool checks_float_division) {
  const Definitions definitions(program);
  bool result = any_statement(
      program, [](const Statement& each) { return each.kind == Statement::Kind::loop; });

  Table is_data(program.nodes.size());
  const auto holds_data = [&](NodeId name, VariableId variable) {
    const auto is = [&](NodeId value) { return value >= name || is_data[value] != 0; };
    if (const auto [start, stop, step] = definitions.bounds(variable); start != no_node)
      return is(start) || is(stop);
    if (definitions.is_argument(variable)) return !definitions.is_fixed(variable);
    return is(definitions.fixed_value(variable));
  };
  for_each_node(program, [&](NodeId id, const Node& node) {
    is_data[id] = node.is(Op::variable) ? holds_data(id, node.variable()) : node.is(Op::call);
    for (const NodeId operand : node.operands) is_data[id] |= is_data[operand];
    result |= node.has(effect::raises) || is_computed_address(program, node);
    if (node.is(Op::element)) {
      for (std::size_t k = 1; k < node.operands.size(); ++k)
        result |= is_data[node.operands[k]] != 0;
    }
    if (node.is(Category::division))
      result |= is_data[node.operands[1]] != 0 &&
                (node.type->is_integer() || node.type->is_wide_integer() || checks_float_division);
  });
  return result;
}

/// Whether the function has a pointer that is neither to a view nor to an array of its own.
inline bool has_raw_pointers(const Program& program) {
  bool result = false;
  for (const Parameter& parameter : program.kernel().parameters)
    result |= !parameter.is_view() && program.variables[parameter.first].type->is_pointer();
  result |= any_statement(program, [&](const Statement& statement) {
    return statement.kind == Statement::Kind::declare && statement.value == no_node &&
           program.type(statement.target).is_pointer();
  });
  for_each_node(program, [&](NodeId, const Node& node) {
    result |=
        constant_address(program, node).value_or(0) != 0 || is_computed_address(program, node);
  });
  return result;
}

}  // namespace kiln::detail
