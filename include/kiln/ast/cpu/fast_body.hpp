// Rewrites the body of a loop for its fast trips, and tells the round's prologue what those trips
// must satisfy.
#pragma once

#include <kiln/ast/cpu/linear_forms.hpp>
#include <kiln/ast/passes/prune.hpp>

namespace kiln::detail {

class FastBody {
 public:
  /// `trip` counts from the start of the round.
  FastBody(const Maker& maker, LinearForms& forms, Prologue& prologue, NodeId trip)
      : program_(maker.program), make_(maker), forms_(forms), prologue_(prologue), trip_(trip) {}

  Region run(const Region& body) {
    Region out;
    add(body, {}, true, out);
    // A quotient or a choice is computed from its linear form, so fast trips do not divide.
    for_each_region(out, [&](Region& region) {
      for (Statement& statement : region) {
        const Linear* const form =
            statement.kind == Kind::declare ? forms_.find(statement.target) : nullptr;
        if (form != nullptr && form->is_piecewise)
          statement.value = value_of(*form, program_.type(statement.target));
      }
    });
    return out;
  }

  NodeId value_of(const Linear& form, const Type& type = types::i64) const {
    const NodeId moved =
        integer_value(program_[form.step]) == 0
            ? form.base
            : make_.apply(Op::add, form.base, make_.apply(Op::multiply, form.step, trip_));
    return make_.cast(make_.apply(Op::add, moved, make_.integer(form.offset, types::i64)), type);
  }

 private:
  using Kind = Statement::Kind;
  using Shape = LinearForms::Shape;
  using Use = Prologue::Use;
  /// How deep a test is searched through `!`, `&&` and `||`.
  static constexpr int most_levels = 16;

  /// The conditions under which a fast trip comes to some code.
  struct Context {
    NodeId when = no_node;   ///< The conjunction of those known before the round.
    bool is_unsure = false;  ///< There are also some that depend on the trip.

    bool is_certain() const { return when == no_node && !is_unsure; }
  };

  /// `is_all` says that the trip does nothing after the region. Its last branch may then be a
  /// *guard*: a test that skips the whole trip.
  void add(const Region& region, Context context, bool is_all, Region& out) {
    for (const Statement& statement : region) {
      for (const NodeId id : operands_of(statement)) {
        if (id != no_node && context.is_certain()) forms_.note_certain(id);
      }
      if (statement.kind == Kind::branch) {
        add_branch(statement, context, is_all && &statement == &region.back(), out);
        has_acted_ = true;
        continue;
      }
      Statement copy = statement;
      if (statement.kind == Kind::evaluate && program_[statement.value].is(Category::requirement)) {
        if (assume_requirement(statement.value, context)) continue;
        context.is_unsure = true;
      }
      const int earlier_checks = checks_left_;
      for (NodeId* id : operands_of(copy)) *id = *id == no_node ? no_node : rewrite(*id, context);
      has_acted_ |= statement.kind != Kind::declare;
      out.push_back(std::move(copy));
      // The check must stay even if only slow trips use the value.
      if (checks_left_ != earlier_checks && variable_stored_by(program_, statement) != nullptr)
        out.push_back(
            {.kind = Kind::evaluate, .value = statement.target, .where = statement.where});
    }
  }

  bool assume_requirement(NodeId requirement, Context context) {
    if (context.is_unsure) return false;
    return is_settled(assume(program_[requirement].operands[0], true, Use::needed, context));
  }

  void add_branch(const Statement& branch, Context context, bool is_all, Region& out) {
    Region arms[2];
    if (program_[branch.value].is(Op::attempt)) {
      add(branch.body, context, is_all, arms[0]);
      return make_.branch(out, branch.value, std::move(arms[0]), branch.otherwise);
    }
    const bool is_guard = is_all && !has_acted_ && branch.body.empty() != branch.otherwise.empty();
    const NodeId test =
        is_guard ? assume(branch.value, branch.otherwise.empty(), Use::guard, context)
                 : settle(branch.value, weight(branch.body), weight(branch.otherwise), context);
    if (is_settled(test))
      return add(program_[test].bits() != 0 ? branch.body : branch.otherwise, context, is_guard,
                 out);
    add(branch.body, inside(branch.value, true, context), false, arms[0]);
    add(branch.otherwise, inside(branch.value, false, context), false, arms[1]);
    make_.branch(out, test, std::move(arms[0]), std::move(arms[1]));
    out.back().where = branch.where;
  }

