// The same kernels, written in kiln and in CUDA C++.
#include "baselines/plain.hpp"
#include "harness.hpp"

using namespace kiln;
using namespace harness;
using plain::tile;
using plain::tile_rows;

namespace {

using Matrix = Span<float, 2>;
using ConstMatrix = Span<const float, 2>;

void saxpy(Var<float> a, Span<const float> x, Span<float> y) {
  auto i = global_id();
  if_(i < y.size(), [&] { y[i] = a * x[i] + y[i]; });
}

void stencil(Matrix out, ConstMatrix in) {
  auto j = global_id(0), i = global_id(1);
  if_(i > 0 && j > 0 && i < in.extent(0) - 1 && j < in.extent(1) - 1, [&] {
    out(i, j) = 0.2f * (in(i, j) + in(i - 1, j) + in(i + 1, j) + in(i, j - 1) + in(i, j + 1));
  });
}

void transpose(Matrix out, ConstMatrix in) {
  auto staged = shared<float>(tile, tile + 1);
  auto x = thread_idx().x, y = thread_idx().y;
  auto left = block_idx().x * tile, top = block_idx().y * tile;
  for (auto k : range(0, tile, tile_rows)) staged(y + k, x) = in(top + y + k, left + x);
  syncthreads();
  for (auto k : range(0, tile, tile_rows)) out(left + y + k, top + x) = staged(x, y + k);
}

void matmul(Matrix c, ConstMatrix a, ConstMatrix b) {
  auto a_tile = shared<float>(tile, tile), b_tile = shared<float>(tile, tile);
  auto x = thread_idx().x, y = thread_idx().y;
  auto row = block_idx().y * tile + y, column = block_idx().x * tile + x;
  Var<float> sum = 0;
  for (auto start : range(0, a.extent(1), tile)) {
    a_tile(y, x) = a(row, start + x);
    b_tile(y, x) = b(start + y, column);
    syncthreads();
    for (auto k : range(tile)) sum += a_tile(y, k) * b_tile(k, x);
    syncthreads();
  }
  c(row, column) = sum;
}

/// Checks that both write the same into a copy of `start`, and then times them on one array.
template <int N, class Ours, class Theirs>
void race(const std::string& title, const Array<float, N>& start, Ours ours, Theirs theirs,
          double amount, const char* unit) {
  Array<float, N> out(layout_of(view_of(start)).extents, {});
  copy(out, start);
  theirs(out);
  const std::vector<float> expected = to_host(out);
  copy(out, start);
  ours(out);
  require_close(to_host(out), expected, 1e-4f, title);
  compare(title, on_device([&] { ours(out); }), {"nvcc", on_device([&] { theirs(out); })}, 21,
          amount, unit);
}

void race_saxpy() {
  constexpr int n = 1 << 28;
  const auto x = to_device(random_floats(n));
  auto start = to_device(random_floats(n));
  const auto fast = kernel(saxpy);
  const auto checked = kernel(saxpy, {.checks = true});
  race(
      "saxpy, 2^28", start, [&](auto& y) { fast(cover(n), 0.5f, x, y); },
      [&](auto& y) { plain::saxpy(0.5f, x.data(), y.data(), n); }, 12e-9 * n, "GB/s");
  compare("saxpy with .checks", on_device([&] { checked(cover(n), 0.5f, x, start); }),
          {"saxpy without", on_device([&] { fast(cover(n), 0.5f, x, start); })});
}

void race_images() {
  constexpr int n = 8192;
  const auto in = to_device(random_floats(n * n), n, n);
  const auto blur = kernel(stencil);
  const auto flip = kernel(transpose);
  race(
      "5-point stencil, 8192^2", in,
      [&](auto& out) {
        blur(cover({n, n}), out, in);
      },
      [&](auto& out) { plain::stencil(out.data(), in.data(), n); }, 8e-9 * n * n, "GB/s");
  race(
      "tiled transpose, 8192^2", in,
      [&](auto& out) {
        flip({{n / tile, n / tile}, {tile, tile_rows}}, out, in);
      },
      [&](auto& out) { plain::transpose(out.data(), in.data(), n); }, 8e-9 * n * n, "GB/s");
}

void race_matmul() {
  constexpr int n = 4096;
  const auto a = to_device(random_floats(n * n), n, n);
  const auto b = to_device(random_floats(n * n), n, n);
  const auto multiply = kernel(matmul);
  race(
      "tiled matmul, 4096^3", a,
      [&](auto& c) {
        multiply({{n / tile, n / tile}, {tile, tile}}, c, a, b);
      },
      [&](auto& c) { plain::matmul(c.data(), a.data(), b.data(), n); }, 2e-12 * n * n * n,
      "TFLOP/s");
}

const Group group("kernels", [] {
  race_saxpy();
  race_images();
  race_matmul();
});

}  // namespace
