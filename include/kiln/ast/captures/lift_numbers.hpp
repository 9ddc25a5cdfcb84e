// Which host numbers become arguments, in a lambda that runs again for each launch. A trace cannot
// tell a captured number from a literal, so it goes by what a constant would gain. Subscripts,
// bounds, null pointers, integer divisors and float ones that are powers of two start as constants.
// Other floats, pointers, and integers that are only data are arguments from the start.
#pragma once

#include <vector>

#include <kiln/ast/analysis/fact_graph.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/builder/limits.hpp>

namespace kiln::detail {

/// Whether the operation takes an argument as cheaply as it would a constant.
inline bool gains_nothing_from_constants(const Node& node) {
  constexpr Op plain[] = {
      Op::add,         Op::subtract,  Op::multiply, Op::negate,    Op::bit_and,     Op::bit_or,
      Op::bit_xor,     Op::bit_not,   Op::equal,    Op::not_equal, Op::logical_and, Op::logical_or,
      Op::logical_not, Op::select,    Op::min,      Op::max,       Op::cast,        Op::bit_cast,
      Op::from_bits,   Op::construct, Op::member,   Op::call,      Op::print};
  return node.is_atomic() || std::ranges::count(plain, node.op) != 0;
}

/// For each node, whether it is an integer that goes into an operation which gains from constants.
inline Table find_shaping_integers(const Program& program) {
  FactGraph shapes(program.nodes.size() + program.variables.size());
  const auto flow = [&](NodeId value, VariableId target) {
    shapes.link(vertex_of(program, target), value);
  };
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.is(Op::variable)) shapes.link(id, vertex_of(program, node.variable()));
    if (node.is(Op::call)) for_each_argument(program, node, flow);
    for (const NodeId& operand : node.operands) {
      if (program.type(operand).is_float() || program.type(operand).is_pointer()) continue;
      if (gains_nothing_from_constants(node) ||
          (node.is_shift() && &operand == &node.operands[0])) {
        shapes.link(id, operand);
      } else {
        shapes.start(operand);
      }
    }
  });
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.kind == Statement::Kind::for_loop) {
      for (const NodeId bound : {statement.value, statement.stop, statement.step})
        shapes.start(bound);
    } else if (statement.target != no_node && statement.value != no_node) {
      const Node& whole = whole_of(program, statement.target);
      if (whole.is(Op::variable)) flow(statement.value, whole.variable());
    }
  });
  return shapes.spread();
}

/// Whether dividing by the constant is the same as multiplying by another.
inline bool is_exact_divisor(const Node& node) {
  if (!node.is(Op::constant) || !node.type->is_float()) return false;
  const int exponent_bits = node.type->size == 8 ? 11 : 8;
  const std::uint64_t exponent = magnitude_bits(node) >> (64 - exponent_bits);
  return magnitude_bits(node) << exponent_bits == 0 && exponent > 0 &&
         exponent < (std::uint64_t{1} << exponent_bits) - 2;
}

/// Makes arguments of host numbers. One lifter serves all recorded programs with one `Fingerprint`,
/// since their nodes have the same ids.
class NumberLifter {
 public:
  explicit NumberLifter(const Program& first) : room_(room_in(first)) {
    const Table is_shaping = find_shaping_integers(first);
    Table is_divisor(first.nodes.size()), is_null(first.nodes.size());
    for (const Node& node : first.nodes) {
      if (node.is(Op::divide)) is_divisor[node.operands[1]] = 1;
      if (constant_address(first, node) == 0) is_null[node.operands[0]] = 1;
    }
    for_each_node(first, [&](NodeId id, const Node& node) {
      if (!node.is_host_number) return;
      const bool gains = node.type->is_float() ? is_divisor[id] != 0 && is_exact_divisor(node)
                                               : is_shaping[id] != 0 || is_null[id] != 0;
      if (gains || lifted_.size() >= most_from_the_start || !lift(id))
        constants_.push_back({id, node.bits()});
    });
  }

  /// One that lifts every number, in an order that does not depend on their values.
  static NumberLifter of_all(const Program& program) {
    NumberLifter lifter(room_in(program));
    for_each_node(program, [&](NodeId id, const Node& node) {
      if (node.is_host_number) lifter.lift(id);
    });
    return lifter;
  }

  /// The nodes whose values are the kernel's last arguments.
  const NodeIds& lifted() const { return lifted_; }

  /// Whether the kernel that `apply` gives is right for this program too.
  bool suits(const Program& program) const {
    return std::ranges::none_of(constants_,
                                [&](const Constant& each) { return each.differs(program); });
  }

  /// Lifts the constants that differ in `program`, so that the kernel suits it. With `lifts_all`,
  /// lifts the other constants too.
  void generalise(const Program& program, bool lifts_all) {
    std::erase_if(constants_,
                  [&](const Constant& each) { return each.differs(program) && lift(each.id); });
    if (lifts_all) std::erase_if(constants_, [&](const Constant& each) { return lift(each.id); });
    for (Constant& each : constants_) each.bits = program[each.id].bits();
  }

  /// Puts new parameters of the kernel in the place of the lifted numbers.
  void apply(Program& program) const {
    NodeIds pointers(program.nodes.size(), no_node);
    for_each_node(program, [&](NodeId id, const Node& node) {
      if (constant_address(program, node)) pointers[node.operands[0]] = id;
    });
    for (const NodeId number : lifted_) {
      Node& node = program.nodes[pointers[number] != no_node ? pointers[number] : number];
      Parameter parameter = make_parameter(program, *node.type);
      parameter.is_captured = true;
      program.kernel().parameters.push_back(parameter);
      node = {Op::variable, node.type, {}, VariableRef{parameter.first}};
    }
  }

 private:
  /// Each argument slows a launch a little, and NVRTC 12.0 takes only 4 KiB of them.
  static constexpr std::size_t most_from_the_start = 384;

  struct Constant {
    NodeId id;
    std::uint64_t bits;

    bool differs(const Program& program) const { return program[id].bits() != bits; }
  };

  explicit NumberLifter(std::size_t room) : room_(room) {}

  static std::size_t room_in(const Program& program) {
    return (TraceLimits::most_argument_bytes - TraceLimits::argument_bytes(program)) /
           sizeof(std::uint64_t);
  }

  bool lift(NodeId id) {
    if (lifted_.size() == room_) return false;
    lifted_.push_back(id);
    return true;
  }

  std::size_t room_;
  NodeIds lifted_;
  std::vector<Constant> constants_;
};

}  // namespace kiln::detail
