// Votes, shuffles and matches. On the CPU device, lanes meet in `kiln_wait`.
#pragma once

#include <kiln/codegen/prelude/arithmetic.hpp>
#include <kiln/codegen/prelude/threads.hpp>

namespace kiln::detail::snippets {

inline constexpr Snippet lane_snippet{
    "lane",
    R"(
__device__ inline int kiln_lane() {
  int lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  __builtin_assume(lane >= 0 && lane < 32);
  return lane;
}
)",
    "inline int kiln_lane() { return kiln_thread_rank() % 32; }\n",
    {&rank_snippet}};

// Stands in for `lane_snippet` where blocks are whole warps wide. It saves reading a special
// register.
inline constexpr Snippet row_lane_snippet{
    "lane", "__device__ inline int kiln_lane() { return threadIdx.x % 32; }\n"};

inline constexpr Snippet vote_snippet{"vote", "", R"(
inline void __syncwarp(unsigned mask) { kiln_wait(kiln_Thread::syncwarp, 0, mask); }
inline unsigned __activemask() { return kiln_wait(kiln_Thread::active_mask)->lanes; }
inline unsigned kiln_lanes_offering(kiln_Thread* self, unsigned long long offer) {
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(self->offers[lane] == offer) << lane;
  return lanes & self->lanes;
}
inline unsigned __ballot_sync(unsigned mask, bool vote) { return kiln_lanes_offering(kiln_wait(kiln_Thread::vote, vote, mask), 1); }
inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0; }
inline bool __all_sync(unsigned mask, bool vote) { return __ballot_sync(mask, !vote) == 0; }
inline bool __uni_sync(unsigned mask, bool vote) { return __ballot_sync(mask, !vote) == (vote ? 0 : kiln_self->lanes); }
)"};

// A value of any type moves as 32-bit words.
inline constexpr Snippet words_snippet{"words",
                                       R"(
template <class T, class F> __device__ inline T kiln_each_word(T value, F change) {
  if constexpr (sizeof(T) == 4) {
    return kiln_bit_cast<T, unsigned>(change(kiln_bit_cast<unsigned>(value)));
  } else {
    struct { unsigned at[(sizeof(T) + 3) / 4]; } words{};
    memcpy(&words, &value, sizeof value);
#pragma unroll
    for (int k = 0; k < sizeof words / 4; ++k) words.at[k] = change(words.at[k]);
    return kiln_bit_cast<T>(words);
  }
}
)",
                                       {},
                                       {&bit_cast_snippet}};

inline constexpr Snippet shuffle_word_snippet{"shuffle_word",
                                              "",
                                              R"(
inline unsigned kiln_read_lane(unsigned mask, unsigned word, int lane, bool is_in_range) {
  const kiln_Thread* self = kiln_wait(kiln_Thread::shuffle, word, mask);
  return is_in_range && (self->lanes >> lane & 1) ? self->offers[lane] : word;
}
inline unsigned __shfl_sync(unsigned mask, unsigned word, int lane, int width) {
  return kiln_read_lane(mask, word, (kiln_lane() & -width) | (lane & (width - 1)), true);
}
inline unsigned __shfl_up_sync(unsigned mask, unsigned word, unsigned delta, int width) {
  return kiln_read_lane(mask, word, kiln_lane() - delta, kiln_lane() % width >= delta);
}
inline unsigned __shfl_down_sync(unsigned mask, unsigned word, unsigned delta, int width) {
  return kiln_read_lane(mask, word, kiln_lane() + delta, kiln_lane() % width + delta < width);
}
inline unsigned __shfl_xor_sync(unsigned mask, unsigned word, int bits, int width) {
  const int lane = kiln_lane() ^ bits;
  return kiln_read_lane(mask, word, lane, lane <= (kiln_lane() | (width - 1)));
}
)",
                                              {&lane_snippet}};

// CUDA has its own overloads for numbers of 32 and 64 bits. They win only if `Lane` is their type.
// clang-format off
#define KILN_DEFINE_SHUFFLE(name, Lane) inline constexpr Snippet name##_snippet{#name, \
  "template <class T> __device__ inline T __" #name "_sync(unsigned mask, T value, " #Lane " lane, int width) {\n" \
  "  return kiln_each_word(value, [=](unsigned word) { return __" #name "_sync(mask, word, lane, width); });\n}\n", \
  {}, {&words_snippet, &shuffle_word_snippet}};
