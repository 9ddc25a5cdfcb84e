// The bits of floating-point formats that are narrower than `float`.
#pragma once

#include <kiln/core/device_abi.hpp>

/// Code that the host and the CPU device share, so that both give the same bits. The device has no
/// headers, so it uses only what the compiler has built in.
namespace kiln::detail::portable {

// clang-format off
KILN_SHARE_WITH_KERNELS(float_codes_source,
  // The code nearest to |x|, ties to even, as if the exponent had no upper limit.
  constexpr unsigned long long encode_magnitude(double x, int mantissa_bits, int bias) {
    const auto bits = __builtin_bit_cast(unsigned long long, x);
    const int exponent = int(bits >> 52 & 0x7ff) - 1023 + bias;
    const int shift = 52 - mantissa_bits + (exponent < 1 ? 1 - exponent : 0);
    if (shift > 53) return 0;
    const auto significand = (bits & ((1ull << 52) - 1)) | 1ull << 52;
    const auto rounded = (significand + (1ull << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift;
    return (exponent < 1 ? 0 : unsigned(exponent - 1) << mantissa_bits) + rounded;
  }

  // The value of a finite code, for a format whose values are all normal as floats.
  constexpr float decode_magnitude(unsigned code, int mantissa_bits, int bias) {
    if (code >> mantissa_bits == 0) return float(code) / float(1u << (bias + mantissa_bits - 1));
    return __builtin_bit_cast(float, (code << (23 - mantissa_bits)) + (unsigned(127 - bias) << 23));
  }

  // By their bits, these two also work in a program that is built with -ffast-math.
  constexpr bool has_sign(double x) { return __builtin_bit_cast(long long, x) < 0; }
  constexpr bool is_nan(double x) { return __builtin_bit_cast(unsigned long long, x) << 1 > 0x7ffull << 53; }

  // `x` as a double that rounds to a narrower format as `x` itself would: what does not fit is
  // kept as one odd bit.
  template <class T> constexpr double to_sticky_double(T x) {
    if constexpr (sizeof(T) == 8 && T(0.5) == 0) {
      if (__builtin_fabs(double(x)) >= 0x1p53) x = (x | ((x & 0x7ff) + 0x7ff)) & ~T(0x7ff);
    }
    return double(x);
  }

  // The same for `a * b + c`, where the product is exact.
  constexpr double sticky_fma(double a, double b, double c) {
    const double product = a * b, sum = product + c, part = sum - product;
    const double lost = (product - (sum - part)) + (c - part);
    if (lost == 0 || is_nan(lost)) return sum;
    const auto bits = __builtin_bit_cast(long long, sum) - (has_sign(lost) != has_sign(sum));
    return __builtin_bit_cast(double, bits | 1);
  }

  template <int MantissaBits> constexpr unsigned short encode_float16(double x) {
    constexpr unsigned infinity = 0x7fffu >> MantissaBits << MantissaBits;
    if (is_nan(x)) return 0x7fff;
    const auto code = encode_magnitude(x, MantissaBits, 0x3fff >> MantissaBits);
    return (unsigned short)((code < infinity ? code : infinity) | (has_sign(x) ? 0x8000 : 0));
  }

  template <int MantissaBits> constexpr float decode_float16(unsigned bits) {
    if constexpr (MantissaBits == 7) return __builtin_bit_cast(float, bits << 16);
    const unsigned code = bits & 0x7fff;
    const float magnitude = code < 0x7c00 ? decode_magnitude(code, 10, 15)
                                          : __builtin_bit_cast(float, code << 13 | 0x7f800000);
    return bits == code ? magnitude : -magnitude;
  }
);
// clang-format on

}  // namespace kiln::detail::portable
