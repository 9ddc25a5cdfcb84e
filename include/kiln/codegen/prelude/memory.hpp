// Atomic operations, and loads and stores with a hint for the caches.
#pragma once

#include <kiln/codegen/prelude/arithmetic.hpp>

namespace kiln::detail::snippets {

inline constexpr Snippet bits_snippet{"bits",
                                      R"(
template <class T> using kiln_Bits = typename kiln_Unsigned<sizeof(T)>::Type;
template <class T> __device__ inline kiln_Bits<T> kiln_bits(T value) { return kiln_bit_cast<kiln_Bits<T>>(value); }
)",
                                      {},
                                      {&bit_cast_snippet, &unsigned_snippet}};

// A `scope` is the number of a `MemoryScope`.
inline constexpr Snippet scoped_snippet{"scoped", R"(
#define kiln_scoped(call, ...) (scope == 0 ? call##_block(__VA_ARGS__) : scope == 1 ? call(__VA_ARGS__) : call##_system(__VA_ARGS__))
#define kiln_scoped_asm(head, tail, ...) { \
  if (scope == 0) asm volatile(head ".cta" tail : __VA_ARGS__ : "memory"); \
  if (scope == 1) asm volatile(head ".gpu" tail : __VA_ARGS__ : "memory"); \
  if (scope == 2) asm volatile(head ".sys" tail : __VA_ARGS__ : "memory"); }
)",
                                        ""};

inline constexpr Snippet cas_snippet{"atomic_cas",
                                     R"(
template <class T> __device__ inline T kiln_atomic_cas(T* p, T expected, T v, int scope = 1) {
  kiln_Bits<T> old = kiln_bits(expected);
  if constexpr (sizeof(T) == 2) kiln_scoped_asm("atom", ".cas.b16 %0, [%1], %0, %2;", "+h"(old) : "l"(p), "h"(kiln_bits(v)))
  else if constexpr (sizeof(T) == 16) {
    unsigned long long low = old, high = old >> 64;
    kiln_scoped_asm("{ .reg .b128 e, v; mov.b128 e, {%0, %1}; mov.b128 v, {%3, %4}; atom", ".cas.b128 e, [%2], e, v; mov.b128 {%0, %1}, e; }",
                    "+l"(low), "+l"(high) : "l"(p), "l"((unsigned long long)kiln_bits(v)), "l"((unsigned long long)(kiln_bits(v) >> 64)))
    old = kiln_Bits<T>(high) << 64 | low;
  } else old = kiln_scoped(atomicCAS, (kiln_Bits<T>*)p, old, kiln_bits(v));
  return kiln_bit_cast<T>(old);
}
)",
                                     R"(
template <class T> inline T kiln_atomic_cas(T* p, T expected, T v, int = 1) {
  const kiln_Bits<T> old = __sync_val_compare_and_swap((kiln_Bits<T>*)p, kiln_bits(expected), kiln_bits(v));
  if (old == kiln_bits(expected) && old != kiln_bits(v)) kiln_self->has_progressed = true;
  return kiln_bit_cast<T>(old);
}
)",
                                     {&bits_snippet, &scoped_snippet}};

inline constexpr Snippet wide_cas_snippet{
    "wide_atomic_cas", "", "", {&wide_integer_snippet, &cas_snippet}};

inline constexpr Snippet update_snippet{"atomic_update",
                                        R"(
template <class A, class B> constexpr bool kiln_is = false;
template <class A> constexpr bool kiln_is<A, A> = true;
template <class T> constexpr bool kiln_is_integer = sizeof(T) >= 4 && !kiln_is<T, float> && !kiln_is<T, double>;
template <class T, class F> __device__ inline T kiln_update(T* p, int scope, F next) {
  T old = kiln_bit_cast<T, kiln_Bits<T>>(*(volatile kiln_Bits<T>*)p);
  while (kiln_bits(next(old)) != kiln_bits(old)) {
    const T seen = kiln_atomic_cas(p, old, next(old), scope);
    if (kiln_bits(seen) == kiln_bits(old)) break;
    old = seen;
  }
  return old;
}
)",
                                        {},
                                        {&cas_snippet}};

