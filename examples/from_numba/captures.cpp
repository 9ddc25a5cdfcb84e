// What a kernel keeps of the things that it captures: host values as they were when it was traced,
// and the device arrays themselves, with whatever they hold by then.
#include <cstdio>
#include <vector>

#include <kiln/kiln.hpp>

#include "../support.hpp"

using namespace kiln;

void check_totals(const char* when, const Array<double>& totals,
                  const std::vector<double>& expected) {
  std::printf("%-32s", when);
  for (std::size_t k = 0; k < expected.size(); ++k) {
    const double total = totals[k].item();
    std::printf(" %6.1f", total);
    example::check_near("a total", total, expected[k], 1e-9);
  }
  std::puts("");
}

int main() try {
  std::vector<double> prices{10, 25, 5, 15, 30};
  double tax = 0.08;
  auto quantities = to_device({1, 2, 3, 4, 5});

  const auto bill = kernel([&](Span<double> totals) {
    auto i = global_id();
    totals[i] = quantities[i] * constant(prices)[i] * (1 + tax);
  });

  auto totals = empty<double>(5);
  bill({1, 5}, totals);
  check_totals("at first", totals, {10.8, 54, 16.2, 64.8, 162});

  prices[0] = 1000;
  tax = 0.5;
  bill({1, 5}, totals);
  check_totals("after the host's values change", totals, {10.8, 54, 16.2, 64.8, 162});

  fill(quantities, 1);
  bill({1, 5}, totals);
  check_totals("after the device's array changes", totals, {10.8, 27, 5.4, 16.2, 32.4});
} catch (const std::exception& error) {
  return example::report(error);
}
