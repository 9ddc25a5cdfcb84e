// Functions of a Vec, lane by lane and as a whole.
#include <cmath>

#include "linalg/both_sides.hpp"

using namespace kiln;
using namespace testing;

using F2 = Vec<float, 2>;
using F3 = Vec<float, 3>;
using I2 = Vec<int, 2>;
using B3 = Vec<bool, 3>;

TEST_CASE("a math function applies to each lane, with a scalar in any place") {
  check_gives(F3{2, 3, 0.5f}, [](auto v) { return sqrt(abs(v)); }, F3{-4, 9, 0.25f});
  check_gives(F2{0, 2}, [](auto v) { return max(0, v); }, F2{-1, 2});
  check_gives(F3{0, 0.5f, 1}, [](auto v) { return clamp(v, 0, 1); }, F3{-1, 0.5f, 7});
  check_gives(F2{7, 8}, [](auto s, auto v) { return fma(s, 3.0f, v); }, 2.0f, F2{1, 2});
  check_gives(I2{-4, 3}, [](auto v) { return floor_div(v, 2); }, I2{-7, 7});
  check_gives(B3{false, true, false}, [](auto v) { return isnan(v); }, F3{1, NAN, INFINITY});
  CHECK(in_kernel([](auto v) { return fast::exp2(v); }, F2{1, 3}).y == doctest::Approx(8));
}

TEST_CASE("a function with two results gives two vectors") {
  check_gives(F2{0.75f, -0.5f}, [](auto v) { return frexp(v).first; }, F2{6, -1});
  check_gives(I2{3, 1}, [](auto v) { return frexp(v).second; }, F2{6, -1});
}

TEST_CASE("a host vector works beside a kernel value") {
  check_gives(F2{1, 2}, [](auto s) { return min(F2{1, 5}, s); }, 2.0f);
  check_gives(F2{1, 2}, [](auto v) { return min(F2{1, 5}, v); }, F2{3, 2});
  check_gives(13.0f, [](auto v) { return dot(I2{1, 5}, v); }, F2{3, 2});
  check_gives(F2{3, 0}, [](auto v) { return select(Vec<bool, 2>{true, false}, v, 0); }, F2{3, 2});
}

TEST_CASE("cast converts each lane, and saturates") {
  check_gives(
      Vec<int, 3>{-1, 2147483647, 0}, [](auto v) { return cast<int>(v); }, F3{-1.5f, 1e20f, NAN});
}

TEST_CASE("an ordering gives a mask for select, any and all, but == gives one bool") {
  const F3 a{1, 5, 3}, b{2, 4, 3};
  check_gives(B3{true, false, true}, [](auto x, auto y) { return x <= y; }, a, b);
  check_gives(F3{0, 5, 3}, [](auto x) { return select(2 < x, x, 0); }, a);
  check_gives(
      B3{true, false, true},
      [](auto x, auto y) {
        return cast<bool>(F3{1, 0, 0} * any(x < y) + F3{0, 1, 0} * all(x <= y) +
                          F3{0, 0, 1} * all(x));
      },
      a, b);
  check_gives(false, [](auto x) { return any(x > 5); }, a);
  check_gives(false, [](auto x, auto y) { return x == y; }, a, b);
}

TEST_CASE("lane types mix as C++'s numbers do, where the plain operators refuse them") {
  check_gives(F2{0.5f, 1.5f}, [](auto v) { return v * 0.5f; }, I2{1, 3});
  check_gives(F2{0.5f, -1}, [](auto x, auto cell) { return x -= cell; }, F2{1.5f, 2}, I2{1, 3});
  check_gives(F2{2, 6}, [](auto v) { return v * 2.0; }, F2{1, 3});
  using Bytes = Vec<std::uint8_t, 2>;
  check_gives(Bytes{44, 101}, [](auto v) { return v + 100; }, Bytes{200, 1});
}

TEST_CASE("a mask counts as ints in arithmetic, and stays a mask in logic") {
  using I3 = Vec<int, 3>;
  const F3 a{-2, 0, 3};
  check_gives(I3{-1, 0, 1}, [](auto v) { return (v > 0) - (v < 0); }, a);
  check_gives(I3{-5, -5, 5}, [](auto v) { return 2 * (v > 0) * 5 - 5; }, a);
  check_gives(I3{0, 0, 5}, [](auto v) { return (v > 0) * 5; }, a);
  check_gives(I3{0, 0, -1}, [](auto v) { return -(v > 0); }, a);
  check_gives(B3{true, false, true}, [](auto v) { return (v > 0) | (v < 0); }, a);
  check_gives(B3{true, true, false}, [](auto v) { return !(v > 0); }, a);
}