inline constexpr Snippet add_snippet{"native_add",
                                     R"(
template <class T> __device__ inline T kiln_add(T* p, T v, int scope) {
  if constexpr (kiln_is_integer<T>) return kiln_scoped(atomicAdd, (kiln_Bits<T>*)p, v);
  else if constexpr (sizeof(T) >= 4) return kiln_scoped(atomicAdd, p, v);
  else if constexpr (kiln_is<T, struct kiln_Half>) kiln_scoped_asm("atom", ".add.noftz.f16 %0, [%1], %0;", "+h"(v.bits) : "l"(p))
  else if constexpr (__CUDA_ARCH__ >= 900) kiln_scoped_asm("atom", ".add.noftz.bf16 %0, [%1], %0;", "+h"(v.bits) : "l"(p))
  else v = kiln_update(p, scope, [=](T old) { return old + v; });
  return v;
}
)",
                                     "",
                                     {&update_snippet}};

inline constexpr Snippet load_snippet{"atomic_load",
                                      R"(
#define kiln_load_as(load) { \
  if constexpr (sizeof(T) == 1) kiln_scoped_asm(load, ".u8 %0, [%1];", "=h"(word) : "l"(p)) \
  if constexpr (sizeof(T) == 2) kiln_scoped_asm(load, ".b16 %0, [%1];", "=h"(word) : "l"(p)) \
  if constexpr (sizeof(T) == 4) kiln_scoped_asm(load, ".b32 %0, [%1];", "=r"(word) : "l"(p)) \
  if constexpr (sizeof(T) == 8) kiln_scoped_asm(load, ".b64 %0, [%1];", "=l"(word) : "l"(p)) }
template <bool Acquires = false, class T> __device__ inline T kiln_atomic_load(const T* p, int scope = 1) {
  typename kiln_Unsigned<sizeof(T) == 1 ? 2 : sizeof(T)>::Type word;
  if constexpr (Acquires) kiln_load_as("ld.acquire") else kiln_load_as("ld.relaxed")
  return kiln_bit_cast<T, kiln_Bits<T>>(word);
}
)",
                                      R"(
template <bool = false, class T> inline T kiln_atomic_load(const T* p, int = 1) {
  return kiln_bit_cast<T>(__atomic_load_n((const kiln_Bits<T>*)p, __ATOMIC_ACQUIRE));
}
)",
                                      {&bits_snippet, &scoped_snippet}};

inline constexpr Snippet store_snippet{"atomic_store",
                                       R"(
template <class T> __device__ inline void kiln_atomic_store(T* p, T v, int scope = 1) {
  const typename kiln_Unsigned<sizeof(T) == 1 ? 2 : sizeof(T)>::Type word = kiln_bits(v);
  if constexpr (sizeof(T) == 1) kiln_scoped_asm("st.relaxed", ".u8 [%0], %1;", : "l"(p), "h"(word))
  if constexpr (sizeof(T) == 2) kiln_scoped_asm("st.relaxed", ".b16 [%0], %1;", : "l"(p), "h"(word))
  if constexpr (sizeof(T) == 4) kiln_scoped_asm("st.relaxed", ".b32 [%0], %1;", : "l"(p), "r"(word))
  if constexpr (sizeof(T) == 8) kiln_scoped_asm("st.relaxed", ".b64 [%0], %1;", : "l"(p), "l"(word))
}
)",
                                       R"(
template <class T> inline void kiln_atomic_store(T* p, T v, int = 1) {
  if (__atomic_exchange_n((kiln_Bits<T>*)p, kiln_bits(v), __ATOMIC_SEQ_CST) != kiln_bits(v)) kiln_self->has_progressed = true;
}
)",
                                       {&bits_snippet, &scoped_snippet}};

