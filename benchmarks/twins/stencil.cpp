// Twins from grids and stencils.
#include "twin.hpp"

using namespace kiln;
using namespace twins;

namespace {

TWIN(jacobi, "5-point Jacobi", R"(
__global__ void twin(float* __restrict__ out, const float* __restrict__ in, int h, int w) {
  int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y, at = i * w + j;
  if (i > 0 && j > 0 && i < h - 1 && j < w - 1) out[at] = 0.25f * (in[at - w] + in[at + w] + in[at - 1] + in[at + 1]);
})") {
  const int h = race.size(5003, 40), w = race.size(4999, 40);
  const auto in = random<float>(0, 1, h, w);
  auto out = zeros<float>(h, w);
  race.parallel_for(
      {h, w}, {},
      [](auto i, auto j, auto out, auto in) {
        if_(i > 0 && j > 0 && i < in.extent(0) - 1 && j < in.extent(1) - 1, [&] {
          out(i, j) = 0.25f * (in(i - 1, j) + in(i + 1, j) + in(i, j - 1) + in(i, j + 1));
        });
      },
      out, in);
}

TWIN(heat, "7-point heat, double", R"(
__global__ void twin(double* __restrict__ out, const double* __restrict__ u, double rate, int nz, int ny, int nx) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
  if (x >= nx || y >= ny) return;
  int row = nx + 2, plane = row * (ny + 2), at = (z + 1) * plane + (y + 1) * row + x + 1;
  out[at] = u[at] + rate * (u[at - plane] + u[at + plane] + u[at - row] + u[at + row] + u[at - 1] + u[at + 1] - 6 * u[at]);
})") {
  const int n = race.size(254, 33);
  const auto u = random<double>(0, 1, n + 2, n + 2, n + 2);
  auto out = zeros<double>(n + 2, n + 2, n + 2);
  race.parallel_for(
      {n, n, n}, {},
      [](auto z, auto y, auto x, auto out, auto u, auto rate) {
        ++z, ++y, ++x;
        out(z, y, x) =
            u(z, y, x) + rate * (u(z - 1, y, x) + u(z + 1, y, x) + u(z, y - 1, x) + u(z, y + 1, x) +
                                 u(z, y, x - 1) + u(z, y, x + 1) - 6 * u(z, y, x));
      },
      out, u, 0.1);
}

constexpr int velocities[19][3] = {{0, 0, 0},  {1, 0, 0},   {-1, 0, 0},  {0, 1, 0},   {0, -1, 0},
                                   {0, 0, 1},  {0, 0, -1},  {1, 1, 0},   {-1, -1, 0}, {1, -1, 0},
                                   {-1, 1, 0}, {1, 0, 1},   {-1, 0, -1}, {1, 0, -1},  {-1, 0, 1},
                                   {0, 1, 1},  {0, -1, -1}, {0, 1, -1},  {0, -1, 1}};

TWIN(lattice, "lattice Boltzmann, D3Q19", R"(
__global__ void twin(float* __restrict__ out, const float* __restrict__ in, float omega, int nz, int ny, int nx) {
  constexpr int c[19][3] = {{0, 0, 0}, {1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1}, {1, 1, 0}, {-1, -1, 0}, {1, -1, 0},
                            {-1, 1, 0}, {1, 0, 1}, {-1, 0, -1}, {1, 0, -1}, {-1, 0, 1}, {0, 1, 1}, {0, -1, -1}, {0, 1, -1}, {0, -1, 1}};
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
  if (x >= nx || y >= ny) return;
  float f[19], rho = 0, ux = 0, uy = 0, uz = 0;
#pragma unroll
  for (int q = 0; q < 19; ++q) {
    f[q] = in[((q * nz + (z - c[q][2] + nz) % nz) * ny + (y - c[q][1] + ny) % ny) * nx + (x - c[q][0] + nx) % nx];
    rho += f[q], ux += c[q][0] * f[q], uy += c[q][1] * f[q], uz += c[q][2] * f[q];
  }
  ux /= rho, uy /= rho, uz /= rho;
#pragma unroll
  for (int q = 0; q < 19; ++q) {
    float cu = 3 * (c[q][0] * ux + c[q][1] * uy + c[q][2] * uz), weight = q == 0 ? 1 / 3.0f : q < 7 ? 1 / 18.0f : 1 / 36.0f;
    float rest = weight * rho * (1 + cu + 0.5f * cu * cu - 1.5f * (ux * ux + uy * uy + uz * uz));
    out[((q * nz + z) * ny + y) * nx + x] = f[q] + omega * (rest - f[q]);
  }
})") {
  const int n = race.size(160, 32);
  const auto in = random<float>(0.04, 0.06, 19, n, n, n);
  auto out = zeros<float>(19, n, n, n);
  race.parallel_for(
      {n, n, n}, {},
      [](auto z, auto y, auto x, auto out, auto in, auto omega) {
        const auto wrap = [&](auto at, int axis) {
          return (at + in.extent(axis)) % in.extent(axis);
        };
        std::array<Var<float>, 19> f;
        Var<float> rho, ux, uy, uz;
        for (std::size_t q = 0; q < 19; ++q) {
          const auto* c = velocities[q];
          f[q] = in(q, wrap(z - c[2], 1), wrap(y - c[1], 2), wrap(x - c[0], 3));
          rho += f[q], ux += c[0] * f[q], uy += c[1] * f[q], uz += c[2] * f[q];
        }
        ux /= rho, uy /= rho, uz /= rho;
        for (std::size_t q = 0; q < 19; ++q) {
          const auto* c = velocities[q];
          auto cu = 3 * (c[0] * ux + c[1] * uy + c[2] * uz);
          const float weight = q == 0 ? 1 / 3.0f : q < 7 ? 1 / 18.0f : 1 / 36.0f;
          auto rest =
              weight * rho * (1 + cu + 0.5f * cu * cu - 1.5f * (ux * ux + uy * uy + uz * uz));
          out(q, z, y, x) = f[q] + omega * (rest - f[q]);
        }
      },
      out, in, 1.2f);
}

