// The smallest whole program: y = a * x + y.
#include <cstdio>
#include <vector>

#include <kiln/kiln.hpp>

using namespace kiln;

int main() {
  auto saxpy = kernel(
      [](Var<float> a, Span<const float> x, Span<float> y) {
        auto i = global_id();
        if_(i < y.size(), [&] { y[i] = a * x[i] + y[i]; });
      },
      {.name = "saxpy"});

  auto x = to_device(std::vector<float>{1, 2, 3});
  auto y = zeros<float>(3);
  saxpy(cover(3), 2.0f, x, y);
  const std::vector<float> result = to_host(y);

  std::printf("%g %g %g\n", result[0], result[1], result[2]);
  if (result != std::vector<float>{2, 4, 6}) {
    std::fputs("error: the result should be 2 4 6\n", stderr);
    return 1;
  }
}
