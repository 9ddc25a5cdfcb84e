// Runs the kernel in softmax.hpp, and checks it against the host.
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "softmax.hpp"
#include "support.hpp"

namespace {

/// The largest relative error. The values are large enough that a plain exp would overflow.
double error_at(std::size_t rows, std::size_t columns) {
  std::mt19937 engine(1);
  std::vector<float> values(rows * columns);
  for (float& value : values) value = std::normal_distribution<float>(200, 3)(engine);

  const auto in = kiln::to_device(values, rows, columns);
  auto out = kiln::empty<float>(rows, columns);
  const auto softmax = example::softmax(in.extent(1));
  softmax(in.extent(0), out, in);
  const std::vector<float> result = kiln::to_host(out);

  double worst = 0;
  for (std::size_t first = 0; first < values.size(); first += columns) {
    double total = 0;
    for (std::size_t k = first; k < first + columns; ++k) total += std::exp(double{values[k]});
    for (std::size_t k = first; k < first + columns; ++k) {
      const double ratio = result[k] * total / std::exp(double{values[k]});
      worst = kiln::maximum(worst, std::abs(ratio - 1));
    }
  }
  return worst;
}

}  // namespace

int main() try {
  const auto rows = static_cast<std::size_t>(example::gpu_or_cpu(1024, 8));
  for (const std::size_t columns : {4096u, 781u}) {
    const double error = error_at(rows, columns);
    std::printf("softmax of %zu x %zu: largest relative error %.1e\n", rows, columns, error);
    example::check_near("the error", error, 0, 1e-5);
  }
} catch (const std::exception& error) {
  return example::report(error);
}
