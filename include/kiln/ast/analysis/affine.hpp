// How integers and addresses change from one thread, or one iteration, to the next.
#pragma once

#include <cstdint>
#include <vector>

#include <kiln/ast/analysis/intervals.hpp>
#include <kiln/ast/analysis/pointers.hpp>

namespace kiln::detail {

/// What a value does when one index grows by 1.
struct Step {
  enum class Kind : std::uint8_t {
    constant,   ///< It grows by `size`, which may be 0.
    linear,     ///< It grows by some amount that does not depend on the index.
    irregular,  ///< It is some other function of the index.
    indirect    ///< It comes from memory or another thread, and nothing is known of it.
  };

  Kind kind = Kind::constant;
  std::int64_t size = 0;

  bool is_invariant() const { return kind == Kind::constant && size == 0; }
  bool is_affine() const { return kind <= Kind::linear; }
  /// Whether arithmetic leads from the index to the value.
  bool follows_index() const { return !is_invariant() && kind != Kind::indirect; }

  bool operator==(const Step&) const = default;
};

/// The step of each node. That of a place or a pointer is the step of its address, in elements.
/// Signed and 64-bit arithmetic is taken not to overflow.
class AffineSteps {
 public:
  /// `is_index` picks the nodes that are the index: a variable, or a thread's position.
  AffineSteps(const Program& program, bool views_are_disjoint, Callback<bool(const Node&)> is_index)
      : program_(program),
        views_are_disjoint_(views_are_disjoint),
        definitions_(program),
        intervals_(program),
        pointers_(program),
        steps_(program.nodes.size()) {
    for_each_node(program, [&](NodeId id, const Node& node) {
      steps_[id] = is_index(node) ? Step{Kind::constant, 1} : derive(id, node);
    });
  }

  Step operator[](NodeId id) const { return steps_[id]; }

 private:
  using Kind = Step::Kind;

  /// For a function of two values that is not affine.
  static Step mixed(Step a, Step b) {
    if (a.follows_index() || b.follows_index()) return {Kind::irregular};
    return a.is_invariant() ? b : a;
  }

  static Step sum(Step a, Step b) {
    if (!a.is_affine() || !b.is_affine()) return mixed(a, b);
    std::int64_t size = 0;
    const bool is_known = a.kind == Kind::constant && b.kind == Kind::constant &&
                          !__builtin_add_overflow(a.size, b.size, &size);
    return is_known ? Step{Kind::constant, size} : Step{Kind::linear};
  }

  static Step scaled(Step a, std::optional<std::int64_t> factor) {
    if (factor == 0) return {};
    if (a.is_invariant() || !a.is_affine()) return a;
    std::int64_t size = 0;
    const bool is_known =
        factor && a.kind == Kind::constant && !__builtin_mul_overflow(a.size, *factor, &size);
    return is_known ? Step{Kind::constant, size} : Step{Kind::linear};
  }

  Step product(NodeId a, NodeId b) const {
    if (steps_[a].is_invariant()) std::swap(a, b);
    return steps_[b].is_invariant() ? scaled(steps_[a], integer_value(program_[b]))
                                    : mixed(steps_[a], steps_[b]);
  }

  Step of_variable(NodeId id, VariableId variable) const {
    if (!definitions_.is_fixed(variable)) return {Kind::irregular};
    if (const NodeId value = definitions_.fixed_value(variable); value < id) return steps_[value];
    if (definitions_.is_argument(variable) || program_.variables[variable].is_array()) return {};
    const auto [start, stop, step] = definitions_.bounds(variable);
    if (start >= id || step >= id) return {Kind::indirect};
    return steps_[step].is_invariant() ? steps_[start] : mixed(steps_[start], steps_[step]);
  }

  Step derive(NodeId id, const Node& node) {
    const NodeIds& operands = node.operands;
    const Type& type = *node.type;
    if (node.is(Op::variable)) return of_variable(id, node.variable());
    if (node.is(Op::load)) {
      const Node& whole = whole_of(program_, operands[0]);
      const bool is_fixed =
          !whole.is(Op::variable) && pointers_.is_read_only(whole.operands[0], views_are_disjoint_);
      return is_fixed && steps_[operands[0]].is_invariant() ? Step{} : Step{Kind::indirect};
    }
    if (node.is(Op::address)) return steps_[operands[0]];
    if (node.is(Op::element) && !is_part(program_, node)) {
      Step step = steps_[operands[0]];
      for (std::size_t k = 1; k < operands.size(); k += 3)
        step = sum(step, product(operands[k], operands[k + 2]));
      return step;
    }
    if (node.is(Op::cast) && program_.type(operands[0]).is_integer() &&
        intervals_[operands[0]].fits(type))
      return steps_[operands[0]];
    if (type.is_signed() || type == types::u64) {
      switch (node.op) {
        case Op::add: return sum(steps_[operands[0]], steps_[operands[1]]);
        case Op::subtract: return sum(steps_[operands[0]], scaled(steps_[operands[1]], -1));
        case Op::negate: return scaled(steps_[operands[0]], -1);
        case Op::multiply: return product(operands[0], operands[1]);
        default: break;
      }
    }
    const Uniformity own = info(node.op).uniformity;
    const bool is_pure =
        node.effects == 0 && (own == Uniformity::operands || own == Uniformity::grid ||
                              std::holds_alternative<Axis>(node.attribute));
    Step step{is_pure ? Kind::constant : Kind::indirect};
    for (const NodeId operand : operands) step = mixed(step, steps_[operand]);
    return step;
  }

  const Program& program_;
  bool views_are_disjoint_;
  Definitions definitions_;
  Intervals intervals_;
  Pointers pointers_;
  std::vector<Step> steps_;
};

}  // namespace kiln::detail
