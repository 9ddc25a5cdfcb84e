// Twins from Monte Carlo methods.
#include "twin.hpp"

using namespace kiln;
using namespace twins;

namespace {

Var<u32> advance(Var<u32>& state) {
  state ^= state << 13;
  state ^= state >> 17;
  return state ^= state << 5;
}

Var<float> uniform(Var<u32>& state) { return (advance(state) >> 8) * 0x1p-24f; }

const std::string generator = R"(
__device__ unsigned advance(unsigned& state) {
  state ^= state << 13;
  state ^= state >> 17;
  return state ^= state << 5;
}
__device__ float uniform(unsigned& state) { return (advance(state) >> 8) * 0x1p-24f; })";

TWIN(darts, "darts at a circle", generator + R"(
__global__ void twin(unsigned long long* hits, const unsigned* __restrict__ seeds, int throws) {
  unsigned state = seeds[blockIdx.x * blockDim.x + threadIdx.x];
  int count = 0;
  for (int k = 0; k < throws; ++k) {
    float x = uniform(state), y = uniform(state);
    count += fmaf(x, x, y * y) < 1;
  }
  for (int step = 16; step > 0; step /= 2) count += __shfl_down_sync(~0u, count, step);
  if (threadIdx.x % 32 == 0) atomicAdd(hits, count);
})") {
  const int n = race.size(1 << 20, 256);
  const auto seeds = random<u32>(1, 4e9, n);
  auto hits = zeros<u64>();
  race.kernel(
      {n / 256, 256}, {},
      [](auto hits, auto seeds, auto throws) {
        auto state = seeds[global_id()];
        Var<int> count = 0;
        for ([[maybe_unused]] auto k : range(throws)) {
          auto x = uniform(state), y = uniform(state);
          count += fma(x, x, y * y) < 1;
        }
        count = warp_reduce(count);
        if_(lane_id() == 0, [&] { atomic_add(hits(), count); });
      },
      hits, seeds, 100);
}

TWIN(options, "Black-Scholes", R"(
__global__ void twin(float* __restrict__ calls, const float* __restrict__ spot, const float* __restrict__ years, float rate, float sigma, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float spread = sigma * sqrtf(years[i]), d = (logf(spot[i]) + (rate + sigma * sigma / 2) * years[i]) / spread;
  calls[i] = spot[i] * normcdff(d) - expf(-rate * years[i]) * normcdff(d - spread);
})") {
  const int n = race.size(1 << 24, 500);
  const auto spot = random<float>(0.5, 2, n), years = random<float>(0.1, 5, n);
  auto calls = zeros<float>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto calls, auto spot, auto years, auto rate, auto sigma) {
        auto spread = sigma * sqrt(years[i]);
        auto d = (log(spot[i]) + (rate + sigma * sigma / 2) * years[i]) / spread;
        calls[i] = spot[i] * normcdf(d) - exp(-rate * years[i]) * normcdf(d - spread);
      },
      calls, spot, years, 0.02f, 0.3f);
}

TWIN(normals, "normal numbers, double", generator + R"(
__global__ void twin(double* __restrict__ out, const unsigned* __restrict__ seeds, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned state = seeds[i];
  double radius = sqrt(-2 * log(advance(state) * 0x1p-32));
  out[i] = radius * cospi(advance(state) * 0x1p-31);
})") {
  const int n = race.size(1 << 24, 500);
  const auto seeds = random<u32>(1, 4e9, n);
  auto out = zeros<double>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto out, auto seeds) {
        auto state = seeds[i];
        auto radius = sqrt(-2 * log(advance(state) * 0x1p-32));
        out[i] = radius * cospi(advance(state) * 0x1p-31);
      },
      out, seeds);
}

TWIN(walk, "a random walk, with a device function", generator + R"(
__device__ __noinline__ int steps_to_leave(unsigned state, int radius) {
  int x = 0, y = 0;
  for (int steps = 0; steps < 1000; ++steps) {
    switch (advance(state) >> 30) {
      case 0: ++x; break;
      case 1: --x; break;
      case 2: ++y; break;
      default: --y;
    }
    if (abs(x) + abs(y) >= radius) return steps;
  }
  return -1;
}
__global__ void twin(short* __restrict__ out, const unsigned* __restrict__ seeds, int radius, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = steps_to_leave(seeds[i], radius);
})") {
  const int n = race.size(1 << 20, 500);
  const auto seeds = random<u32>(1, 4e9, n);
  auto out = zeros<short>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto out, auto seeds, auto radius) {
        const auto steps_to_leave = device_function(
            [](Var<u32> state, Var<int> radius) -> Var<int> {
              Var<int> x = 0, y = 0;
              for (auto steps : range(1000)) {
                switch_(advance(state) >> 30)
                    .case_(0, [&] { ++x; })
                    .case_(1, [&] { --x; })
                    .case_(2, [&] { ++y; })
                    .default_([&] { --y; });
                if_(abs(x) + abs(y) >= radius, [&] { return_(steps); });
              }
              return -1;
            },
            {.inlining = Inlining::never});
        out[i] = steps_to_leave(seeds[i], radius);
      },
      out, seeds, 8);
}

