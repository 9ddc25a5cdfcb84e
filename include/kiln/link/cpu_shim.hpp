// The part of CUDA C++ that a .cu file can use on the CPU device.
#pragma once

#include <string_view>

namespace kiln::detail {

inline constexpr std::string_view linked_file_shim = R"(
#include <math.h>
#include <stdio.h>
#include <string.h>
#if __has_include(<vector_functions.h>)
#include <vector_functions.h>
#endif
#undef __global__
#undef __device__
#undef __host__
#undef __constant__
#undef __shared__
#undef __forceinline__
#undef __launch_bounds__
#define __global__
#define __device__
#define __host__
#define __constant__
#define __shared__ static thread_local
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)

kiln_Thread* kiln_linked_thread();
int kiln_linked_barrier(int predicate);
void kiln_linked_grid_sync();
#define threadIdx (kiln_linked_thread()->thread_idx)
#define blockIdx (kiln_linked_thread()->block_idx)
#define blockDim (kiln_linked_thread()->block_dim)
#define gridDim (kiln_linked_thread()->grid_dim)
constexpr int warpSize = 32;
inline void __syncthreads() { kiln_linked_barrier(0); }
inline int __syncthreads_count(int predicate) { return kiln_linked_barrier(predicate != 0); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() {}

namespace cooperative_groups {
inline unsigned kiln_rank(kiln_Thread::Axes at, kiln_Thread::Axes of) { return (at.z * of.y + at.y) * of.x + at.x; }
struct thread_block {
  static void sync() { __syncthreads(); }
  static unsigned thread_rank() { return kiln_rank(threadIdx, blockDim); }
  static unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned size() { return num_threads(); }
};
struct grid_group {
  static void sync() { kiln_linked_grid_sync(); }
  static unsigned long long block_rank() { return kiln_rank(blockIdx, gridDim); }
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
};
inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
template <class Group> void sync(const Group& group) { group.sync(); }
}

template <class A, class B> auto min(A a, B b) -> decltype(a + b) { return b < a || a != a ? b : a; }
template <class A, class B> auto max(A a, B b) -> decltype(a + b) { return a < b || a != a ? b : a; }
template <class T> T __ldg(const T* address) { return *address; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return min(max(x, 0.0f), 1.0f); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
#define rsqrtf(x) (1.0f / sqrtf(x))
#define rsqrt(x) (1 / sqrt(x))
#define __expf expf
#define __logf logf
#define __sinf sinf
#define __cosf cosf
#define __powf powf

template <class T, class F> T kiln_update(T* cell, F change) {
  T old, next;
  __atomic_load(cell, &old, __ATOMIC_RELAXED);
  do next = change(old);
  while (!__atomic_compare_exchange(cell, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return old;
}
#define KILN_ATOMIC(name, next) \
  template <class T> T name(T* cell, decltype(T()) value) { return kiln_update(cell, [=](T old) -> T { return next; }); }
KILN_ATOMIC(atomicAdd, old + value) KILN_ATOMIC(atomicSub, old - value) KILN_ATOMIC(atomicExch, value)
KILN_ATOMIC(atomicMin, min(old, value)) KILN_ATOMIC(atomicMax, max(old, value))
KILN_ATOMIC(atomicAnd, old & value) KILN_ATOMIC(atomicOr, old | value) KILN_ATOMIC(atomicXor, old ^ value)
template <class T> T atomicCAS(T* cell, decltype(T()) expected, decltype(T()) value) {
  return __sync_val_compare_and_swap(cell, expected, value);
}
#pragma GCC visibility push(default)
)";

}  // namespace kiln::detail
