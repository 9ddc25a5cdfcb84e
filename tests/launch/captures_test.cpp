// Arrays, elements and numbers that a lambda captures.
#include <array>
#include <cmath>
#include <numeric>

#include "support/lines.hpp"

using namespace kiln;
using namespace testing;

namespace {

using Floats = std::vector<float>;

Array<int> counting(Index count) {
  Ints values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 0);
  return to_device(values);
}

class Relaxation {
 public:
  void step() {
    parallel_for(now_.size(), [this](auto i) { next_[i] = now_[i] * rate_ + 1; });
    std::swap(now_, next_);
    rate_ += 1;
  }
  Floats values() const { return to_host(now_); }

 private:
  Array<float> now_ = full(1.0f, 3), next_ = empty<float>(3);
  float rate_ = 2;
};

}  // namespace

TEST_CASE("a lambda indexes the arrays and views that it captures") {
  const float a = 2;
  const auto x = full(1.5f, 1000);
  auto y = full(1.0f, 1000);
  parallel_for(1000, [&](auto i) { y[i] += a * x[i]; });
  CHECK(to_host(y) == Floats(1000, 4));

  auto numbers = counting(6);
  const auto m = numbers.reshape(2, 3);
  auto out = zeros<int>(3, 2);
  parallel_for(out.extents(),
               [=, &out](auto i, auto j) { out(i, j) = m(j, i) + m[j][0] * m(1, i) + m[0][i]; });
  CHECK(to_host(out) == Ints{0, 12, 2, 17, 4, 22});
}

TEST_CASE("a lambda captures the members of this") {
  Relaxation solver;
  solver.step();
  solver.step();
  CHECK(solver.values() == Floats(3, 10));
}

TEST_CASE(
    "a captured array takes slices, cells and other elements as indices, and goes to helpers") {
  auto x = counting(6);
  const auto cells = x.reshape(2, 3);
  const auto last = [](Span<const int> items) { return items[items.size() - 1]; };
  const auto first = device_function([](auto items) { return items[0]; });
  auto out = zeros<int>(2);
  parallel_for(2, [&](auto i) {
    const Var<Vec<int, 2>> cell{cast<int>(i), 2};
    out[i] = x.slice(i, i + 2).sum() + 10 * cells(cell) + 100 * x[x[3]] + 1000 * last(x) +
             first(x.slice(4, none));
  });
  CHECK(to_host(out) == Ints{5325, 5357});
}

TEST_CASE("a class that extends View is captured as any view is") {
  auto x = counting(3);
  struct Named : View<int> {};
  const Named named{x};
  const auto last = [](Span<const int> items) { return items[2]; };
  auto y = zeros<int>(3);
  parallel_for(3, [&](auto i) { y[i] = named[i] + last(named); });
  CHECK(to_host(y) == Ints{2, 3, 4});
}

TEST_CASE("captured arrays that overlap behave as arguments would") {
  auto x = counting(1 << 12);
  const auto same = x.slice(0, 4000);
  parallel_for(4000, [&](auto i) {
    x[i] += 1;
    same[i] *= 2;
    x[i] += same[i];
  });
  CHECK(x[3999].item() == 16000);
}

TEST_CASE("captured arrays are checked for bounds, lost updates and lifetime") {
  auto x = zeros<int>(4);
  const auto writes = [&](auto i) { x[i] = 1; };
  check_throws<BoundsError>([&] { parallel_for(5, writes); }, {here(-1), "index 4"});
  const auto adds = [&](auto i) { x[0] += i; };
  check_throws<TraceError>([&] { parallel_for(4, adds); }, {here(-1), "updates would be lost"});
  const View<int> gone = x;
  x = {};
  const auto is_late = [&](auto i) { gone[i] = 1; };
  check_throws<LaunchError>([&] { parallel_for(4, is_late); }, {here(-1), "has been destroyed"});
}

