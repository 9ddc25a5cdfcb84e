// The threads that share a line, as a kernel sees them, and the batches in which they read it.
#pragma once

#include <kiln/algorithm/lines/line.hpp>
#include <kiln/algorithm/lines/team_plan.hpp>

namespace kiln::detail::untyped {

class Team {
 public:
  /// Of `count` lines with `parts` each. Where a team needs no other thread, and has no line, it
  /// returns from the kernel.
  Team(const Lines& lines, TeamKind kind, const Value& count, const Value& parts)
      : kind_(kind),
        number_(lines.is_one_line() ? Value(Index{0}) : line_number(parts)),
        part_(kind == TeamKind::thread_by_parts ? global_id() % parts : as_index(block_idx(1))) {
    if (kind == TeamKind::thread_by_parts) {
      return_if(global_id() >= count * parts);
    } else if (kind == TeamKind::thread) {
      return_if(number_ >= count);
    } else if (kind != TeamKind::core) {
      has_line_ = line_number(parts) < count;
      number_ = min(number_, count - 1);
    }
  }

  /// A team that has no line goes through the last one, since it takes part in barriers.
  const Value& number() const { return number_; }
  const Value& has_line() const { return has_line_; }
  const Value& part() const { return part_; }

  Value lane() const {
    return kind_ > TeamKind::core ? Value(0) : thread_idx(kind_ == TeamKind::column ? 1 : 0);
  }
  Value lanes() const {
    return kind_ > TeamKind::core ? Value(1) : block_dim(kind_ == TeamKind::column ? 1 : 0);
  }

  /// Combines the values of all lanes, in order. All threads of the block must call it. Only lane 0
  /// gets the total, unless it is `for_all`.
  Value total(const Value& own, const AnyReducer& reducer, bool for_all) const {
    if (kind_ == TeamKind::row) return total_of_row(own, reducer, for_all);
    if (kind_ == TeamKind::column) return total_of_column(own, reducer.combine, for_all);
    if (kind_ != TeamKind::core) return own;
    return collective(Op::block_reduce, own,
                      [&](const Value& a, const Value& b) { return apply(reducer.combine, a, b); });
  }

 private:
  Value line_number(const Value& parts) const {
    switch (kind_) {
      case TeamKind::row: return as_index(block_idx()) * block_dim(1) + thread_idx(1);
      case TeamKind::column:
        return (as_index(block_idx()) * block_dim(2) + thread_idx(2)) * block_dim() + thread_idx();
      case TeamKind::core: return as_index(block_idx());
      case TeamKind::thread: return global_id();
      default: return global_id() / parts;
    }
  }

  /// Each aligned group of `count` lanes of a warp, or of the next power of two, finds its total.
  static Value butterfly(Value value, const AnyReducer& reducer, const Value& count) {
    const auto exchange = [&](const Value& level) {
      const Value step = 1 << level;
      const Value other = shuffle(Op::shfl_xor, value, step), is_upper = (thread_idx() & step) != 0;
      value = reducer.commutes ? apply(reducer.combine, value, other)
                               : apply(reducer.combine, select(is_upper, other, value),
                                       select(is_upper, value, other));
    };
    const auto in_whole_warp = [&] {
      for (const Value level : range(5).unroll(value.type().size <= 16 ? 5 : 1)) exchange(level);
    };
    if_(count > warp_size / 2, in_whole_warp, [&] {
      for (const Value level : range(4).unroll(value.type().size <= 16 ? 4 : 1)) {
        break_if(1 << level >= count);
        exchange(level);
      }
    });
    return value;
  }

  Value total_of_row(const Value& own, const AnyReducer& reducer, bool for_all) const {
    const Span of_warps = shared(own.type(), {warp_size});
    Value total = butterfly(own, reducer, lanes());
    if_(lanes() > warp_size, [&] {
      const Value warps = lanes() / warp_size, first = thread_idx(1) * warps,
                  place = lane() % warp_size;
      if_(place == 0, [&] { of_warps[first + lane() / warp_size] = total; });
      syncthreads();
      total = value_of(reducer.identity());
      if_(place < warps, [&] { total = of_warps[first + place]; });
      total = butterfly(total, reducer, warps);
      if (!reducer.commutes) syncthreads();
    });
    // Lanes may differ in their last bits, where a product was fused into a sum.
    return for_all ? shuffle(Op::shfl, total, lane_id() & -min(lanes(), warp_size)) : Value(total);
  }

