// Bounds on an integer, and what each operation makes of its operands' bounds.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include <kiln/ast/build.hpp>

namespace kiln::detail {

struct Interval {
  /// Holds every 64-bit integer. Only what fits no type is ever rounded.
  using Bound = long double;
  static_assert(std::numeric_limits<Bound>::digits >= 64);

  Bound low = 0;
  Bound high = 0;

  static Interval of(const Type& type) {
    if (type.is_bool()) return {0, 1};
    if (!type.is_integer()) return {-HUGE_VALL, HUGE_VALL};
    const auto half = static_cast<Bound>(std::uint64_t{1} << (type.bits() - 1));
    return type.is_signed() ? Interval{-half, half - 1} : Interval{0, 2 * half - 1};
  }

  /// What adds nothing to a union.
  static Interval none() { return {HUGE_VALL, -HUGE_VALL}; }

  bool is_empty() const { return low > high; }
  bool is_within(Interval other) const { return low >= other.low && high <= other.high; }
  bool fits(const Type& type) const { return type.is_integer() && is_within(of(type)); }
  Bound magnitude() const { return std::max(-low, high); }

  friend Interval operator+(Interval a, Interval b) { return {a.low + b.low, a.high + b.high}; }
  friend Interval operator-(Interval a, Interval b) { return {a.low - b.high, a.high - b.low}; }
  friend Interval operator*(Interval a, Interval b) {
    const auto [low, high] =
        std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    return {low, high};
  }
  friend Interval operator|(Interval a, Interval b) {
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
  friend Interval operator&(Interval a, Interval b) {
    return {std::max(a.low, b.low), std::min(a.high, b.high)};
  }
};

/// Of a quotient that is rounded as `division` rounds it. A divisor of 0 gives 0.
inline Interval quotient_interval(Op division, Interval a, Interval b) {
  if (b.low < 0) return {-a.magnitude(), a.magnitude()};
  const Interval::Bound least = std::max<Interval::Bound>(b.low, 1);
  const auto divided = [&](Interval::Bound x) {
    const Interval::Bound rest = std::fmod(x, least), whole = (x - rest) / least;
    return whole + (division == Op::ceil_div && rest > 0 ? 1 : 0) -
           (division == Op::floor_div && rest < 0 ? 1 : 0);
  };
  return Interval{divided(a.low), divided(a.high)} |
         (b.low == b.high && b.low > 0 ? Interval::none() : Interval{});
}

inline Interval position_interval(const Program& program, const Node& node) {
  const auto most_blocks = [&]() -> Interval::Bound {
    return node.get<Axis>().number == 0 ? largest_grid.x : largest_grid.y;
  };
  const auto least_threads = [&]() -> Interval::Bound {
    return node.get<Axis>().number == 0 && program.blocks != BlockShape::any ? warp_size : 1;
  };
  const auto most_threads = static_cast<Interval::Bound>(program.most_threads);
  switch (node.op) {
    case Op::lane_id: return {0, warp_size - 1};
    case Op::thread_rank:
    case Op::thread_idx: return {0, 1023};
    case Op::block_threads: return {1, most_block_threads};
    case Op::block_dim: return {least_threads(), most_block_threads};
    case Op::block_idx: return {0, most_blocks() - 1};
    case Op::grid_dim: return {1, most_blocks()};
    case Op::narrow_global_id:
    case Op::global_id: return {0, most_threads - 1};
    case Op::narrow_global_size:
    case Op::global_size: return {least_threads(), most_threads};
    case Op::dynamic_shared_bytes: return {0, INT32_MAX};
    default: return Interval::of(*node.type);
  }
}

/// The exact result of an operation on integers, as if it could not wrap.
inline Interval operation_interval(const Node& node, std::span<const Interval, 3> operands) {
  using Bound = Interval::Bound;
  const Interval unknown = Interval::of(*node.type), a = operands[0], b = operands[1],
                 c = operands[2];
  const bool is_valid_count = b.low >= 0 && b.high < node.type->bits();
  const auto power = [](Bound count) { return std::ldexp(Bound{1}, static_cast<int>(count)); };
  switch (node.op) {
    case Op::cast: return a;
    case Op::negate: return Interval{} - a;
    case Op::abs: return {0, a.magnitude()};
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::select: return b | c;
    case Op::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::clamp: return b | c;
    case Op::divide:
    case Op::floor_div:
    case Op::ceil_div: return quotient_interval(node.op, a, b);
    case Op::modulo: {
      const Bound most = std::max<Bound>(b.magnitude() - 1, 0);
      return (a | Interval{}) & Interval{-most, most};
    }
    case Op::floor_mod:
      return Interval{b.low + 1, b.low + 1} | Interval{b.high - 1, b.high - 1} | Interval{};
    case Op::shift_left:
      return is_valid_count ? a * Interval{power(b.low), power(b.high)} : unknown;
    case Op::shift_right: {
      if (is_valid_count && a.low >= 0)
        return {std::floor(a.low / power(b.high)), std::floor(a.high / power(b.low))};
      const Bound least = is_valid_count ? power(b.low) : 1;
      return Interval{std::floor(a.low / least), std::floor(a.high / least)} | Interval{};
    }
    case Op::bit_and:
      if (a.low < 0 && b.low < 0) return unknown;
      return {0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
    case Op::bit_or:
    case Op::bit_xor:
      if (a.low < 0 || b.low < 0) return unknown;
      return {0, power(std::bit_width(static_cast<std::uint64_t>((a | b).high))) - 1};
    case Op::popc:
    case Op::clz:
    case Op::ffs: return {0, 64};
    default: return unknown;
  }
}

}  // namespace kiln::detail
