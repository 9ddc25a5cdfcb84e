// `autotuned` tunes once for each shape, and each call then has the effect of one launch.
#include <kiln/algorithm.hpp>
#include <kiln/bench.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

const bench::Options quick{.max_seconds = 0, .min_samples = 3, .file = ""};

}  // namespace

TEST_CASE("each call works in place once, and only a new shape tunes") {
  int made = 0;
  const auto add = bench::autotuned(
      bench::axis("items", {1, 2}) * bench::axis("block", {32, 64, 4096}),
      [&](int items, int block, View<int> y, int step) {
        ++made;
        const auto candidate = kernel([=](Span<int> to, Var<int> by) {
          for (int k = 0; k < items; ++k) {
            const auto i = global_id() * items + k;
            if_(i < to.size(), [&] { to[i] += by; });
          }
        });
        return bench::bind(candidate, cover(y.size(), {.block = block}), y, step);
      },
      quick);
  auto x = zeros<int>(100), other = zeros<int>(100), longer = zeros<int>(101);
  add(x, 1);
  CHECK(std::exchange(made, 0) == 7);
  const auto before = cache_stats();
  add(x, 10);
  add(other, 5);
  CHECK(std::exchange(made, 0) == 2);
  CHECK(cache_stats().memory_hits == before.memory_hits);  // The kernel was not even printed again.
  add(longer, 2);
  CHECK(made == 7);
  CHECK(to_host(x) == Ints(100, 11));
  CHECK(to_host(other) == Ints(100, 5));
  CHECK(to_host(longer) == Ints(101, 2));
}

TEST_CASE("a kernel sees each call's own captures, and a wrong candidate never runs") {
  const auto fill = bench::autotuned(
      bench::types<int, Index, std::int8_t>("type"),
      [](auto type, View<int> y, View<const int> x, int value) {
        using T = typename decltype(type)::type;
        return bench::bind(kernel([=](Span<int> to) { to[0] = cast<T>(x[0] + value); }), {1, 1}, y);
      },
      quick);
  auto y = zeros<int>(1);
  for (const int value : {1000, 2000, 1000}) {
    for (const int first : {1, 2}) {
      const auto x = full(first, 1);
      fill(y, x, value);
      CHECK(y[0].item() == first + value);
    }
  }
}

TEST_CASE("a call that rules out the winner takes the next candidate") {
  const auto set = kernel([](Span<int> to, Var<int> value) { to[0] = value; });
  const auto store = bench::autotuned(
      bench::axis("factor", {2, 3}),
      [&](int factor, View<int> y, int value) {
        return value % factor == 0 ? bench::bind(set, {1, 1}, y, value)
                                   : bench::skip("no multiple");
      },
      quick);
  auto y = zeros<int>(1);
  for (const int value : {2, 3, 6, 4}) {
    store(y, value);
    CHECK(y[0].item() == value);
  }
  check_throws<Error>([&] { store(y, 1); }, {"no candidate is left", "no multiple"});
}

TEST_CASE("tuning leaves no trace in arrays that are captured, or reached by other means") {
  const auto blocks = bench::axis("block", {1, 2});
  auto count = zeros<int>(1);
  const auto captures = bench::autotuned(
      blocks,
      [&](int block, View<int> y) {
        return bench::bind(
            kernel([&](Span<int> to) { ++to[global_id()], atomic_add(count[0], 1); }),
            {2 / block, block}, y);
      },
      quick);
  const auto points = bench::autotuned(
      blocks,
      [](int block, View<int> y) {
        return bench::bind(kernel([](Var<int*> to) { ++to[global_id()]; }), {2 / block, block},
                           y.data());
      },
      quick);
  const auto plain = bench::autotuned(
      blocks, [](int, View<int> y) { return [=] { parallel_for(2, [&](auto i) { ++y[i]; }); }; },
      quick);
  const CaughtWarnings unchecked;
  auto x = zeros<int>(2);
  captures(x), points(x), plain(x);
  CHECK(to_host(x) == Ints{3, 3});
  CHECK(count[0].item() == 2);
}

TEST_CASE("what a plain callable captures is put back, whatever else it runs") {
  auto total = zeros<int>(3);
  auto both = zeros<int>(2, 3);
  Array<std::int64_t, 0> last;
  Array<Index> table;
  const auto add = bench::autotuned(
      bench::axis("per thread", {1, 2}),
      [&](int count, View<const int> x, View<int> y) {
        return [&, count, x, y] {
          parallel_for({.per_thread = count}, 2, [&](auto i) { total[i] += x[i]; });
          total.slice(1, 3) += 10;
          if (table.size() == 0) table = eval(arange(3) + 7);
          copy(both.transpose()[1], eval(both.transpose()[1] + 1));
          assign(y, y + x);
          sort(y);
          last = sum(y);
        };
      },
      quick);
  auto y = zeros<int>(3);
  add(to_device({3, 2, 1}), y);
  CHECK(to_host(total) == Ints{3, 12, 10});
  CHECK(to_host(both) == Ints{0, 1, 0, 0, 1, 0});
  CHECK(to_host(y) == Ints{1, 2, 3});
  CHECK(last.item() == 6);
  CHECK(to_host(table) == std::vector<Index>{7, 8, 9});
}

TEST_CASE("a plain callable that gives another result does not win") {
  const auto add = bench::autotuned(bench::axis("share", {1, 4}),
                                    [](int share, View<int> y) {
                                      return [=] {
                                        parallel_for(y.size() / share, [&](auto i) { ++y[i]; });
                                        return 1.0 / share;
                                      };
                                    },
                                    {.mode = bench::Mode::manual, .max_seconds = 0});
  auto y = zeros<int>(8);
  add(y);
  CHECK(to_host(y) == Ints(8, 1));
}

TEST_CASE("work whose outputs are unknown is refused before it runs") {
  int calls = 0;
  const auto blind =
      bench::autotuned(bench::axis("n", {1, 2}), [&](int) { return [&] { ++calls; }; });
  check_throws<Error>([&] { blind(); }, {"cannot put back", "as arguments of the call"});
  CHECK(calls == 0);
}
