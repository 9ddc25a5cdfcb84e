// Writes the integers in a loop's body as linear functions of the number of the trip. Where that
// takes an assumption, such as that a sum does not wrap, the round's prologue gets it.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include <kiln/ast/analysis/intervals.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/cpu/prologue.hpp>
#include <kiln/ast/cpu/queries.hpp>
#include <kiln/ast/passes/lower_elements.hpp>

namespace kiln::detail {

/// The analyses that all loops of a program share.
struct LoopFacts {
  Intervals intervals;
  Pointers pointers;
  bool views_are_disjoint;
  const Modes& modes;
};

class LinearForms {
 public:
  using Use = Prologue::Use;
  enum class Shape : std::uint8_t { invariant, linear, other };

  /// The counter of `loop` is `start` in the round's first trip.
  LinearForms(const Program& program, LoopFacts& facts, Prologue& prologue, const Statement& loop,
              NodeId start)
      : program_(program),
        facts_(facts),
        prologue_(prologue),
        counter_(program[loop.target].variable()) {
    counter_form_ = {start, 0, prologue.number(*integer_value(program[loop.step]))};
    for_each_statement(loop.body, [&](const Statement& statement) {
      if (statement.target != no_node) note_write(statement.target);
      for_each_operand(program, statement, [&](NodeId id) {
        writes_unseen_ |= program[id].has(effect::side_effects) &&
                          !program[id].is(Category::inert) &&
                          !program[id].is(Category::requirement);
      });
    });
  }

  /// What a variable of the loop's body always holds, or else the node itself.
  NodeId resolved(NodeId id) const {
    while (program_[id].is(Op::variable) && written_.contains(program_[id].variable())) {
      const NodeId value = facts_.intervals.definitions().fixed_value(program_[id].variable());
      if (value == no_node) break;
      id = value;
    }
    return id;
  }

  /// Says that each fast trip evaluates the expression, so its loads may come before the round.
  void note_certain(NodeId id) {
    const Node& node = program_[id];
    if (node.is(Op::load)) certain_.insert(id);
    for (std::size_t k = 0; k < (is_lazy(node) ? 1 : node.operands.size()); ++k)
      note_certain(node.operands[k]);
  }

  Shape shape(NodeId id) {
    id = resolved(id);
    if (const auto known = shapes_.find(id); known != shapes_.end()) return known->second;
    const Shape found = find_shape(id);
    return shapes_[id] = found;
  }

  /// The value before the round, for a node whose shape is `invariant`.
  NodeId invariant(NodeId id) {
    id = resolved(id);
    if (const auto known = invariants_.find(id); known != invariants_.end()) return known->second;
    Node node = program_[id];
    const Node original = node;
    for (NodeId& operand : node.operands) operand = invariant(operand);
    for (std::size_t k = 1; node.is(Op::element) && k < node.operands.size(); k += 3) {
      assume_in_bounds(original, k / 3, no_node);
      node.operands[k + 1] = prologue_.number(unknown_extent);
    }
    return invariants_[id] = node.is(Op::load) ? prologue_.load(std::move(node))
                                               : prologue_.compute(std::move(node));
  }

  /// An invariant integer, in 64 bits.
  NodeId bound(NodeId id) { return prologue_.widened(invariant(id)); }

  /// The form of an invariant or linear integer. Trips in which its type would wrap become slow.
  Linear exact(NodeId id) {
    Linear form = linear(id);
    if (std::exchange(form.is_exact, true)) return form;
    const Interval all = Interval::of(program_.type(id));
    prologue_.at_least(form, prologue_.number(static_cast<std::int64_t>(all.low)), Use::needed);
    prologue_.at_most(form, prologue_.number(static_cast<std::int64_t>(all.high)), Use::needed);
    return form;
  }

  /// The form that has been made for a value, or null.
  const Linear* find(NodeId id) const {
    const auto known = forms_.find(resolved(id));
    return known != forms_.end() ? &known->second : nullptr;
  }

  const Modes& modes() const { return facts_.modes; }
  const Linear& counter() const { return counter_form_; }

