// Scans, and copy_if, which is built on one.
#include <algorithm>
#include <functional>
#include <numeric>

#include "algorithm/layouts.hpp"
#include "algorithm/samples.hpp"

using namespace kiln;
using namespace testing;

namespace {

template <class T>
std::vector<T> running_totals(std::vector<T> values) {
  std::partial_sum(values.begin(), values.end(), values.begin());
  return values;
}

}  // namespace

TEST_CASE("a scan is right at every size and alignment, and writes nothing else") {
  for (const Index size : {Index{0}, Index{1}, Index{1025}, Index{8192}, large_or(600'001)}) {
    const Ints values = random_ints(size);
    const auto x = to_device(values);
    for (const Index start : {4, 1}) {
      auto y = full(7, start + size + 1);
      inclusive_scan(y.slice(start, -1), x, std::plus<>{});
      CHECK(to_host(y.slice(start, -1)) == running_totals(values));
      CHECK(y[start - 1].item() == 7);
      CHECK(y[start + size].item() == 7);
    }
  }
}

TEST_CASE("a scan may overlap its input") {
  const Ints values = random_ints(20'000);
  auto x = to_device(values);
  inclusive_scan(x, x, std::plus<>{});
  CHECK(to_host(x) == running_totals(values));
  x = to_device(values);
  inclusive_scan(x.slice(none, none, -1), x.slice(0, none), std::plus<>{});
  CHECK(to_host(x.slice(none, none, -1)) == running_totals(values));
}

TEST_CASE("an exclusive scan keeps the order of the elements, and starts with its initial value") {
  for (const Index size : {Index{1}, Index{100}, large_or(280'001)}) {
    auto functions = random_functions(size);
    auto x = to_device(functions);
    exclusive_scan(x, x, Affine{3, 5}, compose);
    Affine total{3, 5};
    for (Affine& function : functions) function = std::exchange(total, compose(total, function));
    CHECK(to_host(x) == functions);
  }
}

TEST_CASE("a scan of floats is accurate, and the same each time") {
  const auto values = random_floats(large_or(300'007));
  const auto x = to_device(values);
  auto y = empty<float>(x.size());
  inclusive_scan(y, x);
  const auto first = to_host(y);
  CHECK(first.back() ==
        doctest::Approx(std::accumulate(values.begin(), values.end(), 0.0)).epsilon(1e-6));
  for (int run = 0; run < 4; ++run) {
    inclusive_scan(y, x);
    CHECK(to_host(y) == first);
  }
}

TEST_CASE("a scan runs along an axis, or through all of them, in the type of its output") {
  for (const auto& [rows, columns] : {std::pair{3, 0}, {5, 7}, {40, 300}, {3, 13000}}) {
    const Ints values = random_ints(rows * columns);
    const auto m = to_device(values, rows, columns);
    const auto step = static_cast<std::size_t>(columns);
    Ints across(values.size()), down(values.size());
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (k % step != 0) across[k] = across[k - 1] + (values[k - 1] > 0 ? 1 : 0);
      if (k >= step) down[k] = down[k - step] + (values[k - step] > 0 ? 1 : 0);
    }
    auto out = empty<int>(rows, columns);
    exclusive_scan<1>(out, m > 0);
    CHECK(to_host(out) == across);
    exclusive_scan<0>(out, m > 0);
    CHECK(to_host(out) == down);
  }
  const auto m = to_device(Ints{1, 2, 3, 4, 5, 6}, 2, 3);
  auto out = empty<int>(3, 2);
  inclusive_scan(out, m.transpose());
  CHECK(to_host(out) == Ints{1, 5, 7, 12, 15, 21});
}

TEST_CASE("a scan keeps the order along any axis of any layout") {
  // Its operation raises if it sees anything but neighbouring stretches of one line.
  using Stretch = Vec<int, 2>;
  const auto join = [](const Var<Stretch>& a, const Var<Stretch>& b) {
    if_(a.y != b.x && a.x >= 0, [] { throw_<Error>("not neighbours"); });
    return Var<Stretch>{a.x, b.y};
  };
  std::mt19937 engine(5);
  for (int trial = 0; trial < (Device::current().is_gpu() ? 40 : 12); ++trial) {
    const Extents extents = random_extents(engine, large_or(2'000'000));
    CAPTURE(trial);
    const auto lines = lines_of(extents, {1});
    const Ints values = random_ints(extents[0] * extents[1] * extents[2]);
    std::vector<Stretch> stretches(values.size()), joined(values.size());
    Ints sums(values.size());
    int next = 0;
    for (const auto& line : lines) {
      int total = 7;
      for (const std::size_t place : line) {
        sums[place] = std::exchange(total, total + values[place]);
        stretches[place] = {next, next + 1};
        joined[place] = {stretches[line[0]].x, ++next};
      }
      ++next;
    }
    const RandomView<int> from(engine, extents, values), to(engine, extents, values);
    exclusive_scan<1>(to.view, from.view, 7);
    CHECK(to_host(to.view) == sums);
    const RandomView<Stretch> both(engine, extents, stretches);
    inclusive_scan<1>(both.view, both.view, join);
    CHECK((to_host(both.view) == joined));
  }
}

TEST_CASE("lines that span many tiles start again at their heads") {
  const Index length = large_or(1'300'003);
  for (const auto& [lines, columns] : {std::pair{3, 1}, {2, 3}, {1, 21}}) {
    const Index rows = length / columns;
    auto x = full(1, lines, rows, columns);
    inclusive_scan<1>(x, x);
    CHECK(all(x.permute(0, 2, 1) == arange(rows) + 1).item());
  }
}

TEST_CASE("reduce_by_key combines each run of equal keys, in order") {
  std::mt19937 engine(3);
  for (const auto& [size, run] : {std::pair{Index{0}, 1U},
                                  {1, 1},
                                  {100, 1},
                                  {5000, 3},
                                  {large_or(400'001), 50},
                                  {large_or(400'001), 150'000}}) {
    const auto functions = random_functions(size);
    Ints keys, run_keys;
    std::vector<Affine> totals;
    for (const Affine& function : functions) {
      if (keys.empty() || engine() % run == 0) {
        run_keys.push_back(static_cast<int>(run_keys.size() % 2));
        totals.push_back(function);
      } else {
        totals.back() = compose(totals.back(), function);
      }
      keys.push_back(run_keys.back());
    }
    auto both_keys = to_device(keys);
    auto out = empty<Affine>(size);
    const Index runs =
        reduce_by_key(both_keys, out, both_keys, to_device(functions), compose).item();
    REQUIRE(runs == std::ssize(totals));
    CHECK(to_host(out.slice(0, runs)) == totals);
    std::ranges::copy(run_keys, keys.begin());
    CHECK(to_host(both_keys) == keys);
  }
}

TEST_CASE("reduce_by_key takes expressions and scalars, and each NaN is a run") {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const auto x = to_device<float>({0.0f, -0.0f, nan, nan, 2, 2, 2});
  auto keys = zeros<double>(4);
  auto lengths = zeros<int>(4);
  CHECK(reduce_by_key(keys, lengths, x * 2, 1).item() == 4);
  CHECK(to_host(lengths) == Ints{2, 1, 1, 3});
  CHECK(keys[3].item() == 4);
  check_throws<ShapeError>([&] { reduce_by_key(keys.slice(0, 2), lengths, x, 5).item(); },
                           {here(-1), "more runs"});
  CHECK(to_host(lengths) == Ints{10, 5, 1, 3});
  check_throws<ShapeError>([&] { reduce_by_key(keys, lengths, x.slice(0, 1), x); },
                           {here(-1), "7 values with 1 key."});
  check_throws<ShapeError>([&] { reduce_by_key(lengths.slice(1, 4), lengths, x, 1); },
                           {here(-1), "share memory"});
}

TEST_CASE("reduce_by_key counts its runs in 64 bits where it must" * needs_gpu()) {
  auto keys = zeros<std::uint8_t>(huge);
  fill(keys.slice(-3, none), std::uint8_t{1});
  auto lengths = zeros<Index>(2);
  CHECK(reduce_by_key(empty<std::uint8_t>(2), lengths, keys, 1).item() == 2);
  CHECK(to_host(lengths) == std::vector<Index>{huge - 3, 3});
}

TEST_CASE("a scan into bool converts only its results") {
  auto flags = empty<bool>(3);
  inclusive_scan(flags, to_device<int>({1, -1, 0}));
  CHECK(to_host(flags) == std::vector<bool>{true, false, false});
  exclusive_scan(flags, to_device<float>({0.5f, -0.5f, 2}));
  CHECK(to_host(flags) == std::vector<bool>{false, true, false});
  check_throws<ShapeError>([&] { reduce_by_key(flags, flags, arange(3), 1); }, {"both outputs"});
}

TEST_CASE("a scan refuses another shape, and an output that overlaps itself") {
  auto x = zeros<int>(4), y = zeros<int>(1);
  check_throws<ShapeError>([&] { inclusive_scan(y, x); }, {here(), "{4} into the shape {1}"});
  check_throws<ShapeError>([&] { inclusive_scan(y.broadcast_to(4), x); },
                           {here(-1), "overlaps itself"});
}

TEST_CASE("copy_if keeps what passes, in order, and leaves the rest of its output") {
  const auto is_even = [](auto value) { return value % 2 == 0; };
  for (const Index size : {Index{0}, Index{5}, Index{4096}, large_or(140'001)}) {
    const Ints values = random_ints(size);
    Ints expected = values;
    const Index kept =
        std::copy_if(values.begin(), values.end(), expected.begin(), is_even) - expected.begin();
    auto x = to_device(values);
    CHECK(copy_if(x, x, is_even).item() == kept);
    CHECK(to_host(x) == expected);
  }
}

TEST_CASE("copy_if takes flags, and reports an output that is too small") {
  const auto x = to_device(Ints{1, 2, 3, 4}), flags = to_device(Ints{1, 0, 5, 1});
  auto out = zeros<int>(3);
  CHECK(copy_if(out, x * 10, flags).item() == 3);
  CHECK(to_host(out) == Ints{10, 30, 40});
  check_throws<ShapeError>([&] { copy_if(out.slice(0, 2), x * 2, flags).item(); },
                           {here(-1), "more elements"});
  CHECK(to_host(out) == Ints{2, 6, 40});
}

TEST_CASE("scans and copy_if count past 32 bits" * needs_gpu()) {
  auto x = full(std::uint8_t{1}, huge);
  inclusive_scan(x, x);
  CHECK(x[huge - 1].item() == huge % 256);
  auto kept = empty<std::uint8_t>(huge);
  const Index total = copy_if(kept, x, x != 0).item();
  CHECK(total == huge - huge / 256);
  CHECK(kept[total - 1].item() == huge % 256);
}

TEST_CASE("a scan of rank 0 may read its output through a capture") {
  auto x = to_device<int>({5, 0});
  inclusive_scan(x[0], map([&](Var<int> place) -> Var<int> { return x[place] + 1; }, x[1]));
  CHECK(to_host(x) == Ints{6, 0});
}
