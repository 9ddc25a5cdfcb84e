#include "plain.hpp"

namespace plain {
namespace {

__global__ void saxpy_kernel(float a, const float* __restrict__ x, float* __restrict__ y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void stencil_kernel(float* __restrict__ out, const float* __restrict__ in, int n) {
  const int j = blockIdx.x * blockDim.x + threadIdx.x;
  const int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i > 0 && j > 0 && i < n - 1 && j < n - 1) {
    out[i * n + j] = 0.2f * (in[i * n + j] + in[(i - 1) * n + j] + in[(i + 1) * n + j] +
                             in[i * n + j - 1] + in[i * n + j + 1]);
  }
}

__global__ void transpose_kernel(float* __restrict__ out, const float* __restrict__ in, int n) {
  __shared__ float staged[tile][tile + 1];
  const int x = threadIdx.x, y = threadIdx.y;
  const int left = blockIdx.x * tile, top = blockIdx.y * tile;
  for (int k = 0; k < tile; k += tile_rows) staged[y + k][x] = in[(top + y + k) * n + left + x];
  __syncthreads();
  for (int k = 0; k < tile; k += tile_rows) out[(left + y + k) * n + top + x] = staged[x][y + k];
}

__global__ void matmul_kernel(float* __restrict__ c, const float* __restrict__ a,
                              const float* __restrict__ b, int n) {
  __shared__ float a_tile[tile][tile], b_tile[tile][tile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
  float sum = 0;
  for (int start = 0; start < n; start += tile) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < tile; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

}  // namespace

void saxpy(float a, const float* x, float* y, int n) {
  saxpy_kernel<<<(n + 255) / 256, 256>>>(a, x, y, n);
}

void stencil(float* out, const float* in, int n) {
  const dim3 grid((n + tile - 1) / tile, (n + tile_rows - 1) / tile_rows);
  stencil_kernel<<<grid, dim3(tile, tile_rows)>>>(out, in, n);
}

void transpose(float* out, const float* in, int n) {
  transpose_kernel<<<dim3(n / tile, n / tile), dim3(tile, tile_rows)>>>(out, in, n);
}

void matmul(float* c, const float* a, const float* b, int n) {
  matmul_kernel<<<dim3(n / tile, n / tile), dim3(tile, tile)>>>(c, a, b, n);
}

}  // namespace plain
