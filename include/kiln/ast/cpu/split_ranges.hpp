// Gives each innermost loop a fast version, for the trips in which its bounds checks are certain to
// pass and its branches go their usual way. The host compiler can vectorise that version. All other
// trips run the loop as it was, so they fail as they would have.
#pragma once

#include <kiln/ast/cpu/fast_body.hpp>
#include <kiln/ast/cpu/lockstep.hpp>
#include <kiln/ast/passes/propagate.hpp>

namespace kiln::detail {

/// Puts each loop that could gain beside a copy with no inner loops, as the arms of `Op::versions`.
class LoopCopier {
 public:
  explicit LoopCopier(Program& program)
      : program_(program), make_(program), costs_(program), cloner_(program) {}

  void visit(Region& region) {
    for (Statement& statement : region) {
      if (!gains(statement)) {
        visit(statement.body);
        visit(statement.otherwise);
        continue;
      }
      Region copy, both;
      cloner_.copy({statement}, copy);
      unroll(copy[0].body);
      remove_jumps(program_, copy[0].body, Kind::continue_loop);
      make_.where = statement.where;
      make_.branch(both, make_.operation(Op::versions, types::boolean), {std::move(statement)},
                   std::move(copy));
      statement = std::move(both[0]);
    }
  }

 private:
  using Kind = Statement::Kind;

  bool gains(const Statement& loop) {
    constexpr double most_instructions = 4000;  // A longer body is too slow to compile twice.
    constexpr double few_trips = 8;
    if (loop.kind != Kind::for_loop || integer_value(program_[loop.step]).value_or(0) == 0 ||
        program_.type(loop.step) == types::u64 ||
        costs_.of(loop.body).instructions > most_instructions ||
        count_jumps(loop.body, Kind::break_loop) != 0 ||
        count_jumps(loop.body, Kind::continue_loop) > JumpRemover::most_nested)
      return false;
    bool is_innermost = true, has_gain = false;
    for_each_statement(loop.body, [&](const Statement& statement) {
      is_innermost &= !statement.is_loop() || is_short_loop(statement, costs_);
      has_gain |= statement.kind == Kind::branch;
      for_each_operand(program_, statement, [&](NodeId id) {
        is_innermost &= !is_scalar_call(program_[id]);
        has_gain |= program_[id].is(Op::element);
      });
    });
    return is_innermost && costs_.trips(loop) > few_trips && has_gain;
  }

  void unroll(Region& region) {
    rebuild(region, [&](Statement& statement, Region& out) {
      unroll(statement.body);
      unroll(statement.otherwise);
      if (!statement.is_loop()) return out.push_back(std::move(statement));
      const auto trips = static_cast<std::uint64_t>(costs_.trips(statement));
      for (std::uint64_t k = 0; k < trips; ++k) {
        const std::uint64_t value =
            program_[statement.value].bits() + k * program_[statement.step].bits();
        cloner_.replace_variable(program_[statement.target].variable(),
                                 make_constant(program_, program_.type(statement.target), value));
        cloner_.copy(statement.body, out);
      }
    });
  }

