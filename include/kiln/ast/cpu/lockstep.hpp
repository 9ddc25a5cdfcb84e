// Finds the loops whose trips all threads should make together, and gives them one count of trips.
#pragma once

#include <kiln/ast/cpu/layout.hpp>
#include <kiln/ast/cpu/remove_jumps.hpp>

namespace kiln::detail {

/// Whether the loop has constant bounds, and is short enough to unroll inside a vectorised loop.
inline bool is_short_loop(const Statement& loop, Costs& costs) {
  constexpr double most_instructions = 600;
  const bool jumps = any_statement(loop.body, [](const Statement& each) { return each.is_jump(); });
  return !jumps && costs.of(loop).instructions <= most_instructions;
}

/// Whether the node is a call that keeps the host compiler from vectorising a loop.
inline bool is_scalar_call(const Node& node) {
  return (is_library_call(node) && !node.is(Op::sqrt)) || node.is(Op::print);
}

class Lockstep {
 public:
  Lockstep(Program& program, int axis)
      : program_(program),
        make_(program),
        levels_(race_free_uniformities(program)),
        intervals_(program, Intervals::Sizes::may_overflow),
        costs_(program),
        patterns_(program, axis) {
    bool has_threads = false, has_large_arrays = false;
    for_each_node(program, [&](NodeId, const Node& node) {
      has_threads |= is_place_along(node, axis);
      has_large_arrays |=
          node.is(Op::variable) && is_large_array(program.variables[node.variable()]);
    });
    // Threads that hold a lock one after another would not agree on what they read under it.
    may_interchange_ = has_threads && !has_large_arrays && !has_effects(program, effect::acquires);
  }

  void run() { visit(program_.kernel().body, may_interchange_, false); }

 private:
  using Kind = Statement::Kind;

  bool is_uniform(NodeId id) const { return levels_[id] <= Uniformity::block; }
  bool has_uniform_bounds(const Statement& loop) const {
    return is_uniform(loop.value) && is_uniform(loop.stop) && is_uniform(loop.step);
  }

  bool starts_near_zero(const Statement& loop) const {
    return intervals_[loop.value].is_within({-0x1p60, 0x1p60});
  }

  /// Whether the loop's steps are too short to cross all of 64 bits in a lifetime. Its counter can
  /// then be compared with `stop` even after it has passed that.
  bool counts_plainly(const Statement& loop) const {
    const Interval steps = starts_near_zero(loop) ? Interval{-0x1p41, 0x1p41} : Interval{1, 0x1p31};
    return program_.type(loop.target) != types::u64 && intervals_[loop.step].is_within(steps);
  }

  bool has_divergent_jump(const Region& region) const {
    return std::ranges::any_of(region, [&](const Statement& each) {
      if (each.kind != Kind::branch) return false;
      if (is_uniform(each.value))
        return has_divergent_jump(each.body) || has_divergent_jump(each.otherwise);
      return count_jumps(each, Kind::break_loop) + count_jumps(each, Kind::continue_loop) != 0;
    });
  }

  /// Whether the threads should run inside the loop, and not the loop inside each thread. That is
  /// so if it makes them go through memory in order, or lets their work be vectorised.
  bool gains_by_interchange(const Statement& loop) {
    constexpr Interval::Bound short_step = 8;
    if (loop.kind != Kind::for_loop || is_short_loop(loop, costs_)) return false;
    bool is_vectorisable = true, prints = false;
    for_each_statement(loop.body, [&](const Statement& statement) {
      is_vectorisable &= statement.kind != Kind::loop && statement.kind != Kind::break_loop;
      for_each_operand(program_, statement, [&](NodeId id) {
        is_vectorisable &= !is_scalar_call(program_[id]) && !program_[id].has(effect::writes);
        prints |= program_[id].is(Op::print);
      });
    });
    if (prints) return false;
    if (!has_uniform_bounds(loop)) {  // Such as a grid-stride loop.
      return is_uniform(loop.stop) && is_uniform(loop.step) && counts_plainly(loop) &&
             intervals_[loop.step].high >= short_step;
    }
    const auto [contiguous, strided] = patterns_.count(loop.body);
    return count_jumps(loop.body, Kind::break_loop) == 0 &&
           (contiguous > strided || (strided == 0 && is_vectorisable));
  }

  /// `is_masked` says that some threads may skip the region. Returns whether the region has a wait.
  bool visit(Region& region, bool may_interchange, bool is_masked) {
    bool has_wait = false;
    rebuild(region, [&](Statement& statement, Region& out) {
      if (statement.is_loop()) {
        has_wait |= visit_loop(statement, may_interchange, is_masked, out);
      } else if (statement.kind == Kind::branch) {
        const bool diverges = !is_uniform(statement.value);
        const bool picks_one = diverges && program_[statement.value].is(Op::equal);
        has_wait |= visit(statement.body, may_interchange && !picks_one, is_masked || diverges);
        has_wait |= visit(statement.otherwise, may_interchange, is_masked || diverges);
      }
      has_wait |= is_wait(program_, statement);
      out.push_back(std::move(statement));
    });
    return has_wait;
  }

