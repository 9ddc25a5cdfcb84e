// Functions with two results. What C stores through a pointer comes back in a `std::pair`.
#pragma once

#include <cmath>
#include <utility>

#include <kiln/lang/math/real.hpp>

namespace kiln {
namespace detail {

template <class A, class B>
inline constexpr const Type& pair_type =
    std::is_same_v<A, float> ? (std::is_same_v<B, int> ? types::f32_i32 : types::f32_f32)
                             : (std::is_same_v<B, int> ? types::f64_i32 : types::f64_f64);

/// Gives a `T` and a `Second`, as `host` does for host values.
template <Op Opcode, class T, class Second = T, class Host, class... Xs>
auto call_pair(Host host, SourceLocation where, Xs&&... operands) {
  if constexpr ((KernelValue<Xs> || ...)) {
    const Type& type = pair_type<Widened<T>, Widened<Second>>;
    const Handle pair(lower_operation(
        Opcode, type, {node_as<Widened<T>>(std::forward<Xs>(operands), where)...}, where));
    const auto part = [&](std::uint32_t field, const Type& to) {
      return FromNode{Builder::current().convert(Handle(pair, field).take(), to)};
    };
    return std::pair<Var<T>, Var<Second>>(part(0, type_of<T>()), part(1, type_of<Second>()));
  } else {
    return std::pair<T, Second>(host(static_cast<Widened<T>>(operands)...));
  }
}

/// For a host function that returns one result and stores a `Second`.
template <Op Opcode, class Second, class Host, class... Xs>
auto call_storing(Host host, SourceLocation where, Xs&&... operands) {
  const auto both = [host](auto... values) {
    Widened<Second> second{};
    const auto first = host(values..., &second);
    return std::pair(first, second);
  };
  return call_pair<Opcode, Real<Xs...>, Second>(both, where, std::forward<Xs>(operands)...);
}

}  // namespace detail

using std::frexp, std::modf, std::remquo;

/// A fraction from 0.5 up to 1, and the power of two that scales it to `x`.
KILN_DEFINE_MATH_1(frexp, Scalars, std::frexp, detail::call_storing<detail::Op::frexp, int>)

/// The fraction of `x`, and its whole part.
KILN_DEFINE_MATH_1(modf, Scalars, std::modf,
                   detail::call_storing<detail::Op::modf, detail::Real<X>>)

/// `remainder(x, y)`, and an `int` with the quotient's sign and at least its three lowest bits.
KILN_DEFINE_MATH_2(remquo, Scalars, std::remquo, detail::call_storing<detail::Op::remquo, int>)

/// The sine and the cosine, for little more than the cost of one.
template <detail::Scalars X>
auto sincos(X&& x, KILN_WHERE) {
  return detail::call_pair<detail::Op::sincos, detail::Real<X>>(
      [](auto v) { return std::pair(sin(v), cos(v)); }, where, std::forward<X>(x));
}

/// Those of `x` times pi.
template <detail::Scalars X>
auto sincospi(X&& x, KILN_WHERE) {
  return detail::call_pair<detail::Op::sincospi, detail::Real<X>>(
      [](auto v) { return std::pair(sinpi(v), cospi(v)); }, where, std::forward<X>(x));
}

}  // namespace kiln
