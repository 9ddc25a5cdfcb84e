// Functions with two results. What C stores through a pointer comes back in a `std::pair`.
#pragma once

#include <cmath>
#include <utility>

#include <kiln/lang/math/real.hpp>

namespace kiln {
namespace detail {
namespace math {

inline constexpr Snippet sincos_snippet{"sincos", "", R"(
extern "C" void sincos(double, double*, double*);
extern "C" void sincosf(float, float*, float*);
)"};
inline constexpr Snippet sincospi_snippet{"sincospi",
                                          "",
                                          R"(
template <class T> inline void sincospi(T x, T* sine, T* cosine) { *sine = T(sinpi(x)), *cosine = T(cospi(x)); }
inline void sincospif(float x, float* sine, float* cosine) { sincospi(x, sine, cosine); }
)",
                                          {&special}};

/// An operation that stores through its last operand.
constexpr Operation storing(std::string_view name, std::string_view spelling,
                            const Snippet& needs = c_library) {
  return {name, spelling, Conversion::none, effect::writes, &needs};
}

inline constexpr Operation frexp = storing("frexp", "frexp$f($*)");
inline constexpr Operation modf = storing("modf", "modf$f($*)");
inline constexpr Operation remquo = storing("remquo", "remquo$f($*)");
inline constexpr Operation sincos = storing("sincos", "sincos$f($*)", sincos_snippet);
inline constexpr Operation sincospi = storing("sincospi", "sincospi$f($*)", sincospi_snippet);

}  // namespace math

template <class T>
NodeId result_address(const Var<T>& result, SourceLocation where) {
  return lower_operation(ops::address, pointer_to<T>, {node_of(result)}, where);
}

/// For a function that returns one result and stores a `Second`.
template <const Operation& Op, class Second, class Host, class... Xs>
auto call_storing(Host host, SourceLocation where, Xs&&... operands) {
  using T = Real<Xs...>;
  if constexpr ((KernelValue<Xs> || ...)) {
    NodeIds nodes{node_as<Widened<T>>(std::forward<Xs>(operands), where)...};
    const Var<Widened<Second>> second(where);
    nodes.push_back(result_address(second, where));
    const Var<T> first(perform<Widened<T>>(Op, std::move(nodes), where), where);
    return std::pair<Var<T>, Var<Second>>(first, second);
  } else {
    Widened<Second> second{};
    const T first = host(static_cast<Widened<T>>(operands)..., &second);
    return std::pair<T, Second>(first, second);
  }
}

/// For one that stores a sine and a cosine.
template <const Operation& Op, class T, class Host, class X>
auto call_sincos(Host host, SourceLocation where, X&& x) {
  if constexpr (KernelValue<X>) {
    const NodeId angle = node_as<Widened<T>>(std::forward<X>(x), where);
    const Var<Widened<T>> sine(where), cosine(where);
    perform(Op, {angle, result_address(sine, where), result_address(cosine, where)}, where);
    return std::pair<Var<T>, Var<T>>(sine, cosine);
  } else {
    return std::pair<T, T>(host(static_cast<Widened<T>>(x)));
  }
}

}  // namespace detail

using std::frexp, std::modf, std::remquo;

/// A fraction from 0.5 up to 1, and the power of two that scales it to `x`.
KILN_DEFINE_MATH_1(frexp, Scalars, std::frexp, detail::call_storing<detail::math::frexp, int>)

/// The fraction of `x`, and its whole part.
KILN_DEFINE_MATH_1(modf, Scalars, std::modf,
                   detail::call_storing<detail::math::modf, detail::Real<X>>)

/// `remainder(x, y)`, and an `int` with the quotient's sign and at least its three lowest bits.
KILN_DEFINE_MATH_2(remquo, Scalars, std::remquo, detail::call_storing<detail::math::remquo, int>)

/// The sine and the cosine, for little more than the cost of one.
template <detail::Scalars X>
auto sincos(X&& x, KILN_WHERE) {
  return detail::call_sincos<detail::math::sincos, detail::Real<X>>(
      [](auto v) { return std::pair(sin(v), cos(v)); }, where, std::forward<X>(x));
}

/// Those of `x` times pi.
template <detail::Scalars X>
auto sincospi(X&& x, KILN_WHERE) {
  return detail::call_sincos<detail::math::sincospi, detail::Real<X>>(
      [](auto v) { return std::pair(sinpi(v), cospi(v)); }, where, std::forward<X>(x));
}

}  // namespace kiln
