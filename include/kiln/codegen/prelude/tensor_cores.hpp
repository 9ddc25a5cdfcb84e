// How fragments are loaded, packed and multiplied.
//
// A fragment is made of patches of 8 lines, such as the 8x8 matrices of `ldmatrix`. Lane l holds
// one word of each patch: word l % 4 of line l / 4.
#pragma once

#include <kiln/codegen/prelude/copies.hpp>
#include <kiln/codegen/prelude/errors.hpp>
#include <kiln/codegen/prelude/floats.hpp>
#include <kiln/codegen/prelude/warp.hpp>

namespace kiln::detail::snippets {

// Each lane shows the others an object of its own, which must last until `kiln_part_lanes`.
inline constexpr Snippet meet_lanes_snippet{"meet_lanes",
                                            "",
                                            R"(
template <class T> inline const T* const* kiln_meet_lanes(const T* own) {
  kiln_Thread* self = kiln_wait(kiln_Thread::shuffle, (unsigned long long)own, ~0u);
  if (self->lanes != ~0u) {
    if (*(const volatile unsigned*)((const kiln_ErrorChannel*)self->errors)->claim != 0) self->exit(self);  // The lane has failed.
    self->report(self, {"a matrix operation needs all 32 lanes of its warp", "Launch whole warps, and let no lane return before it",
                        {{"is in a warp that lacks some", self->site, blockIdx, threadIdx}}});
  }
  return (const T* const*)self->offers;
}
inline void kiln_part_lanes() { kiln_wait(kiln_Thread::syncwarp, 0, ~0u); }
)",
                                            {&lane_snippet, &error_channel_snippet}};

// Lane l gives the address of line l % 8 of patch l / 8. `low` and `high` get two patches each.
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

// Two neighbours are rounded and stored as one word.
inline constexpr Snippet store_pair_snippet{"store_pair", R"(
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
    "half_pair", KILN_PACKING("kiln_Half", "f16"), "", {&half_snippet, &store_pair_snippet}};
inline constexpr Snippet bfloat16_pair_snippet{"bfloat16_pair",
                                               KILN_PACKING("kiln_BFloat16", "bf16"),
                                               "",
                                               {&bfloat16_snippet, &store_pair_snippet}};
#undef KILN_PACKING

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

// clang-format off
inline constexpr Snippet mma_f16_snippet{"mma_f16", R"(
__device__ __forceinline__ void kiln_mma(float* c, const kiln_Half* a, const kiln_Half* b) {
#if __CUDA_ARCH__ >= 800
  kiln_mma_words("m16n8k16.row.col.f32.f16.f16.f32", kiln_float, a, b);
#else
  for (int k = 0; k < 2; ++k)
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(kiln_word(a, 2 * k)), "r"(kiln_word(a, 2 * k + 1)), "r"(kiln_word(b, k)));
#endif
}
)", "", {&mma_snippet, &half_snippet}};
inline constexpr Snippet mma_bf16_snippet{"mma_bf16", R"(
__device__ __forceinline__ void kiln_mma(float* c, const kiln_BFloat16* a, const kiln_BFloat16* b) { kiln_mma_words("m16n8k16.row.col.f32.bf16.bf16.f32", kiln_float, a, b); }
)", "", {&mma_snippet, &bfloat16_snippet}};
inline constexpr Snippet mma_tf32_snippet{"mma_tf32", R"(
__device__ __forceinline__ void kiln_mma(float* c, const float* a, const float* b) { kiln_mma_words("m16n8k8.row.col.f32.tf32.tf32.f32", kiln_float, a, b); }
)", "", {&mma_snippet}};
inline constexpr Snippet mma_s8_snippet{"mma_s8", R"(
__device__ __forceinline__ void kiln_mma(int* c, const signed char* a, const signed char* b) { kiln_mma_words("m16n8k32.row.col.s32.s8.s8.s32", kiln_int, a, b); }
)", "", {&mma_snippet}};
inline constexpr Snippet mma_u8_snippet{"mma_u8", R"(
__device__ __forceinline__ void kiln_mma(int* c, const unsigned char* a, const unsigned char* b) { kiln_mma_words("m16n8k32.row.col.s32.u8.u8.s32", kiln_int, a, b); }
)", "", {&mma_snippet}};
inline constexpr Snippet mma_f64_snippet{"mma_f64", R"(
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
)", "", {&mma_snippet}};
// clang-format on

