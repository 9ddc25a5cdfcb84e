// Atomic operations on elements of global or shared memory.
#pragma once

#include <atomic>
#include <type_traits>
#include <utility>

#include <kiln/lang/atomic_ops.hpp>

namespace kiln {

/// The last argument of an atomic operation. The defaults are CUDA's.
struct AtomicOptions {
  std::memory_order order = std::memory_order_relaxed;
  MemoryScope scope = MemoryScope::device;
};

namespace detail {

/// The address of an element. Throws if `target` is a variable, which no other thread can see.
inline NodeId address_in_memory(const Handle& target, const Type& pointer, SourceLocation where) {
  Trace& trace = Trace::current(where);
  const NodeId place = target.place();
  const Program& program = trace.program();
  NodeId whole = place;
  while (program[whole].is(Code::member) || (program[whole].is(Code::element) &&
                                             program.type(program[whole].operands[0]).is_array())) {
    whole = program[whole].operands[0];
  }
  if (program[whole].is(Code::variable)) {
    fail<TraceError>(trace.where(),
                     {"this needs an element of an array, such as x[i], but it was given "
                      "a variable. `auto v = x[i]` copies: write `auto& v = x[i]`"});
  }
  const Node& base = program[program[whole].operands[0]];
  if (base.is(Code::variable) &&
      program.variables[base.variable()].role == Variable::Role::local_array) {
    fail<TraceError>(trace.where(),
                     {"this needs global or shared memory, but it was given an element "
                      "of a local array. No other thread sees that: use plain operators"});
  }
  return trace.apply(ops::address, pointer, {place});
}

template <class T>
NodeId address_in_memory(const Var<T>& target, SourceLocation where) {
  return address_in_memory(handle_of(target), pointer_to<T>, where);
}

/// Records the operation, with the fences that its order asks for. `operands` start with an
/// address.
inline NodeId record_atomic(const Operation& operation, Access::Kind kind, NodeIds operands,
                            AtomicOptions options, SourceLocation where) {
  Trace& trace = Trace::current(where);
  const auto [order, scope] = options;
  const bool is_load = kind == Access::Kind::atomic_load;
  const bool is_store = kind == Access::Kind::atomic_store;
  const bool is_total = order == std::memory_order_seq_cst;
  const bool releases = order == std::memory_order_release || order == std::memory_order_acq_rel;
  const bool acquires = order != std::memory_order_relaxed && order != std::memory_order_release;
  if ((is_load && releases) || (is_store && acquires && !is_total)) {
    fail<TraceError>(trace.where(), {operation.name, " cannot ", is_load ? "release" : "acquire",
                                     ". Its .order is std::memory_order_relaxed, _",
                                     is_load ? "acquire" : "release", " or _seq_cst"});
  }
  if (scope != MemoryScope::device)
    operands.push_back(trace.constant(types::i32, static_cast<unsigned>(scope)));
  const Type& type = is_store ? types::nothing : *trace.program().type(operands[0]).element;

  const bool is_builtin = operation.name == ops::atomic_add.name && scope == MemoryScope::device &&
                          type.is_arithmetic() && type != types::i64;
  const Operation& chosen = is_builtin            ? ops::builtin_atomic_add
                            : is_load && acquires ? ops::atomic_acquire
                                                  : operation;

  if (releases || is_total)
    record_fence(is_total ? ops::threadfences : ops::order_fences, scope, where);
  const NodeId old =
      trace.perform(trace.apply(chosen, type, std::move(operands), Access{kind, scope}.payload()));
  if (acquires && !is_load && !is_store)
    record_fence(ops::order_fences, scope, where, Access::Kind::read);
  return old;
}

template <class Target>
constexpr bool check_writable() {
  static_assert(
      !std::is_const_v<std::remove_reference_t<Target>>,
      "kiln: this value is read-only. To write to an array, take it as Span<T>, not Span<const T>");
  return true;
}

template <class Target, class... Xs>
NodeId access_atomically(const Operation& operation, Access::Kind kind, AtomicOptions options,
                         SourceLocation where, Target& target, Xs&&... values) {
  NodeIds operands{no_node, node_as<element_t<Target>>(std::forward<Xs>(values), where)...};
  operands[0] = address_in_memory(target, where);
  return record_atomic(operation, kind, std::move(operands), options, where);
}

template <class T>
concept AtomicInteger = std::is_integral_v<T> && sizeof(T) >= 4;

/// A type that memory moves in one piece.
template <class T>
concept Word = sizeof(T) <= 8 && alignof(T) == sizeof(T);

}  // namespace detail

// The types that an operation takes: a test of `T`, and the same in words.
#define KILN_REQUIRE_NUMBERS(name)                                                               \
  static_assert(detail::AtomicInteger<T> || std::is_floating_point_v<T> || detail::HalfFloat<T>, \
                "kiln: " name " takes 32- and 64-bit integers, float, double, Half and BFloat16")
#define KILN_REQUIRE_INTEGERS(name) \
  static_assert(detail::AtomicInteger<T>, "kiln: " name " takes 32- and 64-bit integers")
#define KILN_REQUIRE_UNSIGNED(name)                                \
  static_assert(detail::AtomicInteger<T> && std::is_unsigned_v<T>, \
                "kiln: " name " takes unsigned 32- and 64-bit integers")
#define KILN_REQUIRE_WORDS(name)                                                       \
  static_assert(detail::Word<T> && sizeof(T) >= 2,                                     \
                "kiln: " name                                                          \
                " takes integers, floats and enums of 16, 32 or 64 bits, and structs " \
                "of those sizes that are aligned to their size")
#define KILN_REQUIRE_LOADABLE(name)                                                      \
  static_assert(detail::Word<T>, "kiln: " name                                           \
                                 " takes bool, integers, floats, enums, and structs of " \
                                 "1, 2, 4 or 8 bytes that are aligned to their size")

// `atomic_add(x[i], v)` and the other rows of the table. Each changes the element in one step, and
// returns what it held before.
#define KILN_DEFINE_UPDATE(name, types, next, ...)                                                 \
  template <detail::KernelValue Target, detail::AnyValue X>                                        \
  auto atomic_##name(Target&& target, X&& value, AtomicOptions options = {},                       \
                     detail::SourceLocation where = detail::SourceLocation::current()) {           \
    using T = element_t<Target>;                                                                   \
    using Kind = detail::Access::Kind;                                                             \
    KILN_REQUIRE_##types("atomic_" #name);                                                         \
    static_assert(detail::check_writable<Target>());                                               \
    constexpr Kind kind = std::string_view(next) == "v" ? Kind::atomic_swap : Kind::atomic_update; \
    return Var<T>(detail::FromNode{detail::access_atomically(                                      \
        detail::ops::atomic_##name, kind, options, where, target, std::forward<X>(value))});       \
  }
KILN_ATOMIC_UPDATES(KILN_DEFINE_UPDATE)

/// Stores `value` if the element has the bits of `expected`. Returns what it held before.
template <detail::KernelValue Target, detail::AnyValue Expected, detail::AnyValue X>
auto atomic_cas(Target&& target, Expected&& expected, X&& value, AtomicOptions options = {},
                detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  using T = element_t<Target>;
  KILN_REQUIRE_WORDS("atomic_cas");
  static_assert(check_writable<Target>());
  return Var<T>(FromNode{access_atomically(ops::atomic_cas, Access::Kind::atomic_update, options,
                                           where, target, std::forward<Expected>(expected),
                                           std::forward<X>(value))});
}

/// Reads an element that other threads may be writing.
template <detail::KernelValue Target>
auto atomic_load(Target&& target, AtomicOptions options = {},
                 detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  using T = element_t<Target>;
  KILN_REQUIRE_LOADABLE("atomic_load");
  return Var<T>(FromNode{
      access_atomically(ops::atomic_load, Access::Kind::atomic_load, options, where, target)});
}

/// Writes an element that other threads may be reading or writing.
template <detail::KernelValue Target, detail::AnyValue X>
void atomic_store(Target&& target, X&& value, AtomicOptions options = {},
                  detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  using T = element_t<Target>;
  KILN_REQUIRE_LOADABLE("atomic_store");
  static_assert(check_writable<Target>());
  access_atomically(ops::atomic_store, Access::Kind::atomic_store, options, where, target,
                    std::forward<X>(value));
}

#undef KILN_DEFINE_UPDATE
#undef KILN_REQUIRE_LOADABLE
#undef KILN_REQUIRE_WORDS
#undef KILN_REQUIRE_UNSIGNED
#undef KILN_REQUIRE_INTEGERS
#undef KILN_REQUIRE_NUMBERS

}  // namespace kiln
