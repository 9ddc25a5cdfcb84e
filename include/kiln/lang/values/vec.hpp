// `Vec<T, N>` as a kernel value.
#pragma once

#include <utility>

#include <kiln/core/numbers/vec.hpp>
#include <kiln/lang/control/branch.hpp>
#include <kiln/lang/control/select.hpp>
#include <kiln/lang/values/fixed_array.hpp>

namespace kiln {
namespace detail {

template <Storable T, int N>
struct Element<Vec<T, N>> : ArrayElement<Vec<T, N>, T, N> {
  static constexpr std::array<Field, 4> fields{{{"x", &description_of<T>, 0},
                                                {"y", &description_of<T>, sizeof(T)},
                                                {"z", &description_of<T>, 2 * sizeof(T)},
                                                {"w", &description_of<T>, 3 * sizeof(T)}}};
  static constexpr Type type{.kind = Type::Kind::array,
                             .size = sizeof(Vec<T, N>),
                             .alignment = alignof(Vec<T, N>),
                             .element = &description_of<T>,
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

template <class A, class B>
  requires(!std::is_same_v<A, B> && (has_lanes<A> || has_lanes<B>))
struct Selected<A, B> {
  using type = Vec<std::common_type_t<typename VecTraits<A>::Lane, typename VecTraits<B>::Lane>,
                   VecTraits<std::conditional_t<has_lanes<A>, A, B>>::lanes>;
};

/// A host value of another library, whose `Var` converts to a `Var<Native>`.
template <class X, class Native>
concept ForeignFormOf = std::is_same_v<typename Element<X>::Native, Native>;

template <class Native, ForeignFormOf<Native> X>
FromNode from_foreign(const X& value) {
  Var<Native> native = Var<X>(value);
  return {node_of(std::move(native))};
}

/// Reads an operand once, as a whole, and gives its lanes as `T`s. A scalar gives `repeats` lanes.
template <class T, class X>
NodeIds lanes_of(X&& operand, int repeats) {
  const Builder builder = Builder::current();
  using Traits = VecTraits<element_t<X>>;
  const NodeId whole = variable_of(std::forward<X>(operand));
  NodeIds lanes;
  for (int k = 0; k < (Traits::is_vec ? Traits::lanes : repeats); ++k) {
    const NodeId lane =
        Traits::is_vec ? builder.member(whole, static_cast<std::uint32_t>(k)) : whole;
    lanes.push_back(convert_node<T, typename Traits::Lane>(lane));
  }
  return lanes;
}

/// The vector `V` whose lane `k` is `compute(k)`.
template <class V, class Compute>
Var<V> make_vec(Compute compute) {
  NodeIds lanes;
  for (std::size_t k = 0; k < VecTraits<V>::lanes; ++k)
    lanes.push_back(node_as<typename VecTraits<V>::Lane>(compute(k)));
  return Var<V>(FromNode{Builder::current().assemble(type_of<V>(), std::move(lanes))});
}

/// The type of the vector among two operands.
template <class X, class Y>
using VecOf = element_t<std::conditional_t<VecValue<X>, X, Y>>;

template <class Op, class X, class Y>
auto lanewise(X&& x, Y&& y) {
  using V = VecOf<X, Y>;
  using A = lane::Operand<Op, typename VecTraits<V>::Lane, element_t<X>>;
  using B = lane::Operand<Op, typename VecTraits<V>::Lane, element_t<Y>>;
  const NodeIds a = lanes_of<A>(std::forward<X>(x), V::size());
  const NodeIds b = lanes_of<B>(std::forward<Y>(y), V::size());
  return make_vec<V>([&](std::size_t k) {
    return lane::apply<Op, A, B>(Var<A>(FromNode{a[k]}), Var<B>(FromNode{b[k]}));
  });
}

#define KILN_DEFINE_OPERATOR(symbol, name)                                      \
  template <class A, class B>                                                   \
    requires VecOperands<A, B> &&                                               \
             lane::KeepsType<lane::name, typename VecTraits<VecOf<A, B>>::Lane> \
  auto operator symbol(A&& a, B&& b) {                                          \
    return lanewise<lane::name>(std::forward<A>(a), std::forward<B>(b));        \
  }                                                                             \
  template <class T, int N, OperandOfVec<Vec<T, N>> B>                          \
  Var<Vec<T, N>>& operator symbol##=(Var<Vec<T, N>>& a, B b) {                  \
    return a = a symbol std::move(b);                                           \
  }
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_OPERATOR)
#undef KILN_DEFINE_OPERATOR

template <VecValue A>
  requires KernelValue<A> && lane::KeepsType<lane::subtract, typename VecTraits<element_t<A>>::Lane>
auto operator-(A&& a) {
  using T = typename VecTraits<element_t<A>>::Lane;
  const NodeIds lanes = lanes_of<T>(std::forward<A>(a), 1);
  return make_vec<element_t<A>>([&](std::size_t k) { return -Var<T>(FromNode{lanes[k]}); });
}

/// Whether all lanes are equal.
template <VecValue A, VecValue B>
  requires VecOperands<A, B>
Var<bool> operator==(A a, B b) {
  using T = typename VecTraits<element_t<A>>::Lane;
  const NodeIds left = lanes_of<T>(std::move(a), 1), right = lanes_of<T>(std::move(b), 1);
  NodeId are_equal = node_of(true);
  for (std::size_t k = 0; k < left.size(); ++k) {
    const NodeId next = node_of(Var<T>(FromNode{left[k]}) == Var<T>(FromNode{right[k]}));
    are_equal = Builder::current().apply(Op::logical_and, types::boolean, {are_equal, next});
  }
  return Var<bool>(FromNode{are_equal});
}

template <VecValue A, VecValue B>
  requires VecOperands<A, B>
Var<bool> operator!=(A a, B b) {
  return !(std::move(a) == std::move(b));
}

}  // namespace detail

template <class T, int N>
struct Fields<Vec<T, N>> : detail::Stored<Vec<T, N>> {
  using Stored = detail::Stored<Vec<T, N>>;
  using Stored::Stored;