  Value total_of_column(const Value& own, const Operation& combine, bool for_all) const {
    const Span values = shared(own.type(), {TeamPlanner::most_column_threads(own.type())});
    const Value place = thread_rank();
    Value total = own, step = 1;
    while_([&] { return step < lanes(); },
           [&] {
             const Value position = lane() & (2 * step - 1);
             if_(position == step, [&] { values[place] = total; });
             syncthreads();
             if_(position == 0 && lane() + step < lanes(),
                 [&] { total = apply(combine, total, values[place + step * block_dim()]); });
             step *= 2;
           });
    if (!for_all) return total;
    if_(lanes() > 1, [&] {
      if_(lane() == 0, [&] { values[place] = total; });
      syncthreads();
      total = values[place - lane() * block_dim()];
    });
    return total;
  }

  TeamKind kind_;
  Value number_, part_;
  Value has_line_ = true;
};

/// Some runs of one lane. It reads all of them before it evaluates any, so that they are in flight
/// together.
class Batch {
 public:
  /// Run `k` starts at `origin` + `first` + `k` * `spacing`. The last two are `int`s.
  struct Places {
    Value origin, first, spacing;
    int runs, width;
    /// If there is one, runs that start this far from `origin` or farther do not exist. They get
    /// the values of the last that does, which takes no branch.
    std::optional<Value> stop{};
  };

  Batch(const Line& line, const LeafReads& reads, const Places& places)
      : line_(line),
        reads_(reads),
        places_(places),
        values_(static_cast<std::size_t>(places.runs * places.width),
                NodeIds(line.lines().input.leaves.size(), no_node)) {}

  const Places& places() const { return places_; }
  Value position(int run) const { return places_.origin + offset(run); }
  Value exists(int run) const { return places_.stop ? offset(run) < *places_.stop : Value(true); }

  /// Reads those leaves of a part of the input that it has not read yet.
  void read(const Input& part) {
    for (const AnyView& each : part.leaves) {
      const std::size_t leaf = number_of(each), source = reads_.source(leaf);
      if (values_[0][leaf] != no_node || each.kind == AnyView::Kind::unused) continue;
      if (values_[0][source] == no_node) read(source);
      for (NodeIds& element : values_) element[leaf] = element[source];
    }
  }

  /// Gives a leaf that the launch leaves out one value for all elements.
  void set(const AnyView& leaf, NodeId value) {
    for (NodeIds& element : values_) element[number_of(leaf)] = value;
  }

  /// The elements of a run, of a part of the input that has been read.
  NodeIds evaluate(const Input& part, int run) const {
    NodeIds elements;
    for (int k = 0; k < places_.width; ++k)
      elements.push_back(
          Builder::current().snapshot(node_of(line_.evaluate(part, values_[index(run, k)]))));
    return elements;
  }

 private:
  Value offset(int run) const {
    return run == 0 ? Value(places_.first) : places_.first + run * places_.spacing;
  }
  std::size_t index(int run, int k) const {
    return static_cast<std::size_t>(run) * static_cast<std::size_t>(places_.width) +
           static_cast<std::size_t>(k);
  }
  std::size_t number_of(const AnyView& leaf) const {
    return static_cast<std::size_t>(&leaf - line_.lines().input.leaves.data());
  }

  void read(std::size_t leaf) {
    for (int run = 0; run < places_.runs; ++run) {
      const Value start =
          places_.origin +
          (places_.stop ? min(offset(run), *places_.stop - places_.width) : offset(run));
      int k = 0;
      for (const NodeId value : line_.read(leaf, start, places_.width, reads_.is_by_vectors(leaf)))
        values_[index(run, k++)][leaf] = value;
    }
  }

  const Line& line_;
  const LeafReads& reads_;
  Places places_;
  std::vector<NodeIds> values_;  ///< For each element, that of each leaf.
};

}  // namespace kiln::detail::untyped
