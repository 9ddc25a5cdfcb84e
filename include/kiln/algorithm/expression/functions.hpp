// The operators and functions of kernel values, on whole arrays. Both come from one set of tables.
#pragma once

#include <utility>

#include <kiln/array/operators.hpp>
#include <kiln/core/callable.hpp>
#include <kiln/lang/math/functions.hpp>

namespace kiln {

template <class T, int N>
inline constexpr bool detail::has_elements<View<T, N>> = true;

#define KILN_OPERANDS detail::WholeArrayOperands
KILN_ARRAY_OPERATORS
#undef KILN_OPERANDS

/// The expression that applies `function` to the elements of arrays, expressions and scalars.
template <class F, class... Xs>
auto map(F function, Xs&&... operands)
  requires(sizeof...(Xs) > 0)
{
  using namespace detail;
  // After an error, an expression of some kind keeps the callers from adding more.
  [[maybe_unused]] const auto stand_in = [](auto... none) {
    return combine(elementwise::promote{}, View<const int, 0>(none...));
  };
  if constexpr (!(ElementwiseOrScalar<Xs> && ...)) {
    static_assert(always_false<F>,
                  "kiln: map takes Arrays, Views, array expressions and scalars. Copy host data "
                  "with to_device first");
    return stand_in();
  } else if constexpr (cannot_take<F, Var<element_t<Xs>>...>()) {
    static_assert(always_false<F>,
                  "kiln: the function of map must take one Var<T> or auto for each operand, by "
                  "value or by const reference");
    return stand_in();
  } else if constexpr (!AnyValue<decltype(function(std::declval<Var<element_t<Xs>>>()...))>) {
    static_assert(always_false<F>,
                  "kiln: the function of map must return one value. For several outputs, use "
                  "map_batched or parallel_for");
    return stand_in();
  } else if constexpr (!std::is_invocable_v<const F&, Var<element_t<Xs>>...>) {
    static_assert(always_false<F>, "kiln: the function of map cannot be mutable");
    return stand_in();
  } else {
    return combine(std::move(function), std::forward<Xs>(operands)...);
  }
}

#define KILN_LIFT(name, count) KILN_DEFINE_ELEMENTWISE(name, true)
#define KILN_LIFT_FAST(name, ...)                     \
  namespace detail::elementwise {                     \
  KILN_DEFINE_FUNCTOR(fast_##name, return fast::name) \
  }                                                   \
  namespace fast {                                    \
  KILN_DEFINE_ARRAY_FUNCTION(name, fast_##name, true) \
  }

KILN_ELEMENTWISE_MATH(KILN_LIFT)
KILN_FIXED_ARITY_MATH(KILN_DEFINE_ELEMENTWISE_OF)
KILN_FAST_MATH(KILN_LIFT_FAST)
KILN_FAST_INSTRUCTIONS(KILN_LIFT_FAST)
KILN_LIFT_FAST(divide, 2)
#undef KILN_LIFT_FAST
#undef KILN_LIFT

// An expression's scalars become kernel values. So these do here what the functions of kernel
// values do for a signed host integer beside an unsigned value: they keep the result unsigned.
#define KILN_UNSIGNED_RIGHT(name)                                                  \
  template <detail::Elementwise X, detail::HostBesideUnsigned<element_t<X>> Y>     \
  auto name(X&& x, Y&& y, KILN_WHERE) {                                            \
    return kiln::name(std::forward<X>(x), detail::beside<element_t<X>>(y, where)); \
  }
#define KILN_UNSIGNED_EITHER(name)                                             \
  KILN_UNSIGNED_RIGHT(name)                                                    \
  template <detail::Elementwise Y, detail::HostBesideUnsigned<element_t<Y>> X> \
  auto name(X&& x, Y&& y, KILN_WHERE) {                                        \
    return kiln::name(std::forward<Y>(y), x, where);                           \
  }
KILN_UNSIGNED_EITHER(min)
KILN_UNSIGNED_EITHER(minimum)
KILN_UNSIGNED_EITHER(mulhi)
KILN_UNSIGNED_RIGHT(floor_div)
KILN_UNSIGNED_RIGHT(floor_mod)
KILN_UNSIGNED_RIGHT(ceil_div)
#undef KILN_UNSIGNED_EITHER
#undef KILN_UNSIGNED_RIGHT

template <class X, class Low, detail::HostBesideUnsigned<detail::ExtremeOf<false, X, Low>> High>
  requires detail::ArrayOperands<X, Low>
auto clamp(X&& x, Low&& low, High&& high, KILN_WHERE) {
  return kiln::clamp(std::forward<X>(x), std::forward<Low>(low),
                     detail::beside<detail::ExtremeOf<false, X, Low>>(high, where));
}

// These outrank <algorithm>'s for const operands.
template <class X>
  requires detail::Elementwise<X>
auto min(const X& a, const X& b) {
  return detail::combine(detail::elementwise::min_of{}, a, b);
}

template <class X>
  requires detail::Elementwise<X>
auto max(const X& a, const X& b) {
  return detail::combine(detail::elementwise::max_of{}, a, b);
}

}  // namespace kiln
