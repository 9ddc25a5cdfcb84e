// What a kernel needs whose threads are loops. Only the host compiler sees any of this.
#pragma once

#include <kiln/codegen/prelude/errors.hpp>

namespace kiln::detail::snippets {

// Inlined in its one caller, the kernel would be compiled twice.
inline constexpr Snippet whole_block_snippet{"whole_block", "", R"(
#undef __global__
#define __global__ __attribute__((noinline))
)"};

// A check that fails jumps out of its expression, to the nearest `attempt`. These take the names of
// the snippets that they stand in for.
inline constexpr Snippet jumping_index_snippet{"checked_index", "", R"(
inline kiln_Check<long long> kiln_test_index(long long index, long long extent, int site, const kiln_ErrorChannel&) {
  return {(unsigned long long)index < (unsigned long long)extent, index, {site, index, extent}};
}
#define kiln_checked(...) kiln_or_fail(kiln_test_index(__VA_ARGS__))
)"};

inline constexpr Snippet jumping_divisor_snippet{"divisor", "", R"(
template <class T> inline kiln_Check<T> kiln_test_divisor(T divisor, int site, const kiln_ErrorChannel&) { return {divisor != 0, divisor, {site}}; }
#define kiln_nonzero(...) kiln_or_fail(kiln_test_divisor(__VA_ARGS__))
)"};

inline constexpr Snippet jumping_require_snippet{"require",
                                                 "",
                                                 R"(
template <class T> struct kiln_Check { bool holds; T value; kiln_Thread::Failure failure; };
#define kiln_or_fail(...) ({ \
  const auto kiln_check = __VA_ARGS__; \
  if (__builtin_expect(!kiln_check.holds, false)) { kiln_failure = kiln_check.failure; goto kiln_failed; } \
  kiln_check.value; })
inline kiln_Check<int> kiln_test(bool holds, int site, long long a, long long b, const kiln_ErrorChannel&) { return {holds, 0, {site, a, b}}; }
#define kiln_require(...) kiln_or_fail(kiln_test(__VA_ARGS__))
)",
                                                 {&error_channel_snippet}};

// Which threads have returned or failed. No thread has ended whose place in its row is below
// `first_ended`.
inline constexpr Snippet block_snippet{"block", "", R"(
struct kiln_Block {
  int threads, ended = 0, first_ended = 1024;
  unsigned ended_lanes[32] = {};
  void mark_ended(int rank, int place) {
    ended_lanes[rank >> 5] |= 1u << (rank & 31);
    ++ended;
    if (place < first_ended) first_ended = place;
  }
  bool has_ended(int rank) const { return ended_lanes[rank >> 5] >> (rank & 31) & 1; }
  bool have_all_ended() const { return ended == threads; }
};
)"};

// The adds keep their order, so the sum is one that separate atomics could have given.
inline constexpr Snippet deferred_add_snippet{"deferred_add", "", R"(
template <class T> void kiln_apply_adds(kiln_Thread::Adds& adds) {
  T old = *(volatile T*)adds.address, sum;
  do {
    sum = old;
    for (int k = 0; k < adds.count; ++k) sum += ((const T*)adds.values)[k];
  } while (!__atomic_compare_exchange((T*)adds.address, &old, &sum, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
  adds.count = 0;
}
template <class T> inline void kiln_deferred_add(T* p, T value) {
  kiln_Thread::Adds& adds = *kiln_self->adds;
  if (adds.count != 0 && (adds.address != p || adds.count == sizeof adds.values / sizeof(T))) adds.apply(adds);
  adds.address = p;
  adds.apply = kiln_apply_adds<T>;
  ((T*)adds.values)[adds.count++] = value;
}
)"};

}  // namespace kiln::detail::snippets
