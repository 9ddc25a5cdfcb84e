// The math functions. A GPU has them built in, and the CPU device calls the C library.
#pragma once

#include <kiln/ast/operation.hpp>
#include <kiln/codegen/prelude/floats.hpp>
#include <kiln/core/numbers/rounding.hpp>
#include <kiln/core/numbers/special_functions.hpp>

namespace kiln::detail::snippets {

// clang-format off
// The CPU device calls the host's C library, and has CUDA's overloads for `float`.
#define KILN_DECLARE_1(name) \
  "extern \"C\" { double " name "(double); float " name "f(float); } " \
  "inline float " name "(float x) { return " name "f(x); }\n"
#define KILN_DECLARE_2(name) \
  "extern \"C\" { double " name "(double, double); float " name "f(float, float); } " \
  "inline float " name "(float x, float y) { return " name "f(x, y); }\n"
#define KILN_DECLARE(name, count) KILN_DECLARE_##count(#name)
#define KILN_DECLARE_TEST(name, count) \
  "template <class T> inline bool " #name "(T x) { return __builtin_" #name "(x); }\n"
#define KILN_DECLARE_SPECIAL(name, count) \
  "template <class... T> inline float " #name "f(T... x) { return float(" #name "(x...)); }\n"

// Under -frounding-math, g++ would take these calls to depend on memory, and not vectorise them.
inline constexpr Snippet exact_math{"exact_math", "", R"(
extern "C" __attribute__((const)) double fma(double, double, double), sqrt(double), rint(double), nearbyint(double);
extern "C" __attribute__((const)) float fmaf(float, float, float), sqrtf(float), rintf(float), nearbyintf(float);
)"};

inline constexpr Snippet c_library{"c_library", "",
    KILN_STANDARD_MATH(KILN_DECLARE) KILN_C_LIBRARY_MATH(KILN_DECLARE) KILN_DECLARE(nextafter, 2)
    KILN_FLOAT_TESTS(KILN_DECLARE_TEST) R"(extern "C" {
double ldexp(double, int), scalbn(double, int), jn(int, double), yn(int, double);
float ldexpf(float, int), scalbnf(float, int), jnf(int, float), ynf(int, float);
double frexp(double, int*), modf(double, double*), remquo(double, double, int*);
float frexpf(float, int*), modff(float, float*), remquof(float, float, int*);
int ilogb(double), ilogbf(float);
}
)", {&exact_math}};
inline constexpr Snippet special_doubles{"special_doubles", "", portable::special_functions_source};
inline constexpr Snippet special{"special", "", KILN_SPECIAL_MATH(KILN_DECLARE_SPECIAL), {&special_doubles}};

#undef KILN_DECLARE_SPECIAL
#undef KILN_DECLARE_TEST
#undef KILN_DECLARE
#undef KILN_DECLARE_2
#undef KILN_DECLARE_1
// clang-format on

inline constexpr Snippet sincos_snippet{"sincos", "", R"(
extern "C" void sincos(double, double*, double*);
extern "C" void sincosf(float, float*, float*);
)"};

inline constexpr Snippet sincospi_snippet{"sincospi",
                                          "",
                                          R"(
template <class T> inline void sincospi(T x, T* sine, T* cosine) { *sine = T(sinpi(x)), *cosine = T(cospi(x)); }
inline void sincospif(float x, float* sine, float* cosine) { sincospi(x, sine, cosine); }
)",
                                          {&special}};

inline constexpr Snippet pair_snippet{"pair", R"(
template <class A, class B> struct kiln_Pair { A first; B second; };
)"};

// Each of these functions gives its two results as one value, and so has no effects.
// clang-format off
#define KILN_DEFINE_PAIR(name, Second, parameters, needs, single, wide) \
  inline constexpr Snippet name##_pair{#name "_pair", \
      "template <class T> __device__ inline kiln_Pair<T, " #Second "> kiln_" #name #parameters " {\n" \
      "  kiln_Pair<T, " #Second "> r{};\n" \
      "  if constexpr (sizeof x == 4) " #single "; else " #wide ";\n  return r;\n}\n", {}, {&pair_snippet, &needs}};