  /// Whether the index along an axis of an element needs no check in the fast trips.
  bool assume_in_bounds(const Node& element, std::size_t axis, NodeId when) {
    if (!facts_.modes.bounds || !needs_check(program_, element, axis)) return true;
    const NodeId index = element.operands[1 + 3 * axis], extent = element.operands[2 + 3 * axis];
    const Interval known = facts_.intervals[index];
    const bool is_non_negative = known.low >= 0;
    if (is_non_negative && known.high < facts_.intervals[extent].low) return true;
    if (shape(index) == Shape::other || shape(extent) != Shape::invariant) return false;
    Linear form = exact(index);
    if (!is_non_negative) prologue_.at_least(form, prologue_.number(0), Use::needed, when);
    ++form.offset;
    prologue_.at_most(form, bound(extent), Use::needed, when);
    return true;
  }

  /// Whether the node compares a linear integer with an invariant one.
  bool is_linear_test(const Node& node) {
    if (info(node.op).typing != Typing::comparison) return false;
    const Type& type = program_.type(node.operands[0]);
    const Shape a = shape(node.operands[0]), b = shape(node.operands[1]);
    return type.is_integer() && type != types::u64 && program_.type(node.operands[1]) == type &&
           std::max(a, b) == Shape::linear && a != b;
  }

  /// Assumes that a test for which `is_linear_test` holds has this outcome.
  void assume(const Node& test, bool holds, Use use, NodeId when) {
    const bool is_left = shape(test.operands[0]) == Shape::linear;
    Linear form = exact(test.operands[is_left ? 0 : 1]);
    const NodeId limit = bound(test.operands[is_left ? 1 : 0]);
    if (test.is(holds ? Op::not_equal : Op::equal)) {
      const NodeId is_unit = prologue_.apply(Op::equal, form.step, prologue_.number(1));
      const NodeId has_zero_step = prologue_.apply(Op::equal, form.step, prologue_.number(0));
      const NodeId differs = prologue_.apply(Op::not_equal, prologue_.start_of(form), limit);
      prologue_.assume(prologue_.select(has_zero_step, differs, is_unit), Use::needed, when);
      if (has_zero_step != prologue_.truth(true)) prologue_.other_than(form, limit, use, when);
      return;
    }
    if (test.is(Op::equal) || test.is(Op::not_equal)) {
      prologue_.at_least(form, limit, use, when);
      return prologue_.at_most(form, limit, use, when);
    }
    const bool is_below = ((test.is(Op::less) || test.is(Op::less_equal)) == holds) == is_left;
    if ((test.is(Op::less) || test.is(Op::greater)) == holds) form.offset += is_below ? 1 : -1;
    is_below ? prologue_.at_most(form, limit, use, when)
             : prologue_.at_least(form, limit, use, when);
  }

 private:
  static constexpr std::int64_t most_offset = INT32_MAX, least_divisor = 8;
  /// More divisions would cut rounds short, and be slow to compile.
  static constexpr int most_divisions = 32;

  void note_write(NodeId place) {
    const Node& whole = whole_of(program_, place);
    if (whole.is(Op::variable)) {
      written_.insert(whole.variable());
    } else {
      written_arrays_.insert(facts_.pointers.alias_set(whole.operands[0]));
      writes_unseen_ |=
          facts_.pointers.is_untracked(whole.operands[0]) || !facts_.views_are_disjoint;
    }
  }

  bool is_unchanged(NodeId place) const {
    const NodeId pointer = whole_of(program_, place).operands[0];
    Pointers& pointers = facts_.pointers;
    return pointers.is_in_array(pointer) &&
           (pointers.is_read_only(pointer, facts_.views_are_disjoint) ||
            (!writes_unseen_ && !written_arrays_.contains(pointers.alias_set(pointer))));
  }

  bool may_wrap(NodeId id) const {
    const Interval value = facts_.intervals[id], all = Interval::of(program_.type(id));
    return value.high >= all.high || (program_.type(id).is_signed() && value.low <= all.low);
  }

