// Barriers, fences, and the groups of threads that are larger than a warp.
#pragma once

#include <kiln/codegen/snippet.hpp>

namespace kiln::detail::snippets {

inline constexpr Snippet dynamic_shared_bytes_snippet{"dynamic_shared_bytes", R"(
__device__ inline unsigned kiln_shared_bytes() {
  unsigned bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}
)",
                                                      R"(
inline unsigned kiln_shared_bytes() { return kiln_self->dynamic_shared_bytes; }
)"};

inline constexpr Snippet rank_snippet{"rank", R"(
__device__ inline int kiln_thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
__device__ inline int kiln_block_threads() { return blockDim.x * blockDim.y * blockDim.z; }
)"};

// Stands in for `rank_snippet` where a block is one row.
inline constexpr Snippet row_rank_snippet{"rank", R"(
__device__ inline int kiln_thread_rank() { return threadIdx.x; }
__device__ inline int kiln_block_threads() { return blockDim.x; }
)"};

inline constexpr Snippet barrier_snippet{"barrier", "", R"(
inline int __syncthreads_count(bool vote) { return kiln_wait(kiln_Thread::barrier, vote)->votes; }
inline bool __syncthreads_and(bool vote) { return __syncthreads_count(!vote) == 0; }
inline bool __syncthreads_or(bool vote) { return __syncthreads_count(vote) != 0; }
inline void __syncthreads() { __syncthreads_count(false); }
)"};

// A block runs on one thread of the host, so only the compiler can reorder within it.
inline constexpr Snippet fence_snippet{"fence", "", R"(
inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }
)"};

inline constexpr Snippet nanosleep_snippet{"nanosleep", R"(
template <class T> __device__ inline void kiln_nanosleep(T ns) { __nanosleep(ns < 1 ? 0 : ns > 1000000 ? 1000000 : ns); }
)",
                                           "template <class T> inline void kiln_nanosleep(T) {}\n"};

inline constexpr Snippet breakpoint_snippet{"breakpoint", "", R"(
extern "C" int raise(int);
inline void __brkpt() { raise(5); }  // SIGTRAP
)"};

// The launch gives the grid one zeroed word, with three counts that barriers use in turn. A block
// adds itself to this barrier's count, and takes itself out of the next barrier's. A block whose
// threads have all returned stays in all three. A thread that raises does not leave in good order,
// so after a long wait the others look at the claim word.
inline constexpr Snippet grid_snippet{"grid",
                                      R"(
__shared__ struct { unsigned long long* counts; const volatile unsigned* claim; unsigned threads, passed; } kiln_grid;
__device__ inline unsigned long long kiln_grid_count(unsigned barrier) { return 1ull << 20 * (barrier % 3); }
__device__ inline void kiln_join_grid(unsigned long long* counts, const unsigned* claim = nullptr) {
  if (kiln_thread_rank() == 0) kiln_grid = {counts, claim, (unsigned)kiln_block_threads(), 0};
  __syncthreads();
}
__device__ inline void kiln_leave_grid() {
  __threadfence_block();
  if (atomicSub(&kiln_grid.threads, 1) != 1) return;
  const unsigned next = *(volatile unsigned*)&kiln_grid.passed;
  __threadfence();
  atomicAdd(kiln_grid.counts, kiln_grid_count(next) + (next < 2) * kiln_grid_count(next + 1) + (next < 1) * kiln_grid_count(2));
}
__device__ inline void kiln_grid_sync() {
  const unsigned barrier = kiln_grid.passed;
  const bool is_first = kiln_thread_rank() == 0, has_first = __syncthreads_or(is_first);
  bool has_failed = false;
  if (has_first ? is_first : atomicCAS(&kiln_grid.passed, barrier, barrier + 1) == barrier) {
    if (has_first) kiln_grid.passed = barrier + 1;
    const unsigned long long one = kiln_grid_count(barrier), all = one * gridDim.x * gridDim.y * gridDim.z;
    unsigned long long* const word = kiln_grid.counts;
    unsigned long long counts = one - (barrier >= 2) * kiln_grid_count(barrier + 1);
    asm volatile("red.release.gpu.global.add.u64 [%0], %1;" :: "l"(word), "l"(counts) : "memory");
    for (unsigned trips = 1; !has_failed; ++trips) {
      asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(counts) : "l"(word) : "memory");
      if ((counts & one * 0xfffff) == all) break;
      has_failed = trips % 4096 == 0 && kiln_grid.claim != nullptr && *kiln_grid.claim != 0;
    }
  }
  if (__syncthreads_or(has_failed)) asm volatile("exit;");
}
)",
                                      R"(
