// What the host's compiler needs in front of a .cu file, in place of CUDA's keywords, built-in
// variables and cooperative groups. Only keywords are macros, so a file can use every other name as
// it could under nvcc.
#pragma once

#include <string>
#include <string_view>

#include <kiln/codegen/definitions.hpp>
#include <kiln/core/abi/device_abi.hpp>
#include <kiln/lang/threads/sync.hpp>
#include <kiln/link/cpu_intrinsics.hpp>

namespace kiln::detail {

/// What `__shared__` expands to, for `lower_shared` to find.
inline constexpr std::string_view shared_mark = "__kiln_shared__";
/// Appears in the preprocessed text unless the host compiler is clang.
inline constexpr std::string_view gcc_mark = "namespace kiln_built_by_gcc";

inline constexpr std::string_view keywords_shim = R"(
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if __has_include(<vector_functions.h>)
#include <vector_functions.h>
#else
#define KILN_VECTORS(name, T) \
  struct name##1 { T x; }; \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  struct name##3 { T x, y, z; }; \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##1 make_##name##1(T x) { return {x}; } \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
KILN_VECTORS(char, signed char) KILN_VECTORS(uchar, unsigned char) KILN_VECTORS(short, short)
KILN_VECTORS(ushort, unsigned short) KILN_VECTORS(int, int) KILN_VECTORS(uint, unsigned)
KILN_VECTORS(long, long) KILN_VECTORS(ulong, unsigned long) KILN_VECTORS(longlong, long long)
KILN_VECTORS(ulonglong, unsigned long long) KILN_VECTORS(float, float) KILN_VECTORS(double, double)
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
#endif
#define __DEVICE_LAUNCH_PARAMETERS_H__  // It would declare threadIdx again.
#undef __global__
#undef __device__
#undef __host__
#undef __constant__
#undef __managed__
#undef __grid_constant__
#undef __shared__
#undef __align__
#undef __forceinline__
#undef __launch_bounds__
#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#ifndef __clang__
inline void __builtin_assume(bool) {}
#endif
)";

// A thread of the host runs many of the kernel's threads in turn. So `enter` sets the built-in
// variables at each call from the kernel, and again after each wait.
inline constexpr std::string_view variables_shim = R"(
inline thread_local kiln_Thread* kiln_self;
inline thread_local uint3 threadIdx, blockIdx;
inline thread_local constinit dim3 blockDim, gridDim;
inline thread_local void* dynamic_shared;
__attribute__((weak)) void enter(kiln_Thread* self) {
  kiln_self = self;
  threadIdx = {self->thread_idx.x, self->thread_idx.y, self->thread_idx.z};
  blockIdx = {self->block_idx.x, self->block_idx.y, self->block_idx.z};
  blockDim = {self->block_dim.x, self->block_dim.y, self->block_dim.z};
  gridDim = {self->grid_dim.x, self->grid_dim.y, self->grid_dim.z};
  dynamic_shared = self->dynamic_shared;
}
inline kiln_Thread* kiln_wait(kiln_Thread::Wait reason, unsigned long long offer = 0, unsigned lanes = 0) {
  kiln_Thread* self = kiln_self;
  self->offer = offer;
  self->lanes = lanes;
  self->wait(self, reason);
  enter(self);
  return self;
}
)";

inline constexpr std::string_view waits_shim = R"(
using kiln_linked::threadIdx, kiln_linked::blockIdx, kiln_linked::blockDim, kiln_linked::gridDim;
constexpr int warpSize = 32;
using kiln_linked::__syncthreads, kiln_linked::__syncthreads_count, kiln_linked::__activemask;
using kiln_linked::__ballot_sync;
inline int __syncthreads_and(int vote) { return kiln_linked::__syncthreads_and(vote); }
inline int __syncthreads_or(int vote) { return kiln_linked::__syncthreads_or(vote); }
inline int __any_sync(unsigned mask, int vote) { return kiln_linked::__any_sync(mask, vote); }
inline int __all_sync(unsigned mask, int vote) { return kiln_linked::__all_sync(mask, vote); }
inline void __syncwarp(unsigned mask = ~0u) { kiln_linked::__syncwarp(mask); }
template <class T> unsigned __match_any_sync(unsigned mask, T value) { return kiln_linked::kiln_match_any(mask, value); }
#define KILN_SHUFFLE(name) \
  template <class T> T __##name##_sync(unsigned mask, T value, int lane, int width = 32) { return kiln_linked::__##name##_sync(mask, value, lane, width); }
