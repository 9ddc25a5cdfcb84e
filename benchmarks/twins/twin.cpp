#include <algorithm>
#include <random>

#include <kiln/random.hpp>

#include "twin.hpp"

namespace twins {

using namespace kiln;

std::vector<const Twin*>& all() {
  static std::vector<const Twin*> twins;
  return twins;
}

Twin::Twin(const char* title, std::string text, void (*body)(Race&))
    : name(title), cuda(std::move(text)), run(body) {
  all().push_back(this);
}

std::vector<Launch> Race::one_thread_each(const std::vector<int>& extents) {
  if (extents.size() == 1) return {cover(extents[0], {.block = 256})};
  const Dim3 threads =
      extents.size() == 2 ? Dim3(extents[1], extents[0]) : Dim3(extents[2], extents[1], extents[0]);
  return {cover(threads, {.block = {32, 8}}), cover(threads, {.block = {128, 2}})};
}

Array<double> random_numbers(double low, double high, Index count) {
  static u64 calls = 0;
  auto numbers = empty<double>(count);
  parallel_for(
      count,
      [](auto i, Span<double> to, Var<u64> seed, Var<double> least, Var<double> width) {
        auto generator = philox(seed, i);
        to[i] = least + width * random_uniform<double>(generator);
      },
      numbers, ++calls, low, high - low);
  return numbers;
}

Csr::Csr(int rows, int mean, int band) {
  std::minstd_rand engine(1);
  std::vector<int> ends{0}, entries;
  for (int row = 0; row < rows; ++row) {
    const int count = static_cast<int>(engine() % static_cast<unsigned>(2 * mean + 1));
    const int first = std::max(row - band, 0);
    const int gap = (std::min(row + band, rows) - first) / std::max(count, 1);
    for (int k = 0; k < count && gap > 0; ++k)
      entries.push_back(first + k * gap + static_cast<int>(engine() % static_cast<unsigned>(gap)));
    ends.push_back(static_cast<int>(entries.size()));
  }
  starts = to_device(ends);
  columns = to_device(entries);
}

}  // namespace twins
