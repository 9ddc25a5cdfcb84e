// Gives one meaning, on both devices, to arithmetic that C++ leaves undefined: division by zero,
// shifts that are too long, and floats that no integer can hold.
#pragma once

#include <kiln/ast/analysis/intervals.hpp>
#include <kiln/ast/error_channel.hpp>
#include <kiln/core/error.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {
namespace ops {

// These divide in any case. NVRTC's time grows exponentially with divisions that sit in branches on
// the same divisors.
inline constexpr Snippet quotient_snippet{"quotient", R"(
template <class T> __device__ inline T kiln_divide(T a, T b) {
  const bool negates = (T(-1) < 0) & (b == T(-1));
  const T quotient = a / ((b == 0) | negates ? T(1) : b);
  return b == 0 ? T(0) : negates ? T(0ull - a) : quotient;
}
)"};
inline constexpr Snippet rest_snippet{"rest", R"(
template <class T> __device__ inline T kiln_remainder(T a, T b) {
  return a % ((b == 0) | ((T(-1) < 0) & (b == T(-1))) ? T(1) : b);
}
)"};
inline constexpr Operation quotient{
    .name = "divide", .spelling = "kiln_divide($*)", .needs = &quotient_snippet};
inline constexpr Operation rest{
    .name = "remainder", .spelling = "kiln_remainder($*)", .needs = &rest_snippet};

inline constexpr Snippet divisor_snippet{"divisor",
                                         R"(
template <class T> __device__ inline T kiln_nonzero(T divisor, int site, const kiln_ErrorChannel& errors) {
  kiln_require(divisor != 0, site, 0, 0, errors);
  return divisor;
}
)",
                                         {},
                                         {&require_snippet}};
inline constexpr Operation checked_divisor{.name = "checked_divisor",
                                           .spelling = "kiln_nonzero($*, kiln_errors)",
                                           .effects = effect::reads | effect::raises,
                                           .needs = &divisor_snippet};

// The GPU's conversions saturate, but only those from float to 32 bits turn NaN into 0. Narrow
// types are clamped as floats.
inline constexpr Snippet saturate_snippet{"saturate", R"(
template <class To, class From> __device__ inline To kiln_to_integer(From x) {
  constexpr bool is_signed = To(-1) < 0;
  constexpr From high = ~0ull >> (64 - 8 * sizeof(To) + is_signed), low = is_signed ? -high - 1 : 0;
  if constexpr (sizeof(To) == 8 && sizeof(From) == 8) return x != x ? 0 : is_signed ? __double2ll_rz(x) : __double2ull_rz(x);
  else if constexpr (sizeof(To) == 8) return x != x ? 0 : is_signed ? __float2ll_rz(x) : __float2ull_rz(x);
  else if constexpr (sizeof(To) < 4) return kiln_to_integer<int>(x < low ? low : x > high ? high : x);
  else if constexpr (sizeof(From) == 8) return x != x ? 0 : is_signed ? __double2int_rz(x) : __double2uint_rz(x);
  else return is_signed ? __float2int_rz(x) : __float2uint_rz(x);
}
)",
                                          R"(
template <class To, class From> inline To kiln_to_integer(From x) {
  constexpr To high = To(~0ull >> (64 - 8 * sizeof(To) + (To(-1) < 0))), low = To(~high);
  return x != x ? 0 : x <= From(low) ? low : x >= From(high) ? high : To(x);
}
)"};
inline constexpr Operation to_integer{
    .name = "to_integer", .spelling = "kiln_to_integer<$T>($0)", .needs = &saturate_snippet};

}  // namespace ops

inline void guard_division(Program& program, Node& node, Interval divisor, const Modes& modes) {
  const bool is_integer = node.type->is_integer();
  const Node& operand = program[node.operands.back()];
  const Type& divisor_type = *operand.type;
  const bool is_nonzero_constant = operand.is(Code::constant) && magnitude_bits(operand) != 0;
  const bool is_approximate = modes.fast_math && *node.type == types::f32;
  const bool is_checked =
      is_integer ? modes.checks : modes.debug && node.type->is_scalar() && !is_approximate;
  if (is_checked && !is_nonzero_constant && divisor.low <= 0) {
    const char* message =
        is_integer ? "integer division by zero" : "floating-point division by zero";
    const NodeId site = make_site(program, {node.where, message, false, raise_as<DivisionError>});
    node.operands.back() = make_operation(program, ops::checked_divisor, divisor_type,
                                          {node.operands.back(), site}, node.where);
  }
  if (is_integer && !node.is(Code::rounded_divide) && divisor.low <= 0 && divisor.high >= -1) {
    node.operation = node.is(Code::divide) ? &ops::quotient : &ops::rest;
  }
}

inline void guard_shift(Program& program, Node& node, Interval count) {
  if (count.low >= 0 && count.high < node.type->bits()) return;
  const Type& type = program.type(node.operands[1]);
  const NodeId mask = make_integer(program, type, node.type->bits() - 1);
  node.operands[1] = make_operation(program, ops::bit_and, type, {node.operands[1], mask});
}

inline void guard_arithmetic(Program& program, const Modes& modes) {
  const Intervals intervals(program);
  NodeIds last_operands(program.nodes.size());
  for (NodeId id = 0; id < last_operands.size(); ++id) {
    if (!program[id].operands.empty()) last_operands[id] = program[id].operands.back();
  }
  Rewriter(program).run([&](NodeId id, Node& node) {
    const Interval last = intervals[last_operands[id]];
    if (is_division(node)) {
      guard_division(program, node, last, modes);
    } else if (node.is(Code::shift_left) || node.is(Code::shift_right)) {
      guard_shift(program, node, last);
    } else if (node.is(Code::cast) && node.type->is_integer() &&
               program.type(node.operands[0]).is_float()) {
      node.operation = &ops::to_integer;
    }
    return add_node(program, std::move(node));
  });
}

}  // namespace kiln::detail
