// Sorting along an axis and downward, `argsort` and `top_k`.
#include <cmath>
#include <numeric>

#include "algorithm/layouts.hpp"
#include "algorithm/samples.hpp"

using namespace kiln;
using namespace testing;
using std::vector;

namespace {

/// With many ties, both zeros, infinities and NaNs.
vector<float> awkward_floats(Index size) {
  return random_vector(size, [](std::uint64_t bits) {
    constexpr std::array<float, 5> special{0.0f, -0.0f, INFINITY, -INFINITY, NAN};
    return bits % 50 == 0 ? special[bits / 50 % 5] : static_cast<float>(bits % 2003) / 8 - 125;
  });
}

/// The places along a line that sort it.
template <class T>
vector<Index> sorting_places(const vector<T>& values, const vector<std::size_t>& line,
                             bool descends) {
  vector<Index> places(line.size());
  std::iota(places.begin(), places.end(), 0);
  const auto is_nan = [](T x) { return std::isnan(static_cast<double>(x)); };
  std::ranges::stable_sort(
      places, [&](T a, T b) { return is_nan(b)  ? !is_nan(a)
                                     : descends ? a > b
                                                : a < b; },
      [&](Index k) -> T { return values[line[static_cast<std::size_t>(k)]]; });
  return places;
}

template <int Axis>
void check_pairs(std::mt19937& engine, const Extents& extents, bool descends) {
  const vector<float> keys = awkward_floats(extents[0] * extents[1] * extents[2]);
  Ints numbers(keys.size()), expected(keys.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  for (const auto& line : lines_of(extents, {Axis})) {
    auto next = line.begin();
    for (const Index place : sorting_places(keys, line, descends))
      expected[*next++] = numbers[line[static_cast<std::size_t>(place)]];
  }
  const RandomView<float> x(engine, extents, keys);
  const RandomView<int> y(engine, extents, numbers);
  INFO(detail::describe(extents), " with strides ", detail::describe(x.view.strides()));
  sort<Axis>(x.view, y.view, {.descending = descends});
  CHECK((to_host(y.view) == expected));
  CHECK(std::ranges::equal(to_host(x.view), expected, [&](float key, int k) {
    return std::memcmp(&key, &keys[static_cast<std::size_t>(k)], 4) == 0;
  }));
}

template <class T>
void check_top(const vector<T>& values, Index rows, Index count) {
  const Index length = std::ssize(values) / rows;
  vector<Index> expected;
  for (const auto& line : lines_of({1, rows, length}, {2})) {
    const vector<Index> places = sorting_places(values, line, true);
    expected.insert(expected.end(), places.begin(), places.begin() + count);
  }
  INFO(count, " of ", rows, " x ", length);
  const auto x = to_device(values, rows, length);
  const auto [greatest, places] = top_k(x, count);
  CHECK((to_host(places) == expected));
  const auto found = x[rows - 1][places[rows - 1]];
  CHECK(all(greatest[rows - 1] == found || found != found).item());
}

}  // namespace

TEST_CASE("pairs sort stably along any axis of any layout, either way") {
  std::mt19937 engine(1);
  const bool is_gpu = Device::current().is_gpu();
  for (int k = 0; k < (is_gpu ? 20 : 2); ++k) {
    const auto extents = [&] { return random_extents(engine, is_gpu ? 300'000 : 3000); };
    check_pairs<-1>(engine, extents(), k % 2 == 0);
    check_pairs<1>(engine, extents(), k % 2 == 1);
    check_pairs<0>(engine, extents(), k % 2 == 0);
  }
  for (const Index length : {128, 129, 20'000}) check_pairs<2>(engine, {1, 3, length}, true);
}

TEST_CASE("there may be more rows than a grid is high" * needs_gpu()) {
  std::mt19937 engine(1);
  check_pairs<2>(engine, {1, 70'000, 130}, false);
}

TEST_CASE_TEMPLATE("integers sort downward, with both their extremes", T, std::int8_t, unsigned,
                   Index, bool) {
  vector<T> values{std::numeric_limits<T>::min(), 1, std::numeric_limits<T>::max(), 0,
                   std::numeric_limits<T>::min()};
  auto x = to_device(values);
  CHECK(to_host(argsort(x, {.descending = true})) == sorting_places(values, {0, 1, 2, 3, 4}, true));
  sort(x, {.descending = true});
  std::sort(values.begin(), values.end(), std::greater<>{});
  CHECK(to_host(x) == values);
}

TEST_CASE("large values move with the keys of their own row") {
  using Large = std::array<int, 50>;
  auto keys = to_device(Ints{1, 2, 4, 3}, 2, 2);
  auto values = to_device(vector<Large>{{1}, {2}, {4}, {3}}, 2, 2);
  sort<1>(keys, values, {.descending = true});
  CHECK((to_host(values) == vector<Large>{{2}, {1}, {4}, {3}}));
  check_throws<ShapeError>([&] { sort<1>(keys, zeros<int>(1, 4)); }, {here(), "{2, 2}", "{1, 4}"});
}

TEST_CASE("argsort takes an expression, and leaves its input") {
  const auto x = to_device<float>({3, NAN, -1, 3});
  CHECK(to_host(argsort(x)) == vector<Index>{2, 0, 3, 1});
  CHECK(to_host(argsort(-x)) == vector<Index>{0, 3, 2, 1});
  CHECK(to_host(argsort(x.reshape(2, 2).transpose())) == vector<Index>{1, 0, 1, 0});
  CHECK(x[0].item() == 3);
  CHECK(argsort(zeros<int>(3, 0)).extents() == std::array<Index, 2>{3, 0});
}

TEST_CASE("top_k gives the first of equals, and NaNs last") {
  for (const auto [rows, length, count] : {std::array<Index, 3>{5, 40, 3},
                                           {3, 300, 300},
                                           {3, 1001, 1},
                                           {2, 1001, 250},
                                           {1, large_or(40'000), 50}})
    check_top(awkward_floats(rows * length), rows, count);
  check_top(vector<float>(600, NAN), 2, 10);
  check_top(random_vector(3000, [](std::uint64_t bits) { return static_cast<Index>(bits); }), 3,
            20);
  check_top(random_vector(3000, [](std::uint64_t bits) { return static_cast<std::uint8_t>(bits); }),
            3, 20);
}

TEST_CASE("top_k takes from none to all of an expression") {
  const auto x = to_device(Ints{1, -7, 3});
  const auto [values, places] = top_k(abs(x), 2);
  CHECK(to_host(values) == Ints{7, 3});
  CHECK(to_host(places) == vector<Index>{1, 2});
  CHECK(std::get<0>(top_k(x, 0)).size() == 0);
  check_throws<ShapeError>([&] { (void)top_k(x, 4); }, {here(), "take 4", "from 0 to 3"});
}

TEST_CASE_TEMPLATE("argsort of long rows is stable, after an odd or an even number of passes", T,
                   std::uint8_t, short) {
  constexpr Index length = 12'007;
  const auto keys = eval(cast<T>(arange(2 * length) * 7919 % 200));
  const auto places = argsort(keys.reshape(2, length));
  const auto row = to_host(keys.slice(length, none));
  std::vector<Index> expected(row.size());
  std::iota(expected.begin(), expected.end(), 0);
  std::ranges::stable_sort(expected, {}, [&](Index k) { return row[static_cast<std::size_t>(k)]; });
  CHECK((to_host(places[1]) == expected));
}
