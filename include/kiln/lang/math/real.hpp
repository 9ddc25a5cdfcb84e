// Functions from floats to a float or a truth value. The standard library's overloads are brought
// in beside kiln's, so a call means the same with or without `using namespace std`.
#pragma once

#include <cmath>
#include <cstdlib>
#include <limits>
#include <utility>

#include <kiln/core/numbers/special_functions.hpp>
#include <kiln/lang/math/function.hpp>

// clang-format off
/// Each row is a name and a number of operands. These are in <cmath>,
#define KILN_STANDARD_MATH(X) \
  X(sin, 1) X(cos, 1) X(tan, 1) X(asin, 1) X(acos, 1) X(atan, 1) X(atan2, 2) \
  X(sinh, 1) X(cosh, 1) X(tanh, 1) X(asinh, 1) X(acosh, 1) X(atanh, 1) \
  X(exp, 1) X(exp2, 1) X(expm1, 1) X(log, 1) X(log2, 1) X(log10, 1) X(log1p, 1) X(logb, 1) \
  X(pow, 2) X(sqrt, 1) X(cbrt, 1) X(hypot, 2) X(erf, 1) X(erfc, 1) X(tgamma, 1) X(lgamma, 1) \
  X(floor, 1) X(ceil, 1) X(trunc, 1) X(round, 1) X(rint, 1) X(nearbyint, 1) \
  X(fabs, 1) X(copysign, 2) X(fmod, 2) X(remainder, 2) X(fdim, 2)
/// these are extensions of the C library,
#define KILN_C_LIBRARY_MATH(X) X(exp10, 1) X(j0, 1) X(j1, 1) X(y0, 1) X(y1, 1)
/// and these only libdevice has.
#define KILN_SPECIAL_MATH(X) \
  X(rsqrt, 1) X(rcbrt, 1) X(rhypot, 2) X(norm3d, 3) X(rnorm3d, 3) X(norm4d, 4) X(rnorm4d, 4) \
  X(sinpi, 1) X(cospi, 1) X(erfinv, 1) X(erfcinv, 1) X(erfcx, 1) X(normcdf, 1) X(normcdfinv, 1) \
  X(cyl_bessel_i0, 1) X(cyl_bessel_i1, 1)
#define KILN_FLOAT_TESTS(X) X(isnan, 1) X(isinf, 1) X(isfinite, 1) X(signbit, 1)

namespace kiln {
namespace detail {
namespace math {

// The CPU device calls the host's C library, and has CUDA's overloads for `float`.
#define KILN_DECLARE_1(name) \
  "extern \"C\" { double " name "(double); float " name "f(float); } " \
  "inline float " name "(float x) { return " name "f(x); }\n"
#define KILN_DECLARE_2(name) \
  "extern \"C\" { double " name "(double, double); float " name "f(float, float); } " \
  "inline float " name "(float x, float y) { return " name "f(x, y); }\n"
#define KILN_DECLARE(name, count) KILN_DECLARE_##count(#name)
#define KILN_DECLARE_TEST(name, count) \
  "template <class T> inline bool " #name "(T x) { return __builtin_" #name "(x); }\n"
#define KILN_DECLARE_SPECIAL(name, count) \
  "template <class... T> inline float " #name "f(T... x) { return float(" #name "(x...)); }\n"

inline constexpr Snippet c_library{"c_library", "",
    KILN_STANDARD_MATH(KILN_DECLARE) KILN_C_LIBRARY_MATH(KILN_DECLARE) KILN_DECLARE(nextafter, 2)
    KILN_FLOAT_TESTS(KILN_DECLARE_TEST) R"(extern "C" {
double fma(double, double, double), ldexp(double, int), scalbn(double, int), jn(int, double), yn(int, double);
float fmaf(float, float, float), ldexpf(float, int), scalbnf(float, int), jnf(int, float), ynf(int, float);
double frexp(double, int*), modf(double, double*), remquo(double, double, int*);
float frexpf(float, int*), modff(float, float*), remquof(float, float, int*);
int ilogb(double), ilogbf(float);
}
)"};
inline constexpr Snippet special_doubles{"special_doubles", "", portable::special_functions_source};
inline constexpr Snippet special{"special", "", KILN_SPECIAL_MATH(KILN_DECLARE_SPECIAL), {&special_doubles}};

#undef KILN_DECLARE_SPECIAL
#undef KILN_DECLARE_TEST
#undef KILN_DECLARE
#undef KILN_DECLARE_2
#undef KILN_DECLARE_1
// clang-format on

constexpr Operation function(std::string_view name, std::string_view spelling,
                             const Snippet& needs = c_library) {
  return {name, spelling, Conversion::none, 0, &needs};
}

#define KILN_OPERATION(name, count) inline constexpr auto name = function(#name, #name "$f($*)");
#define KILN_SPECIAL(name, count) \
  inline constexpr auto name = function(#name, #name "$f($*)", special);
#define KILN_TEST(name, count) inline constexpr auto name = function(#name, #name "($0)");
KILN_STANDARD_MATH(KILN_OPERATION)
KILN_C_LIBRARY_MATH(KILN_OPERATION)
KILN_SPECIAL_MATH(KILN_SPECIAL)
KILN_FLOAT_TESTS(KILN_TEST)
KILN_OPERATION(fma, 3)
KILN_OPERATION(nextafter, 2)
#undef KILN_TEST
#undef KILN_SPECIAL
#undef KILN_OPERATION

inline constexpr Operation half_fma{"fma", "fma($*)", Conversion::to_result};

}  // namespace math

/// What shared code calls by the same name in a kernel.
namespace portable {
using std::copysign, std::fabs, std::floor, std::fmod, std::isfinite, std::rint, std::round;
using std::exp2, std::sqrt, std::tanh;

// The C library's extensions have no overloads. These are templates, to give way to nvcc's.
#define KILN_OVERLOAD(name, count) \
  template <std::same_as<float> T> \
  float name(T x) {                \
    return ::name##f(x);           \
  }                                \
  using ::name;
KILN_C_LIBRARY_MATH(KILN_OVERLOAD)
#undef KILN_OVERLOAD
}  // namespace portable

// clang-format off
KILN_DEFINE_PORTABLE(isnormal, &math::c_library, bool, (T x, T least), { return fabs(x) >= least && isfinite(x); })
KILN_DEFINE_PORTABLE(isunordered, nullptr, bool, (T x, T y), { return x != x || y != y; })
KILN_DEFINE_PORTABLE(islessgreater, nullptr, bool, (T x, T y), { return x < y || x > y; })

KILN_DEFINE_PORTABLE(next_half, &ops::bit_cast_snippet, T, (T x, T toward), {
  if (x != x || toward != toward) return x + toward;
  if (x == toward) return toward;
  const int bits = kiln_bit_cast<unsigned short>(x) + ((x < toward) == (x > 0) ? 1 : -1);
  return kiln_bit_cast<T>((unsigned short)(x != 0 ? bits : toward < 0 ? 0x8001 : 1));
})
// clang-format on

/// For a function whose `float` form would not round to the right 16-bit float: `HalfOp` does that.
template <const Operation& Op, const Operation& HalfOp, class Host, class HalfHost, class... Xs>
constexpr auto call_exact(Host host, HalfHost half_host, SourceLocation where, Xs&&... operands) {
  using T = Real<Xs...>;
  if constexpr (!HalfFloat<T>) {
    return call_real<Op>(host, where, std::forward<Xs>(operands)...);
  } else if constexpr ((KernelValue<Xs> || ...)) {
    return make_expression<HalfOp, T>(where, std::forward<Xs>(operands)...);
  } else {
    return static_cast<T>(half_host(operands...));
  }
}

}  // namespace detail

#define KILN_STANDARD(name, count) \
  using std::name;                 \
  KILN_DEFINE_MATH_##count(name, ScalarsBeyondStd, std::name, detail::call_real<detail::math::name>)
#define KILN_EXTENSION(name, count)                               \
  KILN_DEFINE_MATH_##count(name, Scalars, detail::portable::name, \
                           detail::call_real<detail::math::name>)
