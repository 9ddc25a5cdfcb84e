// Functions of floats. The standard library's overloads are brought in beside kiln's, so a call
// means the same with or without `using namespace std`.
#pragma once

#include <cmath>
#include <cstdlib>
#include <functional>
#include <limits>
#include <utility>

#include <kiln/lang/math/define_function.hpp>
#include <kiln/lang/math/integers.hpp>

namespace kiln {
namespace detail {
namespace portable {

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

/// `call_real`, but 16-bit floats get `HalfOp`, where computing in `float` would round wrongly.
template <Op Opcode, Op HalfOp, class... Xs>
constexpr auto call_real_or_half(SourceLocation where, Xs&&... operands) {
  if constexpr (HalfFloat<Real<Xs...>>) {
    return call_directly<HalfOp, Real<Xs...>>(where, std::forward<Xs>(operands)...);
  } else {
    return call_real<Opcode>(where, std::forward<Xs>(operands)...);
  }
}

template <class A, class B>
inline constexpr const Type& pair_type =
    std::is_same_v<A, float> ? (std::is_same_v<B, int> ? types::f32_i32 : types::f32_f32)
                             : (std::is_same_v<B, int> ? types::f64_i32 : types::f64_f64);

/// Gives a `T` and a `Second`. As in C, the host function stores the second through a pointer.
template <Op Opcode, class T, class Second = T, class... Xs>
auto call_pair(SourceLocation where, Xs&&... operands) {
  if constexpr ((KernelValue<Xs> || ...)) {
    const Type& type = pair_type<Widened<T>, Widened<Second>>;
    const Handle pair(lower_operation(
        Opcode, type, {node_as<Widened<T>>(std::forward<Xs>(operands), where)...}, where));
    const auto part = [&](std::uint32_t field, const Type& to) {
      return FromNode{Builder::current().convert(Handle(pair, field).take(), to)};
    };
    return std::pair<Var<T>, Var<Second>>(part(0, type_of<T>()), part(1, type_of<Second>()));
  } else {
    Widened<Second> second{};
    const auto first = OnHost<Opcode>::call(static_cast<Widened<T>>(operands)..., &second);
    return std::pair<T, Second>(first, second);
  }
}

template <Op Sine, Op Cosine, class T>
T sine_and_cosine(T x, T* cosine) {
  *cosine = static_cast<T>(OnHost<Cosine>::call(x));
  return static_cast<T>(OnHost<Sine>::call(x));
}

/// An exponent, an order or a number of digits. Floats pass, to be refused with advice.
template <class N>
concept CountValue = AnyValue<N> && Numeric<element_t<N>>;

template <class X, class N>
concept CountedBeyondStd = Scalars<X> && CountValue<N> &&
                           (KernelOperands<X, N> || HalfFloat<Plain<X>> || HalfFloat<Plain<N>>);

/// Converts a `CountValue` to `int`, with saturation.
template <class N>
constexpr decltype(auto) as_count(N&& n, SourceLocation where) {
  using T = Computed<element_t<N>>;
  if constexpr (std::numeric_limits<T>::digits <= 31 || Floating<T>) {
    return converted<int>(std::forward<N>(n), where);
  } else {
    return call_as<Op::count, T, int>(where, std::forward<N>(n));
  }
}

/// A function of a float, an `int`, and perhaps some constants.
template <Op Opcode, class X, class N, class... Constants>
constexpr auto call_counted(SourceLocation where, X&& x, N&& n, Constants... constants) {
  static_assert(!Floating<element_t<N>>,
                "kiln: this exponent, order or number of digits must be an integer. Convert it "
                "with cast<int>(...)");
  return call<Opcode, Real<X>>(where, converted<Widened<Real<X>>>(std::forward<X>(x), where),
                               as_count(std::forward<N>(n), where), constants...);
}

/// `powi`, with a result of type `T`.
template <class T, class X, class N>
constexpr auto call_power(SourceLocation where, X&& x, N&& n) {
  static_assert(!Floating<element_t<N>>,
                "kiln: powi takes an integer exponent. For a float, use pow");
  constexpr Op operation = std::is_integral_v<T> ? Op::integer_power : Op::power;
  return call<operation, T>(where, converted<Widened<T>>(std::forward<X>(x), where),
                            converted<unsigned long long>(std::forward<N>(n), where),
                            std::is_signed_v<Computed<element_t<N>>>);
}

}  // namespace detail

#define KILN_STANDARD(name, count) \
  using std::name;                 \
  KILN_ON_HOST(name, std::name)    \
  KILN_DEFINE_MATH_##count(name, ScalarsBeyondStd, call_real<Op::name>)
#define KILN_EXTENSION(name, count)  \
  KILN_ON_HOST(name, portable::name) \
  KILN_DEFINE_MATH_##count(name, Scalars, call_real<Op::name>)
#define KILN_TEST_OF(name, count, operation) \
  using std::name;                           \
  KILN_ON_HOST(operation, std::name)         \
  KILN_DEFINE_MATH_##count(name, ScalarsBeyondStd, call_real_to<Op::operation, bool>)
#define KILN_TEST(name, count) KILN_TEST_OF(name, count, name)
KILN_STANDARD_MATH(KILN_STANDARD)
KILN_C_LIBRARY_MATH(KILN_EXTENSION)
KILN_SPECIAL_MATH(KILN_EXTENSION)
KILN_FLOAT_TESTS(KILN_TEST)
KILN_TEST_OF(isless, 2, less)
KILN_TEST_OF(islessequal, 2, less_equal)
KILN_TEST_OF(isgreater, 2, greater)
KILN_TEST_OF(isgreaterequal, 2, greater_equal)
#undef KILN_TEST
#undef KILN_TEST_OF
#undef KILN_EXTENSION
#undef KILN_STANDARD

using std::fma, std::fmax, std::fmin, std::islessgreater, std::isnormal, std::isunordered;
using std::nextafter;

KILN_ON_HOST(min, kiln::min)
KILN_ON_HOST(max, kiln::max)
KILN_ON_HOST(fma, std::fma)
KILN_ON_HOST(half_fma, portable::sticky_fma)
KILN_ON_HOST(nextafter, std::nextafter)
KILN_DEFINE_MATH_2(fmin, ScalarsBeyondStd, call_real<Op::min>)
KILN_DEFINE_MATH_2(fmax, ScalarsBeyondStd, call_real<Op::max>)
KILN_DEFINE_MATH_3(hypot, ScalarsBeyondStd, call_real<Op::norm3d>)
KILN_DEFINE_MATH_3(fma, ScalarsBeyondStd, call_real_or_half<Op::fma, Op::half_fma>)
KILN_DEFINE_MATH_2(nextafter, ScalarsBeyondStd, call_real_or_half<Op::nextafter, Op::next_half>)
KILN_DEFINE_MATH_2(islessgreater, ScalarsBeyondStd, call_real_to<Op::islessgreater, bool>)
KILN_DEFINE_MATH_2(isunordered, ScalarsBeyondStd, call_real_to<Op::isunordered, bool>)

template <detail::ScalarsBeyondStd X>
constexpr auto isnormal(X&& x, KILN_WHERE) {
  return detail::call_real_to<detail::Op::isnormal, bool>(
      where, std::forward<X>(x), std::numeric_limits<detail::Real<X>>::min());
}

// Functions with two results. What C stores through a pointer comes back in a `std::pair`.

using std::frexp, std::modf, std::remquo;

KILN_ON_HOST(frexp, std::frexp)
KILN_ON_HOST(modf, std::modf)
KILN_ON_HOST(remquo, std::remquo)
KILN_ON_HOST(sincos, (sine_and_cosine<Op::sin, Op::cos>))
KILN_ON_HOST(sincospi, (sine_and_cosine<Op::sinpi, Op::cospi>))

/// A fraction from 0.5 up to 1, and the power of two that scales it to `x`.
KILN_DEFINE_MATH_1(frexp, Scalars, call_pair<Op::frexp, Real<X>, int>)

/// The fraction of `x`, and its whole part.
KILN_DEFINE_MATH_1(modf, Scalars, call_pair<Op::modf, Real<X>>)

/// `remainder(x, y)`, and an `int` with the quotient's sign and at least its three lowest bits.
KILN_DEFINE_MATH_2(remquo, Scalars, call_pair<Op::remquo, Real<X, Y>, int>)

/// The sine and the cosine, for little more than the cost of one.
KILN_DEFINE_MATH_1(sincos, Scalars, call_pair<Op::sincos, Real<X>>)

/// The sine and the cosine of `x` times pi.
KILN_DEFINE_MATH_1(sincospi, Scalars, call_pair<Op::sincospi, Real<X>>)

// Functions that take or give an integer beside a float.

using std::ilogb, std::ldexp, std::scalbn;

KILN_ON_HOST(ilogb, std::ilogb)
KILN_ON_HOST(ldexp, std::ldexp)
KILN_ON_HOST(scalbn, std::scalbn)
KILN_DEFINE_MATH_1(ilogb, ScalarsBeyondStd, call_real_to<Op::ilogb, int>)
KILN_DEFINE_MATH_2(ldexp, CountedBeyondStd, call_counted<Op::ldexp>)
KILN_DEFINE_MATH_2(scalbn, CountedBeyondStd, call_counted<Op::scalbn>)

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

#define KILN_DEFINE_BESSEL(name)                                             \
  template <>                                                                \
  struct detail::OnHost<detail::Op::name> {                                  \
    static float call(float x, int order) { return ::name##f(order, x); }    \
    static double call(double x, int order) { return ::name(order, x); }     \
  };                                                                         \
  template <detail::CountValue N, detail::Scalars X>                         \
  auto name(N&& order, X&& x, KILN_WHERE) {                                  \
    return detail::call_counted<detail::Op::name>(where, std::forward<X>(x), \
                                                  std::forward<N>(order));   \
  }
KILN_DEFINE_BESSEL(jn)
KILN_DEFINE_BESSEL(yn)
#undef KILN_DEFINE_BESSEL

// `round(x, 2)` keeps two decimals. Ties round as they do in `round(x)` and `rint(x)`.
#define KILN_DEFINE_ROUNDING(name, ties_to_even)                                                  \
  template <detail::Scalars X, detail::CountValue N>                                              \
  auto name(X&& x, N&& digits, KILN_WHERE) {                                                      \
    return detail::call_counted<detail::Op::round_digits>(where, std::forward<X>(x),              \
                                                          std::forward<N>(digits), ties_to_even); \
  }
KILN_DEFINE_ROUNDING(round, false)
KILN_DEFINE_ROUNDING(rint, true)
#undef KILN_DEFINE_ROUNDING

/// `x` to an integer power, by multiplication. Unlike `pow`, it keeps the type of `x`.
template <detail::Scalars X, detail::CountValue N>
constexpr auto powi(X&& x, N&& n, KILN_WHERE) {
  return detail::call_power<detail::Promoted<X>>(where, std::forward<X>(x), std::forward<N>(n));
}

KILN_ON_HOST(multiply, std::multiplies<>{})

template <detail::Scalars X>
constexpr auto degrees(X&& angle, KILN_WHERE) {
  using namespace detail;
  constexpr auto factor = static_cast<double>(180 / portable::long_pi);
  return call_as<Op::multiply, Real<X>>(where, std::forward<X>(angle), factor);
}

template <detail::Scalars X>
constexpr auto radians(X&& angle, KILN_WHERE) {
  using namespace detail;
  constexpr auto factor = static_cast<double>(portable::long_pi / 180);
  return call_as<Op::multiply, Real<X>>(where, std::forward<X>(angle), factor);
}

}  // namespace kiln
