// C++'s operators where they need help to mean the same on both devices.
#pragma once

#include <kiln/codegen/snippet.hpp>

namespace kiln::detail::snippets {

// On a GPU, `min` and `max` ignore a NaN and order -0 before +0.
inline constexpr Snippet min_max_snippet{"min_max", "", R"(
inline long long min(long long a, long long b) { return b < a ? b : a; }
inline long long max(long long a, long long b) { return a < b ? b : a; }
template <class T> inline bool kiln_is_minus_zero(T x) {
  if constexpr (requires { x % x; }) return false;
  else if constexpr (sizeof x == 8) return __builtin_bit_cast(long long, x) == 1ll << 63;
  else return __builtin_bit_cast(int, float(x)) == 1 << 31;
}
template <class T> inline T min(T a, T b) { return (b < a) | (a != a) | ((a == b) & kiln_is_minus_zero(b)) ? b : a; }
template <class T> inline T max(T a, T b) { return (a < b) | (a != a) | ((a == b) & kiln_is_minus_zero(a)) ? b : a; }
)"};

inline constexpr Snippet bit_cast_snippet{"bit_cast", R"(
template <class To, class From> __device__ inline To kiln_bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
)"};

inline constexpr Snippet unsigned_snippet{"unsigned", R"(
template <int Bytes> struct kiln_Unsigned;
template <> struct kiln_Unsigned<1> { using Type = unsigned char; };
template <> struct kiln_Unsigned<2> { using Type = unsigned short; };
template <> struct kiln_Unsigned<4> { using Type = unsigned; };
template <> struct kiln_Unsigned<8> { using Type = unsigned long long; };
)"};

// `kiln_divide` and `kiln_remainder` have no branch around their division. NVRTC's time grows
// exponentially with divisions that sit in branches on the same divisors.
inline constexpr Snippet any_quotient_snippet{"any_quotient", R"(
template <class T> __device__ inline T kiln_divide(T a, T b) {
  const bool negates = (T(-1) < 0) & (b == T(-1));
  const T quotient = a / ((b == 0) | negates ? T(1) : b);
  return b == 0 ? T(0) : negates ? T(0ull - a) : quotient;
}
)"};

inline constexpr Snippet any_remainder_snippet{"any_remainder", R"(
template <class T> __device__ inline T kiln_remainder(T a, T b) {
  return a % ((b == 0) | ((T(-1) < 0) & (b == T(-1))) ? T(1) : b);
}
)"};

// A GPU has no instruction that divides. ptxas multiplies by a reciprocal that is a little too
// small, corrects the result twice, and then tests for a divisor of 0. This takes the same steps in
// 32 bits, but a quotient needs no such test: the reciprocal of 0 comes out as 0, and no remainder
// exceeds 0u - 1. Written in C++, NVRTC would turn the tests into branches. A `neg` for `minus`
// would look like a pattern that ptxas gets wrong, and so cost a second assembly. `q` is at most 2
// too small, `r` is its remainder, and `s` is `r` after one correction.
inline constexpr Snippet reciprocal_snippet{"reciprocal", R"(
#define KILN_DIVISION(name, correct, sign) \
  __device__ inline unsigned name(unsigned a, unsigned b) { KILN_ESTIMATE("mov.b32", correct) } \
  __device__ inline int name(int a, int b) { KILN_ESTIMATE("abs.s32", correct sign) }
#define KILN_ESTIMATE(size, finish) \
  asm("{ .reg .b32 a, b, f, most, minus, z, e, q, r, s, out; .reg .pred p;" size " a, %1;" size " b, %2;" \
      "cvt.rp.f32.u32 f, b; rcp.approx.ftz.f32 f, f; add.u32 f, f, 0xffffffe; cvt.rzi.ftz.u32.f32 z, f;" \
      "sub.u32 most, b, 1; not.b32 minus, most; mul.lo.u32 e, minus, z; mad.hi.u32 z, z, e, z; mul.hi.u32 q, z, a;" \
      "mad.lo.u32 r, q, minus, a; add.u32 s, r, minus; min.u32 s, r, s;" finish "mov.b32 %0, out; }" : "=r"(a) : "r"(a), "r"(b)); \
  return a;
)",
                                            ""};

