// Rare programs that an analysis or a pass could get wrong.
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

TEST_CASE("a store in a loop that may wait evaluates its index once") {
  const auto fill_queue = [](Span<int> x) {
    Var<int> item = 10;
    while_([&] { return atomic_load(x[0]) < 4; }, [&] { x[atomic_add(x[0], 1)] = item++; });
  };
  CHECK(run({1, 0, 0, 0, 0, 0, 0, 0}, fill_queue, {1, 1}, {.checks = false}) ==
        Ints{4, 10, 11, 12, 0, 0, 0, 0});
}

TEST_CASE("a loop waits for another thread even if it polls only in the index of a store") {
  const auto wait_for_last = [](Span<int> x) {
    if_(thread_idx().x == 32, [&] { atomic_store(x[0], 1); });
    return_if(thread_idx().x != 0);
    const Span<int> seen = x.slice(1, none);
    while_([&] { return seen[1] == 0; }, [&] { seen[atomic_load(x[0])] = 7; });
    seen[0] = 0;
  };
  CHECK(run({0, 0, 0}, wait_for_last, {1, 33}, {.checks = false}) == Ints{1, 0, 7});
}

TEST_CASE("a loop that may wait can assign to a span that is only read") {
  const auto add_up = [](Span<const int> items, Span<int> total) {
    while_([&] { return items.size() > 0; },
           [&] {
             atomic_add(total[0], items[0]);
             items = items.slice(1, none);
           });
  };
  auto total = zeros<int>(1);
  kernel(add_up)({1, 1}, to_device(Ints{1, 2, 3}), total);
  CHECK(to_host(total) == Ints{6});
}

TEST_CASE("the negative of the least short wraps to itself") {
  const auto negate = [](Span<short> x) {
    const Var<short> plain = -x[0];
    const Var<short> subtracted = 0 - x[0];
    const Var<short> multiplied = x[0] * -1;
    x[1] = plain < x[1];
    x[2] = subtracted >> 16;
    x[3] = cast<Index>(multiplied) / 4096;
  };
  CHECK(run<short>({-32768, 0, 0, 0}, negate) == std::vector<short>{-32768, 1, -1, -8});
  // Only a GPU gets it wrong, and only from this instruction.
  CHECK_FALSE(contains(kernel(negate).compile(Arch{90}).ptx(), "neg.s16"));
}
