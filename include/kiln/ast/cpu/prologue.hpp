// The code that runs before a *round* of a loop's trips, and finds the trips in which assumptions
// about its integers hold. They are the *fast* trips. A loop needs several rounds only if it is
// very long, or if a quotient changes in its course.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include <kiln/ast/cpu/invariants.hpp>

namespace kiln::detail {

/// `base + offset + step * trip`, modulo 2^64. `base` and `step` are known before the round.
struct Linear {
  NodeId base;
  std::int64_t offset;
  NodeId step;
  /// If false, the integer may have wrapped in its type, and only its low bits equal the sum's.
  bool is_exact = true;
  bool is_piecewise = false;  ///< The sum stands for a division or a choice.
};

class Prologue : public Invariants {
 public:
  /// With this, `most_value` and `most_step`, no sum here can overflow.
  static constexpr std::int64_t most_trips = 1 << 30;

  /// How a limit on an integer bears on the trips.
  enum class Use : std::uint8_t {
    needed,     ///< Trips beyond it are slow. Forms that come later may rely on it.
    preferred,  ///< Trips beyond it are slow, but no form relies on it.
    guard       ///< Trips beyond it do nothing.
  };

  /// A round has the trips before `size`. Trips outside [first, end) do nothing, and those in
  /// [from, to) are fast.
  struct Round {
    NodeId size, first, end, from, to;
  };

  /// The round is from trip `first` to before `size`, which is at most `most`.
  Prologue(const Maker& maker, const Intervals& intervals, Region& out, NodeId first, NodeId size,
           Interval::Bound most)
      : Invariants(maker, intervals, out), make_(maker), holds_(truth(true)) {
    round_.first = round_.from = maker.program[first].is(Op::constant)
                                     ? compute(maker.program[first])
                                     : name(first, {0, most});
    round_.size = round_.end = round_.to = name(size, {0, most});
    trips_ = {0, std::max<Interval::Bound>(most - 1, 0)};
  }

  NodeId start_of(const Linear& form) { return apply(Op::add, form.base, number(form.offset)); }
  bool has_pieces() const { return !quotients_.empty(); }

  /// `form <= most`, wherever the test `when` holds, which may be `no_node`.
  void at_most(const Linear& form, NodeId most, Use use, NodeId when = no_node) {
    if (use == Use::guard && constant_step(form)) return guard(form, most);
    // Of the limits that differ only in their offsets, one implies the rest.
    const auto limit =
        limits_
            .insert({{has_zero_step(form), when, form.base, form.step, most}, {form.offset, use}})
            .first;
    if (form.offset > limit->second.offset) limit->second = {form.offset, limit->second.use};
    limit->second.use = std::min(limit->second.use, use);
  }

  void at_least(const Linear& form, NodeId least, Use use, NodeId when = no_node) {
    // Unlike a negation, a complement cannot overflow.
    at_most({negative(form.base), ~form.offset, negative(form.step)},
            apply(Op::subtract, number(-1), least), use, when);
  }

  /// `form != avoided`, where the form's step is 1. The longer side of that trip stays fast.
  void other_than(const Linear& form, NodeId avoided, Use use, NodeId when) {
    avoided_.push_back({form, avoided, when, use});
  }

  void assume(NodeId test, Use use, NodeId when) {
    if (use != Use::guard) return require(test, when);
    flush(Use::needed);
    const NodeId is_exact = covers_all();
    round_.to = select(test, round_.to, number(0));
    skip_the_rest(is_exact);
  }

  /// The value of a `load` that the first fast trip would make. There may be no such trip.
  NodeId load(Node node) {
    flush(Use::guard);
    const Type& type = *node.type;
    const NodeId value = add_node(make_.program, std::move(node));
    return name(make_.select(has_fast_trips(), value, make_.cast(make_.integer(0), type)),
                Interval::of(type));
  }

  /// Ends the round before the quotient changes. That pays only if it lasts a few trips.
  NodeId quotient(const Linear& dividend, NodeId divisor, std::int64_t least_divisor) {
    const NodeId base = start_of(dividend);
    const auto [known, is_new] = quotients_.insert({{base, dividend.step, divisor}, no_node});
    if (!is_new) return known->second;
    const NodeId value = apply(Op::add, base, round_.first);
    const NodeId is_usable =
        all_of({is_small(base), is_small(divisor), apply(Op::equal, dividend.step, number(1)),
                apply(Op::greater_equal, divisor, number(least_divisor)),
                apply(Op::less, round_.first, round_.end)});
    const NodeId result =
        apply(Op::divide, apply(Op::max, value, number(0)), apply(Op::max, divisor, number(1)));
    const NodeId is_non_negative = apply(Op::greater_equal, value, number(0));
    const NodeId next =
        select(is_non_negative, apply(Op::multiply, apply(Op::add, result, number(1)), divisor),
               number(0));
    const NodeId stop = select(is_usable, apply(Op::subtract, next, base), round_.size);
    for (NodeId* end : {&round_.size, &round_.end, &round_.to}) *end = apply(Op::min, *end, stop);
    require(all_of({is_usable, is_non_negative}), no_node);
    return known->second = result;
  }

  /// Applies all limits. If there are no fast trips, `from` and `to` both equal `end`.
  Round finish() {
    flush(Use::guard);
    if (covers_all() == truth(true)) return round_;
    const NodeId has_fast = has_fast_trips();
    round_.from = select(has_fast, round_.from, round_.end);
    round_.to = select(has_fast, round_.to, round_.end);
    return round_;
  }

