// C++'s operators where they need help to mean the same on both devices.
#pragma once

#include <kiln/codegen/snippet.hpp>

namespace kiln::detail::snippets {

// On a GPU these ignore a NaN and order -0 before +0.
inline constexpr Snippet min_max_snippet{"min_max", "", R"(
template <class T> T min(T a, T b) { return b < a || a != a || (a == b && __builtin_signbit(double(b))) ? b : a; }
template <class T> T max(T a, T b) { return a < b || a != a || (a == b && __builtin_signbit(double(a))) ? b : a; }
)"};

inline constexpr Snippet bit_cast_snippet{"bit_cast", R"(
template <class To, class From> __device__ inline To kiln_bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
)"};

// These divide in any case. NVRTC's time grows exponentially with divisions that sit in branches on
// the same divisors.
inline constexpr Snippet quotient_snippet{"quotient", R"(
template <class T> __device__ inline T kiln_divide(T a, T b) {
  const bool negates = (T(-1) < 0) & (b == T(-1));
  const T quotient = a / ((b == 0) | negates ? T(1) : b);
  return b == 0 ? T(0) : negates ? T(0ull - a) : quotient;
}
)"};

inline constexpr Snippet rest_snippet{"rest", R"(
template <class T> __device__ inline T kiln_remainder(T a, T b) {
  return a % ((b == 0) | ((T(-1) < 0) & (b == T(-1))) ? T(1) : b);
}
)"};

// The GPU's conversions saturate, but only those from float to 32 bits turn NaN into 0. Narrow
// types are clamped as floats.
inline constexpr Snippet to_integer_snippet{"to_integer", R"(
template <class To, class From> __device__ inline To kiln_to_integer(From x) {
  constexpr bool is_signed = To(-1) < 0;
  constexpr From high = ~0ull >> (64 - 8 * sizeof(To) + is_signed), low = is_signed ? -high - 1 : 0;
  if constexpr (sizeof(To) == 8 && sizeof(From) == 8) return x != x ? 0 : is_signed ? __double2ll_rz(x) : __double2ull_rz(x);
  else if constexpr (sizeof(To) == 8) return x != x ? 0 : is_signed ? __float2ll_rz(x) : __float2ull_rz(x);
  else if constexpr (sizeof(To) < 4) return kiln_to_integer<int>(x < low ? low : x > high ? high : x);
  else if constexpr (sizeof(From) == 8) return x != x ? 0 : is_signed ? __double2int_rz(x) : __double2uint_rz(x);
  else return is_signed ? __float2int_rz(x) : __float2uint_rz(x);
}
)",
                                            R"(
template <class To, class From> inline To kiln_to_integer(From x) {
  constexpr To high = To(~0ull >> (64 - 8 * sizeof(To) + (To(-1) < 0))), low = To(~high);
  return x != x ? 0 : x <= From(low) ? low : x >= From(high) ? high : To(x);
}
)"};

inline constexpr Snippet trips_snippet{"trips", R"(
template <class Count, class T, class Step> __device__ inline Count kiln_trips(T start, T stop, Step step) {
  if (step > 0) return start < stop ? Count(Count(stop) - Count(start) - 1) / (unsigned long long)step + 1 : 0;
  return step != 0 && start > stop ? Count(Count(start) - Count(stop) - 1) / (0ull - step) + 1 : 0;
}
)"};

inline constexpr Snippet u128_snippet{"word", "typedef uint4 kiln_Word;\n",
                                      "struct alignas(16) kiln_Word { unsigned parts[4]; };\n"};

}  // namespace kiln::detail::snippets
