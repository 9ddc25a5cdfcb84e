#pragma once

#include <algorithm>

#include <kiln/ast/analysis/pointer_flow.hpp>
#include <kiln/ast/passes/fold.hpp>
#include <kiln/lang/threads/atomic.hpp>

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

inline std::uint64_t highest(const Type& integer) {
  return ~std::uint64_t{0} >> (64 - integer.bits() + (integer.is_signed() ? 1 : 0));
}

/// The nearest value of the integer type `to`.
inline NodeId saturated(NodeId value, const Type& to) {
  Trace& trace = Trace::current();
  const Type& from = trace.program().type(value);
  const auto bound = [&](const Operation& extreme, std::uint64_t bits) {
    const Type& type = types::promoted(from);
    Node node{&extreme,
              &type,
              {trace.convert(value, type), trace.constant(type, bits)},
              0,
              trace.where()};
    value = fold(trace.program(), node);
  };
  if (highest(from) > highest(to)) bound(ops::min, highest(to));
  if (from.is_signed() && !types::holds_all(to, from))
    bound(ops::max, to.is_signed() ? ~highest(to) : 0);
  return trace.convert(value, to);
}

/// Converts the values in `operands` to the element's type, with the result that the operation's
/// formula has for their true values.
inline void convert_values(const ops::Atomic& atomic, NodeIds& operands, const Type& to) {
  using Use = ops::ValueUse;
  Trace& trace = Trace::current();
  const Type& from = trace.program().type(operands[1]);
  const auto test = [&](const Operation& comparison, NodeId a, NodeId b) {
    return trace.apply(comparison, types::boolean, {a, b});
  };
  const bool is_extreme = atomic.use == Use::minimum || atomic.use == Use::maximum;
  if (from.is_integer() && atomic.use == Use::wrap_limit) {
    // As in C++'s `old >= v`, a limit of -1 is the whole range.
    const Type& bits = types::integer(std::max(from.size, to.size), false);
    operands[1] = saturated(trace.convert(operands[1], bits), to);
  } else if (from.is_integer() && is_extreme) {
    operands[1] = saturated(operands[1], to);
  } else if (from.is_float() && to.is_integer() && is_extreme) {
    // A NaN is ignored. The conversion saturates, but would make that 0.
    const NodeId value = Handle(operands[1]).place(Variable::Role::temporary);
    const NodeId neutral =
        trace.constant(to, atomic.use == Use::minimum ? highest(to) : ~highest(to));
    operands[1] = trace.apply(ops::select, to,
                              {test(ops::equal, value, value), trace.convert(value, to), neutral});
  } else if (atomic.use == Use::expected && from.is_integer() && from.size > to.size) {
    // No element has the bits of a number that needs more of them, so it swaps for itself.
    const NodeId expected = Handle(operands[1]).place(Variable::Role::temporary);
    const auto fits = [&](bool is_signed) {
      const NodeId narrow = trace.convert(expected, types::integer(to.size, is_signed));
      return test(ops::equal, trace.convert(narrow, from), expected);
    };
    const NodeId stored = Handle(trace.convert(operands[2], to)).place(Variable::Role::temporary);
    operands[1] = trace.convert(expected, to);
    operands[2] = trace.apply(
        ops::select, to,
        {test(ops::logical_or, fits(from.is_signed()), fits(false)), stored, operands[1]});
  }
  for (std::size_t k = 1; k < operands.size(); ++k) operands[k] = trace.convert(operands[k], to);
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

  const Type& element = *trace.program().type(operands[0]).element;
  const Type& type = is_store ? types::nothing : element;
  if (!is_load) convert_values(atomic, operands, element);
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