// A value moves in its widest aligned pieces. Only PTX has a volatile copy of 16 bytes.
inline constexpr Snippet volatile_snippet{"volatile",
                                          R"(
template <class T> using kiln_Piece = typename kiln_Unsigned<alignof(T) < 8 ? alignof(T) : 8>::Type;
#define kiln_in_space(p, access) { \
  if (__isShared(p)) access(".shared", __cvta_generic_to_shared(p)); \
  else if (__isGlobal(p)) access(".global", __cvta_generic_to_global(p)); \
  else access("", p); }
#define kiln_load_pair(space, p) asm volatile("ld.volatile" space ".v2.b64 {%0, %1}, [%2];" : "=l"(parts[k]), "=l"(parts[k + 1]) : "l"(p) : "memory")
#define kiln_store_pair(space, p) asm volatile("st.volatile" space ".v2.b64 [%0], {%1, %2};" :: "l"(p), "l"(parts[k]), "l"(parts[k + 1]) : "memory")
template <class T> __device__ inline T kiln_volatile_load(const T* p) {
  kiln_Piece<T> parts[sizeof(T) / sizeof(kiln_Piece<T>)];
  _Pragma("unroll") for (int k = 0; k < sizeof parts / sizeof *parts; ++k) {
    if constexpr (alignof(T) < 16) parts[k] = ((const volatile kiln_Piece<T>*)p)[k];
    else if (k % 2 == 0) kiln_in_space((const char*)p + 8 * k, kiln_load_pair)
  }
  T value;
  memcpy(&value, parts, sizeof value);
  return value;
}
template <class T> __device__ inline void kiln_volatile_store(T* p, T value) {
  kiln_Piece<T> parts[sizeof(T) / sizeof(kiln_Piece<T>)];
  memcpy(parts, &value, sizeof value);
  _Pragma("unroll") for (int k = 0; k < sizeof parts / sizeof *parts; ++k) {
    if constexpr (alignof(T) < 16) ((volatile kiln_Piece<T>*)p)[k] = parts[k];
    else if (k % 2 == 0) kiln_in_space((char*)p + 8 * k, kiln_store_pair)
  }
}
)",
                                          R"(
template <class T> using kiln_Piece = typename kiln_Unsigned<alignof(T) < 8 ? alignof(T) : 8>::Type;
template <class T> inline T kiln_volatile_load(const T* p) {
  kiln_Piece<T> parts[sizeof(T) / sizeof(kiln_Piece<T>)];
  for (int k = 0; k < sizeof parts / sizeof *parts; ++k) parts[k] = kiln_atomic_load((const kiln_Piece<T>*)p + k);
  T value;
  memcpy(&value, parts, sizeof value);
  return value;
}
template <class T> inline void kiln_volatile_store(T* p, T value) {
  kiln_Piece<T> parts[sizeof(T) / sizeof(kiln_Piece<T>)];
  memcpy(parts, &value, sizeof value);
  for (int k = 0; k < sizeof parts / sizeof *parts; ++k) kiln_atomic_store((kiln_Piece<T>*)p + k, parts[k]);
}
)",
                                          {&load_snippet, &store_snippet}};

// Beside a relaxed operation, this gives it the order that was asked for. It is cheaper than
// `__threadfence`, which is sequentially consistent.
inline constexpr Snippet order_snippet{
    "order",
    R"(
__device__ inline void kiln_order(int scope) { kiln_scoped_asm("fence.acq_rel", ";", :) }
)",
    "inline void kiln_order(int) { __atomic_thread_fence(__ATOMIC_ACQ_REL); }\n",
    {&scoped_snippet}};

