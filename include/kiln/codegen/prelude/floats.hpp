// `Half` and `BFloat16`.
#pragma once

#include <kiln/codegen/prelude/arithmetic.hpp>
#include <kiln/core/numbers/half.hpp>

namespace kiln::detail::snippets {

inline constexpr Snippet shared_function_snippet{
    "shared_function", "#define KILN_SHARED __device__ inline\n", {}, {&bit_cast_snippet}};

inline constexpr Snippet sticky_snippet{
    "sticky", portable::sticky_source, {}, {&shared_function_snippet}};

inline constexpr Snippet float_codes_snippet{
    "float_codes", "", portable::float_codes_source, {&sticky_snippet}};

// An integer that the float holds exactly takes the float's own instruction. For a constant, the
// compiler drops the other path.
inline constexpr Snippet with_integer_snippet{"float16_with_integer",
                                              R"(
#define KILN_OPERATOR(Result, symbol, parameters, narrow, exact) \
  template <class H, class N, int Bits = H::mantissa_bits, class = decltype(N() % 1)> \
  __device__ inline Result operator symbol parameters { using namespace kiln_sticky; return is_float16<Bits>(n) ? narrow : exact; }
#define KILN_ARITHMETIC(symbol) \
  KILN_OPERATOR(H, symbol, (H x, N n), x symbol H(n), H(sticky_result<*#symbol, false>(x, n))) \
  KILN_OPERATOR(H, symbol, (N n, H x), H(n) symbol x, H(sticky_result<*#symbol, true>(x, n)))
#define KILN_COMPARISON(symbol) \
  KILN_OPERATOR(bool, symbol, (H x, N n), float(x) symbol float(n), float(x) symbol to_sticky_double(n)) \
  KILN_OPERATOR(bool, symbol, (N n, H x), float(n) symbol float(x), to_sticky_double(n) symbol float(x))
KILN_ARITHMETIC(+) KILN_ARITHMETIC(-) KILN_ARITHMETIC(*) KILN_ARITHMETIC(/)
KILN_COMPARISON(<) KILN_COMPARISON(<=) KILN_COMPARISON(==) KILN_COMPARISON(>) KILN_COMPARISON(>=) KILN_COMPARISON(!=)
#undef KILN_COMPARISON
#undef KILN_ARITHMETIC
#undef KILN_OPERATOR
)",
                                              {},
                                              {&sticky_snippet}};

inline constexpr Snippet float16_snippet{"float16",
                                         "",
                                         R"(
template <int MantissaBits> struct kiln_Float16 {
  using Self = kiln_Float16;
  enum { mantissa_bits = MantissaBits };
  unsigned short bits;
  kiln_Float16() = default;
  template <class T> explicit kiln_Float16(T x) : bits(encode_float16<MantissaBits>(to_sticky_double(x))) {}
  explicit kiln_Float16(float x) {  // The same with no branch, so that it can be vectorised.
    constexpr int dropped = 23 - MantissaBits, rebias = MantissaBits == 7 ? 0 : 112 << 23, infinity = 0x7fff >> MantissaBits << MantissaBits;
    const int word = __builtin_bit_cast(int, x), size = word & 0x7fffffff;
    const int normal = (size - rebias + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    const int tiny = __builtin_bit_cast(int, __builtin_bit_cast(float, size) + 0.5f) - 0x3f000000;
    const int code = rebias != 0 && size < 113 << 23 ? tiny : normal < infinity ? normal : infinity;
    bits = size > 0x7f800000 ? 0x7fff : code | (word >> 16 & 0x8000);
  }
  static Self from_bits(unsigned short bits) { Self x; x.bits = bits; return x; }
  operator float() const { return decode_float16<MantissaBits>(bits); }
  friend Self operator-(Self a) { return from_bits(a.bits ^ 0x8000); }
  friend Self operator+(Self a, Self b) { return Self(float(a) + float(b)); }
  friend Self operator-(Self a, Self b) { return Self(float(a) - float(b)); }
  friend Self operator*(Self a, Self b) { return Self(float(a) * float(b)); }
  friend Self operator/(Self a, Self b) { return Self(float(a) / float(b)); }
  friend Self fma(Self a, Self b, Self c) { return Self(sticky_fma(a, b, c)); }
};
)",
                                         {&float_codes_snippet, &with_integer_snippet}};

inline constexpr Snippet half_snippet{"half",
                                      R"(
struct kiln_Half {
  using Self = kiln_Half;
  enum { mantissa_bits = 10 };
  unsigned short bits;
  kiln_Half() = default;
  __device__ explicit kiln_Half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit kiln_Half(double x) { asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(x)); }
  template <class T> __device__ explicit kiln_Half(T x) : Self(float(x)) {}
  __device__ static Self from_bits(unsigned short bits) { Self x; x.bits = bits; return x; }
  __device__ operator float() const { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
  __device__ friend Self operator-(Self a) { return from_bits(a.bits ^ 0x8000); }
  __device__ friend Self operator+(Self a, Self b) { asm("add.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
  __device__ friend Self operator-(Self a, Self b) { asm("sub.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
  __device__ friend Self operator*(Self a, Self b) { asm("mul.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
  __device__ friend Self operator/(Self a, Self b) { return Self(float(a) / float(b)); }
  __device__ friend Self fma(Self a, Self b, Self c) { asm("fma.rn.f16 %0, %0, %1, %2;" : "+h"(a.bits) : "h"(b.bits), "h"(c.bits)); return a; }
#if __CUDA_ARCH__ >= 800
  __device__ friend Self min(Self a, Self b) { asm("min.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
  __device__ friend Self max(Self a, Self b) { asm("max.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
#else
  __device__ friend Self min(Self a, Self b) { return Self(fminf(a, b)); }
  __device__ friend Self max(Self a, Self b) { return Self(fmaxf(a, b)); }
#endif
};
)",
                                      "using kiln_Half = kiln_Float16<10>;\n",
                                      {&float16_snippet}};

// Of the two floats around a value, the odd one rounds to 16 bits as the value itself would.
inline constexpr Snippet bfloat16_snippet{"bfloat16",
                                          R"(
struct kiln_BFloat16 {
  using Self = kiln_BFloat16;
  enum { mantissa_bits = 7 };
  unsigned short bits;
  kiln_BFloat16() = default;
#if __CUDA_ARCH__ >= 800
  __device__ explicit kiln_BFloat16(float x) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ friend Self fma(Self a, Self b, Self c) { asm("fma.rn.bf16 %0, %0, %1, %2;" : "+h"(a.bits) : "h"(b.bits), "h"(c.bits)); return a; }
  __device__ friend Self min(Self a, Self b) { asm("min.bf16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
  __device__ friend Self max(Self a, Self b) { asm("max.bf16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
#else
  __device__ explicit kiln_BFloat16(float x)
      : bits(x != x ? 0x7fff : (__float_as_uint(x) + 0x7fff + (__float_as_uint(x) >> 16 & 1)) >> 16) {}
  __device__ friend Self fma(Self a, Self b, Self c) { return Self(__fmaf_rd(a, b, c), __fmaf_ru(a, b, c)); }
  __device__ friend Self min(Self a, Self b) { return Self(fminf(a, b)); }
  __device__ friend Self max(Self a, Self b) { return Self(fmaxf(a, b)); }
#endif
  __device__ kiln_BFloat16(float below, float above) : Self(__float_as_uint(below) & 1 ? below : above) {}
  __device__ explicit kiln_BFloat16(double x) : Self(__double2float_rd(x), __double2float_ru(x)) {}
  __device__ explicit kiln_BFloat16(int x) : Self(__int2float_rd(x), __int2float_ru(x)) {}
  __device__ explicit kiln_BFloat16(unsigned x) : Self(__uint2float_rd(x), __uint2float_ru(x)) {}
  __device__ explicit kiln_BFloat16(long long x) : Self(__ll2float_rd(x), __ll2float_ru(x)) {}
  __device__ explicit kiln_BFloat16(unsigned long long x) : Self(__ull2float_rd(x), __ull2float_ru(x)) {}
  __device__ static Self from_bits(unsigned short bits) { Self x; x.bits = bits; return x; }
  __device__ operator float() const { return __uint_as_float(unsigned(bits) << 16); }
  __device__ friend Self operator-(Self a) { return from_bits(a.bits ^ 0x8000); }
#if __CUDA_ARCH__ >= 900
  __device__ friend Self operator+(Self a, Self b) { asm("add.rn.bf16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
  __device__ friend Self operator-(Self a, Self b) { asm("sub.rn.bf16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
  __device__ friend Self operator*(Self a, Self b) { asm("mul.rn.bf16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
#else
  __device__ friend Self operator+(Self a, Self b) { return Self(float(a) + float(b)); }
  __device__ friend Self operator-(Self a, Self b) { return Self(float(a) - float(b)); }
  __device__ friend Self operator*(Self a, Self b) { return Self(float(a) * float(b)); }
#endif
  __device__ friend Self operator/(Self a, Self b) { return Self(float(a) / float(b)); }
};
)",
                                          "using kiln_BFloat16 = kiln_Float16<7>;\n",
                                          {&float16_snippet}};

}  // namespace kiln::detail::snippets
