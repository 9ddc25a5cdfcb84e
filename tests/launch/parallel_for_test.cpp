#include <cstdint>
#include <numeric>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

Ints count_up(Index size) {
  Ints values(static_cast<std::size_t>(size));
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Ints tabulate(int size, int (*value)(int)) {
  Ints values = count_up(size);
  for (int& each : values) each = value(each);
  return values;
}

void axpy(Index count, int a, View<const int> x, View<int> y) {
  parallel_for(
      count, [](auto i, auto k, auto from, auto to) { to[i] = k * from[i] + to[i]; }, a, x, y);
}

/// The PTX of the last kernel that `action` loads.
template <class Action>
std::string ptx_of(Action action) {
  static std::string ptx;
  auto& observer = detail::process_wide<detail::LoadObserver>();
  const auto old = std::exchange(observer.notify, [](const CompiledKernel& k) { ptx = k.ptx(); });
  const ScopedVariable checks("KILN_CHECKS", "0");
  action();
  observer.notify = old;
  return ptx;
}

void store_one(Var<Index> i, Span<int> x) { x[i] = 1; }
void store_two(Var<Index> i, Span<int> x) { x[i] = 2; }

}  // namespace

TEST_CASE("each iteration runs once, at any size, offset and stride") {
  constexpr int room = 7000;
  const auto x = to_device(count_up(room));
  for (const int count : {0, 1, 3, 4, 5, 255, 1023, 1024, 1025, 2051}) {
    for (const auto& [start, step] : {std::pair{0, 1}, {1, 1}, {4, 1}, {2, 3}, {room - 1, -2}}) {
      CAPTURE(count);

      auto y = full(5, room);
      axpy(count, 3, x.slice(start, none, step), y.slice(start, none, step));
      Ints expected(room, 5);
      for (int i = 0, at = start; i < count; ++i, at += step) expected[std::size_t(at)] += 3 * at;
      CHECK(to_host(y) == expected);
    }
  }
}

TEST_CASE("two and three dimensions visit each index once, whatever the shape") {
  for (const auto& [planes, rows, columns] :
       {std::array{1, 1, 1}, {2, 37, 68}, {3, 5, 1027}, {70, 2, 3}, {1, 131, 33}}) {
    auto cube = zeros<int>(planes, rows, columns);
    parallel_for(
        {planes, rows, columns},
        [](auto i, auto j, auto k, auto c) {
          c(i, j, k) += cast<int>((i * c.extent(1) + j) * c.extent(2) + k);
        },
        cube);
    CHECK(to_host(cube) == count_up(cube.size()));

    const auto offsets = to_device(count_up(columns));
    auto sheet = cube.reshape(-1, columns);
    parallel_for(
        {planes * rows, columns},
        [](auto i, auto j, auto m, auto o) { m(i, j) -= o[j] + cast<int>(i * m.extent(1)) - 7; },
        sheet, offsets);
    CHECK(to_host(sheet) == Ints(std::size_t(cube.size()), 7));
  }
}

TEST_CASE("more rows than a grid holds take several launches") {
  constexpr Index rows = 65535 * 2 * 4 + 9;
  auto visits = zeros<std::uint8_t>(rows);
  parallel_for(
      {rows, 65}, [](auto i, auto j, auto v) { if_(j == 64, [&] { v[i] += 1; }); }, visits);
  CHECK(to_host(visits) == std::vector<std::uint8_t>(rows, 1));
}

TEST_CASE("indices pass 32 bits" * needs_gpu()) {
  constexpr Index count = (Index{1} << 32) + 21;
  auto bytes = zeros<std::uint8_t>(count);
  parallel_for(
      count, [](auto i, auto x) { x[i] += cast<std::uint8_t>(1 + i / (count - 2)); }, bytes);
  CHECK(to_host(bytes.slice(-4, none)) == std::vector<std::uint8_t>{1, 1, 2, 2});
  CHECK(to_host(bytes.slice(0, 4)) == std::vector<std::uint8_t>{1, 1, 1, 1});
}

