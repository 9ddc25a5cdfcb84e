// Random inputs for the kernels of layers.hpp and softmax.hpp, their launches, and the same sums on
// the host in double.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <vector>

#include <kiln/fp8.hpp>
#include <kiln/random.hpp>

#include "attention.hpp"
#include "attention_check.hpp"
#include "layers.hpp"
#include "softmax.hpp"

namespace example {

struct Layer {
  std::function<void()> run;
  /// After a run: the largest error in some rows, as a multiple of what rounding explains.
  std::function<double()> error;
  double bytes = 0, operations = 0;
};

/// Uniform from -`scale` to `scale`. The array lives as long as any copy of the pointer.
template <class T, class... Extents>
auto random_values(float scale, Extents... extents) {
  static int seed = 0;
  const auto array = std::make_shared<Array<T, sizeof...(Extents)>>(empty<T>(extents...));
  const auto draw = [](auto i, auto out, auto key, auto most) {
    auto generator = philox(key, i);
    out[i] = cast<T>(most * (2 * random_uniform<float>(generator) - 1));
  };
  parallel_for(array->size(), draw, array->reshape(array->size()), ++seed, scale);
  return array;
}

/// An output whose elements show if nothing writes them.
template <class T, class... Extents>
auto poisoned(Extents... extents) {
  return std::make_shared<Array<T, sizeof...(Extents)>>(full(T(NAN), extents...));
}

using Doubles = std::vector<double>;

Doubles doubles(const auto& array) {
  Doubles all;
  for (const auto value : to_host(array)) all.push_back(static_cast<double>(value));
  return all;
}

/// Over the first, a middle and the last of the rows.
template <class T, int N>
double row_error(const Array<T, N>& out, const std::function<Doubles(Index row)>& expected) {
  const double rounding = sizeof(T) == 2 ? 0x1p-8 : 1e-5;
  double worst = 0;
  for (const Index row : {Index{0}, out.extent(0) / 2, out.extent(0) - 1}) {
    const Doubles actual = doubles(out[row]), wanted = expected(row);
    const double largest =
        std::abs(std::ranges::max(wanted, {}, [](double x) { return std::abs(x); }));
    for (std::size_t k = 0; k < wanted.size(); ++k)
      worst =
          maximum(worst, std::abs(actual[k] - wanted[k]) / (rounding * largest + 1e-6 * (N == 1)));
  }
  return worst;
}

inline double total_of(const Doubles& values, const auto& term) {
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus<>{}, term);
}

template <class T>
Layer softmax_layer(Index rows, Index width, const KernelOptions& options = {}) {
  const auto in = random_values<T>(4, rows, width), out = poisoned<T>(rows, width);
  const auto expected = [=](Index row) {
    Doubles x = doubles((*in)[row]);
    const double total = total_of(x, [](double each) { return std::exp(each); });
    for (double& each : x) each = std::exp(each) / total;
    return x;
  };
  return {[=, kernel = softmax<T>(width, options)] { kernel(rows, *out, *in); },
          [=] { return row_error(*out, expected); },
          2.0 * sizeof(T) * static_cast<double>(in->size())};
}

/// A layer norm if it `is_centred`, and else an RMSNorm.
inline Layer norm_layer(bool is_centred, Index rows, Index width,
                        const KernelOptions& options = {}) {
  const auto in = random_values<BFloat16>(1, rows, width), out = poisoned<BFloat16>(rows, width);
  const auto weights = random_values<BFloat16>(1, width),
             biases = random_values<BFloat16>(is_centred ? 1 : 0, width);
  const auto expected = [=](Index row) {
    Doubles x = doubles((*in)[row]);
    const Doubles w = doubles(*weights), b = doubles(*biases);
    const auto count = static_cast<double>(width);
    const double mean = is_centred ? total_of(x, std::identity{}) / count : 0;
    const double variance =
        total_of(x, [&](double each) { return (each - mean) * (each - mean); }) / count;
    for (std::size_t k = 0; k < x.size(); ++k)
      x[k] = (x[k] - mean) / std::sqrt(variance + epsilon) * w[k] + b[k];
    return x;
  };
  Layer layer{{}, [=] { return row_error(*out, expected); }, 4.0 * static_cast<double>(in->size())};
  if (is_centred) {
    layer.run = [=, kernel = layer_norm(width, options)] {
      kernel(rows, *out, *in, *weights, *biases);
    };
  } else {
    layer.run = [=, kernel = rms_norm(width, options)] { kernel(rows, *out, *in, *weights); };
  }
  return layer;
}

