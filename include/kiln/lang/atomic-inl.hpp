#pragma once

#include <kiln/ast/local_memory.hpp>
#include <kiln/lang/atomic.hpp>

namespace kiln::detail {

/// A GPU faults on these, although the CPU device would run them.
inline void refuse_local_atomics(Program& program) {
  const Table is_local = find_local_pointers(program);
  for_each_node(program, [&](NodeId, const Node& node) {
    const bool is_atomic =
        node.is(Code::access) && Access::of(node.payload).kind >= Access::Kind::atomic_load;
    if (!is_atomic || is_local[node.operands[0]] == 0) return;
    fail<TraceError>(node.where,
                     {"this needs global or shared memory, but it was given an element "
                      "of a local array. No other thread sees that: use plain operators"});
  });
}

KILN_API NodeId address_in_memory(const Handle& target, const Type& pointer, SourceLocation where) {
  Trace& trace = Trace::current(where);
  const NodeId place = target.place();
  if (whole_of(trace.program(), place).is(Code::variable)) {
    fail<TraceError>(trace.where(),
                     {"this needs an element of an array, such as x[i], but it was given a "
                      "variable. `auto v = x[i]` copies: write `auto& v = x[i]`",
                      trace.function() == 0 ? "" : ". Give a device function the span itself"});
  }
  return trace.apply(ops::address, pointer, {place});
}

KILN_API NodeId record_atomic(const ops::Atomic& atomic, NodeIds operands, AtomicOptions options) {
  Trace& trace = Trace::current();
  trace.on_finish(refuse_local_atomics);
  const auto [order, scope] = options;
  const bool is_load = atomic.kind == Access::Kind::atomic_load;
  const bool is_store = atomic.kind == Access::Kind::atomic_store;
  const bool is_total = order == std::memory_order_seq_cst;
  const bool releases = order == std::memory_order_release || order == std::memory_order_acq_rel;
  const bool acquires = order != std::memory_order_relaxed && order != std::memory_order_release;
  if ((is_load && releases) || (is_store && acquires && !is_total)) {
    fail<TraceError>(trace.where(),
                     {atomic.general.name, " cannot ", is_load ? "release" : "acquire",
                      ". Its .order is std::memory_order_relaxed, _",
                      is_load ? "acquire" : "release", " or _seq_cst"});
  }

  const Type& type = is_store ? types::nothing : *trace.program().type(operands[0]).element;
  const Operation* chosen = &atomic.general;
  if (scope != MemoryScope::device) {
    operands.push_back(trace.constant(types::i32, static_cast<unsigned>(scope)));
  } else if (atomic.builtin != nullptr && type.is_arithmetic() && type != types::i64) {
    chosen = atomic.builtin;
  }
  if (acquires && atomic.acquiring != nullptr) chosen = atomic.acquiring;

  if (releases || is_total)
    record_fence(is_total ? ops::threadfences : ops::order_fences, scope, {});
  const NodeId old = trace.perform(
      trace.apply(*chosen, type, std::move(operands), Access{atomic.kind, scope}.payload()));
  if (acquires && !is_store && chosen != atomic.acquiring)
    record_fence(ops::order_fences, scope, {}, Access::Kind::read);
  return old;
}

}  // namespace kiln::detail
