// `Half` and `BFloat16` on the host.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <kiln/core/numbers/concepts.hpp>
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

namespace kiln {

// A namespace of their own keeps the operators of kernel values, such as &&, away from these.
namespace detail::halves {

/// A 16-bit float, which converts and promotes as the built-in ones do. Operators compute in
/// `float`, which has enough bits that rounding a second time changes nothing. An integer operand
/// keeps its exact value.
template <class Self, int MantissaBits>
class Float16 {
  template <class T>
  using Common = std::common_type_t<Self, T>;

 public:
  Float16() = default;

  /// Rounds to nearest, ties to even.
  template <Scalar T>
  constexpr Float16(T value)
      : bits_(portable::encode_float16<MantissaBits>(
            portable::to_sticky_double(static_cast<Widened<T>>(value)))) {}

  constexpr operator float() const { return portable::decode_float16<MantissaBits>(bits_); }
  constexpr explicit operator bool() const { return (bits_ & 0x7fff) != 0; }

  friend constexpr Self operator+(Self x) { return x; }
  friend constexpr Self operator-(Self x) {
    x.bits_ ^= 0x8000;
    return x;
  }

#define KILN_DEFINE_BINARY(symbol, Result, exact, reversed)        \
  template <Scalar T>                                              \
  friend constexpr Result operator symbol(Self a, T b) {           \
    if constexpr (Integer<T>) {                                    \
      if (!portable::is_float16<MantissaBits>(b)) return exact;    \
    }                                                              \
    return widen<Common<T>>(a) symbol widen<Common<T>>(b);         \
  }                                                                \
  template <Arithmetic T>                                          \
  friend constexpr Result operator symbol(T a, Self b) {           \
    if constexpr (Integer<T>) {                                    \
      if (!portable::is_float16<MantissaBits>(a)) return reversed; \
    }                                                              \
    return widen<Common<T>>(a) symbol widen<Common<T>>(b);         \
  }
#define KILN_DEFINE_COMPARISON(symbol)                                                    \
  KILN_DEFINE_BINARY(symbol, bool, widen<double>(a) symbol portable::to_sticky_double(b), \
                     portable::to_sticky_double(a) symbol widen<double>(b))
#define KILN_DEFINE_ARITHMETIC(symbol)                                                    \
  KILN_DEFINE_BINARY(symbol, Common<T>, (portable::sticky_result<*#symbol, false>(a, b)), \
                     (portable::sticky_result<*#symbol, true>(b, a)))                     \
  template <Scalar T>                                                                     \
  friend constexpr Self& operator symbol##=(Self & a, T b) {                              \
    return a = a symbol b;                                                                \
  }
  // clang-format off
  KILN_DEFINE_ARITHMETIC(+) KILN_DEFINE_ARITHMETIC(-)
  KILN_DEFINE_ARITHMETIC(*) KILN_DEFINE_ARITHMETIC(/)
  KILN_DEFINE_COMPARISON(<) KILN_DEFINE_COMPARISON(<=) KILN_DEFINE_COMPARISON(==)
  KILN_DEFINE_COMPARISON(>) KILN_DEFINE_COMPARISON(>=) KILN_DEFINE_COMPARISON(!=)
#undef KILN_DEFINE_ARITHMETIC
#undef KILN_DEFINE_COMPARISON
#undef KILN_DEFINE_BINARY

  friend constexpr Self& operator++(Self& x) { return x += 1; }
  friend constexpr Self& operator--(Self& x) { return x -= 1; }
  friend constexpr Self operator++(Self& x, int) { const Self old = x; ++x; return old; }
  friend constexpr Self operator--(Self& x, int) { const Self old = x; --x; return old; }

 private:
  // clang-format on
  template <class To, class T>
  static constexpr Widened<To> widen(T value) {
    return static_cast<Widened<To>>(static_cast<To>(value));
  }

  std::uint16_t bits_;
};

template <class T, int MantissaBits>
struct Float16Limits : std::numeric_limits<float> {
  static constexpr bool is_iec559 = MantissaBits == 10;
  static constexpr int digits = MantissaBits + 1;
  static constexpr int digits10 = MantissaBits * 301 / 1000;
  static constexpr int max_digits10 = digits * 301 / 1000 + 2;
  static constexpr int max_exponent = 0x4000 >> MantissaBits;
  static constexpr int min_exponent = 3 - max_exponent;
  static constexpr int max_exponent10 = max_exponent * 301 / 1000;
  static constexpr int min_exponent10 = (min_exponent - 1) * 301 / 1000;

  static constexpr T min() noexcept { return from_bits(1 << MantissaBits); }
  static constexpr T max() noexcept { return from_bits(infinite - 1); }
  static constexpr T lowest() noexcept { return -max(); }
  static constexpr T epsilon() noexcept { return 1.0 / (1 << MantissaBits); }
  static constexpr T round_error() noexcept { return 0.5; }
  static constexpr T infinity() noexcept { return from_bits(infinite); }
  static constexpr T quiet_NaN() noexcept { return from_bits(0x7fff); }
  static constexpr T signaling_NaN() noexcept { return from_bits(infinite + 1); }
  static constexpr T denorm_min() noexcept { return from_bits(1); }

 private:
  static constexpr int infinite = 0x7fff >> MantissaBits << MantissaBits;

  static constexpr T from_bits(int bits) {
    return std::bit_cast<T>(static_cast<std::uint16_t>(bits));
  }
};

}  // namespace detail::halves

/// IEEE 754's 16-bit float: 11 significant bits, and values up to 65504.
struct Half : detail::halves::Float16<Half, 10> {
  using Float16::Float16;
};

/// The upper half of a `float`: 8 significant bits, and the same range.
struct BFloat16 : detail::halves::Float16<BFloat16, 7> {
  using Float16::Float16;
};

}  // namespace kiln

template <>
struct std::numeric_limits<kiln::Half> : kiln::detail::halves::Float16Limits<kiln::Half, 10> {};
template <>
struct std::numeric_limits<kiln::BFloat16>
    : kiln::detail::halves::Float16Limits<kiln::BFloat16, 7> {};

/// An integer gives way to a 16-bit float, and that to any other float.
template <kiln::detail::HalfFloat A, kiln::detail::Scalar B>
  requires std::is_same_v<B, std::remove_cv_t<B>>
struct std::common_type<A, B>
    : std::conditional<std::is_integral_v<B> || std::is_same_v<A, B>, A, kiln::detail::Widened<B>> {
};
template <kiln::detail::Arithmetic A, kiln::detail::HalfFloat B>
  requires std::is_same_v<A, std::remove_cv_t<A>>
struct std::common_type<A, B> : std::common_type<B, A> {};

/// A 16-bit float meets a 128-bit integer as a `float`.
template <kiln::detail::HalfFloat A, kiln::detail::Integer128 B>
struct std::common_type<A, B> : std::type_identity<float> {};
template <kiln::detail::Integer128 A, kiln::detail::HalfFloat B>
struct std::common_type<A, B> : std::type_identity<float> {};