KILN_DEFINE_SHUFFLE(shfl, int)
KILN_DEFINE_SHUFFLE(shfl_up, unsigned)
KILN_DEFINE_SHUFFLE(shfl_down, unsigned)
KILN_DEFINE_SHUFFLE(shfl_xor, int)
// clang-format on
#undef KILN_DEFINE_SHUFFLE

// clang-format off
#define KILN_DEFINE_REDUX(name, combined) inline constexpr Snippet redux_##name##_snippet{"redux_" #name, \
  "template <class T> __device__ inline T kiln_redux_" #name "(T a) {\n" \
  "#if __CUDA_ARCH__ >= 800\n  return __reduce_" #name "_sync(~0u, a);\n#else\n" \
  "  for (int step = 1; step < 32; step *= 2) { const T b = __shfl_xor_sync(~0u, a, step, 32); a = " combined "; }\n" \
  "  return a;\n#endif\n}\n", {}, {&shfl_xor_snippet}};
KILN_DEFINE_REDUX(add, "a + b")
KILN_DEFINE_REDUX(min, "b < a ? b : a")
KILN_DEFINE_REDUX(max, "a < b ? b : a")
#undef KILN_DEFINE_REDUX
// clang-format on

// The instructions read only the low five bits of a distance, so one that leaves the warp becomes
// 0. A negative one goes the other way. ptxas removes all this once it knows the distance.
inline constexpr Snippet any_distance_snippet{
    "any_distance",
    R"(
__device__ inline int kiln_within_warp(unsigned long long distance) { return distance < 32 ? distance : 0; }
template <bool IsUp, class T, class D> __device__ inline T kiln_shfl_by(unsigned mask, T value, D distance, int width) {
  const auto shift = [=](bool is_up, int lanes) { return is_up ? __shfl_up_sync(mask, value, lanes, width) : __shfl_down_sync(mask, value, lanes, width); };
  const T forwards = shift(IsUp, kiln_within_warp(distance));
  if constexpr (D(-1) < D(0)) {
    if (__any_sync(mask, distance < 0)) {
      const T backwards = shift(!IsUp, kiln_within_warp(0ull - distance));
      if (distance < 0) return backwards;
    }
  }
  return forwards;
}
)",
    {},
    {&shfl_up_snippet, &shfl_down_snippet, &shfl_xor_snippet, &vote_snippet}};

inline constexpr Snippet match_word_snippet{"match_word",
                                            "",
                                            R"(
inline unsigned __match_any_sync(unsigned mask, unsigned long long word) { return kiln_lanes_offering(kiln_wait(kiln_Thread::match, word, mask), word); }
inline unsigned __match_all_sync(unsigned mask, unsigned long long word, int*) {
  const unsigned lanes = __match_any_sync(mask, word);
  return lanes == kiln_self->lanes ? lanes : 0;
}
)",
                                            {&vote_snippet}};

inline constexpr Snippet match_snippet{"match",
                                       R"(
template <class T> __device__ inline unsigned kiln_match_any(unsigned mask, T value) {
  if constexpr (sizeof(T) == 8) return __match_any_sync(mask, kiln_bit_cast<unsigned long long>(value));
  unsigned lanes = ~0u;
  kiln_each_word(value, [&](unsigned word) { return lanes &= __match_any_sync(mask, word); });
  return lanes;
}
template <class T> __device__ inline unsigned kiln_match_all(unsigned mask, T value) {
  unsigned lanes = ~0u;
  int agree;
  if constexpr (sizeof(T) == 8) return __match_all_sync(mask, kiln_bit_cast<unsigned long long>(value), &agree);
  kiln_each_word(value, [&](unsigned word) { return lanes &= __match_all_sync(mask, word, &agree); });
  return lanes;
}
)",
                                       {},
                                       {&words_snippet, &match_word_snippet}};

}  // namespace kiln::detail::snippets
