// `select`, loops and `switch_` on `AnyVar`s. `if_` and its kin need no overloads.
#pragma once

#include <utility>

#include <kiln/any/mixing.hpp>
#include <kiln/lang/control/loop.hpp>
#include <kiln/lang/control/select.hpp>
#include <kiln/lang/control/switch.hpp>
#include <kiln/lang/threads/positions.hpp>

namespace kiln {
namespace detail::dynamic {

/// The value of an arm of `select`.
template <class X>
using ArmValue = typename std::conditional_t<NullaryLambda<X>, std::invoke_result<X&>,
                                             std::type_identity<X>>::type;

/// The arm of a `select`, as a variable from before the branch. The type of a lambda's result is
/// known only inside the branch, so the variable is declared once that has been traced.
class LateArm {
 public:
  void trace(const AnyVar& result) {
    type_ = &described(result.type());
    const NodeId value = take(result);
    Builder::current().assign(variable_.place(Role::temporary), value);
  }

  AnyVar value() const { return AnyVar(FromNode{variable_.take()}); }

 private:
  static NodeId zero(const void* arm) {
    return convert(Builder::current().integer(0), *static_cast<const LateArm*>(arm)->type_);
  }

  const Type* type_ = nullptr;
  Handle variable_{this, zero, {}};
};

template <bool When, class X>
AnyVar arm_value(const Var<bool>& condition, X&& arm) {
  if constexpr (NullaryLambda<X>) {
    LateArm late;
    if_(condition == When, [&] { late.trace(arm()); });
    return late.value();
  } else {
    return std::forward<X>(arm);
  }
}

inline AnyVar choose(Var<bool> condition, AnyVar a, AnyVar b) {
  const Type& type = described(common_type(a.type(), b.type()));
  return apply(Op::select, type,
               {node_of(std::move(condition)), convert(take(a), type), convert(take(b), type)});
}

struct RangeCursor : LoopCursor {
  using LoopCursor::LoopCursor;
  AnyVar operator*() const { return AnyVar(FromNode{counter()}); }
};

/// As `CounterOf`. A host bound beside an unsigned one must not be negative.
template <class Start, class Stop>
AnyType counter_type(const Start& start, AnyType first, const Stop& stop, AnyType last) {
  const AnyType common(types::common(described(first), described(last)));
  if (!has_mixed_signs(first, last)) return common;
  if (first.is_signed() ? !HostValue<Start> : !HostValue<Stop>) return kiln::type_of<Index>;
  check_sign<std::uint64_t>(start, {});
  check_sign<std::uint64_t>(stop, {});
  return common;
}

namespace operators {

/// A bound or the step of a `Span`'s slice.
template <Untyped X>
NodeId slice_bound_node(X&& value) {
  const AnyVar bound = std::forward<X>(value);
  check_operand("slice", IntegersAndBool{}, bound.type());
  return take(saturated(kiln::type_of<Index>, bound));
}

}  // namespace operators
}  // namespace detail::dynamic

/// `condition ? chosen : otherwise`, in the arms' common type. An arm is a value, or a lambda that
/// returns one.
template <class C, class A, class B>
  requires(detail::dynamic::Operands<detail::dynamic::ArmValue<A>, detail::dynamic::ArmValue<B>> &&
           (detail::NumberValue<C> || detail::dynamic::Untyped<C>) &&
           !(detail::HostValue<C> && detail::PlainValue<detail::Plain<A>> &&
             detail::PlainValue<detail::Plain<B>>))
AnyVar select(C&& condition, A&& chosen, B&& otherwise, KILN_WHERE) {
  using namespace detail::dynamic;
  Var<bool> test = kiln::cast<Var<bool>>(std::forward<C>(condition), where);
  AnyVar a = arm_value<true>(test, std::forward<A>(chosen));
  AnyVar b = arm_value<false>(test, std::forward<B>(otherwise));
  return choose(std::move(test), std::move(a), std::move(b));
}

/// Arms that have static types keep them.
template <detail::dynamic::Untyped C, class A, class B>
  requires(!detail::dynamic::Operands<detail::dynamic::ArmValue<A>, detail::dynamic::ArmValue<B>>)
auto select(C&& condition, A&& chosen, B&& otherwise, KILN_WHERE) {
  return kiln::select(kiln::cast<bool>(std::forward<C>(condition), where), std::forward<A>(chosen),
                      std::forward<B>(otherwise), where);
}

/// A device loop whose counter is an `AnyVar`.
template <class Start, class Stop, class Step = int>
  requires detail::dynamic::Operands<Start, Stop, Step>
auto range(const Start& start, const Stop& stop, const Step& step = 1, KILN_WHERE) {
  using namespace detail::dynamic;
  const AnyVar first(start, where), last = stop, stride = step;
  for (const AnyType type : {first.type(), last.type(), stride.type()})
    check_operand("range", IntegersAndBool{}, type);
  const AnyType counter = counter_type(start, first.type(), stop, last.type());
  const AnyType step_type =
      stride.type() == type_of<std::uint64_t> ? stride.type() : type_of<Index>;
  return detail::LoopRange<RangeCursor>(take(saturated(counter, first)),
                                        take(saturated(counter, last)),
                                        take(cast(step_type, stride)));
}

template <detail::dynamic::Untyped Stop>
auto range(const Stop& stop, KILN_WHERE) {
  return range(0, stop, 1, where);
}

template <detail::dynamic::Untyped Count>
auto grid_stride(Count&& count, KILN_WHERE) {
  AnyVar number(std::forward<Count>(count), where);
  detail::dynamic::check_operand("grid_stride", detail::dynamic::IntegersAndBool{}, number.type());
  return grid_stride(kiln::cast<Index>(std::move(number)), where);
}

template <class C, class F>
  requires detail::dynamic::Untyped<std::invoke_result_t<C&>>
void while_(C&& condition, F&& body, KILN_WHERE) {
  while_([&] { return kiln::cast<bool>(condition()); }, body, where);
}

/// The value keeps its type. `Index` only says that the labels are integers.
template <detail::dynamic::Untyped X>
auto switch_(X&& value, KILN_WHERE) {
  AnyVar number(std::forward<X>(value), where);
  detail::dynamic::check_operand("switch_", detail::dynamic::IntegersAndBool{}, number.type());
  return detail::Switch<Index>(detail::dynamic::take(number));
}

}  // namespace kiln