inline void kiln_join_grid(unsigned long long*, const unsigned* = nullptr) {}
inline void kiln_leave_grid() {}
inline void kiln_grid_sync() { kiln_wait(kiln_Thread::grid_sync); }
)",
                                      {&rank_snippet}};

inline constexpr Snippet cluster_snippet{"cluster", R"(
__device__ inline int kiln_cluster_rank() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}
__device__ inline void kiln_cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
template <class T> __device__ inline T* kiln_in_block(T* own, int rank) {
  T* other;
  asm("mapa.u64 %0, %1, %2;" : "=l"(other) : "l"(own), "r"(rank));
  return other;
}
)",
                                         R"(
inline int kiln_cluster_rank() { return kiln_self->cluster_rank; }
inline void kiln_cluster_sync() { kiln_wait(kiln_Thread::cluster_sync); }
template <class T> inline T* kiln_in_block(T* own, int rank) { return (T*)((char*)own + (rank - kiln_self->cluster_rank) * kiln_self->cluster_stride); }
)"};

// A plain barrier at the end would meet the `cluster_sync`s and `syncthreads` of threads that have
// not returned. So only a block's last thread stays, and it arrives at each of the cluster's
// barriers until all blocks have told it that they are done.
inline constexpr Snippet cluster_exit_snippet{"cluster_exit",
                                              R"(
__shared__ struct { unsigned threads, finished_blocks; } kiln_cluster;
__device__ inline void kiln_join_cluster() {
  if (kiln_thread_rank() == 0) kiln_cluster = {(unsigned)kiln_block_threads(), 0};
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}
__device__ inline void kiln_leave_cluster() {
  asm volatile("fence.acq_rel.cluster;" ::: "memory");
  if (atomicSub(&kiln_cluster.threads, 1) != 1) return;
  unsigned blocks;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
  for (unsigned rank = 0; rank < blocks; ++rank)
    asm volatile("{ .reg .b32 other; mapa.shared::cluster.u32 other, %0, %1; red.release.cluster.shared::cluster.add.u32 [other], 1; }"
                 :: "r"((unsigned)__cvta_generic_to_shared(&kiln_cluster.finished_blocks)), "r"(rank) : "memory");
  do asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  while (*(volatile unsigned*)&kiln_cluster.finished_blocks < blocks);
}
)",
                                              "",
                                              {&rank_snippet}};

// The shuffle tells the compiler that a warp agrees on the number, so that what follows from it can
// live in uniform registers. `syncthreads` uses barrier 0.
inline constexpr Snippet warpgroup_snippet{"warpgroup",
                                           R"(
__device__ inline int kiln_warpgroup() { return __shfl_sync(~0u, kiln_thread_rank() / 128, 0); }
__device__ inline void kiln_warpgroup_sync() { asm volatile("barrier.sync %0, 128;" :: "r"(1 + kiln_thread_rank() / 128) : "memory"); }
template <int Count> __device__ __forceinline__ void kiln_release_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(Count)); }
template <int Count> __device__ __forceinline__ void kiln_claim_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(Count)); }
)",
                                           R"(
inline int kiln_warpgroup() { return kiln_thread_rank() / 128; }
inline void kiln_warpgroup_sync() { kiln_wait(kiln_Thread::warpgroup_sync); }
template <int Count> inline void kiln_release_registers() {}
template <int Count> inline void kiln_claim_registers() {}
)",
                                           {&rank_snippet}};

}  // namespace kiln::detail::snippets
