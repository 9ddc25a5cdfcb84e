// Reductions along any axes of any layout, and the variance.
#include <cmath>

#include "algorithm/layouts.hpp"
#include "algorithm/samples.hpp"

using namespace kiln;
using namespace testing;
using std::vector;

namespace {

/// Calls `check` with a view of each of some random layouts, and with its elements.
template <class T>
void for_each_layout(unsigned seed, vector<T> (*make)(Index), const auto& check) {
  const bool is_gpu = Device::current().is_gpu();
  std::mt19937 engine(seed);
  for (int k = 0; k < (is_gpu ? 30 : 4); ++k) {
    const Extents extents = random_extents(engine, is_gpu ? 2'000'000 : 30'000);
    const vector<T> values = make(extents[0] * extents[1] * extents[2]);
    const RandomView<T> x(engine, extents, values);
    INFO(detail::describe(extents), " with strides ", detail::describe(x.view.strides()));
    check(x.view, values);
  }
}

template <int... Axes>
void check_sums(unsigned seed) {
  for_each_layout(seed, random_ints, [](const View<int, 3>& x, const Ints& values) {
    vector<Index> expected;
    for (const auto& line : lines_of(x.extents(), {Axes...})) {
      Index& total = expected.emplace_back();
      for (const std::size_t k : line) total += values[k];
    }
    CHECK((to_host(sum<Axes...>(x)) == expected));
  });
}

template <int... Axes>
void check_first_maxima(unsigned seed) {
  const auto make = +[](Index size) {
    return random_vector(size, [](std::uint64_t bits) { return static_cast<short>(bits % 300); });
  };
  for_each_layout(seed, make, [](const View<short, 3>& x, const vector<short>& values) {
    vector<Index> expected;
    for (const auto& line : lines_of(x.extents(), {Axes...}))
      expected.push_back(
          std::ranges::max_element(line, {}, [&](std::size_t k) { return values[k]; }) -
          line.begin());
    CHECK((to_host(argmax<Axes...>(x)) == expected));
  });
}

template <int... Axes>
void check_order(unsigned seed) {
  for_each_layout(seed, random_functions,
                  [](const View<Affine, 3>& x, const vector<Affine>& values) {
                    vector<Affine> expected;
                    for (const auto& line : lines_of(x.extents(), {Axes...})) {
                      Affine& total = expected.emplace_back(Affine{1, 0});
                      for (const std::size_t k : line) total = compose(total, values[k]);
                    }
                    CHECK((to_host(reduce<Axes...>(x, compose)) == expected));
                  });
}

double exact_variance(const vector<float>& values) {
  double mean = 0, squares = 0;
  for (const float value : values) mean += value;
  mean /= static_cast<double>(values.size());
  for (const float value : values) squares += (value - mean) * (value - mean);
  return squares / static_cast<double>(values.size());
}

}  // namespace

TEST_CASE("sums run along any axes of any layout") {
  check_sums<-1>(1), check_sums<0>(2), check_sums<-2>(3);
  check_sums<0, 2>(4), check_sums<1, 0>(5), check_sums<0, 1, 2>(6);
}

TEST_CASE("argmax gives the first place in the row-major order of its axes") {
  check_first_maxima<-1>(7), check_first_maxima<1>(8), check_first_maxima<2, 0>(9);
}

TEST_CASE("an operation that does not commute sees any axes in order") {
  check_order<-1>(10), check_order<0>(11), check_order<0, 2>(12);
}

TEST_CASE("the result keeps the other axes, even where one is empty") {
  const auto x = zeros<float>(2, 0, 4, 5);
  CHECK(sum<1, -1>(x).extents() == std::array<Index, 2>{2, 4});
  CHECK(to_host(sum<1, -1>(x)) == vector<float>(8));
  CHECK(max<0, 2>(x).extents() == std::array<Index, 2>{0, 5});
  check_throws<ShapeError>([&] { (void)max<-3>(x); }, {here(), "axis 1 of", "has none"});
}

TEST_CASE("a scan counts its axis from the end too") {
  auto x = to_device(Ints{1, 2, 3, 4}, 2, 2);
  inclusive_scan<-2>(x, x);
  CHECK(to_host(x) == Ints{1, 2, 4, 6});
}

TEST_CASE("the sums of rows do not depend on where the array starts") {
  constexpr Index rows = 5, width = 1001;
  const vector<float> values = random_floats(rows * width);
  auto storage = empty<float>(rows * width + 1);
  const auto sums_from = [&](Index first) {
    const auto x = storage.slice(first, first + rows * width);
    copy(x, to_device(values));
    return to_host(sum<1>(x.reshape(rows, width)));
  };
  CHECK(sums_from(0) == sums_from(1));
}

TEST_CASE("the variance is that of the population") {
  const auto x = to_device(Ints{1, 2, 3, 4, 7, 7, 7, 7}, 2, 4);
  CHECK(to_host(variance<1>(x)) == vector<double>{1.25, 0});
  CHECK(to_host(variance<0>(x)) == vector<double>{9, 6.25, 4, 2.25});
  CHECK(variance(to_device<Half>({Half(1), Half(3)})).item() == 1.0f);
  CHECK(std::isnan(variance(empty<float>(0)).item()));
  CHECK(std::isnan(variance(to_device<float>({1, NAN, 2})).item()));
  CHECK(std::isnan(variance(to_device<float>({1, INFINITY})).item()));
  CHECK(variance(full(3e38f, 1000)).item() == 0);
}

TEST_CASE("the variance stays accurate far from 0") {
  vector<float> values = random_floats(large_or(100'003));
  for (float& value : values) value += 1e5f;
  CHECK(variance(to_device(values)).item() ==
        doctest::Approx(exact_variance(values)).scale(0).epsilon(1e-5));
  values[0] = 0;
  CHECK(variance(to_device(values)).item() ==
        doctest::Approx(exact_variance(values)).scale(0).epsilon(1e-4));
}

TEST_CASE("many columns that make vectors keep their own totals") {
  for (const auto& [rows, columns] : {std::pair{Index{3}, Index{360'000}}, {30'001, 36}}) {
    // Each column has one 1, in a row that follows from its number.
    auto storage = zeros<short>(rows * columns + 1);
    for (const Index start : {0, 1}) {
      const auto x = storage.slice(start, start + rows * columns).reshape(rows, columns);
      const auto row_numbers = eval(arange(rows));
      const auto places = arange(columns) * 7919 % rows;
      assign(x, row_numbers.reshape(rows, 1) == places);
      CHECK(all(argmax<0>(x) == places).item());
      CHECK(all(sum<0>(x * arange(columns)) == arange(columns)).item());
      assign(x, x + lazy::argmax<0>(x));
      CHECK(all(min<0>(x) == places && max<0>(x) == places + 1).item());
    }
  }
}

TEST_CASE("one line of code may read each of its arrays as the larger") {
  const auto row = full(1, 1, 1001), dense = full(2, 8, 1001);
  const auto padded = full(2, 8 * 1004 + 1);
  const auto shifted = view_of(padded.data() + 1, {8, 1001}, {1004, 1});
  using Pair = std::pair<View<const int, 2>, View<const int, 2>>;
  for (const Pair& each : {Pair{row, shifted}, Pair{dense, row}})
    CHECK(all(sum<1>(each.first * each.second) == 2002).item());
}

TEST_CASE("exact reductions and histograms of bytes may start anywhere") {
  const auto bytes = eval(cast<std::uint8_t>(arange(9000) % 251));
  const auto shorts = eval(cast<short>(bytes));
  auto counts = empty<int>(251);
  for (const Index start : {0, 1, 7, 8, 15}) {
    const auto x = bytes.slice(start, start + 251 * 32);
    CHECK(sum(x).item() == 32 * 251 * 125);
    CHECK(argmax(x).item() == 250 - start);
    CHECK(all(max<1>(x.reshape(2, 251 * 16)) == 250).item());
    CHECK(!any(x != shorts.slice(start, start + x.size())).item());
    histogram(counts, x);
    CHECK(all(counts == 32).item());
  }
}
