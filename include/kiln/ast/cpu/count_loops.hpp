// Finds the counted loops that are written with `while_`, as CUDA's grid-stride loop often is.
#pragma once

#include <kiln/ast/analysis/intervals.hpp>
#include <kiln/ast/cpu/remove_jumps.hpp>

namespace kiln::detail {

class CountedLoopFinder {
 public:
  explicit CountedLoopFinder(Program& program)
      : program_(program),
        make_(program),
        intervals_(program),
        mentions_(program.variables.size()) {
    for_each_statement(program, [&](const Statement& statement) {
      for_each_operand(program, statement, [&](NodeId id) {
        if (program[id].is(Op::variable)) ++mentions_[program[id].variable()];
      });
    });
  }

  void visit(Region& region) {
    Table declared;  // Only a counter declared in this region starts anew for each run of its loop.
    for (Statement& statement : region) {
      if (statement.kind == Kind::declare)
        declared.push_back(program_[statement.target].variable());
      if (statement.kind == Kind::loop && convert(statement, declared)) continue;
      visit(statement.body);
      visit(statement.otherwise);
    }
  }

 private:
  using Kind = Statement::Kind;

  const Node& unwidened(NodeId id) const {
    const Node& node = program_[id];
    const bool widens =
        node.is(Op::cast) && types::holds_all(*node.type, program_.type(node.operands[0]));
    return widens ? program_[node.operands[0]] : node;
  }

  /// The test of `if (!(i < stop)) break`, or null.
  const Node* entry_test(const Statement& first) const {
    const NodeId condition = while_condition(program_, first);
    if (condition == no_node) return nullptr;
    const Node& test = program_[condition];
    return test.is(Op::less) && program_.type(test.operands[1]).is_signed() ? &test : nullptr;
  }

  /// The sum of `i += step`, or null. A sum that may wrap as it is narrowed is refused, since a
  /// `for_loop` never wraps.
  const Node* last_sum(const Statement& last, NodeId stop) const {
    if (last.kind != Kind::assign || !program_[last.target].is(Op::variable) ||
        !program_.type(last.target).is_signed())
      return nullptr;
    const Node& value = program_[last.value];
    const Node& sum = value.is(Op::cast) ? program_[value.operands[0]] : value;
    if (!sum.is(Op::add) || !sum.type->is_signed()) return nullptr;
    return &sum == &value || (intervals_[stop] + intervals_[sum.operands[1]]).fits(*value.type)
               ? &sum
               : nullptr;
  }

  bool is_positive(NodeId id) const {
    const Node& node = unwidened(id);
    if (intervals_[id].low > 0) return true;
    if (node.is(Op::multiply))
      return is_positive(node.operands[0]) && is_positive(node.operands[1]);
    const NodeId value =
        node.is(Op::variable) ? intervals_.definitions().fixed_value(node.variable()) : no_node;
    return value != no_node && is_positive(value);
  }

  bool convert(Statement& loop, const Table& declared) {
    Region& body = loop.body;
    const Node* const test = body.size() >= 2 ? entry_test(body.front()) : nullptr;
    const Node* const sum = test != nullptr ? last_sum(body.back(), test->operands[1]) : nullptr;
    if (sum == nullptr || count_jumps(body, Kind::continue_loop) != 0) return false;
    const NodeId counter = body.back().target, stop = test->operands[1], step = sum->operands[1];
    const VariableId variable = program_[counter].variable();
    const auto is_counter = [&](const Node& node) {
      return node.is(Op::variable) && node.variable() == variable;
    };
    const Definitions& definitions = intervals_.definitions();
    if (!is_counter(unwidened(test->operands[0])) || !is_counter(unwidened(sum->operands[0])) ||
        !is_positive(step) || definitions.is_pointed_to(variable) ||
        std::ranges::count(declared, variable) == 0)
      return false;

    std::uint32_t mentions = 1, changes = 0;  // The counter's declaration is one mention.
    Table inner;
    for_each_statement(body, [&](const Statement& statement) {
      if (statement.kind == Kind::declare) inner.push_back(program_[statement.target].variable());
      changes += statement.changes_target() && is_counter(program_[statement.target]) ? 1U : 0U;
      for_each_operand(program_, statement,
                       [&](NodeId id) { mentions += is_counter(program_[id]) ? 1U : 0U; });
    });
    bool are_fixed = true;
    for (const NodeId bound : {stop, step}) {
      for_each_operand(program_, bound, [&](NodeId id) {
        const Node& node = program_[id];
        are_fixed &= node.effects == 0 && !node.is(Op::element) && !node.is(Category::division) &&
                     (!node.is(Op::variable) || (definitions.is_fixed(node.variable()) &&
                                                 std::ranges::count(inner, node.variable()) == 0));
      });
    }
    if (!are_fixed || changes != 1 || mentions != mentions_[variable]) return false;

    make_.where = loop.where;
    Statement counted = make_.count(make_.cast(counter, program_.type(stop)), stop);
    counted.step = step;
    Cloner cloner(program_);
    cloner.replace_variable(
        variable, make_.declare(counted.body, make_.cast(counted.target, program_.type(counter))));
    cloner.copy({body.begin() + 1, body.end() - 1}, counted.body);
    loop = std::move(counted);
    return true;
  }

  Program& program_;
  Maker make_;
  Intervals intervals_;
  Table mentions_;  ///< Of each variable.
};

/// Needs copies to be propagated.
/// Leaves a `for_loop` for each `while (i < stop) { ...; i += step; }` whose `i` nothing else uses.
/// Loops inside a converted loop stay as they are.
inline void count_loops(Program& program) {
  const auto is_while = [](const Statement& each) { return each.kind == Statement::Kind::loop; };
  if (any_statement(program, is_while)) CountedLoopFinder(program).visit(program.kernel().body);
}

}  // namespace kiln::detail
