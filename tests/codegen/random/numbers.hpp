// The scalar types and their arithmetic, as C++ and the manual define them. It uses nothing of
// kiln.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

namespace random_programs {

/// In the order of the usual arithmetic conversions.
enum class Type { boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 };
inline constexpr int type_count = 13;

// clang-format off
enum class Op {
  add, subtract, multiply, divide,
  remainder, bit_and, bit_or, bit_xor, shift_left, shift_right,
  less, less_equal, greater, greater_equal, equal, not_equal,
  min, max,
  negate, bit_not, logical_not, abs
};
// clang-format on

constexpr bool is_float(Type type) { return type >= Type::f16; }
constexpr bool is_signed(Type type) { return static_cast<int>(type) % 2 == 1; }  ///< Of an integer.
constexpr int size_of(Type type) {
  return std::array{1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8}[static_cast<std::size_t>(type)];
}

constexpr bool needs_integers(Op op) { return op >= Op::remainder && op <= Op::shift_right; }
constexpr bool is_shift(Op op) { return op == Op::shift_left || op == Op::shift_right; }
constexpr bool is_comparison(Op op) { return op >= Op::less && op <= Op::not_equal; }

constexpr Type promoted(Type type) { return std::max(type, Type::i32); }

/// The type that both operands of `op` are converted to.
constexpr Type operand_type(Op op, Type a, Type b) {
  if (is_shift(op)) return promoted(a);
  if (op >= Op::min && a == b) return a;
  if (a != b && is_float(a) && is_float(b)) return std::max({a, b, Type::f32});
  return promoted(std::max(a, b));
}

/// Holds every value of every type.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);
using Wide = __int128;

struct Number {
  Type type = Type::i32;
  Exact value = 0;

  Wide integer() const { return static_cast<Wide>(value); }

