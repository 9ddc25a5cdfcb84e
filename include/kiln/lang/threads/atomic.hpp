// Atomic operations on elements of global or shared memory.
#pragma once

#include <atomic>
#include <type_traits>
#include <utility>

#include <kiln/lang/threads/sync.hpp>

namespace kiln {

namespace detail {

template <class T>
NodeId address_in_memory(const Var<T>& target, SourceLocation where) {
  return address_in_memory(handle_of(target), type_of<T*>(), where);
}

/// An element of a span, or one of a captured array that a host index has picked.
template <class X>
concept Place = KernelValue<X> || (CapturedValue<X> && CapturedArray<X>);

template <CapturedArray X>
NodeId address_in_memory(X& target, SourceLocation where) {
  return address_in_memory(span_of(target, where)(), where);
}

/// A number that updates an integer keeps its type, since converting it could change its value.
template <class T, class X>
NodeId atomic_operand(Op atomic, X&& value, SourceLocation where) {
  using From = element_t<X>;
  static_assert(!Integer128<From> || !IntegerLike<T>,
                "kiln: this element is narrower than the 128-bit value. Convert that with cast<T>");
  if constexpr (Integer<T> && std::is_scalar_v<From> && std::is_convertible_v<From, T>) {
    if (atomic != Op::atomic_store && atomic != Op::atomic_exch)
      return node_as<From>(std::forward<X>(value), where);
  }
  return node_as<T>(std::forward<X>(value), where);
}

template <class Target, class... Xs>
NodeId access_atomically(Op atomic, AtomicOptions options, SourceLocation where, Target& target,
                         Xs&&... values) {
  NodeIds operands{no_node,
                   atomic_operand<element_t<Target>>(atomic, std::forward<Xs>(values), where)...};
  operands[0] = address_in_memory(target, where);
  return record_atomic(atomic, std::move(operands), options);
}

template <class T>
concept AtomicInteger = Integer<T> && sizeof(T) >= 4;

template <class T>
concept AtomicNumber = AtomicInteger<T> || std::is_floating_point_v<T> || HalfFloat<T>;

/// A type that one load or store moves.
template <class T>
concept SingleAccess = sizeof(T) <= 8 && alignof(T) == sizeof(T);

/// Whether this is an `atomic_add` to a `Vec`, which <kiln/linalg.hpp> defines.
template <Op Atomic, class Target>
concept AddsLanes = Atomic == Op::atomic_add && has_lanes<element_t<Target>>;

}  // namespace detail

// The types that an operation takes: a test of `T`, and the same in words.
#define KILN_REQUIRE_NUMBERS(name)       \
  static_assert(detail::AtomicNumber<T>, \
                "kiln: " name " takes 32- and 64-bit integers, float, double, Half and BFloat16")
#define KILN_REQUIRE_INTEGERS(name) \
  static_assert(detail::AtomicInteger<T>, "kiln: " name " takes 32- and 64-bit integers")
#define KILN_REQUIRE_UNSIGNED(name)                                \
  static_assert(detail::AtomicInteger<T> && std::is_unsigned_v<T>, \
                "kiln: " name " takes unsigned 32- and 64-bit integers")
#define KILN_REQUIRE_EXCHANGEABLE(name)                                                \
  static_assert(detail::SingleAccess<T> && sizeof(T) >= 2,                             \
                "kiln: " name                                                          \
                " takes integers, floats and enums of 16, 32 or 64 bits, and structs " \
                "of those sizes that are aligned to their size")
#define KILN_REQUIRE_LOADABLE(name)                                                             \
  static_assert(detail::SingleAccess<T>,                                                        \
                "kiln: " name                                                                   \
                " takes bool, integers, floats, enums, and structs of 1, 2, 4 or 8 bytes that " \
                "are aligned to their size")

// `atomic_add(x[i], v)` and its kin. Each changes the element in one step, and
// returns what it held before.
#define KILN_DEFINE_UPDATE(name, types)                                                    \
  template <detail::Place Target, detail::AnyValue X>                                      \
    requires(!detail::AddsLanes<detail::Op::atomic_##name, Target>)                        \
  auto atomic_##name(Target&& target, X&& value, AtomicOptions options = {}, KILN_WHERE) { \
    using T = element_t<Target>;                                                           \
    KILN_REQUIRE_##types("atomic_" #name);                                                 \
    static_assert(detail::check_writable<Target>());                                       \
    return Var<T>(detail::FromNode{detail::access_atomically(                              \
        detail::Op::atomic_##name, options, where, target, std::forward<X>(value))});      \
  }
KILN_DEFINE_UPDATE(add, NUMBERS)
KILN_DEFINE_UPDATE(sub, NUMBERS)
KILN_DEFINE_UPDATE(min, NUMBERS)
KILN_DEFINE_UPDATE(max, NUMBERS)
KILN_DEFINE_UPDATE(nanmin, NUMBERS)
KILN_DEFINE_UPDATE(nanmax, NUMBERS)
KILN_DEFINE_UPDATE(and, INTEGERS)
KILN_DEFINE_UPDATE(or, INTEGERS)
KILN_DEFINE_UPDATE(xor, INTEGERS)
KILN_DEFINE_UPDATE(inc, UNSIGNED)
KILN_DEFINE_UPDATE(dec, UNSIGNED)
KILN_DEFINE_UPDATE(exch, EXCHANGEABLE)

/// Only gives an error, for a `Vec` that no other overload takes.
template <detail::AnyValue X>
void atomic_add(const detail::TypedValue& /*vector*/, const X& /*value*/, AtomicOptions = {}) {
  static_assert(detail::always_false<X>,
                "kiln: atomic_add of a Vec needs #include <kiln/linalg.hpp>, and an element of a "
                "Span<T>, not of a Span<const T>");
}

/// Stores `value` if the element has the bits of `expected`. Returns what it held before. An
/// element of 16 bytes needs sm_90.
template <detail::Place Target, detail::AnyValue Expected, detail::AnyValue X>
auto atomic_cas(Target&& target, Expected&& expected, X&& value, AtomicOptions options = {},
                KILN_WHERE) {
  using namespace detail;
  using T = element_t<Target>;
  static_assert(sizeof(T) >= 2 && sizeof(T) <= 16 && alignof(T) == sizeof(T),
                "kiln: atomic_cas takes integers, floats and enums of 16, 32, 64 or 128 bits, and "
                "structs of those sizes that are aligned to their size");
  static_assert(check_writable<Target>());
  return Var<T>(
      FromNode{access_atomically(Op::atomic_cas, options, where, target,
                                 std::forward<Expected>(expected), std::forward<X>(value))});
}

/// Reads an element that other threads may be writing.
template <detail::Place Target>
auto atomic_load(Target&& target, AtomicOptions options = {}, KILN_WHERE) {
  using namespace detail;
  using T = element_t<Target>;
  KILN_REQUIRE_LOADABLE("atomic_load");
  return Var<T>(FromNode{access_atomically(Op::atomic_load, options, where, target)});
}

/// Writes an element that other threads may be reading or writing.
template <detail::Place Target, detail::AnyValue X>
void atomic_store(Target&& target, X&& value, AtomicOptions options = {}, KILN_WHERE) {
  using namespace detail;
  using T = element_t<Target>;
  KILN_REQUIRE_LOADABLE("atomic_store");
  static_assert(check_writable<Target>());
  access_atomically(Op::atomic_store, options, where, target, std::forward<X>(value));
}

#undef KILN_DEFINE_UPDATE
#undef KILN_REQUIRE_LOADABLE
#undef KILN_REQUIRE_EXCHANGEABLE
#undef KILN_REQUIRE_UNSIGNED
#undef KILN_REQUIRE_INTEGERS
#undef KILN_REQUIRE_NUMBERS

}  // namespace kiln