inline constexpr Snippet quotient_snippet{"quotient",
                                          R"(
KILN_DIVISION(kiln_divide, "setp.gt.u32 p, r, most; @p add.u32 q, q, 1; setp.gt.u32 p, s, most; @p add.u32 q, q, 1; mov.b32 out, q;",
              "xor.b32 e, %1, %2; setp.lt.s32 p, e, 0; @p neg.s32 out, out;")
)",
                                          "",
                                          {&any_quotient_snippet, &reciprocal_snippet}};

inline constexpr Snippet remainder_snippet{"remainder",
                                           R"(
KILN_DIVISION(kiln_remainder, "add.u32 r, s, minus; min.u32 r, r, s; setp.eq.u32 p, b, 0; selp.u32 out, 0, r, p;",
              "setp.lt.s32 p, %1, 0; @p neg.s32 out, out;")
)",
                                           "",
                                           {&any_remainder_snippet, &reciprocal_snippet}};

// 64-bit division done in 32 bits, where the dividend's magnitude and the divisor fit `unsigned`.
// clang-format off
#define KILN_DEFINE_NARROW(name, division, needs) inline constexpr Snippet name##_snippet{#name, \
  "__device__ inline long long kiln_" #name "(long long a, unsigned b) {\n" \
  "  const long long size = " #division "(a < 0 ? 0u - unsigned(a) : unsigned(a), b);\n" \
  "  return a < 0 ? -size : size;\n}\n", {}, {&needs}};
KILN_DEFINE_NARROW(narrow_divide, kiln_divide, quotient_snippet)
KILN_DEFINE_NARROW(narrow_modulo, kiln_remainder, remainder_snippet)
#undef KILN_DEFINE_NARROW
// clang-format on

// The GPU's conversions saturate, but only those from `float` to 32 bits or fewer turn NaN into 0.
inline constexpr Snippet to_integer_snippet{"to_integer", R"(
template <class To, class From> __device__ inline To kiln_to_integer(From x) {
  constexpr bool is_signed = To(-1) < 0;
  if constexpr (sizeof(To) == 8 && sizeof(From) == 8) return x != x ? 0 : is_signed ? __double2ll_rz(x) : __double2ull_rz(x);
  else if constexpr (sizeof(To) == 8) return x != x ? 0 : is_signed ? __float2ll_rz(x) : __float2ull_rz(x);
  else if constexpr (sizeof(From) == 8) {
    constexpr To high = ~0u >> (32 - 8 * sizeof(To) + is_signed), low = ~high;
    return x != x ? 0 : is_signed ? max(min(__double2int_rz(x), int(high)), int(low)) : min(__double2uint_rz(x), unsigned(high));
  } else if constexpr (sizeof(To) == 4) return is_signed ? __float2int_rz(x) : __float2uint_rz(x);
  else {
    int whole;
    if (sizeof(To) == 1 && is_signed) asm("cvt.rzi.s8.f32 %0, %1;" : "=r"(whole) : "f"(x));
    if (sizeof(To) == 1 && !is_signed) asm("cvt.rzi.u8.f32 %0, %1;" : "=r"(whole) : "f"(x));
    if (sizeof(To) == 2 && is_signed) asm("cvt.rzi.s16.f32 %0, %1;" : "=r"(whole) : "f"(x));
    if (sizeof(To) == 2 && !is_signed) asm("cvt.rzi.u16.f32 %0, %1;" : "=r"(whole) : "f"(x));
    return whole;
  }
}
)",
                                            R"(
template <class To, class From> inline To kiln_to_integer(From x) {
  constexpr To high = To(~0ull >> (64 - 8 * sizeof(To) + (To(-1) < 0))), low = To(~high);
  // g++ 12 would make `trunc` of a conversion there and back, and so give -0 for these.
  return !((x <= -1) | (x >= 1)) ? 0 : x <= From(low) ? low : x >= From(high) ? high : To(x);
}
)"};

