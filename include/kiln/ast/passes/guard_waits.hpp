// Keeps threads that wait for each other from waiting for ever.
#pragma once

#include <kiln/ast/passes/runtime_calls.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

/// Finds the loops that may be waiting for another thread's write: those that poll memory, and that
/// have no end but the one that they choose.
class SpinLoops {
 public:
  SpinLoops(Program& program, const Modes& modes)
      : program_(program), on_cpu_(modes.on_cpu), facts_(program.nodes.size()) {
    std::uint32_t anywhere = 0;
    for_each_node(program, [&](NodeId id, const Node& node) {
      const Effects effects = node.effects;
      // A wait with plain reads is a race, which the sanitizer sees only if the writer gets to run.
      if ((effects & effect::waiting) == effect::communicates ||
          (modes.sanitize && node.is(Op::index)))
        anywhere = facts_[id] = polls;
    });
    for_each_node(program, [&](NodeId id, const Node& node) {
      if (node.is(Op::call)) facts_[id] |= anywhere | has_unseen_progress;
      if (node.is(Op::call) || node.has(effect::waits | effect::convergent))
        facts_[id] |= meets_others;
      if (acts_unseen(node)) facts_[id] |= has_unseen_progress;
      for (const NodeId operand : node.operands) facts_[id] |= facts_[operand];
    });
  }

  void guard() {
    for (Function& function : program_.functions) guard(function.body);
    if (may_hold_lock_) rejoin_warps();
  }

 private:
  enum Fact : std::uint32_t { polls = 1, jumps = 2, has_unseen_progress = 4, meets_others = 8 };
  using Kind = Statement::Kind;

  /// Whether the node may write other than by an assignment or an atomic, as inline code can.
  static bool acts_unseen(const Node& node) {
    return node.is(Category::write) || (node.is(Category::opaque) && node.has(effect::writes));
  }

  /// Whether it is an atomic whose result nothing looks at, and so tells its thread nothing.
  bool is_blind_update(const Statement& statement) const {
    if (statement.kind != Kind::evaluate || !program_[statement.value].is_read_modify_write())
      return false;
    const Node& update = program_[statement.value];
    return !update.has(effect::convergent) && std::ranges::none_of(update.operands, [&](NodeId id) {
      return (facts_[id] & polls) != 0;
    });
  }

  std::uint32_t guard(Region& block) {
    std::uint32_t all = 0;
    rebuild(block, [&](Statement& statement, Region& out) {
      std::uint32_t facts = guard(statement.body) | guard(statement.otherwise);
      for (const NodeId* operand : operands_of(statement)) {
        if (*operand != no_node) facts |= facts_[*operand];
      }
      if (is_blind_update(statement)) facts &= ~polls;
      if (statement.kind == Kind::break_loop || statement.kind == Kind::return_) facts |= jumps;
      all |= facts;
      // A counted loop ends by itself, but it may be a wait with a time limit.
      const bool is_counted = on_cpu_ && statement.kind == Kind::for_loop && (facts & jumps) != 0;
      if (program_.failed_threads_go_on && statement.kind == Kind::loop)
        out.push_back(limit_loop(statement, facts));
      else if (program_.failed_threads_go_on && statement.kind == Kind::for_loop)
        limit_count(statement);
      else if ((facts & polls) != 0 && (statement.kind == Kind::loop || is_counted))
        out.push_back(guard_loop(statement, is_counted || (facts & has_unseen_progress) != 0));
      out.push_back(std::move(statement));
    });
    return all;
  }

  /// Returns the declaration of the loop's count of trips.
  Statement guard_loop(Statement& loop, bool progresses) {
    const NodeId trips = make_variable(program_, {&types::u32});
    NodeIds operands{trips};
    if (on_cpu_) {
      operands.push_back(make_line_site(program_, loop.where));
      operands.push_back(make_constant(program_, types::boolean, progresses ? 1 : 0));
      if (!progresses) note_changes(loop.body);
    }
    prepend(loop.body,
            make_effect(program_, on_cpu_ ? Op::spin : Op::poll, std::move(operands), loop.where));
    return declare_trips(trips, loop.where);
  }

