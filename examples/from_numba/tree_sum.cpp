// One block adds up an array in shared memory, halving the number of partial sums at each step.
//
// This shows the method. A program would call block_reduce in a kernel, or sum on the host.
#include <cstdio>
#include <numeric>
#include <vector>

#include <kiln/kiln.hpp>

#include "../support.hpp"

using namespace kiln;

constexpr int threads = 1024;

/// Leaves the sum in the first element.
void add_up(Span<int> values) {
  auto partial = shared<int>(threads);
  auto t = thread_idx().x;
  partial[t] = values[t];
  for (int half = threads / 2; half > 0; half /= 2) {  // A C++ loop, so it unrolls.
    syncthreads();
    if_(t < half, [&] { partial[t] += partial[t + half]; });
  }
  if_(t == 0, [&] { values[0] = partial[0]; });
}

int main() try {
  std::vector<int> values(threads);
  std::iota(values.begin(), values.end(), 0);
  kernel(add_up)({1, threads}, copy_in_out(values));
  std::printf("0 + 1 + ... + %d = %d\n", threads - 1, values[0]);
  example::check_near("the sum", values[0], 523'776, 0);
} catch (const std::exception& error) {
  return example::report(error);
}
