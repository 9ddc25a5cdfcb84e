// A matrix product, straight from global memory and then through tiles of shared memory.
#include <cstdio>
#include <numeric>
#include <vector>

#include <kiln/kiln.hpp>

#include "../support.hpp"

using namespace kiln;

using Input = Span<const float, 2>;
using Output = Span<float, 2>;
using Product = Kernel<void(Output, Input, Input)>;

constexpr int tile = 16;

void multiply_naively(Output c, Input a, Input b) {
  auto row = global_id(1), column = global_id(0);
  return_if(row >= c.extent(0) || column >= c.extent(1));
  Var<float> total = 0;
  for (auto k : range(a.extent(1))) total += a(row, k) * b(k, column);
  c(row, column) = total;
}

Var<bool> has(const auto& matrix, const Var<Index>& row, const Var<Index>& column) {
  return row < matrix.extent(0) && column < matrix.extent(1);
}

void multiply_in_tiles(Output c, Input a, Input b) {
  auto a_tile = shared<float>(tile, tile), b_tile = shared<float>(tile, tile);
  auto row = global_id(1), column = global_id(0);
  auto y = thread_idx().y, x = thread_idx().x;
  Var<float> total = 0;
  for (auto first : range(0, a.extent(1), tile)) {
    a_tile(y, x) = select(has(a, row, first + x), a(row, first + x), 0);
    b_tile(y, x) = select(has(b, first + y, column), b(first + y, column), 0);
    syncthreads();
    for (int k = 0; k < tile; ++k) total += a_tile(y, k) * b_tile(k, x);
    syncthreads();
  }
  if_(has(c, row, column), [&] { c(row, column) = total; });
}

void multiply(const Product& product, View<float, 2> c, View<const float, 2> a,
              View<const float, 2> b) {
  product(cover({c.extent(1), c.extent(0)}, {.block = {tile, tile}}), c, a, b);
}

/// Multiplies 0, 1, 2 ... by a matrix of ones, so that each row of the result repeats one sum.
void check(const Product& product, const std::vector<float>& sums, std::size_t inner,
           Index columns) {
  std::vector<float> counting(sums.size() * inner);
  std::iota(counting.begin(), counting.end(), 0.0f);
  const auto a = to_device(counting, sums.size(), inner), b = full(1.0f, inner, columns);
  auto c = zeros<float>(sums.size(), columns);
  multiply(product, c, a, b);
  for (Index k = 0; k < columns; ++k)
    example::check(to_host(c.transpose()[k]) == sums, "a column of the product");
}

void check_and_time(const char* name, const Product& product) {
  check(product, {6, 22, 38, 54}, 4, 4);
  check(product, {253, 782, 1311, 1840, 2369}, 23, 7);

  const Index n = example::gpu_or_cpu(4096, 128);
  const auto a = full(1.0f, n, n), b = full(2.0f, n, n);
  auto c = zeros<float>(n, n);
  const double time = example::milliseconds([&] { multiply(product, c, a, b); });
  example::check(c(n - 1, n - 1).item() == static_cast<float>(2 * n), "the last element");
  std::printf("%s: %.2f ms for %ld x %ld\n", name, time, n, n);
}

int main() try {
  check_and_time("naive", kernel(multiply_naively));
  check_and_time("tiled", kernel(multiply_in_tiles));
} catch (const std::exception& error) {
  return example::report(error);
}
