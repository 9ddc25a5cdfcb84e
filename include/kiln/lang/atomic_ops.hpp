// The table of atomic operations, and how each is printed.
#pragma once

#include <kiln/ast/operators.hpp>
#include <kiln/lang/threads/sync.hpp>

// One row for each operation that combines an element, `old`, with a value `v`: its name, the types
// that it takes, what it stores, the types `T` for which a GPU has it, CUDA's call for those, the
// snippet that the call needs, and any other fields of its `Atomic`. Other types loop on
// compare-and-swap.
// clang-format off
#define KILN_ATOMIC_UPDATES(X) \
  X(add,    NUMBERS,  "old + v",                          "true",               "kiln_add(p, v, scope)", add_snippet, .builtin = &builtin_add) \
  X(sub,    NUMBERS,  "old - v",                          "true",               "kiln_add(p, T(-v), scope)", add_snippet) \
  X(min,    NUMBERS,  "v < old ? v : old",                "kiln_is_integer<T>", "kiln_scoped(atomicMin, p, v)", update_snippet, .use = ValueUse::minimum) \
  X(max,    NUMBERS,  "old < v ? v : old",                "kiln_is_integer<T>", "kiln_scoped(atomicMax, p, v)", update_snippet, .use = ValueUse::maximum) \
  X(nanmin, NUMBERS,  "v < old || old != old ? v : old",  "kiln_is_integer<T>", "kiln_scoped(atomicMin, p, v)", update_snippet, .use = ValueUse::minimum) \
  X(nanmax, NUMBERS,  "old < v || old != old ? v : old",  "kiln_is_integer<T>", "kiln_scoped(atomicMax, p, v)", update_snippet, .use = ValueUse::maximum) \
  X(and,    INTEGERS, "old & v",                          "true",               "kiln_scoped(atomicAnd, (kiln_Bits<T>*)p, v)", update_snippet) \
  X(or,     INTEGERS, "old | v",                          "true",               "kiln_scoped(atomicOr, (kiln_Bits<T>*)p, v)", update_snippet) \
  X(xor,    INTEGERS, "old ^ v",                          "true",               "kiln_scoped(atomicXor, (kiln_Bits<T>*)p, v)", update_snippet) \
  X(inc,    UNSIGNED, "old >= v ? 0 : old + 1",           "sizeof(T) == 4",     "kiln_scoped(atomicInc, p, v)", update_snippet, .use = ValueUse::wrap_limit) \
  X(dec,    UNSIGNED, "old == 0 || old > v ? v : old - 1", "sizeof(T) == 4",    "kiln_scoped(atomicDec, p, v)", update_snippet, .use = ValueUse::wrap_limit) \
  X(exch,   WORDS,    "v",                                "sizeof(T) >= 4",     "kiln_bit_cast<T>(kiln_scoped(atomicExch, (kiln_Bits<T>*)p, kiln_bits(v)))", update_snippet, .kind = Access::Kind::atomic_swap)
// clang-format on

namespace kiln::detail::ops {

inline constexpr Snippet bits_snippet{"bits",
                                      R"(
template <int Bytes> struct kiln_Unsigned;
template <> struct kiln_Unsigned<1> { using Type = unsigned char; };
template <> struct kiln_Unsigned<2> { using Type = unsigned short; };
template <> struct kiln_Unsigned<4> { using Type = unsigned; };
template <> struct kiln_Unsigned<8> { using Type = unsigned long long; };
template <class T> using kiln_Bits = typename kiln_Unsigned<sizeof(T)>::Type;
template <class T> __device__ inline kiln_Bits<T> kiln_bits(T value) { return kiln_bit_cast<kiln_Bits<T>>(value); }
)",
                                      {},
                                      {&bit_cast_snippet}};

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
  else old = kiln_scoped(atomicCAS, (kiln_Bits<T>*)p, old, kiln_bits(v));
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

