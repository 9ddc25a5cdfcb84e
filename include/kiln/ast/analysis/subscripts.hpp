// Bounds that follow backwards from an index being inside its array. `x[i * n + j]` may be computed
// in 32 bits, though nothing else says that `i * n` fits.
#pragma once

#include <vector>

#include <kiln/ast/analysis/intervals.hpp>

namespace kiln::detail {

/// For the sums, differences and products that go into subscripts of rank 1, and into nothing else.
/// One that is never used may overflow, as an `int` index does in CUDA. NVRTC then gives it an
/// arbitrary value, and leaves the rest of the kernel alone.
class SubscriptBounds {
 public:
  SubscriptBounds(const Program& program, const Intervals& intervals)
      : program_(program),
        intervals_(intervals),
        wanted_(program.nodes.size(), Interval::none()),
        fits_(program.nodes.size()) {
    for_each_statement(program, [&](const Statement& statement) {
      const bool only_names =
          statement.kind == Statement::Kind::declare && has_earlier_value(statement.target);
      for (const NodeId operand : operands_of(statement)) {
        if (operand != no_node && !only_names) wanted_[operand] = anything;
      }
    });

    for_each_node(program, [&](NodeId id, const Node& node) {
      // It may have effects, even if nothing uses its name.
      if (!computes(node) && !node.is(Op::variable)) wanted_[id] = anything;
      // The sweep would come to such a value before it knows all its uses.
      if (node.is(Op::variable) && value_of(node) != no_node && value_of(node) > id)
        wanted_[value_of(node)] = anything;
    });
    for (auto id = static_cast<NodeId>(wanted_.size()); id-- > 0;) {
      if (!wanted_[id].is_empty()) pass_on(id, program[id]);
    }
  }

  /// Whether the node and its operands fit an `int` wherever its value matters.
  bool fits(NodeId id) const { return fits_[id] != 0; }

 private:
  static constexpr Interval anything{-HUGE_VALL, HUGE_VALL};

  static bool computes(const Node& node) {
    return node.type->is_integer() && (node.is(Op::cast) || node.is(Op::add) ||
                                       node.is(Op::subtract) || node.is(Op::multiply));
  }

  NodeId value_of(const Node& variable) const {
    return program_.variables[variable.variable()].name.empty()
               ? intervals_.definitions().fixed_value(variable.variable())
               : no_node;
  }

  bool has_earlier_value(NodeId id) const {
    const NodeId value = program_[id].is(Op::variable) ? value_of(program_[id]) : no_node;
    return value != no_node && value < id;
  }

  void want(NodeId id, Interval bounds) { wanted_[id] = wanted_[id] | bounds; }

  void pass_on(NodeId id, const Node& node) {
    const NodeIds& operands = node.operands;
    if (has_earlier_value(id)) return want(value_of(node), wanted_[id]);
    const Interval own = wanted_[id] & intervals_[id];
    const bool is_bounded = computes(node) && wanted_[id].fits(types::i32) && !own.is_empty() &&
                            node.type->size == 8 && node.type->is_signed();
    if (is_bounded && operands.size() == 2) return pass_on_arithmetic(id, node, own);
    for (std::size_t k = 0; k < operands.size(); ++k)
      want(operands[k], k == 1 && node.is(Op::element) ? subscript(node) : anything);
  }

  void pass_on_arithmetic(NodeId id, const Node& node, Interval own) {
    const Interval a = intervals_[node.operands[0]], b = intervals_[node.operands[1]];
    // A factor is no greater than its product, unless the other is 0, and then it does not matter.
    const Interval factor{-own.magnitude(), own.magnitude()};
    const Interval left = a & (node.is(Op::add)        ? own - b
                               : node.is(Op::subtract) ? own + b
                                                       : factor);
    const Interval right = b & (node.is(Op::add)        ? own - a
                                : node.is(Op::subtract) ? a - own
                                                        : factor);
    fits_[id] = !left.is_empty() && !right.is_empty() && (left | right).fits(types::i32);
    want(node.operands[0], fits(id) ? left : anything);
    want(node.operands[1], fits(id) ? right : anything);
  }

  /// Programs that read a halo just outside a view work on a GPU, so this leaves them much room.
  Interval subscript(const Node& element) const {
    constexpr Interval::Bound longest = most_extent(Variant::fast);
    const Interval extent = intervals_[element.operands[2]];
    return element.is_flat_element() && extent.is_within({0, longest}) ? Interval{-longest, longest}
                                                                       : anything;
  }

  const Program& program_;
  const Intervals& intervals_;
  std::vector<Interval> wanted_;
  Table fits_;
};

}  // namespace kiln::detail