TWIN(filter, "a filter with constant taps", R"(
__constant__ float taps[9] = {1, 8, 28, 56, 70, 56, 28, 8, 1};
__global__ void twin(float* __restrict__ out, const float* __restrict__ in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int k = 0; k < 9; ++k) sum += taps[k] * in[i + k];
  out[i] = sum;
})") {
  const int n = race.size(1 << 25, 500);
  const auto in = random<float>(0, 1, n + 8);
  auto out = zeros<float>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto out, auto in) {
        Var<float> sum = 0;
        for (auto [k, tap] :
             enumerate(constant(std::array<float, 9>{1, 8, 28, 56, 70, 56, 28, 8, 1})))
          sum += tap * in[i + k];
        out[i] = sum;
      },
      out, in);
}

TWIN(life, "the game of life on a torus, in bool", R"(
__global__ void twin(bool* __restrict__ next, const bool* __restrict__ now, int h, int w) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= w || y >= h) return;
  int count = 0;
  for (int dy = -1; dy <= 1; ++dy)
    for (int dx = -1; dx <= 1; ++dx) count += now[(y + dy + h) % h * w + (x + dx + w) % w];
  next[y * w + x] = count == 3 || (count == 4 && now[y * w + x]);
})") {
  const int h = race.size(4000, 40), w = race.size(4100, 40);
  auto cells = empty<bool>(h, w), next = zeros<bool>(h, w);
  copy(view_of(reinterpret_cast<u8*>(cells.data()), {h, w}), random<u8>(0, 2, h, w));
  race.parallel_for(
      {h, w}, {},
      [](auto y, auto x, auto next, auto now) {
        auto h = now.extent(0), w = now.extent(1);
        Var<int> count = 0;
        for (int dy = -1; dy <= 1; ++dy) {
          for (int dx = -1; dx <= 1; ++dx) count += now((y + dy + h) % h, (x + dx + w) % w);
        }
        next(y, x) = count == 3 || (count == 4 && now(y, x));
      },
      next, std::as_const(cells));
}

TWIN(tridiagonal, "tridiagonal systems, in a local array", R"(
__global__ void twin(float* x, int rows, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j >= n) return;
  float upper[64];
  upper[0] = 0.25f;
  for (int k = 1; k < rows; ++k) {
    upper[k] = 1 / (4 - upper[k - 1]);
    x[k * n + j] = (x[k * n + j] - x[(k - 1) * n + j]) * upper[k];
  }
  for (int k = rows - 2; k >= 0; --k) x[k * n + j] -= upper[k] * x[(k + 1) * n + j];
})") {
  const int rows = 50, n = race.size(1 << 19, 100);
  auto x = random<float>(0, 1, rows, n);
  race.kernel(
      cover(n, {.block = 128}), {rows, n},
      [](auto x) {
        auto j = global_id();
        return_if(j >= x.extent(1));
        auto upper = local<float>(64);
        upper[0] = 0.25f;
        for (auto k : range(1, x.extent(0))) {
          upper[k] = 1 / (4 - upper[k - 1]);
          x(k, j) = (x(k, j) - x(k - 1, j)) * upper[k];
        }
        for (auto k : range(x.extent(0) - 2, -1, -1)) x(k, j) -= upper[k] * x(k + 1, j);
      },
      x);
}

