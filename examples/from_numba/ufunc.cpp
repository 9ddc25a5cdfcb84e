// The sine of a whole array: by one thread inside a kernel, and by all threads from the host.
#include <cmath>
#include <cstdio>
#include <vector>

#include <kiln/algorithm.hpp>

#include "../support.hpp"

using namespace kiln;

int main() try {
  const std::vector<float> angles{-5, -4, -3, -2, -1, 0, 1, 2, 3, 4};
  const auto x = to_device(angles);

  // What np.sin(x, out) does in a kernel of numba-cuda.
  const auto sines = kernel([](Span<float> out, Span<const float> in) {
    for (auto [sine, angle] : zip(out, in)) sine = sin(angle);
  });
  auto y = empty_like(x);
  sines({1, 1}, y, x);
  const std::vector<float> by_one = to_host(y);

  // What a function under @vectorize does.
  const std::vector<float> by_all = to_host(sin(x));

  for (std::size_t k = 0; k < angles.size(); ++k) {
    std::printf("sin(%2g) = %9.6f\n", angles[k], by_one[k]);
    example::check_near("one thread's sine", by_one[k], std::sin(double{angles[k]}), 2e-7);
    example::check_near("the expression's sine", by_all[k], std::sin(double{angles[k]}), 2e-7);
  }
} catch (const std::exception& error) {
  return example::report(error);
}