  /// From any mix of scalars and shorter vectors, or from a vector of another type. They are
  /// copied, so braces read them in order.
  template <detail::AnyValue... Parts>
    requires(detail::FillsVec<T, N, element_t<Parts>...> &&
             !(std::is_same_v<element_t<Parts>, Vec<T, N>> && ...))
  explicit(sizeof...(Parts) == 1) Fields(Parts... parts) : Stored(join(1, std::move(parts)...)) {}

  /// The same value in every lane.
  template <detail::AnyValue S>
    requires(N > 1 && detail::ScalarFor<element_t<S>, T>)
  explicit Fields(S&& value) : Stored(join(N, std::forward<S>(value))) {}

  template <detail::ForeignFormOf<Vec<T, N>> X>
  Fields(const X& value) : Stored(detail::from_foreign<Vec<T, N>>(value)) {}

 private:
  template <class... Parts>
  static detail::FromNode join(int repeats, Parts&&... parts) {
    detail::NodeIds lanes;
    (detail::check_fit<T>(parts, detail::Builder::current().where()), ...);
    for (const detail::NodeIds& more :
         {detail::lanes_of<T>(std::forward<Parts>(parts), repeats)...})
      lanes.insert(lanes.end(), more.begin(), more.end());
    return {detail::Builder::current().assemble(detail::type_of<Vec<T, N>>(), std::move(lanes))};
  }
};

/// Only gives an error. With <kiln/linalg.hpp> included, its `cast` matches better.
template <detail::Scalar To>
void cast(const detail::TypedValue& /*vector*/) {
  static_assert(detail::always_false<To>,
                "kiln: to cast each lane of a Vec, #include <kiln/linalg.hpp>");
}

}  // namespace kiln

template <class T, int N>
struct std::tuple_size<kiln::Var<kiln::Vec<T, N>>> : std::integral_constant<std::size_t, N> {};

template <std::size_t K, class T, int N>
struct std::tuple_element<K, kiln::Var<kiln::Vec<T, N>>> : std::type_identity<kiln::Var<T>> {};