// The CPU device reads the same `layout` bits as the hardware, beside an address of its own.
// `kiln_pin` keeps the compiler from moving a use of registers across the start or the wait.
inline constexpr Snippet wgmma_snippet{"wgmma",
                                       R"(
typedef unsigned long long kiln_Descriptor;
__device__ __forceinline__ kiln_Descriptor kiln_describe(const void* corner, int offset, unsigned long long layout) {
  return (layout & ~0xffffffffull) | ((kiln_shared_address(corner) >> 4 & 0x3fff) + (offset >> 4) + (unsigned)layout);
}
template <int Count> __device__ __forceinline__ void kiln_pin(float* words) {
#pragma unroll
  for (int k = 0; k < Count; ++k) asm volatile("" : "+f"(words[k]) :: "memory");
}
template <int Count> __device__ __forceinline__ void kiln_pin(void* words) {
#pragma unroll
  for (int k = 0; k < Count; ++k) asm volatile("" : "+r"(((unsigned*)words)[k]) :: "memory");
}
__device__ __forceinline__ void kiln_wgmma_start() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void kiln_wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending> __device__ __forceinline__ void kiln_wgmma_wait() { asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(Pending) : "memory"); }
)",
                                       R"(
struct kiln_Descriptor { const char* start; unsigned long long layout; };
inline kiln_Descriptor kiln_describe(const void* corner, int offset, unsigned long long layout) { return {(const char*)corner + offset, layout}; }
template <int Count> inline void kiln_pin(void*) {}
inline void kiln_wgmma_start() {}
inline void kiln_wgmma_commit() {}
template <int Pending> inline void kiln_wgmma_wait() {}
template <class T> inline T kiln_truncated(T x) { return x; }
inline float kiln_truncated(float x) { return __builtin_bit_cast(float, __builtin_bit_cast(unsigned, x) & ~0x1fffu); }

template <class T, bool IsAcross, class C> inline void kiln_read_line(C* to, kiln_Descriptor tile, int line) {
  const int panel = 256 >> (tile.layout >> 62), next_panel = (tile.layout >> 16 & 0x3fff) << 4, next_rows = (tile.layout >> 32 & 0x3fff) << 4;
  for (int k = 0; k < 32 / sizeof(T); ++k) {
    const int row = IsAcross ? k : line, byte = (IsAcross ? line : k) * sizeof(T);
    const char* at = tile.start + row / 8 * next_rows + row % 8 * panel + (byte >= panel ? byte / panel * next_panel : 0) + (byte & (panel - 1));
    to[k] = C(kiln_truncated(*(const T*)kiln_swizzled(at, panel)));
  }
}
template <class T, bool IsAcross, class C, int Depth> inline void kiln_read_rows(C (&rows)[2][Depth], kiln_Descriptor a) {
  for (int k = 0; k < 2; ++k) kiln_read_line<T, IsAcross>(rows[k], a, kiln_thread_rank() / 32 % 4 * 16 + 8 * k + kiln_lane() / 4);
}
template <class T, bool, class C, int Depth> inline void kiln_read_rows(C (&rows)[2][Depth], const T* a) {
  constexpr int word = Depth / 8;
  const auto* lanes = kiln_meet_lanes(a) + kiln_lane() / 4 * 4;
  for (int k = 0; k < 2 * Depth; ++k) rows[k / Depth][k % Depth] = kiln_truncated(lanes[k / word % 4][(k % Depth / (4 * word) * 2 + k / Depth) * word + k % word]);
  kiln_part_lanes();
}
template <class T, int Columns, bool AIsAcross, bool BIsAcross, class C, class A> inline void kiln_wgmma(C* c, A a, kiln_Descriptor b, bool adds) {
  constexpr int depth = 32 / sizeof(T);
  C rows[2][depth], column[depth];
  kiln_read_rows<T, AIsAcross>(rows, a);
  const int first = kiln_lane() % 4 * 2;
  for (int j = 0; j < Columns / 4; ++j) {
    kiln_read_line<T, BIsAcross>(column, b, j / 2 * 8 + first + j % 2);
    for (int i = 0; i < 2; ++i) {
      C& sum = c[j / 2 * 4 + 2 * i + j % 2];
      if (!adds) sum = 0;
      for (int k = 0; k < depth; ++k) sum += rows[i][k] * column[k];
    }
  }
}
)",
                                       {&shared_address_snippet, &meet_lanes_snippet}};

}  // namespace kiln::detail::snippets
