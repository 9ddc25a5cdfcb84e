// Rows for finding how far processes of one program differ. docs/performance.md has the commands.
#include <kiln/algorithm.hpp>

#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

/// The row "planted" takes about 50 us, and `slowdown` times that.
void time_rows(double slowdown) {
  const auto chain = kernel([](Var<int> trips) {
    Var<float> v = bench::opaque(0.5f);
    for ([[maybe_unused]] auto trip : range(trips).unroll(1)) {
      for (int k = 0; k < 50; ++k) v = fma(v, v, v);
    }
    bench::keep(v);
  });
  const auto space = bench::axis("L2", {bench::Mode::cold, bench::Mode::hot});
  add_to_table(bench::sweep("planted", space, [&](bench::Mode mode) {
    return bench::measure(bench::bind(chain, {1, 32}, static_cast<int>(460 * slowdown)),
                          {.mode = mode, .max_seconds = 0.05});
  }));
  const auto sizes = space * bench::axis("n", bench::powers_of_two(10, 26, 2));
  add_to_table(bench::sweep("", sizes, [](bench::Mode mode, Index n) {
    auto x = empty<float>(n), y = zeros<float>(n);
    parallel_for(n, [&](auto i) { x[i] = sin(cast<float>(i)); });
    bench::Report both = bench::measure([&] { assign(y, 2.0f * x + y); },
                                        {.name = "saxpy", .mode = mode, .max_seconds = 0.02});
    both.add(
        bench::measure([&] { return sum(x); }, {.name = "sum", .mode = mode, .max_seconds = 0.02}));
    return both;
  }));
  add_to_table(
      bench::measure(bench::bind(chain, {1, 32}, 0),
                     {.name = "a launch", .mode = bench::Mode::host, .max_seconds = 0.02}));
}

const Group steady("noise", [] { time_rows(1); }, Group::request);
const Group slowed("noise-slowed", [] { time_rows(1.05); }, Group::request);

}  // namespace
