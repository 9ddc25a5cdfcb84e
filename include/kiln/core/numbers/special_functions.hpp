// What libdevice has and the C library lacks, for the host and the CPU device.
#pragma once

#include <kiln/core/abi/device_abi.hpp>

namespace kiln::detail::portable {

// Working in `long double` keeps plain formulas within an ulp or two of the true `double`.
// clang-format off
KILN_SHARE_WITH_KERNELS(special_functions_source,
  inline double rsqrt(double x) { return 1 / __builtin_sqrt(x); }
  inline double rcbrt(double x) { return double(1 / __builtin_cbrtl(x)); }
  inline double rhypot(double x, double y) { return double(1 / __builtin_hypotl(x, y)); }

  inline long double long_norm(double x, double y, double z, double w) {
    return __builtin_hypotl(__builtin_hypotl(x, y), __builtin_hypotl(z, w));
  }
  inline double norm3d(double x, double y, double z) { return double(long_norm(x, y, z, 0)); }
  inline double rnorm3d(double x, double y, double z) { return double(1 / long_norm(x, y, z, 0)); }
  inline double norm4d(double x, double y, double z, double w) { return double(long_norm(x, y, z, w)); }
  inline double rnorm4d(double x, double y, double z, double w) { return double(1 / long_norm(x, y, z, w)); }

  inline constexpr long double long_pi = 3.14159265358979323846264338L;
  inline constexpr long double long_root_pi = 1.77245385090551602729816748L;
  inline constexpr long double long_root_two = 1.41421356237309504880168872L;

  // The reductions are exact, so whole and half turns give exact zeros.
  inline double sinpi(double x) {
    const double turn = __builtin_remainder(x, 2), size = __builtin_fabs(turn);
    const double folded = size > 0.5 ? 1 - size : size;
    return __builtin_copysign(double(__builtin_sinl(long_pi * folded)), folded == 0 ? x : turn);
  }
  inline double cospi(double x) {
    return double(__builtin_sinl(long_pi * (0.5L - __builtin_fabs(__builtin_remainder(x, 2)))));
  }

  inline double normcdf(double x) { return double(__builtin_erfcl(-x / long_root_two) / 2); }

  inline double erfcx(double x) {
    const long double square = (long double)x * x;
    if (!(x > 12)) return double(__builtin_expl(square) * __builtin_erfcl(x));
    long double sum = 1;
    for (int k = 15; k > 0; --k) sum = 1 - sum * (2 * k - 1) / (2 * square);
    return double(sum / (x * long_root_pi));
  }

  // Newton's method: on erf near 0, and in the tails on the logarithm of erfc. `tail` is 1 - |y|,
  // which the caller may know better than `y`.
  inline long double invert_erf(long double y, long double tail) {
    if (!(tail > 0)) return tail == 0 ? y * __builtin_infl() : __builtin_nanl("");
    const bool is_central = tail > 0.5;
    long double x = is_central ? __builtin_fabsl(y) : __builtin_sqrtl(-__builtin_logl(tail));
    for (int step = 0; step < 6; ++step) {
      const long double rest = is_central ? 0 : __builtin_erfcl(x);
      const long double miss = is_central ? __builtin_fabsl(y) - __builtin_erfl(x)
                                          : rest * __builtin_logl(rest / tail);
      x += miss * __builtin_expl(x * x) * long_root_pi / 2;
    }
    return __builtin_copysignl(x, y);
  }
  inline long double invert_erfc(long double y) { return invert_erf(1 - y, y < 1 ? y : 2 - y); }
  inline double erfinv(double y) { return double(invert_erf(y, 1 - __builtin_fabsl(y))); }
  inline double erfcinv(double y) { return double(invert_erfc(y)); }
  inline double normcdfinv(double p) { return double(0 - long_root_two * invert_erfc(2.0L * p)); }

  // The power series, whose terms all have one sign. Beyond 750 the result is infinite.
  inline double bessel_i(int order, double x) {
    const long double half = __builtin_fabs(x) > 750 ? __builtin_copysign(375, x) : x / 2.0L;
    long double term = order == 0 ? 1 : half, sum = term;
    for (int k = 1; term / sum > 1e-20L; ++k) sum += term *= half * half / (k * (k + order));
    return x != x ? x : double(sum);
  }
  inline double cyl_bessel_i0(double x) { return bessel_i(0, x); }
  inline double cyl_bessel_i1(double x) { return bessel_i(1, x); }
);
// clang-format on

}  // namespace kiln::detail::portable
