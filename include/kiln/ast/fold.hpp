// Integer arithmetic that can be done now. Floating-point arithmetic is left to the compiler.
#pragma once

#include <optional>
#include <utility>

#include <kiln/ast/build.hpp>

namespace kiln::detail {

/// The result for two integer constants, which have the same type.
inline std::optional<std::uint64_t> evaluate(Op op, const Node& left, const Node& right) {
  const std::uint64_t a = left.bits();
  const std::uint64_t b = right.bits();
  const auto signed_a = static_cast<std::int64_t>(a);
  const auto signed_b = static_cast<std::int64_t>(b);
  const bool less = left.type->is_signed() ? signed_a < signed_b : a < b;
  const bool divides_plainly = signed_a >= 0 && signed_b > 0;
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return divides_plainly ? std::optional(a / b) : std::nullopt;
    case Op::modulo: return divides_plainly ? std::optional(a % b) : std::nullopt;
    case Op::bit_and: return a & b;
    case Op::min: return less ? a : b;
    case Op::max: return less ? b : a;
    case Op::less: return less;
    case Op::less_equal: return less || a == b;
    case Op::greater: return !less && a != b;
    case Op::greater_equal: return !less;
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    default: return std::nullopt;
  }
}

/// Identities of an integer operation with one constant operand, or `no_node`.
inline NodeId fold_identity(const Program& program, const Node& node) {
  const NodeId left = node.operands[0];
  const NodeId right = node.operands[1];
  const auto is = [&](NodeId id, std::int64_t value) {
    return integer_value(program[id]) == value;
  };
  switch (node.op) {
    case Op::add: return is(right, 0) ? left : is(left, 0) ? right : no_node;
    case Op::subtract: return is(right, 0) ? left : no_node;
    case Op::multiply: return is(right, 1) ? left : is(left, 1) ? right : no_node;
    case Op::divide: return is(right, 1) ? left : no_node;
    case Op::logical_and: return is(left, 0) || is(right, 1) ? left : is(left, 1) ? right : no_node;
    case Op::logical_or: return is(left, 1) || is(right, 0) ? left : is(left, 0) ? right : no_node;
    default: return no_node;
  }
}

inline NodeId fold(Program& program, Node& node);

/// `(&p[a])[b]` is `p[a + b]`, and `&p[0]` is `p`.
inline NodeId fold_address(Program& program, Node& node) {
  const Node& first = program[node.operands[0]];
  if (node.is(Op::address)) {
    const bool is_start = first.is(Op::index) && integer_value(program[first.operands[1]]) == 0;
    return is_start && program.type(first.operands[0]).is_pointer() ? first.operands[0] : no_node;
  }
  if (!first.is(Op::address) || !program[first.operands[0]].is(Op::index)) return no_node;
  const NodeIds inner = program[first.operands[0]].operands;
  const Type& type = program.type(inner[1]);  // Narrow only if all offsets from `p` are small.
  Node sum{Op::add,
           &type,
           {make_cast(program, inner[1], type), make_cast(program, node.operands[1], type)}};
  node.operands = {inner[0], fold(program, sum)};
  return no_node;
}

/// Adds `node`, or something simpler with the same value.
inline NodeId fold(Program& program, Node& node) {
  if (node.operands.empty()) return add_node(program, std::move(node));
  if (node.is(Op::cast)) return make_cast(program, node.operands[0], *node.type);

  const auto first = integer_value(program[node.operands[0]]);
  if (first && node.is(Op::select)) return node.operands[*first != 0 ? 1 : 2];
  if (first && node.is(Op::logical_not))
    return make_constant(program, *node.type, *first == 0 ? 1 : 0);
  if (first && node.is(Op::negate)) {
    return make_constant(program, *node.type, 0 - static_cast<std::uint64_t>(*first));
  }

  NodeId simpler = no_node;
  if (node.is(Op::address) || node.is(Op::index)) {
    simpler = fold_address(program, node);
  } else if (node.operands.size() == 2 && (node.type->is_integer() || node.type->is_bool())) {
    const Node& right = program[node.operands[1]];
    if (first && integer_value(right)) {
      if (const auto bits = evaluate(node.op, program[node.operands[0]], right)) {
        return make_constant(program, *node.type, *bits);
      }
    }
    simpler = fold_identity(program, node);
  }
  return simpler != no_node ? simpler : add_node(program, std::move(node));
}

}  // namespace kiln::detail
