// Whether memory that a kernel only reads may change while it runs, and the loops that poll it.
#pragma once

#include <utility>
#include <vector>

#include <kiln/ast/analysis/pointers.hpp>

namespace kiln::detail {

/// An atomic load of one address, round after round, in a loop that has no fixed end.
struct Poll {
  NodeId pointer;
  bool is_spin;  ///< Its loop stores nothing, and does not move through an array.
};

class PollFinder {
 public:
  static std::vector<Poll> find(const Program& program) {
    std::vector<Poll> polls;
    Pointers pointers(program);
    for_each_statement(program, [&](const Statement& loop) {
      const bool is_open = loop.kind == Statement::Kind::loop ||
                           (loop.kind == Statement::Kind::for_loop && may_end_early(loop));
      if (!is_open) return;
      PollFinder finder(program, pointers);
      if (loop.target != no_node) finder.varies_[program[loop.target].variable()] = 1;
      finder.visit(loop.body);
      for (const NodeId pointer : finder.flags_)
        polls.push_back({pointer, !finder.stores_ && !finder.streams_});
    });
    return polls;
  }

 private:
  PollFinder(const Program& program, Pointers& pointers)
      : program_(program),
        pointers_(pointers),
        is_stored_to_(program.variables.size() + 1),
        varies_(program.variables.size()),
        is_visited_(program.functions.size()) {}

  static bool may_end_early(const Statement& loop) {
    const auto breaks = [](const Statement& each) {
      return each.kind == Statement::Kind::break_loop;
    };
    return any_statement(loop.body, breaks) || may_return(loop);
  }

  void visit(const Region& body) {
    for_each_statement(body, [&](const Statement& statement) {
      if (statement.value != no_node) note_changes(program_[statement.value]);
      if (statement.target == no_node || statement.kind == Statement::Kind::declare) return;
      note_change(statement.target);
    });
    for_each_statement(body, [&](const Statement& statement) {
      for (const NodeId operand : operands_of(statement)) {
        const bool is_first_value =
            statement.kind == Statement::Kind::declare && operand == statement.value;
        if (operand != no_node && visit(operand) && is_first_value)
          varies_[program_[statement.target].variable()] = 1;
      }
    });
  }

  void note_store(NodeId pointer) {
    stores_ = true;
    is_stored_to_[pointers_.alias_set(pointer)] = 1;
  }

  void note_change(NodeId place) {
    const Node& whole = whole_of(program_, place);
    if (whole.is(Op::variable)) varies_[whole.variable()] = 1;
    if (whole.is_subscript()) note_store(whole.operands[0]);
  }

  void note_changes(const Node& node) {
    if (node.is_access() && !node.is_read_only_access()) note_store(node.operands[0]);
    if (!node.is(Op::call)) return;
    for_each_argument(program_, node, [&](NodeId argument, VariableId id) {
      const Variable& parameter = program_.variables[id];
      if (parameter.is_reference && !parameter.is_const) note_change(argument);
    });
  }

  /// Returns whether its value may differ from round to round.
  bool visit(NodeId id) {
    const Node& node = program_[id];
    if (node.is(Op::variable)) return varies_[node.variable()] != 0;
    if (node.is(Op::call)) {
      for_each_argument(program_, node, [&](NodeId argument, VariableId parameter) {
        if (visit(argument)) varies_[parameter] = 1;
      });
      if (std::exchange(is_visited_[node.callee()], 1) == 0)
        visit(program_.functions[node.callee()].body);
      return true;
    }
    bool varies = false;
    for (const NodeId operand : node.operands) varies |= visit(operand);
    if (node.is(Op::load)) {
      const Node& whole = whole_of(program_, node.operands[0]);
      if (whole.is(Op::variable)) return varies;
      streams_ |= varies;
      return varies || is_stored_to_[pointers_.alias_set(whole.operands[0])] != 0;
    }
    if (!node.is_access()) return varies;
    if (node.is_read_only_access() && !varies && node.has(effect::communicates))
      flags_.push_back(node.operands[0]);
    return true;
  }

  const Program& program_;
  Pointers& pointers_;
  Table is_stored_to_;  ///< For each alias set.
  Table varies_, is_visited_;
  NodeIds flags_;
  bool stores_ = false, streams_ = false;
};

/// Whether an atomic adds a positive constant. That draws a ticket, and is no way to poll.
inline bool draws_ticket(const Program& program, const Node& atomic) {
  return (atomic.is(Op::atomic_add) || atomic.is(Op::native_atomic_add)) &&
         integer_value(program[atomic.operands[1]]) > 0;
}

/// Whether a thread can learn that the host, a peer or another stream has written something: by an
/// acquire, a fence or a wait. It cannot from its block's barriers or from warp operations.
inline bool sees_outside_writes(const Program& program) {
  using Kind = Statement::Kind;
  if (has_effects(program, effect::acquires)) return true;
  if (program.waits_only_for_itself || !has_effects(program, effect::waiting)) return false;
  Table uses = count_uses(program);
  bool has_open_loop = false;
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.kind == Kind::evaluate) --uses[statement.value];
    has_open_loop |= statement.kind == Kind::loop || statement.kind == Kind::break_loop;
  });
  bool waits = false;
  for_each_node(program, [&](NodeId id, const Node& node) {
    waits |= node.is(Category::grid_barrier) || node.is(Op::cluster_sync);
    if (!node.is_access() || !node.has(effect::communicates) || uses[id] == 0) return;
    waits |= !node.is_read_modify_write() || (has_open_loop && !draws_ticket(program, node));
  });
  return waits;
}

}  // namespace kiln::detail