TEST_CASE("one condition chooses between a vector and a number, and reads only that arm") {
  check_gives(F2{1, 2}, [](auto c, auto v) { return select(c, v, 0); }, true, F2{1, 2});
  check_gives(F2{0.5f, 0.5f}, [](auto c, auto v) { return select(c, 0.5f, v); }, true, I2{1, 2});
  const auto gather = [](Span<F2> x) {
    const auto j = cast<int>(x[0].x);
    x[0] = select(j < 1, x[j], 3) + select(j >= 1, 4, 2 * x[j]);
  };
  CHECK(run<F2>({{1e9f, 0}}, gather, {1, 1}, {.checks = true})[0] == F2{7, 7});
}

TEST_CASE("products and sums of vectors") {
  const F3 a{1, 2, 3}, b{4, -5, 6};
  check_gives(12.0f, [](auto x, auto y) { return dot(x, y); }, a, b);
  check_gives(F3{27, 6, -13}, [](auto x, auto y) { return cross(x, y); }, a, b);
  check_gives(-2, [](auto x, auto y) { return cross(x, y); }, I2{1, 2}, I2{3, 4});
  check_gives(300, [](auto v) { return sum(v); }, Vec<std::uint8_t, 5>{200, 97, 1, 1, 1});
  static_assert(dot(I2{1, 2}, I2{3, 4}) == 11);
}

TEST_CASE("lengths of integers are doubles, and those of 16-bit floats do not overflow") {
  check_gives(5.0, [](auto v) { return length(v); }, I2{3, 4});
  check_gives(Half(500), [](auto v) { return length(v); }, Vec<Half, 2>{300, 400});
  for (const F2& unit : on_both_sides([](auto v) { return normalize(v); }, std::vector{F2{3, -4}}))
    CHECK(length(unit - F2{0.6f, -0.8f}) < 1e-6f);
}

TEST_CASE("lerp is exact at both ends") {
  check_gives(
      F3{1e8f, 1, 3}, [](auto a, auto b, auto t) { return lerp(a, b, t); }, F3{1e8f, 1e8f, 2},
      F3{1, 1, 6}, F3{0, 1, 0.25f});
}

TEST_CASE("a vector indexes a span, and is added to an element atomically") {
  auto grid = zeros<F2>(2, 3);
  auto before = zeros<F2>(64);
  kernel([](Span<F2, 2> g, Span<F2> old, Var<I2> cell) {
    old[global_id()] = atomic_add(g(cell), F2{1, 2});
    atomic_add(g(I2{0, 1}), 1);
  })({2, 32}, grid, before, I2{1, 2});
  CHECK(to_host(grid) == std::vector<F2>{{}, {64, 64}, {}, {}, {}, {64, 128}});
  F2 total{};
  for (const F2& old : to_host(before)) total += old;
  CHECK(total == F2{63 * 32, 63 * 64});
}

TEST_CASE("an index vector is checked on each axis") {
  auto grid = zeros<int>(2, 3);
  const std::string line = here(1);
  const auto write = kernel([](Span<int, 2> g, Var<I2> c) { g(c) = 1; }, {.checks = true});
  check_throws<BoundsError>([&] { write({1, 1}, grid, I2{0, 3}), synchronize(); }, {line});
}

TEST_CASE("print takes a host array, which has no lanes") {
  const auto show = kernel([] { print("at {}\n", std::array{1, 2}); });
  check_contains(show.compile(Arch{90}).source(), {"at (%d, %d)"});
}

TEST_CASE("print shows the lanes") {
  const auto show = kernel([](Var<I2> v) { print("at {}\n", v); });
  check_contains(show.compile(Arch{90}).source(), {"at (%d, %d)", "arg0[0], arg0[1]"});
}

TEST_CASE("a format applies to each lane") {
  const auto show = kernel([](Var<F2> v) { print("{:.2f} {:3d}\n", v, cast<int>(v)); });
  check_contains(show.compile(Arch{90}).source(), {"(%.2f, %.2f) (%3d, %3d)"});
}
