// Gives one meaning, on both devices, to arithmetic that C++ leaves undefined: division by zero,
// shifts that are too long, and floats that no integer can hold.
#pragma once

#include <kiln/ast/analysis/intervals.hpp>
#include <kiln/core/error.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

inline void guard_division(Program& program, Node& node, Interval divisor, const Modes& modes) {
  const bool is_integer = node.type->is_integer() || node.type->is_wide_integer();
  const Node& operand = program[node.operands.back()];
  const Type& divisor_type = *operand.type;
  const bool is_nonzero_constant = operand.is(Op::constant) && magnitude_bits(operand) != 0;
  const bool is_approximate = modes.fast_math && *node.type == types::f32;
  const bool is_checked =
      is_integer ? modes.checks : modes.debug && node.type->is_scalar() && !is_approximate;
  if (is_checked && !is_nonzero_constant && divisor.low <= 0) {
    const char* message =
        is_integer ? "integer division by zero" : "floating-point division by zero";
    const NodeId site = make_site(program, {node.where, message, false, raise_as<DivisionError>});
    node.operands.back() = make_operation(program, Op::checked_divisor, divisor_type,
                                          {node.operands.back(), site}, node.where);
  }
  if (is_integer && (node.is(Op::divide) || node.is(Op::modulo)) && divisor.low <= 0 &&
      divisor.high >= -1) {
    node.become(node.is(Op::divide) ? Op::safe_divide : Op::safe_modulo);
  }
}

/// A division of numbers that are not negative needs no correction for their signs.
inline NodeId divide_naturals(Program& program, Node& node) {
  const Type &type = *node.type, &natural = types::integer(type.size, false);
  const auto divisor =
      static_cast<std::uint64_t>(integer_value(program[node.operands[1]]).value_or(0));
  if (std::has_single_bit(divisor)) {
    return node.is(Op::divide)
               ? make_operation(program, Op::shift_right, type,
                                {node.operands[0],
                                 make_integer(program, types::i32, std::countr_zero(divisor))})
               : make_operation(program, Op::bit_and, type,
                                {node.operands[0], make_constant(program, type, divisor - 1)});
  }
  for (NodeId& operand : node.operands) operand = make_cast(program, operand, natural);
  node.type = &natural;
  return make_cast(program, add_node(program, std::move(node)), type);
}

inline void guard_shift(Program& program, Node& node, Interval count) {
  if (count.low >= 0 && count.high < node.type->bits()) return;
  const Type& type = program.type(node.operands[1]);
  const NodeId mask = make_integer(program, type, node.type->bits() - 1);
  node.operands[1] = make_operation(program, Op::bit_and, type, {node.operands[1], mask});
}

/// Needs constants to be propagated, or it guards more than it must.
/// Leaves no division, shift or cast of a float that C++ leaves undefined.
inline void guard_arithmetic(Program& program, const Modes& modes) {
  const Intervals intervals(program);
  NodeIds first_operands(program.nodes.size()), last_operands(program.nodes.size());
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.operands.empty()) return;
    first_operands[id] = node.operands.front();
    last_operands[id] = node.operands.back();
  });
  Rewriter(program).run([&](NodeId id, Node& node) {
    const Interval last = intervals[last_operands[id]];
    if (node.is(Category::division)) {
      const Op division = node.op;
      guard_division(program, node, last, modes);
      if ((division == Op::divide || division == Op::modulo) && node.type->is_integer() &&
          node.type->is_signed() && last.low >= 0 && !modes.debug) {
        const Interval first = intervals[first_operands[id]];
        if (first.low >= 0) return divide_naturals(program, node);
        // An `int` plus an extent needs 33 bits, as in `(cell + n) % n`, but its magnitude only 32.
        if (node.type->size == 8 && (first | last).magnitude() <= UINT32_MAX &&
            last.low != last.high)
          node.become(division == Op::divide ? Op::narrow_divide : Op::narrow_modulo);
      }
    } else if (node.is_shift()) {
      guard_shift(program, node, last);
    } else if (node.is(Op::cast) && program.type(node.operands[0]).is_float()) {
      if (node.type->is_integer()) node.become(Op::to_integer);
      if (node.type->is_wide_integer()) node.become(Op::to_wide_integer);
    }
    return add_node(program, std::move(node));
  });
}

}  // namespace kiln::detail
