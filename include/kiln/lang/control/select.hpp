// `select`: a choice between two values, which evaluates only the one that it gives.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/control/branch.hpp>

namespace kiln {
namespace detail {

template <class X>
concept SelectArm = AnyValue<X> || ValueLambda<X>;

template <class X>
decltype(auto) evaluate_arm(X& arm) {
  if constexpr (ValueLambda<X>) {
    return arm();
  } else {
    return arm;
  }
}

/// The type of a choice between an `A` and a `B`. `Vec` specialises it.
template <class A, class B>
struct Selected : std::common_type<A, B> {};

/// A number stands for every lane of a vector.
template <class T, class X>
NodeId arm_as(X&& arm) {
  if constexpr (has_lanes<T> && !std::is_same_v<element_t<X>, T>) {
    return node_of(Like<T, X>(std::forward<X>(arm)));
  } else {
    return node_as<T>(std::forward<X>(arm));
  }
}

/// The node for an arm. A lambda gets a placeholder of zeros, which its branch later overwrites.
template <class T, class X>
NodeId value_arm(X&& arm) {
  if constexpr (ValueLambda<X>) {
    return Builder::current().literal([] { return node_of(blank_value<T>()); });
  } else {
    return arm_as<T>(std::forward<X>(arm));
  }
}

template <class T, class X>
NodeId lambda_arm(X& arm) {
  if constexpr (ValueLambda<X>) return arm_as<T>(arm());
  return no_node;
}

}  // namespace detail

/// `condition ? chosen : otherwise`. An arm is a value, or a lambda that returns one.
template <detail::NumberValue C, detail::SelectArm A, detail::SelectArm B>
  requires(detail::KernelOperands<C, A, B> || detail::ValueLambda<A> || detail::ValueLambda<B>)
auto select(C&& condition, A&& chosen, B&& otherwise, KILN_WHERE) {
  using namespace detail;
  using ResultA = decltype(evaluate_arm(chosen));
  using ResultB = decltype(evaluate_arm(otherwise));
  using T = typename Selected<element_t<ResultA>, element_t<ResultB>>::type;
  if constexpr (HostValue<C> && HostValue<ResultA> && HostValue<ResultB>) {
    return condition ? static_cast<T>(evaluate_arm(chosen))
                     : static_cast<T>(evaluate_arm(otherwise));
  } else {
    NodeId test = node_as<bool>(std::forward<C>(condition), where);
    NodeId result = no_node;
    if constexpr (ValueLambda<A> != ValueLambda<B>) test = Builder::current().snapshot(test);
    if constexpr (!ValueLambda<A> || !ValueLambda<B>) {
      const NodeId a = value_arm<T>(std::forward<A>(chosen));
      const NodeId b = value_arm<T>(std::forward<B>(otherwise));
      result = lower_operation(Op::select, type_of<T>(), {test, a, b}, where);
    }
    if constexpr (ValueLambda<A> || ValueLambda<B>) {
      result = select_by_branch(
          test, type_of<T>(), result, [&] { return lambda_arm<T>(chosen); },
          [&] { return lambda_arm<T>(otherwise); });
    }
    return Var<T>(FromNode{result});
  }
}

}  // namespace kiln