// Beside a relaxed operation, this gives it the order that was asked for. It is cheaper than
// `__threadfence`, which is sequentially consistent.
inline constexpr Snippet order_snippet{
    "order",
    R"(
__device__ inline void kiln_order(int scope) { kiln_scoped_asm("fence.acq_rel", ";", :) }
)",
    "inline void kiln_order(int) { __atomic_thread_fence(__ATOMIC_ACQ_REL); }\n",
    {&scoped_snippet}};

inline constexpr Operation order_fences[] = {fence("kiln_order(0)", order_snippet),
                                             fence("kiln_order(1)", order_snippet),
                                             fence("kiln_order(2)", order_snippet)};

constexpr Operation atomic(std::string_view name, std::string_view spelling, const Snippet& needs,
                           Effects more = 0) {
  return {.name = name,
          .spelling = spelling,
          .effects = effect::reads | effect::writes | effect::communicates | more,
          .needs = &needs,
          .code = Code::access};
}

// The commonest atomic prints as CUDA spells it, with no prelude, for the types that CUDA has it
// for.
inline constexpr Snippet builtin_add_snippet{"atomicAdd", "", R"(
template <class T> inline T atomicAdd(T* p, T v) {
  T old = *(volatile T*)p, sum;
  do sum = old + v;
  while (!__atomic_compare_exchange(p, &old, &sum, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
  if (v != 0) kiln_self->has_progressed = true;
  return old;
}
)"};
inline constexpr Operation builtin_add = atomic("atomic_add", "atomicAdd($*)", builtin_add_snippet);

inline constexpr Operation acquiring_load =
    atomic("atomic_acquire", "kiln_atomic_load<true>($*)", load_snippet, effect::acquires);

/// What an operation does with its first value, which decides how one of another type converts.
enum class ValueUse : std::uint8_t { modular, minimum, maximum, wrap_limit, expected };

/// An atomic operation, and the cheaper forms that it has in some cases.
struct Atomic {
  Operation general;
  Access::Kind kind = Access::Kind::atomic_update;
  ValueUse use = ValueUse::modular;
  const Operation* builtin = nullptr;    ///< At the device's scope, for the types that CUDA has.
  const Operation* acquiring = nullptr;  ///< Acquires by itself, with no fence after it.
};

inline constexpr Atomic atomic_cas{
    .general = atomic("atomic_cas", "kiln_atomic_cas($*)", cas_snippet), .use = ValueUse::expected};
inline constexpr Atomic atomic_load{
    .general = atomic("atomic_load", "kiln_atomic_load($*)", load_snippet),
    .kind = Access::Kind::atomic_load,
    .acquiring = &acquiring_load};
inline constexpr Atomic atomic_store{atomic("atomic_store", "kiln_atomic_store($*)", store_snippet),
                                     Access::Kind::atomic_store};

// clang-format off
#define KILN_HEAD(name) "template <class T> __device__ inline T kiln_atomic_" name "(T* p, T v, int scope = 1) {\n  "
#define KILN_LOOP(next) "return kiln_update(p, scope, [=](T old) { return T(" next "); });\n}\n"
#define KILN_DEFINE_UPDATE(name, types, next, is_native, native, needs, ...) \
  inline constexpr Snippet atomic_##name##_snippet{ \
      "atomic_" #name, \
      KILN_HEAD(#name) "if constexpr (" is_native ") return " native ";\n  else " KILN_LOOP(next), \
      KILN_HEAD(#name) KILN_LOOP(next), \
      {&needs}}; \
  inline constexpr Atomic atomic_##name{ \
      .general = atomic("atomic_" #name, "kiln_atomic_" #name "($*)", atomic_##name##_snippet), __VA_ARGS__};
// clang-format on
KILN_ATOMIC_UPDATES(KILN_DEFINE_UPDATE)
#undef KILN_DEFINE_UPDATE
#undef KILN_LOOP
#undef KILN_HEAD

}  // namespace kiln::detail::ops