  /// For an operation that divides by its second operand, or acts as if: that divisor if it is a
  /// constant, and else 0.
  std::optional<std::int64_t> divisor_of(const Node& node) const {
    const auto last = integer_value(program_[node.operands.back()]);
    if (node.is(Op::divide) || node.is(Op::modulo) || node.is(Op::floor_div) ||
        node.is(Op::floor_mod))
      return last.value_or(0);
    if (node.is(Op::shift_right) && last > 0 && last < 31) return 1 << *last;
    if (node.is(Op::bit_and) && last > 0 && last < most_offset && (*last & (*last + 1)) == 0)
      return *last + 1;
    return std::nullopt;
  }

  Shape find_shape(NodeId id) {
    const Node& node = program_[id];
    if (node.is(Op::variable)) {
      const VariableId variable = node.variable();
      if (variable == counter_) return Shape::linear;
      const bool may_change =
          written_.contains(variable) || facts_.intervals.definitions().is_pointed_to(variable);
      return may_change ? Shape::other : Shape::invariant;
    }
    Shape widest = Shape::invariant;
    for (const NodeId operand : node.operands) {
      const bool picks_by_trip = node.is(Op::select) && is_linear_test(program_[resolved(operand)]);
      widest = std::max(widest, picks_by_trip ? Shape::linear : shape(operand));
    }
    if (widest == Shape::invariant) return can_move(id, node) ? Shape::invariant : Shape::other;
    return widest == Shape::linear && node.type->is_integer() && is_linear(node) ? Shape::linear
                                                                                 : Shape::other;
  }

  /// Whether an operation on invariant operands may run before the round.
  bool can_move(NodeId id, const Node& node) const {
    if (node.is(Op::load))
      return node.type->is_arithmetic() && certain_.contains(id) && is_unchanged(node.operands[0]);
    if (node.is(Op::element)) return !is_part(program_, node);
    const Uniformity own = info(node.op).uniformity;
    return node.effects == 0 && (own == Uniformity::operands || node.is(Op::constant)) &&
           !std::holds_alternative<InlineCodeRef>(node.attribute) &&
           !may_be_checked(program_, node, facts_.modes.checks);
  }

  /// Whether an integer operation with a linear operand is linear too, at least piecewise.
  bool is_linear(const Node& node) {
    const auto is_fixed = [&](std::size_t k) {
      return shape(node.operands[k]) == Shape::invariant;
    };
    const bool has_signed_order = *node.type != types::u64;
    switch (node.op) {
      case Op::cast: return program_.type(node.operands[0]).is_integer();
      case Op::add:
      case Op::subtract:
      case Op::negate: return true;
      case Op::multiply: return is_fixed(0) || is_fixed(1);
      case Op::shift_left: {
        const auto count = integer_value(program_[node.operands[1]]);
        return count >= 0 && count < 31;
      }
      case Op::min:
      case Op::max: return has_signed_order && is_fixed(0) != is_fixed(1);
      case Op::clamp: return has_signed_order && is_fixed(1) && is_fixed(2);
      case Op::select:
        return is_linear_test(program_[resolved(node.operands[0])]) && is_fixed(1) != is_fixed(2);
      default: {
        const auto divisor = divisor_of(node);
        return divisor && is_fixed(1) && (*divisor == 0 || *divisor >= least_divisor) &&
               ++divisions_ <= most_divisions;
      }
    }
  }

  Linear opaque(NodeId value) { return {value, 0, prologue_.number(0)}; }

  Linear with_offset(Linear form, std::int64_t offset) {
    const bool is_small = offset >= -most_offset && offset <= most_offset;
    if (!is_small) form.base = prologue_.apply(Op::add, form.base, prologue_.number(offset));
    form.offset = is_small ? offset : 0;
    return form;
  }

  Linear sum(Op op, const Linear& a, const Linear& b) {
    return with_offset({prologue_.apply(op, a.base, b.base), 0, prologue_.apply(op, a.step, b.step),
                        a.is_exact && b.is_exact},
                       op == Op::add ? a.offset + b.offset : a.offset - b.offset);
  }

  /// `factor` is invariant.
  Linear product(const Linear& a, const Linear& factor) {
    const NodeId value = prologue_.start_of(factor);
    const bool is_number = integer_value(program_[factor.base]) == 0;
    const auto times = [&](NodeId id) { return prologue_.apply(Op::multiply, id, value); };
    return with_offset({times(is_number ? a.base : prologue_.start_of(a)), 0, times(a.step),
                        a.is_exact && factor.is_exact},
                       is_number ? a.offset * factor.offset : 0);
  }

