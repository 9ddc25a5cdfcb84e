// Functions that take or give an integer beside a float, and changes of unit.
#pragma once

#include <cmath>
#include <limits>
#include <utility>

#include <kiln/lang/math/bits.hpp>
#include <kiln/lang/math/real.hpp>

namespace kiln {
namespace detail {

// clang-format off
KILN_DEFINE_PORTABLE(natural_power, nullptr, T, (T x, unsigned long long n), {
  T product = T(1);
  for (; n > 1; n >>= 1, x = x * x) {
    if (n & 1) product = product * x;
  }
  return n == 0 ? product : product * x;
})
// `n` has the bits of the exponent, which may be unsigned. Dividing last rounds least, but where
// the product overflows, its inverse may still be a subnormal number.
KILN_DEFINE_PORTABLE(power, &math::natural_power_snippet, T, (T x, unsigned long long n, bool is_signed), {
  if (!is_signed || n >> 63 == 0) return kiln_natural_power(x, n);
  const T product = kiln_natural_power(x, 0 - n);
  return 0 - n == 1 || product - product == T(0) ? T(1) / product : kiln_natural_power(T(1) / x, 0 - n);
})
KILN_DEFINE_PORTABLE(integer_power, &math::natural_power_snippet, T, (T x, unsigned long long n, bool is_signed), {
  const bool is_negative = is_signed && n >> 63 != 0;
  if (is_negative && x != 1 && !(x < 0 && x == T(-1))) return 0;
  return T(kiln_natural_power((unsigned long long)x, is_negative ? n & 1 : n));
})

// The nearest `int`.
KILN_DEFINE_PORTABLE(count, nullptr, int, (T n), {
  return n > T(0x7fffffff) ? 0x7fffffff : T(-1) < 0 && n < T(-0x7fffffff) ? -0x7fffffff : int(n);
})

namespace math {
inline constexpr Snippet digits_needs{"digits_needs", "", {}, {&c_library, &natural_power_snippet}};
}  // namespace math

// A number that is too large to have such a digit stays as it is. A scale above 1e308 is two factors.
KILN_DEFINE_PORTABLE(round_digits, &math::digits_needs, T, (T x, int digits, bool ties_to_even), {
  const unsigned size = digits < -400 || digits > 400 ? 400 : unsigned(digits < 0 ? -digits : digits);
  const unsigned excess = digits > 308 ? size - 308 : 0;
  const double scale = kiln_natural_power(10.0, size - excess), extra = kiln_natural_power(10.0, excess);
  const double scaled = digits < 0 ? double(x) / scale : double(x) * scale * extra;
  if (!(fabs(scaled) < 4503599627370496.0)) return x;
  const double whole = ties_to_even ? rint(scaled) : round(scaled);
  return T(whole == 0 ? whole : digits < 0 ? whole * scale : (excess == 0 ? whole : whole / extra) / scale);
})
// clang-format on

namespace math {
inline constexpr Operation ldexp = function("ldexp", "ldexp$f($*)");
inline constexpr Operation scalbn = function("scalbn", "scalbn$f($*)");
inline constexpr Operation ilogb = function("ilogb", "ilogb$f($*)");
inline constexpr Operation jn = function("jn", "jn$f($1, $0)");
inline constexpr Operation yn = function("yn", "yn$f($1, $0)");
}  // namespace math

/// An exponent, an order or a number of digits. Floats pass, to be refused with advice.
template <class N>
concept CountValue = AnyValue<N> && Numeric<element_t<N>>;

template <class X, class N>
concept CountedBeyondStd = Scalars<X> && CountValue<N> &&
                           (KernelOperands<X, N> || HalfFloat<Plain<X>> || HalfFloat<Plain<N>>);

/// One that is beyond an `int` acts as the nearest `int` does.
template <class N>
constexpr decltype(auto) as_count(N&& n, SourceLocation where) {
  using T = Computed<element_t<N>>;
  if constexpr (std::numeric_limits<T>::digits <= 31 || Floating<T>) {
    return converted<int>(std::forward<N>(n), where);
  } else {
    return call_as<math::count, T, int>(KILN_ON_HOST(portable::kiln_count), where,
                                        std::forward<N>(n));
  }
}

/// A function of a float, an `int`, and perhaps some constants.
template <const Operation& Op, class Host, class X, class N, class... Constants>
constexpr auto call_counted(Host host, SourceLocation where, X&& x, N&& n, Constants... constants) {
  static_assert(!Floating<element_t<N>>,
                "kiln: this exponent, order or number of digits must be an integer. Convert it "
                "with cast<int>(...)");
  return call<Op, Real<X>>(host, where, converted<Widened<Real<X>>>(std::forward<X>(x), where),
                           as_count(std::forward<N>(n), where), constants...);
}

/// `powi`, with a result of type `T`.
template <class T, class X, class N>
constexpr auto call_power(SourceLocation where, X&& x, N&& n) {
  static_assert(!Floating<element_t<N>>,
                "kiln: powi takes an integer exponent. For a float, use pow");
  const auto host = [](auto... operands) {
    if constexpr (std::is_integral_v<T>)
      return portable::kiln_integer_power(operands...);
    else
      return portable::kiln_power(operands...);
  };
  constexpr const Operation& operation = std::is_integral_v<T> ? math::integer_power : math::power;
  return call<operation, T>(host, where, converted<Widened<T>>(std::forward<X>(x), where),
                            converted<unsigned long long>(std::forward<N>(n), where),
                            std::is_signed_v<Computed<element_t<N>>>);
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
KILN_DEFINE_MATH_2(ldexp, CountedBeyondStd, std::ldexp, detail::call_counted<detail::math::ldexp>)
KILN_DEFINE_MATH_2(scalbn, CountedBeyondStd, std::scalbn,
                   detail::call_counted<detail::math::scalbn>)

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

#define KILN_DEFINE_BESSEL(name)                                                     \
  template <detail::CountValue N, detail::Scalars X>                                 \
  auto name(N&& order, X&& x, KILN_WHERE) {                                          \
    const auto host = []<class T>(T value, int n) {                                  \
      if constexpr (std::is_same_v<T, float>)                                        \
        return ::name##f(n, value);                                                  \
      else                                                                           \
        return ::name(n, value);                                                     \
    };                                                                               \
    return detail::call_counted<detail::math::name>(host, where, std::forward<X>(x), \
                                                    std::forward<N>(order));         \
  }
KILN_DEFINE_BESSEL(jn)
KILN_DEFINE_BESSEL(yn)
#undef KILN_DEFINE_BESSEL

// `round(x, 2)` keeps two decimals. Ties go as they do without digits.
#define KILN_DEFINE_ROUNDING(name, ties_to_even)                                      \
  template <detail::Scalars X, detail::CountValue N>                                  \
  auto name(X&& x, N&& digits, KILN_WHERE) {                                          \
    return detail::call_counted<detail::math::round_digits>(                          \
        KILN_ON_HOST(detail::portable::kiln_round_digits), where, std::forward<X>(x), \
        std::forward<N>(digits), ties_to_even);                                       \
  }
KILN_DEFINE_ROUNDING(round, false)
KILN_DEFINE_ROUNDING(rint, true)
#undef KILN_DEFINE_ROUNDING

/// `x` to an integer power, by multiplication. Unlike `pow`, it keeps the type of `x`.
template <detail::Scalars X, detail::CountValue N>
constexpr auto powi(X&& x, N&& n, KILN_WHERE) {
  return detail::call_power<detail::Promoted<X>>(where, std::forward<X>(x), std::forward<N>(n));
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
