// Functions that take or give an integer beside a float, and changes of unit.
#pragma once

#include <cmath>
#include <utility>

#include <kiln/lang/math/bits.hpp>
#include <kiln/lang/math/real.hpp>

namespace kiln {
namespace detail {

// clang-format off
KILN_DEFINE_PORTABLE(power, nullptr, T, (T x, long long n), {
  T product = T(1);
  for (auto left = n < 0 ? 0 - (unsigned long long)n : (unsigned long long)n; left != 0; x = x * x) {
    if (left & 1) product = product * x;
    left >>= 1;
  }
  return n < 0 ? T(1) / product : product;
})
KILN_DEFINE_PORTABLE(integer_power, &math::power_snippet, T, (T x, long long n), {
  if (n < 0 && x != 1 && !(x < 0 && x == T(-1))) return 0;
  return T(kiln_power((unsigned long long)x, n < 0 ? n & 1 : n));
})

namespace math {
inline constexpr Snippet digits_needs{"digits_needs", "", {}, {&c_library, &power_snippet}};
}  // namespace math

// A number that is too large to have such a digit stays as it is.
KILN_DEFINE_PORTABLE(round_digits, &math::digits_needs, T, (T x, long long digits, bool ties_to_even), {
  const double scale = kiln_power(10.0, digits < -400 || digits > 400 ? 400 : digits < 0 ? -digits : digits);
  const double scaled = digits < 0 ? double(x) / scale : double(x) * scale;
  if (!(fabs(scaled) < 4503599627370496.0)) return x;
  const double whole = ties_to_even ? rint(scaled) : round(scaled);
  return T(whole == 0 ? whole : digits < 0 ? whole * scale : whole / scale);
})
// clang-format on

namespace math {
inline constexpr Operation ldexp = function("ldexp", "ldexp$f($*)");
inline constexpr Operation scalbn = function("scalbn", "scalbn$f($*)");
inline constexpr Operation ilogb = function("ilogb", "ilogb$f($*)");
inline constexpr Operation jn = function("jn", "jn$f($1, $0)");
inline constexpr Operation yn = function("yn", "yn$f($1, $0)");
}  // namespace math

/// A function of a float, an integer that it takes as a `Count`, and perhaps some constants.
template <const Operation& Op, class Count, class Host, class X, class N, class... Constants>
constexpr auto call_counted(Host host, SourceLocation where, X&& x, N&& n, Constants... constants) {
  static_assert(!Floating<element_t<N>>,
                "kiln: this exponent, order or number of digits must be an integer. Convert it "
                "with cast<int>(...)");
  return call<Op, Real<X>>(host, where, converted<Widened<Real<X>>>(std::forward<X>(x), where),
                           converted<Count>(std::forward<N>(n), where), constants...);
}

/// `x * factor`, with one rounding of the factor.
template <class X>
constexpr auto scaled(X&& x, double factor, SourceLocation where) {
  using T = Widened<Real<X>>;
  return call_as<ops::multiply, Real<X>>([](T a, T b) { return a * b; }, where, std::forward<X>(x),
                                         factor);
}

}  // namespace detail

using std::ilogb, std::ldexp, std::scalbn;

KILN_DEFINE_MATH_1(ilogb, ScalarsBeyondStd, std::ilogb,
                   detail::call_real_to<detail::math::ilogb, int>)
KILN_DEFINE_MATH_2(ldexp, ScalarsBeyondStd, std::ldexp,
                   detail::call_counted<detail::math::ldexp, int>)
KILN_DEFINE_MATH_2(scalbn, ScalarsBeyondStd, std::scalbn,
                   detail::call_counted<detail::math::scalbn, int>)

// Where C leaves the result open, these saturate as `cast` does.
#define KILN_DEFINE_TO_INTEGER(name, Result, rounding)                            \
  using std::name;                                                                \
  template <detail::ScalarsBeyondStd X>                                           \
  constexpr auto name(X&& x, KILN_WHERE) {                                        \
    return detail::converted<Result>(rounding(std::forward<X>(x), where), where); \
  }
KILN_DEFINE_TO_INTEGER(lround, long, round)
KILN_DEFINE_TO_INTEGER(llround, long long, round)
KILN_DEFINE_TO_INTEGER(lrint, long, rint)
KILN_DEFINE_TO_INTEGER(llrint, long long, rint)
#undef KILN_DEFINE_TO_INTEGER

#define KILN_DEFINE_BESSEL(name)                                                          \
  template <detail::Scalars N, detail::Scalars X>                                         \
  auto name(N&& order, X&& x, KILN_WHERE) {                                               \
    const auto host = []<class T>(T value, int n) {                                       \
      if constexpr (std::is_same_v<T, float>)                                             \
        return ::name##f(n, value);                                                       \
      else                                                                                \
        return ::name(n, value);                                                          \
    };                                                                                    \
    return detail::call_counted<detail::math::name, int>(host, where, std::forward<X>(x), \
                                                         std::forward<N>(order));         \
  }
KILN_DEFINE_BESSEL(jn)
KILN_DEFINE_BESSEL(yn)
#undef KILN_DEFINE_BESSEL

// `round(x, 2)` keeps two decimals. Ties go as they do without digits.
#define KILN_DEFINE_ROUNDING(name, ties_to_even)                                      \
  template <detail::Scalars X, detail::Scalars N>                                     \
  auto name(X&& x, N&& digits, KILN_WHERE) {                                          \
    return detail::call_counted<detail::math::round_digits, long long>(               \
        KILN_ON_HOST(detail::portable::kiln_round_digits), where, std::forward<X>(x), \
        std::forward<N>(digits), ties_to_even);                                       \
  }
KILN_DEFINE_ROUNDING(round, false)
KILN_DEFINE_ROUNDING(rint, true)
#undef KILN_DEFINE_ROUNDING

/// `x` to an integer power, by multiplication. Unlike `pow`, it keeps the type of `x`.
template <detail::Scalars X, detail::Scalars N>
constexpr auto powi(X&& x, N&& n, KILN_WHERE) {
  using namespace detail;
  static_assert(!Floating<element_t<N>>,
                "kiln: powi takes an integer exponent. For a float, use pow");
  using T = Promoted<X>;
  if constexpr (Floating<T>) {
    return call_counted<math::power, long long>(KILN_ON_HOST(portable::kiln_power), where,
                                                std::forward<X>(x), std::forward<N>(n));
  } else {
    return call<math::integer_power, T>(KILN_ON_HOST(portable::kiln_integer_power), where,
                                        converted<T>(std::forward<X>(x), where),
                                        converted<long long>(std::forward<N>(n), where));
  }
}

template <detail::Scalars X>
constexpr auto degrees(X&& angle, KILN_WHERE) {
  return detail::scaled(std::forward<X>(angle),
                        static_cast<double>(180 / detail::portable::long_pi), where);
}

template <detail::Scalars X>
constexpr auto radians(X&& angle, KILN_WHERE) {
  return detail::scaled(std::forward<X>(angle),
                        static_cast<double>(detail::portable::long_pi / 180), where);
}

}  // namespace kiln
