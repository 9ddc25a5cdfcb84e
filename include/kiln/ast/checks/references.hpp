// Which parameters of device functions were references in the user's lambda.
//
// Tracing cannot see how a lambda takes its parameters, but it sees what follows from that: one
// that is taken by value is copied before anything else happens, and only the copy is used.
#pragma once

#include <kiln/ast/analysis/definitions.hpp>
#include <kiln/ast/analysis/fact_graph.hpp>

namespace kiln::detail {

/// Whether the statement itself may change something that its function's caller can see.
inline bool writes_outside(const Program& program, const Statement& statement) {
  if (statement.kind == Statement::Kind::assign) {
    const Node& whole = whole_of(program, statement.target);
    return !whole.is(Op::variable) || program.variables[whole.variable()].role == Role::parameter;
  }
  return statement.value != no_node && program[statement.value].has(effect::side_effects);
}

/// For each variable, whether it is a value parameter that may be read after its function has
/// changed something that the caller can see.
inline Table find_late_reads(const Program& program) {
  Table reads = count_mentions(program);
  Table is_late(program.variables.size());
  for (const Function& function : program.functions) {
    for (const Statement& statement : function.body) {
      if (statement.kind != Statement::Kind::declare || writes_outside(program, statement)) break;
      if (value_is(program, statement, Op::variable)) --reads[program[statement.value].variable()];
    }
    const bool writes = any_statement(
        function.body, [&](const Statement& each) { return writes_outside(program, each); });
    for (const Parameter& parameter : function.parameters)
      is_late[parameter.first] = writes && !parameter.is_view() && reads[parameter.first] != 0;
  }
  return is_late;
}

/// Marks as references the parameters that are changed, or could show a change to their argument.
inline void mark_references(Program& program) {
  const Table is_read_late = find_late_reads(program);
  const Definitions definitions(program);
  const auto count = static_cast<VariableId>(program.variables.size());
  // There are three facts about each variable: that it is a reference, that one refers to it, and
  // that it is changed.
  const auto referred = [count](VariableId id) { return count + id; };
  const auto changed = [count](VariableId id) { return 2 * count + id; };
  FactGraph facts(3 * std::size_t{count});
  for (VariableId id = 0; id < count; ++id) {
    if (definitions.is_pointed_to(id)) facts.start(referred(id));
    if (program.variables[id].role != Role::parameter) continue;
    if (!definitions.is_fixed(id)) facts.start(changed(id));
    facts.link(changed(id), id);
    facts.link(referred(id), id);
  }
  for_each_node(program, [&](NodeId, const Node& node) {
    if (!node.is(Op::call)) return;
    for_each_argument(program, node, [&](NodeId argument, VariableId parameter) {
      const Node& whole = whole_of(program, argument);
      facts.link(parameter, referred(parameter));
      if (whole.is(Op::variable)) {
        facts.link(parameter, referred(whole.variable()));
        facts.link(changed(parameter), changed(whole.variable()));
        if (is_read_late[parameter] != 0) facts.link(referred(whole.variable()), parameter);
      } else if (is_read_late[parameter] != 0) {
        facts.start(parameter);
      }
    });
  });
  const Table holds = facts.spread();
  for (VariableId id = 0; id < count; ++id) {
    if (holds[id] == 0) continue;
    program.variables[id].is_reference = true;
    program.variables[id].is_const = holds[changed(id)] == 0;
    program.variables[id].most.reset();
  }
}

}  // namespace kiln::detail
