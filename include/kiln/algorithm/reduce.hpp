// Reductions. Each takes an array or an expression, and gives a new array without waiting for it.
// `sum(x)` reduces all elements to rank 0, and `sum<Axes...>(x)` takes those axes away. `lazy::sum`
// gives an expression instead, in which the reduced axes have an extent of 1.
#pragma once

#include <kiln/algorithm/expression/functions.hpp>
#include <kiln/algorithm/reduce/lazy.hpp>

namespace kiln {
namespace detail {

/// The whole input is one reduction. `results` is a new array.
KILN_API void reduce_input(const AnyView& results, Input& input, SourceLocation where);

template <class Reducer, AxisSet Axes, class Init, class Term>
auto reduce_now(const ReducedTerm<Reducer, Axes, Init, Term>& term, SourceLocation where) {
  ErasedInput<Plain<decltype(term)>> input(term, where);
  const auto extents = extents_of(where, term);
  Indices<rank_of<Term> - std::popcount(Axes)> kept{};
  for (std::size_t axis = 0, k = 0; k < kept.size(); ++axis) {
    if (!has_axis(Axes, axis)) kept[k++] = extents[axis];
  }
  Array<typename Reducer::Result, static_cast<int>(kept.size())> result(kept, where);
  reduce_input({view_of(result), input.type}, input, where);
  return result;
}

/// The type of a dot product: that of a sum of what the two types meet in.
template <class A, class B>
auto dot_type() {
  if constexpr (Numeric<A> && Numeric<B>) {
    using Sum = SumOf<std::common_type_t<Computed<A>, Computed<B>>>;
    constexpr bool has_sign = std::is_signed_v<Computed<A>> || std::is_signed_v<Computed<B>>;
    return std::conditional<Integer<Sum> && has_sign, std::int64_t, Sum>{};
  } else if constexpr (requires { typename std::common_type_t<A, B>; }) {
    return std::type_identity<WideVec<std::common_type_t<A, B>>>{};
  } else {
    return std::type_identity<
        WideVec<element_t<decltype(Var<Computed<A>>() * Var<Computed<B>>())>>>{};
  }
}

/// A term of a dot product of type `Sum`.
template <class Sum>
struct WideProduct {
  template <class A, class B>
  auto operator()(const Var<A>& a, const Var<B>& b) const {
    using WideA = std::conditional_t<Scalar<Sum>, Sum, Accumulator<WideVec<A>>>;
    using WideB = std::conditional_t<Scalar<Sum>, Sum, Accumulator<WideVec<B>>>;
    return kiln::cast<WideA>(a) * kiln::cast<WideB>(b);
  }
};

}  // namespace detail

#define KILN_DEFINE_REDUCTION(name, ...)                                      \
  namespace lazy {                                                            \
  template <int... Axes, detail::Elementwise E>                               \
  [[nodiscard]] auto name(E&& values) {                                       \
    using namespace detail::reducers;                                         \
    return detail::reducing<Axes...>(__VA_ARGS__{}, std::forward<E>(values)); \
  }                                                                           \
  }                                                                           \
  template <int... Axes, detail::Elementwise E>                               \
  [[nodiscard]] auto name(E&& values, KILN_WHERE) {                           \
    return detail::reduce_now(lazy::name<Axes...>(values), where);            \
  }

/// Integers are summed in 64 bits, and 16-bit floats as `float`. The sum of nothing is 0.
KILN_DEFINE_REDUCTION(sum, Sum<detail::SumOf<element_t<E>>>)
/// How many elements are not zero.
KILN_DEFINE_REDUCTION(count, Count)
KILN_DEFINE_REDUCTION(any, Truth<false>)
KILN_DEFINE_REDUCTION(all, Truth<true>)

// Integers give a `double`, and no elements give NaN. The variance is that of the population.
KILN_DEFINE_REDUCTION(mean, Mean<element_t<E>>)
KILN_DEFINE_REDUCTION(variance, Variance<element_t<E>>)

// `min` and `max` ignore NaNs, and `minimum` and `maximum` propagate them.
KILN_DEFINE_REDUCTION(min, Extreme<element_t<E>, Seek::least, true>)
KILN_DEFINE_REDUCTION(max, Extreme<element_t<E>, Seek::greatest, true>)
KILN_DEFINE_REDUCTION(minimum, Extreme<element_t<E>, Seek::least, false>)
KILN_DEFINE_REDUCTION(maximum, Extreme<element_t<E>, Seek::greatest, false>)

// The first position of what `min` or `max` gives, in the row-major order of the reduced axes.
KILN_DEFINE_REDUCTION(argmin, PositionOfExtreme<element_t<E>, Seek::least>)
KILN_DEFINE_REDUCTION(argmax, PositionOfExtreme<element_t<E>, Seek::greatest>)

#undef KILN_DEFINE_REDUCTION

namespace lazy {

template <int... Axes, detail::Elementwise A, detail::Elementwise B>
[[nodiscard]] auto dot(A&& a, B&& b) {
  using namespace detail;
  static_assert(check_product<element_t<A>, element_t<B>>());
  using Sum = typename decltype(dot_type<element_t<A>, element_t<B>>())::type;
  return reducing<Axes...>(reducers::Sum<Sum>{},
                           combine(WideProduct<Sum>{}, std::forward<A>(a), std::forward<B>(b)));
}

template <int... Axes, detail::Elementwise E, detail::HostValue Init, class Op>
[[nodiscard]] auto reduce(E&& values, const Init& init, Op op, KILN_WHERE) {
  using Types = detail::reducers::FoldTypes<element_t<E>, Init, Op>;
  using T = typename Types::State;
  return detail::reducing<Axes...>(
      detail::reducers::Fold<T, Op, typename Types::Result>{{std::move(op)}},
      std::forward<E>(values), detail::initial_value<T>(init, where));
}

template <int... Axes, detail::Elementwise E, class Op>
[[nodiscard]] auto reduce(E&& values, Op op) {
  return detail::reducing<Axes...>(detail::reducers::Fold<element_t<E>, Op>{{std::move(op)}},
                                   std::forward<E>(values));
}

}  // namespace lazy

/// The sum of `a * b`. The products are as wide as the sum.
template <int... Axes, detail::Elementwise A, detail::Elementwise B>
[[nodiscard]] auto dot(const A& a, const B& b, KILN_WHERE) {
  return detail::reduce_now(lazy::dot<Axes...>(a, b), where);
}

/// Combines `init` and then the elements, in their order. `op` must be associative.
template <int... Axes, detail::Elementwise E, detail::HostValue Init, class Op>
[[nodiscard]] auto reduce(const E& values, const Init& init, Op op, KILN_WHERE) {
  return detail::reduce_now(lazy::reduce<Axes...>(values, init, std::move(op), where), where);
}

/// With no initial value, there must be at least one element.
template <int... Axes, detail::Elementwise E, class Op>
[[nodiscard]] auto reduce(const E& values, Op op, KILN_WHERE) {
  return detail::reduce_now(lazy::reduce<Axes...>(values, std::move(op)), where);
}

}  // namespace kiln
