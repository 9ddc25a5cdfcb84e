// The functions of <cmath>, for kernel values. The host's own overloads are brought in beside them,
// so one generic function serves both sides, with or without `using namespace std`.
#pragma once

#include <cmath>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include <kiln/lang/branch.hpp>

// clang-format off
#define KILN_UNARY_MATH(X) \
  X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) \
  X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sqrt) X(cbrt) \
  X(erf) X(erfc) X(tgamma) X(lgamma) \
  X(fabs) X(floor) X(ceil) X(trunc) X(round) X(rint) X(nearbyint)
#define KILN_BINARY_MATH(X) \
  X(pow) X(atan2) X(hypot) X(fmod) X(remainder) X(fdim) X(fmin) X(fmax) X(copysign) X(nextafter)
#define KILN_FLOAT_TESTS(X) X(isnan) X(isinf) X(isfinite) X(signbit)
// clang-format on

namespace kiln {
namespace detail {

/// The type that <cmath> computes in: `float` if all operands are, and else `double`.
template <class... Xs>
using Real = std::conditional_t<(std::is_same_v<element_t<Xs>, float> && ...), float, double>;

template <class... Xs>
concept MathOperands = KernelOperands<Xs...> &&(Arithmetic<element_t<Xs>>&&...);

namespace math {

// The CPU device calls the host's C library.
#define KILN_DEFINE_FUNCTION(name, operands, floats, doubles)                                   \
  inline constexpr Snippet name##_snippet{#name, "",                                            \
                                          "extern \"C\" float " #name "f(" floats               \
                                          ");\nextern \"C\" double " #name "(" doubles ");\n"}; \
  inline constexpr Operation name{#name, #name "$f(" operands ")", Conversion::to_result, 0,    \
                                  &name##_snippet};
#define KILN_DEFINE_UNARY(name) KILN_DEFINE_FUNCTION(name, "$0", "float", "double")
#define KILN_DEFINE_BINARY(name) \
  KILN_DEFINE_FUNCTION(name, "$0, $1", "float, float", "double, double")
#define KILN_DEFINE_TEST(name)                                                           \
  inline constexpr Snippet name##_snippet{#name, "",                                     \
                                          "template <class T> inline bool " #name        \
                                          "(T x) { return __builtin_" #name "(x); }\n"}; \
  inline constexpr Operation name{#name, #name "($0)", Conversion::none, 0, &name##_snippet};
KILN_UNARY_MATH(KILN_DEFINE_UNARY)
KILN_BINARY_MATH(KILN_DEFINE_BINARY)
KILN_FLOAT_TESTS(KILN_DEFINE_TEST)
KILN_DEFINE_FUNCTION(fma, "$0, $1, $2", "float, float, float", "double, double, double")
#undef KILN_DEFINE_TEST
#undef KILN_DEFINE_BINARY
#undef KILN_DEFINE_UNARY
#undef KILN_DEFINE_FUNCTION

inline constexpr Snippet abs_snippet{
    "abs", "", "template <class T> inline T abs(T x) { return x < 0 ? -x : x; }\n"};
inline constexpr Operation integer_abs{"abs", "abs($0)", Conversion::to_result, 0, &abs_snippet};

}  // namespace math
}  // namespace detail

#define KILN_DEFINE_UNARY(name)                                                              \
  using std::name;                                                                           \
  template <detail::MathOperands X>                                                          \
  auto name(X&& x, detail::SourceLocation where = detail::SourceLocation::current()) {       \
    return detail::make_expression<detail::math::name, detail::Real<X>>(where,               \
                                                                        std::forward<X>(x)); \
  }
#define KILN_DEFINE_BINARY(name)                                                              \
  using std::name;                                                                            \
  template <class X, class Y>                                                                 \
  requires detail::MathOperands<X, Y>                                                         \
  auto name(X&& x, Y&& y, detail::SourceLocation where = detail::SourceLocation::current()) { \
    return detail::make_expression<detail::math::name, detail::Real<X, Y>>(                   \
        where, std::forward<X>(x), std::forward<Y>(y));                                       \
  }
#define KILN_DEFINE_TEST(name)                                                         \
  using std::name;                                                                     \
  template <detail::MathOperands X>                                                    \
  auto name(X&& x, detail::SourceLocation where = detail::SourceLocation::current()) { \
    return detail::make_expression<detail::math::name, bool>(                          \
        where, cast<detail::Real<X>>(std::forward<X>(x)));                             \
  }
KILN_UNARY_MATH(KILN_DEFINE_UNARY)
KILN_BINARY_MATH(KILN_DEFINE_BINARY)
KILN_FLOAT_TESTS(KILN_DEFINE_TEST)
#undef KILN_DEFINE_TEST
#undef KILN_DEFINE_BINARY
#undef KILN_DEFINE_UNARY

using std::fma;

template <class X, class Y, class Z>
requires detail::MathOperands<X, Y, Z>
auto fma(X&& x, Y&& y, Z&& z, detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::make_expression<detail::math::fma, detail::Real<X, Y, Z>>(
      where, std::forward<X>(x), std::forward<Y>(y), std::forward<Z>(z));
}

using std::abs;

template <detail::MathOperands X>
auto abs(X&& x, detail::SourceLocation where = detail::SourceLocation::current()) {
  using T = decltype(+element_t<X>{});
  if constexpr (std::is_floating_point_v<T>) {
    return fabs(std::forward<X>(x), where);
  } else if constexpr (std::is_signed_v<T>) {
    return detail::make_expression<detail::math::integer_abs, T>(where, std::forward<X>(x));
  } else {
    return cast<T>(std::forward<X>(x), where);
  }
}

// `min` and `max` ignore a NaN. The second form of each outranks <algorithm>'s for const operands.
#define KILN_DEFINE_EXTREME(name)                                                               \
  template <detail::NumberValue X, detail::NumberValue Y>                                       \
  requires detail::KernelOperands<X, Y>                                                         \
  auto name(X&& x, Y&& y, detail::SourceLocation where = detail::SourceLocation::current()) {   \
    using T = std::common_type_t<element_t<X>, element_t<Y>>;                                   \
    return Var<T>(detail::FromNode{                                                             \
        detail::extreme<T>(detail::ops::name, std::forward<X>(x), std::forward<Y>(y), where)}); \
  }                                                                                             \
  template <class X>                                                                            \
  requires detail::KernelNumber<X> Var<element_t<X>> name(const X& x, const X& y) {             \
    return name(x, y, detail::SourceLocation{});                                                \
  }

namespace detail {

/// Narrow integers are compared as ints, since CUDA has no overloads for them.
template <class T, class X, class Y>
NodeId extreme(const Operation& operation, X&& x, Y&& y, SourceLocation where) {
  const NodeId a = node_as<T>(std::forward<X>(x), where);
  const NodeId b = node_as<T>(std::forward<Y>(y));
  const Type& type = type_of<T>.is_arithmetic() ? types::promoted(type_of<T>) : type_of<T>;
  return Trace::current().convert(lower_operation(operation, type, {a, b}, where), type_of<T>);
}

}  // namespace detail

KILN_DEFINE_EXTREME(min)
KILN_DEFINE_EXTREME(max)
#undef KILN_DEFINE_EXTREME

/// The smaller value, or NaN if either is one.
template <detail::NumberValue X, detail::NumberValue Y>
auto minimum(const X& x, const Y& y) {
  return select(x != x, x, select(y != y, y, kiln::min(x, y)));
}

/// The larger value, or NaN if either is one.
template <detail::NumberValue X, detail::NumberValue Y>
auto maximum(const X& x, const Y& y) {
  return select(x != x, x, select(y != y, y, kiln::max(x, y)));
}

}  // namespace kiln
