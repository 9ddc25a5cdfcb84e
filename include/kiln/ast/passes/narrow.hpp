// Does 64-bit index arithmetic in 32 bits wherever every value is known to fit. A GPU needs two
// instructions for a 64-bit sum or comparison, and dozens more for a division.
#pragma once

#include <kiln/ast/analysis/intervals.hpp>

namespace kiln::detail {

/// The same value as an `int`, or `no_node` if it is not plainly one.
inline NodeId as_int(Program& program, NodeId id) {
  const Node& node = program[id];
  const auto value = integer_value(node);
  const bool fits =
      value ? *value >= INT32_MIN && *value <= INT32_MAX
            : node.is(Op::cast) && types::holds_all(types::i32, program.type(node.operands[0]));
  return *node.type == types::i64 && fits ? make_cast(program, id, types::i32) : no_node;
}

inline NodeId narrow_operation(Program& program, Node& node, bool result_fits) {
  const bool compares = info(node.op).typing == Typing::comparison;
  const bool computes = info(node.op).typing == Typing::arithmetic && !node.is(Op::bit_and) &&
                        !node.is(Op::bit_xor) && !node.is(Op::bit_or);
  if (compares || (computes && result_fits && *node.type == types::i64)) {
    const NodeId left = as_int(program, node.operands[0]);
    const NodeId right = as_int(program, node.operands[1]);
    if (left != no_node && right != no_node) {
      const Type& type = *std::exchange(node.type, compares ? node.type : &types::i32);
      node.operands = {left, right};
      return make_cast(program, add_node(program, std::move(node)), type);
    }
  }
  return add_node(program, std::move(node));
}

/// Needs constants to be propagated, and extents to have the types of the variant.
/// Leaves every value as it was, and the types of named variables too.
inline void narrow(Program& program) {
  const Definitions definitions(program);
  const Intervals intervals(program);
  Rewriter rewriter(program);
  rewriter.run([&](NodeId id, Node& node) {
    if (!node.is(Op::variable))
      return narrow_operation(program, node, intervals[id].fits(types::i32));
    Variable& variable = program.variables[node.variable()];
    const NodeId value = rewriter.new_id(definitions.fixed_value(node.variable()));
    if (value == no_node || !variable.name.empty() || as_int(program, value) == no_node) {
      return add_node(program, std::move(node));
    }
    variable.type = node.type = &types::i32;
    return make_cast(program, add_node(program, std::move(node)), types::i64);
  });

  for_each_region(program, [&](Region& block) {
    for (Statement& statement : block) {
      if (statement.kind != Statement::Kind::declare || !program[statement.target].is(Op::cast))
        continue;
      statement.target = program[statement.target].operands[0];
      statement.value = make_cast(program, statement.value, types::i32);
    }
  });
}

}  // namespace kiln::detail
