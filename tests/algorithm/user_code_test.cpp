// The user's functions in algorithms: how often they run, and what they may reach.
#include <functional>
#include <numeric>

#include <kiln/algorithm.hpp>

#include "support/lines.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// Holds a function that is chosen at run time, so that each algorithm is instantiated once.
using Unary = std::function<Var<int>(Var<int>)>;
using Binary = std::function<Var<int>(Var<int>, Var<int>)>;

auto mapped(Unary function, View<const int> x) { return map(std::move(function), x); }

Ints count_up(std::size_t size) {
  Ints values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

using Epilogue = std::function<Var<float>(Var<float>, Var<Index>, Var<Index>, Span<float, 2>)>;

int global_number = 0;

}  // namespace

TEST_CASE("a [&] lambda sees a global change") {
  auto x = zeros<int>(2);
  for (const int k : {1, 2}) {
    global_number = k;
    assign(x, map([&](auto v) { return v + global_number; }, x));
  }
  CHECK(to_host(x) == Ints{3, 3});
}

TEST_CASE("in a trace, an algorithm may read any array but write only to the trace's own") {
  auto x = full(1, 4096);
  auto a = full(1.0f, 64, 64);
  const Unary same = [](auto v) { return v; };
  const Binary add = std::plus<>{};
  const Epilogue keep = [](auto sum, auto, auto, auto) { return sum; };
  const auto run_all = [&](View<int> y, View<float, 2> c, int first) {
    if (first <= 0) assign(y, mapped(same, x));
    if (first <= 1) copy_if(y, mapped(same, x), x);
    if (first <= 2) inclusive_scan(y, mapped(same, x), add);
    matmul(c, std::as_const(a), std::as_const(a), keep, a);
  };
  for (const char* checks : {"0", "1"}) {
    const ScopedVariable mode("KILN_CHECKS", checks);
    auto results = zeros<int>(3);
    kernel([&](Span<int> out) {
      auto y = empty<int>(4096);
      auto c = empty<float>(64, 64);
      run_all(y, c, 0);
      out[0] = sum(mapped(same, x)).item();
      out[1] = span_of(y)[99];
      out[2] = cast<int>(span_of(c)(1, 2));
    })({1, 1}, results);
    CHECK(to_host(results) == Ints{4096, 100, 64});
  }
  for (const int first : {0, 1, 2, 3}) {
    check_throws<TraceError>([&] { kernel([&] { run_all(x, a, first); }); },
                             {here(line_of("first <= 0") + first - __LINE__), "made outside"});
  }
}

TEST_CASE("a function with effects runs once for each element") {
  const auto x = full(1, 1001);
  auto y = empty<int>(1001);
  auto calls = zeros<int>();
  const auto scale = full(2);
  const auto counted =
      mapped([&](auto v) { return atomic_add(span_of(calls)(), 1), v * scale.item(); }, x);
  CHECK(sum(counted).item() == 2002);
  CHECK(calls.item() == 1001);
  inclusive_scan(y, counted, Binary(std::plus<>{}));
  CHECK(calls.item() == 2002);
  CHECK(y[1000].item() == 2002);
  CHECK(copy_if(y, counted, x).item() == 1001);
  CHECK(calls.item() == 3003);
}

TEST_CASE("what would show that a function runs more than once is refused") {
  auto x = zeros<int>(4);
  auto calls = zeros<int>();
  const Unary counts = [&](auto v) { return atomic_add(span_of(calls)(), 1) + v; };
  check_throws<TraceError>([&] { assign(x, mapped(counts, x.slice(0, 1))); },
                           {here(-2), "atomic_add", "broadcast"});
  const Binary prints = [](auto a, auto b) { return print("{}", a), a + b; };
  check_throws<TraceError>([&] { inclusive_scan(x, mapped(counts, x), prints); },
                           {here(-2), "print", "more than once"});
  const Unary adds = [&](auto v) { return span_of(calls)() += v; };
  check_throws<TraceError>([&] { (void)sum(mapped(adds, x)); },
                           {here(-1), "updates would be lost"});
  const Unary lanes = [](auto) { return lane_id(); };
  check_throws<TraceError>([&] { (void)sum(mapped(lanes, x)); }, {here(-1), "lane_id"});
  const Unary leaves = [](auto v) { return return_if(v < 0), v; };
  check_throws<TraceError>([&] { (void)sum(mapped(leaves, x)); }, {here(-1), "return_ would"});
  check_throws<TraceError>([&] { assign(x, mapped(leaves, x)); }, {here(-2), "return_ would"});
  const Binary waits = [](auto a, auto b) { return syncthreads(), a + b; };
  check_throws<TraceError>([&] { inclusive_scan(x, mapped(counts, x), waits); },
                           {here(-2), "syncthreads"});
}