  Linear constant(std::int64_t value) { return with_offset(opaque(prologue_.number(0)), value); }

  Linear linear(NodeId id) {
    const NodeId source = resolved(id);
    if (find(source) == nullptr) forms_.insert({source, find_form(source, Node(program_[source]))});
    Linear form = *find(source);
    // kiln promises bounds only for values that it computes without wrapping.
    for (; id != source; id = facts_.intervals.definitions().fixed_value(program_[id].variable()))
      form.is_exact |= program_.variables[program_[id].variable()].most.has_value();
    return form;
  }

  Linear find_form(NodeId id, const Node& node) {
    if (node.is(Op::constant)) return constant(*integer_value(node));
    if (node.is(Op::variable) && node.variable() == counter_) return counter_form_;
    const bool is_wide = node.type->size == 8;
    if (node.is(Op::cast) && program_.type(node.operands[0]).is_integer()) {
      const NodeId from = node.operands[0];
      Linear form = program_.type(from).size < node.type->size ? exact(from) : linear(from);
      form.is_exact = is_wide || (form.is_exact && facts_.intervals[from].fits(*node.type));
      return form;
    }
    const bool is_sum = node.is(Op::add) || node.is(Op::subtract);
    if (!is_sum && shape(id) == Shape::invariant) return opaque(bound(id));
    if (!is_sum && !node.is(Op::negate) && !node.is(Op::multiply) && !node.is(Op::shift_left))
      return piecewise(node);
    Linear form = arithmetic(node);
    form.is_exact = is_wide || (form.is_exact && !may_wrap(id));
    form.is_piecewise = false;
    return form;
  }

  Linear arithmetic(const Node& node) {
    const Linear a = linear(node.operands[0]);
    if (node.is(Op::negate)) return product(a, constant(-1));
    if (node.is(Op::shift_left))
      return product(a, constant(1 << program_[node.operands[1]].bits()));
    const Linear b = linear(node.operands[1]);
    if (!node.is(Op::multiply)) return sum(node.op, a, b);
    return shape(node.operands[1]) == Shape::invariant ? product(a, b) : product(b, a);
  }

  /// Assumes that a choice goes to its linear operand, or that a quotient stays the same.
  Linear piecewise(const Node& node) {
    const std::size_t first = node.is(Op::select) ? 1 : 0;
    const bool is_first = shape(node.operands[first]) == Shape::linear;
    Linear form = exact(node.operands[is_first ? first : first + 1]);
    if (node.is(Op::select)) {
      assume(Node(program_[resolved(node.operands[0])]), is_first, Use::needed, no_node);
    } else if (const auto known = divisor_of(node)) {
      const NodeId divisor = *known != 0 ? prologue_.number(*known) : bound(node.operands[1]);
      const Linear quotient = opaque(prologue_.quotient(form, divisor, least_divisor));
      const bool is_remainder =
          node.is(Op::modulo) || node.is(Op::floor_mod) || node.is(Op::bit_and);
      form = is_remainder ? sum(Op::subtract, form, product(quotient, opaque(divisor))) : quotient;
    } else {
      if (!node.is(Op::min))
        prologue_.at_least(form, bound(node.operands[is_first ? 1 : 0]), Use::needed);
      if (!node.is(Op::max))
        prologue_.at_most(form, bound(is_first ? node.operands.back() : node.operands[0]),
                          Use::needed);
    }
    form.is_piecewise = true;
    return form;
  }

  const Program& program_;
  LoopFacts& facts_;
  Prologue& prologue_;
  VariableId counter_;
  Linear counter_form_{};
  int divisions_ = 0;
  std::unordered_set<std::uint32_t> written_;  ///< The variables that the body declares or assigns.
  std::unordered_set<std::uint32_t> written_arrays_, certain_;
  bool writes_unseen_ = false;  ///< Whether the body may write to any memory.
  std::unordered_map<NodeId, Shape> shapes_;
  std::unordered_map<NodeId, NodeId> invariants_;
  std::unordered_map<NodeId, Linear> forms_;
};

}  // namespace kiln::detail
