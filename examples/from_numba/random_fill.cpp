// Fills a volume with random numbers, from a grid that is smaller than it along every axis.
#include <cstdio>

#include <kiln/algorithm.hpp>
#include <kiln/random.hpp>

#include "../support.hpp"

using namespace kiln;

void fill_randomly(Span<float, 3> volume, Span<Xoroshiro128p, 3> generators) {
  const auto x = global_id(0), y = global_id(1), z = global_id(2);
  auto generator = generators(z, y, x);  // A copy, in registers.
  for (auto plane : range(z, volume.extent(0), global_size(2))) {
    for (auto row : range(y, volume.extent(1), global_size(1))) {
      for (auto column : range(x, volume.extent(2), global_size(0)))
        volume(plane, row, column) = random_uniform(generator);
    }
  }
  generators(z, y, x) = generator;
}

int main() try {
  const Index shrink = example::gpu_or_cpu(1, 8);
  auto volume = empty<float>(701 / shrink, 900 / shrink, 719 / shrink);
  const Index blocks = 16 / shrink, threads = 8, side = blocks * threads;
  auto generators = xoroshiro128p_states(side * side * side, 1);

  kernel(fill_randomly)({{blocks, blocks, blocks}, {threads, threads, threads}}, volume,
                        generators.reshape(side, side, side));

  const float average = mean(volume).item();
  std::printf("%ld numbers have the mean %.5f\n", volume.size(), average);
  example::check_near("the mean", average, 0.5, 0.01);
  example::check(all(volume >= 0 && volume <= 1).item(), "a number is not from 0 to 1");
} catch (const std::exception& error) {
  return example::report(error);
}
