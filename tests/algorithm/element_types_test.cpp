// Reductions and scans of elements that are not plain floats, or that meet another type.
#include <kiln/algorithm.hpp>
#include <kiln/chrono.hpp>  // After the algorithms, which must still convert units.
#include <kiln/complex.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace std::chrono;
using namespace testing;
using std::vector;

namespace {

using C = std::complex<float>;
enum Level : std::uint8_t { low = 1, high = 200 };
enum class Grade : std::int8_t { bad = -1, good = 1 };

constexpr auto larger = [](auto a, auto b) { return select(a < b, b, a); };

/// What `compute` makes of a span of these values in a kernel, each as a `double`.
template <class T>
vector<double> in_one_thread(const vector<T>& values, auto compute) {
  auto out = zeros<double>(8);
  int count = 0;
  kernel([&](Span<const T> in, Span<double> to) {
    compute(in, [&](const auto&... results) { ((to[count++] = cast<double>(results)), ...); });
  })({1, 1}, to_device(values), out);
  return to_host(out.slice(0, count));
}

}  // namespace

TEST_CASE("reductions and scans go by value where signs or widths are mixed") {
  const auto weights = to_device<int>({-1, -3});
  const auto counts = to_device<unsigned>({2, 5});
  CHECK(dot(weights, counts).item() == -17);
  CHECK(reduce(weights, 2U, std::plus<>{}).item() == -2);
  CHECK(reduce(counts, std::int64_t{-20}, std::plus<>{}).item() == -13);
  CHECK(reduce(counts * 1'000'000U, 1, std::multiplies<>{}).item() == 2'000'000U * 5'000'000U);
  check_throws<TraceError>([&] { (void)reduce(counts, -20, std::plus<>{}); },
                           {here(-1), "value -20 does not fit the unsigned 32-bit"});
  auto bytes = empty<std::uint8_t>(3);
  inclusive_scan(bytes, to_device<int>({-1, 7, 9}), larger);
  CHECK(to_host(bytes) == vector<std::uint8_t>{255, 7, 9});
}

TEST_CASE("narrow lanes and large integers are added up in a type that holds them") {
  const auto pixels = full(Vec<std::uint8_t, 2>{200, 1}, 3);
  CHECK(sum(pixels).item().x == 600);
  CHECK(dot(pixels, pixels).item().x == 120'000);
  auto totals = empty<float>(2);
  inclusive_scan(totals, to_device<int>({100'000'001, -100'000'000}));
  CHECK(to_host(totals)[1] == 1);
}

TEST_CASE("an initial value that no type can hold beside the elements is refused") {
  auto x = to_device<std::uint64_t>({2, 5});
  check_throws<TraceError>([&] { exclusive_scan(x, x, -1, larger); },
                           {here(-1), "value -1 does not fit the unsigned 64-bit", "cast the"});
}

TEST_CASE("a scan converts its results, and not its elements") {
  auto totals = empty<int>(3);
  inclusive_scan(totals, full(0.75f, 3));
  CHECK(to_host(totals) == vector{0, 1, 2});
}

TEST_CASE("arrays of 16-bit floats meet large integers") {
  auto small = full(Half(0.01f), 1);
  small *= 65536;
  auto large = full(100'000, 1);
  large += small;
  CHECK(static_cast<float>(small[0].item()) == 655.5f);
  CHECK(large[0].item() == 100'655);
}

TEST_CASE("a mean does not overflow, or round large integers before it adds them") {
  CHECK(mean(full(0x1.8p127f, 20'000)).item() == 0x1.8p127f);
  CHECK(mean(to_device<Index>({INT64_MAX, INT64_MAX, INT64_MIN, INT64_MIN + 4})).item() == 0.5);
}

TEST_CASE("complex numbers, durations and enums are reduced") {
  CHECK(mean(to_device<C>({{1, 2}, {2, -6}})).item() == C(1.5f, -2));
  auto waits = to_device({3s, -1s, 5s});
  CHECK(min(waits).item() == -1s);
  CHECK(to_host(cast<milliseconds>(waits))[0] == 3000ms);
  CHECK(sum(full(high, 3)).item() == 600);
}

TEST_CASE("a span's members take every type that they have a meaning for") {
  CHECK(in_one_thread<C>({{1, 2}, {7, -6}, {}, {8, 4}}, [](auto z, auto put) {
          put(z.mean().real(), z.var(), z.slice(0, 2).stddev(), z.count_nonzero(), z.sum().imag());
        }) == vector<double>{4, 26.5, 5, 3, 0});
  CHECK(in_one_thread<milliseconds>({1ms, 4ms}, [](auto t, auto put) {
          put(t.sum().count(), t.mean().count(), t.stddev().count(), t.max().count(), t.all());
        }) == vector<double>{5, 2.5, 1.5, 4, 1});
  CHECK(in_one_thread(vector(4096, Vec<Half, 2>{1, 30000}), [](auto v, auto put) {
          put(v.sum().x, v.mean().y);
        }) == vector<double>{4096, 30000});
  CHECK(in_one_thread<Level>({high, high, low}, [](auto e, auto put) {
          put(e.sum(), e.prod(), e.reduce(std::int8_t{-1}, std::plus<>{}));
        }) == vector<double>{401, 40000, 400});
  CHECK(in_one_thread<Grade>({Grade::good, Grade::bad},
                             [](auto e, auto put) { put(e.minimum()); }) == vector<double>{-1});
}

TEST_CASE("a span's mean and spread hold at the ends of the range") {
  CHECK(in_one_thread<float>({0x1p127f, 0x1.8p127f, 0x1p-140f, 0x3p-140f, 1e8f, 1e8f + 8},
                             [](auto x, auto put) {
                               put(x.slice(0, 2).mean(), x.slice(0, 2).stddev());
                               put(x.slice(2, 4).stddev(), x.slice(4, 6).var());
                               put(x.slice(2, 4).reduce(0, std::plus<>{}));
                             }) == vector<double>{0x1.4p127, 0x1p125, 0x1p-140, 16, 0x1p-138});
  CHECK(in_one_thread<Index>({INT64_MAX, INT64_MAX - 4}, [](auto x, auto put) {
          put(x.mean(), x.var());
        }) == vector<double>{0x1p63, 4});
}

TEST_CASE("a reduction that has no meaning says why") {
  const std::string types = "#include <kiln/algorithm.hpp>\nenum class E { a };";
  check_contains(first_error("auto r = sum(empty<E>(1));", types), {"have no +", "cast"});
  check_contains(first_error("kernel([](Span<Vec<int, 2>> v) { v.max(); });"), {"have no order"});
}