 private:
  static constexpr std::int64_t most_value = std::int64_t{1} << 60, most_step = 1 << 30;

  struct Limit {
    std::int64_t offset;
    Use use;
    bool is_applied = false;
  };

  struct Avoided {
    Linear form;
    NodeId value, when;
    Use use;
    bool is_applied = false;
  };

  bool has_zero_step(const Linear& form) const { return constant_step(form) == 0; }
  std::optional<std::int64_t> constant_step(const Linear& form) const {
    const auto step = integer_value(make_.program[form.step]);
    return step >= -most_step && step <= most_step ? step : std::nullopt;
  }

  NodeId all_of(std::initializer_list<NodeId> tests) {
    NodeId all = truth(true);
    for (const NodeId test : tests) all = apply(Op::logical_and, all, test);
    return all;
  }

  NodeId is_at_most(NodeId a, NodeId b) {
    return a == b || bounds(a).high <= bounds(b).low ? truth(true) : apply(Op::less_equal, a, b);
  }
  NodeId is_small(NodeId value, std::int64_t most = most_value) {
    return all_of({is_at_most(number(-most), value), is_at_most(value, number(most))});
  }
  NodeId clamped(NodeId value) {
    const NodeId low = number(-2 * most_value), high = number(2 * most_value);
    if (is_at_most(value, high) != truth(true)) value = apply(Op::min, value, high);
    return is_at_most(low, value) != truth(true) ? apply(Op::max, value, low) : value;
  }

  void require(NodeId test, NodeId when) {
    holds_ = all_of({holds_, when == no_node ? test : apply(Op::logical_or, negation(when), test)});
  }

  NodeId has_fast_trips() { return all_of({holds_, apply(Op::less, round_.from, round_.to)}); }
  NodeId covers_all() {
    return all_of(
        {holds_, is_at_most(round_.from, round_.first), is_at_most(round_.end, round_.to)});
  }

  /// Skips the trips that a guard leaves out, if `is_exact`: the earlier assumptions held in all
  /// trips. Otherwise the form that the guard tests may be wrong.
  void skip_the_rest(NodeId is_exact) {
    round_.first = select(is_exact, round_.from, round_.first);
    round_.end = select(is_exact, round_.to, round_.end);
  }

  void guard(const Linear& form, NodeId most) {
    flush(Use::needed);
    require(is_small(start_of(form)), no_node);
    if (has_zero_step(form)) return assume(is_at_most(start_of(form), most), Use::guard, no_node);
    const NodeId is_exact = covers_all();
    narrow(form, most, no_node);
    skip_the_rest(is_exact);
    limits_.insert(
        {{false, no_node, form.base, form.step, most}, {form.offset, Use::needed, true}});
  }

  void narrow(const Linear& form, NodeId most, NodeId when) {
    const NodeId value = start_of(form);
    const Interval all = bounds(value) + bounds(form.step) * trips_;
    if (all.high <= bounds(most).low && all.is_within({-0x1p62, 0x1p62})) return;
    require(is_small(value), when);
    const auto step = constant_step(form);
    if (step == 0) return require(is_at_most(value, most), when);
    if (!step) {  // It would take a division to find the trip, and nothing vectorises such a loop.
      const auto holds_in = [&](NodeId trip) {
        return is_at_most(apply(Op::add, value, apply(Op::multiply, form.step, trip)), most);
      };
      const NodeId last = apply(Op::subtract, round_.to, number(1));
      return require(
          all_of({is_small(form.step, most_step), holds_in(round_.from), holds_in(last)}), when);
    }
    NodeId room = apply(Op::subtract, clamped(most), value);
    if (std::abs(*step) != 1) room = apply(Op::floor_div, room, number(std::abs(*step)));
    if (when != no_node) room = select(when, room, number(most_trips));
    if (*step > 0) {
      round_.to = apply(Op::min, round_.to, apply(Op::add, room, number(1)));
    } else {
      round_.from = apply(Op::max, round_.from, negative(room));
    }
  }

  void avoid(const Avoided& avoided) {
    const NodeId value = start_of(avoided.form);
    require(is_small(value), avoided.when);
    NodeId trip = apply(Op::subtract, clamped(avoided.value), value);
    if (avoided.when != no_node) trip = select(avoided.when, trip, number(-1));
    const NodeId is_late = apply(Op::greater, apply(Op::subtract, trip, round_.from),
                                 apply(Op::subtract, round_.to, trip));
    round_.to = select(is_late, apply(Op::min, round_.to, trip), round_.to);
    round_.from =
        select(is_late, round_.from, apply(Op::max, round_.from, apply(Op::add, trip, number(1))));
  }

  /// Applies the pending limits whose use is at most `last`. Limits that move with the trip come
  /// first, since they tend to be equal in all rows, and can then be hoisted.
  void flush(Use last) {
    for (auto& [key, limit] : limits_) {
      const auto [has_zero_step, when, base, step, most] = key;
      if (limit.use <= last && !std::exchange(limit.is_applied, true))
        narrow({base, limit.offset, step}, most, when);
    }
    for (Avoided& each : avoided_) {
      if (each.use <= last && !std::exchange(each.is_applied, true)) avoid(each);
    }
  }

  const Maker& make_;
  Round round_{};
  NodeId holds_;  ///< The assumptions that are the same in all trips.
  Interval trips_;
  std::map<std::tuple<bool, NodeId, NodeId, NodeId, NodeId>, Limit> limits_;
  std::vector<Avoided> avoided_;
  std::map<NodeIds, NodeId> quotients_;
};

}  // namespace kiln::detail
