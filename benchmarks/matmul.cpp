// matmul beside cuBLAS: on shapes from real work, and on shapes that are drawn from seeds.
#ifdef KILN_BENCH_CUBLAS

#include <chrono>
#include <cstdio>

#include "../examples/layers.hpp"
#include "products.hpp"

using namespace kiln;
using namespace harness;
using namespace products;

namespace {

/// Checks both, and then times them.
template <class T, class Out>
void race(Product<T, Out>& product, const std::string& title, const Work& ours, const Work& theirs,
          Summary* summary = nullptr) {
  require(product.is_right(theirs), title + " is wrong in cuBLAS");
  require(product.is_right(ours), title + " is wrong");
  const Peer peer = time_as_peer(sizeof(T) == 1 ? "cuBLASLt" : "cuBLAS", theirs);
  const double seconds =
      compare_with_peer(title, ours, peer, {.operations = product.task.operations()});
  if (summary != nullptr) summary->add(seconds, median_of(peer));
}

template <class T, class Out = T>
void race_matmul(const Task& task, Summary* summary) {
  Product<T, Out> product(task);
  const Work theirs = sizeof(T) == 1 ? product.by_cublas_lt() : [&] { product.by_cublas(); };
  race(product, task.title(), [&] { product.by_matmul(); }, theirs, summary);
}

void race(const Task& task, Summary* summary = nullptr) {
  constexpr std::array races{race_matmul<BFloat16>,
                             race_matmul<Half>,
                             race_matmul<float>,
                             race_matmul<double>,
                             race_matmul<std::int8_t, int>,
                             race_matmul<Float8E4M3, BFloat16>};
  races[static_cast<std::size_t>(task.element)](task, summary);
}

void race_tile_kernel(const Task& task) {
  Product<BFloat16> product(task);
  const auto kernel = example::matrix_product(128, 256);
  const auto ours = [&] {
    kernel({ceil_div(task.columns, 256), ceil_div(task.rows, 128)}, product.c[0], product.a[0],
           product.b[0]);
  };
  race(product, task.title() + ", as a tile kernel", ours, [&] { product.by_cublas(); });
}

/// Requires that two results differ by no more than the rounding of bf16.
void require_same(const auto& actual, const auto& expected, const std::string& title) {
  const auto difference = cast<float>(actual) - cast<float>(expected);
  const float size = dot(cast<float>(expected), cast<float>(expected)).item();
  require(std::sqrt(dot(difference, difference).item() / size) < 5e-3f, title + " is wrong");
}

void race_epilogue(const Task& task) {
  constexpr auto bias_and_gelu = [](auto sum, auto /*row*/, auto column, auto bias) {
    const auto x = sum + cast<float>(bias[column]);
    return 0.5f * x * (1 + erf(x * 0.70710678f));
  };
  Product<BFloat16> product(task);
  const auto bias = random_array<BFloat16>(task.columns, 3);
  auto fused = full(BFloat16(NAN), 1, task.rows, task.columns);
  const auto ours = [&] { matmul(fused, product.a, product.b, bias_and_gelu, bias); };
  const auto theirs = [&] {
    product.by_cublas();
    parallel_for(
        {task.rows, task.columns},
        [](auto i, auto j, auto x, auto by_column) {
          x(i, j) =
              cast<BFloat16>(decltype(bias_and_gelu){}(cast<float>(x(i, j)), i, j, by_column));
        },
        product.c[0], bias);
  };
  ours(), theirs();
  const std::string title = task.title() + ", bias and GELU";
  require_same(fused, product.c, title);
  compare_with_peer(title, ours, time_as_peer("cuBLAS, then a loop", theirs),
                    {.operations = task.operations()});
}

/// cuBLAS gets the weights already in bf16, and so reads twice the bytes.
void race_quantized(const Task& task) {
  Product<BFloat16> product(task);
  const auto bytes = random_array<std::int8_t>(task.columns * task.depth, 4);
  const auto scales = random_array<BFloat16>(task.columns, 5);
  const auto weights = cast<BFloat16>(bytes.reshape(task.columns, task.depth).transpose()) * scales;
  assign(product.b, weights);
  const auto ours = [&] { matmul(product.c, product.a, weights); };
  race(product, task.title() + ", weights of int8", ours, [&] { product.by_cublas(); });
}

/// From an empty cache. A layout that no other row uses keeps it out of the one in memory.
void time_first_call() {
  const FreshCache cache;
  Product<BFloat16, float> product({Element::bf16, 1, 4096, 4096, 4096});
  synchronize();
  const auto start = std::chrono::steady_clock::now();
  product.by_matmul();
  synchronize();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("the first call of a bf16 matmul took %.2f s\n", time.count());
}

const Group matmul_group("matmul", [] {
  using enum Element;
  time_first_call();
  for (const Element element : {bf16, f32, f64}) {
    for (const Index n : {256, 1023, 1024, 4096}) race({element, 1, n, n, n});
    race({element, 1, 256, 256, 16384});
    race({element, 1, 1, 4096, 4096});
  }
  for (const Task& task : {Task{bf16, 1, 8192, 8192, 8192},
                           {bf16, 1, 4095, 4095, 4095},
                           {bf16, 1, 4000, 3000, 2040},
                           {bf16, 1, 16, 4096, 4096},
                           {bf16, 1, 8192, 768, 3072},
                           {bf16, 1, 3072, 2304, 1536, false, true},
                           {f16, 1, 1, 50257, 768}})
    race(task);
  if (Device::current().arch().sm >= 89) {
    for (const Element element : {int8, fp8}) race({element, 1, 4096, 4096, 4096, false, true});
  }
  race_epilogue({bf16, 1, 4096, 4096, 4096});
  for (const Index rows : {1, 16}) race_quantized({bf16, 1, rows, 14336, 4096, false, true});
  race_tile_kernel({bf16, 1, 4096, 4096, 4096});
  race_tile_kernel({bf16, 1, 4000, 3000, 2040});
});

// Each side is a fifth longer than the last, rounded down to a multiple of 8.
const Group plot_group(
    "plot-matmul",
    [] {
      for (Index n = 256; n < 10'000; n = n * 6 / 5 / 8 * 8)
        add_point("matmul of n x n x n, bf16", "n", n, [&] { race({Element::bf16, 1, n, n, n}); });
    },
    Group::request);

const Group random_group("random_products", [] {
  Summary summary;
  for (const unsigned seed : chosen_seeds(60)) race(draw_task(seed), &summary);
  summary.print("Against cuBLAS");
});

}  // namespace

#endif
