// `std::complex` as a kernel value: its layout, its operators and its parts.
#pragma once

#include <array>
#include <complex>
#include <type_traits>
#include <utility>

#include <kiln/lang/memory/span.hpp>

namespace kiln {
namespace detail {

template <class T>
concept Complex = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

template <class T>
struct PartOf : std::type_identity<T> {};
template <class T>
struct PartOf<std::complex<T>> : std::type_identity<T> {};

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

/// The type of a part of `T`, const if `T` is.
template <class T, class Part = typename PartOf<std::remove_const_t<T>>::type>
using PartLike = std::conditional_t<std::is_const_v<T>, const Part, Part>;

/// The complex type that these operands meet in. An integer takes the precision of the others.
template <class... Ts>
using CommonComplex = std::complex<Widened<Real<std::common_type_t<PartLike<Ts>...>>>>;

// The quotient (a + bi) / (c + di), for when a step of the usual formula leaves the range. For
// floats, doubles are wide enough. The other form keeps exponents apart from fractions, and is not
// inlined, since it seldom runs. `kiln_scaled_dot` gives a * b + c * d as a fraction, by W. Kahan's
// method, and stores its exponent.
inline constexpr Snippet complex_range_snippet{"complex_range",
                                               R"(
template <class T> struct kiln_Complex;
__device__ inline double kiln_scaled_dot(double a, double b, double c, double d, int& exponent) {
  int ea, eb, ec, ed;
  a = frexp(a, &ea), b = frexp(b, &eb), c = frexp(c, &ec), d = frexp(d, &ed);
  const int first = a * b == 0 ? -9999 : ea + eb, second = c * d == 0 ? -9999 : ec + ed;
  exponent = first < second ? second : first;
  a = ldexp(a, first - exponent), c = ldexp(c, second - exponent);
  const double product = c * d, sum = fma(a, b, product), lost = fma(c, d, -product);
  return lost == 0 ? sum : sum + lost;
}
template <class T> __device__ inline kiln_Complex<T> kiln_wide_quotient(double a, double b, double c, double d) {
  const double scale = 1 / (c * c + d * d);
  return {T((a * c + b * d) * scale), T((b * c - a * d) * scale)};
}
template <class T> __device__ __attribute__((noinline)) inline kiln_Complex<T> kiln_scaled_quotient(T a, T b, T c, T d) {
  int ex, ey, en;
  const double x = kiln_scaled_dot(a, c, b, d, ex), y = kiln_scaled_dot(b, c, a, -d, ey), norm = kiln_scaled_dot(c, c, d, d, en);
  return {T(ldexp(x / norm, ex - en)), T(ldexp(y / norm, ey - en))};
}
template <class T> __device__ inline bool kiln_is_normal(T x) {
  return fabs(x) >= T(sizeof x == 4 ? 0x1p-126 : 0x1p-1022) && isfinite(x);
}
)",
                                               {},
                                               {&math::c_library}};

// A real operand stays real, so that 2 * (inf + i) has no NaN. Division is by Smith's method.
inline constexpr Snippet complex_snippet{"complex",
                                         R"(
template <class T> struct kiln_Complex {
  T real, imag;
  kiln_Complex() = default;
  __device__ kiln_Complex(T x, T y) : real(x), imag(y) {}
  template <class U> __device__ explicit kiln_Complex(U x) : real(x), imag(0) {}
  template <class U> __device__ explicit kiln_Complex(kiln_Complex<U> z) : real(z.real), imag(z.imag) {}
  __device__ explicit operator bool() const { return real != 0 || imag != 0; }
  __device__ kiln_Complex operator-() const { return {-real, -imag}; }
};
#define KILN_OPERATOR(symbol, A, B) template <class T, class U> __device__ inline auto operator symbol(A a, B b)
#define KILN_RESULT(x, y) kiln_Complex<decltype(T() + U())>(x, y)
KILN_OPERATOR(+, kiln_Complex<T>, kiln_Complex<U>) { return KILN_RESULT(a.real + b.real, a.imag + b.imag); }
KILN_OPERATOR(+, kiln_Complex<T>, U) { return KILN_RESULT(a.real + b, a.imag); }
KILN_OPERATOR(+, T, kiln_Complex<U>) { return b + a; }
KILN_OPERATOR(-, kiln_Complex<T>, kiln_Complex<U>) { return a + -b; }
KILN_OPERATOR(-, kiln_Complex<T>, U) { return KILN_RESULT(a.real - b, a.imag); }
KILN_OPERATOR(-, T, kiln_Complex<U>) { return -b + a; }
KILN_OPERATOR(*, kiln_Complex<T>, kiln_Complex<U>) {
  return KILN_RESULT(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real);
}
KILN_OPERATOR(*, kiln_Complex<T>, U) { return KILN_RESULT(a.real * b, a.imag * b); }
KILN_OPERATOR(*, T, kiln_Complex<U>) { return b * a; }
KILN_OPERATOR(/, kiln_Complex<T>, U) { return KILN_RESULT(a.real / b, a.imag / b); }
KILN_OPERATOR(/, kiln_Complex<T>, kiln_Complex<U>) {
  const auto d = KILN_RESULT(b.real, b.imag);
  if (d.imag == 0) return a / d.real;
  const bool is_flat = fabs(d.real) >= fabs(d.imag);
  const auto large = is_flat ? d.real : d.imag, small = is_flat ? d.imag : d.real, ratio = small / large;
  const auto top = is_flat ? KILN_RESULT(a.real + a.imag * ratio, a.imag - a.real * ratio)
                           : KILN_RESULT(a.real * ratio + a.imag, a.imag * ratio - a.real);
  const auto bottom = large + small * ratio;
  const auto z = top / bottom;
  const bool is_in_range = kiln_is_normal(ratio) & kiln_is_normal(top.real) & kiln_is_normal(top.imag) & kiln_is_normal(bottom);
  if (__builtin_expect(is_in_range, 1) || small == 0 || !a) return z;
  if (!(isfinite(a.real) && isfinite(a.imag) && isfinite(d.real) && isfinite(d.imag))) return z;
  if constexpr (sizeof z == 8) return kiln_wide_quotient<float>(a.real, a.imag, d.real, d.imag);
  else return kiln_scaled_quotient<decltype(z.real)>(a.real, a.imag, d.real, d.imag);
}
KILN_OPERATOR(/, T, kiln_Complex<U>) { return KILN_RESULT(a, 0) / b; }
KILN_OPERATOR(==, kiln_Complex<T>, kiln_Complex<U>) -> bool { return a.real == b.real && a.imag == b.imag; }
KILN_OPERATOR(==, kiln_Complex<T>, U) -> bool { return a.real == b && a.imag == 0; }
KILN_OPERATOR(==, T, kiln_Complex<U>) -> bool { return b.real == a && b.imag == 0; }
KILN_OPERATOR(!=, kiln_Complex<T>, kiln_Complex<U>) -> bool { return !(a == b); }
KILN_OPERATOR(!=, kiln_Complex<T>, U) -> bool { return !(a == b); }
KILN_OPERATOR(!=, T, kiln_Complex<U>) -> bool { return !(a == b); }
#undef KILN_RESULT
#undef KILN_OPERATOR
)",
                                         {},
                                         {&complex_range_snippet}};

