// Integrates 1 / x by averaging it at random places.
#include <cmath>
#include <cstdio>

#include <kiln/algorithm.hpp>
#include <kiln/random.hpp>

#include "../support.hpp"

using namespace kiln;

constexpr int samples = 1'000'000;

double integrate(const auto& function, float low, float high) {
  auto generators = xoroshiro128p_states(samples, 42);
  auto fractions = empty<float>(samples);
  parallel_for(samples, [&](auto i) { fractions[i] = random_uniform(generators[i]); });
  // One kernel scales the samples, applies the function and adds up.
  return (high - low) * mean(function(low + (high - low) * fractions)).item();
}

int main() try {
  for (const float low : {1.0f, 2.0f}) {
    const float high = low + 1;
    const double area = integrate([](const auto& x) { return 1 / x; }, low, high);
    std::printf("from %g to %g: %.5f\n", low, high, area);
    example::check_near("the integral", area, std::log(high / low), 1e-3);
  }
} catch (const std::exception& error) {
  return example::report(error);
}
