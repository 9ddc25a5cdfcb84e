#include <stdexcept>

#include "microbenchmarks.hpp"

namespace microbenchmarks {
namespace {

constexpr int unrolled = 256;

__device__ long long elapsed;
__device__ int never;            // It stays 0, which the compiler cannot know.
__device__ double zeros[32][8];  // Likewise.
__device__ long long sink;

/// With one barrier, a warp reads the clock before the others have come.
__device__ long long start_clock() {
  __syncthreads();
  __syncthreads();
  return clock64();
}

__device__ void stop_clock(long long start) {
  __syncthreads();
  __syncthreads();
  if (threadIdx.x == 0) elapsed = clock64() - start;
}

template <class T>
__device__ void keep(T value) {
  if (never != 0) *reinterpret_cast<T*>(zeros[threadIdx.x % 32] + never++) = value;
}

double last_cycles() {
  long long cycles = 0;
  if (cudaMemcpyFromSymbol(&cycles, elapsed, sizeof cycles) != cudaSuccess)
    throw std::runtime_error("a microbenchmark in CUDA failed");
  return static_cast<double>(cycles);
}

__global__ void chase_kernel(long long* place, long long warm_up, int trips) {
  long long at = *place;
  for (long long k = 0; k < warm_up; ++k) at = *reinterpret_cast<const long long*>(at);
  const long long start = start_clock();
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) {
#pragma unroll
    for (int k = 0; k < unrolled; ++k) at = *reinterpret_cast<const long long*>(at);
  }
  *place = at;
  stop_clock(start);
}

__global__ void chase_shared_kernel(int stride, int trips) {
  __shared__ int words[32 * 64];
  int offset = 4 * threadIdx.x * stride;
  words[offset / 4] = offset;
  const long long start = start_clock();
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) {
#pragma unroll
    for (int k = 0; k < unrolled; ++k)
      offset = *reinterpret_cast<int*>(reinterpret_cast<char*>(words) + offset);
  }
  stop_clock(start);
  keep(offset);
}

template <bool IsShared>
__global__ void read_near_kernel(int4* global, int trips) {
  __shared__ int4 shared[IsShared ? 2048 : 1];
  int4* const chunks = IsShared ? shared : global;
  int own = threadIdx.x;
  int4 sum{};
  for (int k = 0; k < 2; ++k) {
    const int4 old = global[own + 1024 * k];
    chunks[own + 1024 * k] = {old.x + 1, old.y + 1, old.z + 1, old.w + 1};
  }
  const long long start = start_clock();
#pragma unroll 1
  for (int trip = 0; trip < 16 * trips; ++trip) {
    own ^= 32;
#pragma unroll
    for (int k = 0; k < 16; ++k) {
      const int4 chunk = chunks[own + 64 * k];
      sum = {sum.x ^ chunk.x, sum.y ^ chunk.y, sum.z ^ chunk.z, sum.w ^ chunk.w};
    }
  }
  stop_clock(start);
  keep(sum.x + sum.y + sum.z + sum.w);
}

__global__ void read_far_kernel(const int4* chunks, unsigned mask, int impossible) {
  const unsigned first = blockIdx.x * 1024 + threadIdx.x;
  int sum = 0;
#pragma unroll
  for (unsigned k = 0; k < 4; ++k) {
    const int4 chunk = __ldcg(chunks + ((first + 256 * k) & mask));
    sum += chunk.x + chunk.y + chunk.z + chunk.w;
  }
  if (sum == impossible) sink = sum;
}

__global__ void add_kernel(unsigned* totals, unsigned mask) {
  atomicAdd(totals + ((blockIdx.x * blockDim.x + threadIdx.x) & mask), 1u);
}

template <class T, int Chains, class Apply>
__global__ void instruction_kernel(int trips, Apply apply) {
  const T* const given = reinterpret_cast<T*>(zeros[threadIdx.x % 32]);
  const T other = given[Chains];
  T values[Chains];
  for (int k = 0; k < Chains; ++k) values[k] = given[k];
  const long long start = start_clock();
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) {
#pragma unroll
    for (int k = 0; k < unrolled; ++k) values[k % Chains] = apply(values[k % Chains], other);
  }
  stop_clock(start);
  for (int k = 0; k < Chains; ++k) keep(values[k]);
}

