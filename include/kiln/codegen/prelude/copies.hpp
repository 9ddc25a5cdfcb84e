// Copies to and from shared memory that run while the thread goes on, and their barriers.
#pragma once

#include <kiln/codegen/prelude/threads.hpp>
#include <kiln/core/abi/device_abi.hpp>

namespace kiln::detail::snippets {

// Instructions take a 32-bit offset into shared memory. On the CPU device, a swizzle follows the
// bits of the host's address as the hardware follows those of that offset.
inline constexpr Snippet shared_address_snippet{"shared_address", R"(
__device__ __forceinline__ unsigned kiln_shared_address(const void* p) { return (unsigned)__cvta_generic_to_shared(p); }
)",
                                                R"(
inline char* kiln_swizzled(const void* p, int panel_bytes) {
  const unsigned long long address = (unsigned long long)p;
  return (char*)(address ^ (address >> 7 & (panel_bytes / 16 - 1)) << 4);
}
)"};

// A failed thread that goes on still takes part in matrix instructions, which need a real address.
inline constexpr Snippet part_index_snippet{"part_index", R"(
__device__ inline int kiln_part_index(int index, unsigned parts) {
#ifdef kiln_most_failures
  if (index >= parts) return 0;
#endif
  return index;
}
)"};

// `from` is an address as an integer, and `left` the bytes that exist from there on. The rest
// become 0. The instruction could copy part of a chunk, but compute-sanitizer counts that as
// reading it all.
inline constexpr Snippet async_copy_snippet{"async_copy",
                                            R"(
template <int Bytes> __device__ __forceinline__ void kiln_copy_async(void* to, long long from, int left) {
  if (Bytes == 16 && left > 0 && left < Bytes) {
#pragma unroll 1
    for (int k = 0; k < Bytes; ++k) ((char*)to)[k] = k < left ? ((const char*)from)[k] : 0;
    return;
  }
  const int valid = left > 0 ? Bytes : 0;
  if (Bytes == 16) asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" :: "r"(kiln_shared_address(to)), "l"(from), "r"(valid));
  else asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %3, %2;" :: "r"(kiln_shared_address(to)), "l"(from), "r"(valid), "n"(Bytes));
}
__device__ inline void kiln_commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Pending> __device__ inline void kiln_wait_copies() { asm volatile("cp.async.wait_group %0;" :: "n"(Pending) : "memory"); }
)",
                                            R"(
template <int Bytes> inline void kiln_copy_async(void* to, long long from, int left) {
  if (left >= Bytes) return void(memcpy(to, (const void*)from, Bytes));
  for (int k = 0; k < Bytes; ++k) ((char*)to)[k] = k < left ? ((const char*)from)[k] : 0;
}
inline void kiln_commit_copies() {}
template <int Pending> inline void kiln_wait_copies() {}
)",
                                            {&shared_address_snippet}};

// A phase ends when no arrival and no byte of a copy is outstanding.
inline constexpr Snippet mbarrier_snippet{"mbarrier",
                                          R"(
__device__ inline void kiln_barrier_init(void* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(kiln_shared_address(barrier)), "r"(arrivals) : "memory");
}
__device__ inline void kiln_barrier_publish() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }
__device__ inline void kiln_arrive(void* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(kiln_shared_address(barrier)) : "memory");
}
__device__ inline void kiln_arrive(void* barrier, int rank) {
#ifdef kiln_most_failures
  unsigned blocks;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
  if (rank >= blocks) return;
#endif
  asm volatile("{ .reg .b32 other; mapa.shared::cluster.u32 other, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [other]; }"
               :: "r"(kiln_shared_address(barrier)), "r"(rank) : "memory");
}
__device__ inline void kiln_expect_bytes(void* barrier, int bytes) {
  asm volatile("mbarrier.expect_tx.shared::cta.b64 [%0], %1;" :: "r"(kiln_shared_address(barrier)), "r"(bytes) : "memory");
}
__device__ inline void kiln_expect_copies(void* barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" :: "r"(kiln_shared_address(barrier)) : "memory");
}
__device__ inline bool kiln_has_ended(void* barrier, int phase) {
  int has_ended;
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
               : "=r"(has_ended) : "r"(kiln_shared_address(barrier)), "r"(phase & 1) : "memory");
  return has_ended;
}
)",
                                          R"(