TEST_CASE("arguments that alias keep the order of one iteration's reads and writes") {
  const auto twice = [](auto i, auto a, auto b) {
    a[i] += 1;
    b[i] = b[i] * 2;
  };
  auto x = to_device(count_up(2001));
  parallel_for(2001, twice, x, x);
  CHECK(to_host(x) == tabulate(2001, [](int i) { return 2 * (i + 1); }));

  auto y = to_device(count_up(2001));
  parallel_for(2001, twice, x, y);
  CHECK(to_host(x) == tabulate(2001, [](int i) { return 2 * i + 3; }));
  axpy(2001, 2, y, y);
  CHECK(to_host(y) == tabulate(2001, [](int i) { return 6 * i; }));
}

TEST_CASE("return_ ends one iteration") {
  auto x = to_device(count_up(1500));
  auto y = full(-1, 1500);
  parallel_for(
      1500,
      [](auto i, auto a, auto b) {
        a[i] += 1;
        return_if(i % 3 == 0);
        b[i] = a[i];
      },
      x, y);
  CHECK(to_host(x) == tabulate(1500, [](int i) { return i + 1; }));
  CHECK(to_host(y) == tabulate(1500, [](int i) { return i % 3 == 0 ? -1 : i + 1; }));

  parallel_for(
      1500,
      [](auto i, auto b) {
        for (auto k : range(5)) {
          b[i] = k;
          return_if(k == i % 7);
        }
        b[i] = 9;
      },
      y);
  CHECK(to_host(y) == tabulate(1500, [](int i) { return i % 7 < 5 ? i % 7 : 9; }));
}

TEST_CASE("a body may gather, read neighbours, use atomics and guard a shorter array") {
  const auto x = to_device(count_up(1200));
  const auto few = full(100, 8);
  auto y = zeros<int>(1199);
  auto total = zeros<int>();
  parallel_for(
      1199,
      [](auto i, auto in, auto some, auto out, auto sum) {
        out[i] = in[i + 1] + in[in[i] / 2] + select(i < some.size(), some[i], 0);
        atomic_add(sum(), 1);
      },
      x, few, y, total);
  CHECK(to_host(y) == tabulate(1199, [](int i) { return i + 1 + i / 2 + (i < 8 ? 100 : 0); }));
  CHECK(total.item() == 1199);
}

TEST_CASE("a stencil treats its boundary as its branches say") {
  constexpr int rows = 45, columns = 37;
  const auto in = to_device(count_up(rows * columns), rows, columns);
  auto out = full(-1, rows, columns);
  parallel_for(
      {rows, columns},
      [](auto i, auto j, auto from, auto to, auto stop) {
        return_if(i >= stop);
        const auto is_inside = i > 0 && j < from.extent(1) - 1;
        if_(j == 0, [&] {
          to(i, j) = -2;
        }).else_if_(is_inside && j > 0, [&] {
            to(i, j) = from(i - 1, j) + from(i, j + 1);
          }).else_([&] { to(i, j) = -3; });
      },
      in, out, 42);
  CHECK(to_host(out) == tabulate(rows * columns, [](int k) {
          if (k / columns >= 42) return -1;
          if (k % columns == 0) return -2;
          return k < columns || k % columns == columns - 1 ? -3 : 2 * k - columns + 1;
        }));
}

TEST_CASE("an index past an array is reported with its line") {
  const ScopedVariable checks("KILN_CHECKS", "1");
  auto x = zeros<int>(1024);
  parallel_for(1028, [](auto i, auto a) { a[i] = 1; }, x);
  check_throws<BoundsError>([] { synchronize(); }, {here(-1), "extent 1024"});
}

TEST_CASE("the sanitizer sees iterations that depend on each other" * needs_cpu()) {
  const ScopedVariable sanitize("KILN_SANITIZE", "1");
  auto x = zeros<int>(4);
  auto y = zeros<int>(4);
  const auto gather = [](auto i, auto a, auto b) { b[0] = a[i]; };
  parallel_for(4, gather, x, y);
  check_throws<RaceError>([] { synchronize(); }, {here(-2)});
}

