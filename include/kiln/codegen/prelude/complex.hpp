// `std::complex` and its functions. Branch cuts, signed zeros and infinities follow Annex G of the
// C standard. The inverse functions are W. Kahan's formulas.
#pragma once

#include <kiln/codegen/prelude/math.hpp>

namespace kiln::detail::snippets {

// The quotient (a + bi) / (c + di), for when a step of the usual formula leaves the range. For
// floats, doubles are wide enough. `kiln_scaled_quotient` keeps exponents apart from fractions, and
// is not inlined, since it seldom runs. `kiln_scaled_dot` gives a * b + c * d as a fraction, by W.
// Kahan's method, and stores its exponent.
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
                                               {&c_library}};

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

// `kiln_exp_times` is exp(x) * factor * scale, for when the exponential alone would overflow.
inline constexpr Snippet complex_parts{"complex_parts",
                                       R"(
template <class T> __device__ inline T kiln_cabs(kiln_Complex<T> z) { return hypot(z.real, z.imag); }
template <class T> __device__ inline T kiln_carg(kiln_Complex<T> z) { return atan2(z.imag, z.real); }
template <class T> __device__ inline T kiln_cnorm(kiln_Complex<T> z) { return z.real * z.real + z.imag * z.imag; }
template <class T> __device__ inline bool kiln_cisnan(kiln_Complex<T> z) { return isnan(z.real) || isnan(z.imag); }
template <class T> __device__ inline bool kiln_cisinf(kiln_Complex<T> z) { return isinf(z.real) || isinf(z.imag); }
template <class T> __device__ inline bool kiln_cisfinite(kiln_Complex<T> z) { return isfinite(z.real) && isfinite(z.imag); }
template <class T> __device__ inline kiln_Complex<T> kiln_cconj(kiln_Complex<T> z) { return {z.real, -z.imag}; }
template <class T> __device__ inline kiln_Complex<T> kiln_cproj(kiln_Complex<T> z) {
  return kiln_cisinf(z) ? kiln_Complex<T>(kiln_cabs(z), copysign(T(0), z.imag)) : z;
}
template <class T> __device__ inline kiln_Complex<T> kiln_polar(T length, T angle) {
  const auto [sine, cosine] = kiln_sincos(angle);
  return {length * cosine, (angle == 0 ? copysign(T(1), length) : length) * sine};
}
template <class T> __device__ inline T kiln_exp_times(T x, T factor, T scale) {
  const bool is_huge = x > T(sizeof x == 4 ? 177 : 1419);
  const T root = exp(x / (is_huge ? 4 : 2));
  return is_huge ? root * factor * scale * root * root * root : root * factor * scale * root;
}
)",
                                       {},
                                       {&complex_snippet, &sincos_pair}};

