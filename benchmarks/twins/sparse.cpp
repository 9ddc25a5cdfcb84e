// Twins from sparse matrices and tables.
#include "twin.hpp"

using namespace kiln;
using namespace twins;

namespace {

TWIN(csr_rows, "CSR product, a row to a thread", R"(
__global__ void twin(float* __restrict__ y, const int* __restrict__ starts, const int* __restrict__ columns,
                     const float* __restrict__ values, const float* __restrict__ x, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  float sum = 0;
  for (int k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * x[columns[k]];
  y[row] = sum;
})") {
  const int n = race.size(1 << 21, 500);
  const Csr a(n, 6, 2000);
  const auto values = random<float>(-1, 1, a.columns.size()), x = random<float>(-1, 1, n);
  auto y = zeros<float>(n);
  race.parallel_for(
      {n}, {},
      [](auto row, auto y, auto starts, auto columns, auto values, auto x) {
        Var<float> sum = 0;
        for (auto k : range(starts[row], starts[row + 1])) sum += values[k] * x[columns[k]];
        y[row] = sum;
      },
      y, a.starts, a.columns, values, x);
}

TWIN(csr_warps, "CSR product, a row to a warp", R"(
__global__ void twin(float* __restrict__ y, const int* __restrict__ starts, const int* __restrict__ columns,
                     const float* __restrict__ values, const float* __restrict__ x, int n) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= n) return;
  float sum = 0;
  for (int k = starts[row] + lane; k < starts[row + 1]; k += 32) sum += values[k] * x[columns[k]];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (lane == 0) y[row] = sum;
})") {
  const int n = race.size(1 << 17, 300);
  const Csr a(n, 120, 2000);
  const auto values = random<float>(-1, 1, a.columns.size()), x = random<float>(-1, 1, n);
  auto y = zeros<float>(n);
  race.kernel(
      cover(32 * n, {.block = 256}), {n},
      [](auto y, auto starts, auto columns, auto values, auto x) {
        auto row = global_id() / 32;
        return_if(row >= y.size());
        Var<float> sum = 0;
        for (auto k : range(starts[row] + lane_id(), starts[row + 1], 32))
          sum += values[k] * x[columns[k]];
        sum = warp_reduce(sum);
        if_(lane_id() == 0, [&] { y[row] = sum; });
      },
      y, a.starts, a.columns, values, x);
}

TWIN(ellpack, "ELLPACK product, double", R"(
__global__ void twin(double* __restrict__ y, const int* __restrict__ columns, const double* __restrict__ values,
                     const double* __restrict__ x, int n, int width) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  double sum = 0;
  for (int k = 0; k < width; ++k) sum += values[k * n + row] * x[columns[k * n + row]];
  y[row] = sum;
})") {
  const int n = race.size(1 << 20, 500), width = 19;
  const auto columns = random<int>(0, 4096, width, n);
  const auto values = random<double>(-1, 1, width, n);
  const auto x = random<double>(-1, 1, 4096);
  auto y = zeros<double>(n);
  race.parallel_for(
      {n}, {width},
      [](auto row, auto y, auto columns, auto values, auto x) {
        Var<double> sum = 0;
        for (auto k : range(values.extent(0))) sum += values(k, row) * x[columns(k, row)];
        y[row] = sum;
      },
      y, columns, values, x);
}

TWIN(coordinates, "COO product, with atomics", R"(
__global__ void twin(float* y, const int* __restrict__ rows, const int* __restrict__ columns,
                     const float* __restrict__ values, const float* __restrict__ x, int n) {
  int k = blockIdx.x * blockDim.x + threadIdx.x;
  if (k < n) atomicAdd(&y[rows[k]], values[k] * x[columns[k]]);
})") {
  const int n = race.size(1 << 24, 500), side = 1 << 16;
  const auto rows = random<int>(0, side, n), columns = random<int>(0, side, n);
  const auto values = random<float>(-1, 1, n), x = random<float>(-1, 1, side);
  auto y = zeros<float>(side);
  race.parallel_for(
      {n}, {},
      [](auto k, auto y, auto rows, auto columns, auto values, auto x) {
        atomic_add(y[rows[k]], values[k] * x[columns[k]]);
      },
      y, rows, columns, values, x);
}

TWIN(gather, "gather through 16-bit indices", R"(
__global__ void twin(float* __restrict__ out, const unsigned short* __restrict__ codes, const float* __restrict__ table, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = table[codes[i]];
})") {
  const int n = race.size(1 << 25, 500);
  const auto codes = random<u16>(0, 256, n);
  const auto table = random<float>(-1, 1, 256);
  auto out = zeros<float>(n);
  race.parallel_for(
      {n}, {}, [](auto i, auto out, auto codes, auto table) { out[i] = table[codes[i]]; }, out,
      codes, table);
}

