// Twins from particle simulations.
#include <kiln/complex.hpp>

#include "twin.hpp"

using namespace kiln;
using namespace twins;

struct Particle {
  float x, y, z, vx, vy, vz;
  int bounces;
};
KILN_STRUCT(Particle, x, y, z, vx, vy, vz, bounces);

struct Box {
  float side, gravity, step;
};
KILN_STRUCT(Box, side, gravity, step);

namespace {

using Float4 = Vec<float, 4>;

Array<Float4> random_points(double side, int count) {
  auto points = empty<Float4>(count);
  copy(view_of(reinterpret_cast<float*>(points.data()), {4 * count}),
       random<float>(0, side, 4 * count));
  return points;
}

TWIN(bodies, "n bodies, in dynamic shared tiles", R"(
__global__ void twin(float4* __restrict__ forces, const float4* __restrict__ bodies, int n) {
  extern __shared__ float4 tile[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 own = bodies[i], sum = {};
  for (int first = 0; first < n; first += blockDim.x) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
    for (int k = 0; k < blockDim.x; ++k) {
      float dx = tile[k].x - own.x, dy = tile[k].y - own.y, dz = tile[k].z - own.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), pull = tile[k].w * inverse * inverse * inverse;
      sum.x += dx * pull, sum.y += dy * pull, sum.z += dz * pull;
    }
    __syncthreads();
  }
  forces[i] = sum;
})") {
  const int n = race.size(33792, 128);
  const auto bodies = random_points(1, n);
  auto forces = zeros<Float4>(n);
  race.kernel(
      {n / 128, 128, 128 * sizeof(Float4)}, {n},
      [](auto forces, auto bodies) {
        auto tile = dynamic_shared<Float4>();
        auto own = bodies[global_id()];
        Var<Float4> sum;
        for (auto first : range(0, bodies.size(), block_dim().x)) {
          tile[thread_idx().x] = bodies[first + thread_idx().x];
          syncthreads();
          for (auto other : tile) {
            auto d = other - own;
            auto inverse = rsqrt(d.x * d.x + d.y * d.y + d.z * d.z + 0.01f);
            auto pull = other.w * inverse * inverse * inverse;
            sum.x += d.x * pull, sum.y += d.y * pull, sum.z += d.z * pull;
          }
          syncthreads();
        }
        forces[global_id()] = sum;
      },
      forces, bodies);
}

TWIN(bounce, "moving an array of structs", R"(
struct Particle { float x, y, z, vx, vy, vz; int bounces; };
struct Box { float side, gravity, step; };
__global__ void twin(Particle* particles, Box box, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Particle p = particles[i];
  p.vz -= box.gravity * box.step;
  p.x += p.vx * box.step, p.y += p.vy * box.step, p.z += p.vz * box.step;
  if (p.z < 0 || p.z > box.side) p.vz = -p.vz, ++p.bounces;
  particles[i] = p;
})") {
  const int n = race.size(1 << 22, 500);
  auto particles = empty<Particle>(n);
  copy(view_of(reinterpret_cast<float*>(particles.data()), {7 * n}), random<float>(0, 1, 7 * n));
  race.parallel_for(
      {n}, {},
      [](auto i, auto particles, auto box) {
        auto p = particles[i];
        p.vz -= box.gravity * box.step;
        p.x += p.vx * box.step, p.y += p.vy * box.step, p.z += p.vz * box.step;
        if_(p.z < 0 || p.z > box.side, [&] { p.vz = -p.vz, ++p.bounces; });
        particles[i] = p;
      },
      particles, Box{0.9f, 8, 0.125f});
}

TWIN(kick, "moving a struct of arrays, double", R"(
__global__ void twin(double* __restrict__ x, double* __restrict__ v, const float* __restrict__ force, double step, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  v[i] += force[i] * step;
  x[i] += v[i] * step;
})") {
  const int n = race.size(1 << 24, 500);
  auto x = random<double>(0, 1, n), v = random<double>(0, 1, n);
  const auto force = random<float>(0, 1, n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto x, auto v, auto force, auto step) {
        v[i] += force[i] * step;
        x[i] += v[i] * step;
      },
      x, v, force, 0.01);
}

TWIN(density, "density from neighbouring cells", R"(
__global__ void twin(float* __restrict__ density, const float4* __restrict__ points, const int* __restrict__ starts, int side, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 p = points[i];
  int cx = floorf(p.x), cy = floorf(p.y);
  float sum = 0;
  for (int y = max(cy - 1, 0); y < min(cy + 2, side); ++y)
    for (int x = max(cx - 1, 0); x < min(cx + 2, side); ++x)
      for (int k = starts[y * side + x]; k < starts[y * side + x + 1]; ++k) {
        float4 q = points[k];
        float dx = q.x - p.x, dy = q.y - p.y;
        sum += q.w / (1 + sqrtf(dx * dx + dy * dy));
      }
  density[i] = sum;
})") {
  const int side = race.size(256, 8);
  const Csr cells(side * side, 6, 100);
  const int n = static_cast<int>(cells.columns.size());
  const auto points = random_points(side - 0.5, n);
  auto density = zeros<float>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto density, auto points, auto starts, auto side) {
        auto p = points[i];
        auto cx = cast<int>(floor(p.x)), cy = cast<int>(floor(p.y));
        Var<float> sum = 0;
        for (auto y : range(max(cy - 1, 0), min(cy + 2, side))) {
          for (auto x : range(max(cx - 1, 0), min(cx + 2, side))) {
            for (auto k : range(starts[y * side + x], starts[y * side + x + 1])) {
              auto q = points[k];
              auto d = q - p;
              sum += q.w / (1 + sqrt(d.x * d.x + d.y * d.y));
            }
          }
        }
        density[i] = sum;
      },
      density, points, cells.starts, side);
}

