// C++'s operators, `cast` and `select` on arrays. Each builds an expression, with its kernel
// meaning for each element. This header defines those of rank 0, so a lambda can write `x[0] / 2`.
#pragma once

#include <utility>

#include <kiln/array/expression.hpp>
#include <kiln/lang/control/select.hpp>
#include <kiln/lang/math/define_function.hpp>

namespace kiln {

namespace detail::elementwise {

#define KILN_DEFINE_BINARY(symbol, name)                   \
  struct name {                                            \
    template <class A, class B>                            \
    auto operator()(A&& a, B&& b) const {                  \
      return std::forward<A>(a) symbol std::forward<B>(b); \
    }                                                      \
  };

// The second operand of && and || is evaluated only where C++ would evaluate it.
#define KILN_DEFINE_LOGICAL(symbol, name)                     \
  struct name {                                               \
    using IsLazy = void;                                      \
    Var<bool> operator()(const auto& a, const auto& b) const; \
    static Var<bool> lazily(const auto& a, const auto& b) {   \
      const Guard left = a();                                 \
      return left symbol b();                                 \
    }                                                         \
  };

#define KILN_DEFINE_UNARY(symbol, name) \
  struct name {                         \
    template <class A>                  \
    auto operator()(A&& a) const {      \
      return symbol std::forward<A>(a); \
    }                                   \
  };

KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_BINARY)
KILN_COMPARISON_OPERATORS(KILN_DEFINE_BINARY)
KILN_EQUALITY_OPERATORS(KILN_DEFINE_BINARY)
KILN_LOGICAL_OPERATORS(KILN_DEFINE_LOGICAL)
KILN_UNARY_OPERATORS(KILN_DEFINE_UNARY)
#undef KILN_DEFINE_UNARY
#undef KILN_DEFINE_LOGICAL
#undef KILN_DEFINE_BINARY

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

namespace detail {

/// `Function` as `+=` and its kin apply it.
template <class Function>
struct Updating {
  template <class A, class B>
  auto operator()(Var<A> a, Var<B> b) const {
    return Function{}(std::move(a), converted<UpdateOperand<A, B>>(std::move(b), {}));
  }
};

}  // namespace detail

// These define the operators for `KILN_OPERANDS`, which is a concept.
#define KILN_BINARY_ARRAY_OPERATOR(symbol, name)                                                 \
  template <class A, class B>                                                                    \
    requires KILN_OPERANDS<A, B>                                                                 \
  auto operator symbol(A&& a, B&& b) {                                                           \
    return detail::combine(detail::elementwise::name{}, std::forward<A>(a), std::forward<B>(b)); \
  }
#define KILN_UNARY_ARRAY_OPERATOR(symbol, name)                              \
  template <KILN_OPERANDS A>                                                 \
  auto operator symbol(A&& a) {                                              \
    return detail::combine(detail::elementwise::name{}, std::forward<A>(a)); \
  }
#define KILN_ARRAY_OPERATORS                                                          \
  KILN_ARITHMETIC_OPERATORS(KILN_BINARY_ARRAY_OPERATOR)                               \
  KILN_COMPARISON_OPERATORS(KILN_BINARY_ARRAY_OPERATOR)                               \
  KILN_EQUALITY_OPERATORS(KILN_BINARY_ARRAY_OPERATOR)                                 \
  KILN_LOGICAL_OPERATORS(KILN_BINARY_ARRAY_OPERATOR)                                  \
  KILN_UNARY_OPERATORS(KILN_UNARY_ARRAY_OPERATOR)                                     \
  template <class To, KILN_OPERANDS X>                                                \
  auto cast(X&& x) {                                                                  \
    return detail::combine(detail::elementwise::Cast<To>{}, std::forward<X>(x));      \
  }                                                                                   \
  template <class C, class A, class B>                                                \
    requires KILN_OPERANDS<C, A, B>                                                   \
  auto select(C&& condition, A&& chosen, B&& otherwise) {                             \
    return detail::combine(detail::elementwise::Select{}, std::forward<C>(condition), \
                           std::forward<A>(chosen), std::forward<B>(otherwise));      \
  }

#define KILN_OPERANDS detail::ElementOperands
KILN_ARRAY_OPERATORS
#undef KILN_OPERANDS

}  // namespace kiln
