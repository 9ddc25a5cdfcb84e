#include <cstdint>
#include <numeric>

#include "support/lines.hpp"
#include "support/programs.hpp"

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
  std::string ptx;
  const OnLoad on_load([&](const CompiledKernel& loaded) { ptx = loaded.ptx(); });
  const ScopedVariable checks("KILN_CHECKS", "0");
  action();
  return ptx;
}

void store_one(Var<Index> i, Span<int> x) { x[i] = 1; }
void store_two(Var<Index> i, Span<int> x) { x[i] = 2; }

using Body = detail::Callback<void(Var<Index>, Span<int>)>;
using Body2 = detail::Callback<void(Var<Index>, Var<Index>, Span<int, 2>, Span<int>)>;

/// Runs 8 iterations on 8 zeros, with no checks.
Ints run_eight(Body body) {
  const ScopedVariable checks("KILN_CHECKS", "0");
  auto x = zeros<int>(8);
  parallel_for(8, [&](Var<Index> i, Span<int> y) { body(i, y); }, x);
  return to_host(x);
}

/// The same over a matrix of ones of this shape, and 8 zeros.
Ints run_matrix(Index rows, Index columns, Body2 body) {
  const ScopedVariable checks("KILN_CHECKS", "0");
  auto x = zeros<int>(8);
  parallel_for(
      {rows, columns}, [&](auto i, auto j, auto m, auto y) { body(i, j, m, y); },
      full(1, rows, columns), x);
  return to_host(x);
}

/// `body` is on the caller's line.
template <class Exception>
void check_refused(Body body, const char* why,
                   detail::SourceLocation where = detail::SourceLocation::current()) {
  check_throws<Exception>([&] { run_eight(body); }, {here(0, where) + ":", why}, where);
}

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
  check_throws<RaceError>([] { synchronize(); }, {here(-2), "data race in global memory"});
}

