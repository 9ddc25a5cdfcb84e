// Each row of a matrix is the mirror of the one above, plus 1. A thread reads what another block
// wrote, so the whole grid waits between rows.
#include <algorithm>
#include <cstdio>
#include <vector>

#include <kiln/kiln.hpp>

#include "../support.hpp"

using namespace kiln;

int main() try {
  const auto fill_rows = kernel([](Span<int, 2> m) {
    for (auto row : range(1, m.extent(0))) {
      const auto mirrored = m[row - 1].slice(none, none, -1);
      for (auto column : grid_stride(m.extent(1))) m(row, column) = mirrored[column] + 1;
      grid_sync();
    }
  });

  constexpr int n = 1024, block = 32;
  auto m = zeros<int>(n, n);
  // All blocks must fit the device at once.
  const Index most = fill_rows.compile(m).max_cooperative_blocks(block);
  const Index blocks = std::min<Index>(n / block, most);
  fill_rows({blocks, block}, m);

  for (int row = 0; row < n; ++row)
    example::check(to_host(m[row]) == std::vector<int>(n, row), "row " + std::to_string(row));
  std::printf("%ld blocks of a possible %ld filled %d rows in turn\n", blocks, most, n);
} catch (const std::exception& error) {
  return example::report(error);
}
