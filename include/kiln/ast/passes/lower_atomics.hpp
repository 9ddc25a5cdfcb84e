// Makes each atomic a relaxed one between fences, in the cheapest form that its scope allows.
#pragma once

#include <atomic>
#include <utility>

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

inline void lower_atomic(Program& program, Statement& statement, Region& out) {
  Node node = program[statement.value];
  const AtomicOptions options = node.get<AtomicOptions>();
  const bool is_total = options.order == std::memory_order_seq_cst;
  const bool releases =
      options.order == std::memory_order_release || options.order == std::memory_order_acq_rel;
  const bool acquires =
      options.order != std::memory_order_relaxed && options.order != std::memory_order_release;
  const auto add_fence = [&](Op fence, bool publishes) {
    const NodeId value = make_operation(program, fence, types::nothing, {}, node.where,
                                        Fence{options.scope, publishes});
    out.push_back({.value = value, .where = node.where});
  };

  Op op = node.op;
  if (options.scope != MemoryScope::device) {
    node.operands.push_back(make_integer(program, types::i32, static_cast<int>(options.scope)));
  } else if (op == Op::atomic_add && node.type->is_arithmetic() && *node.type != types::i64) {
    op = Op::native_atomic_add;
  }
  if (acquires && op == Op::atomic_load) op = Op::atomic_acquire;

  if (releases || is_total) add_fence(is_total ? Op::fence : Op::ordering_fence, true);
  statement.value = make_operation(program, op, *node.type, node.operands, node.where,
                                   AtomicOptions{.scope = options.scope});
  out.push_back(std::move(statement));
  if (acquires && op != Op::atomic_store && op != Op::atomic_acquire)
    add_fence(Op::ordering_fence, false);
}

/// Needs each atomic to be the value of a statement, as it was traced.
/// Leaves all atomics relaxed, except on mbarriers, whose instructions have their own order.
inline void lower_atomics(Program& program) {
  if (!has_effects(program, effect::communicates)) return;
  replace_statements(program, [&](Statement& statement, Region& out) {
    const Node* const node = statement.value != no_node ? &program[statement.value] : nullptr;
    if (node != nullptr && node->is_atomic() && !node->has(effect::convergent))
      return lower_atomic(program, statement, out);
    out.push_back(std::move(statement));
  });
}

}  // namespace kiln::detail
