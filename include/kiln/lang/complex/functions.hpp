// The functions of <complex> for kernel values, beside the host's own.
#pragma once

#include <complex>
#include <utility>

#include <kiln/lang/complex/type.hpp>

namespace kiln {
namespace detail {

template <class X>
concept ComplexValue = AnyValue<X> && Complex<element_t<X>>;

template <class X>
concept KernelComplex = KernelValue<X> && ComplexValue<X>;

/// Two numbers, of which one or both are complex.
template <class X, class Y>
concept ComplexPair =
    (ComplexValue<X> && (ComplexValue<Y> || Scalars<Y>)) || (Scalars<X> && ComplexValue<Y>);

}  // namespace detail

#define KILN_FUNCTION(name, Result)                                                                \
  template <detail::KernelComplex X>                                                               \
  auto name(X&& z, KILN_WHERE) {                                                                   \
    return detail::make_expression<detail::Op::complex_##name, Result>(where, std::forward<X>(z)); \
  }
#define KILN_TO_COMPLEX(name, snippet) \
  using std::name;                     \
  KILN_FUNCTION(name, element_t<X>)
#define KILN_TO_REAL(name, snippet) \
  using std::name;                  \
  KILN_FUNCTION(name, detail::PartLike<element_t<X>>)
#define KILN_TO_BOOL(name, join)               \
  KILN_FUNCTION(name, bool)                    \
  template <class T>                           \
  bool name(const std::complex<T>& z) {        \
    return name(z.real()) join name(z.imag()); \
  }
KILN_COMPLEX_MATH(KILN_TO_COMPLEX)
KILN_COMPLEX_MEASURES(KILN_TO_REAL)
KILN_COMPLEX_TESTS(KILN_TO_BOOL)
#undef KILN_TO_BOOL
#undef KILN_TO_REAL
#undef KILN_TO_COMPLEX
#undef KILN_FUNCTION

using std::imag, std::polar, std::pow, std::real;

template <detail::KernelComplex X>
auto real(X&& z, KILN_WHERE) {
  return detail::make_expression<detail::Op::real_part, detail::PartLike<element_t<X>>>(
      where, std::forward<X>(z));
}

template <detail::KernelComplex X>
auto imag(X&& z, KILN_WHERE) {
  return detail::make_expression<detail::Op::imag_part, detail::PartLike<element_t<X>>>(
      where, std::forward<X>(z));
}

// As in <complex>, these also take a real number.
#define KILN_FUNCTION(name)                                                                   \
  template <detail::KernelValue X>                                                            \
    requires detail::Scalars<X>                                                               \
  auto name(X&& x, KILN_WHERE) {                                                              \
    return name(cast<detail::CommonComplex<element_t<X>>>(std::forward<X>(x), where), where); \
  }
KILN_FUNCTION(real)
KILN_FUNCTION(imag)
KILN_FUNCTION(conj)
KILN_FUNCTION(proj)
KILN_FUNCTION(arg)
KILN_FUNCTION(norm)
#undef KILN_FUNCTION

/// `z` to an integer power, by multiplication.
template <detail::ComplexValue X, detail::CountValue N>
auto powi(X&& z, N&& n, KILN_WHERE) {
  return detail::call_power<element_t<X>>(where, std::forward<X>(z), std::forward<N>(n));
}

template <class X, class Y>
  requires detail::KernelOperands<X, Y> && detail::ComplexPair<X, Y>
auto pow(X&& z, Y&& w, KILN_WHERE) {
  using namespace detail;
  if constexpr (IntegerValue<Y>) {
    return powi(std::forward<X>(z), std::forward<Y>(w), where);
  } else {
    return call_as<Op::complex_pow, CommonComplex<element_t<X>, element_t<Y>>>(
        KILN_ON_HOST(std::pow), where, std::forward<X>(z), std::forward<Y>(w));
  }
}

/// The logarithm of `z` to a base.
template <class X, class Y>
  requires detail::ComplexPair<X, Y>
auto log(X&& z, Y&& base, KILN_WHERE) {
  using namespace detail;
  return call_as<Op::complex_log, CommonComplex<element_t<X>, element_t<Y>>>(
      [](auto a, auto b) { return log(a) / log(b); }, where, std::forward<X>(z),
      std::forward<Y>(base));
}

/// The number that has this length and this angle.
template <detail::Scalars X, detail::Scalars Y>
  requires detail::KernelOperands<X, Y>
auto polar(X&& length, Y&& angle, KILN_WHERE) {
  using namespace detail;
  using T = CommonComplex<element_t<X>, element_t<Y>>;
  return call_as<Op::polar, PartLike<T>, T>(KILN_ON_HOST(std::polar), where,
                                            std::forward<X>(length), std::forward<Y>(angle));
}

/// This outranks <complex>'s for const operands.
template <class X>
  requires detail::KernelValue<X>
auto polar(const X& length, const X& angle = X(0)) {
  return polar(length, angle, detail::SourceLocation{});
}

}  // namespace kiln
