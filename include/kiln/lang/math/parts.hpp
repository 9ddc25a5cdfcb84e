// Functions with two results. What C stores through a pointer comes back in a `std::pair`.
#pragma once

#include <array>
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

inline constexpr Snippet pair_snippet{"pair", R"(
template <class A, class B> struct kiln_Pair { A first; B second; };
)"};

// Each gives its two results as one value, and so has no effects.
// clang-format off
#define KILN_DEFINE_PAIR(name, Second, parameters, needs, single, wide) \
  inline constexpr Snippet name##_pair{#name "_pair", \
      "template <class T> __device__ inline kiln_Pair<T, " #Second "> kiln_" #name #parameters " {\n" \
      "  kiln_Pair<T, " #Second "> r{};\n" \
      "  if constexpr (sizeof x == 4) " #single "; else " #wide ";\n  return r;\n}\n", {}, {&pair_snippet, &needs}}; \
  inline constexpr Operation name = function(#name, "kiln_" #name "($*)", name##_pair);
KILN_DEFINE_PAIR(frexp, int, (T x), c_library, r.first = frexpf(x, &r.second), r.first = frexp(x, &r.second))
KILN_DEFINE_PAIR(modf, T, (T x), c_library, r.first = modff(x, &r.second), r.first = modf(x, &r.second))
KILN_DEFINE_PAIR(remquo, int, (T x, T y), c_library, r.first = remquof(x, y, &r.second), r.first = remquo(x, y, &r.second))
KILN_DEFINE_PAIR(sincos, T, (T x), sincos_snippet, sincosf(x, &r.first, &r.second), sincos(x, &r.first, &r.second))
KILN_DEFINE_PAIR(sincospi, T, (T x), sincospi_snippet, sincospif(x, &r.first, &r.second), sincospi(x, &r.first, &r.second))
#undef KILN_DEFINE_PAIR
// clang-format on

}  // namespace math

template <class A, class B>
struct PairType {
  static constexpr std::array<Field, 2> fields{
      {{"first", &type_of<A>, 0}, {"second", &type_of<B>, sizeof(A)}}};
  static constexpr std::string_view names[2][2] = {
      {"kiln_Pair<float, float>", "kiln_Pair<float, int>"},
      {"kiln_Pair<double, double>", "kiln_Pair<double, int>"}};
  static constexpr Type type{.kind = Type::Kind::library,
                             .name = names[std::is_same_v<A, double>][std::is_same_v<B, int>],
                             .size = 2 * sizeof(A),
                             .alignment = alignof(A),
                             .fields = fields,
                             .definition = &math::pair_snippet};
};

/// Gives a `T` and a `Second`, as `host` does for host values.
template <const Operation& Op, class T, class Second = T, class Host, class... Xs>
auto call_pair(Host host, SourceLocation where, Xs&&... operands) {
  if constexpr ((KernelValue<Xs> || ...)) {
    const Type& type = PairType<Widened<T>, Widened<Second>>::type;
    const Handle pair(lower_operation(
        Op, type, {node_as<Widened<T>>(std::forward<Xs>(operands), where)...}, where));
    const auto part = [&](std::uint32_t field, const Type& to) {
      return FromNode{Trace::current().convert(Handle(pair, field).take(), to)};
    };
    return std::pair<Var<T>, Var<Second>>(part(0, type_of<T>), part(1, type_of<Second>));
  } else {
    return std::pair<T, Second>(host(static_cast<Widened<T>>(operands)...));
  }
}

/// For a host function that returns one result and stores a `Second`.
template <const Operation& Op, class Second, class Host, class... Xs>
auto call_storing(Host host, SourceLocation where, Xs&&... operands) {
  const auto both = [host](auto... values) {
    Widened<Second> second{};
    const auto first = host(values..., &second);
    return std::pair(first, second);
  };
  return call_pair<Op, Real<Xs...>, Second>(both, where, std::forward<Xs>(operands)...);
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
  return detail::call_pair<detail::math::sincos, detail::Real<X>>(
      [](auto v) { return std::pair(sin(v), cos(v)); }, where, std::forward<X>(x));
}

/// Those of `x` times pi.
template <detail::Scalars X>
auto sincospi(X&& x, KILN_WHERE) {
  return detail::call_pair<detail::math::sincospi, detail::Real<X>>(
      [](auto v) { return std::pair(sinpi(v), cospi(v)); }, where, std::forward<X>(x));
}

}  // namespace kiln
