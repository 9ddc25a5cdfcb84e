// The least and the greatest of values, and values that are kept within bounds.
#pragma once

#include <cstdlib>
#include <type_traits>
#include <utility>

#include <kiln/lang/control/select.hpp>
#include <kiln/lang/math/integers.hpp>
#include <kiln/lang/math/real.hpp>

namespace kiln {
namespace detail {

/// As `Scalars`, but an integer may have 128 bits.
template <class... Xs>
concept ScalarsOrWide = ((AnyValue<Xs> && ScalarOrWide<Computed<element_t<Xs>>>) && ...) &&
                        ((KernelValue<Xs> || ...) || (ScalarOrWide<Plain<Xs>> && ...));

/// The type that holds the lesser or the greater of two values.
template <bool IsLeast, class X, class Y>
using ExtremeOf = std::conditional_t<IsLeast, SignedCommon<element_t<X>, element_t<Y>>,
                                     std::common_type_t<element_t<X>, element_t<Y>>>;

/// Calls `use` with the operands of `min`, or of `max`, in the type of its result.
template <bool IsLeast, class X, class Y, class Use>
constexpr auto with_extreme_operands(X&& x, Y&& y, SourceLocation where, Use use) {
  if constexpr (IsLeast && (KernelValue<X> || KernelValue<Y>) &&
                (HostBesideUnsigned<X, element_t<Y>> || HostBesideUnsigned<Y, element_t<X>>)) {
    return with_extreme_operands<true>(beside<element_t<Y>>(std::forward<X>(x), where),
                                       beside<element_t<X>>(std::forward<Y>(y), where), where, use);
  } else {
    using T = ExtremeOf<IsLeast, X, Y>;
    return use(saturated_to<T>(std::forward<X>(x), where),
               saturated_to<T>(std::forward<Y>(y), where));
  }
}

template <Op Opcode, class X, class Y>
auto extreme(X&& x, Y&& y, SourceLocation where) {
  const Builder builder = Builder::current(where);
  check_overload<rules::less, element_t<X>, element_t<Y>>();
  const auto compare = [&]<class A, class B>(A&& a, B&& b) {
    using T = element_t<A>;
    static_assert(std::totally_ordered<T>, "kiln: min and max need a type that has <");
    // Narrow integers are compared as ints, since CUDA has no overloads for them.
    const NodeId result = builder.apply(Opcode, types::promoted(type_of<T>()),
                                        {node_of(std::forward<A>(a)), node_of(std::forward<B>(b))});
    return Var<T>(FromNode{builder.convert(result, type_of<T>())});
  };
  constexpr bool is_least = Opcode == Op::min;
  return with_extreme_operands<is_least>(std::forward<X>(x), std::forward<Y>(y), where, compare);
}

/// `minimum` or `maximum`, which propagate a NaN.
template <Op Opcode, class X, class Y>
constexpr auto call_propagating_nan(SourceLocation where, X&& x, Y&& y) {
  const auto call = [&]<class A, class B>(A&& a, B&& b) {
    return call_as<Opcode, element_t<A>>(where, std::forward<A>(a), std::forward<B>(b));
  };
  constexpr bool is_least = Opcode == Op::minimum;
  return with_extreme_operands<is_least>(std::forward<X>(x), std::forward<Y>(y), where, call);
}

/// The result has the type of `min(max(x, low), high)`.
template <class X, class Low, class High>
constexpr auto call_clamp(SourceLocation where, X&& x, Low&& low, High&& high) {
  using Raised = ExtremeOf<false, X, Low>;
  if constexpr (HostBesideUnsigned<High, Raised>) {
    return call_clamp(where, std::forward<X>(x), std::forward<Low>(low),
                      beside<Raised>(high, where));
  } else {
    using T = Computed<ExtremeOf<true, Raised, High>>;
    return call_as<Op::clamp, T>(where, saturated_to<T>(std::forward<X>(x), where),
                                 saturated_to<T>(std::forward<Low>(low), where),
                                 saturated_to<T>(std::forward<High>(high), where));
  }
}

}  // namespace detail

// `min` and `max` ignore a NaN. The forms with const operands are spelt as in <algorithm>, but
// constrained, so they win under `using namespace std`.
#define KILN_DEFINE_EXTREME(name)                                                            \
  template <detail::NumberValue X, detail::NumberValue Y>                                    \
    requires detail::KernelOperands<X, Y>                                                    \
  auto name(X&& x, Y&& y, KILN_WHERE) {                                                      \
    return detail::extreme<detail::Op::name>(std::forward<X>(x), std::forward<Y>(y), where); \
  }                                                                                          \
  template <class X>                                                                         \
    requires detail::KernelNumber<X>                                                         \
  Var<element_t<X>> name(const X& x, const X& y) {                                           \
    return name(x, y, detail::SourceLocation{});                                             \
  }                                                                                          \
  template <class X, class Y, class... Rest>                                                 \
    requires(sizeof...(Rest) > 0 && detail::ScalarsOrWide<X, Y, Rest...>)                    \
  constexpr auto name(X&& x, Y&& y, Rest&&... rest) {                                        \
    if constexpr (detail::KernelOperands<X, Y>) {                                            \
      return name(name(std::forward<X>(x), std::forward<Y>(y), detail::SourceLocation{}),    \
                  std::forward<Rest>(rest)...);                                              \
    } else {                                                                                 \
      return name(name(x, y), std::forward<Rest>(rest)...);                                  \
    }                                                                                        \
  }                                                                                          \
  template <class X, class Z>                                                                \
    requires detail::ScalarsOrWide<X, Z>                                                     \
  constexpr auto name(const X& x, const X& y, Z z) {                                         \
    return name(name(x, y), z);                                                              \
  }
KILN_DEFINE_EXTREME(min)
KILN_DEFINE_EXTREME(max)
#undef KILN_DEFINE_EXTREME

/// The smaller value, or NaN if either is one.
KILN_DEFINE_MATH_2(minimum, Scalars, call_propagating_nan<Op::minimum>)

/// The larger value, or NaN if either is one.
KILN_DEFINE_MATH_2(maximum, Scalars, call_propagating_nan<Op::maximum>)

/// `clamp(x, low, high)`, as in <algorithm>: a NaN stays one.
KILN_DEFINE_MATH_3(clamp, Scalars, call_clamp)

template <class X>
  requires detail::Scalars<X>
constexpr auto clamp(const X& x, const X& low, const X& high) {
  return clamp(x, low, high, detail::SourceLocation{});
}

/// Clamps to 0 and 1. A NaN gives 0.
KILN_DEFINE_MATH_1(saturate, Scalars, call_real<Op::saturate>)

using std::abs;

template <detail::Scalars X>
  requires detail::ScalarsBeyondStd<X> || std::is_unsigned_v<detail::Plain<X>>
constexpr auto abs(X&& x, KILN_WHERE) {
  using T = detail::Promoted<X>;
  if constexpr (detail::Floating<T>) {
    return fabs(std::forward<X>(x), where);
  } else if constexpr (detail::HostValue<X>) {
    return +x;
  } else {
    return detail::call_as<detail::Op::abs, T>(where, std::forward<X>(x));
  }
}

template <detail::AnyValue X>
  requires detail::Integer128<element_t<X>>
constexpr auto abs(X&& x, KILN_WHERE) {
  using T = element_t<X>;
  if constexpr (detail::HostValue<X>) {
    return x > 0 || !detail::SignedLike<T> ? x : static_cast<T>(0 - static_cast<__uint128_t>(x));
  } else {
    constexpr auto operation = detail::SignedLike<T> ? detail::Op::abs : detail::Op::cast;
    return detail::make_expression<operation, T>(where, std::forward<X>(x));
  }
}

}  // namespace kiln