TEST_CASE("a reduction's operation sees only totals of elements") {
  const auto add = [](auto a, auto b) {
    if_(a + b > 3, [] { throw_<std::overflow_error>("too much"); });
    return a + b;
  };
  CHECK(reduce(to_device<int>({0, 1, 2}), add).item() == 3);
}

TEST_CASE("a scan's operation never sees padding") {
  // Each element is a run of places, and only neighbouring runs may be joined.
  const auto join = [](auto a, auto b) {
    if_(a % (1 << 20) != b >> 20, [] { throw_<std::logic_error>("these are not neighbours"); });
    return a - a % (1 << 20) + b % (1 << 20);
  };
  for (const Index size : {1, 67, 1000, 6144 + 769, 6144 * 65 + 5}) {
    CAPTURE(size);
    auto runs = empty<Index>(size);
    parallel_for(size, [](auto i, auto x) { x[i] = (i << 20) + i + 1; }, runs);
    inclusive_scan(runs, runs, join);
    CHECK(runs[size - 1].item() == size);
  }
}

TEST_CASE("a function may read the output through a captured array or a pointer") {
  constexpr int size = 20000;
  const Ints forwards = count_up(size), backwards(forwards.rbegin(), forwards.rend());
  const auto order = to_device(backwards);
  auto x = to_device(forwards);
  const auto gathered = mapped([&](auto k) { return span_of(x)[k]; }, order);
  assign(x, gathered);
  CHECK(to_host(x) == backwards);
  const int* second = x.data() + 1;
  assign(x, mapped([&](auto k) { return Var<const int*>(second)[k - 1]; }, order));
  CHECK(to_host(x) == forwards);
  inclusive_scan(x, gathered, Binary([](auto, auto b) { return b; }));
  CHECK(to_host(x) == backwards);
  copy_if(x, gathered, order);
  CHECK(to_host(x.slice(0, -1)) == count_up(size - 1));

  copy(x, forwards);
  const auto pointed = map([](auto p, auto k) { return p[k]; }, x.data(), order);
  inclusive_scan(x, pointed, [](auto, auto b) { return b; });
  CHECK(to_host(x) == backwards);

  copy(x, forwards);
  map_batched("()->()", [&](Var<int> k, Span<int, 0> out) { out() += span_of(x)[k]; }, order, x);
  CHECK(to_host(x) == Ints(size, size - 1));
}

TEST_CASE("two outputs may interleave, but not overwrite each other") {
  const auto both = [](Span<int, 0> a, Span<int, 0> b) { a() = 1, b() = 2; };
  const auto write = [&](View<int> a, View<int> b) {
    map_batched(
        "()->(),()", [&](Var<int>, Span<int, 0> p, Span<int, 0> q) { both(p, q); }, 0, a, b);
  };
  auto x = zeros<int>(6);
  write(x.slice(0, none, 2), x.slice(none, none, -2));
  CHECK(to_host(x) == Ints{1, 2, 1, 2, 1, 2});
  write(x, x);
  CHECK(to_host(x) == Ints(6, 2));
  check_throws<ShapeError>([&] { write(x.slice(0, 5), x.slice(1, 6)); },
                           {place_of("map_batched("), "two outputs"});
  check_throws<ShapeError>([&] { write(x, x.slice(none, none, -1)); }, {"share memory"});
}

TEST_CASE("an epilogue runs once for each element, and may read all of c") {
  constexpr int size = 65;
  const auto a = full(1.0f, size, 8), b = full(1.0f, 8, size);
  auto c = zeros<float>(size, size), seen = zeros<float>(1, 1);
  const Epilogue counts = [](auto sum, auto i, auto, auto n) {
    return atomic_add(n(0, 0), 1), sum + cast<float>(i);
  };
  matmul(c, a, b, counts, seen);
  CHECK(seen(0, 0).item() == size * size);

  const Epilogue turns = [](auto sum, auto i, auto j, auto old) {
    return old(j, i) + cast<float>(8 / cast<int>(sum));
  };
  const ScopedVariable checks("KILN_CHECKS", "1");
  matmul(c, a, b, turns, c);
  CHECK(c(0, size - 1).item() == 8 + size);
  CHECK(c(size - 1, 0).item() == 9);

  const ScopedVariable no_checks("KILN_CHECKS", "0");
  const Epilogue adds = [](auto sum, auto, auto, auto total) { return total(0, 0) += sum; };
  check_throws<TraceError>([&] { matmul(c, a, b, adds, seen); },
                           {here(-1), "updates would be lost"});
  check_throws<BoundsError>([&] { matmul(c, a, b, turns, seen); },
                            {place_of("old(j, i)"), "index 64"});
}
