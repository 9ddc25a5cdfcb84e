// A product of random matrices, as matmul and as cuBLAS compute it.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

#include <memory>
#include <random>

#include <kiln/algorithm.hpp>
#include <kiln/fp8.hpp>
#include <kiln/random.hpp>

#include "harness.hpp"

namespace products {

using kiln::Index;

enum class Element { bf16, f16, f32, f64, int8, fp8 };

struct Task {
  Element element = Element::bf16;
  Index batches = 1, rows = 1, columns = 1, depth = 1;
  bool a_is_transposed = false, b_is_transposed = false;

  double operations() const { return 2 * static_cast<double>(batches * rows * columns * depth); }
  std::string title() const {
    constexpr const char* names[] = {"bf16 ", "f16 ", "f32 ", "f64 ", "int8 ", "fp8 "};
    return kiln::detail::concat({names[static_cast<int>(element)],
                                 batches > 1 ? std::to_string(batches) + " of " : "", rows, "x",
                                 columns, "x", depth, " ", a_is_transposed ? "T" : "N",
                                 b_is_transposed ? "T" : "N"});
  }
};

/// Half of the tasks are plain products. The rest are thin, deep or batched. In a third of them the
/// extents are any numbers, and in the others multiples of 8 or 64.
inline Task draw_task(unsigned seed) {
  std::mt19937 engine(seed);
  const auto below = [&](unsigned count) { return engine() % count; };
  constexpr Element elements[] = {Element::bf16, Element::bf16, Element::f16,
                                  Element::f32,  Element::f32,  Element::f64};
  Task task{elements[below(6)]};
  task.a_is_transposed = below(4) == 0, task.b_is_transposed = below(2) == 0;
  const Index unit = std::array<Index, 3>{1, 8, 64}[below(3)];
  const auto between = [&](double low, double high) {
    return std::lround(low * std::pow(high / low, static_cast<double>(below(1000)) / 999));
  };
  const auto extent = [&](double low, double high) {
    return kiln::ceil_div(between(low, high), unit) * unit;
  };
  const auto shape = [&](std::array<Index, 4> sizes) {
    std::tie(task.batches, task.rows, task.columns, task.depth) = std::tuple_cat(sizes);
  };
  switch (below(6)) {
    case 0:
      shape({1, between(1, 64), extent(1000, 50'000), extent(500, 8000)});
      if (below(3) == 0) std::swap(task.rows, task.columns);
      break;
    case 1: shape({1, extent(16, 512), extent(16, 512), extent(4000, 100'000)}); break;
    case 2: shape({between(2, 200), extent(16, 1024), extent(16, 1024), extent(16, 1024)}); break;
    default: shape({1, extent(200, 8192), extent(200, 8192), extent(128, 8192)});
  }
  return task;
}

/// Uniform in [-1, 1), or over most values of a byte.
template <class T>
kiln::Array<T> random_array(Index count, int seed) {
  auto values = kiln::empty<T>(count);
  kiln::parallel_for(
      count,
      [](auto i, auto out, auto key) {
        auto generator = kiln::philox(key, i);
        const auto x = 2 * kiln::random_uniform<float>(generator) - 1;
        out[i] = kiln::cast<T>(std::is_integral_v<T> ? 127 * x : 1 * x);
      },
      values, seed);
  return values;
}

template <class T>
constexpr cudaDataType cuda_type = std::is_same_v<T, kiln::BFloat16>     ? CUDA_R_16BF
                                   : std::is_same_v<T, kiln::Half>       ? CUDA_R_16F
                                   : std::is_same_v<T, float>            ? CUDA_R_32F
                                   : std::is_same_v<T, double>           ? CUDA_R_64F
                                   : std::is_same_v<T, kiln::Float8E4M3> ? CUDA_R_8F_E4M3
                                   : std::is_same_v<T, int>              ? CUDA_R_32I
                                                                         : CUDA_R_8I;

template <class T, class Out = T>
struct Product {
  explicit Product(const Task& given) : task(given) {}

  void by_matmul() { matmul(c, a, b); }

  /// With no tf32. cuBLAS is column-major, so it gets the factors the other way round.
  void by_cublas() {
    static cublasHandle_t handle = nullptr;
    if (handle == nullptr) check(cublasCreate(&handle));
    using Sum = std::conditional_t<sizeof(T) == 8, double, float>;
    const Sum one = 1, zero = 0;
    const auto m = static_cast<int>(task.rows), n = static_cast<int>(task.columns),
               k = static_cast<int>(task.depth);
    const auto op = [](bool is_transposed) { return is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
    check(cublasGemmStridedBatchedEx(
        handle, op(task.b_is_transposed), op(task.a_is_transposed), n, m, k, &one, b.data(),
        cuda_type<T>, task.b_is_transposed ? k : n, b.stride(0), a.data(), cuda_type<T>,
        task.a_is_transposed ? m : k, a.stride(0), &zero, c.data(), cuda_type<Out>, n, c.stride(0),
        static_cast<int>(task.batches), sizeof(T) == 8 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
        CUBLAS_GEMM_DEFAULT));
  }

  /// For one product of bytes whose depths are contiguous, with the algorithm that the heuristic
  /// prefers. Its sums of fp8 are the accurate ones, as kiln's are.
  harness::Work by_cublas_lt() {
    constexpr bool is_integer = std::is_integral_v<T>;
    constexpr std::size_t workspace_bytes = 32 << 20;
    static cublasLtHandle_t handle = nullptr;
    if (handle == nullptr) check(cublasLtCreate(&handle));
    cublasLtMatmulDescOpaque_t operation;
    check(cublasLtMatmulDescInit(&operation, is_integer ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F,
                                 is_integer ? CUDA_R_32I : CUDA_R_32F));
    const cublasOperation_t transposes = CUBLAS_OP_T;
    check(cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposes,
                                         sizeof transposes));
    const auto layout = [](cudaDataType type, Index rows, Index columns) {
      cublasLtMatrixLayoutOpaque_t result;
      check(cublasLtMatrixLayoutInit(&result, type, static_cast<std::uint64_t>(rows),
                                     static_cast<std::uint64_t>(columns), rows));
      return result;
    };
    return [this, operation, of_b = layout(cuda_type<T>, task.depth, task.columns),
            of_a = layout(cuda_type<T>, task.depth, task.rows),
            of_c = layout(cuda_type<Out>, task.columns, task.rows),
            workspace =
                std::make_shared<kiln::Array<char>>(kiln::empty<char>(workspace_bytes))]() mutable {
      const std::conditional_t<is_integer, int, float> one = 1, zero = 0;
      check(cublasLtMatmul(handle, &operation, &one, b.data(), &of_b, a.data(), &of_a, &zero,
                           c.data(), &of_c, c.data(), &of_c, nullptr, workspace->data(),
                           workspace_bytes, nullptr));
    };
  }

  /// Poisons c, and then compares what `work` leaves with sums in double: in a few thousand
  /// elements, among which are the first and the last. No poison may be left in the others.
  bool is_right(const harness::Work& work) {
    using namespace kiln;
    const Out poison = std::is_integral_v<Out> ? Out(INT32_MIN) : Out(NAN);
    fill(c, poison);
    work();
    const Index count = std::min<Index>(c.size(), 4096);
    auto errors = empty<double>(count), exact = empty<double>(count);
    parallel_for(
        count,
        [](auto s, auto error, auto sums, auto x, auto y, auto z) {
          const auto place = s * (z.size() - 1) / max(sums.size() - 1, 1);
          const auto j = place % z.extent(2);
          const auto i = place / z.extent(2) % z.extent(1);
          const auto batch = place / z.extent(2) / z.extent(1);
          Var<double> sum = 0;
          for (const auto k : range(x.extent(2)))
            sum += cast<double>(x(batch, i, k)) * cast<double>(y(batch, k, j));
          sums[s] = sum;
          error[s] = cast<double>(z(batch, i, j)) - sum;
        },
        errors, exact, a, b, c);
    const double tolerance = std::is_integral_v<Out> ? 0
                             : sizeof(Out) == 2      ? 4e-3
                             : sizeof(T) == 8        ? 1e-13
                                                     : 2e-5;
    return sum(cast<int>(cast<double>(c) != cast<double>(c) || c == poison)).item() == 0 &&
           dot(errors, errors).item() <= tolerance * tolerance * dot(exact, exact).item();
  }

  static void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) harness::require(false, cublasGetStatusString(status));
  }

  kiln::View<T, 3> matrices(kiln::Array<T>& values, Index rows, Index columns, bool is_transposed) {
    return is_transposed ? values.reshape(task.batches, columns, rows).permute(0, 2, 1)
                         : values.reshape(task.batches, rows, columns);
  }

  Task task;
  kiln::Array<T> left = random_array<T>(task.batches * task.rows * task.depth, 1);
  kiln::Array<T> right = random_array<T>(task.batches * task.depth * task.columns, 2);
  kiln::View<T, 3> a = matrices(left, task.rows, task.depth, task.a_is_transposed);
  kiln::View<T, 3> b = matrices(right, task.depth, task.columns, task.b_is_transposed);
  kiln::Array<Out, 3> c = kiln::empty<Out>(task.batches, task.rows, task.columns);
};

}  // namespace products
