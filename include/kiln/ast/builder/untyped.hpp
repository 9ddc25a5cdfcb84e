// The kernel language on untyped values. The library's own kernels and some passes are written in
// it, as ordinary functions that a program need not compile.
//
// Each function means what its typed twin does, with C++'s conversions applied to the types that
// the values turn out to have. Nothing is checked here: the verifier does that.
#pragma once

#include <initializer_list>
#include <utility>

#include <kiln/ast/builder/control.hpp>
#include <kiln/ast/builder/span.hpp>
#include <kiln/ast/builder/threads.hpp>
#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/builder/value.hpp>
#include <kiln/core/numbers/concepts.hpp>

namespace kiln::detail::untyped {

using Operands = std::initializer_list<Operand>;

inline NodeIds nodes_of(Operands operands) {
  NodeIds nodes;
  nodes.reserve(operands.size());
  for (const Operand& operand : operands) nodes.push_back(operand.node());
  return nodes;
}

inline NodeId node_of(const Operand& value) { return value.node(); }
inline Value value_of(NodeId node) { return Value(FromNode{node}); }

// Expressions.

inline Value apply(Op op, const Type& type, Operands operands = {}) {
  return value_of(Builder::current().apply(op, type, nodes_of(operands)));
}

/// With the type that the operation's `Typing` gives.
inline Value apply(Op op, Operands operands) {
  return apply(op, result_type(op, operands.begin()->type(), operands.end()[-1].type()), operands);
}

/// Runs an operation that has effects, here and once.
inline Value perform(Op op, const Type& type, Operands operands = {}) {
  const Builder builder = Builder::current();
  return value_of(builder.perform(builder.apply(op, type, nodes_of(operands))));
}

inline void perform(Op op, Operands operands = {}) {
  const Builder builder = Builder::current();
  builder.perform(builder.apply(op, types::nothing, nodes_of(operands)));
}

inline Value cast(const Type& type, const Operand& x) { return apply(Op::cast, type, {x}); }
inline Value as_bool(const Operand& x) { return cast(types::boolean, x); }
inline Value as_int(const Operand& x) { return cast(types::i32, x); }
inline Value as_unsigned(const Operand& x) { return cast(types::u32, x); }
inline Value as_index(const Operand& x) { return cast(types::i64, x); }
inline Value bit_cast(const Type& type, const Operand& x) { return apply(Op::bit_cast, type, {x}); }

/// A record or an array. Parts that are left out at the end are zero.
inline Value assemble(const Type& type, Operands parts) {
  return value_of(Builder::current().assemble(type, nodes_of(parts)));
}

/// The value whose bytes are all 0.
inline Value zero(const Type& type) {
  if (type.is_pointer()) return cast(type, std::uint64_t{0});
  // A conversion to 16 bits is an instruction that no compiler folds.
  return type.is_scalar() && !type.is_half_float() ? cast(type, 0) : assemble(type, {});
}

#define KILN_DEFINE_OPERATOR(symbol, name)                           \
  inline Value operator symbol(const Operand& a, const Operand& b) { \
    return apply(Op::name, {a, b});                                  \
  }
#define KILN_DEFINE_WITH_UPDATE(symbol, name) \
  KILN_DEFINE_OPERATOR(symbol, name)          \
  inline Value& operator symbol##=(Value & a, const Operand & b) { return a = a symbol b; }
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_WITH_UPDATE)
KILN_COMPARISON_OPERATORS(KILN_DEFINE_OPERATOR)
KILN_EQUALITY_OPERATORS(KILN_DEFINE_OPERATOR)
#undef KILN_DEFINE_WITH_UPDATE
#undef KILN_DEFINE_OPERATOR

inline Value operator-(const Operand& x) { return apply(Op::negate, {x}); }
inline Value operator~(const Operand& x) { return apply(Op::bit_not, {x}); }
inline Value operator!(const Operand& x) { return apply(Op::logical_not, types::boolean, {x}); }

/// The left operand of `&&` or `||`.
struct Guard : ShortCircuit {
  template <std::convertible_to<Operand> X>
  Guard(X&& left) : ShortCircuit(as_bool(std::forward<X>(left)).handle().take()) {}
};

inline Value operator&&(const Guard& a, const Operand& b) {
  return value_of(a.join(Op::logical_and, as_bool(b).handle().take()));
}
inline Value operator||(const Guard& a, const Operand& b) {
  return value_of(a.join(Op::logical_or, as_bool(b).handle().take()));
}

/// The arms are numbers, or have one type.
inline Value select(const Operand& condition, const Operand& a, const Operand& b) {
  const Type& type = a.type() == b.type() ? a.type() : types::common(a.type(), b.type());
  return apply(Op::select, type, {as_bool(condition), cast(type, a), cast(type, b)});
}

// Unlike their typed twins, these convert mixed signs as an operator would.
inline Value min(const Operand& a, const Operand& b) { return apply(Op::min, {a, b}); }
inline Value max(const Operand& a, const Operand& b) { return apply(Op::max, {a, b}); }

