// The functions of kernel values, on arrays. They come from the tables that define those.
#pragma once

#include <utility>

#include <kiln/algorithm/expression/expression.hpp>
#include <kiln/lang/math/functions.hpp>

namespace kiln {
namespace detail::elementwise {

template <class To>
struct Cast {
  template <class X>
  auto operator()(X&& x) const {
    return kiln::cast<To>(std::forward<X>(x));
  }
};

struct Select {
  using IsLazy = void;

  template <class A, class B>
  Var<std::common_type_t<A, B>> operator()(const auto& condition, Var<A> a, Var<B> b) const;

  static auto lazily(const auto& condition, const auto& a, const auto& b) {
    return kiln::select(condition(), a, b);
  }
};

}  // namespace detail::elementwise

template <class To, detail::Elementwise X>
auto cast(X&& x) {
  return detail::combine(detail::elementwise::Cast<To>{}, std::forward<X>(x));
}

/// For each element, evaluates only the arm that is chosen.
template <class C, class A, class B>
requires detail::ArrayOperands<C, A, B>
auto select(C&& condition, A&& chosen, B&& otherwise) {
  return detail::combine(detail::elementwise::Select{}, std::forward<C>(condition),
                         std::forward<A>(chosen), std::forward<B>(otherwise));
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
auto min(const X& a, const X& b) { return detail::combine(detail::elementwise::min_of{}, a, b); }

template <class X>
requires detail::Elementwise<X>
auto max(const X& a, const X& b) { return detail::combine(detail::elementwise::max_of{}, a, b); }

}  // namespace kiln
