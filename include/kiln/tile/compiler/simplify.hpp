// The passes that a tile kernel takes before it is analysed.
#pragma once

#include <kiln/ast/passes/propagate.hpp>
#include <kiln/ast/passes/prune.hpp>
#include <kiln/tile/compiler/access.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// Needs a launch with these facts. Leaves each stride of 1 as a constant.
inline void assume_unit_strides(Program& program, const Target& target) {
  Table is_unit(program.variables.size());
  for (std::size_t k = 0; k < target.arguments.size(); ++k) {
    const Parameter& parameter = program.kernel().parameters[k];
    for (unsigned axis = 0; axis < parameter.axes(); ++axis)
      is_unit[parameter.stride(axis)] = target.arguments[k].is_unit(parameter, axis);
  }
  const Definitions definitions(program);
  Rewriter(program).run([&](NodeId, Node& node) {
    const bool is_one = node.is(Op::variable) && is_unit[node.variable()] != 0 &&
                        definitions.is_fixed(node.variable());
    return is_one ? make_integer(program, types::i64, 1) : add_node(program, std::move(node));
  });
}

/// Needs a launch with these facts, and copies to be propagated. Leaves no test of whether an even
/// extent is 1: a `reshape` makes those, and only the answer shows its strides. Returns whether
/// there was one.
inline bool fold_unit_extent_tests(Program& program, const Target& target) {
  Table is_even(program.variables.size());
  for (std::size_t k = 0; k < target.arguments.size(); ++k) {
    const Parameter& parameter = program.kernel().parameters[k];
    const ArgumentFacts& facts = target.arguments[k];
    for (unsigned axis = 0; axis < parameter.axes(); ++axis)
      is_even[parameter.extent(axis)] = facts.is_unit(parameter, axis) && facts.extent_zeros > 0;
  }
  const Definitions definitions(program);
  bool has_folded = false;
  Rewriter(program).run([&](NodeId, Node& node) {
    const auto is_even_extent = [&](const Node& extent) {
      return extent.is(Op::variable) && is_even[extent.variable()] != 0 &&
             definitions.is_fixed(extent.variable());
    };
    const bool is_false = node.is(Op::equal) && is_even_extent(program[node.operands[0]]) &&
                          integer_value(program[node.operands[1]]) == 1;
    has_folded |= is_false;
    return is_false ? make_constant(program, types::boolean, 0)
                    : add_node(program, std::move(node));
  });
  return has_folded;
}

/// The index `id` in 64 bits, with no overflow in its sums and products of `int`s.
inline NodeId widened_index(Program& program, const Definitions& definitions, NodeId id,
                            int depth = 0) {
  constexpr int deepest = 8;
  const auto is_stable = [&](NodeId value) {
    bool result = true;
    for_each_operand(program, value, [&](NodeId part) {
      result &= program[part].is(Op::variable) ? definitions.is_fixed(program[part].variable())
                                               : program[part].effects == 0;
    });
    return result;
  };
  const Node node = program[id];
  const auto part = [&](NodeId value) {
    return widened_index(program, definitions, value, depth + 1);
  };
  if (depth < deepest && node.type->is_signed() && node.type->size >= 4) {
    if (node.is(Op::add) || node.is(Op::subtract) || node.is(Op::multiply))
      return make_operation(program, node.op, types::i64,
                            {part(node.operands[0]), part(node.operands[1])}, node.where);
    if (node.is(Op::cast) && program.type(node.operands[0]) == types::i32)
      return part(node.operands[0]);
    const NodeId value = node.is(Op::variable) ? definitions.fixed_value(node.variable()) : no_node;
    if (value != no_node && is_stable(value)) return part(value);
  }
  return make_cast(program, id, types::i64);
}

/// Needs nothing. Leaves corners such as `block_idx().x * 1024` right in arrays past 2^31 elements.
inline void widen_corners(Program& program) {
  const Definitions definitions(program);
  for_each_region(program, [&](Region& region) {
    for (Statement& statement : region) {
      if (statement.value == no_node || !is_tile_access(program[statement.value])) continue;
      Node access = program[statement.value];
      for (std::size_t axis = 0; axis < 3; ++axis) {
        NodeId& corner = access.operands[corner_operand(axis)];
        corner = widened_index(program, definitions, corner);
      }
      statement.value = add_node(program, std::move(access));
    }
  });
}

/// Needs nothing. Leaves no direct conversion of a byte to a float of 16 bits. Through `float` it
/// is exact too, and `Op::widen` then replaces a slow instruction.
inline void widen_bytes_to_floats(Program& program) {
  Rewriter(program).run([&](NodeId, Node& node) {
    if (node.is(Op::cast) && node.type->is_half_float()) {
      const Type& from = program.type(node.operands[0]);
      if (from.size == 1 && from.is_integer())
        node.operands[0] = make_cast(program, node.operands[0], types::f32);
    }
    return add_node(program, std::move(node));
  });
}

/// Needs a tile kernel as it was traced. Leaves no copies of tiles or of spans that it can do
/// without.
inline Program simplified(Program program, const Target& target) {
  assume_unit_strides(program, target);
  widen_corners(program);
  propagate(program);
  if (fold_unit_extent_tests(program, target)) propagate(program);
  prune(program);
  widen_bytes_to_floats(program);
  return program;
}

}  // namespace kiln::detail::untyped::tile_compiler
