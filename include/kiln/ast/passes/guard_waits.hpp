// Keeps threads that wait for each other from waiting for ever.
#pragma once

#include <kiln/ast/error_channel.hpp>
#include <kiln/ast/hooks.hpp>
#include <kiln/ast/passes/lower_loops.hpp>
#include <kiln/ast/threads.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {
namespace ops {

inline constexpr Snippet watch_snippet{"watch",
                                       R"(
__device__ inline void kiln_watch(const kiln_ErrorChannel&) {}
__device__ inline void kiln_at(int) {}
__device__ inline void kiln_spin(unsigned&, int, bool) {}
template <class T> __device__ inline T& kiln_changing(T& place) { return place; }
)",
                                       R"(
inline void kiln_watch(const kiln_ErrorChannel& errors) { kiln_self->errors = &errors; }
inline void kiln_at(int site) { kiln_self->site = site; }
inline void kiln_spin(unsigned& trips, int site, bool progresses) {
  if (trips++ == 0 || progresses) kiln_self->has_progressed = true;
  if (trips % 13 == 0) kiln_at(site), kiln_wait(kiln_Thread::spin);
}
template <class T> struct kiln_Changing {
  T& place;
  void operator=(const T& value) {
    if (__builtin_memcmp(&place, &value, sizeof value) != 0) kiln_self->has_progressed = true;
    place = value;
  }
};
template <class T> inline kiln_Changing<T> kiln_changing(T& place) { return {place}; }
)",
                                       {&error_channel_snippet}};

// The first trips cost no load, and an error that an earlier kernel left ends no short wait.
inline constexpr Snippet poll_snippet{"poll",
                                      R"(
__device__ inline void kiln_poll(unsigned& trips, const kiln_ErrorChannel& errors) {
  if (++trips % 4096 == 0 && *(const volatile unsigned*)errors.claim != 0) kiln_exit(errors);
}
)",
                                      {},
                                      {&exit_snippet}};

// Where failed threads go on, a loop may wait for a write that one has skipped, or run on the
// values that it failed for. `is_shared` says that another thread's failure is reason enough.
inline constexpr Snippet give_up_snippet{"give_up",
                                         R"(
__device__ inline bool kiln_gives_up(unsigned& trips, unsigned patience, bool is_shared, const kiln_ErrorChannel& errors) {
  if (++trips % patience != 0 || (is_shared ? *(const volatile unsigned*)errors.claim : errors.failures) == 0) return false;
  ++errors.failures;
  return true;
}
)",
                                         "",
                                         {&exit_snippet, &trips_snippet}};

// clang-format off
inline constexpr Operation watch      = hook("watch",      "kiln_watch(kiln_errors)",        watch_snippet, effect::raises);
inline constexpr Operation at_site    = hook("at_site",    "(kiln_at($0), $1)",              watch_snippet);
inline constexpr Operation spin       = hook("spin",       "kiln_spin($*)",                  watch_snippet, effect::waits);
inline constexpr Operation changing   = hook("changing",   "kiln_changing($0)",              watch_snippet);
inline constexpr Operation poll       = hook("poll",       "kiln_poll($0, kiln_errors)",     poll_snippet,  effect::raises);
inline constexpr Operation gives_up   = hook("gives_up",   "kiln_gives_up($*, kiln_errors)", give_up_snippet, effect::raises);
inline constexpr Operation may_count  = hook("may_count",  "(kiln_errors.failures == 0 || kiln_trips<unsigned long long>($*) < kiln_most_failures)", give_up_snippet, effect::raises);
inline constexpr Operation rejoin     = hook("rejoin",     "__syncwarp()",                   give_up_snippet);
inline constexpr Operation end_thread = hook("end_thread", "kiln_exit(kiln_errors)",         exit_snippet,  effect::raises);
inline constexpr Operation join_grid  = hook("join_grid",  "kiln_join_grid(kiln_counts)",    grid_snippet, effect::cooperates);
inline constexpr Operation watch_grid = hook("join_grid",  "kiln_join_grid(kiln_counts, kiln_errors.claim)", grid_snippet, effect::raises | effect::cooperates);
inline constexpr Operation leave_grid = hook("leave_grid", "kiln_leave_grid()",              grid_snippet);
// clang-format on

}  // namespace ops

