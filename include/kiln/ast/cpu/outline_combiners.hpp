// Makes a device function of each reduction's or scan's operation, which the prelude can then call.
#pragma once

#include <vector>

#include <kiln/ast/maker.hpp>

namespace kiln::detail {

/// Needs the program as it was traced.
/// Leaves each collective with no region. Its last operand is a call that combines `left_operand`
/// with `right_operand`. Returns false if a region changes a variable of the code around it.
inline bool outline_combiners(Program& program) {
  using Kind = Statement::Kind;
  const Maker make(program);
  std::vector<Function> combiners;
  bool are_pure = true;
  replace_statements(program, [&](Statement& statement, Region& out) {
    if (statement.value == no_node || !program[statement.value].is(Category::collective))
      return out.push_back(std::move(statement));
    Node collective = program[statement.value];
    Region region = std::exchange(statement.body, {});
    region.back() = {.kind = Kind::return_, .value = region.back().value};

    Function combiner{.name = "combine", .result = collective.type, .where = statement.where};
    Cloner cloner(program);
    NodeIds arguments;
    Table is_bound(program.variables.size()), is_own(program.variables.size());
    const auto bind = [&](VariableId variable, NodeId argument) {
      combiner.parameters.push_back(make_parameter(program, program.type(argument)));
      cloner.replace_variable(variable, make_name(program, combiner.parameters.back().first));
      arguments.push_back(argument);
      is_bound[variable] = 1;
    };
    const VariableId left = collective.get<Collective>().left;
    bind(left, make.operation(Op::left_operand, *collective.type));
    bind(left + 1, make.operation(Op::right_operand, *collective.type));
    is_own[left] = is_own[left + 1] = 1;
    for_each_statement(region, [&](const Statement& each) {
      if (each.kind == Kind::declare || each.kind == Kind::for_loop)
        is_own[program[each.target].variable()] = 1;
      if (each.changes_target()) {
        const Node& whole = whole_of(program, each.target);
        are_pure &= whole.is(Op::variable) && is_own[whole.variable()] != 0;
      }
      for_each_operand(program, each, [&](NodeId id) {
        if (!program[id].is(Op::variable)) return;
        const VariableId variable = program[id].variable();
        if (is_own[variable] != 0 || is_bound[variable] != 0) return;
        are_pure &= !program.variables[variable].is_reference;
        bind(variable, id);
      });
    });
    cloner.copy(region, combiner.body);

    const Callee callee{static_cast<std::uint32_t>(program.functions.size() + combiners.size())};
    combiners.push_back(std::move(combiner));
    collective.operands.push_back(
        add_node(program, {Op::call, collective.type, std::move(arguments), callee}));
    statement.value = add_node(program, std::move(collective));
    out.push_back(std::move(statement));
  });
  for (Function& combiner : combiners) program.functions.push_back(std::move(combiner));
  return are_pure;
}

}  // namespace kiln::detail
