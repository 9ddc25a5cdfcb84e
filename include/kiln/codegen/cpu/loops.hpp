// The prelude of a kernel whose threads are loops. Only the host compiler sees any of this.
#pragma once

#include <kiln/codegen/prelude/errors.hpp>

namespace kiln::detail::snippets {

inline constexpr Snippet block_snippet{"block", "", cpu_block_source};

// Inlined in its one caller, the kernel would be compiled twice.
inline constexpr Snippet whole_block_snippet{"whole_block",
                                             "",
                                             R"(
#undef __global__
#define __global__ __attribute__((noinline))
#define kiln_block (*(kiln_Block*)kiln_self)
#define kiln_enter_block(count) (kiln_block.threads = count, kiln_block.ended != 0 && __builtin_memset(kiln_block.ended_lanes, kiln_block.ended = 0, 128))
#define kiln_skip(finds_live, first, end) (kiln_block.ended == 0 ? (finds_live ? first : end) : kiln_block.skip(&kiln_block, finds_live, first, end))
)",
                                             {&block_snippet}};

// A check that fails jumps out of its expression, to the nearest `attempt`. These take the names of
// the snippets that they stand in for.
inline constexpr Snippet jumping_require_snippet{"require",
                                                 "",
                                                 R"(
#define kiln_require(holds, site, a, b, errors) ({ \
  if (__builtin_expect(!(holds), false)) { const long long kiln_first = a, kiln_second = b; kiln_site = site, kiln_a = kiln_first, kiln_b = kiln_second; goto kiln_failed; } })
)",
                                                 {&error_channel_snippet}};

inline constexpr Snippet jumping_index_snippet{"checked_index", "", R"(
#define kiln_checked(index, extent, site, errors) ({ \
  const long long kiln_index = index, kiln_extent = extent; \
  kiln_require((unsigned long long)kiln_index < (unsigned long long)kiln_extent, site, kiln_index, kiln_extent, errors); \
  kiln_index; })
)"};

inline constexpr Snippet jumping_divisor_snippet{"divisor", "", R"(
#define kiln_nonzero(divisor, site, errors) ({ const auto kiln_divisor = divisor; kiln_require(kiln_divisor != 0, site, 0, 0, errors); kiln_divisor; })
)"};

// The adds keep their order, so the sum is one that separate atomics could have given.
inline constexpr Snippet deferred_add_snippet{"deferred_add", "", R"(
template <class T> void kiln_apply_adds(kiln_Block::Adds& adds) {
  T old = *(volatile T*)adds.address, sum;
  do {
    sum = old;
    for (int k = 0; k < adds.count; ++k) sum += ((const T*)adds.values)[k];
  } while (!__atomic_compare_exchange((T*)adds.address, &old, &sum, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
  adds.count = 0;
}
template <class T> inline void kiln_deferred_add(T* p, T value) {
  kiln_Block::Adds& adds = kiln_block.adds;
  if (adds.count != 0 && (adds.address != p || adds.count == sizeof adds.values / sizeof(T))) adds.apply(adds);
  adds.address = p;
  adds.apply = kiln_apply_adds<T>;
  ((T*)adds.values)[adds.count++] = value;
}
)"};

}  // namespace kiln::detail::snippets