template <int Chains>
__global__ void mma_kernel(int trips) {
  const int zero = never;
  float sums[Chains][4];
  for (int k = 0; k < 4 * Chains; ++k) sums[k / 4][k % 4] = float(zero * (k + 1));
  const long long start = start_clock();
#pragma unroll 1
  for (int trip = 0; trip < 16 * trips; ++trip) {
#pragma unroll
    for (int k = 0; k < 16; ++k) {
      float* const c = sums[k % Chains];
#if __CUDA_ARCH__ >= 800
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
          "{%8, %9}, {%0, %1, %2, %3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(zero), "r"(2 * zero), "r"(3 * zero), "r"(4 * zero), "r"(5 * zero), "r"(6 * zero));
#endif
    }
  }
  stop_clock(start);
  for (int k = 0; k < 4 * Chains; ++k) keep(sums[k / 4][k % 4]);
}

// clang-format off
#define INSTRUCTIONS(X) \
  X(Fadd,  "FADD",     float,    return v + a) \
  X(Fmul,  "FMUL",     float,    return v * a) \
  X(Ffma,  "FFMA",     float,    return fmaf(v, v, a)) \
  X(Dadd,  "DADD",     double,   return v + a) \
  X(Dfma,  "DFMA",     double,   return fma(v, v, a)) \
  X(Imad,  "IMAD",     unsigned, return v * v + a) \
  X(High,  "IMAD.HI",  unsigned, return __umulhi(v, a)) \
  X(I2f,   "I2F",      unsigned, return __float_as_uint(float(v))) \
  X(Popc,  "POPC",     unsigned, return __popc(v)) \
  X(Rsqrt, "MUFU.RSQ", float,    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(v)); return v) \
  X(Exp2,  "MUFU.EX2", float,    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(v)); return v) \
  X(Shfl,  "SHFL",     unsigned, return __shfl_xor_sync(~0u, v, 1))
#define DEFINE(Name, opcode, T, ...) struct Name { __device__ T operator()(T v, T a) const { __VA_ARGS__; } };
INSTRUCTIONS(DEFINE)
#undef DEFINE
// clang-format on

template <int Chains>
void launch_instruction(std::string_view wanted, int threads, int trips) {
#define LAUNCH(Name, opcode, T, ...) \
  if (wanted == opcode) return instruction_kernel<T, Chains><<<1, threads>>>(trips, Name{});
  INSTRUCTIONS(LAUNCH)
#undef LAUNCH
  if (wanted != "HMMA") throw std::invalid_argument("that instruction has no twin");
  mma_kernel<Chains><<<1, threads>>>(trips);
}

}  // namespace

double chase(long long* place, long long warm_up, int trips) {
  chase_kernel<<<1, 1>>>(place, warm_up, trips);
  return last_cycles();
}

double chase_shared(int stride, int trips) {
  chase_shared_kernel<<<1, 32>>>(stride, trips);
  return last_cycles();
}

double read_near(bool is_shared, void* chunks, int trips) {
  (is_shared ? read_near_kernel<true> : read_near_kernel<false>)<<<1, 1024>>>(
      static_cast<int4*>(chunks), trips);
  return last_cycles();
}

void read_far(const void* chunks, unsigned count, long long reads) {
  read_far_kernel<<<reads / 1024, 256>>>(static_cast<const int4*>(chunks), count - 1, -1);
}

void add_atomically(unsigned* totals, unsigned counters, long long additions) {
  add_kernel<<<additions / 256, 256>>>(totals, counters - 1);
}

double instruction(std::string_view opcode, int chains, int warps, int trips) {
  (chains == 1 ? launch_instruction<1> : launch_instruction<4>)(opcode, 32 * warps, trips);
  return last_cycles();
}

}  // namespace microbenchmarks
