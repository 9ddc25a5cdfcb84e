// The loops in which a thread waits for someone else to change a flag.
#pragma once

#include <utility>
#include <vector>

#include <kiln/ast/threads.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// An atomic load of one address, round after round, in a loop that has no fixed end.
struct Poll {
  NodeId pointer;
  bool is_spin;  ///< Its loop changes no memory.
};

class PollFinder {
 public:
  static std::vector<Poll> find(const Program& program) {
    std::vector<Poll> polls;
    for_each_statement(program, [&](const Statement& loop) {
      const bool is_open = loop.kind == Statement::Kind::loop ||
                           (loop.kind == Statement::Kind::count && may_end_early(loop));
      if (!is_open) return;
      PollFinder finder(program);
      if (loop.target != no_node) finder.varies_[program[loop.target].variable()] = 1;
      finder.visit(loop.body);
      for (const NodeId pointer : finder.pointers_) polls.push_back({pointer, !finder.stores_});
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
    return breaks || may_leave(loop);
  }

  void visit(const Block& body) {
    for_each_statement(body, [&](const Statement& statement) {
      if (statement.target == no_node || statement.kind == Statement::Kind::declare) return;
      const Node& whole = whole_of(program_, statement.target);
      if (whole.is(Code::variable)) varies_[whole.variable()] = 1;
      stores_ |= !whole.is(Code::variable);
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

  /// Returns whether its value may differ from round to round.
  bool visit(NodeId id) {
    const Node& node = program_[id];
    if (node.is(Code::variable)) return varies_[node.variable()] != 0;
    if (node.is(Code::call)) {
      for_each_argument(program_, node, [&](NodeId argument, VariableId parameter) {
        if (visit(argument)) varies_[parameter] = 1;
      });
      if (std::exchange(is_visited_[node.payload], 1) == 0)
        visit(program_.functions[node.payload].body);
      return true;
    }
    bool varies = false;
    for (const NodeId operand : node.operands) varies |= visit(operand);
    if (!node.is(Code::access)) return varies;
    const bool is_load = Access::of(node.payload).is_load();
    if (is_load && !varies && (node.operation->effects & effect::communicates) != 0)
      pointers_.push_back(node.operands[0]);
    stores_ |= !is_load;
    return true;
  }

  const Program& program_;
  Table varies_, is_visited_;
  NodeIds pointers_;
  bool stores_ = false;
};

}  // namespace kiln::detail