struct kiln_Barrier { unsigned short arrivals, awaited; int bytes : 31; unsigned phase : 1; };
inline void kiln_barrier_init(void* barrier, int arrivals) { *(kiln_Barrier*)barrier = {(unsigned short)arrivals, (unsigned short)arrivals}; }
inline void kiln_barrier_publish() {}
inline void kiln_count(void* barrier, int arrivals, int bytes) {
  kiln_Barrier& state = *(kiln_Barrier*)barrier;
  state.awaited -= arrivals;
  state.bytes += bytes;
  if (state.awaited == 0 && state.bytes == 0) state.awaited = state.arrivals, state.phase ^= 1;
  kiln_self->has_progressed = true;
}
inline void kiln_arrive(void* barrier) { kiln_count(barrier, 1, 0); }
inline void kiln_arrive(void* barrier, int rank) { kiln_arrive(kiln_in_block((char*)barrier, rank)); }
inline void kiln_expect_bytes(void* barrier, int bytes) { kiln_count(barrier, 0, bytes); }
inline void kiln_expect_copies(void*) {}
inline bool kiln_has_ended(void* barrier, int phase) { return ((kiln_Barrier*)barrier)->phase != (phase & 1); }
)",
                                          {&shared_address_snippet, &cluster_snippet}};

inline constexpr Snippet grid_constant_snippet{"grid_constant", "", "#define __grid_constant__\n"};

inline constexpr Snippet tensor_map_snippet{"tensor_map", tensor_map_source};

// `kiln_map_element` gives null outside the array.
inline constexpr Snippet map_element_snippet{"map_element",
                                             R"(
template <class T> __device__ inline T* kiln_map_element(const kiln_TensorMap& map, const long long (&at)[5]) {
  char* address = map.data;
  for (int axis = 0; axis < 5; ++axis) {
    if (at[axis] < 0 || at[axis] >= map.extents[axis]) return nullptr;
    address += at[axis] * (axis == 0 ? (long long)sizeof(T) : map.strides[axis - 1]);
  }
  return (T*)address;
}
)",
                                             {},
                                             {&tensor_map_snippet}};

// A box is one panel of a tile. Its corner is `x`, which is the last axis, and then the others.
//
// On sm_120, a load to `.shared::cluster` calls the driver in case the tile is another block's.
//
// TMA clips a store at an array's far edges, but faults if the corner is negative. Then the thread
// stores the box itself, undoing the swizzle.
inline constexpr Snippet tma_snippet{"tma",
                                     R"(
#define kiln_tma_at(rank, corner, before, after, ...) \
  if (Rank == rank) asm volatile("cp.async.bulk.tensor." #rank "d" before corner after :: "r"(x), "r"(y), "r"(z), "r"(u), "r"(v), "l"(&map), "r"(kiln_shared_address(box)), __VA_ARGS__ : "memory")
#define kiln_tma(...) kiln_tma_at(2, "{%0, %1}", __VA_ARGS__); kiln_tma_at(3, "{%0, %1, %2}", __VA_ARGS__); \
  kiln_tma_at(4, "{%0, %1, %2, %3}", __VA_ARGS__); kiln_tma_at(5, "{%0, %1, %2, %3, %4}", __VA_ARGS__)
template <int Rank, int Rows, int Columns, int Blocks> __device__ __forceinline__
void kiln_tma_load(void* barrier, const kiln_TensorMap& map, void* box, int x, int y, int z, int u, int v) {
#define kiln_tma_to ".shared::cluster.global.mbarrier::complete_tx::bytes"
#if __CUDA_ARCH__ >= 1200
#define kiln_tma_to_own ".shared::cta.global.mbarrier::complete_tx::bytes"
#else
#define kiln_tma_to_own kiln_tma_to
#endif
  if (Blocks == 1) { kiln_tma(kiln_tma_to_own " [%6], [%5, ", "], [%7];", "r"(kiln_shared_address(barrier))); }
  else { kiln_tma(kiln_tma_to ".multicast::cluster [%6], [%5, ", "], [%7], %8;", "r"(kiln_shared_address(barrier)), "h"((unsigned short)((1 << Blocks) - 1))); }
}
template <int Rank, int Rows, int Columns, class T> __device__ __forceinline__
void kiln_tma_store(const kiln_TensorMap& map, T* box, int x, int y, int z, int u, int v) {
  if (__builtin_expect((x | y | z | u | v) >= 0, true)) { kiln_tma(".global.shared::cta.bulk_group [%5, ", "], [%6];", "n"(0)); return; }
  constexpr unsigned chunks = Columns * sizeof(T) / 16;
#pragma unroll 1
  for (int k = 0; k < Rows * Columns; ++k) {
    const unsigned at = kiln_shared_address(box + k);
    if (T* to = kiln_map_element<T>(map, {(long long)x + k % Columns, (long long)y + k / Columns, z, u, v}))
      *to = *(const T*)__cvta_shared_to_generic(at ^ (at >> 7 & (chunks - 1)) << 4);
  }
}
__device__ inline void kiln_prefetch_map(const kiln_TensorMap& map) { asm volatile("prefetch.tensormap [%0];" :: "l"(&map)); }
__device__ inline void kiln_tma_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
template <int Pending> __device__ inline void kiln_tma_wait() { asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(Pending) : "memory"); }
)",
                                     R"(
