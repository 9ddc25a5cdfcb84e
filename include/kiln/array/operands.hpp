// Which operands make an array expression, and how a header gives its functions an array form.
#pragma once

#include <utility>

#include <kiln/lang/values/var.hpp>
#include <kiln/runtime/memory/array.hpp>

namespace kiln::detail {

template <class X>
concept Composite = is_expression<Plain<X>>;

/// An `Array`, a `View` or an expression. It has a `value_type` and a `rank`.
template <class X>
concept Elementwise = DeviceArray<Plain<X>> || Composite<X>;

template <class X>
concept ElementwiseOrScalar = HostValue<X> || Elementwise<X>;

/// Operands of an operation that makes an array expression.
template <class... Xs>
concept ArrayOperands = (Elementwise<Xs> || ...) && (ElementwiseOrScalar<Xs> && ...);

/// array/expression.hpp defines it.
template <class F, class... Xs>
auto combine(F function, Xs&&... operands);

}  // namespace kiln::detail

#define KILN_DEFINE_FUNCTOR(name, ...)      \
  struct name {                             \
    template <class... Xs>                  \
    auto operator()(Xs&&... xs) const {     \
      __VA_ARGS__(std::forward<Xs>(xs)...); \
    }                                       \
  };

#define KILN_DEFINE_ARRAY_FUNCTION(name, functor, condition)                         \
  template <class... Xs>                                                             \
    requires detail::ArrayOperands<Xs...> && (condition)                             \
  auto name(Xs&&... xs) {                                                            \
    return detail::combine(detail::elementwise::functor{}, std::forward<Xs>(xs)...); \
  }

// The call is not qualified, so that it finds overloads that come later, such as the complex ones.
#define KILN_DEFINE_ELEMENTWISE(name, condition)                \
  namespace detail::elementwise {                               \
  KILN_DEFINE_FUNCTOR(name##_of, using kiln::name; return name) \
  }                                                             \
  KILN_DEFINE_ARRAY_FUNCTION(name, name##_of, condition)

/// `KILN_DEFINE_ELEMENTWISE` for exactly `count` operands.
#define KILN_DEFINE_ELEMENTWISE_OF(name, count) \
  KILN_DEFINE_ELEMENTWISE(name, sizeof...(Xs) == (count))