inline Layer cross_entropy_layer(Index rows, Index classes, const KernelOptions& options = {}) {
  const auto logits = random_values<BFloat16>(4, rows, classes);
  // A masked class has a logit of minus infinity, and so may a whole tile.
  fill((*logits)[0].slice(0, classes / 2), BFloat16(-INFINITY));
  const auto losses = poisoned<float>(rows);
  std::vector<int> chosen;
  for (Index row = 0; row < rows; ++row)
    chosen.push_back(static_cast<int>(classes - 1 - row * 7919 % classes));
  const auto labels = std::make_shared<Array<int>>(to_device(chosen));
  const auto expected = [=](Index row) {
    const Doubles x = doubles((*logits)[row]);
    const auto label = static_cast<std::size_t>(chosen[static_cast<std::size_t>(row)]);
    return Doubles{std::log(total_of(x, [](double each) { return std::exp(each); })) - x[label]};
  };
  return {[=, kernel = cross_entropy(options)] { kernel(rows, *losses, *logits, *labels); },
          [=] { return row_error(*losses, expected); }, 2.0 * static_cast<double>(logits->size())};
}

inline Layer rotary_layer(Index tokens, Index heads, Index size,
                          const KernelOptions& options = {}) {
  const auto in = random_values<BFloat16>(1, tokens, heads, size),
             out = poisoned<BFloat16>(tokens, heads, size);
  const auto cosines = random_values<float>(1, tokens, size / 2),
             sines = random_values<float>(1, tokens, size / 2);
  const auto expected = [=](Index token) {
    const Doubles x = doubles((*in)[token]), c = doubles((*cosines)[token]),
                  s = doubles((*sines)[token]);
    const std::size_t half = c.size();
    Doubles turned(x.size());
    for (std::size_t k = 0; k < x.size(); ++k)
      turned[k] =
          x[k] * c[k % half] + (k / half % 2 == 0 ? -x[k + half] : x[k - half]) * s[k % half];
    return turned;
  };
  return {[=, kernel = rotary_embedding(heads, size / 2, options)] {
            kernel(tokens, *out, *in, *cosines, *sines);
          },
          [=] { return row_error(*out, expected); }, 4.0 * static_cast<double>(in->size())};
}

template <class T>
Layer transpose_layer(Index rows, Index columns, const KernelOptions& options = {}) {
  const auto in = random_values<T>(1, rows, columns), out = poisoned<T>(columns, rows);
  return {[=, kernel = transposition<T>(options)] {
            kernel({ceil_div(columns, 64), ceil_div(rows, 64)}, *out, *in);
          },
          [=] { return row_error(*out, [&](Index row) { return doubles(in->transpose()[row]); }); },
          2.0 * sizeof(T) * static_cast<double>(in->size())};
}

template <class Weight>
Layer quantized_layer(Index rows, Index width, const KernelOptions& options = {}) {
  const auto weights = random_values<Weight>(100, rows, width);
  const auto scales = random_values<float>(0.01f, rows);
  const auto x = random_values<BFloat16>(1, width), out = poisoned<BFloat16>(rows);
  const auto expected = [=](Index row) {
    const Doubles w = doubles((*weights)[row]), vector = doubles(*x);
    return Doubles{std::inner_product(w.begin(), w.end(), vector.begin(), 0.0) *
                   (*scales)[row].item()};
  };
  return {[=, kernel = quantized_product<Weight>(width, options)] {
            kernel(ceil_div(rows, 4), *out, *weights, *scales, *x);
          },
          [=] { return row_error(*out, expected); }, static_cast<double>(weights->size())};
}

/// Each block takes `tile.y` rows and `tile.x` columns.
inline Layer product_layer(Index m, Index n, Index depth, Dim3 tile,
                           const KernelOptions& options = {}) {
  const auto a = random_values<BFloat16>(1, m, depth), b = random_values<BFloat16>(1, depth, n),
             c = poisoned<BFloat16>(m, n);
  const auto expected = [=](Index row) {
    const Doubles left = doubles((*a)[row]), right = doubles(*b);
    Doubles sums(static_cast<std::size_t>(n));
    for (std::size_t k = 0; k < right.size(); ++k)
      sums[k % sums.size()] += left[k / sums.size()] * right[k];
    return sums;
  };
  const auto kernel = matrix_product(static_cast<int>(tile.y), static_cast<int>(tile.x), options);
  return {[=] { kernel({ceil_div(n, tile.x), ceil_div(m, tile.y)}, *c, *a, *b); },
          [=] { return row_error(*c, expected); }, 0, 2.0 * static_cast<double>(m * n * depth)};
}

inline Layer attention_layer(Index heads, Index length, int size, bool is_causal) {
  const auto qkv = random_values<BFloat16>(1, 3, heads, length, size);
  const auto out = poisoned<BFloat16>(heads, length, size);
  const Attention attention(size, is_causal);
  const double rounding = is_causal ? 5e-3 : 3e-2 / std::sqrt(length);
  return {
      [=] { attention(*out, (*qkv)[0], (*qkv)[1], (*qkv)[2]); },
      [=] { return attention_error(*out, (*qkv)[0], (*qkv)[1], (*qkv)[2], is_causal) / rounding; },
      0, (is_causal ? 2.0 : 4.0) * static_cast<double>(heads * length * length * size)};
}

}  // namespace example
