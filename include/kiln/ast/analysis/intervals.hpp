// Bounds on the values of integer expressions. They let passes leave out guards that cannot fire.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <kiln/ast/analysis/definitions.hpp>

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

  bool fits(const Type& type) const {
    const Interval all = of(type);
    return type.is_integer() && low >= all.low && high <= all.high;
  }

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
};

class Intervals {
 public:
  explicit Intervals(const Program& program)
      : program_(program), definitions_(program), intervals_(program.nodes.size()) {
    for (NodeId id = 0; id < intervals_.size(); ++id) {
      const Type& type = program.type(id);
      const Interval exact = type.is_integer() ? derive(id) : Interval::of(type);
      intervals_[id] = exact.fits(type) ? exact : Interval::of(type);
    }
  }

  /// For the nodes that the program had when this was made.
  Interval operator[](NodeId id) const { return intervals_[id]; }

 private:
  using Bound = Interval::Bound;

  Interval derive(NodeId id) const {
    const Node& node = program_[id];
    const Interval unknown = Interval::of(*node.type);
    const auto operand = [&](std::size_t k) { return intervals_[node.operands[k]]; };
    for (const NodeId child : node.operands) {
      if (!program_.type(child).is_arithmetic()) return unknown;
    }
    if (node.is(Category::position)) return of_position(node);
    switch (node.op) {
      case Op::constant: return {constant_as<Bound>(node), constant_as<Bound>(node)};
      case Op::variable: return of_variable(id);
      case Op::cast: return operand(0);
      case Op::add: return operand(0) + operand(1);
      case Op::subtract: return operand(0) - operand(1);
      case Op::multiply: return operand(0) * operand(1);
      case Op::select: return operand(1) | operand(2);
      case Op::min:
        return {std::min(operand(0).low, operand(1).low),
                std::min(operand(0).high, operand(1).high)};
      case Op::max:
        return {std::max(operand(0).low, operand(1).low),
                std::max(operand(0).high, operand(1).high)};
      case Op::shift_right: return operand(0) | Interval{};
      case Op::divide: return operand(1).low >= 0 ? operand(0) | Interval{} : unknown;
      case Op::modulo:
        if (operand(0).low < 0 || operand(1).low < 1) return unknown;
        return {0, operand(1).high - 1};
      case Op::bit_and: return operand(1).low >= 0 ? Interval{0, operand(1).high} : unknown;
      default: return unknown;
    }
  }

  Interval of_variable(NodeId id) const {
    const VariableId variable = program_[id].variable();
    if (const NodeId value = definitions_.fixed_value(variable); value < id)
      return intervals_[value];
    if (const auto [start, stop, step] = definitions_.bounds(variable); start < id && stop < id)
      return intervals_[start] | intervals_[stop];
    const Interval all = Interval::of(program_.type(id));
    constexpr Bound longest_axis = 0x1p60;
    if (program_.variables[variable].is_extent) return {0, std::min(all.high, longest_axis)};
    return all;
  }

  static Interval of_position(const Node& node) {
    const auto most_blocks = [&]() -> Bound {
      return node.get<Axis>().number == 0 ? INT32_MAX : 65535;
    };
    switch (node.op) {
      case Op::thread_idx: return {0, 1023};
      case Op::block_dim: return {1, 1024};
      case Op::block_idx: return {0, most_blocks() - 1};
      case Op::grid_dim: return {1, most_blocks()};
      case Op::global_id: return {0, 0x1p41};
      case Op::global_size: return {1, 0x1p41};
      case Op::narrow_global_id: return {0, most_narrow_threads - 1};
      case Op::narrow_global_size: return {1, most_narrow_threads};
      default: return Interval::of(*node.type);
    }
  }

  const Program& program_;
  Definitions definitions_;
  std::vector<Interval> intervals_;
};

}  // namespace kiln::detail
