// Twins from images and sound, in the narrow types.
#include "twin.hpp"

using namespace kiln;
using namespace twins;

namespace {

using Pixel = Vec<u8, 4>;

TWIN(bilinear, "bilinear sampling of four bytes", R"(
__global__ void twin(uchar4* __restrict__ out, const uchar4* __restrict__ in, float scale, int side, int source) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= side || y >= side) return;
  float u = x * scale, v = y * scale;
  int x0 = u, y0 = v, x1 = min(x0 + 1, source - 1), y1 = min(y0 + 1, source - 1);
  float s = u - x0, t = v - y0;
  uchar4 a = in[y0 * source + x0], b = in[y0 * source + x1], c = in[y1 * source + x0], d = in[y1 * source + x1];
  auto mix = [&](float a, float b, float c, float d) { return (unsigned char)((a * (1 - s) + b * s) * (1 - t) + (c * (1 - s) + d * s) * t); };
  out[y * side + x] = {mix(a.x, b.x, c.x, d.x), mix(a.y, b.y, c.y, d.y), mix(a.z, b.z, c.z, d.z), mix(a.w, b.w, c.w, d.w)};
})") {
  const int side = race.size(4096, 32), source = side * 3 / 4;
  const auto in = random<u32>(0, 4e9, source, source);
  auto out = zeros<Pixel>(side, side);
  const View<const Pixel, 2> pixels =
      view_of(reinterpret_cast<const Pixel*>(in.data()), {source, source});
  race.kernel(
      cover({side, side}, {.block = {32, 8}}), {side, source},
      [](auto out, auto in, auto scale) {
        auto x = global_id(0), y = global_id(1);
        return_if(x >= out.extent(1) || y >= out.extent(0));
        auto u = x * scale, v = y * scale;
        auto x0 = cast<int>(u), y0 = cast<int>(v);
        auto x1 = min(x0 + 1, in.extent(1) - 1), y1 = min(y0 + 1, in.extent(0) - 1);
        auto s = u - x0, t = v - y0;
        const auto at = [&](auto row, auto column) { return Var<Vec<float, 4>>(in(row, column)); };
        out(y, x) = Var<Pixel>((at(y0, x0) * (1 - s) + at(y0, x1) * s) * (1 - t) +
                               (at(y1, x0) * (1 - s) + at(y1, x1) * s) * t);
      },
      out, pixels, 0.75f);
}

TWIN(gray, "three channels to gray", R"(
__global__ void twin(unsigned char* __restrict__ gray, const unsigned char* __restrict__ rgb, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) gray[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
})") {
  const int n = race.size(1 << 25, 500);
  const auto rgb = random<u8>(0, 256, 3 * n);
  auto gray = zeros<u8>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto gray, auto rgb) {
        gray[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
      },
      gray, rgb);
}

TWIN(sobel, "Sobel edges in bytes", R"(
__global__ void twin(unsigned char* __restrict__ out, const unsigned char* __restrict__ in, int h, int w) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= w - 1 || y >= h - 1) return;
  auto at = [&](int dy, int dx) { return in[(y + dy) * w + x + dx]; };
  int across = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
  int down = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
  out[y * w + x] = min(abs(across) + abs(down), 255);
})") {
  const int h = race.size(4321, 40), w = race.size(7683, 40);
  const auto in = random<u8>(0, 50, h, w);
  auto out = zeros<u8>(h, w);
  race.parallel_for(
      {h, w}, {},
      [](auto y, auto x, auto out, auto in) {
        return_if(x < 1 || y < 1 || x >= in.extent(1) - 1 || y >= in.extent(0) - 1);
        const auto at = [&](int dy, int dx) { return in(y + dy, x + dx); };
        auto across = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
        auto down = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
        out(y, x) = min(abs(across) + abs(down), 255);
      },
      out, in);
}

TWIN(louder, "a grid-stride loop over short", R"(
__global__ void twin(short* __restrict__ y, const short* __restrict__ x, int n) {
  int stride = gridDim.x * blockDim.x;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) y[i] = x[i] + x[i];
})") {
  const int n = race.size(1 << 26, 500);
  const auto x = random<short>(-9000, 9000, n);
  auto y = zeros<short>(n);
  race.kernel(
      {race.size(1024, 1), 256}, {n},
      [](auto y, auto x) {
        for (auto i : grid_stride(x.size())) y[i] = x[i] + x[i];
      },
      y, x);
}

TWIN(threshold, "a grid-stride loop of one trip", R"(
__global__ void twin(signed char* __restrict__ y, const float* __restrict__ x, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = x[i] * 127;
})") {
  const int n = race.size(1 << 25, 500);
  const auto x = random<float>(-1, 1, n);
  auto y = zeros<std::int8_t>(n);
  race.kernel(
      cover(n, {.block = 256}), {n},
      [](auto y, auto x) {
        for (auto i : grid_stride(x.size())) y[i] = cast<std::int8_t>(x[i] * 127);
      },
      y, x);
}

