// How values, spans and tuples of them cross the boundary of a device function: as a flat list.
#pragma once

#include <array>
#include <tuple>
#include <utility>

#include <kiln/lang/span.hpp>

namespace kiln::detail {

/// Specialised for all that a device function can take or return, with:
///  - `type`, the same thing inside the function;
///  - `flatten(x, nodes)`, which appends its nodes;
///  - `make(source)`, which builds one from `source.value(type)` and `source.span(type, rank)`.
template <class X>
struct Parts {};

template <class X>
concept Passable = requires { typename Parts<Plain<X>>::type; };

template <Passable X>
using Passed = typename Parts<Plain<X>>::type;

template <AnyValue X>
struct Parts<X> {
  using type = Var<element_t<X>>;

  /// Always a place, since the callee may turn out to take it by reference.
  template <class Y>
  static void flatten(Y&& value, NodeIds& nodes) {
    constexpr bool is_changeable = KernelValue<Y> && std::is_same_v<Y, Plain<Y>&>;
    if constexpr (is_changeable) {
      nodes.push_back(node_of(value));
    } else {
      nodes.push_back(Handle(node_of(std::forward<Y>(value))).place(Variable::Role::temporary));
    }
  }

  template <class Source>
  static type make(Source& source) {
    return type(FromPlace{source.value(type_of<element_t<X>>)});
  }
};

template <class T, int N>
struct Parts<Span<T, N>> {
  using type = Span<T, N>;

  static void flatten(const type& span, NodeIds& nodes) {
    const Shape shape = shape_of(span);
    nodes.push_back(shape.data);
    nodes.insert(nodes.end(), shape.extents.begin(), shape.extents.end());
    nodes.insert(nodes.end(), shape.strides.begin(), shape.strides.end());
  }

  template <class Source>
  static type make(Source& source) {
    return type(Shape::from_parts(source.span(pointer_to<std::remove_const_t<T>>, N)));
  }
};

/// `Tuple` holds `Members`, each of which is passed in turn.
template <class Tuple, class... Members>
struct TupleParts {
  using type = Tuple;

  template <class Y>
  static void flatten(const Y& tuple, NodeIds& nodes) {
    std::apply([&](const auto&... member) { (Parts<Members>::flatten(member, nodes), ...); },
               tuple);
  }

  template <class Source>
  static type make([[maybe_unused]] Source& source) {
    return type{Parts<Members>::make(source)...};
  }
};

template <Passable... Xs>
  requires(!AnyValue<std::tuple<Xs...>>)
struct Parts<std::tuple<Xs...>> : TupleParts<std::tuple<Passed<Xs>...>, Plain<Xs>...> {};

template <Passable A, Passable B>
  requires(!AnyValue<std::pair<A, B>>)
struct Parts<std::pair<A, B>> : TupleParts<std::pair<Passed<A>, Passed<B>>, Plain<A>, Plain<B>> {};

template <class X, std::size_t... K>
auto array_parts(std::index_sequence<K...>)
    -> TupleParts<std::array<Passed<X>, sizeof...(K)>, std::enable_if_t<K == K, X>...>;

template <Passable X, std::size_t N>
  requires(!AnyValue<std::array<X, N>>)
struct Parts<std::array<X, N>> : decltype(array_parts<X>(std::make_index_sequence<N>{})) {};

}  // namespace kiln::detail
