// Which parameters of device functions were references in the user's lambda.
//
// Tracing cannot see how a lambda takes its parameters, but it sees what follows from that: one
// that is taken by value is copied before anything else happens, and only the copy is used.
#pragma once

#include <utility>

#include <kiln/ast/definitions.hpp>

namespace kiln::detail {

/// Whether the statement itself may change something that its function's caller can see.
inline bool writes_outside(const Program& program, const Statement& statement) {
  if (statement.kind == Statement::Kind::assign) {
    const Node& whole = whole_of(program, statement.target);
    return !whole.is(Code::variable) ||
           program.variables[whole.variable()].role == Variable::Role::parameter;
  }
  return statement.value != no_node &&
         (program[statement.value].operation->effects & effect::stays) != 0;
}

/// For each variable, whether it is a value parameter that may be read after such a change.
inline Table find_late_reads(const Program& program) {
  const Table uses = count_uses(program);
  Table reads(program.variables.size());
  for (NodeId id = 0; id < uses.size(); ++id) {
    if (program[id].is(Code::variable)) reads[program[id].variable()] += uses[id];
  }
  Table is_late(program.variables.size());
  for (const Function& function : program.functions) {
    for (const Statement& statement : function.body) {
      if (statement.kind != Statement::Kind::declare || writes_outside(program, statement)) break;
      if (statement.value != no_node && program[statement.value].is(Code::variable))
        --reads[program[statement.value].variable()];
    }
    bool writes = false;
    for_each_statement(function.body,
                       [&](const Statement& each) { writes |= writes_outside(program, each); });
    for (const Parameter& parameter : function.parameters)
      is_late[parameter.first] = writes && !parameter.is_view() && reads[parameter.first] != 0;
  }
  return is_late;
}

/// Marks those that are changed, and those that could show a change to their argument.
inline void mark_references(Program& program) {
  const Table is_read_late = find_late_reads(program);
  for (bool is_settled = false; !std::exchange(is_settled, true);) {
    const Definitions definitions(program);
    const auto mark = [&](VariableId id) {
      Variable& variable = program.variables[id];
      if (variable.role != Variable::Role::parameter || variable.is_reference) return;
      variable.is_reference = true;
      variable.is_extent = is_settled = false;
    };
    for (VariableId id = 0; id < program.variables.size(); ++id) {
      if (!definitions.is_fixed(id)) mark(id);
    }
    for_each_node(program, [&](NodeId, const Node& node) {
      if (!node.is(Code::call)) return;
      for_each_argument(program, node, [&](NodeId argument, VariableId parameter) {
        if (is_read_late[parameter] == 0) return;
        const Node& whole = whole_of(program, argument);
        if (!whole.is(Code::variable) || definitions.is_pointed_to(whole.variable()))
          mark(parameter);
      });
    });
  }
}

}  // namespace kiln::detail