// `kiln_cscale` is a power of four that keeps a number's length clear of overflow and underflow.
// Near the unit circle, `kiln_norm_less_one` adds back what rounding took from the two squares.
inline constexpr Snippet complex_powers{"complex_powers",
                                        R"(
template <class T> __device__ inline T kiln_cscale(kiln_Complex<T> z) {
  const T size = fabs(z.real) + fabs(z.imag);
  return size > T(1e30) ? T(0.0625) : size < T(1e-30) ? T(1ull << 60) : T(1);
}
template <class T> __device__ inline kiln_Complex<T> kiln_csqrt(kiln_Complex<T> z) {
  const T x = z.real, y = z.imag, scale = kiln_cscale(z);
  if (isinf(y)) return {fabs(y), y};
  if (isinf(x)) return {x > 0 ? x : fabs(y * 0), x > 0 ? y * 0 : copysign(x, y)};
  if (x == 0 && y == 0) return {0, y};
  const T root = sqrt((fabs(x) * scale + kiln_cabs(z * scale)) / 2) / sqrt(scale);
  return {x >= 0 ? root : fabs(y) / (2 * root), x >= 0 ? y / (2 * root) : copysign(root, y)};
}
template <class T> __device__ inline T kiln_norm_less_one(T large, T small) {
  const auto fused = [](T a, T b, T c) { if constexpr (sizeof a == 4) return fmaf(a, b, c); else return fma(a, b, c); };
  const T plain = (large - 1) * (large + 1) + small * small;
  if (4 * fabs(plain) >= small * small) return plain;
  const T first = fused(large, large, 0), second = fused(small, small, 0);
  const T a = fused(large, large, -first), b = fused(small, small, -second), lost = a + b, part = lost - a;
  return (first < T(0.5) ? (first - T(0.5)) + (second - T(0.5)) : first - 1 + second) + lost + ((a - (lost - part)) + (b - part));
}
template <class T> __device__ inline kiln_Complex<T> kiln_clog(kiln_Complex<T> z) {
  const T scale = kiln_cscale(z), length = kiln_cabs(z * scale), x = fabs(z.real), y = fabs(z.imag);
  const T large = x < y ? y : x, small = x < y ? x : y;
  const bool is_near_one = length > T(0.7) && length < T(1.5) && scale == 1;
  return {is_near_one ? log1p(kiln_norm_less_one(large, small)) / 2 : log(length) - log(scale), kiln_carg(z)};
}
template <class T> __device__ inline kiln_Complex<T> kiln_clog10(kiln_Complex<T> z) { return kiln_clog(z) / T(2.302585092994045684); }
template <class T> __device__ inline kiln_Complex<T> kiln_clog(kiln_Complex<T> z, kiln_Complex<T> base) { return kiln_clog(z) / kiln_clog(base); }
template <class T> __device__ inline kiln_Complex<T> kiln_cexp(kiln_Complex<T> z) {
  const T x = z.real, y = z.imag;
  if (isinf(x) && !isfinite(y)) return {x < 0 ? 0 : x, x < 0 ? copysign(T(0), y) : y - y};
  if (x > 80 && y != 0) return {kiln_exp_times(x, cos(y), T(1)), kiln_exp_times(x, sin(y), T(1))};
  return kiln_polar(exp(x), y);
}
template <class T> __device__ inline kiln_Complex<T> kiln_cpow(kiln_Complex<T> z, kiln_Complex<T> w) {
  if (w == 0) return {1, 0};
  if (z == 0 && w.real > 0) return {0, 0};
  return kiln_cexp(w * kiln_clog(z));
}
)",
                                        {},
                                        {&complex_parts}};

// `kiln_cosh_times` and `kiln_sinh_times` overflow only if the product does. A factor of zero gives
// zero, even beside an infinity.
inline constexpr Snippet complex_waves{"complex_waves",
                                       R"(
template <class T> __device__ inline T kiln_cosh_times(T x, T factor) {
  if (factor == 0) return factor;
  return fabs(x) > 80 ? kiln_exp_times(fabs(x), factor, T(0.5)) : cosh(x) * factor;
}
template <class T> __device__ inline T kiln_sinh_times(T x, T factor) {
  if (x == 0) return x * copysign(T(1), factor);
  return factor == 0 || fabs(x) > 80 ? copysign(T(1), x) * kiln_cosh_times(x, factor) : sinh(x) * factor;
}
template <class T> __device__ inline kiln_Complex<T> kiln_csinh(kiln_Complex<T> z) {
  if (isinf(z.real) && !isfinite(z.imag)) return {z.real, z.imag - z.imag};
  return {kiln_sinh_times(z.real, cos(z.imag)), kiln_cosh_times(z.real, sin(z.imag))};
}
template <class T> __device__ inline kiln_Complex<T> kiln_ccosh(kiln_Complex<T> z) {
  if (isinf(z.real) && !isfinite(z.imag)) return {fabs(z.real), z.imag - z.imag};
  return {kiln_cosh_times(z.real, cos(z.imag)), kiln_sinh_times(z.real, sin(z.imag))};
}
template <class T> __device__ inline kiln_Complex<T> kiln_ctanh(kiln_Complex<T> z) {
  const T x = z.real, y = z.imag;
  if (y == 0) return {tanh(x), y};
  if (!isfinite(y)) return {isinf(x) || x == 0 ? tanh(x) : y - y, isinf(x) ? copysign(T(0), y) : y - y};
  if (fabs(x) > 20) return {tanh(x), 4 * sin(y) * cos(y) * exp(-2 * fabs(x))};
  const T t = tan(y), s = sinh(x), secant2 = 1 + t * t;
  return kiln_Complex<T>(secant2 * sqrt(1 + s * s) * s, t) / (1 + secant2 * s * s);
}
template <class T> __device__ inline kiln_Complex<T> kiln_times_i(kiln_Complex<T> z) { return {-z.imag, z.real}; }
template <class T> __device__ inline kiln_Complex<T> kiln_csin(kiln_Complex<T> z) { return -kiln_times_i(kiln_csinh(kiln_times_i(z))); }
template <class T> __device__ inline kiln_Complex<T> kiln_ccos(kiln_Complex<T> z) { return kiln_ccosh(kiln_times_i(z)); }
template <class T> __device__ inline kiln_Complex<T> kiln_ctan(kiln_Complex<T> z) { return -kiln_times_i(kiln_ctanh(kiln_times_i(z))); }
)",
                                       {},
                                       {&complex_parts}};

