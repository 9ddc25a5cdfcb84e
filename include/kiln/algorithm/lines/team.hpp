// The threads that share a line, as a kernel sees them.
#pragma once

#include <deque>
#include <map>

#include <kiln/algorithm/lines/team_plan.hpp>

namespace kiln::detail::untyped {

/// A state for each line of a run.
using Totals = std::deque<Value>;

class Team {
 public:
  /// There are `count` lines, with `parts` each. A team of one thread that has no line returns from
  /// the kernel.
  Team(const Lines& lines, const TeamPlan& plan, const Value& count, const Value& parts)
      : kind_(plan.kind),
        number_(lines.is_one_line() ? Value(Index{0}) : line_number(parts) * plan.run.lines()),
        part_(kind_ == TeamKind::thread_by_parts ? global_id() % parts : as_index(block_idx(1))) {
    if (kind_ == TeamKind::thread_by_parts) {
      return_if(global_id() >= count * parts);
    } else if (kind_ == TeamKind::thread) {
      return_if(number_ >= count);
    } else if (kind_ != TeamKind::core) {
      has_line_ = line_number(parts) * plan.run.lines() < count;
      number_ = min(number_, count - plan.run.lines());
    }
  }

  /// A team that has no line goes through the last one, since it takes part in barriers.
  const Value& number() const { return number_; }
  const Value& has_line() const { return has_line_; }
  const Value& part() const { return part_; }

  Value lane() const {
    return is_one_thread(kind_) ? Value(0) : thread_idx(kind_ == TeamKind::column ? 1 : 0);
  }
  Value lanes() const {
    return is_one_thread(kind_) ? Value(1) : block_dim(kind_ == TeamKind::column ? 1 : 0);
  }

  /// Combines the totals of all lanes, in order. All threads of the block must call it. Only lane 0
  /// gets the results, unless they are `for_all`.
  void combine(Totals& totals, const AnyReducer& reducer, bool for_all) const {
    Value& own = totals[0];
    if (kind_ == TeamKind::row) {
      own = total_of_row(own, reducer, for_all);
    } else if (kind_ == TeamKind::column) {
      if (!buffers_.contains(own.type().id))
        buffers_.emplace(own.type().id,
                         shared(own.type(), {TeamPlanner::most_column_threads(own.type())}));
      const Span& values = buffers_.at(own.type().id);
      if_(lanes() > 1, [&] {
        for (Value& total : totals) combine_column(total, values, reducer.combine, for_all);
      });
    } else if (kind_ == TeamKind::core) {
      own = collective(Op::block_reduce, own, [&](const Value& a, const Value& b) {
        return apply(reducer.combine, a, b);
      });
    }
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

  void combine_column(Value& total, const Span& values, const Operation& combine,
                      bool for_all) const {
    const Value place = thread_rank();
    Value step = 1;
    while_([&] { return step < lanes(); },
           [&] {
             const Value position = lane() & (2 * step - 1);
             if_(position == step, [&] { values[place] = total; });
             syncthreads();
             if_(position == 0 && lane() + step < lanes(),
                 [&] { total = apply(combine, total, values[place + step * block_dim()]); });
             step *= 2;
           });
    if (for_all) {
      if_(lane() == 0, [&] { values[place] = total; });
      syncthreads();
      total = values[place - lane() * block_dim()];
    }
    syncthreads();
  }

  TeamKind kind_;
  Value number_, part_;
  Value has_line_ = true;
  mutable std::map<std::size_t, Span> buffers_;  ///< In shared memory, for each type of state.
};

}  // namespace kiln::detail::untyped