/// Finds the loops that may be waiting for another thread's write: those that poll memory, and that
/// have no end but the one that they choose.
class SpinLoops {
 public:
  SpinLoops(Program& program, const Modes& modes)
      : program_(program), on_cpu_(modes.on_cpu), facts_(program.nodes.size()) {
    std::uint32_t anywhere = 0;
    for_each_node(program, [&](NodeId id, const Node& node) {
      const Effects effects = node.operation->effects;
      // A wait with plain reads is a race, which the sanitizer sees only if the writer gets to run.
      if ((effects & ops::waiting) == effect::communicates ||
          (modes.sanitize && node.is(Code::index)))
        anywhere = facts_[id] = polls;
    });
    for_each_node(program, [&](NodeId id, const Node& node) {
      if (node.is(Code::call)) facts_[id] |= anywhere | has_unseen_progress;
      if (node.is(Code::call) || (node.operation->effects & (effect::waits | effect::binds)) != 0)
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

  /// Whether it may change something other than by an assignment or an atomic, as inline code can.
  static bool acts_unseen(const Node& node) {
    if (node.is(Code::access)) return Access::of(node.payload).kind == Access::Kind::write;
    return node.is(Code::other) && (node.operation->effects & effect::writes) != 0;
  }

  std::uint32_t guard(Block& block) {
    std::uint32_t all = 0;
    rebuild(block, [&](Statement& statement, Block& out) {
      std::uint32_t facts = guard(statement.body) | guard(statement.otherwise);
      for (const NodeId* operand : operands_of(statement)) {
        if (*operand != no_node) facts |= facts_[*operand];
      }
      if (statement.kind == Kind::break_loop || statement.kind == Kind::leave) facts |= jumps;
      all |= facts;
      // A counted loop ends by itself, but it may be a wait with a time limit.
      const bool is_counted = on_cpu_ && statement.kind == Kind::count && (facts & jumps) != 0;
      if (program_.failed_threads_go_on && statement.kind == Kind::loop)
        out.push_back(limit_loop(statement, facts));
      else if (program_.failed_threads_go_on && statement.kind == Kind::count)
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
      operands.push_back(make_landmark(program_, loop.where));
      operands.push_back(make_constant(program_, types::boolean, progresses ? 1 : 0));
      if (!progresses) note_changes(loop.body);
    }
    prepend(loop.body,
            make_hook(program_, on_cpu_ ? ops::spin : ops::poll, std::move(operands), loop.where));
    return declare_trips(trips, loop.where);
  }

  /// The same where failed threads go on. A thread leaves the loop, and counts as failed. It cannot
  /// do that alone if it meets others there, so then it ends, as a last resort.
  Statement limit_loop(Statement& loop, std::uint32_t facts) {
    const NodeId trips = make_variable(program_, {&types::u32});
    const bool is_alone = (facts & meets_others) == 0, waits = (facts & polls) != 0;
    may_hold_lock_ |= is_alone && waits;
    const NodeIds operands{trips,
                           make_integer(program_, types::u32, is_alone && waits ? 4096 : 1 << 20),
                           make_constant(program_, types::boolean, waits || !is_alone ? 1 : 0)};
    Statement test{.kind = Kind::branch,
                   .value = make_operation(program_, ops::gives_up, types::boolean, operands),
                   .where = loop.where};
    test.body.push_back(is_alone ? Statement{.kind = Kind::break_loop, .where = loop.where}
                                 : make_hook(program_, ops::end_thread, {}, loop.where));
    prepend(loop.body, std::move(test));
    return declare_trips(trips, loop.where);
  }

  /// ptxas gathers a warp for a matrix instruction ahead of a guarded store, which may be the one
  /// that frees a lock for the other lanes. An explicit `__syncwarp` stays where it is.
  void rejoin_warps() {
    replace_statements(program_, [&](Statement& statement, Block& out) {
      if (statement.kind == Kind::evaluate &&
          (program_[statement.value].operation->effects & effect::converges) != 0)
        out.push_back(make_hook(program_, ops::rejoin, {}, statement.where));
      out.push_back(std::move(statement));
    });
  }

  /// A failed thread skips a counted loop that is very long, since its bound may be the failure.
  void limit_count(Statement& loop) {
    if (program_[loop.value].is(Code::constant) && program_[loop.stop].is(Code::constant)) return;
    const Type& type = program_.type(loop.target);
    Statement test{.kind = Kind::branch,
                   .value = make_operation(program_, ops::may_count, types::boolean,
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
  void note_changes(Block& body) {
    for_each_block(body, [&](Block& block) {
      for (Statement& statement : block) {
        const NodeId place = statement.target;
        if (statement.kind != Kind::assign || program_[place].operation == &ops::changing) continue;
        statement.target =
            make_operation(program_, ops::changing, program_.type(place), {place}, statement.where);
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
    const bool waits = (node.operation->effects & ops::waiting) == ops::waiting;
    const NodeId id = add_node(program, std::move(node));
    if (!waits) return id;
    const SourceLocation where = program[id].where;
    const NodeId site = make_landmark(program, where);
    return add_node(program, {&ops::at_site, &program.type(id), {site, id}, 0, where});
  });
}

/// On the CPU device, a loop that waits lets other threads run. On a GPU, it ends once a thread has
/// raised, since that may be the one that it waits for.
inline void guard_waits(Program& program, const Modes& modes) {
  const bool on_cpu = modes.on_cpu;
  const Effects effects = effects_of(program);
  if ((effects & ops::waiting) == 0 && !modes.sanitize && !program.failed_threads_go_on) return;
  const bool raises = (effects & effect::raises) != 0;
  if (on_cpu || raises) SpinLoops(program, modes).guard();
  if ((effects & effect::cooperates) != 0) {
    hook_start(program, raises ? ops::watch_grid : ops::join_grid);
    hook_exits(program, ops::leave_grid, ops::leave_grid);
  }
  if (!on_cpu || (effects_of(program) & effect::waits) == 0) return;
  locate_waits(program);
  hook_start(program, ops::watch);
}

}  // namespace kiln::detail