KILN_SHUFFLE(shfl) KILN_SHUFFLE(shfl_up) KILN_SHUFFLE(shfl_down) KILN_SHUFFLE(shfl_xor)

void kiln_linked_grid_sync();
namespace cooperative_groups {
struct thread_block {
  static void sync() { __syncthreads(); }
  static unsigned thread_rank() { return kiln_linked::kiln_thread_rank(); }
  static unsigned num_threads() { return kiln_linked::kiln_block_threads(); }
  static unsigned size() { return num_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};
struct grid_group {
  static void sync() {
    kiln_Thread* self = kiln_linked::kiln_self;
    kiln_linked_grid_sync();
    kiln_linked::enter(self);
  }
  static unsigned long long block_rank() { return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
};
template <unsigned Size, class Parent = void> struct thread_block_tile {
  static_assert(Size <= 32, "on the CPU device, a tile has at most 32 threads");
  static unsigned thread_rank() { return thread_block::thread_rank() % Size; }
  static constexpr unsigned num_threads() { return Size; }
  static constexpr unsigned size() { return Size; }
  static unsigned meta_group_rank() { return thread_block::thread_rank() / Size; }
  static unsigned meta_group_size() { return (thread_block::size() + Size - 1) / Size; }
  static void sync() { __syncwarp(mask()); }
  template <class T> static T shfl(T value, int lane) { return __shfl_sync(mask(), value, lane, Size); }
  template <class T> static T shfl_up(T value, int delta) { return __shfl_up_sync(mask(), value, delta, Size); }
  template <class T> static T shfl_down(T value, int delta) { return __shfl_down_sync(mask(), value, delta, Size); }
  template <class T> static T shfl_xor(T value, int bits) { return __shfl_xor_sync(mask(), value, bits, Size); }
  static int any(int vote) { return __any_sync(mask(), vote); }
  static int all(int vote) { return __all_sync(mask(), vote); }
  static unsigned ballot(int vote) { return __ballot_sync(mask(), vote) >> first_lane(); }

 private:
  static unsigned first_lane() { return kiln_linked::kiln_lane() & -Size; }
  static unsigned mask() { return ~0u >> (32 - Size) << first_lane(); }
};
template <unsigned Size> thread_block_tile<Size> tiled_partition(const thread_block&) { return {}; }
inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
template <class Group> void sync(const Group& group) { group.sync(); }
}
)";

/// Barriers and warp operations are the kernel's own snippets, in a namespace that keeps them apart
/// from the kernel's copies. The file's symbols stay visible, for `LoadedModule::global`.
inline std::string linked_file_shim() {
  Prelude waits;
  for (const Snippet* snippet :
       {&snippets::barrier_snippet, &snippets::shfl_snippet, &snippets::shfl_up_snippet,
        &snippets::shfl_down_snippet, &snippets::shfl_xor_snippet, &snippets::match_snippet}) {
    waits.require(snippet);
  }
  return concat({cpu_thread_source, keywords_shim, "#define __shared__ ", shared_mark,
                 "\n#ifndef __clang__\n", gcc_mark, " {}\n#endif\nnamespace kiln_linked {",
                 variables_shim, waits.cpu(), "}", waits_shim, intrinsics_shim,
                 "#pragma GCC visibility push(default)\n"});
}

}  // namespace kiln::detail
