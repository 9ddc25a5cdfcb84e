// The bits of floating-point formats that are narrower than `float`.
#pragma once

#include <kiln/core/numbers/sticky.hpp>

/// Code that the host and the CPU device share, so that both give the same bits. The device has no
/// headers, so it uses only what the compiler has built in.
namespace kiln::detail::portable {

// clang-format off
KILN_SHARE_WITH_KERNELS(float_codes_source,
  using namespace kiln_sticky;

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