namespace ops {
inline constexpr Operation real_part{"real", "$0.real"};
inline constexpr Operation imag_part{"imag", "$0.imag"};
inline constexpr Operation complex{"complex", "$T($*)"};
}  // namespace ops

template <class T>
  requires Complex<std::complex<T>>
struct Element<std::complex<T>> {
  static constexpr bool is_number = true;
  static constexpr std::array<Field, 2> fields{
      {{"real", &type_of<T>, 0}, {"imag", &type_of<T>, sizeof(T)}}};
  static constexpr Type type{
      .kind = Type::Kind::library,
      .name = sizeof(T) == 4 ? "kiln_Complex<float>" : "kiln_Complex<double>",
      .size = 2 * sizeof(T),
      .alignment = alignof(T),
      .fields = fields,
      .definition = &complex_snippet};

  static NodeId constant(std::complex<T> z) {
    return Trace::current().apply(ops::complex, type, {node_of(z.real()), node_of(z.imag())});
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
  Trace& trace = Trace::current(where);
  const Shape whole = shape_of(span);
  const NodeId two = trace.integer(2);
  Shape parts{trace.convert(whole.data, pointer_to<std::remove_const_t<PartLike<T>>>),
              {two},
              {trace.integer(1)}};
  for (std::size_t axis = 0; axis != N; ++axis) {
    parts.extents.push_back(whole.extents[axis]);
    parts.strides.push_back(trace.apply(ops::multiply, types::i64, {whole.strides[axis], two}));
  }
  return Span<PartLike<T>, N>(parts.row(trace.integer(Which)));
}

}  // namespace detail

template <class T>
  requires detail::Complex<std::complex<T>>
struct Fields<std::complex<T>> : detail::Stored<std::complex<T>> {
  using Stored = detail::Stored<std::complex<T>>;
  using Stored::Stored;

  Fields(Var<T> x, Var<T> y, KILN_WHERE)
      : Stored(detail::FromNode{
            detail::lower_operation(detail::ops::complex, detail::type_of<std::complex<T>>,
                                    {handle_of(x).take(), handle_of(y).take()}, where)}) {}

  Var<T> real(KILN_WHERE) const { return read(detail::ops::real_part, where); }
  Var<T> imag(KILN_WHERE) const { return read(detail::ops::imag_part, where); }
  void real(const Var<T>& x) & { write(0, x); }
  void imag(const Var<T>& y) & { write(1, y); }

 private:
  Var<T> read(const detail::Operation& part, detail::SourceLocation where) const {
    return Var<T>(detail::FromNode{detail::lower_operation(
        part, detail::type_of<T>, {handle_of(*this).place(detail::Variable::Role::temporary)},
        where)});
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

}  // namespace kiln
