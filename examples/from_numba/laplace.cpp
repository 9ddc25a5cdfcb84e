// Heat spreads from the middle of a bar. One launch takes all the steps, with a grid_sync after
// each.
#include <cstdio>
#include <numeric>
#include <utility>
#include <vector>

#include <kiln/kiln.hpp>

#include "../support.hpp"

using namespace kiln;

void diffuse(Span<double> from, Span<double> to, Var<int> steps) {
  // Beyond the ends of the bar it is 0 degrees.
  const auto at = [&](const Var<Index>& i) {
    return select(i >= 0 && i < from.size(), from[i], 0);
  };
  for (auto step : range(steps)) {
    for (auto i : grid_stride(from.size()))
      to[i] = from[i] + 0.25 * (at(i - 1) - 2 * from[i] + at(i + 1));
    grid_sync();
    std::swap(from, to);  // The spans change places, and no element moves.
  }
}

int main() try {
  constexpr int points = 1001, middle = points / 2, steps = 10'000;
  constexpr double heat = 10'000;
  auto even = zeros<double>(points), odd = zeros<double>(points);
  fill(even[middle], heat);

  // On the CPU device a few threads are quickest, since each of them waits at every step.
  kernel(diffuse)(cover(example::gpu_or_cpu(points, 32), {.block = 32}), even, odd, steps);

  const std::vector<double> bar = to_host(odd);
  const double total = std::accumulate(bar.begin(), bar.end(), 0.0);
  std::printf("after %d steps the middle has %.6f of %.6f\n", steps - 1, bar[middle], total);
  example::check_near("the total heat", total, heat, 1e-7 * heat);
  example::check_near("the heat in the middle", bar[middle], 56.421074176, 1e-8);
} catch (const std::exception& error) {
  return example::report(error);
}
