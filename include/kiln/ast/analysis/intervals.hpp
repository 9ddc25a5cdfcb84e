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
      : program_(program),
        definitions_(program),
        starts_(program.variables.size(), no_node),
        stops_(starts_),
        intervals_(program.nodes.size()) {
    for_each_statement(program, [&](const Statement& statement) {
      if (statement.kind != Statement::Kind::count) return;
      starts_[program[statement.target].variable()] = statement.value;
      stops_[program[statement.target].variable()] = statement.stop;
    });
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
    switch (node.operation->code) {
      case Code::constant: return {constant_as<Bound>(node), constant_as<Bound>(node)};
      case Code::variable: return of_variable(id);
      case Code::thread_position: return of_thread_position(node);
      case Code::global_position: return {node.payload < 3 ? 0.0 : 1.0, 0x1p41};
      case Code::cast: return operand(0);
      case Code::add: return operand(0) + operand(1);
      case Code::subtract: return operand(0) - operand(1);
      case Code::multiply: return operand(0) * operand(1);
      case Code::select: return operand(1) | operand(2);
      case Code::min:
        return {std::min(operand(0).low, operand(1).low),
                std::min(operand(0).high, operand(1).high)};
      case Code::max:
        return {std::max(operand(0).low, operand(1).low),
                std::max(operand(0).high, operand(1).high)};
      case Code::shift_right: return operand(0) | Interval{};
      case Code::divide: return operand(1).low >= 0 ? operand(0) | Interval{} : unknown;
      case Code::remainder:
        if (operand(0).low < 0 || operand(1).low < 1) return unknown;
        return {0, operand(1).high - 1};
      case Code::bit_and: return operand(1).low >= 0 ? Interval{0, operand(1).high} : unknown;
      default: return unknown;
    }
  }

  Interval of_variable(NodeId id) const {
    const VariableId variable = program_[id].variable();
    if (const NodeId value = definitions_.fixed_value(variable); value < id)
      return intervals_[value];
    if (starts_[variable] < id && stops_[variable] < id) {
      return intervals_[starts_[variable]] | intervals_[stops_[variable]];
    }
    const Interval all = Interval::of(program_.type(id));
    constexpr Bound longest_axis = 0x1p60;
    if (program_.variables[variable].is_extent) return {0, std::min(all.high, longest_axis)};
    return all;
  }

  /// See `ops::position_bounds`.
  static Interval of_thread_position(const Node& node) {
    return {static_cast<Bound>(node.payload >> 32), static_cast<Bound>(node.payload & 0xffffffff)};
  }

  const Program& program_;
  Definitions definitions_;
  NodeIds starts_, stops_;
  std::vector<Interval> intervals_;
};

}  // namespace kiln::detail
