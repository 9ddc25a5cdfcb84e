// The smallest whole program: y = a * x + y.
#include <cstdio>
#include <vector>

#include <kiln/kiln.hpp>

using namespace kiln;

int main() {
  const float a = 2;
  const auto x = to_device<float>({1, 2, 3});
  auto y = zeros<float>(3);
  parallel_for(3, [&](auto i) { y[i] += a * x[i]; });
  const std::vector<float> result = to_host(y);

  std::printf("%g %g %g\n", result[0], result[1], result[2]);
  if (result != std::vector<float>{2, 4, 6}) {
    std::fputs("error: the result should be 2 4 6\n", stderr);
    return 1;
  }
}
