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
KILN_API NodeId address_in_memory(const Handle& target, const Type& pointer, SourceLocation where);

template <class T>
NodeId address_in_memory(const Var<T>& target, SourceLocation where) {
  return address_in_memory(handle_of(target), pointer_to<T>, where);
}

/// Records the operation, with the fences that its order asks for. `operands` start with an
/// address, and numbers among the rest may still have types of their own.
KILN_API NodeId record_atomic(const ops::Atomic& atomic, NodeIds operands, AtomicOptions options);

/// A number that updates an integer keeps its type, since converting it could change its value.
template <class T, class X>
NodeId atomic_operand(const ops::Atomic& atomic, X&& value, SourceLocation where) {
  using From = element_t<X>;
  if constexpr (std::is_integral_v<T> && std::is_scalar_v<From> && std::is_convertible_v<From, T>) {
    if (atomic.kind == Access::Kind::atomic_update)
      return node_as<From>(std::forward<X>(value), where);
  }
  return node_as<T>(std::forward<X>(value), where);
}

template <class Target, class... Xs>
NodeId access_atomically(const ops::Atomic& atomic, AtomicOptions options, SourceLocation where,
                         Target& target, Xs&&... values) {
  NodeIds operands{no_node,
                   atomic_operand<element_t<Target>>(atomic, std::forward<Xs>(values), where)...};
  operands[0] = address_in_memory(target, where);
  return record_atomic(atomic, std::move(operands), options);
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
#define KILN_DEFINE_UPDATE(name, types, ...)                                             \
  template <detail::KernelValue Target, detail::AnyValue X>                              \
  auto atomic_##name(Target&& target, X&& value, AtomicOptions options = {},             \
                     detail::SourceLocation where = detail::SourceLocation::current()) { \
    using T = element_t<Target>;                                                         \
    KILN_REQUIRE_##types("atomic_" #name);                                               \
    static_assert(detail::check_writable<Target>());                                     \
    return Var<T>(detail::FromNode{detail::access_atomically(                            \
        detail::ops::atomic_##name, options, where, target, std::forward<X>(value))});   \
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
  return Var<T>(
      FromNode{access_atomically(ops::atomic_cas, options, where, target,
                                 std::forward<Expected>(expected), std::forward<X>(value))});
}

/// Reads an element that other threads may be writing.
template <detail::KernelValue Target>
auto atomic_load(Target&& target, AtomicOptions options = {},
                 detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  using T = element_t<Target>;
  KILN_REQUIRE_LOADABLE("atomic_load");
  return Var<T>(FromNode{access_atomically(ops::atomic_load, options, where, target)});
}

/// Writes an element that other threads may be reading or writing.
template <detail::KernelValue Target, detail::AnyValue X>
void atomic_store(Target&& target, X&& value, AtomicOptions options = {},
                  detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  using T = element_t<Target>;
  KILN_REQUIRE_LOADABLE("atomic_store");
  static_assert(check_writable<Target>());
  access_atomically(ops::atomic_store, options, where, target, std::forward<X>(value));
}

#undef KILN_DEFINE_UPDATE
#undef KILN_REQUIRE_LOADABLE
#undef KILN_REQUIRE_WORDS
#undef KILN_REQUIRE_UNSIGNED
#undef KILN_REQUIRE_INTEGERS
#undef KILN_REQUIRE_NUMBERS

}  // namespace kiln

#ifndef KILN_COMPILED
#include <kiln/lang/threads/atomic-inl.hpp>
#endif