TEST_CASE("aligned arrays move 16 bytes at a time, and loads come before stores") {
  const auto x = zeros<float>(64);
  auto y = zeros<float>(64);
  const auto saxpy = [](auto i, auto a, auto from, auto to) { to[i] = a * from[i] + to[i]; };
  check_contains(ptx_of([&] { parallel_for(64, saxpy, 2.0f, x, y); }),
                 {"ld.global.nc.v4", "ld.global.v4", "st.global.v4"});

  const std::string shifted =
      ptx_of([&] { parallel_for(63, saxpy, 2.0f, y.slice(1, none), y.slice(1, none)); });
  CHECK(!contains(shifted, ".v4"));
  std::size_t most_in_a_row = 0, in_a_row = 0;
  for (std::size_t at = 0; (at = shifted.find(".global.", at + 1)) != std::string::npos;) {
    if (shifted[at - 1] == 'd') most_in_a_row = std::max(most_in_a_row, ++in_a_row);
    if (shifted[at - 1] == 't') in_a_row = 0;
  }
  CHECK(most_in_a_row >= 8);
}

TEST_CASE("a lambda that captures is never stale, and compiles once for each value") {
  const WithoutCrossCheck counting;
  auto x = zeros<int>(1);
  const auto store = [&](int k) {
    parallel_for(1, [k](auto i, auto a) { a[i] = k; }, x);
    return to_host(x)[0];
  };
  CHECK(Ints{store(4), store(8)} == Ints{4, 8});
  const CacheStats before = cache_stats();
  CHECK(store(4) == 4);
  CHECK(cache_stats().compiles + cache_stats().disk_hits == before.compiles + before.disk_hits);

  Ints stored;
  for (const auto function : {store_one, store_two}) {
    parallel_for(1, function, x);
    stored.push_back(to_host(x)[0]);
  }
  CHECK(stored == Ints{1, 2});
}

TEST_CASE("typed parameters convert and check their arguments") {
  auto x = zeros<float>(3);
  const auto fill = [](Var<int> i, Var<std::int8_t> k, Var<float> a, Span<float> y) {
    y[i] = a * k;
  };
  parallel_for(3, fill, 3, 0.5, x);
  CHECK(to_host(x) == std::vector<float>{1.5, 1.5, 1.5});
  check_throws<LaunchError>([&] { parallel_for(3, fill, 300, 0.5, x); },
                            {here(-1), "argument 1", "300"});
}

TEST_CASE("a vector of views is an argument") {
  const auto x = to_device<int>({1, 2});
  auto y = zeros<int>(2);
  for (const std::size_t count : {2u, 3u}) {
    parallel_for(
        2,
        [](auto i, auto all, Var<int> k, auto out) {
          for (const auto& each : all) out[i] += k * each[i];
        },
        std::vector(count, view_of(x)), 10L, y);
  }
  CHECK(to_host(y) == Ints{50, 100});
}

TEST_CASE("what makes iterations depend on each other is refused") {
  const auto waits = [](auto) { syncthreads(); };
  check_throws<TraceError>([&] { parallel_for(4, waits); }, {here(-1), "syncthreads", "kernel()"});
  const auto shares = [](auto i) { shared<int>(4)[i] = 1; };
  check_throws<TraceError>([&] { parallel_for(0, shares); }, {here(-1), "shared memory"});
  const auto shuffles = [](auto i) { shfl(i, 0); };
  check_throws<TraceError>([&] { parallel_for(4, shuffles); }, {here(-1), "shfl"});
  const auto idle = [](auto, auto) {};
  check_throws<LaunchError>([&] { parallel_for({3, -1}, idle); }, {here(), "{3, -1}", "0 or more"});
  check_contains(first_error("parallel_for({2, 2}, [](auto i) {});"),
                 {"one index for each extent"});
}
