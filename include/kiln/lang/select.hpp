// `select`: a choice between two values, which evaluates only the one that it gives.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/branch.hpp>

namespace kiln {
namespace detail {

template <class X>
concept Arm = AnyValue<X> || ValueLambda<X>;

template <class X>
struct ArmResult : std::type_identity<X> {};
template <ValueLambda X>
struct ArmResult<X> : std::invoke_result<X&> {};

template <class T, class X>
NodeId arm_node(X&& arm) {
  if constexpr (ValueLambda<X>) {
    return node_as<T>(arm());
  } else if constexpr (HostValue<X>) {
    return node_as<T>(arm);
  } else {
    return convert_node<T, element_t<X>>(
        handle_of(arm).take_as_arm(!std::is_lvalue_reference_v<X>));
  }
}

/// A `select` whose arms may record statements.
KILN_API NodeId select_by_branch(NodeId condition, const Type& type, Callback<NodeId()> chosen,
                                 Callback<NodeId()> otherwise);

}  // namespace detail

/// `condition ? chosen : otherwise`. An arm is a value, or a lambda that returns one.
template <detail::NumberValue C, detail::Arm A, detail::Arm B>
  requires(!detail::HostValue<C> || !detail::HostValue<A> || !detail::HostValue<B>)
auto select(C&& condition, A&& chosen, B&& otherwise,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  using ResultA = typename ArmResult<A>::type;
  using ResultB = typename ArmResult<B>::type;
  using T = std::common_type_t<element_t<ResultA>, element_t<ResultB>>;
  if constexpr (HostValue<C> && HostValue<ResultA> && HostValue<ResultB>) {
    const auto value_of = [](auto& arm) -> T {
      if constexpr (ValueLambda<decltype(arm)>)
        return static_cast<T>(arm());
      else
        return static_cast<T>(arm);
    };
    return condition ? value_of(chosen) : value_of(otherwise);
  } else {
    const NodeId test = node_as<bool>(std::forward<C>(condition), where);
    if constexpr (ValueLambda<A> || ValueLambda<B>) {
      // An arm that is a value is taken first, while it is still fresh.
      const NodeId a = ValueLambda<A> ? no_node : arm_node<T>(std::forward<A>(chosen));
      const NodeId b = ValueLambda<B> ? no_node : arm_node<T>(std::forward<B>(otherwise));
      return Var<T>(FromNode{select_by_branch(
          test, type_of<T>, [&] { return ValueLambda<A> ? arm_node<T>(chosen) : a; },
          [&] { return ValueLambda<B> ? arm_node<T>(otherwise) : b; })});
    } else {
      const NodeId a = arm_node<T>(std::forward<A>(chosen));
      const NodeId b = arm_node<T>(std::forward<B>(otherwise));
      return Var<T>(FromNode{lower_operation(ops::select, type_of<T>, {test, a, b}, where)});
    }
  }
}

}  // namespace kiln

#ifndef KILN_COMPILED
#include <kiln/lang/select-inl.hpp>
#endif