TWIN(search, "binary search", R"(
__global__ void twin(int* __restrict__ places, const int* __restrict__ keys, const int* __restrict__ sorted, int n, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int low = 0, high = count, key = keys[i];
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1; else high = middle;
  }
  places[i] = low;
})") {
  const int n = race.size(1 << 23, 500), count = 1000;
  const Csr a(count - 1, 6, 100);
  const auto keys = random<int>(0, 6 * count, n);
  auto places = zeros<int>(n);
  race.kernel(
      cover(n, {.block = 256}), {n, count},
      [](auto places, auto keys, auto sorted) {
        auto i = global_id();
        return_if(i >= keys.size());
        Var<Index> low = 0, high = sorted.size();
        auto key = keys[i];
        while_([&] { return low < high; },
               [&] {
                 auto middle = (low + high) / 2;
                 if_(sorted[middle] < key, [&] { low = middle + 1; }).else_([&] { high = middle; });
               });
        places[i] = low;
      },
      places, keys, a.starts);
}

TWIN(half_rows, "dense rows of Half times a vector", R"(
#include <cuda_fp16.h>
__global__ void twin(float* __restrict__ y, const __half* __restrict__ a, const float* __restrict__ x, int columns) {
  int row = blockIdx.x * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = threadIdx.x; k < columns; k += 32) sum += __half2float(a[row * columns + k]) * x[k];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x == 0) y[row] = sum;
})") {
  const int rows = race.size(1 << 15, 8), columns = 2000;
  const auto a = random<Half>(-1, 1, rows, columns);
  const auto x = random<float>(-1, 1, columns);
  auto y = zeros<float>(rows);
  race.kernel(
      {rows / 8, {32, 8}}, {columns},
      [](auto y, auto a, auto x) {
        auto row = block_idx().x * block_dim().y + thread_idx().y;
        Var<float> sum = 0;
        for (auto k : range(thread_idx().x, a.extent(1), 32)) sum += cast<float>(a(row, k)) * x[k];
        sum = warp_reduce(sum);
        if_(thread_idx().x == 0, [&] { y[row] = sum; });
      },
      y, a, x);
}

TWIN(query, "filter and eight sums of doubles", R"(
__global__ void twin(double* totals, const double* __restrict__ price, const signed char* __restrict__ discount,
                     const short* __restrict__ day, int n) {
  double sums[8] = {};
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    if (day[i] > 9000) continue;
    double term = price[i], kept = 1 - discount[i] * 0.01;
    for (int k = 0; k < 8; ++k) sums[k] += term *= kept;
  }
#pragma unroll
  for (int k = 0; k < 8; ++k) {
    for (int step = 16; step > 0; step /= 2) sums[k] += __shfl_down_sync(~0u, sums[k], step);
    if (threadIdx.x % 32 == 0) atomicAdd(&totals[k], sums[k]);
  }
})") {
  const int n = race.size(1 << 25, 500);
  const auto price = random<double>(1, 100, n);
  const auto discount = random<std::int8_t>(0, 11, n);
  const auto day = random<short>(0, 10000, n);
  auto totals = zeros<double>(8);
  race.kernel(
      {race.size(1024, 1), 256}, {n},
      [](auto totals, auto price, auto discount, auto day) {
        std::array<Var<double>, 8> sums;
        for (auto i : grid_stride(price.size())) {
          if_(day[i] > 9000, [] { continue_(); });
          auto term = price[i];
          auto kept = 1 - discount[i] * 0.01;
          for (auto& sum : sums) sum += term *= kept;
        }
        for (std::size_t k = 0; k < sums.size(); ++k) {
          auto total = warp_reduce(sums[k]);
          if_(lane_id() == 0, [&] { atomic_add(totals[k], total); });
        }
      },
      totals, price, discount, day);
}

TWIN(interpreter, "a bytecode interpreter", R"(
__global__ void twin(long long* __restrict__ out, const unsigned char* __restrict__ code, const long long* __restrict__ in, int n, int length) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned long long a = in[i], b = i;
  for (int at = 0; at < length; ++at) {
    switch (code[at]) {
      case 0: a += b; break;
      case 1: a ^= b >> 7; break;
      case 2: case 3: b = b * 5 + 1; break;
      case 4: a = a << 13 | a >> 51; break;
      case 5: b -= a; break;
      case 6: a = min(a, b) * 3; break;
      case 7: if (a % 1024 == 0) goto done; break;
      case 8: b += __popcll(a); break;
      case 9: a = __umul64hi(a, b) + a; break;
      default: a = ~a;
    }
  }
done:
  out[i] = a + b;
})") {
  const int n = race.size(1 << 21, 500), length = 64;
  const auto code = random<u8>(0, 11, length);
  const auto in = random<Index>(-1e15, 1e15, n);
  auto out = zeros<Index>(n);
  race.kernel(
      cover(n, {.block = 256}), {n, length},
      [](auto out, auto code, auto in) {
        auto i = global_id();
        return_if(i >= in.size());
        Var<u64> a = in[i], b = i;
        for (auto operation : code) {
          switch_(operation)
              .case_(0, [&] { a += b; })
              .case_(1, [&] { a ^= b >> 7; })
              .case_({2, 3}, [&] { b = b * 5 + 1; })
              .case_(4, [&] { a = a << 13 | a >> 51; })
              .case_(5, [&] { b -= a; })
              .case_(6, [&] { a = min(a, b) * 3; })
              .case_(7, [&] { if_(a % 1024 == 0, [] { break_(); }); })
              .case_(8, [&] { b += popc(a); })
              .case_(9, [&] { a = mulhi(a, b) + a; })
              .default_([&] { a = ~a; });
        }
        out[i] = a + b;
      },
      out, code, in);
}

}  // namespace