KILN_DEFINE_PAIR(frexp, int, (T x), c_library, r.first = frexpf(x, &r.second), r.first = frexp(x, &r.second))
KILN_DEFINE_PAIR(modf, T, (T x), c_library, r.first = modff(x, &r.second), r.first = modf(x, &r.second))
KILN_DEFINE_PAIR(remquo, int, (T x, T y), c_library, r.first = remquof(x, y, &r.second), r.first = remquo(x, y, &r.second))
KILN_DEFINE_PAIR(sincos, T, (T x), sincos_snippet, sincosf(x, &r.first, &r.second), sincos(x, &r.first, &r.second))
KILN_DEFINE_PAIR(sincospi, T, (T x), sincospi_snippet, sincospif(x, &r.first, &r.second), sincospi(x, &r.first, &r.second))
#undef KILN_DEFINE_PAIR
// clang-format on

#define KILN_DECLARE(name, count) "#define __" #name "f " #name "f\n"
inline constexpr Snippet fast_snippet{
    "fast",
    "",
    KILN_FAST_MATH(KILN_DECLARE)
        KILN_DECLARE(sincos, 1) "inline float __fdividef(float x, float y) { return x / y; }\n",
    {&c_library, &sincos_snippet}};
#undef KILN_DECLARE

inline constexpr Snippet fast_sincos_snippet{"fast_sincos",
                                             R"(
__device__ inline kiln_Pair<float, float> kiln_fast_sincos(float x) {
  kiln_Pair<float, float> r;
  __sincosf(x, &r.first, &r.second);
  return r;
}
)",
                                             {},
                                             {&pair_snippet, &fast_snippet}};

inline constexpr Snippet fenv_snippet{"fenv", "",
                                      "extern \"C\" int fegetround(), fesetround(int);\n"};

inline constexpr Snippet rounding_snippet{
    "rounding",
    "#define KILN_ROUND(f, x) (mode == 0 ? f##_rn x : mode == 1 ? f##_rz x : mode == 2 ? f##_ru x "
    ": mode == 3 ? f##_rd x : kiln_odd(f##_rd x, f##_ru x))\n",
    portable::rounding_source,
    {&fenv_snippet, &c_library}};

#define KILN_FUNCTION(name, category, needs, Result, parameters, cuda, ...)                     \
  inline constexpr Snippet name##_snippet{                                                      \
      "math_" #name,                                                                            \
      "template <class T> __device__ inline " #Result " kiln_" #name #parameters " " cuda "\n", \
      "template <class T> inline " #Result " kiln_" #name #parameters " " #__VA_ARGS__ "\n",    \
      {KILN_UNPACK needs}};
#include <kiln/ast/function_list.hpp>

// NVRTC 12.0 has the conversion instructions only from sm_90 on, and later versions from sm_89.
inline constexpr Snippet fp8_snippet{"fp8",
                                     R"(
template <int Mantissa> struct kiln_Float8 {
  unsigned char bits;
  kiln_Float8() = default;
  template <class T> __device__ explicit kiln_Float8(T x, bool saturate = true, bool round_up = true) {
#if __CUDA_ARCH__ >= (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201 ? 890 : 900)
    if (Mantissa != 0 && saturate && (sizeof x < 4 || (sizeof x == 4 && T(0.5) != 0))) {
      unsigned short pair;
      if (Mantissa == 3) asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(float(x)));
      else asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(float(x)));
      bits = pair;
      return;
    }
#endif
    bits = kiln_encode_fp8(x, Mantissa, saturate, round_up);
  }
  __device__ static kiln_Float8 from_bits(unsigned char bits) { return kiln_bit_cast<kiln_Float8>(bits); }
  __device__ static float from_word(unsigned word, int k) {  // Two neighbours share one conversion.
#if __CUDA_ARCH__ >= (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201 ? 890 : 900)
    if (Mantissa != 0) {
      const unsigned short codes = word >> k / 2 * 16;
      unsigned pair;
      if (Mantissa == 3) asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
      else asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(pair) : "h"(codes));
      return kiln_bit_cast<kiln_Half>((unsigned short)(pair >> k % 2 * 16));
    }
#endif
    return kiln_decode_fp8((unsigned char)(word >> 8 * k), Mantissa);
  }
  __device__ explicit operator float() const { return from_word(bits, 0); }
};
)",
                                     {},
                                     {&decode_fp8_snippet}};

}  // namespace kiln::detail::snippets
