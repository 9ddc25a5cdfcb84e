// Cases in which an analysis could prove what is not so.
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

TEST_CASE("bounds stay exact for integers that a double cannot hold") {
  constexpr Index large = Index{1} << 60;
  // Rounding would lose the bit, and take this for 1 in every case.
  const auto zero_if_odd = [=](const Var<Index>& x) { return large - (x & 1) - large + 1; };
  const auto divide = [&](Span<Index> x) { x[1] /= zero_if_odd(x[0]); };
  CHECK(run<Index>({1, 5}, divide, {1, 1}, {.checks = false}) == std::vector<Index>{1, 0});
  check_throws<DivisionError>([&] { run<Index>({1, 5}, divide, {1, 1}, {.checks = true}); },
                              {"division by zero"});
}
