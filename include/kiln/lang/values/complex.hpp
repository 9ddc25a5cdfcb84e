// `std::complex` as a kernel value: its layout, its operators, and the functions of <complex>.
#pragma once

#include <complex>
#include <type_traits>
#include <utility>

#include <kiln/lang/memory/span.hpp>

namespace kiln {
namespace detail {

template <class T>
concept Complex = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

template <class T>
struct Components<std::complex<T>> {
  using Type = T;
  template <class U>
  using With = std::complex<U>;

  static Var<T> get(const Var<With<T>>& z, int k) { return k == 0 ? z.real() : z.imag(); }
  static Var<With<T>> build(const auto& component) {
    const Var<T> x = component(0), y = component(1);
    return {x, y};
  }
};

/// The type of the real part of a `T`, const if `T` is.
template <class T, class U = std::remove_const_t<T>,
          class Part = std::conditional_t<Complex<U>, ComponentOf<U>, U>>
using PartLike = std::conditional_t<std::is_const_v<T>, const Part, Part>;

/// The complex type that these operands meet in. An integer takes the precision of the others.
template <class... Ts>
using CommonComplex = std::complex<Widened<Real<std::common_type_t<PartLike<Ts>...>>>>;

template <class T>
  requires Complex<std::complex<T>>
struct Element<std::complex<T>> {
  static constexpr bool is_number = true;
  static constexpr auto& type = sizeof(T) == 4 ? types::complex32 : types::complex64;

  static NodeId constant(std::complex<T> z) {
    return Builder::current().apply(Op::complex, type, {node_of(z.real()), node_of(z.imag())});
  }
};

/// Unlike the host's, these operators mix precisions and take integers.
template <class Rule, class A, class B>
  requires(Complex<A> || Complex<B>) && (Scalar<PartLike<A>> && Scalar<PartLike<B>>)
struct OperatorResult<Rule, A, B> {
  using Common = CommonComplex<A, B>;
  static_assert(
      requires { typename Rule::template Result<Common, Common>; },
      "kiln: complex numbers have +, -, *, /, == and !=. To order them, compare abs(z) or real(z)");
  using type = typename Rule::template Result<Common, Common>;
};

template <int Which, class T, int N>
Span<PartLike<T>, N> part_span(const Span<T, N>& span, SourceLocation where) {
  const Builder builder = Builder::current(where);
  const Shape whole = shape_of(span);
  const NodeId two = builder.integer(2);
  Shape parts{builder.convert(whole.data, type_of<std::remove_const_t<PartLike<T>>*>()),
              {two},
              {builder.integer(1)}};
  for (std::size_t axis = 0; axis != N; ++axis) {
    parts.extents.push_back(whole.extents[axis]);
    parts.strides.push_back(builder.apply(Op::multiply, types::i64, {whole.strides[axis], two}));
  }
  return Span<PartLike<T>, N>(parts.row(builder.integer(Which)));
}

template <class X>
concept ComplexValue = AnyValue<X> && Complex<element_t<X>>;

template <class X>
concept KernelComplex = KernelValue<X> && ComplexValue<X>;

/// Two numbers, of which one or both are complex.
template <class X, class Y>
concept ComplexPair =
    (ComplexValue<X> && (ComplexValue<Y> || Scalars<Y>)) || (Scalars<X> && ComplexValue<Y>);

}  // namespace detail

template <class T>
  requires detail::Complex<std::complex<T>>
struct Fields<std::complex<T>> : detail::Stored<std::complex<T>> {
  using Stored = detail::Stored<std::complex<T>>;
  using Stored::Stored;

  Fields(Var<T> x, Var<T> y, KILN_WHERE)
      : Stored(detail::FromNode{
            detail::lower_operation(detail::Op::complex, detail::type_of<std::complex<T>>(),
                                    {handle_of(x).take(), handle_of(y).take()}, where)}) {}

  Var<T> real(KILN_WHERE) const { return read(detail::Op::real_part, where); }
  Var<T> imag(KILN_WHERE) const { return read(detail::Op::imag_part, where); }
  void real(const Var<T>& x) & { write(0, x); }
  void imag(const Var<T>& y) & { write(1, y); }

 private:
  Var<T> read(detail::Op part, detail::SourceLocation where) const {
    return Var<T>(detail::FromNode{detail::lower_operation(
        part, detail::type_of<T>(), {handle_of(*this).place(detail::Role::temporary)}, where)});
  }

  void write(std::uint32_t field, const Var<T>& value) {
    Var<T> part(detail::FromField{handle_of(*this), field});
    part = value;
  }
};

/// The real parts of an array, as a view that can be written to.
template <class T, int N>
  requires detail::Complex<std::remove_const_t<T>>
auto real(const Span<T, N>& span, KILN_WHERE) {
  return detail::part_span<0>(span, where);
}

template <class T, int N>
  requires detail::Complex<std::remove_const_t<T>>
auto imag(const Span<T, N>& span, KILN_WHERE) {
  return detail::part_span<1>(span, where);
}

#define KILN_FUNCTION(name, operation, Result)                                                \
  using std::name;                                                                            \
  template <detail::KernelComplex X>                                                          \
  auto name(X&& z, KILN_WHERE) {                                                              \
    return detail::make_expression<detail::Op::operation, Result>(where, std::forward<X>(z)); \
  }
#define KILN_TO_COMPLEX(name, snippet) KILN_FUNCTION(name, complex_##name, element_t<X>)
#define KILN_TO_REAL(name, snippet) \
  KILN_FUNCTION(name, complex_##name, detail::PartLike<element_t<X>>)
#define KILN_TO_BOOL(name, join)               \
  KILN_FUNCTION(name, complex_##name, bool)    \
  template <class T>                           \
  bool name(const std::complex<T>& z) {        \
    return name(z.real()) join name(z.imag()); \
  }
KILN_COMPLEX_MATH(KILN_TO_COMPLEX)
KILN_COMPLEX_MEASURES(KILN_TO_REAL)
KILN_COMPLEX_TESTS(KILN_TO_BOOL)
KILN_FUNCTION(real, real_part, detail::PartLike<element_t<X>>)
KILN_FUNCTION(imag, imag_part, detail::PartLike<element_t<X>>)
#undef KILN_TO_BOOL
#undef KILN_TO_REAL
#undef KILN_TO_COMPLEX
#undef KILN_FUNCTION

using std::polar, std::pow;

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
        where, std::forward<X>(z), std::forward<Y>(w));
  }
}

KILN_ON_HOST(complex_log, [](auto z, auto base) { return std::log(z) / std::log(base); })

/// The logarithm of `z` to a base.
template <class X, class Y>
  requires detail::ComplexPair<X, Y>
auto log(X&& z, Y&& base, KILN_WHERE) {
  using namespace detail;
  return call_as<Op::complex_log, CommonComplex<element_t<X>, element_t<Y>>>(
      where, std::forward<X>(z), std::forward<Y>(base));
}

/// The number that has this length and this angle.
template <detail::Scalars X, detail::Scalars Y>
  requires detail::KernelOperands<X, Y>
auto polar(X&& length, Y&& angle, KILN_WHERE) {
  using namespace detail;
  using T = CommonComplex<element_t<X>, element_t<Y>>;
  return call_as<Op::polar, PartLike<T>, T>(where, std::forward<X>(length), std::forward<Y>(angle));
}

/// For const operands, which would otherwise match `std::polar` better.
template <class X>
  requires detail::KernelValue<X>
auto polar(const X& length, const X& angle = X(0)) {
  return polar(length, angle, detail::SourceLocation{});
}

}  // namespace kiln