// The commonest atomic prints as CUDA spells it, with no prelude, for the types that CUDA supports.
inline constexpr Snippet builtin_add_snippet{"atomicAdd", "", R"(
template <class T> inline T atomicAdd(T* p, T v) {
  if (v != 0) kiln_self->has_progressed = true;
  if constexpr (requires { v % v; }) {
    return __atomic_fetch_add(p, v, __ATOMIC_SEQ_CST);
  } else {
    T old = *(volatile T*)p, sum;
    do sum = old + v;
    while (!__atomic_compare_exchange(p, &old, &sum, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    return old;
  }
}
)"};

// One row for each operation that combines an element, `old`, with a value `v`: its name, what it
// stores, the types `T` for which a GPU has it, CUDA's call for those, and the snippet that the
// call needs. Other types loop on compare-and-swap.
// clang-format off
#define KILN_HEAD(name) "template <class T> __device__ inline T kiln_atomic_" name "(T* p, T v, int scope = 1) {\n  "
#define KILN_LOOP(next) "return kiln_update(p, scope, [=](T old) { return T(" next "); });\n}\n"
#define KILN_UPDATE(name, next, is_native, native, needs) \
  inline constexpr Snippet atomic_##name##_snippet{"atomic_" #name, \
      KILN_HEAD(#name) "if constexpr (" is_native ") return " native ";\n  else " KILN_LOOP(next), \
      KILN_HEAD(#name) KILN_LOOP(next), {&needs}};
KILN_UPDATE(add,    "old + v",                          "true",               "kiln_add(p, v, scope)", add_snippet)
KILN_UPDATE(sub,    "old - v",                          "true",               "kiln_add(p, T(-v), scope)", add_snippet)
KILN_UPDATE(min,    "v < old ? v : old",                "kiln_is_integer<T>", "kiln_scoped(atomicMin, p, v)", update_snippet)
KILN_UPDATE(max,    "old < v ? v : old",                "kiln_is_integer<T>", "kiln_scoped(atomicMax, p, v)", update_snippet)
KILN_UPDATE(nanmin, "v < old || old != old ? v : old",  "kiln_is_integer<T>", "kiln_scoped(atomicMin, p, v)", update_snippet)
KILN_UPDATE(nanmax, "old < v || old != old ? v : old",  "kiln_is_integer<T>", "kiln_scoped(atomicMax, p, v)", update_snippet)
KILN_UPDATE(and,    "old & v",                          "true",               "kiln_scoped(atomicAnd, (kiln_Bits<T>*)p, v)", update_snippet)
KILN_UPDATE(or,     "old | v",                          "true",               "kiln_scoped(atomicOr, (kiln_Bits<T>*)p, v)", update_snippet)
KILN_UPDATE(xor,    "old ^ v",                          "true",               "kiln_scoped(atomicXor, (kiln_Bits<T>*)p, v)", update_snippet)
KILN_UPDATE(inc,    "old >= v ? 0 : old + 1",           "sizeof(T) == 4",     "kiln_scoped(atomicInc, p, v)", update_snippet)
KILN_UPDATE(dec,    "old == 0 || old > v ? v : old - 1", "sizeof(T) == 4",    "kiln_scoped(atomicDec, p, v)", update_snippet)
KILN_UPDATE(exch,   "v",                                "sizeof(T) >= 4",     "kiln_bit_cast<T>(kiln_scoped(atomicExch, (kiln_Bits<T>*)p, kiln_bits(v)))", update_snippet)
#undef KILN_UPDATE
#undef KILN_LOOP
#undef KILN_HEAD
// clang-format on

// A value moves in the widest pieces that its alignment allows. Hints apply to global memory only.
inline constexpr Snippet hinted_snippet{"hinted", R"(
template <class T> constexpr int kiln_piece = alignof(T) < 16 ? alignof(T) : 16;
#define kiln_hinted_load(hint) template <class T> __device__ inline T kiln_ld##hint(const T* p, bool is_global = false) { \
  if (!is_global && !__isGlobal(p)) return *p; \
  T value; \
  _Pragma("unroll") for (int at = 0; at < sizeof(T); at += kiln_piece<T>) { \
    const auto from = __cvta_generic_to_global((const char*)p + at); \
    unsigned short h; unsigned r; unsigned long long l[2]; \
    if (kiln_piece<T> == 1) asm volatile("ld.global." #hint ".u8 %0, [%1];" : "=h"(h) : "l"(from) : "memory"); \
    if (kiln_piece<T> == 2) asm volatile("ld.global." #hint ".b16 %0, [%1];" : "=h"(h) : "l"(from) : "memory"); \
    if (kiln_piece<T> == 4) asm volatile("ld.global." #hint ".b32 %0, [%1];" : "=r"(r) : "l"(from) : "memory"); \
    if (kiln_piece<T> == 8) asm volatile("ld.global." #hint ".b64 %0, [%1];" : "=l"(l[0]) : "l"(from) : "memory"); \
    if (kiln_piece<T> == 16) asm volatile("ld.global." #hint ".v2.b64 {%0, %1}, [%2];" : "=l"(l[0]), "=l"(l[1]) : "l"(from) : "memory"); \
    memcpy((char*)&value + at, kiln_piece<T> <= 2 ? (void*)&h : kiln_piece<T> == 4 ? (void*)&r : l, kiln_piece<T>); \
  } \
  return value; }
#define kiln_hinted_store(hint) template <class T> __device__ inline void kiln_st##hint(T* p, T value, bool is_global = false) { \
  if (!is_global && !__isGlobal(p)) return void(*p = value); \
  _Pragma("unroll") for (int at = 0; at < sizeof(T); at += kiln_piece<T>) { \
    const auto to = __cvta_generic_to_global((char*)p + at); \
    unsigned short h = 0; unsigned r; unsigned long long l[2]; \
    memcpy(kiln_piece<T> <= 2 ? (void*)&h : kiln_piece<T> == 4 ? (void*)&r : l, (char*)&value + at, kiln_piece<T>); \
    if (kiln_piece<T> == 1) asm volatile("st.global." #hint ".u8 [%0], %1;" :: "l"(to), "h"(h) : "memory"); \
    if (kiln_piece<T> == 2) asm volatile("st.global." #hint ".b16 [%0], %1;" :: "l"(to), "h"(h) : "memory"); \
    if (kiln_piece<T> == 4) asm volatile("st.global." #hint ".b32 [%0], %1;" :: "l"(to), "r"(r) : "memory"); \
    if (kiln_piece<T> == 8) asm volatile("st.global." #hint ".b64 [%0], %1;" :: "l"(to), "l"(l[0]) : "memory"); \
    if (kiln_piece<T> == 16) asm volatile("st.global." #hint ".v2.b64 [%0], {%1, %2};" :: "l"(to), "l"(l[0]), "l"(l[1]) : "memory"); \
  } }
)",
                                        R"(
#define kiln_hinted_load(hint) template <class T> inline T kiln_ld##hint(const T* p, bool = false) { return *p; }
#define kiln_hinted_store(hint) template <class T> inline void kiln_st##hint(T* p, T value, bool = false) { *p = value; }
)"};

// clang-format off
#define KILN_LOAD(hint) inline constexpr Snippet ld##hint##_snippet{"ld" #hint, "kiln_hinted_load(" #hint ")\n", {}, {&hinted_snippet}};
#define KILN_STORE(hint) inline constexpr Snippet st##hint##_snippet{"st" #hint, "kiln_hinted_store(" #hint ")\n", {}, {&hinted_snippet}};
KILN_LOAD(ca) KILN_LOAD(cg) KILN_LOAD(cs) KILN_LOAD(lu) KILN_LOAD(cv)
KILN_STORE(wb) KILN_STORE(cg) KILN_STORE(cs) KILN_STORE(wt)
#undef KILN_STORE
#undef KILN_LOAD
// clang-format on

}  // namespace kiln::detail::snippets
