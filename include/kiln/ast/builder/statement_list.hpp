// The statements of a program while it is being traced. They are linked lists, because a value is
// often declared long after the trace has moved on from the place where it was made.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include <kiln/ast/builder/builder.hpp>
#include <kiln/ast/builder/limits.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

class StatementList {
 public:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  /// A region that is being traced, or has been.
  struct Scope {
    Mark first = none;
    Mark last = none;
    std::uint32_t outer = none;
    std::uint32_t function = 0;
    std::uint32_t depth = 0;    ///< Of regions, within its function.
    std::uint32_t callers = 0;  ///< The functions whose tracing waits for this one.
    bool is_open = true;
    bool is_in_loop = false;
  };

  explicit StatementList(const TraceLimits& limits) : limits_(limits) {
    entries_.reserve(16);
    open({});
  }

  std::uint32_t scope_id() const { return scope_; }
  bool has_blocks() const { return scopes_.size() > 1; }
  const Scope& scope() const { return scopes_[scope_]; }
  const Scope& scope_of(Mark mark) const { return scopes_[entries_[mark].scope]; }
  /// Advances with anything that could change an expression's value.
  std::uint32_t epoch() const { return epoch_; }

  Mark append(Statement statement) {
    ++epoch_;
    return insert_after(scope().last, {std::move(statement), false});
  }

  /// For a declaration, which changes no other value.
  void insert(Mark anchor, Statement statement) {
    insert_after(anchor, {std::move(statement), false});
  }

  /// A place between statements. It is two entries: the first stays behind, and the second moves
  /// with what is anchored to it.
  Mark mark() {
    const Mark stays = insert_after(scope().last, {});
    insert_after(stays, {});
    return stays;
  }

  void replace(Mark mark, Statement statement) {
    ++epoch_;
    entries_[mark].statement = std::move(statement);
    entries_[mark].is_mark = false;
  }

  bool has_statements_after(Mark mark) const {
    while (mark != none && entries_[mark].is_mark) mark = entries_[mark].next;
    return mark != none;
  }

  /// Whether a statement after `mark` jumps, or changes more than the variables declared there.
  bool has_effects_after(const Program& program, Mark mark) const {
    Table is_declared(program.variables.size());
    for (Table pending{entries_[mark].next}; !pending.empty();) {
      const Mark at = pending.back();
      pending.pop_back();
      if (at == none) continue;
      const Entry& entry = entries_[at];
      pending.push_back(entry.next);
      for (const std::uint32_t arm : entry.arms) {
        if (arm != none) pending.push_back(scopes_[arm].first);
      }
      const Statement& statement = entry.statement;
      if (entry.is_mark) continue;
      if (statement.is_jump()) return true;
      if (statement.value != no_node && program[statement.value].has(effect::side_effects))
        return true;
      if (statement.target == no_node) continue;
      const Node& whole = whole_of(program, statement.target);
      if (!whole.is(Op::variable)) return true;
      if (statement.kind != Statement::Kind::assign) is_declared[whole.variable()] = 1;
      if (is_declared[whole.variable()] == 0) return true;
    }
    return false;
  }

  void enter(Mark statement, Arm arm, SourceLocation where) {
    const Statement& holder = entries_[statement].statement;
    const std::uint32_t depth = scope_of(statement).depth + 1;
    limits_.check_block(depth, where);
    open({.function = scope().function,
          .depth = depth,
          .callers = scope().callers,
          .is_in_loop =
              holder.is_loop() || (holder.kind == Statement::Kind::branch && scope().is_in_loop)});
    entries_[statement].arms[static_cast<int>(arm)] = scope_;
  }

  /// Enters an arm, and moves into it all that follows `mark`.
  void enter_with(Mark statement, Arm arm, Mark mark, SourceLocation where) {
    if (entries_[mark].scope != scope_) {
      fail<TraceError>(where, {"this continues an if_ from another block. Write else_ or else_if_ "
                               "straight after the if_"});
    }
    enter(statement, arm, where);
    Scope& inner = scopes_[scope_];
    const Mark moved = std::exchange(entries_[mark].next, none);
    entries_[inner.first].next = moved;
    inner.last = std::exchange(scopes_[inner.outer].last, mark);
    for (Mark at = moved; at != none; at = entries_[at].next) entries_[at].scope = scope_;
  }

  /// Enters a region that no statement holds.
  void open(Scope scope) {
    scope.first = scope.last = static_cast<Mark>(entries_.size());
    scope.outer = std::exchange(scope_, static_cast<std::uint32_t>(scopes_.size()));
    scopes_.push_back(scope);
    entries_.push_back({.scope = scope_});
    ++epoch_;
  }

  void leave() {
    scopes_[scope_].is_open = false;
    scope_ = scopes_[scope_].outer;
    ++epoch_;
  }

  /// Moves a scope's statements out.
  Region collect(std::uint32_t scope, std::uint32_t depth = 0) {
    Region region;
    std::size_t count = 0;
    for (Mark at = scopes_[scope].first; at != none; at = entries_[at].next)
      count += entries_[at].is_mark ? 0U : 1U;
    region.reserve(count);
    for (Mark at = scopes_[scope].first; at != none; at = entries_[at].next) {
      Entry& entry = entries_[at];
      if (entry.is_mark) continue;
      // `&&` and `else_if_` move regions deeper after they have been traced.
      limits_.check_block(depth, entry.statement.where);
      if (entry.arms[0] != none) entry.statement.body = collect(entry.arms[0], depth + 1);
      if (entry.arms[1] != none) entry.statement.otherwise = collect(entry.arms[1], depth + 1);
      region.push_back(std::move(entry.statement));
    }
    return region;
  }

 private:
  /// A statement or a mark. Each scope starts with a mark.
  struct Entry {
    Statement statement{};
    bool is_mark = true;
    std::uint32_t scope = none;
    Mark next = none;
    std::uint32_t arms[2] = {none, none};
  };

  Mark insert_after(Mark anchor, Entry entry) {
    const auto mark = static_cast<Mark>(entries_.size());
    entry.scope = entries_[anchor].scope;
    entry.next = std::exchange(entries_[anchor].next, mark);
    if (entry.next == none) scopes_[entry.scope].last = mark;
    entries_.push_back(std::move(entry));
    return mark;
  }

  const TraceLimits& limits_;
  std::vector<Entry> entries_;
  std::vector<Scope> scopes_;
  std::uint32_t scope_ = none;
  std::uint32_t epoch_ = 0;
};

}  // namespace kiln::detail