TEST_CASE("a kernel is bound to the arrays that it captured when it was traced") {
  auto a = zeros<int>(2), b = zeros<int>(2);
  int step = 1;
  auto add = kernel([&] { a[global_id()] += step; });
  std::swap(a, b);
  step = 10;
  add({1, 2});
  add.recompile();
  add({1, 2});
  CHECK(to_host(b) == Ints{1, 1});
  CHECK(to_host(a) == Ints{10, 10});
  const auto source_for = [](Array<int>& x) {
    return kernel([&] { x[global_id()] = 1; }).compile().source();
  };
  CHECK(source_for(a) == source_for(b));
}

TEST_CASE("device functions use captured arrays and numbers, through any depth of calls") {
  const auto table = counting(8);
  auto out = zeros<float>(4);
  for (const float scale : {2.0f, 3.0f}) {
    const auto look = device_function([&](Var<Index> k) { return table[k] * scale; },
                                      {.inlining = Inlining::never});
    const auto total = device_function([&](auto& self, Var<Index> k) -> Var<float> {
      if_(k == 0, [&] { return_(table[7] * 1.0f); });
      return look(k) + self(k - 1);
    });
    parallel_for(4, [&](auto i) { out[i] = total(i); });
    CHECK(to_host(out) == Floats{7, 7 + scale, 7 + 3 * scale, 7 + 6 * scale});
  }
}

TEST_CASE("an element that a host index picks is a value beside kernel values") {
  const auto x = to_device<int>({3, 4, 0});
  const auto half = full(0.5f);
  auto total = zeros<int>(2);
  auto y = zeros<float>(3);
  parallel_for(3, [&](auto i) {
    Var v = x[0] * i + x[1] / 2 - x[2];
    v += -x[0];
    if_(x[2] == 0 && i > x[2], [&] { v = max(v, x[1]); });
    for ([[maybe_unused]] auto trip : range(x[0])) ++v;
    y[i] = select(x[2], 0, v) * half + cast<float>(x[1]) + pow(Var(1.0f), x[0]);
    atomic_add(total[1], v);
    atomic_max(total[0], x[1], {.scope = MemoryScope::system});
  });
  CHECK(to_host(y) == Floats{6, 8.5, 9});
  CHECK(to_host(total) == Ints{4, 17});
}

TEST_CASE("an element that a host index picks is written") {
  auto x = to_device<int>({1, 2, 3, 0});
  auto total = zeros<int>();
  kernel([&] {
    const Var old = x[0];
    const Var twice = total * 2;
    x[0] = x[1];
    x[1] = old;
    x[2] += global_id() + 1;
    ++x[3];
    total = 5;
    total() *= twice + 2;
  })({1, 1});
  CHECK(to_host(x) == Ints{2, 1, 4, 1});
  CHECK(total.item() == 10);

  x[0] = 7;
  x[1] += x[0];
  CHECK(to_host(x) == Ints{7, 8, 4, 1});
}

TEST_CASE("a view of one element is read freely while the kernel does not write its array") {
  const auto x = to_device<int>({3, 4});
  auto y = zeros<int>(2);
  parallel_for(2, [&](auto i) {
    const auto first = x[0];
    for (auto k : range(3)) {
      const auto second = x[1];
      y[i] += first * k + second;
    }
  });
  CHECK(to_host(y) == Ints{21, 21});

  const auto twice = device_function([](Var<int> v) { return 2 * v; });
  parallel_for(1, [&](auto i) { y[i] = y[1] + twice(1) + y[1]; });
  CHECK(to_host(y) == Ints{44, 21});
}

