#include <cooperative_groups.h>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "together.hpp"

namespace together {
namespace {

__global__ void block_sums_kernel(float* __restrict__ out, const float* __restrict__ in) {
  const float sum = cub::BlockReduce<float, block>().Sum(in[blockIdx.x * block + threadIdx.x]);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void block_scans_kernel(float* __restrict__ out, const float* __restrict__ in) {
  const int i = blockIdx.x * block + threadIdx.x;
  float sum;
  cub::BlockScan<float, block, cub::BLOCK_SCAN_WARP_SCANS>().InclusiveSum(in[i], sum);
  out[i] = sum;
}

__global__ void rotate_kernel(float* x, int steps) {
  const int i = blockIdx.x * block + threadIdx.x, n = gridDim.x * block;
  for (int step = 0; step < steps; ++step) {
    x[(step + 1) % 2 * n + (i + 1 == n ? 0 : i + 1)] = x[step % 2 * n + i];
    cooperative_groups::this_grid().sync();
  }
}

}  // namespace

void block_sums(float* out, const float* in, int n) {
  block_sums_kernel<<<n / block, block>>>(out, in);
}
void block_scans(float* out, const float* in, int n) {
  block_scans_kernel<<<n / block, block>>>(out, in);
}

void rotate(float* x, int blocks, int steps) {
  void* arguments[] = {&x, &steps};
  cudaLaunchCooperativeKernel(rotate_kernel, blocks, block, arguments);
}

}  // namespace together
