// The branches of a parallel loop's body that whole regions of iterations take the same way.
#pragma once

#include <kiln/ast/analysis/definitions.hpp>

namespace kiln::detail {

/// A guard depends only on sums of indices and arguments, so whole regions go the same way. A
/// thread tests the guards of all its iterations first. It can then run them with no branches
/// between them, which lets the compiler share their loads and issue them together.
class Guards {
 public:
  enum Outcome : std::uint32_t { unknown, holds, fails };

  explicit Guards(const Program& program)
      : definitions(program), usual(program.nodes.size()), sizes_(program.nodes.size()) {
    for_each_node(program,
                  [&](NodeId id, const Node& node) { sizes_[id] = size_of(program, id, node); });
    find(program, program.kernel().body);
  }

  Definitions definitions;
  Table usual;  ///< An `Outcome` for each node.

 private:
  static constexpr std::uint32_t too_large = 64;

  /// The count of nodes, with variables replaced by their values. It is `too_large` for whatever
  /// cannot be part of a guard.
  std::uint32_t size_of(const Program& program, NodeId id, const Node& node) const {
    if (!node.type->is_integer() && !node.type->is_bool()) return too_large;
    if (node.is(Op::variable)) {
      const bool is_argument = program.variables[node.variable()].role == Role::parameter;
      if (is_argument && definitions.is_fixed(node.variable())) return 1;
      const NodeId value = definitions.fixed_value(node.variable());
      return value < id ? sizes_[value] : too_large;
    }
    const bool is_test = info(node.op).typing == Typing::comparison || node.is(Op::logical_and) ||
                         node.is(Op::logical_or) || node.is(Op::logical_not);
    const bool is_sum =
        node.is(Op::constant) || node.is(Op::cast) || node.is(Op::add) || node.is(Op::subtract);
    std::uint32_t size = is_test || is_sum ? 1 : too_large;
    for (const NodeId operand : node.operands) size += sizes_[operand];
    return std::min(size, too_large);
  }

  /// Whether the test holds only on lines, as `i == 0 || j == 0` does.
  static bool is_rare(const Program& program, const Node& node) {
    const auto operand = [&](std::size_t k) { return is_rare(program, program[node.operands[k]]); };
    if (node.is(Op::logical_or)) return operand(0) && operand(1);
    if (node.is(Op::logical_and)) return operand(0) || operand(1);
    return node.is(Op::equal);
  }

  /// A wrong guess costs only the gain, so a branch that has no clear usual arm is left alone.
  void find(const Program& program, const Region& block) {
    for (const Statement& branch : block) {
      if (branch.kind != Statement::Kind::branch || sizes_[branch.value] == too_large) continue;
      const Node& test = program[branch.value];
      if (is_rare(program, test) || (branch.otherwise.empty() && ends_iteration(branch.body))) {
        usual[branch.value] = fails;
        find(program, branch.otherwise);
      } else if (branch.otherwise.empty() || test.is(Op::logical_and)) {
        usual[branch.value] = holds;
        find(program, branch.body);
      }
    }
  }

  static bool ends_iteration(const Region& block) {
    return !block.empty() && block.back().kind == Statement::Kind::return_;
  }

  Table sizes_;
};

}  // namespace kiln::detail
