// How long one load takes, by the size of the working set: the steps are L1, L2 and device memory.
// `--json FILE` keeps the results, and `kiln plot FILE --y time-per-operation` draws them.
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

#include <kiln/bench.hpp>

using namespace kiln;

constexpr int line_bytes = 128;
constexpr int ints_in_line = line_bytes / sizeof(int);

/// Each line of the cache names the next. They form one ring, in an order that cannot be guessed.
Array<int> make_ring(Index bytes) {
  std::vector<int> order(static_cast<std::size_t>(bytes / line_bytes));
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937());
  std::vector<int> ring(order.size() * ints_in_line);
  for (std::size_t k = 0; k < order.size(); ++k)
    ring[static_cast<std::size_t>(order[k]) * ints_in_line] =
        order[(k + 1) % order.size()] * ints_in_line;
  return to_device(ring);
}

bench::Report latency() {
  // Each load needs the one before it, and each launch goes on from where the last one stopped.
  const auto chase = kernel([](Span<const int> ring, Span<int, 0> place, Var<Index> steps) {
    Var<int> at = place();
    for ([[maybe_unused]] auto step : range(steps)) at = ring[at];
    place() = at;
  });

  constexpr int steps = 1 << 16;
  const bool is_gpu = Device::current().is_gpu();
  const auto sizes = bench::axis("bytes", bench::powers_of_two(13, is_gpu ? 27 : 17));
  bench::Report report = bench::sweep("memory latency", sizes, [&](Index bytes) {
    const auto ring = make_ring(bytes);
    auto place = zeros<int>();
    chase({1, 1}, ring, place, bytes / line_bytes);  // A whole lap fills the caches.
    if (place.item() != 0) throw std::runtime_error("the lap did not end where it began");
    return bench::measure([&] { chase({1, 1}, ring, place, steps); },
                          {.operations = steps, .mode = bench::Mode::hot, .max_seconds = 0.05});
  });

  std::printf("%12s %12s\n", "bytes", "ns a load");
  for (const bench::Measurement& result : report)
    std::printf("%12s %12.1f\n", result.parameters[0].value.c_str(), 1e9 * result.median / steps);
  return report;
}

int main(int argc, char** argv) { return bench::main(argc, argv, {{"latency", latency}}); }
