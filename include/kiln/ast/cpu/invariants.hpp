// Values that are computed once, ahead of a loop.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include <kiln/ast/analysis/intervals.hpp>
#include <kiln/ast/maker.hpp>

namespace kiln::detail {

/// Declares values in `out`, with value numbering: equal values get one variable. It also keeps the
/// bounds of each integer.
class Invariants {
 public:
  Invariants(const Maker& maker, const Intervals& intervals, Region& out)
      : make_(maker), intervals_(intervals), out_(out) {}

  /// Returns what stands for the node. Its operands must be results of this class.
  NodeId compute(Node node) {
    Program& program = make_.program;
    std::vector<std::uint64_t> key{static_cast<std::uint64_t>(node.op), node.type->id,
                                   detail_of(node)};
    key.insert(key.end(), node.operands.begin(), node.operands.end());
    if (const auto known = names_.find(key); known != names_.end()) return known->second;
    const bool is_leaf = node.operands.empty();
    const Interval bounds = find_bounds(node);
    const bool is_number = !is_leaf && bounds.low == bounds.high && bounds.fits(types::i64);
    NodeId id = is_number ? make_.integer(static_cast<std::int64_t>(bounds.low), *node.type)
                          : fold(program, node);
    if (is_leaf) {
      bounds_[id] = bounds;
    } else if (program[id].operands.empty()) {
      id = compute(program[id]);
    } else if (!is_in_memory(program, id) && program.type(id).size <= sizeof(Index)) {
      id = name(id, bounds);
    }
    return names_[key] = id;
  }

  /// Declares a variable for any expression, whose value is certain to be within `bounds`.
  NodeId name(NodeId value, Interval bounds) {
    const NodeId id = make_.declare(out_, value);
    const Node& node = make_.program[id];
    bounds_[id] = bounds;
    return names_[{static_cast<std::uint64_t>(node.op), node.type->id, detail_of(node)}] = id;
  }

  NodeId number(std::int64_t value) {
    return compute(make_.program[make_.integer(value, types::i64)]);
  }
  NodeId truth(bool holds) { return compute(make_.program[make_.truth(holds)]); }
  NodeId apply(Op op, NodeId a, NodeId b) {
    return compute({op, &result_type(op, make_.program.type(a), make_.program.type(b)), {a, b}});
  }
  NodeId negative(NodeId a) { return compute({Op::negate, &types::i64, {a}}); }
  NodeId negation(NodeId test) { return compute({Op::logical_not, &types::boolean, {test}}); }
  NodeId widened(NodeId a) { return compute({Op::cast, &types::i64, {a}}); }
  NodeId select(NodeId test, NodeId a, NodeId b) {
    return a == b ? a : compute({Op::select, &make_.program.type(a), {test, a, b}});
  }

  Interval bounds(NodeId id) const {
    const auto known = bounds_.find(id);
    return known != bounds_.end() ? known->second : Interval::of(make_.program.type(id));
  }

 private:
  static std::uint64_t detail_of(const Node& node) {
    if (node.is(Op::constant)) return node.bits();
    if (node.is(Op::variable)) return node.variable();
    return node.is(Op::member) ? node.get<FieldIndex>().field : 0;
  }

  Interval find_bounds(const Node& node) const {
    const Interval all = Interval::of(*node.type);
    if (!node.type->is_integer()) return all;
    if (node.is(Op::constant))
      return {constant_as<Interval::Bound>(node), constant_as<Interval::Bound>(node)};
    if (node.is(Op::variable)) return intervals_.of_variable(node.variable());
    std::array<Interval, 3> operands;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      const Type& type = make_.program.type(node.operands[k]);
      if (k == operands.size() || (!type.is_integer() && !type.is_bool())) return all;
      operands[k] = bounds(node.operands[k]);
    }
    const Interval exact = operation_interval(node, operands);
    return exact.is_within(all) ? exact : all;
  }

  const Maker& make_;
  const Intervals& intervals_;
  Region& out_;
  std::map<std::vector<std::uint64_t>, NodeId> names_;
  std::unordered_map<NodeId, Interval> bounds_;
};

}  // namespace kiln::detail