// ptxas makes two instructions of the four conversions and the packing.
inline constexpr Snippet to_bytes_snippet{"to_bytes",
                                          R"(
__device__ inline unsigned kiln_to_bytes(float a, float b, float c, float d) {
  unsigned word;
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0;" : "=r"(word) : "r"(__float2int_rz(d)), "r"(__float2int_rz(c)));
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(word) : "r"(__float2int_rz(b)), "r"(__float2int_rz(a)));
  return word;
}
)",
                                          R"(
inline unsigned kiln_to_bytes(float a, float b, float c, float d) {
  const auto byte = kiln_to_integer<unsigned char, float>;
  return byte(a) | byte(b) << 8 | byte(c) << 16 | unsigned(byte(d)) << 24;
}
)",
                                          {&to_integer_snippet}};

// The two tests of a loop whose counter must not wrap. Distances are unsigned, so they always fit.
inline constexpr Snippet counting_snippet{"counting",
                                          R"(
template <class T, class Step> __device__ inline bool kiln_enters(T start, T stop, Step step) {
  return step > 0 ? start < stop : step != 0 && start > stop;
}
template <class T, class Step> __device__ inline bool kiln_advances(T& counter, T stop, Step step) {
  using Unsigned = typename kiln_Unsigned<sizeof(counter + step)>::Type;
  const Unsigned left = step > 0 ? Unsigned(stop) - counter : Unsigned(counter) - stop;
  if (left <= (step > 0 ? step : Unsigned(0) - step)) return false;
  counter += step;
  return true;
}
)",
                                          {},
                                          {&unsigned_snippet}};

inline constexpr Snippet trips_snippet{"trips", R"(
template <class Count, class T, class Step> __device__ inline Count kiln_trips(T start, T stop, Step step) {
  if (step > 0) return start < stop ? Count(Count(stop) - Count(start) - 1) / (unsigned long long)step + 1 : 0;
  return step != 0 && start > stop ? Count(Count(start) - Count(stop) - 1) / (0ull - step) + 1 : 0;
}
)"};

// The overloads are those whose templates count in 64 bits, or that CUDA lacks.
inline constexpr Snippet wide_integer_snippet{"wide_integer",
                                              R"(
using kiln_Int128 = __int128;
using kiln_UInt128 = unsigned __int128;
template <> struct kiln_Unsigned<16> { using Type = kiln_UInt128; };
__device__ inline kiln_Int128 min(kiln_Int128 a, kiln_Int128 b) { return b < a ? b : a; }
__device__ inline kiln_Int128 max(kiln_Int128 a, kiln_Int128 b) { return a < b ? b : a; }
__device__ inline kiln_UInt128 min(kiln_UInt128 a, kiln_UInt128 b) { return b < a ? b : a; }
__device__ inline kiln_UInt128 max(kiln_UInt128 a, kiln_UInt128 b) { return a < b ? b : a; }
__device__ inline kiln_Int128 kiln_abs(kiln_Int128 x) { return x < 0 ? 0 - kiln_UInt128(x) : x; }
__device__ inline kiln_Int128 kiln_divide(kiln_Int128 a, kiln_Int128 b) {
  const kiln_Int128 quotient = a / ((b == 0) | (b == -1) ? 1 : b);
  return b == 0 ? 0 : b == -1 ? 0 - kiln_UInt128(a) : quotient;
}
template <class To> __device__ inline To kiln_to_wide_integer(double x) {
  constexpr bool is_signed = To(-1) < 0;
  constexpr To high = ~kiln_UInt128(0) >> is_signed;
  return x != x ? 0 : x <= (is_signed ? -0x1p127 : 0) ? ~high : x >= (is_signed ? 0x1p127 : 0x1p128) ? high : To(x);
}
)",
                                              {},
                                              {&unsigned_snippet}};

inline constexpr Snippet vector128_snippet{
    "word", "typedef uint4 kiln_Word;\n", "struct alignas(16) kiln_Word { unsigned parts[4]; };\n"};

}  // namespace kiln::detail::snippets
