// Atomic operations whose element or whose value is an `AnyVar`.
#pragma once

#include <array>
#include <utility>

#include <kiln/any/var.hpp>
#include <kiln/ast/operation_info.hpp>
#include <kiln/lang/threads/atomic.hpp>

namespace kiln {
namespace detail::dynamic {

using AtomicNumbers = Joined<PromotedIntegers, Floats>;
using AtomicUnsigned = TypeList<unsigned, std::uint64_t>;
using AtomicExchTypes = Joined<TypeList<std::int16_t, std::uint16_t>, AtomicNumbers>;
using AtomicCasTypes = Joined<AtomicExchTypes, TypeList<__int128_t, __uint128_t>>;

/// As the typed `atomic_operand`: a number that updates an integer keeps its type.
inline NodeId atomic_operand(AnyType element, const AnyVar& value) {
  const Type& to = described(element);
  const Type& from = described(value.type());
  demand(!from.is_wide_integer() || !to.is_integer(), {},
         {"this ", element.name(), " is narrower than the ", value.type().name(),
          " that goes to it. Convert that with cast"});
  return to.is_integer() ? take(value) : convert(take(value), to);
}

/// A typed target keeps its own checks, and may be the element of a captured array.
template <class Target>
NodeId address_of(Target& target, bool is_written, SourceLocation where) {
  if constexpr (Untyped<Target>) {
    return address_in_memory(is_written ? writable(target) : handle_of(target),
                             pointer_to(described(target.type())), where);
  } else {
    static_assert(check_writable<Target>());
    return address_in_memory(target, where);
  }
}

template <class Types, class Target, class... Xs>
NodeId access(Op atomic, AtomicOptions options, SourceLocation where, Target& target,
              Xs&&... values) {
  const Builder builder = Builder::current(where);
  const std::array<AnyVar, sizeof...(Xs)> given{std::forward<Xs>(values)...};
  NodeIds operands{dynamic::address_of(target, !given.empty(), where)};
  const AnyType element(*builder.type(operands[0]).element);
  check_operand(info(atomic).name, Types{}, element);
  for (const AnyVar& value : given) operands.push_back(atomic_operand(element, value));
  return record_atomic(atomic, std::move(operands), options);
}

template <class Target, class... Xs>
concept AtomicOperands =
    Operands<Target, Xs...> && (Place<Target> || std::is_same_v<Plain<Target>, AnyVar>);

/// The type in which an atomic returns what the element held before.
template <class Target>
using OldValue = std::conditional_t<Untyped<Target>, AnyVar, Var<element_t<Target>>>;

}  // namespace detail::dynamic

#define KILN_DEFINE_UPDATE(name, Types)                                                    \
  template <class Target, class X>                                                         \
    requires detail::dynamic::AtomicOperands<Target, X>                                    \
  auto atomic_##name(Target&& target, X&& value, AtomicOptions options = {}, KILN_WHERE) { \
    using namespace detail;                                                                \
    return dynamic::OldValue<Target>(FromNode{dynamic::access<dynamic::Types>(             \
        Op::atomic_##name, options, where, target, std::forward<X>(value))});              \
  }
KILN_DEFINE_UPDATE(add, AtomicNumbers)
KILN_DEFINE_UPDATE(sub, AtomicNumbers)
KILN_DEFINE_UPDATE(min, AtomicNumbers)
KILN_DEFINE_UPDATE(max, AtomicNumbers)
KILN_DEFINE_UPDATE(nanmin, AtomicNumbers)
KILN_DEFINE_UPDATE(nanmax, AtomicNumbers)
KILN_DEFINE_UPDATE(and, PromotedIntegers)
KILN_DEFINE_UPDATE(or, PromotedIntegers)
KILN_DEFINE_UPDATE(xor, PromotedIntegers)
KILN_DEFINE_UPDATE(inc, AtomicUnsigned)
KILN_DEFINE_UPDATE(dec, AtomicUnsigned)
KILN_DEFINE_UPDATE(exch, AtomicExchTypes)
#undef KILN_DEFINE_UPDATE

template <class Target, class Expected, class X>
  requires detail::dynamic::AtomicOperands<Target, Expected, X>
auto atomic_cas(Target&& target, Expected&& expected, X&& value, AtomicOptions options = {},
                KILN_WHERE) {
  using namespace detail;
  return dynamic::OldValue<Target>(FromNode{dynamic::access<dynamic::AtomicCasTypes>(
      Op::atomic_cas, options, where, target, std::forward<Expected>(expected),
      std::forward<X>(value))});
}

template <detail::dynamic::AtomicOperands Target>
AnyVar atomic_load(Target&& target, AtomicOptions options = {}, KILN_WHERE) {
  using namespace detail;
  return AnyVar(
      FromNode{dynamic::access<dynamic::TypesUpTo64Bits>(Op::atomic_load, options, where, target)});
}

template <class Target, class X>
  requires detail::dynamic::AtomicOperands<Target, X>
void atomic_store(Target&& target, X&& value, AtomicOptions options = {}, KILN_WHERE) {
  using namespace detail;
  dynamic::access<dynamic::TypesUpTo64Bits>(Op::atomic_store, options, where, target,
                                            std::forward<X>(value));
}

}  // namespace kiln