TWIN(deposit, "depositing charge on a grid", R"(
__global__ void twin(float* grid, const float4* __restrict__ points, int n, int side) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 p = points[i];
  int x = p.x, y = p.y, z = p.z;
  float fx = p.x - x, fy = p.y - y, fz = p.z - z;
  for (int a = 0; a < 2; ++a)
    for (int b = 0; b < 2; ++b)
      for (int c = 0; c < 2; ++c)
        atomicAdd(&grid[((z + a) * side + y + b) * side + x + c], (a ? fz : 1 - fz) * (b ? fy : 1 - fy) * (c ? fx : 1 - fx) * p.w);
})") {
  const int n = race.size(1 << 21, 500), side = race.size(100, 8);
  const auto points = random_points(side - 1.5, n);
  auto grid = zeros<float>(side, side, side);
  race.parallel_for(
      {n}, {side},
      [](auto i, auto grid, auto points) {
        auto p = points[i];
        auto x = cast<int>(p.x), y = cast<int>(p.y), z = cast<int>(p.z);
        auto fx = p.x - x, fy = p.y - y, fz = p.z - z;
        for (auto a : range(2)) {
          for (auto b : range(2)) {
            for (auto c : range(2)) {
              atomic_add(grid(z + a, y + b, x + c), select(a, fz, 1 - fz) * select(b, fy, 1 - fy) *
                                                        select(c, fx, 1 - fx) * p.w);
            }
          }
        }
      },
      grid, points);
}

TWIN(energy, "kinetic energy, with block_reduce", R"(
__global__ void twin(float* __restrict__ parts, const float4* __restrict__ velocities, int n) {
  __shared__ float totals[32];
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  float sum = 0;
  if (i < n) {
    float4 v = velocities[i];
    sum = v.w * (v.x * v.x + v.y * v.y + v.z * v.z);
  }
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (lane == 0) totals[warp] = sum;
  __syncthreads();
  if (warp != 0) return;
  sum = lane < blockDim.x / 32 ? totals[lane] : 0;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (lane == 0) parts[blockIdx.x] = sum;
})") {
  const int n = race.size(1 << 23, 512);
  const auto velocities = random_points(1, n);
  auto parts = zeros<float>(n / 256);
  race.kernel(
      {n / 256, 256}, {n},
      [](auto parts, auto velocities) {
        auto i = global_id();
        Var<float> own = 0;
        if_(i < velocities.size(), [&] {
          auto v = velocities[i];
          own = v.w * (v.x * v.x + v.y * v.y + v.z * v.z);
        });
        auto sum = block_reduce(own);
        if_(thread_idx().x == 0, [&] { parts[block_idx().x] = sum; });
      },
      parts, velocities);
}

TWIN(weights, "normalising weights, a row to a block", R"(
__device__ float block_sum(float sum) {
  __shared__ float totals[32], result;
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (lane == 0) totals[warp] = sum;
  __syncthreads();
  if (warp == 0) {
    sum = lane < blockDim.x / 32 ? totals[lane] : 0;
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (lane == 0) result = sum;
  }
  __syncthreads();
  return result;
}
__global__ void twin(float* __restrict__ out, const float* __restrict__ in, int width) {
  const float* row = in + blockIdx.x * width;
  float sum = 0;
  for (int k = threadIdx.x; k < width; k += blockDim.x) sum += row[k];
  sum = 1 / block_sum(sum);
  for (int k = threadIdx.x; k < width; k += blockDim.x) out[blockIdx.x * width + k] = row[k] * sum;
})") {
  const int rows = race.size(1 << 15, 2), width = 777;
  const auto in = random<float>(0, 1, rows, width);
  auto out = zeros<float>(rows, width);
  race.kernel(
      {rows, 256}, {width},
      [](auto out, auto in) {
        auto row = block_idx().x;
        Var<float> sum = 0;
        for (auto k : range(thread_idx().x, in.extent(1), block_dim().x)) sum += in(row, k);
        sum = 1 / block_reduce(sum);
        for (auto k : range(thread_idx().x, in.extent(1), block_dim().x))
          out(row, k) = in(row, k) * sum;
      },
      out, in);
}

TWIN(scatter, "a structure factor, in complex numbers", R"(
__global__ void twin(float2* __restrict__ factors, const float* __restrict__ places, int n, int atoms) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float2 sum = {};
  for (int k = 0; k < atoms; ++k) {
    float sine, cosine;
    sincosf(i * 0x1p-16f * places[k], &sine, &cosine);
    sum.x += cosine, sum.y += sine;
  }
  factors[i] = {sum.x * sum.x - sum.y * sum.y, 2 * sum.x * sum.y};
})") {
  const int n = race.size(1 << 20, 100), atoms = 100;
  const auto places = random<float>(0, 3, atoms);
  auto factors = zeros<std::complex<float>>(n);
  race.parallel_for(
      {n}, {atoms},
      [](auto i, auto factors, auto places) {
        Var<std::complex<float>> sum;
        for (auto place : places) sum += polar(1.0f, i * 0x1p-16f * place);
        factors[i] = sum * sum;
      },
      factors, places);
}

}  // namespace