  Program& program_;
  Maker make_;
  Costs costs_;
  Cloner cloner_;
};

/// Whether the region is idempotent, so that one trip does the work of all.
inline bool only_sets_flags(const Program& program, const Region& region) {
  return std::ranges::all_of(region, [&](const Statement& statement) {
    if (statement.kind == Statement::Kind::branch)
      return program[statement.value].is(Op::attempt) && only_sets_flags(program, statement.body);
    if (statement.kind == Statement::Kind::declare)
      return statement.value == no_node || !may_act(program, statement.value);
    return statement.kind == Statement::Kind::assign &&
           program[statement.target].is(Op::variable) && program[statement.value].is(Op::constant);
  });
}

/// Runs the slow trips before the fast ones and after them, with one copy of each loop.
inline void run_round(const Maker& make, const Prologue::Round& round, Statement slow,
                      Statement fast, Region& out) {
  fast.value = round.from;
  fast.stop = round.to;

  if (only_sets_flags(make.program, fast.body))
    fast.body.push_back({.kind = Statement::Kind::break_loop, .where = make.where});
  if (round.from == round.first && round.to == round.end) return out.push_back(std::move(fast));
  const NodeId next = make.declare(out, {&types::i64}, round.first);
  Statement trips{.kind = Statement::Kind::loop, .where = make.where};
  Region fast_trips{std::move(fast)};
  make.assign(fast_trips, next, round.to);
  make.branch(trips.body, make.apply(Op::equal, next, round.from), std::move(fast_trips));
  make.break_if(trips.body, make.apply(Op::greater_equal, next, round.end));
  make.program.variables[make.program[slow.target].variable()].role = Role::local;
  trips.body.push_back({.kind = Statement::Kind::declare,
                        .target = slow.target,
                        .value = next,
                        .where = make.where});
  make.assign(trips.body, next, make.apply(Op::add, next, make.integer(1)));
  append_statements(trips.body, std::move(slow.body));
  out.push_back(std::move(trips));
}

/// Makes one loop of the two versions that `LoopCopier` left.
inline void join_versions(Program& program, LoopFacts& facts, Statement original,
                          const Statement& copy, Region& out) {
  Maker make(program);
  make.where = original.where;
  const Interval values = facts.intervals.of_variable(program[original.target].variable());
  const auto wide = [&](NodeId id) { return make.cast(id, types::i64); };
  const NodeId zero = make.integer(0, types::i64);
  // Where it can, the counter itself numbers the trips. Values derived from it are then equal in
  // all runs of the loop. Otherwise each round counts its trips from 0.
  const Interval ends = facts.intervals[original.value] | facts.intervals[original.stop];
  const bool is_direct =
      integer_value(program[original.step]) == 1 && ends.is_within({0, Prologue::most_trips});
  const Interval::Bound most_trips = is_direct ? ends.high : values.high - values.low + 1;
  const bool is_long = most_trips > Prologue::most_trips;
  const NodeId trips =
      make.declare(out, is_direct ? wide(original.stop)
                                  : make.operation(Op::count_trips, types::u64,
                                                   {original.value, original.stop, original.step}));
  const NodeId first = make.declare(out, wide(original.value));
  const NodeId done =
      make.declare(out, {&program.type(trips)}, is_direct ? first : make.integer(0, types::u64));

  Region body;
  NodeId size = is_direct ? trips : make.apply(Op::subtract, trips, done);
  if (is_long) size = make.apply(Op::min, size, make.integer(Prologue::most_trips, types::u64));
  Prologue prologue(make, facts.intervals, body, is_direct ? done : zero, wide(size),
                    std::min<Interval::Bound>(most_trips, Prologue::most_trips));
  // With no trips, the loop may start anywhere. Nothing that follows from that is used then.
  const NodeId start =
      is_direct
          ? prologue.number(0)
          : prologue.name(make.apply(Op::add, first,
                                     make.apply(Op::multiply, wide(done), wide(original.step))),
                          values.fits(types::i64) ? values : Interval::of(types::i64));
  LinearForms forms(program, facts, prologue, copy, start);

  const auto make_loop = [&](const Statement& version, Callback<Region(FastBody&)> make_body) {
    Statement loop = make.count(start, start);
    FastBody fast(make, forms, prologue, loop.target);
    promise_bounds(program, program[version.target].variable(), facts.intervals);
    loop.body.push_back({.kind = Statement::Kind::declare,
                         .target = version.target,
                         .value = fast.value_of(forms.counter(), program.type(version.target)),
                         .where = make.where});
    append_statements(loop.body, make_body(fast));
    return loop;
  };
  Statement slow = make_loop(original, [&](FastBody&) { return std::move(original.body); });
  Statement fast = make_loop(copy, [&](FastBody& rewriter) { return rewriter.run(copy.body); });
  const Prologue::Round round = prologue.finish();
  run_round(make, round, std::move(slow), std::move(fast), body);
  if (!is_long && !prologue.has_pieces()) return append_statements(out, std::move(body));

  Statement rounds{.kind = Statement::Kind::loop, .where = make.where};
  make.break_if(rounds.body, make.apply(Op::greater_equal, done, trips));
  append_statements(rounds.body, std::move(body));
  make.assign(
      rounds.body, done,
      is_direct ? round.size : make.apply(Op::add, done, make.cast(round.size, types::u64)));
  out.push_back(std::move(rounds));
}

/// Needs elements that are not yet lowered, and no `return_` in a loop of the kernel.
/// Leaves the fast trips' indices in 64 bits, and without the extents that need no check.
inline void split_ranges(Program& program, bool views_are_disjoint, const Modes& modes) {
  LoopCopier(program).visit(program.kernel().body);
  propagate(program);
  LoopFacts facts{Intervals(program, Intervals::Sizes::may_overflow), Pointers(program),
                  views_are_disjoint, modes};
  replace_statements(program, [&](Statement& statement, Region& out) {
    if (statement.kind != Statement::Kind::branch || !program[statement.value].is(Op::versions))
      return out.push_back(std::move(statement));
    join_versions(program, facts, std::move(statement.body[0]), statement.otherwise[0], out);
  });
}

}  // namespace kiln::detail
