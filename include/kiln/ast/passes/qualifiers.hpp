// Tells the compiler what it cannot see for itself: which pointers and arguments are only read,
// which pointers are `__restrict__`, and which accesses are to global memory.
#pragma once

#include <algorithm>
#include <utility>

#include <kiln/ast/analysis/outside_writes.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// Needs every access to be in place. `views_are_disjoint`: no written view overlaps another.
/// Leaves the statements as they were. It only marks variables.
inline void qualify_pointers(Program& program, bool views_are_disjoint) {
  Pointers pointers(program);
  for (VariableId id = 0; id < program.variables.size(); ++id) {
    Variable& variable = program.variables[id];
    variable.is_read_only = variable.type->is_pointer() && !pointers.may_be_written(id);
  }
  if (!views_are_disjoint || pointers.writes_unknown_memory()) return;
  // NVRTC takes what a restricted pointer only reads to be constant for the whole launch.
  if (sees_outside_writes(program)) return;

  // NVRTC would reuse a load from a restricted pointer across a barrier.
  const bool communicates = has_effects(program, effect::communicates | effect::waits);
  // A raw pointer may point into a view.
  const bool has_other_readers = communicates || pointers.reads_unknown_memory();
  for (const Parameter& parameter : program.kernel().parameters) {
    Variable& data = program.variables[parameter.first];
    data.is_restrict = parameter.is_view() && (data.is_read_only || !has_other_readers);
  }
}

/// Needs pointers not to come from outside the kernel's launch, as those of exported code do.
/// Leaves a last operand on each access with a hint that is certain to be to global memory.
inline void mark_global_hints(Program& program) {
  const auto has_hint = [](const Node& node) {
    return node.is(Category::read) || node.is(Category::write);
  };
  if (std::none_of(program.nodes.begin(), program.nodes.end(), has_hint)) return;
  Pointers pointers(program);
  Table is_global(program.nodes.size());
  for_each_node(program, [&](NodeId id, const Node& node) {
    is_global[id] = has_hint(node) && pointers.is_global(node.operands[0]);
  });
  Rewriter(program).run([&](NodeId id, Node& node) {
    if (is_global[id] != 0) node.operands.push_back(make_constant(program, types::boolean, 1));
    return add_node(program, std::move(node));
  });
}

/// Needs every access to be in place.
/// Leaves `is_const` on each struct or array among the kernel's arguments that nothing can change,
/// and on the parameters that get only those. Threads then read it where the launch put it.
inline void find_constant_arguments(Program& program) {
  const auto is_candidate = [&](VariableId id) {
    const Variable& variable = program.variables[id];
    return variable.role == Role::parameter && !variable.is_reference &&
           (variable.type->is_record() || variable.type->is_array());
  };
  FactGraph needs_copy(program.variables.size());
  const auto may_change = [&](NodeId place) {
    const Node& whole = whole_of(program, place);
    if (whole.is(Op::variable)) needs_copy.start(whole.variable());
  };
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.changes_target()) may_change(statement.target);
  });
  for_each_node(program, [&](NodeId, const Node& node) {
    if (node.is(Op::address)) may_change(node.operands[0]);
    if (!node.is(Op::call)) return;
    for_each_argument(program, node, [&](NodeId argument, VariableId parameter) {
      const Node& whole = whole_of(program, argument);
      if (program.variables[parameter].is_reference) {
        if (!program.variables[parameter].is_const) may_change(argument);
      } else if (whole.is(Op::variable) && is_candidate(whole.variable())) {
        needs_copy.link(whole.variable(), parameter);
      } else {
        needs_copy.start(parameter);
      }
    });
  });
  const Table is_copied = needs_copy.spread();
  for (VariableId id = 0; id < is_copied.size(); ++id) {
    if (is_candidate(id)) program.variables[id].is_const = is_copied[id] == 0;
  }
}

}  // namespace kiln::detail
