// Loads and stores that tell the GPU's caches what to keep.
#pragma once

#include <utility>

#include <kiln/lang/threads/atomic.hpp>

namespace kiln {
namespace detail::ops {

// A value moves in the widest pieces that its alignment allows. Hints apply to global memory only.
inline constexpr Snippet hinted_snippet{"hinted", R"(
template <class T> constexpr int kiln_piece = alignof(T) < 16 ? alignof(T) : 16;
#define kiln_hinted_load(hint) template <class T> __device__ inline T kiln_ld##hint(const T* p) { \
  if (!__isGlobal(p)) return *p; \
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
#define kiln_hinted_store(hint) template <class T> __device__ inline void kiln_st##hint(T* p, T value) { \
  if (!__isGlobal(p)) return void(*p = value); \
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
#define kiln_hinted_load(hint) template <class T> inline T kiln_ld##hint(const T* p) { return *p; }
#define kiln_hinted_store(hint) template <class T> inline void kiln_st##hint(T* p, T value) { *p = value; }
)"};

}  // namespace detail::ops

#define KILN_DEFINE_OPERATION(name, definition, effects)                                  \
  namespace detail::ops {                                                                 \
  inline constexpr Snippet name##_snippet{#name, definition "\n", {}, {&hinted_snippet}}; \
  inline constexpr Operation name{                                                        \
      #name,           "kiln_" #name "($*)", Conversion::none, effects,                   \
      &name##_snippet, Precedence::postfix,  Code::access};                               \
  }

#define KILN_DEFINE_LOAD(hint, effects)                                                           \
  KILN_DEFINE_OPERATION(ld##hint, "kiln_hinted_load(" #hint ")", effects)                         \
  template <detail::KernelValue Source>                                                           \
  auto ld##hint(Source&& source,                                                                  \
                detail::SourceLocation where = detail::SourceLocation::current()) {               \
    return detail::perform<element_t<Source>>(detail::ops::ld##hint,                              \
                                              {detail::address_in_memory(source, where)}, where); \
  }

#define KILN_DEFINE_STORE(hint)                                                      \
  KILN_DEFINE_OPERATION(st##hint, "kiln_hinted_store(" #hint ")", effect::writes)    \
  template <detail::KernelValue Target, detail::ConvertsTo<element_t<Target>> X>     \
  void st##hint(Target&& target, X&& value,                                          \
                detail::SourceLocation where = detail::SourceLocation::current()) {  \
    using namespace detail;                                                          \
    static_assert(check_writable<Target>());                                         \
    const NodeId stored = node_as<element_t<Target>>(std::forward<X>(value), where); \
    const NodeId address = address_in_memory(target, where);                         \
    Trace& trace = Trace::current();                                                 \
    trace.perform(trace.apply(ops::st##hint, types::nothing, {address, stored},      \
                              Access{Access::Kind::write}.payload()));               \
  }

/// `ldca(x[i])` caches at all levels.
KILN_DEFINE_LOAD(ca, effect::reads)
/// Caches in L2 only.
KILN_DEFINE_LOAD(cg, effect::reads)
/// Streams: the element is likely to be read once.
KILN_DEFINE_LOAD(cs, effect::reads)
/// This is the element's last use.
KILN_DEFINE_LOAD(lu, effect::reads)
/// Fetches again, whatever is cached.
KILN_DEFINE_LOAD(cv, effect::reads | effect::communicates)

/// `stwb(x[i], v)` writes back at all levels.
KILN_DEFINE_STORE(wb)
/// Caches in L2 only.
KILN_DEFINE_STORE(cg)
/// Streams: the element is not likely to be read soon.
KILN_DEFINE_STORE(cs)
/// Writes through L2 to system memory.
KILN_DEFINE_STORE(wt)

#undef KILN_DEFINE_STORE
#undef KILN_DEFINE_LOAD
#undef KILN_DEFINE_OPERATION

}  // namespace kiln
