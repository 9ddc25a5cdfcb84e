// Clocks, and what keeps compilers from moving or dropping the work between them.
#pragma once

#include <kiln/codegen/snippet.hpp>

namespace kiln::detail::snippets {

// ptxas never sees an empty `asm`, so only real instructions hold a value there. It cannot know
// `%dynamic_smem_size`, and `pmevent` is the cheapest instruction that it will not drop.
inline constexpr Snippet keep_snippet{"keep", R"(
template <class T> __device__ __forceinline__ unsigned kiln_sum_words(T value) {
  unsigned words[(sizeof(T) + 3) / 4] = {}, sum = 0;
  memcpy(words, &value, sizeof(T));
  _Pragma("unroll") for (int k = 0; k < sizeof words / 4; ++k) { asm volatile("" : "+r"(words[k])); sum += words[k]; }
  return sum;
}
template <class T> __device__ __forceinline__ void kiln_keep(T value) {
  asm volatile("{ .reg .pred p; .reg .u32 s; mov.u32 s, %%dynamic_smem_size; setp.eq.u32 p, %0, s; @p pmevent.mask 0; }" :: "r"(kiln_sum_words(value)));
}
)",
                                      R"(
template <class T> __forceinline__ void kiln_keep(T value) { asm volatile("" :: "m"(value)); }
)"};

// The load never runs. Being volatile, it is neither merged with another nor lifted out of a loop.
// Its address decides whether ptxas may still know that all lanes have the same value.
inline constexpr Snippet conceal_snippet{"conceal", R"(
template <bool MayDiffer, class T> __device__ __forceinline__ T kiln_conceal(T value) {
  unsigned address = 0;
  if (MayDiffer) asm("mov.u32 %0, %%laneid;" : "=r"(address));
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  _Pragma("unroll") for (int k = 0; k < sizeof words / 4; ++k)
    asm volatile("{ .reg .pred p; .reg .u32 s; mov.u32 s, %%dynamic_smem_size; setp.eq.u32 p, s, -1; @p ld.volatile.shared.b32 %0, [%1]; }" : "+r"(words[k]) : "r"(address));
  memcpy(&value, words, sizeof(T));
  return value;
}
)",
                                         R"(
template <bool, class T> __forceinline__ T kiln_conceal(T value) { asm volatile("" : "+m"(value)); return value; }
)"};

inline constexpr Snippet cycle_count_snippet{"cycle_count", R"(
__device__ __forceinline__ long long kiln_cycle_count() { long long now; asm volatile("mov.u64 %0, %%clock64;" : "=l"(now) :: "memory"); return now; }
)",
                                             R"(
__forceinline__ long long kiln_cycle_count() {
#ifdef __x86_64__
  unsigned low, high;
  asm volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) :: "memory");
  return (long long)high << 32 | low;
#else
  long long now;
  asm volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(now) :: "memory");
  return now;
#endif
}
)"};

inline constexpr Snippet global_timer_snippet{"global_timer", R"(
__device__ __forceinline__ long long kiln_global_timer() { long long now; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) :: "memory"); return now; }
)",
                                              R"(
extern "C" int kiln_clock_gettime(int, long*) asm("clock_gettime");
inline long long kiln_global_timer() { long now[2]; kiln_clock_gettime(1, now); return now[0] * 1000000000 + now[1]; }
)"};

inline constexpr Snippet sm_id_snippet{"sm_id", R"(
__device__ __forceinline__ int kiln_sm_id() { int id; asm volatile("mov.u32 %0, %%smid;" : "=r"(id)); return id; }
)",
                                       R"(
extern "C" int kiln_sm_id() asm("sched_getcpu");
)"};

// A fence that never runs keeps ptxas from merging loads and stores across the clock.
// ptxas schedules nothing across a read of the clock, and a warp issues in order. So the comparison
// makes the second read wait for the results. The events mark the region for `instructions()`:
// twice its number starts it, and the next number ends it.
inline constexpr Snippet timing_snippet{"timing",
                                        R"(
__device__ __forceinline__ void kiln_forget_memory() {
  asm volatile("{ .reg .pred p; .reg .u32 s; mov.u32 s, %%dynamic_smem_size; setp.eq.u32 p, s, %0; @p fence.sc.gpu; }" :: "n"(-1) : "memory");
}
template <int Region> __device__ __forceinline__ long long kiln_start_timing() {
  long long now;
  kiln_forget_memory();
  asm volatile("pmevent.mask %1; mov.u64 %0, %%clock64;" : "=l"(now) : "n"(2 * Region) : "memory");
  return now;
}
template <int Region, class... Results> __device__ __forceinline__ long long kiln_stop_timing(int, long long start, Results... results) {
  long long now;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, %2; mov.u64 %0, %%clock64; @p pmevent.mask %3; }"
               : "=l"(now) : "r"((kiln_sum_words(results) + ... + 0u)), "r"(unsigned(start)), "n"(2 * Region + 1) : "memory");
  kiln_forget_memory();
  return now;
}
)",
                                        R"(
template <int> __forceinline__ long long kiln_start_timing() { return kiln_cycle_count(); }
template <int, class... Results> __forceinline__ long long kiln_stop_timing(int, long long, Results... results) {
  (kiln_keep(results), ...);
  return kiln_cycle_count();
}
)",
                                        {&keep_snippet, &cycle_count_snippet}};

// Most threads of a large grid are not the slowest, and so make no atomic.
inline constexpr Snippet note_cycles_snippet{"note_cycles", R"(
template <class T> __device__ inline void kiln_note_cycles(T* most, long long cycles) {
  if (cycles > 0 && cycles > *(volatile T*)most) atomicMax((long long*)most, cycles);
}
)",
                                             R"(
template <class T> inline void kiln_note_cycles(T* most, long long cycles) {
  for (T old = *(volatile T*)most; cycles > old && !__sync_bool_compare_and_swap(most, old, cycles);) old = *(volatile T*)most;
}
)"};

}  // namespace kiln::detail::snippets
