// Where each variable gets its value.
#pragma once

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

class Definitions {
 public:
  explicit Definitions(const Program& program)
      : initial_(program.variables.size(), no_node),
        bounds_(3 * program.variables.size(), no_node),
        changes_(program.variables.size()),
        is_argument_(program.variables.size()) {
    for (const Parameter& parameter : program.kernel().parameters)
      std::fill(is_argument_.begin() + parameter.first, is_argument_.begin() + parameter.end(), 1);
    const auto note = [&](NodeId place, Change change) {
      const Node& whole = whole_of(program, place);
      if (whole.is(Op::variable)) changes_[whole.variable()] |= change;
    };
    for_each_statement(program, [&](const Statement& statement) {
      if (statement.changes_target()) note(statement.target, assigned);
      if (statement.kind == Statement::Kind::declare) {
        initial_[program[statement.target].variable()] = statement.value;
      } else if (statement.kind == Statement::Kind::for_loop) {
        NodeId* bound = &bounds_[3 * std::size_t{program[statement.target].variable()}];
        for (const NodeId each : {statement.value, statement.stop, statement.step}) *bound++ = each;
      }
    });
    for_each_node(program, [&](NodeId, const Node& node) {
      if (node.is(Op::address)) note(node.operands[0], pointed_to);
      if (!node.is(Op::call)) return;
      for_each_argument(program, node, [&](NodeId argument, VariableId parameter) {
        if (!program.variables[parameter].is_reference) return;
        note(argument, pointed_to);
        changes_[parameter] |= pointed_to;
      });
    });
  }

  /// Whether the variable has one value for as long as it is in scope. Loop counters do.
  bool is_fixed(VariableId variable) const { return changes_[variable] == 0; }
  bool is_pointed_to(VariableId variable) const { return (changes_[variable] & pointed_to) != 0; }

  /// Whether it is a parameter of the kernel, or a part of one.
  bool is_argument(VariableId variable) const { return is_argument_[variable] != 0; }

  /// The value of a fixed variable, or `no_node`.
  NodeId fixed_value(VariableId variable) const {
    return is_fixed(variable) ? initial_[variable] : no_node;
  }

  /// The start, the stop and the step of a loop's counter. For other variables they are `no_node`.
  std::array<NodeId, 3> bounds(VariableId counter) const {
    const NodeId* const first = &bounds_[3 * std::size_t{counter}];
    return {first[0], first[1], first[2]};
  }

 private:
  enum Change : std::uint32_t { assigned = 1, pointed_to = 2 };

  NodeIds initial_, bounds_;
  Table changes_, is_argument_;
};

}  // namespace kiln::detail
