// Past a limit, tracing stops with the user's line and the fix. Up to it, kernels work.
#include <array>
#include <cstdint>
#include <functional>
#include <thread>

#include "support/lines.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

template <std::size_t Size>
using Bytes = Var<std::array<std::uint8_t, Size>>;

void check_refused(const std::function<void(Span<int>)>& body, Parts parts) {
  check_throws<TraceError>([&] { kernel([&](Span<int> x) { body(x); }); }, parts);
}

/// Counts `count` in branches that nest so deep.
void nest(Var<int>& count, int depth) {
  ++count;
  if (depth > 0) if_(count > 0, [&] { nest(count, depth - 1); });
}

/// One expression, in which each level needs its parentheses.
Var<int> alternate(const Var<int>& x, int depth) {
  return depth == 0 ? Var<int>(x + 0) : Var<int>(depth - alternate(x, depth - 1));
}

}  // namespace

TEST_CASE("an endless host loop stops at the limit on statements") {
  const auto body = [](Span<int> /*x*/) {
    for (;;) syncthreads();
  };
  check_refused(body, {place_of("for (;;)"), "500000 statements", "range(n)"});
}

TEST_CASE("an endless host loop stops even if it records no statement") {
  const auto body = [](Span<int> x) {
    const Var<int> first = x[0];
    for (;;) Var<int> unused = first;
  };
  check_refused(body, {place_of("for (;;)"), "5000000 values", "range(n)"});
}

TEST_CASE("a helper that recurses in a branch stops at the limit on nesting") {
  const std::function<void(Span<int>)> descend = [&](Span<int> x) {
    if_(x[0] > 0, [&] { descend(x); });
  };
  check_refused(descend, {place_of("descend(x)"), "2000 deep", "device_function"});
}

TEST_CASE("a helper that recurses with no branch stops before the stack ends") {
  const std::function<Var<int>(Var<int>)> factorial = [&](Var<int> n) -> Var<int> {
    return select(n < 2, 1, n * factorial(n - 1));
  };
  // The main thread's stack may have no limit.
  std::thread([&] {
    check_refused([&](Span<int> x) { x[0] = factorial(x[0]); },
                  {"limits_test.cpp:", "stack", "device_function"});
  }).join();
}

TEST_CASE("cases count as levels, and so do blocks that && moves") {
  const auto many_cases = [](Span<int> x) {
    auto choice = switch_(x[0]);
    for (int k = 0;; ++k) std::move(choice).case_(k, [&] { x[1] = k; });
  };
  check_refused(many_cases, {place_of("case_(k"), "2000 deep", "case_"});

  const std::function<Var<bool>(Var<int>&, int)> all = [&](Var<int>& count, int more) -> Var<bool> {
    return more == 0 ? Var<bool>(true) : ++count > 0 && all(count, more - 1);
  };
  check_refused([&](Span<int> x) { x[1] = all(x[0], 2100); },
                {place_of("++count > 0"), "2000 deep"});
}

TEST_CASE("an expression stops at its limit") {
  check_refused([](Span<int> x) { x[0] = alternate(x[1], 1100); },
                {place_of("depth - alternate"), "1000 operations deep", "sum += x"});
}

TEST_CASE("device functions that keep making new ones stop at their limit") {
  const std::function<void(Span<int>)> descend = [&](Span<int> x) {
    device_function([&](Span<int> inner) { descend(inner); })(x);
  };
  check_refused(descend, {place_of("descend(inner)"), "200 deep", "auto& self"});
}

TEST_CASE("a destructor that records while a limit's error unwinds does not end the program") {
  struct Counter {
    ~Counter() {
      if_(count > 0, [&] { ++count; });
    }
    Var<int>& count;
  };
  const std::function<void(Span<int>)> descend = [&](Span<int> x) {
    const Counter counter{x[0]};
    if_(x[0] > 0, [&] { descend(x); });
  };
  check_refused(descend, {"2000 deep"});
}

TEST_CASE("arguments are refused before the first statement, even if they are not used") {
  bool has_gone_on = false;
  const auto body = [&](Bytes<32680> /*blob*/, Span<int> out) {
    out[0] = 1;
    has_gone_on = true;
  };
  check_throws<TraceError>([&] { kernel(body, {.name = "big"}); },
                           {place_of("kernel(body"), "\"big\"", "32704 bytes", "32764", "Array"});
  CHECK_FALSE(has_gone_on);
}

TEST_CASE("the most arguments leave room for kiln's own") {
  std::array<std::uint8_t, 32672> blob{};
  blob.back() = 7;
  auto out = zeros<int>(1);
  const auto body = [](Bytes<32672> bytes, Span<int> to) {
    grid_sync();
    to[0] = bytes[32671 - to[0]];
  };
  kernel(body, {.debug = true})({1, 1}, blob, out);
  CHECK(to_host(out) == Ints{7});
}

TEST_CASE("the deepest blocks and the deepest expression compile and run") {
  const auto body = [](Span<int> x) {
    Var<int> count = x[0];
    nest(count, 2000);
    x[0] = count;
    x[1] = alternate(x[1], 990);
  };
  CHECK(run({0, 5}, body, {1, 1}, {.optimize = false}) == Ints{2001, 500});
}

TEST_CASE("each copy of a collective's operation counts towards the limit of local memory") {
  const auto add = [](auto a, auto b) {
    const auto scratch = local<int>(30000);
    scratch[a & 1] = b;
    return a + scratch[a & 1];
  };
  check_throws<TraceError>([&] { run({1}, [&](Span<int> x) { x[0] = block_reduce(x[0], add); }); },
                           {here(-5), "local arrays take"});
}
