// Atomic operations on elements of global or shared memory.
#pragma once

#include <utility>

#include <kiln/lang/var.hpp>

namespace kiln {
namespace detail {
namespace ops {

inline constexpr Snippet atomic_add_snippet{"atomic_add", "", R"(
template <class T, class U> inline T atomicAdd(T* address, U value) {
  T old = *(volatile T*)address, sum;
  do sum = old + value;
  while (!__atomic_compare_exchange(address, &old, &sum, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
  return old;
}
)"};

inline constexpr Effects atomic_effects = effect::reads | effect::writes | effect::communicates;
inline constexpr Operation atomic_add{.name = "atomic_add",
                                      .spelling = "atomicAdd($0, $1)",
                                      .effects = atomic_effects,
                                      .needs = &atomic_add_snippet};
inline constexpr Operation atomic_add_i64{
    .name = "atomic_add",
    .spelling = "(long long)atomicAdd((unsigned long long*)$0, (unsigned long long)$1)",
    .effects = atomic_effects,
    .needs = &atomic_add_snippet,
    .precedence = Precedence::prefix};

}  // namespace ops

/// The address of an element. Throws if `target` is a variable, which no other thread can see.
template <class T>
NodeId address_in_memory(const Var<T>& target, SourceLocation where) {
  Trace& trace = Trace::current(where);
  const NodeId place = handle_of(target).place();
  if (trace.program()[place].is(Code::variable)) {
    fail<TraceError>(trace.where(),
                     {"this needs an element of an array, such as x[i], but it was given "
                      "a variable. `auto v = x[i]` copies: write `auto& v = x[i]`"});
  }
  return trace.apply(ops::address, pointer_to<T>, {place});
}

}  // namespace detail

/// Adds to an element in one step, and returns what the element held before.
template <detail::KernelValue Target, detail::NumberValue X>
auto atomic_add(Target&& target, X&& value,
                detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  using T = element_t<Target>;
  static_assert(
      !std::is_const_v<std::remove_reference_t<Target>>,
      "kiln: this value is read-only. To write to an array, take it as Span<T>, not Span<const T>");
  static_assert(Arithmetic<T> && sizeof(T) >= 4,
                "kiln: atomic_add takes 32- and 64-bit integers, float and double");
  const NodeId operand = node_as<T>(std::forward<X>(value), where);
  const Operation& operation = type_of<T> == types::i64 ? ops::atomic_add_i64 : ops::atomic_add;
  return perform<T>(operation, {address_in_memory(target, where), operand}, where);
}

}  // namespace kiln
