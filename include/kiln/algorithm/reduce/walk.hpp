// How a team goes through its part of a line, and adds up what it reads.
#pragma once

#include <kiln/algorithm/lines/team.hpp>

namespace kiln::detail::untyped {

/// Adds batches to a lane's total.
struct Accumulation {
  const AnyReducer& reducer;
  const Input& input;
  bool reads_states;  ///< Those of an earlier launch, and not elements.
  /// It runs a function of the user's, which must see only elements that are really the team's.
  bool is_guarded;

  Value identity() const { return value_of(reducer.identity()); }

  void add(Value& total, Batch& batch, const Value& has_line) const {
    const Batch::Places& places = batch.places();
    batch.read(input);
    const auto add_run = [&](int run) {
      return apply(reducer.combine, total,
                   state_of(batch.evaluate(input, run), batch.position(run), 1));
    };
    if (places.width == 1 && !places.stop && !is_guarded) {
      NodeIds elements;
      for (int run = 0; run < places.runs; ++run) elements.push_back(batch.evaluate(input, run)[0]);
      total = apply(reducer.combine, total, state_of(elements, batch.position(0), places.spacing));
      return;
    }
    for (int run = 0; run < places.runs; ++run) {
      if (is_guarded) {
        if_(has_line && batch.exists(run), [&] { total = add_run(run); });
      } else if (places.stop) {
        // A `select` would take the loads into its arm, where each waits for the one before.
        const Value next = add_run(run);
        if_(batch.exists(run), [&] { total = next; });
      } else {
        total = add_run(run);
      }
    }
  }

  Value finish(const Value& state, const Value& length, NodeId init = no_node) const {
    return value_of(
        reducer.finish(reducer.combine.function, node_of(state), node_of(length), init));
  }

 private:
  Value state_of(const NodeIds& values, const Value& first, const Value& step) const {
    const Builder builder = Builder::current();
    if (!reads_states)
      return value_of(reducer.lift(reducer.combine.function, values,
                                   builder.snapshot(node_of(first)),
                                   builder.snapshot(node_of(step))));
    Value state = value_of(values[0]);
    for (std::size_t k = 1; k < values.size(); ++k)
      state = apply(reducer.combine, state, FromNode{values[k]});
    return state;
  }
};

class Walk {
 public:
  using Visitor = Callback<void(Batch&)>;

  Walk(const Team& team, const TeamPlan& plan, const Line& line, const LeafReads& reads,
       const Value& part_length)
      : team_(team),
        plan_(plan),
        line_(line),
        reads_(reads),
        head_(find_head()),
        tail_(plan.has_edges ? head_ + ((line.size() - head_) & -plan.width) : Value(line.size())),
        start_(known_length() != 0 ? Value(Index{0}) : head_ + team.part() * part_length),
        stop_(known_length() != 0 ? Value(Index{known_length()})
                                  : min(start_ + part_length, tail_)) {}

  /// Visits batches that hold each element of the part once, in no order.
  void for_each_batch(Visitor visit) const {
    if (!plan_.reads_batches())
      return for_each_single(start_ + team_.lane(), stop_, team_.lanes(), visit);
    by_batches(start_, stop_, team_.lane() * plan_.width, team_.lanes() * plan_.width,
               team_.lanes(), visit);
    if (plan_.has_edges) for_each_edge(team_.lane(), team_.lanes(), visit);
  }

  /// The one that holds the whole line, for a plan that keeps it in registers.
  Batch only_batch() const {
    return {line_,
            reads_,
            {Index{0}, team_.lane() * plan_.width, team_.lanes() * plan_.width, plan_.runs,
             plan_.width, as_int(line_.size())}};
  }

  /// The state of the part, in lane 0.
  Value reduce(const Accumulation& work) const {
    Value total = work.identity();
    const auto add = [&](Batch& batch) { work.add(total, batch, team_.has_line()); };
    if (work.reducer.commutes || !plan_.reads_batches()) {
      for_each_batch(add);
    } else if (plan_.kind == TeamKind::column) {
      const Value share =
          apply(Op::ceil_div, types::i64, {stop_ - start_, as_index(team_.lanes())});
      const Value first = start_ + team_.lane() * share;
      by_batches(first, min(first + share, stop_), 0, 1, 1, add);
    } else {
      // Each lane takes neighbouring runs, so the team needs a total of each batch.
      by_batches(start_, stop_, team_.lane() * (plan_.runs * plan_.width), plan_.width,
                 team_.lanes(), [&](Batch& batch) {
                   Value own = work.identity();
                   work.add(own, batch, team_.has_line());
                   total =
                       apply(work.reducer.combine, total, team_.total(own, work.reducer, false));
                 });
      if (plan_.has_edges) if_(team_.lane() == 0, [&] { for_each_edge(0, 1, add); });
      return total;
    }
    return team_.total(total, work.reducer, false);
  }

 private:
  int known_length() const {
    return plan_.kind == TeamKind::thread ? line_.lines().short_length() : 0;
  }

  /// The elements before the first whole vector, if the array starts with one.
  Value find_head() const {
    if (!plan_.has_edges) return Index{0};
    return min(-line_.offset_in(*line_.lines().lead()) & (plan_.width - 1), line_.size());
  }

  void for_each_single(const Value& start, const Value& stop, const Value& step,
                       Visitor visit) const {
    const Range positions =
        plan_.kind < TeamKind::thread ? range(start, stop, step) : range(start, stop);
    for (const Value position : plan_.kind == TeamKind::core
                                    ? positions
                                    : positions.unroll(plan_.kind == TeamKind::thread ? 8 : 1)) {
      Batch batch(line_, reads_, {position, 0, 1, 1, 1});
      visit(batch);
    }
  }

  /// All lanes make the same trips. Only the last may reach past the end.
  void by_batches(const Value& start, const Value& stop, const Value& first, const Value& spacing,
                  const Value& lanes, Visitor visit) const {
    const Value length = as_int(stop - start), each = lanes * (plan_.runs * plan_.width);
    Value done = 0;
    while_([&] { return done + each <= length; },
           [&] {
             Batch batch(line_, reads_, {start, done + first, spacing, plan_.runs, plan_.width});
             visit(batch);
             done += each;
           });
    if_(done < length, [&] {
      Batch batch(line_, reads_, {start, done + first, spacing, plan_.runs, plan_.width, length});
      visit(batch);
    });
  }

  /// The last part takes the elements at both ends of the line.
  void for_each_edge(const Value& first, const Value& step, Visitor visit) const {
    const Value head = as_int(head_);
    const Value count =
        select(team_.part() == grid_dim(1) - 1, head + as_int(line_.size() - tail_), 0);
    for (const Value k : range(first, count, step).unroll(1)) {
      Batch batch(line_, reads_, {select(k < head, Index{0}, tail_ - head), k, 1, 1, 1});
      visit(batch);
    }
  }

  const Team& team_;
  const TeamPlan& plan_;
  const Line& line_;
  const LeafReads& reads_;
  Value head_, tail_;  ///< Between these positions the line has whole vectors.
  Value start_, stop_;
};

}  // namespace kiln::detail::untyped
