// Votes, shuffles, reductions and scans of a whole block at once, for kernels whose threads are
// loops. `values` and `results` have an element for each thread, and both serve as scratch memory.
// `warps` has a bit for each warp that takes part. Values are combined in the same trees as in
// ast/passes/lower_collectives.hpp, so the bits are a GPU's.
#pragma once

#include <kiln/codegen/snippet.hpp>

namespace kiln::detail::snippets {

// `visit` gets the rank of a group's first thread, and a bit for each of its lanes that is there.
inline constexpr Snippet groups_snippet{"groups", "", R"(
template <class F> inline void kiln_each_group(const kiln_Block& block, unsigned warps, int width, F visit) {
  for (int first = 0; first < block.threads; first += width) {
    const int size = block.threads - first < width ? block.threads - first : width;
    const unsigned lanes = ~block.ended_lanes[first >> 5] >> (first & 31) & ~0u >> (32 - size);
    if ((warps >> (first >> 5) & 1) != 0 && lanes != 0) visit(first, lanes);
  }
}
template <class T> inline int kiln_close_gaps(T* values, unsigned lanes) {
  int count = 0;
  if ((lanes & (lanes + 1)) == 0) return 32 - __builtin_clz(lanes);
  for (; lanes != 0; lanes &= lanes - 1) values[count++] = values[__builtin_ctz(lanes)];
  return count;
}
#define kiln_combiner(...) [=](auto kiln_left, auto kiln_right) { return __VA_ARGS__; }
)"};

inline constexpr Snippet ballot_all_snippet{"ballot_all",
                                            "",
                                            R"(
inline void kiln_ballot_all(const kiln_Block& block, unsigned warps, unsigned* __restrict results, const unsigned* __restrict votes) {
  kiln_each_group(block, warps, 32, [=](int first, unsigned lanes) {
    unsigned bits = 0;
    for (int lane = 0; lane < 32; ++lane) bits |= (votes[first + lane] & 1) << lane;
    for (int lane = 0; lane < 32; ++lane) results[first + lane] = bits & lanes;
  });
}
)",
                                            {&groups_snippet}};

// `Kind` is 0 for shfl, 1 for shfl_up, 2 for shfl_down and 3 for shfl_xor. `amounts` is an array,
// or one integer for all threads.
inline constexpr Snippet shuffle_all_snippet{"shuffle_all",
                                             "",
                                             R"(
template <int Kind, class A> inline int kiln_source_lane(int lane, A amount, int width) {
  const int near = (amount < 0 ? Kind != 3 && amount > A(-32) : amount < 32) ? int(amount) : 0;
  if (Kind == 0) return (lane & -width) | (int(amount) & (width - 1));
  if (Kind == 3) return (lane ^ near) <= (lane | (width - 1)) ? lane ^ near : lane;
  const int source = Kind == 1 ? lane - near : lane + near;
  return ((source ^ lane) & -width) == 0 ? source : lane;
}
template <class T> inline void kiln_blend_lanes(T* __restrict to, const T* below, const T* own, const T* above, const int* sources) {
  for (int lane = 0; lane < 32; ++lane) {
    const T low = below[lane], same = own[lane], high = above[lane];
    to[lane] = sources[lane] < lane ? low : sources[lane] > lane ? high : same;
  }
}
template <int Kind, class T, class A>
__attribute__((noinline)) void kiln_shuffle_all(const kiln_Block& block, unsigned warps, T* __restrict results, const T* __restrict values, A amounts, int width) {
  constexpr bool vary = requires { *amounts; };
  int sources[32], distance = 0, others = vary;
  if constexpr (!vary) {
    distance = (amounts < 0 ? 0 - amounts : amounts) & 31;
    for (int lane = 0; lane < 32; ++lane) {
      const int away = (sources[lane] = kiln_source_lane<Kind>(lane, amounts, width)) - lane;
      others |= (away != 0) & (away != distance) & (away != -distance);
    }
  }
  kiln_each_group(block, warps, 32, [&](int first, unsigned lanes) {
    if constexpr (vary) for (int lane = 0; lane < 32; ++lane) sources[lane] = kiln_source_lane<Kind>(lane, amounts[first + lane], width);
    const T* const from = values + first;
    T* const to = results + first;
    if (lanes == ~0u && !others) kiln_blend_lanes(to, from - distance, from, from + distance, sources);
    else for (int lane = 0; lane < 32 - __builtin_clz(lanes); ++lane) to[lane] = from[lanes >> sources[lane] & 1 ? sources[lane] : lane];
  });
}
)",
                                             {&groups_snippet}};