/// `Op::popc`, `Op::clz` or `Op::ffs`.
inline Value count_bits(Op op, const Operand& x) {
  return apply(op, types::i32, {cast(types::integer(x.type().size, false), x)});
}

// Control flow.

inline void if_(
    const Operand& condition, Callback<void()> body, Callback<void()> otherwise = [] {}) {
  record_branch(as_bool(condition).handle().take(), body, otherwise);
}

inline void while_(Callback<Value()> condition, Callback<void()> body) {
  record_while([&] { return as_bool(condition()).handle().take(); }, body, {});
}

inline void break_if(const Operand& condition) {
  if_(condition, [] { record_jump(Jump::break_loop, {}); });
}
inline void return_if(const Operand& condition) {
  if_(condition, [] { record_jump(Jump::return_, {}); });
}

struct RangeCursor : LoopCursor {
  using LoopCursor::LoopCursor;
  Value operator*() const { return value_of(counter()); }
};
using Range = LoopRange<RangeCursor>;

/// The counter has the type of `start + stop`.
inline Range range(const Operand& start, const Operand& stop, const Operand& step = 1) {
  const Type& type = types::common(start.type(), stop.type());
  const NodeIds bounds = nodes_of({cast(type, start), cast(type, stop), as_index(step)});
  return {bounds[0], bounds[1], bounds[2]};
}

inline Range range(const Operand& stop) { return range(0, stop); }

// Memory.

inline Value parameter(const Type& type) {
  return value_of(Builder::current().add_parameter(type)[0]);
}

inline Span span_parameter(const Type& element, int rank, bool is_const = false) {
  return Span(
      Shape::from_parts(Builder::current().add_parameter(pointer_to(element), rank, is_const)));
}

inline Span shared(const Type& element, std::initializer_list<Index> extents,
                   std::size_t alignment = 1) {
  return Span(declare_array(pointer_to(element), Role::shared_array, extents, alignment, {}));
}

inline Span local(const Type& element, std::initializer_list<Index> extents,
                  std::size_t alignment = 1) {
  return Span(declare_array(pointer_to(element), Role::local_array, extents, alignment, {}));
}

inline Span dynamic_shared(const Type& element) {
  return Span(declare_array(pointer_to(element), Role::dynamic_array, {}, 1, {}));
}

inline Value address_of(const Value& place) {
  return apply(Op::address, pointer_to(place.type()), {place});
}

/// Any atomic operation. Returns what the element held before, or for a store nothing of use.
inline Value atomic(Op op, const Value& element, Operands values = {}, AtomicOptions options = {}) {
  NodeIds operands = nodes_of(values);
  operands.insert(operands.begin(),
                  address_in_memory(element.handle(), pointer_to(element.type()), {}));
  const NodeId old = record_atomic(op, std::move(operands), options);
  return old != no_node ? value_of(old) : Value(false);
}

// Threads.

inline Value thread_idx(int axis = 0) {
  return value_of(record_position(Op::thread_idx, axis, {}));
}
inline Value block_idx(int axis = 0) { return value_of(record_position(Op::block_idx, axis, {})); }
inline Value block_dim(int axis = 0) { return value_of(record_position(Op::block_dim, axis, {})); }
inline Value grid_dim(int axis = 0) { return value_of(record_position(Op::grid_dim, axis, {})); }
inline Value global_id(int axis = 0) { return value_of(record_position(Op::global_id, axis, {})); }

inline Value thread_rank() { return apply(Op::thread_rank, types::i32); }
inline Value lane_id() { return apply(Op::lane_id, types::i32); }
inline Value lanemask_lt() { return apply(Op::lanemask_lt, types::u32); }

inline void syncthreads() { perform(Op::syncthreads); }
inline void syncwarp() { perform(Op::syncwarp, {all_lanes}); }

inline Value ballot(const Operand& vote, const Operand& mask = all_lanes) {
  return perform(Op::ballot, types::u32, {mask, as_bool(vote)});
}

/// `Op::shfl`, `Op::shfl_up`, `Op::shfl_down` or `Op::shfl_xor`.
inline Value shuffle(Op op, const Operand& value, const Operand& lane, int width = warp_size,
                     const Operand& mask = all_lanes) {
  const NodeIds nodes = nodes_of({mask, value, lane});
  return value_of(record_shuffle(op, nodes[0], nodes[1], nodes[2], width));
}

/// A reduction or an inclusive scan of a whole warp or block.
inline Value collective(Op op, const Operand& value,
                        Callback<Value(const Value&, const Value&)> combine) {
  const auto on_nodes = [&](NodeId a, NodeId b) {
    return combine(value_of(a), value_of(b)).handle().take();
  };
  const NodeIds operands{Operand(all_lanes).node(), Builder::current().snapshot(value.node())};
  return value_of(record_collective(op, operands, warp_size, {on_nodes, false}));
}

}  // namespace kiln::detail::untyped
