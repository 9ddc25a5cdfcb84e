// The functions of kernel values, on arrays. They come from the tables that define those.
#pragma once

#include <utility>

#include <kiln/algorithm/expression.hpp>
#include <kiln/lang/math.hpp>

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

// The call is unqualified, so that it finds the overloads of headers that come later.
#define KILN_LIFT(name, count)                                                         \
  namespace detail::elementwise {                                                      \
  struct name##_of {                                                                   \
    template <class... Xs>                                                             \
    auto operator()(Xs&&... xs) const {                                                \
      return name(std::forward<Xs>(xs)...);                                            \
    }                                                                                  \
  };                                                                                   \
  }                                                                                    \
  template <class... Xs>                                                               \
  requires detail::ArrayOperands<Xs...>                                                \
  auto name(Xs&&... xs) {                                                              \
    return detail::combine(detail::elementwise::name##_of{}, std::forward<Xs>(xs)...); \
  }

KILN_ELEMENTWISE_MATH(KILN_LIFT)
#undef KILN_LIFT

// These outrank <algorithm>'s for const operands.
template <class X>
requires detail::Elementwise<X>
auto min(const X& a, const X& b) { return detail::combine(detail::elementwise::min_of{}, a, b); }

template <class X>
requires detail::Elementwise<X>
auto max(const X& a, const X& b) { return detail::combine(detail::elementwise::max_of{}, a, b); }

}  // namespace kiln
