// kiln's own functions and loops go by value where signs or widths are mixed.
#include <kiln/algorithm.hpp>
#include <kiln/chrono.hpp>

#include "support/numbers.hpp"

using namespace kiln;
using namespace testing;

namespace {

using Exact = __int128;

Exact rounded_down(Exact a, Exact b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

/// Checks `compute` in a kernel against `wanted`, wherever the result's type can hold that.
template <class A, class B>
void check_by_value(const std::string& name, auto compute, Exact (*wanted)(Exact, Exact)) {
  std::vector<A> left;
  std::vector<B> right;
  for (const A a : edge_values<A>()) {
    for (const B b : edge_values<B>()) {
      if (b == 0) continue;
      left.push_back(a);
      right.push_back(b);
    }
  }
  const auto got = to_host(map(compute, to_device(left), to_device(right)));
  using Result = typename decltype(got)::value_type;
  for (std::size_t k = 0; k < got.size(); ++k) {
    const Exact exact = wanted(left[k], right[k]);
    const bool needs_65_bits = sizeof(Result) == 8 && exact != static_cast<Result>(exact);
    if (needs_65_bits || got[k] == exact) continue;
    FAIL_CHECK(name, " of ", +left[k], " and ", +right[k], " is ", +got[k]);
    return;
  }
}

#define BY_VALUE(call, ...)                       \
  check_by_value<A, B>(                           \
      #call, [](auto a, auto b) { return call; }, \
      [](Exact a, Exact b) -> Exact { return __VA_ARGS__; })

template <class A, class B>
void check_functions() {
  BY_VALUE(min(a, b), std::min(a, b));
  BY_VALUE(maximum(a, b), std::max(a, b));
  BY_VALUE(clamp(a, min(b, b * 0 + 2), b), std::clamp<Exact>(a, std::min<Exact>(b, 2), b));
  BY_VALUE(floor_div(a, b), rounded_down(a, b));
  BY_VALUE(ceil_div(a, b), -rounded_down(-a, b));
  BY_VALUE(floor_mod(a, b), a - b * rounded_down(a, b));
  BY_VALUE(hadd(a, b), (a + b) >> 1);
  BY_VALUE(rhadd(a, b), (a + b + 1) >> 1);
}

}  // namespace

TEST_CASE("functions of a signed and an unsigned integer go by value") {
  check_functions<int, unsigned>();
  check_functions<unsigned, int>();
  check_functions<std::int8_t, std::uint64_t>();
  check_functions<std::uint64_t, std::int64_t>();
}

TEST_CASE("a border is clamped against a size_t") {
  const std::vector<int> host(6);
  CHECK(run(Ints{-1, 3, 9}, [&](Span<int> x) {
          for (auto& each : x) each = clamp(each, 0, host.size() - 1);
        }) == Ints{0, 3, 5});
  CHECK(to_host(cast<int>(clamp(to_device({-1, 3, 9}), 0, host.size() - 1))) == Ints{0, 3, 5});
  static_assert(kiln::min(-1, std::size_t{5}) == -1 && kiln::max(-1, 5U) == 5);
}

TEST_CASE("a plain int beside an unsigned value keeps the result unsigned") {
  using Words = std::vector<unsigned>;
  CHECK(run(Words{4'000'000'000, 0}, [](Span<unsigned> x) {
          static_assert(std::is_same_v<element_t<decltype(min(x[0], 255))>, unsigned>);
          x[1] = ceil_div(x[0], 3) + min(x[0], 255);
        })[1] == 1'333'333'334 + 255);
  const auto words = to_device(Words{4'000'000'000, 7});
  CHECK(to_host(min(words, 255)) == Words{255, 7});
  CHECK(to_host(minimum(255, words)) == Words{255, 7});
  CHECK(to_host(clamp(words, 10, 255)) == Words{255, 10});
  CHECK(to_host(ceil_div(words, 2)) == Words{2'000'000'000, 4});

  const auto negative = [](Span<unsigned> x) { x[0] = min(x[0], -1); };
  check_throws<TraceError>([&] { run(Words{1}, negative); }, {here(-1), "one operand is -1"});
  check_throws<TraceError>([&] { min(words, -1); }, {here(), "cast<Index>"});
}

TEST_CASE("a range from a negative start reaches an unsigned stop") {
  CHECK(run(Ints{-2, 0, 0}, [](Span<int> x) {
          for (auto k : range(x[0], std::size_t{3})) x[1] += 10 + k;
          for (auto k : range(cast<unsigned>(x[0] + 4), x[0], -1)) x[2] += 10 + k;
        }) == Ints{-2, 50, 42});
}

TEST_CASE("a range takes an unsigned step that no signed integer can hold") {
  using Words = std::vector<std::uint64_t>;
  constexpr std::uint64_t half = std::uint64_t{1} << 63;
  const auto add_up = [](Span<std::uint64_t> x) {
    for (auto k : range(std::uint64_t{1}, UINT64_MAX, x[0])) x[1] += k;
    for (auto k : range(std::uint64_t{1}, UINT64_MAX, half)) x[2] += k;
    for (auto k : range(-2, 5, x[0] / half * 3)) x[3] += 10 + k;
  };
  CHECK(run(Words{half, 0, 0, 0}, add_up) == Words{half, half + 2, half + 2, 33});
}

TEST_CASE("a huge unsigned bound of a slice clamps") {
  CHECK(run(Ints{0, 0, 0}, [](Span<int> x) {
          x[0] = x.slice(1, SIZE_MAX).size();
          x[1] = x.slice(0, cast<std::uint64_t>(x[2]) - 1).size();
        }) == Ints{2, 3, 0});
}

TEST_CASE("a scalar meets the lanes of a Vec with its whole value") {
  using Pixel = Vec<std::uint8_t, 2>;
  static_assert(Pixel{200, 100} / 300 == Pixel{0, 0} && 1000 / Pixel{200, 100} == Pixel{5, 10});
  static_assert(Vec<int, 2>{-17, 17} / std::size_t{4} == Vec<int, 2>{-4, 4});
  CHECK(run(Ints{300, 0, 0}, [](Span<int> x) {
          const Var<Pixel> pixel{200, 100};
          x[1] = (pixel % x[0]).x;
          x[2] = (Var<Vec<int, 2>>{-17, 17} / cast<unsigned>(x[0] / 75)).x;
          x[0] = (pixel / x[0]).x;
        }) == Ints{0, 200, -4});
}

TEST_CASE("a duration is divided in place as <chrono> divides it") {
  using std::chrono::seconds;
  CHECK(run<seconds>({seconds(-12)}, [](Span<seconds> t) { t[0] /= std::size_t{4}; })[0] ==
        seconds(-3));
}

TEST_CASE("a host integer that does not fit gets a warning, and a cast gets none") {
  const CaughtWarnings warnings;
  run(Ints{0}, [](Span<int> x) {
    const Var<std::uint8_t> mask = cast<std::uint8_t>(-1);
    x[0] = mask;
  });
  CHECK(warnings.all.empty());

  const bool is_valid = warnings.all.size() > 1;
  run(Ints{0}, [&](Span<int> x) { x[0] = is_valid ? Var<std::uint8_t>(7) : -1; });
  REQUIRE(warnings.all.size() == 1);
  check_contains(warnings.all[0], {here(-2), "-1 does not fit", "becomes 255"});

  auto bytes = empty<std::uint8_t>(1);
  fill(bytes, 255);
  fill(bytes, 300);
  assign(bytes, 301);
  REQUIRE(warnings.all.size() == 3);
  check_contains(warnings.all[1], {here(-3), "300 does not fit", "becomes 44"});
  check_contains(warnings.all[2], {here(-3), "301 does not fit", "becomes 45"});
}

TEST_CASE("a label that the type of a switch_ cannot hold never matches") {
  const CaughtWarnings warnings;
  CHECK(run(Ints{44}, [](Span<int> x) {
          switch_(cast<std::uint8_t>(x[0])).case_(300, [&] { x[0] = 0; });
        }) == Ints{44});
  REQUIRE(warnings.all.size() == 1);
  check_contains(warnings.all[0], {"cannot hold 300"});
}