TEST_CASE("aligned arrays move 16 bytes at a time, and loads come before stores" *
          needs_gpu_plans()) {
  // A GPU gives a thread several iterations that are no vector only if there are enough to fill it.
  constexpr int size = 1 << 20;
  const auto x = zeros<float>(size);
  auto y = zeros<float>(size);
  const auto saxpy = [](auto i, auto a, auto from, auto to) { to[i] = a * from[i] + to[i]; };
  check_contains(ptx_of([&] { parallel_for(64, saxpy, 2.0f, x, y); }),
                 {"ld.global.nc.v4", "ld.global.v4", "st.global.v4"});

  const std::string shifted =
      ptx_of([&] { parallel_for(size - 1, saxpy, 2.0f, y.slice(1, none), y.slice(1, none)); });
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

TEST_CASE("a thread's position is refused, since kiln chooses the threads") {
  check_refused<TraceError>([](auto, auto y) { y[global_id()] = 1; }, "global_id");
  check_refused<TraceError>([](auto i, auto y) { y[i] = thread_idx().x; }, "thread_idx");
  check_refused<TraceError>([](auto i, auto y) { y[i] = lane_id(); }, "lane_id");
  const auto blocks = device_function([] { return grid_dim().x; });
  check_throws<TraceError>([&] { run_eight([&](auto i, auto y) { y[i] = blocks(); }); },
                           {place_of("grid_dim()"), "grid_dim"});
}

TEST_CASE("a plain update of one element by several iterations is refused") {
  const char* why = "updates would be lost";
  check_refused<TraceError>([](auto i, auto y) { y[0] += cast<int>(i); }, why);
  check_refused<TraceError>([](auto i, auto y) { y[7] = max(y[7], cast<int>(i)); }, why);
  check_refused<TraceError>([](auto, auto y) { *y.data() += 1; }, why);
  check_refused<TraceError>([](auto i, auto y) { y[i % 2] += 1; }, why);
  check_refused<TraceError>([](auto i, auto y) { y[i / 2] += 1; }, why);
  check_refused<TraceError>([](auto i, auto y) { y[cast<int>(i) & 3] += 1; }, why);
  CHECK(run_eight([](auto i, auto y) { y[(i + 3) % 8] += 1; }) == Ints(8, 1));
  const auto each = [](auto i, auto y) {
    for (auto k : range(2)) y[k] ^= cast<int>(i);
  };
  check_throws<TraceError>([&] { run_eight(each); }, {place_of("y[k] ^="), why});
  auto few = zeros<int>(4);
  check_refused<TraceError>([&](auto i, auto y) { ++span_of(few)[y[i] % 4]; }, why);
  const auto add = device_function([](Var<int>& to, Var<int> v) { to += v; });
  check_refused<TraceError>([&](auto, auto y) { add(y[1], 2); }, why);

  const auto rows = [](auto i, auto j, auto m, auto y) { y[i] += m(i, j); };
  check_throws<TraceError>([&] { run_matrix(8, 2, rows); }, {here(-1), why, "{8, 2}"});
  CHECK(run_matrix(8, 1, rows) == Ints(8, 1));
  const auto diagonals = [](auto i, auto j, auto m, auto y) { y[2 * i + j] += m(i, j); };
  check_throws<TraceError>([&] { run_matrix(2, 3, diagonals); }, {here(-1), why});
  CHECK(run_matrix(4, 2, diagonals) == Ints(8, 1));

  CHECK(run_eight([](auto i, auto y) {
          y[0] = 1;
          if_(i == 3, [&] { y[1] += 2; });
          for (auto k : range(y.size() - 8)) y[k] += 1;
          auto own = local<int>(1);
          own[0] = 1;
          own[0] += 1;
          while_([&] { return atomic_cas(y[7], 0, 1, {.order = std::memory_order_acquire}) != 0; },
                 [] {});
          y[2] += own[0];
          atomic_store(y[7], 0, {.order = std::memory_order_release});
        }) == Ints{1, 2, 16, 0, 0, 0, 0, 0});
}

TEST_CASE("an access that is certain to leave its array is refused with no checks on") {
  const char* past = "index 8 is out of bounds for axis 0, which has extent 8";
  check_refused<BoundsError>([](auto i, auto y) { y[i + 1] = 1; }, past);
  check_refused<BoundsError>([](auto i, auto y) { y[i] = y[i - 1]; }, "index -1 is");
  check_refused<BoundsError>([](auto i, auto y) { y[2 * cast<int>(i)] = 1; }, "index 14 is");
  check_refused<BoundsError>([](auto i, auto y) { y[y.size() - i] = 1; }, past);
  check_refused<BoundsError>([](auto, auto y) { atomic_add(y[8], 1); }, past);
  check_refused<BoundsError>([](auto i, auto y) { y.slice(1, none)[i] = 1; }, "extent 7");
  CHECK(run_eight([](auto i, auto y) { y.slice(none, none, -1)[i] += 1; }) == Ints(8, 1));
  const auto pairs = [](auto i, auto y) {
    for (auto k : range(2)) y[i + k] = 1;
  };
  check_throws<BoundsError>([&] { run_eight(pairs); }, {place_of("y[i + k]"), past});
  const auto few = zeros<int>(4);
  check_refused<BoundsError>([&](auto i, auto y) { y[i] = span_of(few)[i]; }, "extent 4");
  const auto next = device_function([](Span<int> y, Var<Index> i) { return y[i + 1]; });
  check_throws<BoundsError>([&] { run_eight([&](auto i, auto y) { y[i] = next(y, i); }); },
                            {place_of("return y[i + 1]"), past});
  const auto turned = [](auto i, auto j, auto m, auto) { m(j, i) = 0; };
  check_throws<BoundsError>([&] { run_matrix(2, 3, turned); }, {here(-1), "index 2", "axis 0"});
  const auto by_rows = [](auto i, auto j, auto m, auto) { m[i][j + 1] = 0; };
  check_throws<BoundsError>([&] { run_matrix(2, 3, by_rows); }, {here(-1), "index 3", "axis 1"});
}

TEST_CASE("an access that something guards is never refused") {
  const auto x = to_device(count_up(8));
  const auto previous = device_function([](Span<const int> y, Var<Index> i) {
    if_(i == 0, [] { return_(0); });
    return y[i - 1];
  });
  CHECK(run_eight([&](auto i, auto y) {
          const auto in = span_of(x);
          Var<Index> k = i + 1;
          if_(k == 8, [&] { k = 0; });
          y[i] = in[k] + previous(in, i) + select(i < 7, in[i + 1], 0) + (i > 0 && in[i - 1] > 9);
          y[i] += in[cast<std::uint8_t>(i + 256)] - in[7 - i];
          for (auto step : range(3)) {
            if_(i + step >= 8, [] { break_(); });
            y[i] += in[i + step] * 0;
          }
          return_if(i == 7);
          y[i] -= in[i + 1];
        }) == Ints{-6, -3, 1, 5, 9, 13, 17, 13});
  const auto throws = [](auto i, auto y) {
    if_(i == 7, [] { throw_<std::domain_error>("the last"); });
    y[i + 1] = 1;
  };
  check_throws<std::domain_error>([&] { run_eight(throws); }, {"the last"});
}

TEST_CASE("a captured array that is also an argument keeps the order of reads and writes") {
  auto x = to_device(count_up(2048));
  auto y = zeros<int>(2048);
  const auto both = [&](auto i, auto a, auto b) {
    a[i] += 1;
    b[i] = span_of(x)[i];
  };
  parallel_for(2048, both, x, y);
  CHECK(to_host(y) == tabulate(2048, [](int i) { return i + 1; }));
  const auto reverse = [&](auto i, auto a, auto b) {
    span_of(x)[i] = 2 * a[i];
    b[i] = a[i];
  };
  parallel_for(2048, reverse, x, y);
  CHECK(to_host(y) == tabulate(2048, [](int i) { return 2 * i + 2; }));
}

TEST_CASE("any block and any share for each thread cover each iteration once") {
  Dim3 launched;
  for (const int per_thread : {1, 3, 8}) {
    for (const Dim3 block : {Dim3(96), Dim3(8, 5)}) {
      auto m = zeros<int>(7, 1004);
      parallel_for({.block = block, .per_thread = per_thread}, m.extents(), [&](auto i, auto j) {
        before_launch([&](const Launch& launch) { launched = launch.block; });
        m(i, j) += i * 1004 + j + 1;
      });
      Ints expected(std::size_t{7} * 1004);
      std::iota(expected.begin(), expected.end(), 1);
      CHECK(to_host(m) == expected);
      CHECK(launched == block);
    }
  }
}

TEST_CASE("a loop's options name it, check it, and choose its stream") {
  auto x = zeros<int>(4);
  const Stream stream;
  const Graph graph = Graph::capture(stream, [&] {
    const StreamScope elsewhere(StreamRef::legacy());
    parallel_for({.stream = stream}, 4, [&](auto i) { x[i] += 1; });
  });
  graph.launch();
  graph.launch();
  CHECK(to_host(x) == Ints(4, 2));

  for (const std::string name : {"first", "second"}) {
    const LoopOptions options{.name = name, .checks = true};
    const auto divides_by_zero = [&] {
      parallel_for(options, 4, [](auto i, auto y) { y[i] = 1 / (y[i] - 2); }, x);
      synchronize();
    };
    check_throws<DivisionError>(divides_by_zero, {name});
  }
  const auto loop_with = [](const LoopOptions& options) { parallel_for(options, 4, [](auto) {}); };
  check_throws<LaunchError>([&] { loop_with({.block = {4, 4}}); }, {here(-1), "is {4, 4, 1}"});
  check_throws<LaunchError>([&] { loop_with({.per_thread = -1}); },
                            {here(-3), ".per_thread is -1"});
}

TEST_CASE("a loop whose iterations read what others write is refused") {
  auto x = full(2, 9);
  auto m = full(2, 4, 5);
  const auto refused = [](auto extents, auto body) {
    check_throws<TraceError>([&] { parallel_for(extents, body); },
                             {"parallel_for_test.cpp", "another reads", "a second array"});
  };
  refused(9, [&](auto i) { x[i] /= x[0]; });
  refused(8, [&](auto i) { x[i + 1] += x[i]; });
  refused(6, [&](auto i) { x[8 - i] = x[5 - i]; });
  refused(m.extents(), [&](auto i, auto j) { m(i, j) -= m(i, 4); });
  refused(m.extents(), [&](auto i, auto j) { m(i, j) -= m(2, j); });
  refused(std::array<Index, 2>{3, 4}, [&](auto i, auto j) { m(i + 1, j) = m(i, j + 1); });
  CHECK(to_host(x) == Ints(9, 2));
}

TEST_CASE("a loop may read the elements of its output that it does not change") {
  auto x = to_device({1, 2, 3, 4, 5, 6});
  parallel_for(3, [&](auto i) { x[i] += x[i + 3]; });
  parallel_for(3, [&](auto i) { x[2 * i] -= x[2 * i + 1]; });
  parallel_for(5, [&](auto i) { x[i] *= x[5]; });
  parallel_for(1, [&](auto i) { x[i] += x[0]; });
  CHECK(to_host(x) == Ints{-24, 42, 30, 24, -6, 6});
  parallel_for(6, [&](auto i) { x[i] = x[1]; });
  CHECK(to_host(x) == Ints(6, 42));

  auto m = to_device(Ints{1, 2, 3, 4, 5, 6, 7, 8, 9}, 3, 3);
  parallel_for({2, 2}, [&](auto i, auto j) { m(i + 1, j + 1) -= m(i + 1, 0) * m(0, j + 1); });
  CHECK(to_host(m) == Ints{1, 2, 3, 4, -3, -6, 7, -6, -12});

  auto paths = to_device(Ints{0, 1, 9, 9, 0, 1, 1, 9, 0}, 3, 3);
  for (int k = 0; k < 3; ++k) {
    parallel_for(paths.extents(), [&](auto i, auto j) {
      paths(i, j) = min(paths(i, j), paths(i, k) + paths(k, j));
    });
  }
  CHECK(to_host(paths) == Ints{0, 1, 2, 2, 0, 1, 1, 2, 0});

  auto pairs = to_device(std::vector<Vec<int, 2>>{{1, 0}, {2, 0}, {3, 0}});
  parallel_for(2, [&](auto i) { pairs[i].y = pairs[i + 1].x; });
  CHECK(to_host(pairs)[1].y == 3);
}