  bool visit_loop(Statement& loop, bool may_interchange, bool is_masked, Region& out) {
    const bool is_counted = loop.kind == Kind::for_loop;
    const bool is_chosen = may_interchange && gains_by_interchange(loop);
    const bool diverges =
        has_divergent_jump(loop.body) || (is_counted ? !has_uniform_bounds(loop) : is_masked);
    const bool may_be_split = is_chosen || !diverges || holds_wait(program_, loop.body);
    if (!visit(loop.body, may_interchange && may_be_split, is_masked || diverges) && !is_chosen)
      return false;
    make_.where = loop.where;
    if (diverges) {
      mask_trips(loop, out);
    } else if (is_chosen) {
      make_.perform(loop.body, Op::lockstep);
    }
    return true;
  }

  /// Makes the loop run for as long as any thread needs it. Finished threads are masked out.
  void mask_trips(Statement& loop, Region& out) {
    Region body = std::exchange(loop.body, {});
    NodeId takes_part = make_.truth(true);
    if (count_jumps(body, Kind::break_loop) != 0) {
      const NodeId goes_on = takes_part = make_.declare(out, {&types::boolean}, takes_part);
      remove_jumps(program_, body, Kind::break_loop, [&](const Statement&, Region& region) {
        make_.assign(region, goes_on, make_.truth(false));
      });
    }
    remove_jumps(program_, body, Kind::continue_loop);
    if (loop.kind == Kind::for_loop && !has_uniform_bounds(loop))
      takes_part = make_.apply(Op::logical_and, takes_part, count_trips(loop, body, out));

    takes_part = make_.declare(loop.body, takes_part);
    // After the body, the test can share its loop over threads.
    make_.branch(loop.body, takes_part, std::move(body));
    const NodeId any = make_.operation(Op::any_thread, types::boolean, {takes_part});
    make_.break_if(loop.body, make_.negation(make_.declare(loop.body, any)));
  }

  /// Makes the loop count its trips, and `body` work out its own counter. Returns the test of
  /// whether a thread has this trip.
  NodeId count_trips(Statement& loop, Region& body, Region& out) const {
    const bool is_plain = counts_plainly(loop), may_wrap = !starts_near_zero(loop);
    const bool counts_up = intervals_[loop.step].low > 0;
    const NodeId counter = loop.target;
    const Type& type = program_.type(counter);
    const NodeId start = make_.declare(out, loop.value), stop = make_.declare(out, loop.stop),
                 step = make_.declare(out, loop.step);
    promise_bounds(program_, program_[counter].variable(), intervals_);
    loop = make_.count(make_.integer(0, types::i64), make_.integer(INT64_MAX, types::i64));

    const NodeId distance = make_.apply(Op::multiply, loop.target, make_.cast(step, types::i64));
    const NodeId position =
        make_.declare(loop.body, make_.apply(Op::add, make_.cast(start, types::i64), distance));
    prepend(body, {.kind = Kind::declare,
                   .target = counter,
                   .value = make_.cast(position, type),
                   .where = loop.where});
    if (is_plain && !counts_up) {  // The sign of the step says which side `stop` bounds.
      const auto bound = [&](Op side, std::int64_t otherwise) {
        return make_.select(make_.apply(side, step, make_.integer(0)), make_.cast(stop, types::i64),
                            make_.integer(otherwise, types::i64));
      };
      const NodeId is_between = make_.apply(
          Op::logical_and, make_.apply(Op::less, position, bound(Op::greater, INT64_MAX)),
          make_.apply(Op::greater, position, bound(Op::less, INT64_MIN)));
      return make_.apply(Op::logical_and, make_.apply(Op::not_equal, step, make_.integer(0)),
                         is_between);
    }
    if (is_plain) {
      const NodeId room = make_.apply(Op::subtract, make_.integer(INT64_MAX, types::i64), distance);
      return make_.apply(Op::logical_and, make_.apply(Op::less, position, stop),
                         may_wrap ? make_.apply(Op::less_equal, start, room) : make_.truth(true));
    }
    const NodeId trips = make_.operation(Op::count_trips, types::u64, {start, stop, step});
    return make_.apply(Op::less, loop.target, make_.declare(out, trips));
  }

  Program& program_;
  Maker make_;
  Uniformities levels_;
  Intervals intervals_;
  Costs costs_;
  AccessPatterns patterns_;
  bool may_interchange_ = false;
};

/// Needs waits that are convergent. `axis` is that of the innermost loop over threads.
/// Leaves each loop that holds a wait with bounds and jumps that all threads agree on, and a wait
/// in each loop that should go around the loop over threads.
inline void put_loops_in_lockstep(Program& program, int axis) {
  if (any_statement(program, [](const Statement& each) { return each.is_loop(); }))
    Lockstep(program, axis).run();
}

}  // namespace kiln::detail