  /// Stands for `guard_loop` where failed threads go on. A thread that gives up leaves the loop,
  /// and counts as failed. It cannot leave alone if it meets others in the loop, so then it ends.
  Statement limit_loop(Statement& loop, std::uint32_t facts) {
    const NodeId trips = make_variable(program_, {&types::u32});
    const bool is_alone = (facts & meets_others) == 0, waits = (facts & polls) != 0;
    may_hold_lock_ |= is_alone && waits;
    const NodeIds operands{trips,
                           make_integer(program_, types::u32, is_alone && waits ? 4096 : 1 << 20),
                           make_constant(program_, types::boolean, waits || !is_alone ? 1 : 0)};
    Statement test{.kind = Kind::branch,
                   .value = make_operation(program_, Op::gives_up, types::boolean, operands),
                   .where = loop.where};
    test.body.push_back(is_alone ? Statement{.kind = Kind::break_loop, .where = loop.where}
                                 : make_effect(program_, Op::end_thread, {}, loop.where));
    prepend(loop.body, std::move(test));
    return declare_trips(trips, loop.where);
  }

  /// ptxas gathers a warp for a matrix instruction ahead of a guarded store, which may be the one
  /// that frees a lock for the other lanes. An explicit `__syncwarp` stays where it is.
  void rejoin_warps() {
    replace_statements(program_, [&](Statement& statement, Region& out) {
      if (statement.kind == Kind::evaluate && program_[statement.value].has(effect::warp_wide))
        out.push_back(make_effect(program_, Op::rejoin, {}, statement.where));
      out.push_back(std::move(statement));
    });
  }

  /// A failed thread skips a counted loop that is very long, since its bound may be the failure.
  void limit_count(Statement& loop) {
    if (program_[loop.value].is(Op::constant) && program_[loop.stop].is(Op::constant)) return;
    const Type& type = program_.type(loop.target);
    Statement test{.kind = Kind::branch,
                   .value = make_operation(program_, Op::may_count, types::boolean,
                                           {make_cast(program_, loop.value, type),
                                            make_cast(program_, loop.stop, type), loop.step}),
                   .where = loop.where};
    test.body.push_back(std::move(loop));
    loop = std::move(test);
  }

  Statement declare_trips(NodeId trips, SourceLocation where) {
    const NodeId zero = make_integer(program_, types::u32, 0);
    return {.kind = Kind::declare, .target = trips, .value = zero, .where = where};
  }

  /// A loop whose trips change nothing can only be ended by another thread.
  void note_changes(Region& body) {
    for_each_region(body, [&](Region& block) {
      for (Statement& statement : block) {
        const NodeId place = statement.target;
        if (!statement.changes_target() || program_[place].is(Op::changing)) continue;
        statement.target =
            make_operation(program_, Op::changing, program_.type(place), {place}, statement.where);
      }
    });
  }

  Program& program_;
  bool on_cpu_;
  bool may_hold_lock_ = false;
  Table facts_;
};

/// Tells the CPU device where each thread waits, for the report of a deadlock.
inline void locate_waits(Program& program) {
  Rewriter(program).run([&](NodeId, Node& node) {
    const bool waits = (node.effects & effect::waiting) == effect::waiting;
    const NodeId id = add_node(program, std::move(node));
    if (!waits) return id;
    const SourceLocation where = program[id].where;
    const NodeId site = make_line_site(program, where);
    return add_node(program, {Op::at_site, &program.type(id), {site, id}, {}, where});
  });
}

/// Needs every operation that can raise to be in place.
/// Leaves loops that wait yielding to other threads on the CPU device. On a GPU they end once a
/// thread has raised, since that may be the one that they wait for.
inline void guard_waits(Program& program, const Modes& modes) {
  const bool on_cpu = modes.on_cpu;
  if (!has_effects(program, effect::waiting) && !modes.sanitize && !program.failed_threads_go_on)
    return;
  const bool raises = has_effects(program, effect::raises);
  if (on_cpu || raises) SpinLoops(program, modes).guard();
  if (has_effects(program, effect::cooperates)) {
    call_at_start(program, raises ? Op::watch_grid : Op::join_grid);
    call_at_exits(program, Op::leave_grid, Op::leave_grid);
  }
  if (!on_cpu || !has_effects(program, effect::waits)) return;
  locate_waits(program);
  call_at_start(program, Op::watch);
}

}  // namespace kiln::detail
