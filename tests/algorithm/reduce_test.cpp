// Reductions of whole arrays and along axes.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "algorithm/samples.hpp"

using namespace kiln;
using namespace testing;

namespace {

using Longs = std::vector<Index>;
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

}  // namespace

TEST_CASE("a sum is right at every size and alignment") {
  const Ints values = random_ints(large_or(70'001));
  const auto x = to_device(values);
  for (const Index size : {Index{0}, Index{1}, Index{33}, Index{4096}, Index{4097}, x.size() - 1}) {
    for (const Index start : {0, 1}) {
      CHECK(sum(x.slice(start, start + size)).item() ==
            std::accumulate(values.begin() + start, values.begin() + start + size, Index{0}));
    }
  }
  CHECK(sum(x.slice(none, none, -1)).item() == sum(x).item());
  CHECK(sum(full(INT32_MAX, 3)).item() == Index{3} * INT32_MAX);
}

TEST_CASE("a sum of floats is accurate, and the same each time and at any address") {
  const auto values = random_floats(large_or(300'007));
  const auto x = to_device(values);
  const float total = sum(x).item();
  CHECK(total == doctest::Approx(std::accumulate(values.begin(), values.end(), 0.0)).epsilon(1e-6));
  for (int run = 0; run < 3; ++run) CHECK(sum(x).item() == total);
  auto shifted = empty<float>(x.size() + 1);
  copy(shifted.slice(1, none), x);
  CHECK(sum(shifted.slice(1, none)).item() == total);
}

TEST_CASE("sums along each axis, for short and long lines") {
  for (const auto& [rows, columns] : {std::pair{3, 0}, {5, 7}, {100, 9}, {3, 9000}, {700, 40}}) {
    const Ints values = random_ints(rows * columns);
    Longs of_rows(static_cast<std::size_t>(rows)), of_columns(static_cast<std::size_t>(columns));
    for (std::size_t k = 0; k < values.size(); ++k) {
      of_rows[k / of_columns.size()] += values[k];
      of_columns[k % of_columns.size()] += values[k];
    }
    const auto m = to_device(values, rows, columns);
    CHECK(to_host(sum<1>(m)) == of_rows);
    CHECK(to_host(sum<0>(m)) == of_columns);
  }
}

TEST_CASE("an expression is reduced with its broadcasting, and the other axes keep their order") {
  const auto m = to_device(Ints{1, 2, 3, 4, 5, 6, 7, 8}, 2, 1, 4);
  const auto weights = to_device(Ints{1, 10, 100}, 3, 1);
  CHECK(dot(m, weights).item() == 36 * 111);
  const Array<Index, 2> middle = dot<1>(m, weights);
  CHECK(middle.extent(0) == 2);
  CHECK(to_host(middle) == Longs{111, 222, 333, 444, 555, 666, 777, 888});
  CHECK(dot(full(1 << 30, 1, 1, 1), weights).item() == (Index{111} << 30));
}

TEST_CASE("16-bit floats and bools are accumulated in wider types") {
  CHECK(mean(full(Half(30000), 4)).item() == 30000.0f);
  CHECK(std::isnan(mean(empty<Half>(0)).item()));
  CHECK(sum(full(Half(1), 4096)).item() == 4096.0f);
  CHECK(count(full(true, 300)).item() == 300);
}

TEST_CASE("any and all") {
  const auto x = to_device<float>({0, 0.5f, 0, 2});
  CHECK(any(x).item());
  CHECK(!any(x.slice(0, 1)).item());
  CHECK(!any(x.slice(0, 0)).item());
  CHECK(!all(x).item());
  CHECK(all(x.slice(3, 4)).item());
  CHECK(all(x.slice(0, 0)).item());
}

TEST_CASE("max and argmax ignore a NaN wherever it is, and maximum propagates it") {
  for (const std::size_t place : {0U, 1U, 2500U, 4999U}) {
    std::vector<float> values(5000, -3);
    values[77] = values[4500] = -1;
    values[place] = not_a_number;
    const auto x = to_device(values);
    CHECK(max(x).item() == -1);
    CHECK(argmax(x).item() == 77);
    CHECK(std::isnan(maximum(x).item()));
  }
  CHECK(maximum(to_device<float>({-2, -infinity})).item() == -2);
  CHECK(std::isnan(max(full(not_a_number, 3)).item()));
  CHECK(argmax(full(not_a_number, 3)).item() == 0);
}

TEST_CASE("the first of equals wins, even if they are the worst that the type has") {
  CHECK(argmax(full(-infinity, 2)).item() == 0);
  CHECK(argmax(to_device<float>({not_a_number, -infinity})).item() == 1);
  CHECK(argmin(full(infinity, 1)).item() == 0);
  CHECK(argmin(to_device<float>({3, 0.0f, -0.0f, 1})).item() == 1);
  CHECK(argmax(zeros<unsigned>(3)).item() == 0);
  const auto m = to_device(Ints{4, 2, 2, 1, 5, 1}, 2, 3);
  CHECK(to_host(argmin<1>(m)) == Longs{1, 0});
  CHECK(to_host(min<0>(m)) == Ints{1, 2, 1});
}

TEST_CASE("what has no result for no elements says so") {
  const auto nothing = empty<float>(0);
  const auto m = empty<int>(3, 0);
  check_throws<ShapeError>([&] { return max(nothing); }, {here(), "max needs at least one", "{0}"});
  check_throws<ShapeError>([&] { return argmin<1>(m); }, {here(), "axis 1 of the shape {3, 0}"});
  CHECK(min<0>(m).size() == 0);
}

TEST_CASE("reduce keeps the order of the elements, and takes its initial value once") {
  const auto functions = random_functions(large_or(20'011));
  const auto x = to_device(functions);
  const Affine init{3, 5};
  for (const Index size : {Index{0}, Index{1}, Index{700}, x.size()}) {
    CHECK(reduce(x.slice(0, size), init, compose).item() ==
          std::accumulate(functions.begin(), functions.begin() + size, init, compose));
  }
  CHECK(reduce(x.slice(0, 2), compose).item() == compose(functions[0], functions[1]));
  check_throws<ShapeError>([&] { return reduce(x.slice(0, 0), compose); },
                           {here(-1), "initial value"});
}

TEST_CASE("an initial value is an argument, and truncates nothing") {
  const auto x = to_device<float>({0.25f, 0.5f});
  CHECK(reduce(x, 1, std::plus<>{}).item() == 1.75f);
  const auto compiles = cache_stats().compiles;
  CHECK(reduce(x, -infinity, std::plus<>{}).item() == -infinity);
  CHECK(std::isnan(reduce(x, not_a_number, std::plus<>{}).item()));
  CHECK(cache_stats().compiles == compiles);
}

TEST_CASE("an expression that needs many registers is reduced all the same" * needs_gpu()) {
  const auto heavy = []<class T>(T x) {
    std::vector<T> terms(44, x);
    for (std::size_t k = 1; k < terms.size(); ++k) terms[k] = terms[k - 1] * terms[k - 1] + x;
    for (std::size_t k = terms.size(); k-- > 0;) x = x * x + terms[k];
    return x;
  };
  const std::uint64_t seed = 12345;
  CHECK(sum(map(heavy, full(seed, 100'000))).item() == heavy(seed) * 100'000);

  auto x = full(seed, 1024);
  const auto by_hand =
      kernel([&](Span<std::uint64_t> s) { s[global_id()] = heavy(s[global_id()]); });
  check_throws<LaunchError>([&] { by_hand({1, 1024}, x); }, {"1024 threads", "registers"});
}

TEST_CASE("reductions count past 32 bits" * needs_gpu()) {
  auto x = full(std::uint8_t{1}, huge);
  assign(x[huge - 2], 9);
  CHECK(sum(x).item() == huge + 8);
  CHECK(argmax(x).item() == huge - 2);
}