TEST_CASE("a view of one element is not read after a write, where a copy and a reference differ") {
  auto x = zeros<int>(4), y = zeros<int>(4);
  const auto is_refused = [](const auto& body, const std::string& place) {
    check_throws<TraceError>([&] { parallel_for(1, body); }, {place, "Var v = x[0]"});
  };
  const auto as_copy = [&](auto i) {
    const auto old = x[0];
    x[i] = 1;
    y[i] = old;
  };
  is_refused(as_copy, here(-2));
  const auto in_loop = [&](auto i) {
    const auto& element = x[0];
    for (auto k : range(4)) y[k] = element + i, x[k] = 1;
  };
  is_refused(in_loop, here(-2));

  const auto clear = device_function([](Var<int>& v) { v = 0; });
  const auto by_call = [&](auto i) {
    const auto old = x[0];
    clear(x[i]);
    y[i] = old;
  };
  is_refused(by_call, here(-2));

  const auto through = [&](View<int> written) {
    parallel_for(1, [&](auto i) {
      const auto old = x[0];
      written[i] = 5;
      y[i + 1] = old + 1;
    });
  };
  through(x.slice(2, 4));
  check_throws<TraceError>([&] { through(x.slice(0, 2)); }, {here(-4), "Var v = x[0]"});
  CHECK(to_host(y) == Ints{0, 1, 0, 0});
}

TEST_CASE("an array that the lambda makes is filled before the kernel uses it, and by it after") {
  auto y = zeros<int>(2);
  parallel_for(1, [&](auto i) {
    auto own = zeros<int>(2);
    own[0] = 3;
    y[i] = own[i];
    own[0] = 4;
    y[i + 1] = own[i];
  });
  CHECK(to_host(y) == Ints{3, 4});
}

TEST_CASE("what would not treat a picked element as C++ reads is refused") {
  auto x = zeros<int>(4);
  const auto adds_to_view = [&](auto i) {
    auto sum = x[0];
    sum += i;
  };
  check_throws<TraceError>([&] { parallel_for(1, adds_to_view); }, {here(-2), "Var v = x[0]"});
  const auto rebinds = [&](auto i) {
    auto best = x[0];
    if_(i > 0, [&] { best = x[1]; });
  };
  check_throws<TraceError>([&] { parallel_for(1, rebinds); }, {here(-2), "Var v = x[0]"});
  auto total = zeros<int>();
  const auto replaces = [&](auto) { total = zeros<int>(); };
  check_throws<TraceError>([&] { parallel_for(1, replaces); }, {"while tracing"});
  const auto makes_array = [&](auto i) { x[i] = zeros<int>() + 1; };
  check_throws<TraceError>([&] { parallel_for(1, makes_array); },
                           {here(-2), "once, while tracing"});
  const auto wide = zeros<int>(5000);
  const auto unrolled = [&](auto i) {
    for (int k = 0; k < 5000; ++k) x[i] += wide[k];
  };
  check_throws<TraceError>([&] { parallel_for(1, unrolled); }, {here(-2), "span_of(x)[k]"});
}

namespace {

struct Cells {
  View<const int> start, items;
  float weights[2];
};

struct Grid {
  Cells cells;
  View<float, 2> out;
  int shift;
};

}  // namespace

KILN_STRUCT(Cells, start, items, weights);
KILN_STRUCT(Grid, cells, out, shift);

TEST_CASE("a struct of views is an argument, a capture, and an argument of a device function") {
  const auto start = to_device<int>({0, 1, 3}), items = to_device<int>({5, 6, 7});
  auto out = zeros<float>(4, 2);
  const Grid grid{{start, items, {0.5f, 2}}, out, 100};
  const auto weigh = device_function([](const Var<Cells>& cells, Var<Index> c) {
    Var<float> sum;
    for (auto k : range(cells.start[c], cells.start[c + 1]))
      sum += cells.items[k] * cells.weights[c];
    return sum;
  });
  kernel([&](Var<Grid> g) { g.out(0, global_id()) = weigh(g.cells, global_id()) + g.shift; })(
      {1, 2}, grid);
  parallel_for(2, [](auto c, auto g) { g.out(1, c) = g.cells.start[c] + g.shift; }, grid);
  parallel_for(2, [&](auto c) { grid.out(2, c) = grid.cells.items[c] + grid.shift; });
  parallel_for(2, [&](auto c) { grid.out(3, c) = weigh(grid.cells, c); });
  CHECK(to_host(out) == Floats{102.5, 126, 100, 101, 105, 106, 2.5, 26});

  out = {};
  check_throws<LaunchError>([&] { kernel([](auto) {})({1, 1}, grid); }, {here(), "argument 1"});
}