template <int Rows, int Columns, class T, class Move> inline void kiln_each_in_box(const kiln_TensorMap& map, T* box, const long long (&corner)[5], Move move) {
  if (corner[0] * sizeof(T) % 16 != 0) {
    kiln_self->report(kiln_self, {"TMA needs a tile to start at a multiple of 16 bytes in its row", "Round the last index down, or use copy_async",
                                  {{"gives another", kiln_self->site, blockIdx, threadIdx}}});
  }
  for (int k = 0; k < Rows * Columns; ++k) {
    T* element = kiln_map_element<T>(map, {corner[0] + k % Columns, corner[1] + k / Columns, corner[2], corner[3], corner[4]});
    move(*(T*)kiln_swizzled(box + k, Columns * sizeof(T)), element);
  }
}
template <int Rank, int Rows, int Columns, int Blocks, class T>
inline void kiln_tma_load(void* barrier, const kiln_TensorMap& map, T* box, int x, int y, int z, int u, int v) {
  for (int k = 0; k < Blocks; ++k) {
    const int rank = Blocks == 1 ? kiln_cluster_rank() : k;
    kiln_each_in_box<Rows, Columns>(map, kiln_in_block(box, rank), {x, y, z, u, v}, [](T& own, const T* other) { own = other ? *other : T{}; });
    kiln_count(kiln_in_block((char*)barrier, rank), 0, -Rows * Columns * int(sizeof(T)));
  }
}
template <int Rank, int Rows, int Columns, class T> inline void kiln_tma_store(const kiln_TensorMap& map, T* box, int x, int y, int z, int u, int v) {
  kiln_each_in_box<Rows, Columns>(map, box, {x, y, z, u, v}, [](const T& own, T* other) { if (other) *other = own; });
}
inline void kiln_prefetch_map(const kiln_TensorMap&) {}
inline void kiln_tma_commit() {}
template <int Pending> inline void kiln_tma_wait() {}
)",
                                     {&map_element_snippet, &mbarrier_snippet}};

inline constexpr Snippet async_fence_snippet{"async_fence", R"(
__device__ inline void kiln_async_fence() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
)",
                                             "inline void kiln_async_fence() {}\n"};

inline constexpr Snippet dependent_launch_snippet{"dependent_launch", R"(
__device__ inline void kiln_await_prior_grid() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
)",
                                                  "inline void kiln_await_prior_grid() {}\n"};

}  // namespace kiln::detail::snippets