// `kiln_fold` combines neighbours, in pairs from the end, until `wanted` values are left.
inline constexpr Snippet reduce_all_snippet{"reduce_all",
                                            "",
                                            R"(
template <class T, class F> inline void kiln_pair_up(T* __restrict to, const T* __restrict from, long pairs, F combine) {
  for (long k = 0; k < pairs; ++k) to[k] = combine(from[2 * k], from[2 * k + 1]);
}
template <class T, class F> __attribute__((noinline)) T* kiln_fold(T* values, T* spare, int count, int wanted, F combine) {
  for (T* earlier; count > wanted; count -= count / 2, earlier = values, values = spare, spare = earlier) {
    spare[0] = values[0];
    kiln_pair_up(spare + count % 2, values + count % 2, count / 2, combine);
  }
  return values;
}
template <class T, class F> inline void kiln_warp_reduce_all(const kiln_Block& block, unsigned warps, T* results, T* values, int width, F combine) {
  const auto spread = [=](int first, T total) { for (int k = 0; k < width; ++k) results[first + k] = total; };
  if (block.ended == 0 && block.threads % 32 == 0 && warps == ~0u) {
    const T* const totals = kiln_fold(values, results, block.threads, block.threads / width, combine);
    for (int group = block.threads / width; group-- > 0;) spread(group * width, totals[group]);
    return;
  }
  kiln_each_group(block, warps, width, [&](int first, unsigned lanes) {
    spread(first, *kiln_fold(values + first, results + first, kiln_close_gaps(values + first, lanes), 1, combine));
  });
}
template <class T, class F> inline T kiln_block_reduce_all(const kiln_Block& block, T* spare, T* values, F combine) {
  if (block.ended == 0 && block.threads % 32 == 0) return *kiln_fold(values, spare, block.threads, 1, combine);
  int count = 0;
  kiln_each_group(block, ~0u, 32, [&](int first, unsigned lanes) {
    const T total = *kiln_fold(values + first, spare, kiln_close_gaps(values + first, lanes), 1, combine);
    if (block.ended != 0 && count != 0) values[0] = combine(values[0], total);
    else values[count++] = total;
  });
  return *kiln_fold(values, spare, count, 1, combine);
}
)",
                                            {&groups_snippet}};

// In each step of `kiln_scan`, a value takes in the one that is twice as far back as in the last.
inline constexpr Snippet scan_all_snippet{"scan_all",
                                          "",
                                          R"(
template <class T, class F> __forceinline__ void kiln_scan_step(T* __restrict to, const T* __restrict from, long count, long step, F combine) {
  for (long k = 0; k < step; ++k) to[k] = from[k];
  for (long k = step; k < count; ++k) to[k] = combine(from[k - step], from[k]);
}
template <class T, class F> __attribute__((noinline)) T kiln_scan(T* results, T* values, unsigned lanes, F combine) {
  int count = kiln_close_gaps(values, lanes);
  T* spare = results;
  if (count == 32) {  // With constants, each step is a few vector instructions.
    kiln_scan_step(results, values, 32, 1, combine), kiln_scan_step(values, results, 32, 2, combine), kiln_scan_step(results, values, 32, 4, combine);
    kiln_scan_step(values, results, 32, 8, combine), kiln_scan_step(results, values, 32, 16, combine);
    return results[31];
  }
  for (int step = 1; step < count; step *= 2) {
    kiln_scan_step(spare, values, count, step, combine);
    T* const earlier = values;
    values = spare, spare = earlier;
  }
  const T total = values[count - 1];
  for (int lane; lanes != 0; lanes ^= 1u << lane) results[lane = 31 - __builtin_clz(lanes)] = values[--count];
  return total;
}
template <class T, class F> inline void kiln_warp_scan_all(const kiln_Block& block, unsigned warps, T* results, T* values, int width, F combine) {
  kiln_each_group(block, warps, width, [&](int first, unsigned lanes) { kiln_scan(results + first, values + first, lanes, combine); });
}
template <bool IsExclusive, class T, class F> inline void kiln_block_scan_all(const kiln_Block& block, T* results, T* values, const T* firsts, F combine) {
  T totals[32], sums[32];
  int count = 0;
  kiln_each_group(block, ~0u, 32, [&](int first, unsigned lanes) { totals[count++] = kiln_scan(results + first, values + first, lanes, combine); });
  if (block.ended == 0) kiln_scan(sums, totals, ~0u >> (32 - count), combine);
  else for (int k = 0; k < count; ++k) sums[k] = k == 0 ? totals[0] : combine(sums[k - 1], totals[k]);
  count = 0;
  kiln_each_group(block, ~0u, 32, [&](int first, unsigned lanes) {
    if (!IsExclusive && lanes == ~0u && count != 0) {
      const T before = sums[count - 1];
      for (long lane = 0; lane < 32; ++lane) results[first + lane] = combine(before, results[first + lane]);
    } else while (lanes != 0 && (IsExclusive || count != 0)) {
      const int lane = 31 - __builtin_clz(lanes);
      lanes ^= 1u << lane;
      T value = IsExclusive ? firsts[first + lane] : results[first + lane];
      if (count != 0) value = IsExclusive ? combine(value, sums[count - 1]) : combine(sums[count - 1], value);
      results[first + lane] = IsExclusive && lanes != 0 ? combine(value, results[first + 31 - __builtin_clz(lanes)]) : value;
    }
    ++count;
  });
}
)",
                                          {&groups_snippet}};

}  // namespace kiln::detail::snippets
