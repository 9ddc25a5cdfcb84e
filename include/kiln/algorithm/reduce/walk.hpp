// How a team goes through its part of a line, and adds up what it reads.
#pragma once

#include <kiln/algorithm/lines/team.hpp>

namespace kiln::detail::untyped {

/// Adds batches to a lane's total.
struct Accumulation {
  const AnyReducer& reducer;
  const Input& input;
  bool reads_states;  ///< Whether the input is states of an earlier launch, and not elements.
  /// Whether user code runs, which must see only elements that are really the team's.
  bool is_guarded;

  Totals identities(RunShape run) const {
    Totals totals;
    for (int k = 0; k < run.lines(); ++k) totals.push_back(value_of(reducer.identity()));
    return totals;
  }

  void add(Totals& totals, Batch& batch, const Value& has_line) const {
    const Batch::Places& places = batch.places();
    batch.read(input);
    // Adds `count` runs, unless `exists` is false.
    const auto add_runs = [&](int first, int count, const Value& exists) {
      std::vector<NodeIds> of_lines(totals.size());
      for (int run = first; run < first + count; ++run) {
        std::size_t k = 0;
        for (const NodeId element : batch.evaluate(input, run))
          of_lines[k++ % totals.size()].push_back(element);
      }
      for (std::size_t k = 0; k < totals.size(); ++k) {
        // A `select` would take the loads into its arm, where each waits for the one before.
        const Value next = apply(
            reducer.combine, totals[k],
            state_of(of_lines[k], batch.position(first), count > 1 ? places.spacing : Value(1)));
        if_(exists, [&] { totals[k] = next; });
      }
    };
    if (places.run.positions() == 1 && !places.stop && !is_guarded)
      return add_runs(0, places.runs, true);
    for (int run = 0; run < places.runs; ++run) {
      is_guarded ? if_(has_line && batch.exists(run), [&] { add_runs(run, 1, true); })
                 : add_runs(run, 1, batch.exists(run));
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
        width_(plan.run.positions()),
        head_(find_head()),
        tail_(plan.has_edges ? head_ + ((line.size() - head_) & -width_) : Value(line.size())),
        start_(known_length() != 0 ? Value(Index{0}) : head_ + team.part() * part_length),
        stop_(known_length() != 0 ? Value(Index{known_length()})
                                  : min(start_ + part_length, tail_)) {}

  /// Visits batches that hold each element of the part once, in no order.
  void for_each_batch(Visitor visit) const {
    if (!plan_.reads_batches())
      return for_each_single(start_ + team_.lane(), stop_, team_.lanes(), visit);
    by_batches(start_, stop_, team_.lane() * width_, team_.lanes() * width_, team_.lanes(), visit);
    if (plan_.has_edges) for_each_edge(team_.lane(), team_.lanes(), visit);
  }

  /// The batches that hold the whole line, for a plan that keeps it in registers.
  std::vector<Batch> all_batches() const {
    std::vector<Batch> batches{{line_,
                                reads_,
                                {head_, team_.lane() * width_, team_.lanes() * width_, plan_.runs,
                                 plan_.run, as_int(tail_ - head_)}}};
    if (plan_.has_edges)
      batches.push_back(
          {line_, reads_, {edge_origin(team_.lane()), team_.lane(), 1, 1, {}, edge_count()}});
    return batches;
  }

  /// The states of the part, in lane 0.
  Totals reduce(const Accumulation& work) const {
    Totals totals = work.identities(plan_.run);
    const auto add = [&](Batch& batch) { work.add(totals, batch, team_.has_line()); };
    if (work.reducer.commutes || !plan_.reads_batches()) {
      for_each_batch(add);
    } else if (plan_.kind == TeamKind::column) {
      const Value share =
          apply(Op::ceil_div, types::i64, {stop_ - start_, as_index(team_.lanes())});
      const Value first = start_ + team_.lane() * share;
      by_batches(first, min(first + share, stop_), 0, 1, 1, add);
    } else {
      // Each lane takes neighbouring runs, so the team needs a total of each batch.
      by_batches(start_, stop_, team_.lane() * (plan_.runs * width_), width_, team_.lanes(),
                 [&](Batch& batch) {
                   Totals own = work.identities(plan_.run);
                   work.add(own, batch, team_.has_line());
                   team_.combine(own, work.reducer, false);
                   totals[0] = apply(work.reducer.combine, totals[0], own[0]);
                 });
      if (plan_.has_edges) if_(team_.lane() == 0, [&] { for_each_edge(0, 1, add); });
      return totals;
    }
    team_.combine(totals, work.reducer, false);
    return totals;
  }

 private:
  int known_length() const {
    return plan_.kind == TeamKind::thread ? line_.lines().short_length() : 0;
  }

  /// The elements before the first whole vector.
  Value find_head() const {
    if (!plan_.has_edges) return Index{0};
    return min(-line_.offset_in_lead(plan_.follows_address) & (width_ - 1), line_.size());
  }

  void for_each_single(const Value& start, const Value& stop, const Value& step,
                       Visitor visit) const {
    const Range positions =
        is_one_thread(plan_.kind) ? range(start, stop) : range(start, stop, step);
    for (const Value position : plan_.kind == TeamKind::core
                                    ? positions
                                    : positions.unroll(plan_.kind == TeamKind::thread ? 8 : 1)) {
      Batch batch(line_, reads_, {position, 0, 1, 1, {}});
      visit(batch);
    }
  }

  /// All lanes make the same trips. Only the last may reach past the end.
  void by_batches(const Value& start, const Value& stop, const Value& first, const Value& spacing,
                  const Value& lanes, Visitor visit) const {
    const Value length = as_int(stop - start), each = lanes * (plan_.runs * width_);
    Value done = 0;
    while_([&] { return done + each <= length; },
           [&] {
             Batch batch(line_, reads_, {start, done + first, spacing, plan_.runs, plan_.run});
             visit(batch);
             done += each;
           });
    if_(done < length, [&] {
      Batch batch(line_, reads_, {start, done + first, spacing, plan_.runs, plan_.run, length});
      visit(batch);
    });
  }

  /// The elements at the edges are numbered from 0. Each is at its number past its origin.
  Value edge_count() const { return as_int(head_ + (line_.size() - tail_)); }
  Value edge_origin(const Value& number) const {
    return select(number < head_, Index{0}, tail_ - head_);
  }

  /// The last part takes the elements at both ends of the line.
  void for_each_edge(const Value& first, const Value& step, Visitor visit) const {
    const Value count = select(team_.part() == grid_dim(1) - 1, edge_count(), 0);
    for (const Value k : range(first, count, step).unroll(1)) {
      Batch batch(line_, reads_, {edge_origin(k), k, 1, 1, {}});
      visit(batch);
    }
  }

  const Team& team_;
  const TeamPlan& plan_;
  const Line& line_;
  const LeafReads& reads_;
  int width_;          ///< The positions of a run.
  Value head_, tail_;  ///< Between these positions the line has whole vectors.
  Value start_, stop_;
};

}  // namespace kiln::detail::untyped
