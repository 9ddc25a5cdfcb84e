// KILN_LINT finds host variables that a lambda changes as if they were the kernel's.
#include <kiln/algorithm.hpp>
#include <kiln/bench/timed.hpp>
#include <kiln/linalg.hpp>
#include <kiln/random.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

const ScopedVariable lint("KILN_LINT", "1");

using Warnings = std::vector<std::string>;

Warnings warnings_of(detail::Callback<void(Span<int>)> body) {
  const CaughtWarnings caught;
  kernel([&](Span<int> x) { body(x); });
  return caught.all;
}

void check_one(const Warnings& warnings, const std::string& place, const char* text) {
  REQUIRE(warnings.size() == 1);
  check_contains(warnings[0], {place + ":", text});
}

int global_step = 1;

}  // namespace

TEST_CASE("a host counter in a branch is blamed on the innermost block that changes it") {
  const auto pushes = [](Span<int> x) {
    int top = 0;
    for (auto k : range(x.size())) {
      if_(x[k] > 0, [&] { x[top++] = 1; });
      if_(x[k] < 0, [&] { x[k] = 0; });
    }
    x[top] = 2;
  };
  check_one(warnings_of(pushes), here(-5), "this branch changes a host variable");

  const auto flags = [](Span<int> x) {
    bool is_found = false;
    auto chain = if_(x[0] == 0, [&] { x[1] = 1; });
    chain.else_([&] { x[1] = 2, is_found = true; });
    x[2] = is_found;
  };
  check_one(warnings_of(flags), here(-3), "this branch");
}

TEST_CASE("a host counter, a host flag and a swap of containers are found in loops") {
  const auto counts = [](Span<int> x) {
    int next = 0;
    for (auto& item : x) item = next++;
  };
  check_one(warnings_of(counts), here(-2), "this loop changes a host variable");

  const auto sets = [](Span<int> x) {
    int has_run = 0;
    while_([&] { return x[0] > 0; }, [&] { --x[0], has_run = 1; });
    x[1] = has_run;
  };
  check_one(warnings_of(sets), here(-3), "this loop");

  const auto swaps = [](Span<int> x) {
    std::vector<Var<int>> now(2), next(2);
    for (auto k : range(x.size())) {
      next[0] = now[1] + 1, next[1] = now[0];
      x[k] = next[0];
      std::swap(now, next);
    }
  };
  check_one(warnings_of(swaps), here(-6), "this loop");
}

TEST_CASE("state that outlives the lambda is found too") {
  int count = 0;
  const auto counts = [&](Span<int> x) {
    if_(x[0] > 0, [&] { x[1] = 0, ++count; });
    x[2] = count;
  };
  check_one(warnings_of(counts), here(-3), "this branch");

  auto from = zeros<int>(4), to = zeros<int>(4);
  const auto swaps = [&](Span<int>) {
    for (auto k : range(4)) to[k] = from[k] + 1, std::swap(from, to);
  };
  check_one(warnings_of(swaps), here(-2), "this loop");

  const CaughtWarnings caught;
  parallel_for(4, [&](auto i) { to[i] = count++; });
  check_one(caught.all, here(-1), "not for each element");
}

TEST_CASE("a [] lambda that would miss a global's new value is found") {
  auto x = zeros<int>(1);
  const CaughtWarnings caught;
  const auto step = [&] { parallel_for(1, [](auto i, auto y) { y[i] += global_step; }, x); };
  step();
  step();
  CHECK(caught.all.empty());
  global_step = 10;
  step();
  check_one(caught.all, here(-6), "Write [&]");
  CHECK(x[0].item() == 3);
}

TEST_CASE("host variables that no block changes for later code raise no alarm") {
  int runs = 0;
  const auto table = zeros<int>(4);
  const auto twice =
      device_function([&](Var<int> v) { return select(v > 0, [&] { return 2 * v; }, table[1]); });
  const auto honest = [&](Span<int> x) {
    const auto own = to_device<int>({1, 2, 3});
    auto now = x.slice(0, 2), next = x.slice(2, 4);
    auto& first = x[0];
    const auto sum = x[1] + x[2];
    const auto used_inside = x[3] * 2;
    auto generator = philox(1, global_id());
    for (auto k : range(x.size())) {
      int unrolled = 0;
      std::vector<Var<int>> parts;
      while (unrolled < 3) parts.push_back(own[unrolled++] + twice(x[k]));
      if_(parts[0] > sum, [&] { first += parts[2] + used_inside + table[k]; });
      const auto picked = table[2];
      x[k] += picked + (table[3] + 1);
      bench::timed([&] { ++x[k]; });
      assert_(k < 100, "short");
      std::swap(now, next);
      now[0] = warp_reduce(next[1]) + cast<int>(random_normal(generator));
    }
    assert_(first > 0, "positive");
    x[1] = sum + twice(first) + table[0] + cast<int>(svd(Var<Mat<float, 2, 2>>(x[0], 1, 2, 3)).s.x);
  };
  CHECK(warnings_of(honest) == Warnings{});
  CHECK(warnings_of([&](Span<int> x) {
          const int serial = ++runs;
          for (auto& item : x) if_(item > 0, [&] { item = serial; });
          x[0] = serial;
        }) == Warnings{});
}

TEST_CASE("a kernel with lists of arguments can be run again") {
  const CaughtWarnings caught;
  auto x = zeros<int>(2);
  kernel([](std::vector<Span<int>> all) {
    for (const auto& each : all)
      for (auto& item : each) ++item;
  })({1, 1}, std::vector<View<int>>{x, x.slice(1, 2)});
  CHECK(to_host(x) == Ints{1, 2});
  CHECK(caught.all == Warnings{});
}

TEST_CASE("kiln's own kernels raise no alarm") {
  const CaughtWarnings caught;
  auto x = to_device<float>({3, 1, 2, 4});
  const float least = 2;
  for (int call = 0; call < 2; ++call) {
    sort(x);
    CHECK(sum(map([&](auto v) { return select(v > least, [&] { return v; }, 0.0f); }, x)).item() ==
          7);
    CHECK(max(x * 2).item() == 8);
    auto y = zeros<float>(4);
    inclusive_scan(y, x);
    CHECK(y[3].item() == 10);
    matmul(y.reshape(2, 2), x.reshape(2, 2), x.reshape(2, 2));
    CHECK(y[0].item() == 7);
    auto counts = zeros<int>(2);
    histogram(counts, x, 0.0, 8.0);
    CHECK(to_host(counts) == Ints{3, 1});
  }
  CHECK(caught.all == Warnings{});
}
