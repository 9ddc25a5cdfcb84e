// Functions that take or give an integer beside a float, and changes of unit.
#pragma once

#include <cmath>
#include <limits>
#include <utility>

#include <kiln/lang/math/bits.hpp>
#include <kiln/lang/math/real.hpp>

namespace kiln {
namespace detail {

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
    return call_as<Op::count, T, int>(KILN_ON_HOST(portable::kiln_count), where,
                                      std::forward<N>(n));
  }
}

/// A function of a float, an `int`, and perhaps some constants.
template <Op Opcode, class Host, class X, class N, class... Constants>
constexpr auto call_counted(Host host, SourceLocation where, X&& x, N&& n, Constants... constants) {
  static_assert(!Floating<element_t<N>>,
                "kiln: this exponent, order or number of digits must be an integer. Convert it "
                "with cast<int>(...)");
  return call<Opcode, Real<X>>(host, where, converted<Widened<Real<X>>>(std::forward<X>(x), where),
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
  constexpr Op operation = std::is_integral_v<T> ? Op::integer_power : Op::power;
  return call<operation, T>(host, where, converted<Widened<T>>(std::forward<X>(x), where),
                            converted<unsigned long long>(std::forward<N>(n), where),
                            std::is_signed_v<Computed<element_t<N>>>);
}

/// `x * factor`, with one rounding of the factor.
template <class X>
constexpr auto scaled(X&& x, double factor, SourceLocation where) {
  using T = Widened<Real<X>>;
  return call_as<Op::multiply, Real<X>>([](T a, T b) { return a * b; }, where, std::forward<X>(x),
                                        factor);
}

}  // namespace detail

using std::ilogb, std::ldexp, std::scalbn;

KILN_DEFINE_MATH_1(ilogb, ScalarsBeyondStd, std::ilogb,
                   detail::call_real_to<detail::Op::ilogb, int>)
KILN_DEFINE_MATH_2(ldexp, CountedBeyondStd, std::ldexp, detail::call_counted<detail::Op::ldexp>)
KILN_DEFINE_MATH_2(scalbn, CountedBeyondStd, std::scalbn, detail::call_counted<detail::Op::scalbn>)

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

#define KILN_DEFINE_BESSEL(name)                                                   \
  template <detail::CountValue N, detail::Scalars X>                               \
  auto name(N&& order, X&& x, KILN_WHERE) {                                        \
    const auto host = []<class T>(T value, int n) {                                \
      if constexpr (std::is_same_v<T, float>)                                      \
        return ::name##f(n, value);                                                \
      else                                                                         \
        return ::name(n, value);                                                   \
    };                                                                             \
    return detail::call_counted<detail::Op::name>(host, where, std::forward<X>(x), \
                                                  std::forward<N>(order));         \
  }
KILN_DEFINE_BESSEL(jn)
KILN_DEFINE_BESSEL(yn)
#undef KILN_DEFINE_BESSEL

// `round(x, 2)` keeps two decimals. Ties go as they do without digits.
#define KILN_DEFINE_ROUNDING(name, ties_to_even)                                      \
  template <detail::Scalars X, detail::CountValue N>                                  \
  auto name(X&& x, N&& digits, KILN_WHERE) {                                          \
    return detail::call_counted<detail::Op::round_digits>(                            \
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
