// c = a + b, launched in three ways: from the least said about threads to the most.
#include <cstdio>
#include <random>
#include <vector>

#include <kiln/kiln.hpp>

#include "../support.hpp"

using namespace kiln;

int main() try {
  constexpr int n = 100'000;
  std::mt19937_64 engine(1);
  std::uniform_real_distribution<double> random;
  std::vector<double> host_a, host_b, expected;
  for (int k = 0; k < n; ++k)
    expected.push_back(host_a.emplace_back(random(engine)) + host_b.emplace_back(random(engine)));

  const auto a = to_device(host_a), b = to_device(host_b);
  auto c = zeros<double>(n);
  const auto check_and_clear = [&](const char* launch) {
    example::check(to_host(c) == expected, launch);
    std::printf("%s gives a + b\n", launch);
    fill(c, 0);
  };

  parallel_for(n, [&](auto i) { c[i] = a[i] + b[i]; });
  check_and_clear("parallel_for(n)");

  const auto add = kernel([](Span<double> sum, Span<const double> x, Span<const double> y) {
    auto i = global_id();
    if_(i < sum.size(), [&] { sum[i] = x[i] + y[i]; });
  });
  add(cover(n), c, a, b);  // numba-cuda's add.forall(n)
  check_and_clear("cover(n)");

  add({ceil_div(n, 256), 256}, c, a, b);  // add[391, 256]
  check_and_clear("{391, 256}");
} catch (const std::exception& error) {
  return example::report(error);
}
