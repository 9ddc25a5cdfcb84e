// What the code of tile kernels needs to move and unpack their elements.
#pragma once

#include <kiln/codegen/prelude/arithmetic.hpp>

namespace kiln::detail::snippets {

// A masked access is one predicated instruction. Behind a branch, NVRTC would unpack each load
// before it starts the next, and would split some vectors.
inline constexpr Snippet masked_snippet{"masked",
                                        R"(
template <class T> constexpr int kiln_whole = sizeof(T) == alignof(T) && sizeof(T) <= 16 ? sizeof(T) : 0;
#define kiln_if "{ .reg .pred p; setp.ne.b32 p, %1, 0; @p "
#define kiln_masked(load, ...) { \
  if (kiln_whole<T> == 1) asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p " load ".u8 %0, [%1]; }" : "+h"(h) : "l"(from), "r"(int(mask)) __VA_ARGS__); \
  if (kiln_whole<T> == 2) asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p " load ".b16 %0, [%1]; }" : "+h"(h) : "l"(from), "r"(int(mask)) __VA_ARGS__); \
  if (kiln_whole<T> == 4) asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p " load ".b32 %0, [%1]; }" : "+r"(r[0]) : "l"(from), "r"(int(mask)) __VA_ARGS__); \
  if (kiln_whole<T> == 8) asm volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0; @p " load ".v2.b32 {%0, %1}, [%2]; }" : "+r"(r[0]), "+r"(r[1]) : "l"(from), "r"(int(mask)) __VA_ARGS__); \
  if (kiln_whole<T> == 16) asm volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0; @p " load ".v4.b32 {%0, %1, %2, %3}, [%4]; }" \
                                        : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3]) : "l"(from), "r"(int(mask)) __VA_ARGS__); }
template <class T> __device__ __forceinline__ T kiln_masked_load(const T* p, bool mask, T value, bool is_constant, bool is_global = false) {
  if (!is_global || kiln_whole<T> == 0) return mask ? *p : value;
  const auto from = __cvta_generic_to_global(p);
  unsigned short h = 0;
  unsigned r[4];
  memcpy(sizeof(T) <= 2 ? (void*)&h : r, &value, kiln_whole<T>);
  if (is_constant) kiln_masked("ld.global.nc") else kiln_masked("ld.global", : "memory")
  memcpy(&value, sizeof(T) <= 2 ? (void*)&h : r, kiln_whole<T>);
  return value;
}
template <class T> __device__ __forceinline__ void kiln_masked_store(T* p, bool mask, T value, bool is_global = false) {
  if (!is_global || kiln_whole<T> == 0) { if (mask) *p = value; return; }
  const auto to = __cvta_generic_to_global(p);
  unsigned short h = 0;
  unsigned r[4];
  memcpy(sizeof(T) <= 2 ? (void*)&h : r, &value, kiln_whole<T>);
  if (kiln_whole<T> == 1) asm volatile(kiln_if "st.global.u8 [%0], %2; }" :: "l"(to), "r"(int(mask)), "h"(h) : "memory");
  if (kiln_whole<T> == 2) asm volatile(kiln_if "st.global.b16 [%0], %2; }" :: "l"(to), "r"(int(mask)), "h"(h) : "memory");
  if (kiln_whole<T> == 4) asm volatile(kiln_if "st.global.b32 [%0], %2; }" :: "l"(to), "r"(int(mask)), "r"(r[0]) : "memory");
  if (kiln_whole<T> == 8) asm volatile(kiln_if "st.global.v2.b32 [%0], {%2, %3}; }" :: "l"(to), "r"(int(mask)), "r"(r[0]), "r"(r[1]) : "memory");
  if (kiln_whole<T> == 16) asm volatile(kiln_if "st.global.v4.b32 [%0], {%2, %3, %4, %5}; }" :: "l"(to), "r"(int(mask)), "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]) : "memory");
}
)",
                                        R"(
template <class T> inline T kiln_masked_load(const T* p, bool mask, T value, bool, bool = false) { return mask ? *p : value; }
template <class T> inline void kiln_masked_store(T* p, bool mask, T value, bool = false) { if (mask) *p = value; }
)"};

// The address is an integer, since nothing need be there.
inline constexpr Snippet prefetch_snippet{"prefetch", R"(
__device__ __forceinline__ void kiln_prefetch(long long address) { asm volatile("prefetch.L2 [%0];" :: "l"(address)); }
)",
                                          "inline void kiln_prefetch(long long) {}\n"};

// Each warpgroup has a barrier, at which it waits for the one before it.
inline constexpr Snippet turns_snippet{"turns", R"(
__device__ __forceinline__ void kiln_await_turn(int group) { asm volatile("bar.sync %0, 256;" :: "r"(1 + group) : "memory"); }
__device__ __forceinline__ void kiln_pass_turn(int group) { asm volatile("bar.arrive %0, 256;" :: "r"(1 + group) : "memory"); }
)",
                                       R"(
inline void kiln_await_turn(int) {}
inline void kiln_pass_turn(int) {}
)"};

// Element `k` of an array of narrow numbers as a float, taken straight from its word. The
// conversion of a byte would use a slow unit, so the byte becomes the low byte of a float of about
// 2^23 instead.
inline constexpr Snippet widen_snippet{
    "widen",
    R"(
template <class T> __device__ __forceinline__ float kiln_widen(const T* all, int k) {
  const unsigned word = ((const unsigned*)all)[k / (4 / int(sizeof(T)))];
  if constexpr (sizeof(T) == 2) {
    return __uint_as_float(k % 2 != 0 ? word & 0xffff0000 : word << 16);
  } else if constexpr (__is_class(T)) {
    return T::from_word(word, k % 4);
  } else {
    constexpr unsigned bias = T(-1) < 0 ? 128 : 0;
    return __fsub_rn(__uint_as_float(__byte_perm(word ^ bias * 0x01010101, 0x4b000000, 0x7650 + k % 4)), 0x800000 + bias);
  }
}
)",
    "template <class T> inline float kiln_widen(const T* all, int k) { return float(all[k]); }\n"};

}  // namespace kiln::detail::snippets
