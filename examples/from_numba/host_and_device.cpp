// One function, called by the host with numbers and by a kernel with its own values.
#include <cstdio>
#include <numbers>
#include <vector>

#include <kiln/kiln.hpp>

#include "../support.hpp"

using namespace kiln;

auto business_logic(auto x, auto y, auto z) { return 4 * z * (2 * x - 2 * std::numbers::pi * y); }

int main() try {
  example::check_near("the host's result", business_logic(1, 2, 3), -126.79644737231007, 1e-12);

  const std::vector<Vec<int, 3>> points{{1, 2, 3}, {10, 2, 14}, {234, 4014, 2211}};
  const auto apply = kernel(
      [](Span<double> out, Span<const Vec<int, 3>> in) {
        const auto point = in[global_id()];
        out[global_id()] = business_logic(point.x, point.y, point.z);
      },
      {.fma = false});  // So that the device rounds as the host does.
  std::vector<double> results(points.size());
  apply({1, points.size()}, copy_out(results), copy_in(points));

  for (std::size_t k = 0; k < points.size(); ++k) {
    const double expected = business_logic(points[k].x, points[k].y, points[k].z);
    std::printf("host %.17g, device %.17g\n", expected, results[k]);
    example::check_near("the device's result", results[k], expected, 1e-15 * std::abs(expected));
  }
} catch (const std::exception& error) {
  return example::report(error);
}
