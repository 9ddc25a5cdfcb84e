// matmul beside cuBLAS, and the attention example beside PyTorch's cuDNN and flash backends.
#ifdef KILN_BENCH_CUBLAS
#include <cublas_v2.h>
#endif

#include <chrono>
#include <cmath>
#include <cstdio>

#include <kiln/algorithm.hpp>
#include <kiln/random.hpp>

#include "../examples/attention.hpp"
#include "../examples/attention_check.hpp"
#include "../examples/layers.hpp"
#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

/// Uniform in [-1, 1).
template <class T>
Array<T> random_array(Index count, int seed) {
  auto values = empty<T>(count);
  parallel_for(
      count,
      [](auto i, auto out, auto key) {
        auto generator = philox(key, i);
        out[i] = cast<T>(2 * random_uniform<float>(generator) - 1);
      },
      values, seed);
  return values;
}

#ifdef KILN_BENCH_CUBLAS

/// In float, with no tf32. cuBLAS is column-major, so it gets the factors the other way round.
template <class T>
void cublas_matmul(Array<T, 2>& c, View<T, 2> a, View<T, 2> b) {
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) require(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS, "cublasCreate");
  const cudaDataType type = std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_16BF;
  const auto m = static_cast<int>(c.extent(0)), n = static_cast<int>(c.extent(1));
  const auto k = static_cast<int>(a.extent(1));
  const float one = 1, zero = 0;
  if (cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b.data(), type, n, a.data(),
                   type, k, &zero, c.data(), type, n, CUBLAS_COMPUTE_32F,
                   CUBLAS_GEMM_DEFAULT) != CUBLAS_STATUS_SUCCESS)
    require(false, "cublasGemmEx failed");
}

constexpr auto bias_and_gelu = [](auto sum, auto /*row*/, auto column, auto bias) {
  const auto x = sum + cast<float>(bias[column]);
  return 0.5f * x * (1 + erf(x * 0.70710678f));
};

enum class Form { plain, with_epilogue, tile_kernel };

template <class T>
void race_cublas(int m, int n, int k, Form form = Form::plain) {
  const bool has_epilogue = form == Form::with_epilogue;
  const auto in_tiles = example::matrix_product(128, 256);
  auto left = random_array<T>(Index{m} * k, 1), right = random_array<T>(Index{k} * n, 2);
  const auto a = left.reshape(m, k), b = right.reshape(k, n);
  const auto bias = random_array<T>(n, 3);
  auto c = full(T(NAN), m, n), expected = full(T(NAN), m, n);
  const auto ours = [&] {
    if constexpr (std::is_same_v<T, BFloat16>) {
      if (has_epilogue) return matmul(c, a, b, bias_and_gelu, bias);
      if (form == Form::tile_kernel) return in_tiles({ceil_div(n, 256), ceil_div(m, 128)}, c, a, b);
    }
    matmul(c, a, b);
  };
  const auto theirs = [&] {
    cublas_matmul(expected, a, b);
    if (!has_epilogue) return;
    parallel_for(
        {m, n},
        [](auto i, auto j, auto x, auto by_column) {
          x(i, j) = cast<T>(bias_and_gelu(cast<float>(x(i, j)), i, j, by_column));
        },
        expected, bias);
  };

  const std::string title = detail::concat({sizeof(T) == 2 ? "bf16" : "f32", " matmul, ", m, "x", n,
                                            "x", k, has_epilogue ? ", bias and GELU" : "",
                                            form == Form::tile_kernel ? ", as a tile kernel" : ""});
  ours();
  theirs();
  const auto difference = cast<float>(c) - cast<float>(expected);
  const float error = std::sqrt(dot(difference, difference).item() /
                                dot(cast<float>(expected), cast<float>(expected)).item());
  require(error < (sizeof(T) == 2 ? 5e-3f : 1e-5f), title + " differs from cuBLAS");
  compare_on_device(title, ours, {"cuBLAS", theirs}, {.operations = 2.0 * m * n * k});
}

/// From an empty cache. A layout that no other row uses keeps it out of the one in memory.
void time_first_call() {
  const FreshCache cache;
  auto factor = random_array<BFloat16>(4096 * 4096, 1);
  auto c = empty<BFloat16>(4096, 4096);
  synchronize();
  const auto start = std::chrono::steady_clock::now();
  matmul(c, factor.reshape(4096, 4096), factor.reshape(4096, 4096).transpose());
  synchronize();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("the first call of a bf16 matmul took %.2f s\n", time.count());
}

const Group matmul_group("matmul", [] {
  time_first_call();
  for (const int n : {1024, 4096, 8192}) race_cublas<BFloat16>(n, n, n);
  race_cublas<BFloat16>(4000, 3000, 2040);
  race_cublas<BFloat16>(4096, 4096, 4096, Form::with_epilogue);
  race_cublas<BFloat16>(4096, 4096, 4096, Form::tile_kernel);
  race_cublas<BFloat16>(4000, 3000, 2040, Form::tile_kernel);
  for (const int n : {1024, 4096}) race_cublas<float>(n, n, n);
});

#endif

void race_pytorch() {
  if (Device::current().arch().sm != 90)
    return void(std::puts("attention is skipped: it needs sm_90"));
  constexpr int heads = 4 * 16, length = 4096, size = 128;
  const std::vector<Peer> rivals = run_peer(
      "PyTorch", {"cudnn_attention:4x16x4096x128", "flash_attention:4x16x4096x128",
                  "cudnn_causal_attention:4x16x4096x128", "flash_causal_attention:4x16x4096x128"});
  const auto inputs = random_array<BFloat16>(Index{3} * heads * length * size, 1);
  const auto qkv = inputs.reshape(3, heads, length, size);
  for (std::size_t k = 0; k < rivals.size(); ++k) {
    const bool is_causal = k >= 2;
    const std::string title =
        detail::concat({is_causal ? "causal " : "", "attention, 4x16x4096x128, beside ",
                        k % 2 == 0 ? "cuDNN" : "flash"});
    auto out = full(BFloat16(NAN), heads, length, size);
    const example::Attention attention(size, is_causal);
    compare_with_peer(title, [&] { attention(out, qkv[0], qkv[1], qkv[2]); }, rivals[k],
                      {.operations = (is_causal ? 2.0 : 4.0) * heads * length * length * size});
    require(example::attention_error(out, qkv[0], qkv[1], qkv[2], is_causal) <
                (is_causal ? 5e-3 : 5e-4),
            "attention differs from its definition");
  }
}

const Group attention_group("attention", race_pytorch);

}  // namespace
