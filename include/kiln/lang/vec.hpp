// `Vec<T, N>` as a kernel value.
#pragma once

#include <utility>

#include <kiln/core/vec.hpp>
#include <kiln/lang/aggregate.hpp>
#include <kiln/lang/branch.hpp>

namespace kiln {
namespace detail {

template <Storable T, int N>
struct Element<Vec<T, N>> : ArrayElement<Vec<T, N>, T, N> {
  static constexpr std::array<Field, 4> fields{{{"x", &type_of<T>, 0},
                                                {"y", &type_of<T>, sizeof(T)},
                                                {"z", &type_of<T>, 2 * sizeof(T)},
                                                {"w", &type_of<T>, 3 * sizeof(T)}}};
  static constexpr Type type{.kind = Type::Kind::array,
                             .size = sizeof(Vec<T, N>),
                             .alignment = alignof(Vec<T, N>),
                             .element = &type_of<T>,
                             .fields = {fields.data(), N <= 4 ? N : 0}};
};

/// The first `Named` lanes of a vector, by their names.
template <class T, int N, int Named = (N <= 4 ? N : 0)>
struct NamedLanes : Items<T, N> {
  using Items<T, N>::Items;
};

#define KILN_DEFINE_LANE(name, index)                                      \
  template <class T, int N>                                                \
  struct NamedLanes<T, N, (index) + 1> : NamedLanes<T, N, index> {         \
    explicit NamedLanes(const Handle& whole)                               \
        : NamedLanes<T, N, index>(whole), name(FromField{whole, index}) {} \
    Var<T> name;                                                           \
  };
KILN_DEFINE_LANE(x, 0)
KILN_DEFINE_LANE(y, 1)
KILN_DEFINE_LANE(z, 2)
KILN_DEFINE_LANE(w, 3)
#undef KILN_DEFINE_LANE

template <class T, int N>
struct Members<Vec<T, N>> : NamedLanes<T, N> {
  using NamedLanes<T, N>::NamedLanes;
};

template <class X>
concept VecValue = AnyValue<X> && VecTraits<element_t<X>>::is_vec;

template <class X, class V>
concept OperandOfVec =
    std::is_same_v<element_t<X>, V> || ScalarFor<element_t<X>, typename VecTraits<V>::Lane>;

/// Two vectors of one type, or a vector and a scalar.
template <class A, class B>
concept VecOperands = KernelOperands<A, B> && ((VecValue<A> && OperandOfVec<B, element_t<A>>) ||
                                               (VecValue<B> && OperandOfVec<A, element_t<B>>));

/// Reads an operand once, as a whole, and appends its lanes. A scalar stands for `repeats` lanes.
template <class T, class X>
void append_lanes(NodeIds& lanes, X&& operand, int repeats = 1) {
  Trace& trace = Trace::current();
  const Var<element_t<X>> copy = std::forward<X>(operand);
  const NodeId whole = handle_of(copy).place(Variable::Role::temporary);
  using Traits = VecTraits<element_t<X>>;
  for (int k = 0; k < (Traits::is_vec ? Traits::lanes : repeats); ++k) {
    const NodeId lane = Traits::is_vec ? trace.apply(ops::member, type_of<typename Traits::Lane>,
                                                     {whole}, static_cast<std::uint64_t>(k))
                                       : whole;
    lanes.push_back(trace.convert(lane, type_of<T>));
  }
}

/// The vector `V` whose lanes are `compute` of those of the operands.
template <class V, class Compute, class... Operands>
Var<V> lanewise(Compute compute, Operands&&... operands) {
  using T = typename VecTraits<V>::Lane;
  constexpr std::size_t count = VecTraits<V>::lanes;
  NodeIds lanes, results;
  (append_lanes<T>(lanes, std::forward<Operands>(operands), count), ...);
  for (std::size_t k = 0; k < count; ++k) {
    const auto lane = [&](std::size_t operand) {
      return Var<T>(FromNode{lanes[operand * count + k]});
    };
    results.push_back(node_as<T>(compute(lane)));
  }
  return Var<V>(FromNode{assemble(type_of<V>, std::move(results))});
}

#define KILN_DEFINE_OPERATOR(symbol)                                                               \
  template <class A, class B>                                                                      \
    requires VecOperands<A, B>                                                                     \
  auto operator symbol(A&& a, B&& b) {                                                             \
    return lanewise<element_t<std::conditional_t<VecValue<A>, A, B>>>(                             \
        [](auto lane) { return lane(0) symbol lane(1); }, std::forward<A>(a), std::forward<B>(b)); \
  }                                                                                                \
  template <class T, int N, OperandOfVec<Vec<T, N>> B>                                             \
  Var<Vec<T, N>>& operator symbol##=(Var<Vec<T, N>>& a, B && b) {                                  \
    return a = a symbol std::forward<B>(b);                                                        \
  }
KILN_VEC_OPERATORS(KILN_DEFINE_OPERATOR)
#undef KILN_DEFINE_OPERATOR

template <VecValue A>
  requires KernelValue<A>
auto operator-(A&& a) {
  return lanewise<element_t<A>>([](auto lane) { return -lane(0); }, std::forward<A>(a));
}

/// Whether all lanes are equal.
template <VecValue A, VecValue B>
  requires VecOperands<A, B>
Var<bool> operator==(const A& a, const B& b) {
  const Var<element_t<A>> left = a, right = b;
  Var<bool> are_equal = left[0] == right[0];
  for (int k = 1; k < left.size(); ++k) are_equal = are_equal && left[k] == right[k];
  return are_equal;
}

template <VecValue A, VecValue B>
  requires VecOperands<A, B>
Var<bool> operator!=(const A& a, const B& b) {
  return !(a == b);
}

}  // namespace detail

template <class T, int N>
struct Fields<Vec<T, N>> : detail::Stored<Vec<T, N>> {
  using Stored = detail::Stored<Vec<T, N>>;
  using Stored::Stored;

  /// From any mix of scalars and shorter vectors, or from a vector of another type.
  template <detail::AnyValue... Parts>
    requires(detail::FillsVec<T, N, element_t<Parts>...> &&
             !(std::is_same_v<element_t<Parts>, Vec<T, N>> && ...))
  explicit(sizeof...(Parts) == 1) Fields(Parts&&... parts)
      : Stored(join(1, std::forward<Parts>(parts)...)) {}

  /// The same value in every lane.
  template <detail::AnyValue S>
    requires(N > 1 && detail::ScalarFor<element_t<S>, T>)
  explicit Fields(S&& value) : Stored(join(N, std::forward<S>(value))) {}

 private:
  template <class... Parts>
  static detail::FromNode join(int repeats, Parts&&... parts) {
    detail::NodeIds lanes;
    (detail::append_lanes<T>(lanes, std::forward<Parts>(parts), repeats), ...);
    return {detail::assemble(detail::type_of<Vec<T, N>>, std::move(lanes))};
  }
};

}  // namespace kiln

template <class T, int N>
struct std::tuple_size<kiln::Var<kiln::Vec<T, N>>> : std::integral_constant<std::size_t, N> {};

template <std::size_t K, class T, int N>
struct std::tuple_element<K, kiln::Var<kiln::Vec<T, N>>> : std::type_identity<kiln::Var<T>> {};
