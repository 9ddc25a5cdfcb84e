// The same kernels, written in kiln, in CUDA C++ and in numba-cuda.
#ifdef KILN_BENCH_CUBLAS
#include <cublas_v2.h>
#endif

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

/// Checks that both write the same into `out`, and times them. Then the same for kiln and the peer.
template <int N>
void race(const std::string& title, Array<float, N>& out, const Work& ours, const Work& theirs,
          const Peer* peer, const bench::Options& options) {
  bench::compare({{"nvcc", theirs}, {"kiln", ours}},
                 {.max_seconds = 0, .min_samples = 1, .outputs = {out}, .tolerance = 1e-5});
  compare_on_device(title, ours, {"nvcc", theirs}, options);
  if (peer != nullptr) compare_with_peer(title, ours, *peer, options);
}

void race_saxpy(const Peer* peer) {
  constexpr int n = 1 << 28;
  const auto x = to_device(random_floats(n));
  auto y = to_device(random_floats(n));
  const auto fast = kernel(saxpy);
  const auto checked = kernel(saxpy, {.checks = true});
  const Work ours = [&] { fast(cover(n), 0.5f, x, y); };
  const bench::Options work{.bytes = 12.0 * n, .operations = 2.0 * n};
  race("saxpy, 2^28", y, ours, [&] { plain::saxpy(0.5f, x.data(), y.data(), n); }, peer, work);
  compare_on_device(
      "saxpy with .checks", [&] { checked(cover(n), 0.5f, x, y); }, {"without", ours}, work);
}

void race_images(const Peer* stencil_peer, const Peer* transpose_peer) {
  constexpr int n = 8192;
  const auto in = to_device(random_floats(n * n), n, n);
  auto out = zeros<float>(n, n);
  const auto blur = kernel(stencil);
  const auto flip = kernel(transpose);
  race(
      "5-point stencil, 8192^2", out, [&] { blur(cover({n, n}), out, in); },
      [&] { plain::stencil(out.data(), in.data(), n); }, stencil_peer,
      {.bytes = 8.0 * n * n, .operations = 5.0 * n * n});
  race(
      "tiled transpose, 8192^2", out,
      [&] { flip({{n / tile, n / tile}, {tile, tile_rows}}, out, in); },
      [&] { plain::transpose(out.data(), in.data(), n); }, transpose_peer, {.bytes = 8.0 * n * n});
}

void race_matmul(const Peer* peer) {
  constexpr int n = 4096;
  const auto a = to_device(random_floats(n * n), n, n);
  const auto b = to_device(random_floats(n * n), n, n);
  auto c = zeros<float>(n, n);
  const auto multiply = kernel(matmul);
  const Work ours = [&] { multiply({{n / tile, n / tile}, {tile, tile}}, c, a, b); };
  const bench::Options work{.bytes = 12.0 * n * n, .operations = 2.0 * n * n * n};
  race(
      "tiled matmul, 4096^3", c, ours, [&] { plain::matmul(c.data(), a.data(), b.data(), n); },
      peer, work);

#ifdef KILN_BENCH_CUBLAS
  cublasHandle_t handle = nullptr;
  require(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS, "cuBLAS did not start");
  const std::unique_ptr<cublasContext, decltype(&cublasDestroy)> owner(handle, cublasDestroy);
  const Work sgemm = [&] {
    const float one = 1, zero = 0;
    require(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b.data(), n, a.data(), n,
                        &zero, c.data(), n) == CUBLAS_STATUS_SUCCESS,
            "cuBLAS failed");
  };
  bench::compare({{"cuBLAS", sgemm}, {"kiln", ours}},
                 {.max_seconds = 0, .min_samples = 1, .outputs = {c}});
  compare_on_device("tiled matmul, 4096^3", ours, {"cuBLAS", sgemm}, work);
#endif
}

const Group group("kernels", [] {
  const std::vector<Peer> numba =
      run_peer("numba-cuda", {"saxpy:268435456", "stencil:8192", "transpose:8192", "matmul:4096"});
  const auto peer = [&](std::size_t k) { return numba.empty() ? nullptr : &numba[k]; };
  race_saxpy(peer(0));
  race_images(peer(1), peer(2));
  race_matmul(peer(3));
});

}  // namespace