TWIN(stream, "a triad of vectors, with streaming hints", R"(
__global__ void twin(float4* __restrict__ a, const float4* __restrict__ b, const float4* __restrict__ c, float s, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 u = __ldcs(&b[i]), v = __ldcs(&c[i]);
  __stcs(&a[i], {u.x + s * v.x, u.y + s * v.y, u.z + s * v.z, u.w + s * v.w});
})") {
  const int n = race.size(1 << 23, 500);
  const auto b = random<float>(0, 1, 4 * n), c = random<float>(0, 1, 4 * n);
  auto a = zeros<float>(4 * n);
  race.kernel(
      cover(n, {.block = 256}), {n},
      [](auto a, auto b, auto c, auto s) {
        using Float4 = Vec<float, 4>;
        auto i = global_id();
        return_if(i >= a.size() / 4);
        stcs(as<Float4>(a)[i], ldcs(as<const Float4>(b)[i]) + s * ldcs(as<const Float4>(c)[i]));
      },
      a, b, c, 3.0f);
}

TWIN(tiles, "a tiled product, with unroll", R"(
__global__ void twin(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int n) {
  __shared__ float left[16][16], right[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int first = 0; first < n; first += 16) {
    left[y][x] = a[row * n + first + x];
    right[y][x] = b[(first + y) * n + column];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
})") {
  const int n = race.size(1024, 32);
  const auto a = random<float>(0, 1, n, n), b = random<float>(0, 1, n, n);
  auto c = zeros<float>(n, n);
  race.kernel(
      {{n / 16, n / 16}, {16, 16}}, {n},
      [](auto c, auto a, auto b) {
        auto left = shared<float>(16, 16), right = shared<float>(16, 16);
        auto x = thread_idx().x, y = thread_idx().y;
        auto row = global_id(1), column = global_id(0);
        Var<float> sum = 0;
        for (auto first : range(0, a.extent(1), 16)) {
          left(y, x) = a(row, first + x);
          right(y, x) = b(first + y, column);
          syncthreads();
          for (auto k : range(16).unroll()) sum += left(y, k) * right(k, x);
          syncthreads();
        }
        c(row, column) = sum;
      },
      c, a, b);
}

TWIN(flat, "a periodic stencil on a flat index", R"(
__global__ void twin(float* __restrict__ out, const float* __restrict__ in, int nx, int ny, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int z = i / (nx * ny), rest = i - z * nx * ny, y = rest / nx, x = rest - y * nx;
  out[i] = in[(z * ny + (y + ny - 1) % ny) * nx + x] + in[(z * ny + y) * nx + (x + 1) % nx];
})") {
  const int nx = race.size(300, 5), ny = race.size(250, 4), n = nx * ny * race.size(200, 3);
  const auto in = random<float>(0, 1, n);
  auto out = zeros<float>(n);
  race.kernel(
      cover(n, {.block = 256}), {n},
      [](auto out, auto in, auto nx, auto ny) {
        auto i = global_id();
        return_if(i >= out.size());
        auto z = i / (nx * ny);
        auto rest = i - z * nx * ny;
        auto y = rest / nx;
        auto x = rest - y * nx;
        out[i] = in[(z * ny + (y + ny - 1) % ny) * nx + x] + in[(z * ny + y) * nx + (x + 1) % nx];
      },
      out, in, nx, ny);
}

TWIN(flip, "a transpose with no tiles", R"(
__global__ void twin(double* __restrict__ out, const double* __restrict__ in, int h, int w) {
  int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < h && j < w) out[i * w + j] = in[j * h + i];
})") {
  const int h = race.size(4000, 40), w = race.size(3000, 40);
  const auto in = random<double>(0, 1, w, h);
  auto out = zeros<double>(h, w);
  race.parallel_for(
      {h, w}, {}, [](auto i, auto j, auto out, auto in) { out(i, j) = in(j, i); }, out, in);
}

TWIN(matrix, "a matrix product with no tiles", R"(
__global__ void twin(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int h, int w, int depth) {
  int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i >= h || j >= w) return;
  float sum = 0;
  for (int k = 0; k < depth; ++k) sum += a[i * depth + k] * b[k * w + j];
  c[i * w + j] = sum;
})") {
  const int h = race.size(2000, 40), w = race.size(1500, 40), depth = 70;
  const auto a = random<float>(0, 1, h, depth), b = random<float>(0, 1, depth, w);
  auto c = zeros<float>(h, w);
  race.parallel_for(
      {h, w}, {depth},
      [](auto i, auto j, auto c, auto a, auto b) {
        Var<float> sum = 0;
        for (auto k : range(a.extent(1))) sum += a(i, k) * b(k, j);
        c(i, j) = sum;
      },
      c, a, b);
}

}  // namespace
