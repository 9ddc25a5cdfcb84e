// Results as "sticky" doubles, which round to a narrower format as the exact result would: all that
// does not fit in the double is kept as one odd last bit. This is also called rounding to odd.
#pragma once

#include <bit>

#include <kiln/core/abi/device_abi.hpp>

/// Starts a function that the host and both devices share. Each device's prelude defines it too.
#define KILN_SHARED constexpr

namespace kiln::detail::portable {

template <class To, class From>
constexpr To kiln_bit_cast(From from) {
  return std::bit_cast<To>(from);
}

// clang-format off
KILN_SHARE_WITH_KERNELS(sticky_source, namespace kiln_sticky {
  // By their bits, these two also work in a program that is built with -ffast-math.
  KILN_SHARED bool has_sign(double x) { return kiln_bit_cast<long long>(x) < 0; }
  KILN_SHARED bool is_nan(double x) { return kiln_bit_cast<unsigned long long>(x) << 1 > 0x7ffull << 53; }

  template <class T> KILN_SHARED double to_sticky_double(T x) {
    if constexpr (sizeof(T) == 8 && T(0.5) == 0) {
      if (double(x) >= 0x1p53 || double(x) <= -0x1p53) x = (x | ((x & 0x7ff) + 0x7ff)) & ~T(0x7ff);
    }
    return double(x);
  }

  // For an exact result that is `near + lost`. Only the sign of `lost` matters.
  KILN_SHARED double with_sticky_bit(double near, double lost) {
    if (lost == 0 || is_nan(lost)) return near;
    return kiln_bit_cast<double>((kiln_bit_cast<long long>(near) - (has_sign(lost) != has_sign(near))) | 1);
  }

  KILN_SHARED double sticky_sum(double a, double b) {
    const double sum = a + b, part = sum - a;
    return with_sticky_bit(sum, (a - (sum - part)) + (b - part));
  }

  // The product must be exact.
  KILN_SHARED double sticky_fma(double a, double b, double c) { return sticky_sum(a * b, c); }

  // One of the two low parts must be 0. The guess has 20 bits, so that its products are exact.
  KILN_SHARED double sticky_quotient(double a_high, double a_low, double b_high, double b_low) {
    const double b = b_high + b_low, quotient = (a_high + a_low) / b;
    if (is_nan(quotient)) return quotient;
    const double guess = kiln_bit_cast<double>((kiln_bit_cast<unsigned long long>(quotient) + (1ull << 32)) >> 33 << 33);
    return with_sticky_bit(guess, ((a_high - guess * b_high) + (a_low - guess * b_low)) * b);
  }

  // `x Symbol n`, or `n Symbol x`, for the value of a 16-bit float and an integer that is not 0.
  // The integer is cut into two parts, whose products with `x` are exact.
  template <char Symbol, bool IsReversed, class N> KILN_SHARED double sticky_result(double x, N n) {
    const double low = double(sizeof n < 8 ? n : n % 0x100000000);
    const double high = sizeof n < 8 ? 0 : double(n - n % 0x100000000);
    const bool is_short = high == 0 || low == 0;
    if constexpr (Symbol == '+') {
      if (is_short) return sticky_sum(x, double(n));
      const bool is_large = x >= 0x1p32 || x <= -0x1p32;
      return sticky_sum(sticky_sum(x, is_large ? high : low), is_large ? low : high);
    } else if constexpr (Symbol == '-') {
      const double difference = sticky_result<'+', false>(-x, n);
      return IsReversed || difference == 0 ? difference : -difference;
    } else if constexpr (Symbol == '*') {
      return is_short ? x * double(n) : sticky_fma(x, high, x * low);
    } else if constexpr (IsReversed) {
      return is_short || x == 0 ? double(n) / x : sticky_quotient(high, low, x, 0);
    } else {
      return is_short || x == 0 ? x / double(n) : sticky_quotient(x, 0, high, low);
    }
  }

  // Whether the 16-bit float with so many bits of mantissa holds this integer exactly.
  template <int MantissaBits, class N> KILN_SHARED bool is_float16(N n) {
    const auto size = n > 0 ? (unsigned long long)n : 0 - (unsigned long long)n;
    return size >> (MantissaBits + 1) <= (~size & (size - 1)) && (MantissaBits == 7 || size <= 65504);
  }
});
// clang-format on

}  // namespace kiln::detail::portable
