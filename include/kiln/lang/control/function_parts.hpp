// How values, spans and tuples of them cross the boundary of a device function: as a flat list.
#pragma once

#include <array>
#include <tuple>
#include <utility>

#include <kiln/ast/builder/builder.hpp>
#include <kiln/lang/memory/span.hpp>

namespace kiln::detail {

/// Specialised for all that a device function can take or return, with:
///  - `type`, what an `X` is inside the function;
///  - `flatten(x, nodes)`, which appends its nodes;
///  - `make(source)`, which builds a `type` from the nodes of `source.value` and `source.span`;
///  - `alias(x)`, which turns each value in a result of `make` into an alias of the source's node.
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
    if constexpr (KernelValue<Y>) {
      nodes.push_back(
          handle_of(value).place(std::is_lvalue_reference_v<Y> ? Role::local : Role::temporary));
    } else {
      nodes.push_back(variable_of(value));
    }
  }

  static void alias(const type& value) { handle_of(value).alias(); }

  template <class Source>
  static type make(Source& source) {
    return type(FromPlace{source.value(type_of<element_t<X>>())});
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

  static void alias(const type& /*span*/) {}

  template <class Source>
  static type make(Source& source) {
    return type(Shape::from_parts(source.span(type_of<T*>(), N)));
  }
};

/// The reference by which the lambda gets an argument. Only a non-const value can be written to.
template <class X>
using PassedRef = std::conditional_t<KernelValue<X> && !std::is_const_v<std::remove_reference_t<X>>,
                                     Passed<X>&, const Passed<X>&>;

/// A member of a tuple inside the function. A member of a `std::tie` is still a reference.
template <class X>
using PassedMember =
    std::conditional_t<std::is_lvalue_reference_v<X> && !HostValue<X>, PassedRef<X>, Passed<X>>;

/// Holds a parameter where it was made, since a `Var` that is moved becomes a copy.
template <class X>
struct InPlace {
  template <class Source>
  explicit InPlace(Source&& source) : value(Parts<Plain<X>>::make(source)) {
    Parts<Plain<X>>::alias(value);
  }

  Passed<X> value;
};

/// `Tuple` holds `Members`, each of which is passed in turn.
template <class Tuple, class... Members>
struct TupleParts {
  using type = Tuple;

  template <class Y>
  static void flatten(const Y& tuple, NodeIds& nodes) {
    std::apply([&](const auto&... member) { (Parts<Plain<Members>>::flatten(member, nodes), ...); },
               tuple);
  }

  static void alias(const type& tuple) {
    std::apply([](const auto&... member) { (Parts<Plain<Members>>::alias(member), ...); }, tuple);
  }

  template <class Source>
  static type make([[maybe_unused]] Source& source) {
    return type{make_member<Members>(source)...};
  }

 private:
  template <class Member, class Source>
  static PassedMember<Member> make_member(Source& source) {
    if constexpr (std::is_reference_v<PassedMember<Member>>) {
      return Builder::current().own(new InPlace<Member>(source)).value;
    } else {
      return Parts<Plain<Member>>::make(source);
    }
  }
};

template <Passable... Xs>
  requires(!AnyValue<std::tuple<Xs...>>)
struct Parts<std::tuple<Xs...>> : TupleParts<std::tuple<PassedMember<Xs>...>, Xs...> {};

template <Passable A, Passable B>
  requires(!AnyValue<std::pair<A, B>>)
struct Parts<std::pair<A, B>> : TupleParts<std::pair<PassedMember<A>, PassedMember<B>>, A, B> {};

/// Whether `X` is a reference to a kernel value, or holds one.
template <class X>
inline constexpr bool holds_reference = std::is_lvalue_reference_v<X> && KernelValue<X>;
template <class... Xs>
inline constexpr bool holds_reference<std::tuple<Xs...>> = (holds_reference<Xs> || ...);
template <class A, class B>
inline constexpr bool holds_reference<std::pair<A, B>> = holds_reference<A> || holds_reference<B>;

template <class X, std::size_t... K>
auto array_parts(std::index_sequence<K...>)
    -> TupleParts<std::array<Passed<X>, sizeof...(K)>, Repeated<X, K>...>;

template <Passable X, std::size_t N>
  requires(!AnyValue<std::array<X, N>>)
struct Parts<std::array<X, N>> : decltype(array_parts<X>(std::make_index_sequence<N>{})) {};

/// Turns a captured array into a `Span`, and a struct of views into a `Var`. Forwards all else.
template <class X>
decltype(auto) in_kernel(X&& argument) {
  if constexpr (CapturedArray<X> && !CapturedValue<X>) {
    return span_of(std::forward<X>(argument));
  } else if constexpr (holds_views<Plain<X>>) {
    return Var<Plain<X>>(argument);
  } else {
    return std::forward<X>(argument);
  }
}

/// A base that forwards `operator()` to `Function::call`. No default argument can follow a pack, so
/// each number of arguments has an overload. A call with more than six keeps the last line seen.
template <class Function>
class KnowsCallSite {
 public:
  template <class... Nothing>
  auto operator()(KILN_WHERE) const {
    return at<Nothing...>(where);
  }

  template <class A>
  auto operator()(A&& a, KILN_WHERE) const {
    return at<A>(where, a);
  }

  template <class A, class B>
  auto operator()(A&& a, B&& b, KILN_WHERE) const {
    return at<A, B>(where, a, b);
  }

  template <class A, class B, class C>
  auto operator()(A&& a, B&& b, C&& c, KILN_WHERE) const {
    return at<A, B, C>(where, a, b, c);
  }

  template <class A, class B, class C, class D>
  auto operator()(A&& a, B&& b, C&& c, D&& d, KILN_WHERE) const {
    return at<A, B, C, D>(where, a, b, c, d);
  }

  template <class A, class B, class C, class D, class E>
  auto operator()(A&& a, B&& b, C&& c, D&& d, E&& e, KILN_WHERE) const {
    return at<A, B, C, D, E>(where, a, b, c, d, e);
  }

  template <class A, class B, class C, class D, class E, class F>
  auto operator()(A&& a, B&& b, C&& c, D&& d, E&& e, F&& f, KILN_WHERE) const {
    return at<A, B, C, D, E, F>(where, a, b, c, d, e, f);
  }

  template <class... Args>
    requires(sizeof...(Args) > 6)
  auto operator()(Args&&... args) const {
    return at<Args...>({}, args...);
  }

 private:
  template <class... Args>
  auto at(SourceLocation where, Args&... args) const {
    Builder::current(where);
    return static_cast<const Function&>(*this).call(in_kernel(std::forward<Args>(args))...);
  }
};

}  // namespace kiln::detail
