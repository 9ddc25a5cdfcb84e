// Reductions. Each takes an array or an expression, and gives a new array without waiting for it.
// `sum(x)` reduces all elements to rank 0, and `sum<Axis>(x)` takes that axis away.
#pragma once

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/algorithm/expression/functions.hpp>
#include <kiln/algorithm/reduce/reducers.hpp>

namespace kiln {
namespace detail {

/// A reducer of reduce/reducers.hpp with its types erased. Its functions take and give nodes.
struct AnyReducer {
  const char* name;
  bool commutes;
  Callback<NodeId()> identity;
  Callback<NodeId(NodeId value, NodeId position)> lift;
  Callback<NodeId(NodeId state, NodeId extra)> finish;
  Operation combine;            ///< Of two states.
  Operation user_op;            ///< The user's operation that `combine` calls, if there is one.
  const void* extra = nullptr;  ///< A host value for `finish`, if it takes one.
  const Type* extra_type = nullptr;
};

/// Reduces an input of this shape along `axis`, into a new array.
KILN_API void reduce_input(const AnyView& results, const Input& input,
                           std::span<const Index> extents, int axis, const AnyReducer& reducer,
                           SourceLocation where);

/// `Extra` is one type or none.
template <int Axis, class Reducer, class E, class... Extra>
auto reduce_with(const Reducer& reducer, const E& expression, SourceLocation where,
                 const Extra&... extra) {
  static_assert(check_axis<Axis, E>());
  using State = typename Reducer::State;
  using Result = typename Reducer::Result;
  constexpr int rank = Axis == all_axes ? 0 : rank_of<E> - 1;
  const auto extents = extents_of(where, expression);
  Indices<rank> kept{};
  if constexpr (rank > 0) {
    for (std::size_t k = 0; k < kept.size(); ++k)
      kept[k] = extents[static_cast<int>(k) < Axis ? k : k + 1];
  }
  Array<Result, rank> result(kept, where);

  const auto identity = [&] { return node_of(reducer.identity()); };
  const auto lift = [&](NodeId value, NodeId position) {
    return node_of(
        reducer.lift(Var<element_t<E>>(FromNode{value}), Var<Index>(FromNode{position})));
  };
  const auto finish = [&](NodeId state, [[maybe_unused]] NodeId last) {
    return node_of(reducer.finish(Var<State>(FromNode{state}), Var<Extra>(FromNode{last})...));
  };
  Operation user_op;
  if constexpr (requires { reducer.combine; })
    user_op = erase_operation<typename Reducer::Value>(reducer.combine);
  reduce_input(
      {view_of(result), &type_of<Result>()}, ErasedInput<E, element_t<E>, Reducer>(expression),
      extents, Axis,
      {Reducer::name, Reducer::commutes, identity, lift, finish, erase_operation<State>(reducer),
       user_op, std::addressof(extra)..., &type_of<Extra>()...},
      where);
  return result;
}

/// How many elements go into each result.
template <int Axis, class E>
Index reduced_length(const E& expression, SourceLocation where) {
  const auto extents = extents_of(where, expression);
  constexpr auto axis = static_cast<std::size_t>(std::max(Axis, 0));
  return Axis == all_axes ? element_count(extents) : extents[axis];
}

/// For a reduction that has no result for no elements.
template <int Axis, class Reducer, class E>
auto reduce_some(const Reducer& reducer, const E& expression, SourceLocation where) {
  if (reduced_length<Axis>(expression, where) == 0) {
    fail<ShapeError>(
        where, {Reducer::name, " needs at least one element, but ",
                Axis == all_axes ? std::string() : concat({"axis ", Axis, " of "}), "the shape ",
                describe(extents_of(where, expression)),
                " has none. Check the size first, or use reduce with an initial value"});
  }
  return reduce_with<Axis>(reducer, expression, where);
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

#define KILN_DEFINE_REDUCTION(name, how, ...)                                                 \
  template <int Axis = detail::all_axes, detail::Elementwise E>                               \
  [[nodiscard]] auto name(E&& values,                                                         \
                          detail::SourceLocation where = detail::SourceLocation::current()) { \
    using namespace detail::reducers;                                                         \
    return detail::how<Axis>(__VA_ARGS__{}, values, where);                                   \
  }

/// Integers are summed in 64 bits, and 16-bit floats as `float`. The sum of nothing is 0.
KILN_DEFINE_REDUCTION(sum, reduce_with, Sum<detail::SumOf<element_t<E>>>)
/// How many elements are not zero.
KILN_DEFINE_REDUCTION(count, reduce_with, Count)
KILN_DEFINE_REDUCTION(any, reduce_with, Truth<false>)
KILN_DEFINE_REDUCTION(all, reduce_with, Truth<true>)

// `min` and `max` ignore NaNs, and `minimum` and `maximum` propagate them.
KILN_DEFINE_REDUCTION(min, reduce_some, Extreme<element_t<E>, Seek::least, true>)
KILN_DEFINE_REDUCTION(max, reduce_some, Extreme<element_t<E>, Seek::greatest, true>)
KILN_DEFINE_REDUCTION(minimum, reduce_some, Extreme<element_t<E>, Seek::least, false>)
KILN_DEFINE_REDUCTION(maximum, reduce_some, Extreme<element_t<E>, Seek::greatest, false>)

// The first position of what `min` or `max` gives: along the axis, or else in row-major order.
KILN_DEFINE_REDUCTION(argmin, reduce_some, PositionOfExtreme<element_t<E>, Seek::least>)
KILN_DEFINE_REDUCTION(argmax, reduce_some, PositionOfExtreme<element_t<E>, Seek::greatest>)

#undef KILN_DEFINE_REDUCTION

/// Integers give a `double`. The mean of nothing is NaN.
template <int Axis = detail::all_axes, detail::Elementwise E>
[[nodiscard]] auto mean(const E& values,
                        detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  return reduce_with<Axis>(reducers::Mean<element_t<E>>{}, values, where,
                           reduced_length<Axis>(values, where));
}

/// The sum of `a * b`. The products are as wide as the sum.
template <int Axis = detail::all_axes, detail::Elementwise A, detail::Elementwise B>
[[nodiscard]] auto dot(const A& a, const B& b,
                       detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  static_assert(check_product<element_t<A>, element_t<B>>());
  using Sum = typename decltype(dot_type<element_t<A>, element_t<B>>())::type;
  return reduce_with<Axis>(reducers::Sum<Sum>{}, combine(WideProduct<Sum>{}, a, b), where);
}

/// Combines `init` and then the elements, in their order. `op` must be associative.
template <int Axis = detail::all_axes, detail::Elementwise E, detail::HostValue Init, class Op>
[[nodiscard]] auto reduce(const E& values, const Init& init, Op op,
                          detail::SourceLocation where = detail::SourceLocation::current()) {
  using Types = detail::reducers::FoldTypes<element_t<E>, Init, Op>;
  using T = typename Types::State;
  return detail::reduce_with<Axis>(
      detail::reducers::Fold<T, Op, typename Types::Result>{{std::move(op)}}, values, where,
      detail::initial_value<T>(init, where));
}

/// The same with no initial value, so there must be at least one element.
template <int Axis = detail::all_axes, detail::Elementwise E, class Op>
[[nodiscard]] auto reduce(const E& values, Op op,
                          detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::reduce_some<Axis>(detail::reducers::Fold<element_t<E>, Op>{{std::move(op)}},
                                   values, where);
}

}  // namespace kiln