TWIN(rays, "soft shadows of spheres", generator + R"(
__global__ void twin(float* __restrict__ image, const float4* __restrict__ spheres, int h, int w, int count) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= w || y >= h) return;
  unsigned state = (y * w + x + 1) * 2654435761u;
  float light = 0;
  for (int sample = 0; sample < 4; ++sample) {
    float dx = uniform(state) - 0.5f, dy = uniform(state) - 0.5f, dz = sqrtf(1 - dx * dx - dy * dy), passed = 1;
    for (int k = 0; k < count; ++k) {
      float4 s = spheres[k];
      float ox = s.x - float(x) / w, oy = s.y - float(y) / h, along = ox * dx + oy * dy + s.z * dz;
      float inside = 0.05f * s.w - (ox * ox + oy * oy + s.z * s.z - along * along);
      if (inside > 0) passed *= expf(-20 * inside);
    }
    light += passed;
  }
  image[y * w + x] = light / 4;
})") {
  const int h = race.size(1080, 40), w = race.size(1920, 40), count = 20;
  const auto numbers = random<float>(0, 1, 4 * count);
  const View<const Vec<float, 4>> spheres =
      view_of(reinterpret_cast<const Vec<float, 4>*>(numbers.data()), {count});
  auto image = zeros<float>(h, w);
  race.parallel_for(
      {h, w}, {count},
      [](auto y, auto x, auto image, auto spheres) {
        auto state = cast<u32>(y * image.extent(1) + x + 1) * 2654435761U;
        Var<float> light = 0;
        for ([[maybe_unused]] auto sample : range(4)) {
          auto dx = uniform(state) - 0.5f, dy = uniform(state) - 0.5f;
          auto dz = sqrt(1 - dx * dx - dy * dy);
          Var<float> passed = 1;
          for (auto s : spheres) {
            auto ox = s.x - cast<float>(x) / image.extent(1),
                 oy = s.y - cast<float>(y) / image.extent(0);
            auto along = ox * dx + oy * dy + s.z * dz;
            auto inside = 0.05f * s.w - (ox * ox + oy * oy + s.z * s.z - along * along);
            if_(inside > 0, [&] { passed *= exp(-20 * inside); });
          }
          light += passed;
        }
        image(y, x) = light / 4;
      },
      image, spheres);
}

TWIN(spins, "Metropolis steps, on a lattice of bytes", generator + R"(
__global__ void twin(signed char* __restrict__ next, const signed char* __restrict__ spins, float beta, int h, int w) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, at = y * w + x;
  if (x >= w || y >= h) return;
  int around = spins[x > 0 ? at - 1 : at + w - 1] + spins[x < w - 1 ? at + 1 : at - w + 1] +
               spins[(y > 0 ? y - 1 : h - 1) * w + x] + spins[(y < h - 1 ? y + 1 : 0) * w + x];
  unsigned state = (at + 1) * 2654435761u;
  next[at] = uniform(state) < __expf(-beta * (spins[at] * around)) ? -spins[at] : spins[at];
})") {
  const int h = race.size(4096, 40), w = race.size(4096, 40);
  const auto spins = random<std::int8_t>(-1.99, 1.99, h, w);
  auto next = zeros<std::int8_t>(h, w);
  race.parallel_for(
      {h, w}, {},
      [](auto y, auto x, auto next, auto spins, auto beta) {
        auto h = spins.extent(0), w = spins.extent(1);
        auto around = spins(y, select(x > 0, x - 1, w - 1)) +
                      spins(y, select(x < w - 1, x + 1, 0)) +
                      spins(select(y > 0, y - 1, h - 1), x) + spins(select(y < h - 1, y + 1, 0), x);
        auto state = cast<u32>(y * w + x + 1) * 2654435761U;
        next(y, x) = select(uniform(state) < fast::exp(-beta * (spins(y, x) * around)),
                            -spins(y, x), spins(y, x));
      },
      next, spins, 0.8f);
}

TWIN(tally, "binning doubles, with inline PTX", R"(
__global__ void twin(unsigned* bins, const double* __restrict__ samples, double scale, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned bin = samples[i] * scale;
  asm("brev.b32 %0, %1;" : "=r"(bin) : "r"(bin));
  atomicAdd(&bins[bin >> 16], 1);
})") {
  const int n = race.size(1 << 24, 500);
  const auto samples = random<double>(0, 1, n);
  auto bins = zeros<u32>(1 << 16);
  race.kernel(
      cover(n, {.block = 256}), {n},
      [](auto bins, auto samples, auto scale) {
        auto i = global_id();
        return_if(i >= samples.size());
        auto bin = inline_ptx<u32>({.code = "brev.b32 %0, %1;", .cpu = "$0 << 16", .pure = true},
                                   cast<u32>(samples[i] * scale));
        atomic_add(bins[bin >> 16], 1);
      },
      bins, samples, 65536.0);
}

}  // namespace