  bool is_settled(NodeId test) const { return program_[test].is(Op::constant); }

  /// The context of the arm that a test leads to if it has this outcome.
  Context inside(NodeId test, bool holds, Context context) {
    if (forms_.shape(test) != Shape::invariant) return {context.when, true};
    NodeId when = forms_.invariant(test);
    if (!holds) when = prologue_.negation(when);
    if (context.when != no_node) when = prologue_.apply(Op::logical_and, context.when, when);
    return {when, context.is_unsure};
  }

  /// How likely an arm is to be the usual one: its count of elements, or -1 if it ends its thread.
  int weight(const Region& arm) const {
    int total = 0;
    bool ends = false;
    for (const Statement& statement : arm) {
      if (statement.kind != Kind::evaluate) continue;
      const Node& node = program_[statement.value];
      ends |= node.is(Op::mark_ended) ||
              (node.is(Op::require) && integer_value(program_[node.operands[0]]) == 0);
    }
    for_each_statement(arm, [&](const Statement& statement) {
      for (const NodeId id : operands_of(statement)) total += id != no_node ? weight(id) : 0;
    });
    return ends ? -1 : total;
  }

  int weight(NodeId value) const {
    int elements = 0;
    for_each_operand(program_, value,
                     [&](NodeId id) { elements += program_[id].is(Op::element) ? 1 : 0; });
    return elements;
  }

  /// Whether `matches` holds for one of the tests that `!`, `&&` and `||` join. It also gets the
  /// outcome that the part has if it is why the whole `holds`.
  bool has_part(NodeId test, bool holds, Callback<bool(const Node&, bool)> matches,
                int levels = most_levels) {
    const Node node = program_[forms_.resolved(test)];
    if (levels == 0) return false;
    if (node.is(Op::logical_not)) return has_part(node.operands[0], !holds, matches, levels - 1);
    if (!node.is(Op::logical_and) && !node.is(Op::logical_or)) return matches(node, holds);
    return has_part(node.operands[0], holds, matches, levels - 1) ||
           has_part(node.operands[1], holds, matches, levels - 1);
  }

  /// Whether the test has this outcome only at edges, as `j == 0 || j == last` and `j < 2` hold.
  bool is_rare(NodeId test, bool holds) {
    constexpr std::int64_t few = 32;
    return has_part(test, holds, [&](const Node& part, bool outcome) {
      if (!forms_.is_linear_test(part)) return false;
      if (part.is(Op::equal) || part.is(Op::not_equal)) return part.is(Op::equal) == outcome;
      const bool is_below = (part.is(Op::less) || part.is(Op::less_equal)) == outcome;
      return is_below && integer_value(program_[part.operands[1]]).value_or(few + 1) <= few;
    });
  }

  /// Takes a test that depends on the trip to go its usual way. A wrong guess costs only the gain.
  /// Between arms that touch no memory, the host compiler can select.
  NodeId settle(NodeId test, int weight_if_true, int weight_if_false, Context context) {
    const auto is_linear = [&](const Node& part, bool) { return forms_.is_linear_test(part); };
    if ((weight_if_true == 0 && weight_if_false == 0) || !has_part(test, true, is_linear))
      return rewrite(test, context);
    const bool rarely_holds = is_rare(test, true);
    const bool shape_tells =
        std::min(weight_if_true, weight_if_false) >= 0 && rarely_holds != is_rare(test, false);
    return assume(test, shape_tells ? !rarely_holds : weight_if_true >= weight_if_false,
                  Use::preferred, context);
  }

