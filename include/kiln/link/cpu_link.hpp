// Compiles .cu inputs for the CPU device, each on its own, and links them with the kernel.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <kiln/core/device_abi.hpp>
#include <kiln/core/scratch_folder.hpp>
#include <kiln/core/subprocess.hpp>
#include <kiln/link/job.hpp>

namespace kiln::detail {

// Follows the kernel's source, and lends its thread to the other files.
inline constexpr std::string_view thread_bridge = R"(
kiln_Thread* kiln_linked_thread() { return kiln_self; }
int kiln_linked_barrier(int predicate) { return kiln_wait(kiln_Thread::barrier, predicate)->votes; }
)";

// The part of CUDA C++ that a .cu file can use on the CPU device.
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
#define threadIdx (kiln_linked_thread()->thread_idx)
#define blockIdx (kiln_linked_thread()->block_idx)
#define blockDim (kiln_linked_thread()->block_dim)
#define gridDim (kiln_linked_thread()->grid_dim)
constexpr int warpSize = 32;
inline void __syncthreads() { kiln_linked_barrier(0); }
inline int __syncthreads_count(int predicate) { return kiln_linked_barrier(predicate != 0); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() {}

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

inline void compile_for_cpu(const LinkJob& job, const JobInput& input, const std::string& object) {
  const std::string name = input.given.name();
  if (input.given.kind != CodeKind::cu) {
    fail<CompileError>({name, " needs a GPU: the CPU device can link only .cu code"});
  }
  const ScratchFolder copies;
  const std::string source = input.files.unpack(copies, [](std::string text) { return text; });
  const std::string path =
      copies.write("linked.cpp", concat({cpu_thread_source, linked_file_shim, source, job.checks}));
  std::vector<std::string> command = job.plain.command;
  input.add_flags(command, copies);
  command.insert(command.end(), {"-c", path, "-o", object});
  if (const ProgramResult result = run_program(command); !result.failure.empty()) {
    fail<CompileError>(
        {command.front(), " refused ", name, ", for the CPU device:\n", result.output});
  }
}

inline Binary link_for_cpu(const LinkJob& job, const std::string& source) {
  const ScratchFolder scratch;
  Compiler compiler = job.plain;
  for (const JobInput& input : job.inputs) {
    compiler.command.push_back(scratch.path(concat({compiler.command.size(), ".o"})));
    compile_for_cpu(job, input, compiler.command.back());
  }
  // The program that loads it may have functions of the same names.
  compiler.command.emplace_back("-Wl,-Bsymbolic");
  try {
    return compiler.run(compiler, concat({source, thread_bridge}));
  } catch (const CompileError& error) {
    fail<CompileError>({link_advice, ". ", error.what()});
  }
}

}  // namespace kiln::detail
