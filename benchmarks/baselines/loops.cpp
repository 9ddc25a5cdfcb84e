#include <algorithm>
#include <cmath>
#include <numeric>

#include <kiln/core/os/threads.hpp>

#include "loops.hpp"

namespace loops {

void saxpy(float a, const float* __restrict x, float* __restrict y, Index n) {
#pragma omp parallel for
  for (Index i = 0; i < n; ++i) y[i] += a * x[i];
}

void stencil(float* __restrict out, const float* __restrict in, Index side) {
#pragma omp parallel for
  for (Index i = 1; i < side - 1; ++i) {
    for (Index k = i * side + 1; k < (i + 1) * side - 1; ++k)
      out[k] = (in[k - side] + in[k + side] + in[k - 1] + in[k + 1]) * 0.25F;
  }
}

void expression(float* __restrict z, const float* __restrict x, const float* __restrict y,
                Index n) {
#pragma omp parallel for
  for (Index i = 0; i < n; ++i) z[i] = 2 * x[i] * y[i] + std::sqrt(std::abs(x[i])) - y[i];
}

float sum(const float* x, Index n) {
  float total = 0;
#pragma omp parallel for reduction(+ : total)
  for (Index i = 0; i < n; ++i) total += x[i];
  return total;
}

float vector_sum(const float* x, Index n) {
  float total = 0;
#pragma omp parallel for simd reduction(+ : total)
  for (Index i = 0; i < n; ++i) total += x[i];
  return total;
}

void block_sums(float* sums, const float* x, Index n, Index block) {
#pragma omp parallel for
  for (Index k = 0; k < n / block; ++k)
    sums[k] = std::accumulate(x + k * block, x + (k + 1) * block, 0.0F);
}

void column_sums(float* __restrict sums, const float* __restrict x, Index side) {
  std::fill_n(sums, side, 0.0F);
#pragma omp parallel for reduction(+ : sums[ : side])
  for (Index i = 0; i < side; ++i) {
    for (Index j = 0; j < side; ++j) sums[j] += x[i * side + j];
  }
}

void mandelbrot(int* steps, Index side, int most_steps) {
  const float scale = 3 / static_cast<float>(side);
#pragma omp parallel for schedule(dynamic)
  for (Index i = 0; i < side; ++i) {
    for (Index j = 0; j < side; ++j) {
      const float a = static_cast<float>(j) * scale - 2, b = static_cast<float>(i) * scale - 1.5F;
      float x = 0, y = 0;
      int step = 0;
      for (; step < most_steps && x * x + y * y < 4; ++step) {
        const float next = x * x - y * y + a;
        y = 2 * x * y + b;
        x = next;
      }
      steps[i * side + j] = step;
    }
  }
}

void sort(float* x, Index n) {
  const Index parts = kiln::detail::usable_cores();
  const auto start = [&](Index part) { return x + n * std::min(part, parts) / parts; };
#pragma omp parallel for
  for (Index part = 0; part < parts; ++part) std::sort(start(part), start(part + 1));
  for (Index width = 1; width < parts; width *= 2) {
#pragma omp parallel for
    for (Index part = 0; part < parts; part += 2 * width)
      std::inplace_merge(start(part), start(part + width), start(part + 2 * width));
  }
}

void scan(float* __restrict to, const float* __restrict from, Index n) {
  std::partial_sum(from, from + n, to);
}

void matmul(float* __restrict c, const float* __restrict a, const float* __restrict b, Index side) {
  constexpr Index rows = 32, depth = 64, columns = 256;
#pragma omp parallel for
  for (Index top = 0; top < side; top += rows) {
    const Index bottom = std::min(top + rows, side);
    std::fill(c + top * side, c + bottom * side, 0.0F);
    for (Index left = 0; left < side; left += columns) {
      const Index right = std::min(left + columns, side);
      for (Index start = 0; start < side; start += depth) {
        for (Index i = top; i < bottom; ++i) {
          for (Index k = start; k < std::min(start + depth, side); ++k) {
            for (Index j = left; j < right; ++j)
              c[i * side + j] += a[i * side + k] * b[k * side + j];
          }
        }
      }
    }
  }
}

}  // namespace loops
