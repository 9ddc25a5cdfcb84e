// The layers of a transformer, each as a tile kernel in its shortest form. They take any strides
// and alignment. layers_check.hpp launches them.
#pragma once

#include <cfloat>
#include <cmath>

#include <kiln/tile_kernel.hpp>

namespace example {

using namespace kiln;

template <int N>
using In = Span<const BFloat16, N>;
template <int N>
using Out = Span<BFloat16, N>;

inline constexpr float epsilon = 1e-5f;

/// The rows of both norms have exactly `width` elements, since `mean` counts any padding.
inline auto rms_norm(Index width, const KernelOptions& options = {}) {
  return tile_kernel(
      [=](Out<2> out, In<2> in, In<1> weights) {
        const auto row = block_idx().x;
        const auto x = cast<float>(load_tile(in[row], {0}, {width}));
        store_tile(out[row], {0},
                   x * rsqrt(mean(x * x) + epsilon) * load_tile(weights, {0}, {width}));
      },
      options);
}

inline auto layer_norm(Index width, const KernelOptions& options = {}) {
  return tile_kernel(
      [=](Out<2> out, In<2> in, In<1> weights, In<1> biases) {
        const auto row = block_idx().x;
        auto x = cast<float>(load_tile(in[row], {0}, {width}));
        x -= mean(x);
        x *= rsqrt(mean(x * x) + epsilon);
        store_tile(out[row], {0},
                   x * load_tile(weights, {0}, {width}) + load_tile(biases, {0}, {width}));
      },
      options);
}

/// A block goes through one row in parts, with a running maximum, so a row may be of any length.
inline auto cross_entropy(const KernelOptions& options = {}) {
  return tile_kernel(
      [](Span<float> losses, In<2> logits, Span<const int> labels) {
        const auto row = block_idx().x;
        Var<float> top = -FLT_MAX, total = 0;  // Finite, since a whole part may be masked.
        for (const auto first : range(0, logits.extent(1), 4096)) {
          const auto x = cast<float>(load_tile(logits[row], {first}, {4096}, -INFINITY));
          const auto next = max(top, max(x));
          total = total * exp(top - next) + sum(exp(x - next));
          top = next;
        }
        losses[row] = top + log(total) - logits(row, labels[row]);
      },
      options);
}

/// Turns each head of a token by that token's angles. The two halves of a head make the pairs.
inline auto rotary_embedding(Index heads, Index half, const KernelOptions& options = {}) {
  return tile_kernel(
      [=](Out<3> out, In<3> in, Span<const float, 2> cosines, Span<const float, 2> sines) {
        const auto token = block_idx().x;
        const auto c = load_tile(cosines[token], {0}, {half}),
                   s = load_tile(sines[token], {0}, {half});
        const auto x = load_tile(in[token], {0, 0}, {heads, half});
        const auto y = load_tile(in[token], {0, half}, {heads, half});
        store_tile(out[token], {0, 0}, x * c - y * s);
        store_tile(out[token], {0, half}, x * s + y * c);
      },
      options);
}

template <class T>
auto transposition(const KernelOptions& options = {}) {
  return tile_kernel(
      [](Span<T, 2> out, Span<const T, 2> in) {
        const auto i = block_idx().y * 64, j = block_idx().x * 64;
        store_tile(out, {j, i}, load_tile(in, {i, j}, {64, 64}).transpose());
      },
      options);
}

/// Weights of 8 bits, with a scale for each row, times a vector. A block takes four rows.
template <class Weight>
auto quantized_product(Index width, const KernelOptions& options = {}) {
  return tile_kernel(
      [=](Out<1> out, Span<const Weight, 2> weights, Span<const float> scales, In<1> x) {
        const auto first = block_idx().x * 4;
        const auto w = cast<float>(load_tile(weights, {first, 0}, {4, width}));
        store_tile(out, {first},
                   sum<1>(w * load_tile(x, {0}, {width})) * load_tile(scales, {first}, {4}));
      },
      options);
}

/// A block computes `rows` x `columns` of c.
inline auto matrix_product(int rows, int columns, const KernelOptions& options = {}) {
  return tile_kernel(
      [=](Out<2> c, In<2> a, In<2> b) {
        const auto i = block_idx().y * rows, j = block_idx().x * columns;
        auto sums = full_tile(0.0f, rows, columns);
        for (const auto k : range(0, a.extent(1), 64))
          mma(sums, load_tile(a, {i, k}, {rows, 64}), load_tile(b, {k, j}, {64, columns}));
        store_tile(c, {i, j}, sums);
      },
      options);
}

}  // namespace example
