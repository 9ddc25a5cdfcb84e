// How fragments are loaded, packed and multiplied on each device.
//
// A fragment is made of patches of 8 lines. Lane l holds one word of each: that of line l / 4, at
// place l % 4.
#pragma once

#include <cstdint>

#include <kiln/tile/intrinsic.hpp>

namespace kiln::detail {
namespace ops {

// Lane l gives the address of line l % 8 of patch l / 8. Two patches go to `low`, and two to
// `high`.
inline constexpr Snippet ldmatrix_snippet{"ldmatrix",
                                          R"(
template <int Patches, bool Transposes> __device__ __forceinline__ void kiln_ldmatrix(void* low, void* high, const void* line) {
  unsigned *a = (unsigned*)low, *b = (unsigned*)high;
  const unsigned from = kiln_shared_address(line);
#define kiln_x2(trans) asm volatile("ldmatrix.sync.aligned.m8n8.x2" trans ".shared.b16 {%0, %1}, [%2];" : "=r"(a[0]), "=r"(a[1]) : "r"(from) : "memory")
#define kiln_x4(trans) asm volatile("ldmatrix.sync.aligned.m8n8.x4" trans ".shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(a[0]), "=r"(a[1]), "=r"(b[0]), "=r"(b[1]) : "r"(from) : "memory")
  if (Patches == 2) { if (Transposes) kiln_x2(".trans"); else kiln_x2(""); }
  if (Patches == 4) { if (Transposes) kiln_x4(".trans"); else kiln_x4(""); }
}
)",
                                          R"(
template <int Patches, bool Transposes> inline void kiln_ldmatrix(void* low, void* high, const void* line) {
  const auto* lines = kiln_meet_lanes((const unsigned short*)line);
  const int across = kiln_lane() / 4, along = kiln_lane() % 4 * 2;
  for (int patch = 0; patch < Patches; ++patch) {
    unsigned short* word = (unsigned short*)(patch < 2 ? low : high) + patch % 2 * 2;
    for (int k = 0; k < 2; ++k) word[k] = Transposes ? lines[8 * patch + along + k][across] : lines[8 * patch + across][along + k];
  }
  kiln_part_lanes();
}
)",
                                          {&shared_address_snippet, &meet_lanes_snippet}};
inline constexpr Operation ldmatrix =
    since({75}, "ldmatrix", "kiln_ldmatrix<$0, $1>($2, $3, $4)", ldmatrix_snippet, warp_wide);

// Two neighbours are rounded and stored as one word.
inline constexpr Snippet pair_snippet{"store_pair", R"(
template <class T, class From> __device__ inline void kiln_store_pair(T* to, From x, From y) {
  struct alignas(2 * sizeof(T)) Pair { T x, y; };
  *(Pair*)to = {T(x), T(y)};
}
)"};

#define KILN_PACKING(type, ptx)                                            \
  "#if __CUDA_ARCH__ >= 800\n"                                             \
  "__device__ inline void kiln_store_pair(" type                           \
  "* to, float x, float y) {\n"                                            \
  "  asm(\"cvt.rn." ptx                                                    \
  "x2.f32 %0, %2, %1;\" : \"=r\"(*(unsigned*)to) : \"f\"(x), \"f\"(y));\n" \
  "}\n#endif\n"
inline constexpr Snippet half_pair_snippet{
    "half_pair", KILN_PACKING("kiln_Half", "f16"), "", {&half_snippet, &pair_snippet}};
inline constexpr Snippet bfloat16_pair_snippet{
    "bfloat16_pair", KILN_PACKING("kiln_BFloat16", "bf16"), "", {&bfloat16_snippet, &pair_snippet}};
#undef KILN_PACKING

template <class T>
inline constexpr Operation store_pair = since({}, "store_pair", "kiln_store_pair($*)",
                                              std::is_same_v<T, Half>       ? half_pair_snippet
                                              : std::is_same_v<T, BFloat16> ? bfloat16_pair_snippet
                                                                            : pair_snippet);

// One step: 4 patches of a, times 2 of b, are added to 2 of c. Both devices round a float to tf32's
// 10 bits, with ties away from zero.
inline constexpr Snippet mma_snippet{"mma",
                                     R"(
#define kiln_mma_words(instruction, C, a, b) asm volatile("mma.sync.aligned." instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
  : C(c[0]), C(c[1]), C(c[2]), C(c[3]) : "r"(kiln_word(a, 0)), "r"(kiln_word(a, 1)), "r"(kiln_word(a, 2)), "r"(kiln_word(a, 3)), "r"(kiln_word(b, 0)), "r"(kiln_word(b, 1)))
#define kiln_float(x) "+f"(x)
#define kiln_int(x) "+r"(x)
__device__ inline unsigned kiln_word(const void* words, int k) { return ((const unsigned*)words)[k]; }
__device__ inline unsigned kiln_word(const float* words, int k) {
  unsigned word;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(words[k]));
  return word;
}
)",
                                     R"(
