// C++'s operators on arrays. Each builds an expression, with its kernel meaning for each element.
#pragma once

#include <utility>

#include <kiln/algorithm/expression/expression.hpp>
#include <kiln/lang/control/select.hpp>

namespace kiln {

#define KILN_DEFINE_OPERATOR(symbol, name)                                                       \
  template <class A, class B>                                                                    \
    requires detail::ArrayOperands<A, B>                                                         \
  auto operator symbol(A&& a, B&& b) {                                                           \
    return detail::combine(detail::elementwise::name{}, std::forward<A>(a), std::forward<B>(b)); \
  }

#define KILN_DEFINE_BINARY(symbol, name)                   \
  namespace detail::elementwise {                          \
  struct name {                                            \
    template <class A, class B>                            \
    auto operator()(A&& a, B&& b) const {                  \
      return std::forward<A>(a) symbol std::forward<B>(b); \
    }                                                      \
  };                                                       \
  }                                                        \
  KILN_DEFINE_OPERATOR(symbol, name)

// The second operand of && and || is evaluated only where C++ would evaluate it.
#define KILN_DEFINE_LOGICAL(symbol, name)                     \
  namespace detail::elementwise {                             \
  struct name {                                               \
    using IsLazy = void;                                      \
    Var<bool> operator()(const auto& a, const auto& b) const; \
    static Var<bool> lazily(const auto& a, const auto& b) {   \
      const Guard left = a();                                 \
      return left symbol b();                                 \
    }                                                         \
  };                                                          \
  }                                                           \
  KILN_DEFINE_OPERATOR(symbol, name)

#define KILN_DEFINE_UNARY(symbol, name)                                      \
  namespace detail::elementwise {                                            \
  struct name {                                                              \
    template <class A>                                                       \
    auto operator()(A&& a) const {                                           \
      return symbol std::forward<A>(a);                                      \
    }                                                                        \
  };                                                                         \
  }                                                                          \
  template <detail::Elementwise A>                                           \
  auto operator symbol(A&& a) {                                              \
    return detail::combine(detail::elementwise::name{}, std::forward<A>(a)); \
  }

KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_BINARY)
KILN_COMPARISON_OPERATORS(KILN_DEFINE_BINARY)
KILN_EQUALITY_OPERATORS(KILN_DEFINE_BINARY)
KILN_LOGICAL_OPERATORS(KILN_DEFINE_LOGICAL)
KILN_UNARY_OPERATORS(KILN_DEFINE_UNARY)

}  // namespace kiln

#undef KILN_DEFINE_UNARY
#undef KILN_DEFINE_LOGICAL
#undef KILN_DEFINE_BINARY
#undef KILN_DEFINE_OPERATOR