  /// Assumes as much as it can of the test having this outcome. Returns what is left of the test.
  NodeId assume(NodeId test, bool holds, Use use, Context context, int levels = most_levels) {
    const NodeId id = forms_.resolved(test);
    const Node node = program_[id];
    if (use == Use::guard && has_acted_) use = Use::preferred;
    const auto part = [&](std::size_t k, bool outcome, Use own) {
      return assume(node.operands[k], outcome, own, context, levels - 1);
    };
    NodeId left = no_node;
    if (forms_.shape(id) == Shape::invariant) {
      const NodeId value = forms_.invariant(id);
      prologue_.assume(holds ? value : prologue_.negation(value), use, context.when);
      return make_.truth(holds);
    }
    if (forms_.is_linear_test(node)) {
      forms_.assume(node, holds, use, context.when);
      return make_.truth(holds);
    }
    if (levels > 0 && node.is(Op::logical_not)) {
      left = make_.negation(part(0, !holds, use));
    } else if (levels > 0 && node.is(holds ? Op::logical_and : Op::logical_or)) {
      const NodeId first = part(0, holds, use);
      context.is_unsure |= !is_settled(first);
      left = make_.apply(node.op, first, part(1, holds, use));
    } else if (is_lazy(node) && !node.is(Op::select) &&
               forms_.is_linear_test(program_[forms_.resolved(node.operands[0])])) {
      has_acted_ |= may_act(program_, node.operands[1]);
      // The first operand can decide the test, but a trip in which it does not may still pass.
      return part(0, holds, std::min(use, Use::preferred));
    }
    // A variable's definition may not give the same value here.
    return left != no_node && (id == test || is_settled(left)) ? left : rewrite(test, context);
  }

  NodeId rewrite(NodeId id, Context context) {
    Node node = program_[id];
    if (is_lazy(node)) return rewrite_choice(std::move(node), context);
    const Node original = node;
    for (NodeId& operand : node.operands) operand = rewrite(operand, context);
    has_acted_ |= node.has(effect::side_effects) || is_checked_division(program_, node, true);
    checks_left_ += is_checked_division(program_, node, forms_.modes().checks);
    for (std::size_t k = 1; node.is(Op::element) && k < node.operands.size(); k += 3) {
      const bool is_in_bounds = forms_.assume_in_bounds(original, k / 3, context.when);
      has_acted_ |= !is_in_bounds;
      checks_left_ += !is_in_bounds;
      if (is_in_bounds) node.operands[k + 1] = prologue_.number(unknown_extent);
      // In 64 bits the host compiler can see that the addresses are evenly spaced.
      if (forms_.shape(original.operands[k]) != Shape::other)
        node.operands[k] = value_of(forms_.exact(original.operands[k]));
    }
    return node.operands == original.operands ? id : add_node(program_, std::move(node));
  }

  NodeId rewrite_choice(Node node, Context context) {
    const NodeId test = node.operands[0];
    const bool is_or = node.is(Op::logical_or);
    const int first = weight(node.operands[1]),
              second = node.is(Op::select) ? weight(node.operands[2]) : 0;
    const NodeId left = node.operands[0] =
        settle(test, is_or ? 0 : first, is_or ? first : second, context);
    for (std::size_t k = 1; k < node.operands.size(); ++k) {
      const bool outcome = k == 1 && !is_or;
      if (!is_settled(left)) {
        node.operands[k] = rewrite(node.operands[k], inside(test, outcome, context));
      } else if ((program_[left].bits() != 0) == outcome) {
        node.operands[k] = rewrite(node.operands[k], context);
      } else {
        has_acted_ |= may_act(program_, node.operands[k]);  // In a slow trip.
      }
    }
    return fold(program_, node);
  }

  Program& program_;
  const Maker& make_;
  LinearForms& forms_;
  Prologue& prologue_;
  NodeId trip_;
  bool has_acted_ = false;  ///< Whether the trip may have had an effect, or failed, by now.
  int checks_left_ = 0;     ///< The checks so far that the fast trips still make.
};

}  // namespace kiln::detail