template <class T> inline T kiln_factor(T x) { return x; }
inline float kiln_factor(float x) { return x != x ? x : __builtin_bit_cast(float, (__builtin_bit_cast(unsigned, x) + 0x1000) & ~0x1fffu); }
template <class C, class T> inline void kiln_mma(C* c, const T* a, const T* b) {
  constexpr int word = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  struct Factors { C a[4 * word], b[2 * word]; } own;
  for (int k = 0; k < 4 * word; ++k) own.a[k] = kiln_factor(a[k]);
  for (int k = 0; k < 2 * word; ++k) own.b[k] = kiln_factor(b[k]);
  const auto* lanes = kiln_meet_lanes(&own);
  const int row = kiln_lane() / 4, column = kiln_lane() % 4 * 2;
  for (int at = 0; at < 4; ++at)
    for (int patch = 0; patch < 2; ++patch)
      for (int place = 0; place < 4; ++place)
        for (int k = 0; k < word; ++k)
          c[at] += lanes[4 * row + place]->a[(2 * patch + at / 2) * word + k] * lanes[4 * (column + at % 2) + place]->b[patch * word + k];
  kiln_part_lanes();
}
)",
                                     {&meet_lanes_snippet}};

}  // namespace ops

/// Specialised for each type that tensor cores multiply, with:
///  - `Sum`, the type of its accumulators;
///  - `ptx`, its name in instructions;
///  - `mma`, the operation for one step.
template <class T>
struct TensorCore {};

#define KILN_DEFINE_FACTOR(T, SumType, name, sm, definition, text)                            \
  template <>                                                                                 \
  struct TensorCore<T> {                                                                      \
    using Sum = SumType;                                                                      \
    static constexpr std::string_view ptx = name;                                             \
    static constexpr Snippet snippet{"mma_" name, text, "", {&ops::mma_snippet, definition}}; \
    static constexpr Operation mma =                                                          \
        ops::since({sm}, "mma on " name, "kiln_mma($*)", snippet, ops::warp_wide);            \
  };

// clang-format off
KILN_DEFINE_FACTOR(Half, float, "f16", 75, &half_snippet, R"(
__device__ __forceinline__ void kiln_mma(float* c, const kiln_Half* a, const kiln_Half* b) {
#if __CUDA_ARCH__ >= 800
  kiln_mma_words("m16n8k16.row.col.f32.f16.f16.f32", kiln_float, a, b);
#else
  for (int k = 0; k < 2; ++k)
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(kiln_word(a, 2 * k)), "r"(kiln_word(a, 2 * k + 1)), "r"(kiln_word(b, k)));
#endif
}
)")
KILN_DEFINE_FACTOR(BFloat16, float, "bf16", 80, &bfloat16_snippet, R"(
__device__ __forceinline__ void kiln_mma(float* c, const kiln_BFloat16* a, const kiln_BFloat16* b) { kiln_mma_words("m16n8k16.row.col.f32.bf16.bf16.f32", kiln_float, a, b); }
)")
KILN_DEFINE_FACTOR(float, float, "tf32", 80, nullptr, R"(
__device__ __forceinline__ void kiln_mma(float* c, const float* a, const float* b) { kiln_mma_words("m16n8k8.row.col.f32.tf32.tf32.f32", kiln_float, a, b); }
)")
KILN_DEFINE_FACTOR(std::int8_t, int, "s8", 80, nullptr, R"(
__device__ __forceinline__ void kiln_mma(int* c, const signed char* a, const signed char* b) { kiln_mma_words("m16n8k32.row.col.s32.s8.s8.s32", kiln_int, a, b); }
)")
KILN_DEFINE_FACTOR(std::uint8_t, int, "u8", 80, nullptr, R"(
__device__ __forceinline__ void kiln_mma(int* c, const unsigned char* a, const unsigned char* b) { kiln_mma_words("m16n8k32.row.col.s32.u8.u8.s32", kiln_int, a, b); }
)")
KILN_DEFINE_FACTOR(double, double, "f64", 80, nullptr, R"(
__device__ __forceinline__ void kiln_mma(double* c, const double* a, const double* b) {
#if __CUDA_ARCH__ >= 900
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3]) : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
#pragma unroll
  for (int k = 0; k < 4; ++k)
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};" : "+d"(c[k % 2 * 2]), "+d"(c[k % 2 * 2 + 1]) : "d"(a[k]), "d"(b[k / 2]));
#endif
}
)")
// clang-format on
#undef KILN_DEFINE_FACTOR

/// A type that tensor cores multiply.
template <class T>
concept Factor = requires { typename TensorCore<T>::Sum; };

}  // namespace kiln::detail