TWIN(tones, "a histogram in shared memory", R"(
__global__ void twin(unsigned* bins, const unsigned char* __restrict__ pixels, int n) {
  __shared__ unsigned own[256];
  for (int k = threadIdx.x; k < 256; k += blockDim.x) own[k] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[pixels[i]], 1);
  __syncthreads();
  for (int k = threadIdx.x; k < 256; k += blockDim.x) atomicAdd(&bins[k], own[k]);
})") {
  const int n = race.size(1 << 25, 500);
  const auto pixels = random<u8>(0, 256, n);
  auto bins = zeros<u32>(256);
  race.kernel(
      {race.size(1024, 1), 256}, {n},
      [](auto bins, auto pixels) {
        auto own = shared<u32>(256);
        for (auto k : range(thread_idx().x, 256, block_dim().x)) own[k] = 0;
        syncthreads();
        for (auto i : grid_stride(pixels.size())) atomic_add(own[pixels[i]], 1);
        syncthreads();
        for (auto k : range(thread_idx().x, 256, block_dim().x)) atomic_add(bins[k], own[k]);
      },
      bins, pixels);
}

TWIN(dilate, "dilation of 16-bit pixels, clamped", R"(
__global__ void twin(unsigned short* __restrict__ out, const unsigned short* __restrict__ in, int h, int w) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= w || y >= h) return;
  int most = 0;
  for (int dy = -1; dy <= 1; ++dy)
    for (int dx = -1; dx <= 1; ++dx) most = max(most, in[min(max(y + dy, 0), h - 1) * w + min(max(x + dx, 0), w - 1)]);
  out[y * w + x] = most;
})") {
  const int h = race.size(4000, 40), w = race.size(6000, 40);
  const auto in = random<u16>(0, 65536, h, w);
  auto out = zeros<u16>(h, w);
  race.parallel_for(
      {h, w}, {},
      [](auto y, auto x, auto out, auto in) {
        Var<int> most = 0;
        for (auto dy : range(-1, 2)) {
          for (auto dx : range(-1, 2))
            most = max(most,
                       in(clamp(y + dy, 0, in.extent(0) - 1), clamp(x + dx, 0, in.extent(1) - 1)));
        }
        out(y, x) = most;
      },
      out, in);
}

TWIN(planes, "interleaving planes, by / and %", R"(
__global__ void twin(float* __restrict__ out, const float* __restrict__ in, int channels, int width, int height, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int c = i % channels, x = i / channels % width, y = i / channels / width;
  out[i] = in[(c * height + y) * width + x];
})") {
  const int width = race.size(3000, 20), height = race.size(2000, 10), n = 3 * width * height;
  const auto in = random<float>(0, 1, n);
  auto out = zeros<float>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto out, auto in, auto channels, auto width, auto height) {
        auto c = i % channels;
        auto x = i / channels % width;
        auto y = i / channels / width;
        out[i] = in[(c * height + y) * width + x];
      },
      out, in, 3, width, height);
}

TWIN(gamma, "gamma in BFloat16", R"(
#include <cuda_bf16.h>
__global__ void twin(__nv_bfloat16* __restrict__ out, const __nv_bfloat16* __restrict__ in, float power, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = powf(in[i] * in[i], power);
})") {
  const int n = race.size(1 << 25, 500);
  const auto in = random<BFloat16>(0.1, 1, n);
  auto out = zeros<BFloat16>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto out, auto in, auto power) {
        out[i] = cast<BFloat16>(pow(cast<float>(in[i] * in[i]), power));
      },
      out, in, 0.45f);
}

TWIN(mandelbrot, "the Mandelbrot set", R"(
__global__ void twin(short* __restrict__ out, int h, int w) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= w || y >= h) return;
  float cr = x * 0x1p-10f - 2, ci = y * 0x1p-10f - 1, zr = 0, zi = 0;
  int steps = 0;
  for (; steps < 100 && fmaf(zr, zr, zi * zi) < 4; ++steps) {
    float next = fmaf(zr, zr, fmaf(-zi, zi, cr));
    zi = fmaf(2 * zr, zi, ci);
    zr = next;
  }
  out[y * w + x] = steps;
})") {
  const int h = race.size(2048, 40), w = race.size(3072, 40);
  auto out = zeros<short>(h, w);
  race.parallel_for(
      {h, w}, {},
      [](auto y, auto x, auto out) {
        auto cr = x * 0x1p-10f - 2, ci = y * 0x1p-10f - 1;
        Var<float> zr = 0, zi = 0;
        Var<int> steps = 0;
        while_([&] { return steps < 100 && fma(zr, zr, zi * zi) < 4; },
               [&] {
                 auto next = fma(zr, zr, fma(-zi, zi, cr));
                 zi = fma(2 * zr, zi, ci);
                 zr = next;
                 ++steps;
               });
        out(y, x) = steps;
      },
      out);
}

}  // namespace
