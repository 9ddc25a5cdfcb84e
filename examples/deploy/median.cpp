// `median COUNT` finds the median of some scrambled numbers. Its kernels are inside its own file.
#include <cstdio>
#include <cstdlib>

#include <kiln/algorithm.hpp>

using namespace kiln;

int main(int argc, char** argv) try {
  constexpr Index prime = 2'147'483'647;
  const Index count = argc == 2 ? std::atol(argv[1]) : 0;
  if (count < 1 || count >= prime) throw Error("give a count of numbers, such as 1000000");

  auto numbers = empty<Index>(count);
  parallel_for(count, [&](auto i) { numbers[i] = i * prime % count; });  // Each of 0 to count - 1.
  sort(numbers);
  const Index median = numbers[count / 2].item();

  std::printf("median %ld on %s, with %ld kernels compiled\n", median,
              Device::current().name().c_str(), cache_stats().compiles);
  return median == count / 2 ? 0 : 1;
} catch (const Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