  /// All NaNs are alike, and the two zeros are not.
  friend bool operator==(const Number& a, const Number& b) {
    if (std::isnan(a.value)) return std::isnan(b.value);
    return a.value == b.value && std::signbit(a.value) == std::signbit(b.value);
  }
};

inline Wide greatest(Type type) {
  return (Wide{1} << (8 * size_of(type) - (is_signed(type) ? 1 : 0))) - 1;
}
inline Wide least(Type type) { return is_signed(type) ? -greatest(type) - 1 : 0; }

inline Number wrapped(Wide value, Type type) {
  const Wide mask = greatest(type) - least(type);
  return {type, static_cast<Exact>(((value - least(type)) & mask) + least(type))};
}

inline Number rounded(Exact value, Type type) {
  struct Format {
    int digits, max_exponent;
  };
  constexpr std::array<Format, 4> formats{{{11, 16}, {8, 128}, {24, 128}, {53, 1024}}};
  if (!std::isfinite(value)) return {type, value};
  const auto [digits, max_exponent] =
      formats[static_cast<std::size_t>(type) - static_cast<std::size_t>(Type::f16)];
  int exponent = 0;
  std::frexp(value, &exponent);
  const int last_digit = std::max(exponent, 3 - max_exponent) - digits;
  const Exact result = std::ldexp(std::nearbyint(std::ldexp(value, -last_digit)), last_digit);
  const bool overflows = std::abs(result) >= std::ldexp(Exact{1}, max_exponent);
  return {type, overflows ? std::copysign(std::numeric_limits<Exact>::infinity(), value) : result};
}

inline Number convert(Number from, Type to) {
  if (from.type == to) return from;
  if (to == Type::boolean) return {to, from.value != 0 ? 1.0L : 0.0L};
  if (is_float(to)) return rounded(from.value, to);
  if (!is_float(from.type)) return wrapped(from.integer(), to);
  if (std::isnan(from.value)) return {to, 0};
  const Exact nearest =
      std::clamp(from.value, static_cast<Exact>(least(to)), static_cast<Exact>(greatest(to)));
  return wrapped(static_cast<Wide>(nearest), to);
}

/// Empty where the result is undefined.
using Result = std::optional<Number>;

/// As an integer of the same size. The bits of a NaN differ between devices.
inline Result bits_of(Number from, Type to) {
  if (!is_float(from.type)) return wrapped(from.integer(), to);
  if (std::isnan(from.value)) return {};
  if (from.type == Type::f32)
    return wrapped(std::bit_cast<std::uint32_t>(static_cast<float>(from.value)), to);
  return wrapped(std::bit_cast<std::uint64_t>(static_cast<double>(from.value)), to);
}

inline Result unless_overflow(Wide value, Type type) {
  if (is_signed(type) && (value < least(type) || value > greatest(type))) return {};
  return wrapped(value, type);
}

inline Result compute_integers(Op op, Wide a, Wide b, Type type) {
  using Bits = unsigned __int128;
  const auto count = static_cast<int>(b & (8 * size_of(type) - 1));
  switch (op) {
    case Op::add: return unless_overflow(a + b, type);
    case Op::subtract: return unless_overflow(a - b, type);
    case Op::multiply: return unless_overflow(static_cast<Wide>(Bits(a) * Bits(b)), type);
    case Op::divide: return wrapped(b == 0 ? 0 : a / b, type);
    case Op::remainder: return wrapped(b == 0 ? 0 : a % b, type);
    case Op::bit_and: return wrapped(a & b, type);
    case Op::bit_or: return wrapped(a | b, type);
    case Op::bit_xor: return wrapped(a ^ b, type);
    case Op::shift_left: return wrapped(a << count, type);
    default: return wrapped(a >> count, type);
  }
}

/// A double has enough digits that rounding a second time changes nothing.
inline Number compute_reals(Op op, double a, double b, Type type) {
  switch (op) {
    case Op::add: return rounded(a + b, type);
    case Op::subtract: return rounded(a - b, type);
    case Op::multiply: return rounded(a * b, type);
    default: return rounded(a / b, type);
  }
}

inline bool compare(Op op, Exact a, Exact b) {
  switch (op) {
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::greater: return a > b;
    case Op::greater_equal: return a >= b;
    case Op::equal: return a == b;
    default: return a != b;
  }
}

inline Number extreme(Op op, Number a, Number b) {
  if (std::isnan(a.value) || std::isnan(b.value)) return std::isnan(a.value) ? b : a;
  const bool is_less = a.value == b.value ? std::signbit(a.value) : a.value < b.value;
  return is_less == (op == Op::min) ? a : b;
}

/// An inexact result gets an odd last bit, so that it rounds to 16 bits as the exact one would.
inline Exact compute_sticky(Op op, Exact a, Exact b) {
  if (op == Op::subtract) b = -b;
  const Exact result = op == Op::multiply ? a * b : op == Op::divide ? a / b : a + b;
  const Exact lost = op == Op::multiply          ? std::fma(a, b, -result)
                     : op == Op::divide          ? std::fma(-result, b, a) * b
                     : std::abs(a) < std::abs(b) ? a - (result - b)
                                                 : b - (result - a);
  if (lost == 0 || !std::isfinite(lost)) return result;
  const Exact other = std::nextafter(result, lost * std::numeric_limits<Exact>::infinity());
  return std::fmod(result / (other - result), 2) == 0 ? other : result;
}

inline Result clamped(Number x, Number low, Number high) {
  if (!(low.value <= high.value)) return {};
  return x.value < low.value ? low : high.value < x.value ? high : x;
}

inline Result compute(Op op, Number left, Number right) {
  const Type type = operand_type(op, left.type, right.type);
  const bool has_integer = !is_float(left.type) || !is_float(right.type);
  if (has_integer && (type == Type::f16 || type == Type::bf16) && op < Op::min) {
    if (!is_comparison(op)) return rounded(compute_sticky(op, left.value, right.value), type);
    return Number{Type::boolean, compare(op, left.value, right.value) ? 1.0L : 0.0L};
  }
  const Number a = convert(left, type);
  const Number b = convert(right, type);
  if (is_comparison(op)) return Number{Type::boolean, compare(op, a.value, b.value) ? 1.0L : 0.0L};
  if (op >= Op::min) return extreme(op, a, b);
  if (!is_float(type)) return compute_integers(op, a.integer(), b.integer(), type);
  return compute_reals(op, static_cast<double>(a.value), static_cast<double>(b.value), type);
}

inline Result compute(Op op, Number operand) {
  const Type type = promoted(operand.type);
  if (op == Op::logical_not) return Number{Type::boolean, operand.value == 0 ? 1.0L : 0.0L};
  if (op == Op::bit_not) return wrapped(~operand.integer(), type);
  if (op == Op::abs && !std::signbit(operand.value)) return convert(operand, type);
  return is_float(type) ? Number{type, -operand.value} : unless_overflow(-operand.integer(), type);
}

}  // namespace random_programs