#define KILN_TEST_OF(name, count, operation)                  \
  using std::name;                                            \
  KILN_DEFINE_MATH_##count(name, ScalarsBeyondStd, std::name, \
                           detail::call_real_to<detail::operation, bool>)
#define KILN_TEST(name, count) KILN_TEST_OF(name, count, math::name)
KILN_STANDARD_MATH(KILN_STANDARD)
KILN_C_LIBRARY_MATH(KILN_EXTENSION)
KILN_SPECIAL_MATH(KILN_EXTENSION)
KILN_FLOAT_TESTS(KILN_TEST)
KILN_TEST_OF(isless, 2, ops::less)
KILN_TEST_OF(islessequal, 2, ops::less_equal)
KILN_TEST_OF(isgreater, 2, ops::greater)
KILN_TEST_OF(isgreaterequal, 2, ops::greater_equal)
KILN_TEST_OF(islessgreater, 2, math::islessgreater)
KILN_TEST_OF(isunordered, 2, math::isunordered)
#undef KILN_TEST
#undef KILN_TEST_OF
#undef KILN_EXTENSION
#undef KILN_STANDARD

using std::fma, std::fmax, std::fmin, std::isnormal, std::nextafter;

KILN_DEFINE_MATH_2(fmin, ScalarsBeyondStd, kiln::min, detail::call_real<detail::ops::min>)
KILN_DEFINE_MATH_2(fmax, ScalarsBeyondStd, kiln::max, detail::call_real<detail::ops::max>)
KILN_DEFINE_MATH_3(hypot, ScalarsBeyondStd, detail::portable::norm3d,
                   detail::call_real<detail::math::norm3d>)

template <class X, class Y, class Z>
  requires detail::ScalarsBeyondStd<X, Y, Z>
constexpr auto fma(X&& x, Y&& y, Z&& z, KILN_WHERE) {
  return detail::call_exact<detail::math::fma, detail::math::half_fma>(
      KILN_ON_HOST(std::fma), KILN_ON_HOST(detail::portable::sticky_fma), where, std::forward<X>(x),
      std::forward<Y>(y), std::forward<Z>(z));
}

template <class X, class Y>
  requires detail::ScalarsBeyondStd<X, Y>
constexpr auto nextafter(X&& x, Y&& toward, KILN_WHERE) {
  return detail::call_exact<detail::math::nextafter, detail::math::next_half>(
      KILN_ON_HOST(std::nextafter), KILN_ON_HOST(detail::portable::kiln_next_half), where,
      std::forward<X>(x), std::forward<Y>(toward));
}

template <detail::ScalarsBeyondStd X>
constexpr auto isnormal(X&& x, KILN_WHERE) {
  return detail::call_real_to<detail::math::isnormal, bool>(
      KILN_ON_HOST(detail::portable::kiln_isnormal), where, std::forward<X>(x),
      std::numeric_limits<detail::Real<X>>::min());
}

}  // namespace kiln
