// Whether memory that a kernel only reads may change while it runs, and the loops that wait for
// that.
#pragma once

#include <utility>
#include <vector>

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// An atomic load of one address, round after round, in a loop that has no fixed end.
struct Poll {
  NodeId pointer;
  bool is_spin;  ///< Its loop touches no other memory.
};

class PollFinder {
 public:
  static std::vector<Poll> find(const Program& program) {
    std::vector<Poll> polls;
    for_each_statement(program, [&](const Statement& loop) {
      const bool is_open = loop.kind == Statement::Kind::loop ||
                           (loop.kind == Statement::Kind::for_loop && may_end_early(loop));
      if (!is_open) return;
      PollFinder finder(program);
      if (loop.target != no_node) finder.varies_[program[loop.target].variable()] = 1;
      finder.visit(loop.body);
      for (const NodeId pointer : finder.pointers_)
        polls.push_back({pointer, !finder.stores_ && !finder.loads_});
    });
    return polls;
  }

 private:
  explicit PollFinder(const Program& program)
      : program_(program),
        varies_(program.variables.size()),
        is_visited_(program.functions.size()) {}

  static bool may_end_early(const Statement& loop) {
    bool breaks = false;
    for_each_statement(loop.body, [&](const Statement& inner) {
      breaks |= inner.kind == Statement::Kind::break_loop;
    });
    return breaks || may_return(loop);
  }

  void visit(const Region& body) {
    for_each_statement(body, [&](const Statement& statement) {
      if (statement.value != no_node) note_changes(program_[statement.value]);
      if (statement.target == no_node || statement.kind == Statement::Kind::declare) return;
      const Node& whole = whole_of(program_, statement.target);
      if (whole.is(Op::variable)) varies_[whole.variable()] = 1;
      stores_ |= statement.kind == Statement::Kind::store && !whole.is(Op::variable);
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

  void note_changes(const Node& node) {
    stores_ |= node.is_access() && !node.is_read_only_access();
    if (!node.is(Op::call)) return;
    for_each_argument(program_, node, [&](NodeId argument, VariableId id) {
      const Variable& parameter = program_.variables[id];
      if (!parameter.is_reference || parameter.is_const) return;
      const Node& whole = whole_of(program_, argument);
      if (whole.is(Op::variable)) varies_[whole.variable()] = 1;
      stores_ |= !whole.is(Op::variable);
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
    if (node.is(Op::load) && !whole_of(program_, node.operands[0]).is(Op::variable)) {
      loads_ = true;
      return varies || stores_;
    }
    if (!node.is_access()) return varies;
    if (node.is_read_only_access() && !varies && node.has(effect::communicates))
      pointers_.push_back(node.operands[0]);
    return true;
  }

  const Program& program_;
  Table varies_, is_visited_;
  NodeIds pointers_;
  bool stores_ = false, loads_ = false;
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
  Table uses = count_uses(program);
  bool has_open_loop = false;
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.kind == Kind::evaluate) --uses[statement.value];
    has_open_loop |= statement.kind == Kind::loop || statement.kind == Kind::break_loop;
  });
  bool acquires = false, waits = false;
  for_each_node(program, [&](NodeId id, const Node& node) {
    const Effects effects = node.effects;
    acquires |= (effects & effect::acquires) != 0;
    waits |= node.is(Category::grid_barrier) || node.is(Op::cluster_sync);
    if (!node.is_access() || (effects & effect::communicates) == 0 || uses[id] == 0) return;

    waits |= !node.is_read_modify_write() || (has_open_loop && !draws_ticket(program, node));
  });
  return acquires || (waits && !program.waits_only_for_itself);
}

}  // namespace kiln::detail