// Far from zero, the first term of each series is right to the last bit.
inline constexpr Snippet complex_inverses{"complex_inverses",
                                          R"(
template <class T> __device__ inline bool kiln_is_far(kiln_Complex<T> z) { return fabs(z.real) > T(1e17) || fabs(z.imag) > T(1e17); }
template <class T> __device__ inline T kiln_log_twice(kiln_Complex<T> z) { return kiln_clog(z).real + T(0.693147180559945309); }
template <class T> __device__ inline kiln_Complex<T> kiln_cacos(kiln_Complex<T> z) {
  if (kiln_is_far(z)) return {atan2(fabs(z.imag), z.real), -copysign(kiln_log_twice(z), z.imag)};
  if (z.real == 0 && isnan(z.imag)) return {acos(z.real), z.imag};
  if (fabs(z.real) + fabs(z.imag) < T(1e-30)) return {acos(T(0)), -z.imag};
  const auto a = kiln_csqrt(1 - z), b = kiln_csqrt(1 + z);
  return {2 * atan2(a.real, b.real), asinh(b.real * a.imag - b.imag * a.real)};
}
template <class T> __device__ inline kiln_Complex<T> kiln_cacosh(kiln_Complex<T> z) {
  const auto w = kiln_cacos(z);
  return {fabs(w.imag), copysign(w.real, z.imag)};
}
template <class T> __device__ inline kiln_Complex<T> kiln_casinh(kiln_Complex<T> z) {
  if (kiln_is_far(z)) return {copysign(kiln_log_twice(z), z.real), atan2(z.imag, fabs(z.real))};
  if ((isnan(z.real) && z.imag == 0) || fabs(z.real) + fabs(z.imag) < T(1e-30)) return z;
  const auto a = kiln_csqrt(1 - kiln_times_i(z)), b = kiln_csqrt(1 + kiln_times_i(z));
  return {asinh(a.real * b.imag - b.real * a.imag), atan2(z.imag, a.real * b.real - a.imag * b.imag)};
}
template <class T> __device__ inline kiln_Complex<T> kiln_catanh(kiln_Complex<T> z) {
  const T x = fabs(z.real), y = z.imag;
  if (kiln_is_far(z)) {
    const T half = kiln_cabs(z / 2);
    const bool is_unknown = isnan(y) || (isnan(x) && !isinf(y));
    return {copysign(isinf(half) ? 0 : x / 4 / half / half, z.real), is_unknown ? x + y : copysign(acos(T(0)), y)};
  }
  if (x == 0) return {z.real, atan(y)};
  const T to_pole = hypot(1 - x, y);
  const T size = to_pole < T(0.25) ? (log(hypot(1 + x, y)) - log(to_pole)) / 2 : log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
  return {copysign(size, z.real), atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2};
}
template <class T> __device__ inline kiln_Complex<T> kiln_casin(kiln_Complex<T> z) { return -kiln_times_i(kiln_casinh(kiln_times_i(z))); }
template <class T> __device__ inline kiln_Complex<T> kiln_catan(kiln_Complex<T> z) { return -kiln_times_i(kiln_catanh(kiln_times_i(z))); }
)",
                                          {},
                                          {&complex_powers, &complex_waves}};

}  // namespace kiln::detail::snippets
