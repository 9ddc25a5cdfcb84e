// Whether memory that a kernel only reads may change while it runs.
#pragma once

#include <kiln/ast/threads.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// Whether an atomic adds a positive constant. That draws a ticket, and is no way to poll.
inline bool draws_ticket(const Program& program, const Node& atomic) {
  return atomic.operation->name == "atomic_add" && integer_value(program[atomic.operands[1]]) > 0;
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
    const Effects effects = node.operation->effects;
    acquires |= (effects & effect::acquires) != 0;
    waits |= node.is(Code::grid_barrier) || is_cluster_barrier(*node.operation);
    if (!node.is(Code::access) || (effects & effect::communicates) == 0 || uses[id] == 0) return;
    const bool is_update = Access::of(node.payload).kind >= Access::Kind::atomic_swap;
    waits |= !is_update || (has_open_loop && !draws_ticket(program, node));
  });
  return acquires || (waits && !program.waits_only_for_itself);
}

}  // namespace kiln::detail
