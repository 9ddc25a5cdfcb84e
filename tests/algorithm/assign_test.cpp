#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>

#include <kiln/algorithm.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

using Floats = std::vector<float>;

Ints count_up(int size) {
  Ints values(static_cast<std::size_t>(size));
  std::iota(values.begin(), values.end(), 0);
  return values;
}

std::int64_t kernels_loaded() {
  const CacheStats stats = cache_stats();
  return stats.compiles + stats.disk_hits + stats.memory_hits;
}

/// The sum of `Count` copies of `x`, as a balanced tree.
template <int Count, int N>
auto add_copies(View<const int, N> x) {
  if constexpr (Count == 1) {
    return x;
  } else {
    return add_copies<Count / 2>(x) + add_copies<Count - Count / 2>(x);
  }
}

}  // namespace

TEST_CASE("an expression is one kernel, and a new scalar needs no other") {
  const WithoutCrossCheck counting;
  const auto x = to_device<float>({1, 2, 3, 4, 5});
  auto y = empty<float>(5);
  const std::int64_t before = kernels_loaded();
  for (const float a : {2.0f, -3.0f}) {
    assign(y, a * x + sin(x));
    CHECK(to_host(y)[4] == doctest::Approx(a * 5 + std::sin(5.0f)));
  }
  CHECK(kernels_loaded() == before + 1);
}

TEST_CASE("operands broadcast as in NumPy") {
  const auto column = to_device(Ints{10, 20}, 2, 1);
  const auto row = to_device<int>({1, 2, 3});
  const auto table = eval(column + row * full(2));
  CHECK(to_host(table) == Ints{12, 14, 16, 22, 24, 26});

  auto wide = empty<int>(3, 2);
  assign(wide.transpose(), row.slice(none, none, -1));
  CHECK(to_host(wide) == Ints{3, 3, 2, 2, 1, 1});
  assign(wide[1][0], 7);
  CHECK(to_host(wide) == Ints{3, 3, 7, 2, 1, 1});

  check_throws<ShapeError>([&] { eval(wide + row); }, {here(), "{3, 2}", "{3}"});
  check_throws<ShapeError>([&] { assign(wide, row); }, {here(), "{3, 2}", "{3}"});
  check_throws<ShapeError>([&] { wide -= row; }, {here(), "{3, 2}", "{3}"});
}

TEST_CASE("any rank works, whether or not its axes merge") {
  const auto x = to_device(count_up(120), 2, 3, 4, 5);
  const auto bias = to_device(Ints{1000, 2000, 3000}, 3, 1, 1);
  Ints biased, reversed;
  for (int i = 0; i < 120; ++i) {
    biased.push_back(i + 1000 * (1 + i / 20 % 3));
    reversed.push_back(i % 2 * 60 + i / 2 % 3 * 20 + i / 6 % 4 * 5 + i / 24 + 1);
  }
  CHECK(to_host(x + bias) == biased);
  CHECK(to_host(x.transpose() + 1) == reversed);
}

TEST_CASE("types mix as they do in a kernel") {
  const auto bytes = to_device<std::uint8_t>({200, 100, 3, 0, 255});
  const auto x = to_device<float>({0.5f, -1e20f, 1e20f, NAN, 2});
  static_assert(std::is_same_v<element_t<decltype(bytes + bytes)>, int>);
  static_assert(std::is_same_v<element_t<decltype(bytes * x)>, float>);
  static_assert(std::is_same_v<element_t<decltype(x * 2.0)>, double>);
  static_assert(std::is_same_v<element_t<decltype(!(x == 1) || ~bytes)>, bool>);
  CHECK(to_host((bytes + bytes) * 0.5) == std::vector<double>{200, 100, 3, 0, 255});
  CHECK(to_host(1 < x && bytes != 3) == std::vector<bool>{false, false, false, false, true});
  CHECK(to_host(cast<std::int8_t>(x.slice(0, 5)) + 0) == Ints{0, -128, 127, 0, 2});
  CHECK(to_host(fast::exp2(clamp(bytes, 1, 4)) + popc(bytes))[2] == doctest::Approx(10));
  {
    using namespace std;
    CHECK(to_host(min(x, x) == maximum(abs(x), 1)) ==
          std::vector<bool>{false, false, true, false, true});
  }
}

TEST_CASE("select, && and || evaluate only what they need") {
  const ScopedVariable checks("KILN_CHECKS", "1");
  const auto x = to_device<int>({0, 2, 6});
  CHECK(to_host(select(x != 0, 6 / x, -1) + (x == 0 || 6 / x > 1)) == Ints{0, 4, 1});
  const auto quotients = eval(6 / x);
  check_throws<DivisionError>([] { synchronize(); }, {here(-1), "assign"});
}

TEST_CASE_TEMPLATE("infinities and NaN pass as scalars", T, Half, float, double) {
  const auto mask = to_device<bool>({true, false});
  const auto x = to_device<T>({T(1), T(2)});
  for (const float special : {INFINITY, -INFINITY, NAN}) {
    const std::vector<T> result = to_host(select(mask, T(special), x));
    CHECK((std::isnan(special) ? result[0] != result[0] : result[0] == T(special)));
    CHECK(result[1] == T(2));
  }
}

TEST_CASE("an expression keeps its scalars, its views and its temporary arrays") {
  const auto x = to_device<int>({1, 2, 3, 4});
  int k = 10;
  const auto e = k * x.slice(1, none) + full(5, 3);
  k = 0;
  const auto reuses_memory = full(-1, 3);
  CHECK(to_host(e) == Ints{25, 35, 45});
}

TEST_CASE("an output may overlap its inputs") {
  constexpr int n = 512;
  auto x = to_device(count_up(n * n), n, n);
  x += x.transpose();
  Ints expected;
  for (int k = 0; k < n * n; ++k) expected.push_back((n + 1) * (k / n + k % n));
  CHECK(to_host(x) == expected);

  auto y = to_device<int>({2, 4, 6, 8, 10});
  y /= y[0];
  CHECK(to_host(y) == Ints{1, 2, 3, 4, 5});
  assign(y.slice(1, none), y.slice(0, -1));
  CHECK(to_host(y) == Ints{1, 1, 2, 3, 4});

  const WithoutCrossCheck counting;
  const std::int64_t before = kernels_loaded();
  y += y;
  CHECK(kernels_loaded() == before + 1);  // A copy would be a second kernel.
  CHECK(to_host(y) == Ints{2, 2, 4, 6, 8});
}

TEST_CASE("an output that overlaps itself is refused") {
  auto one = full(1.0f, 1);
  const auto many = one.broadcast_to(100000);
  check_throws<ShapeError>([&] { many += 1; }, {here(), "{100000}", "{0}", "overlaps itself"});
  CHECK(to_host(one) == Floats{1});
  CHECK(to_host(many + 1) == Floats(100000, 2));

  auto x = zeros<int>(9);
  const auto woven = [&](int rows, int columns) {
    assign(view_of(x.data(), {rows, columns}, {2, 3}), 1);
  };
  woven(3, 2);
  CHECK(to_host(x) == Ints{1, 0, 1, 1, 1, 1, 0, 1, 0});
  check_throws<ShapeError>([&] { woven(4, 3); }, {"overlaps itself"});
}

TEST_CASE("empty arrays do nothing") {
  auto nothing = zeros<int>(3, 0);
  nothing += 1;
  const auto result = eval(nothing + zeros<int>(0) + zeros<int>(3, 1));
  CHECK(layout_of(view_of(result)).extents == detail::Indices<2>{3, 0});
}

TEST_CASE("hundreds of views fuse, and too many give the limit") {
  const WithoutCrossCheck quicker;
  const auto x = to_device<int>({1, 2, 3});
  CHECK(to_host(add_copies<200>(view_of(x))) == Ints{200, 400, 600});

  const auto cube = zeros<int>(2, 2, 2);
  const auto huge = add_copies<1100>(cube.transpose());
  check_throws<TraceError>([&] { eval(huge); }, {here(), "32764"});
}

TEST_CASE("map applies a function to broadcast operands, within an expression") {
  const auto gcd = [](auto a, auto b) {
    while_([&] { return b != 0; }, [&] { a = std::exchange(b, a % b); });
    return a;
  };
  const auto x = to_device<int>({12, 18, 7});
  CHECK(to_host(map(gcd, x, to_device(Ints{6, 14}, 2, 1)) + 1) == Ints{7, 7, 2, 3, 3, 8});
  for (const int k : {4, 8, 4}) {
    CHECK(to_host(map([k](Var<int> a) { return a + k; }, x))[2] == 7 + k);
  }
}

TEST_CASE("map_batched broadcasts the outer axes, and allocates the outputs that are left out") {
  const auto product = [](Span<const int, 2> m, Span<const int> v, Var<int> scale, Span<int> out,
                          Span<int, 0> total) {
    total() = 0;
    for (auto i : range(m.extent(0))) {
      out[i] = 0;
      for (auto j : range(v.size())) out[i] += scale * m(i, j) * v[j];
      total() += out[i];
    }
  };
  constexpr const char* layout = "(m,n), (n), () -> (m), ()";
  const auto matrices = to_device(count_up(8), 2, 1, 2, 2);
  auto vectors = to_device(Ints{1, 0, 0, 1, 1, 1}, 3, 2);
  const auto [out, totals] = map_batched(layout, product, matrices, vectors, 1);
  static_assert(decltype(out)::rank == 3 && decltype(totals)::rank == 2);
  CHECK(to_host(out) == Ints{0, 2, 1, 3, 1, 5, 4, 6, 5, 7, 9, 13});
  CHECK(to_host(totals) == Ints{2, 4, 6, 10, 12, 22});

  const auto scales = to_device<int>({1, 10, 100});
  const auto in_place = map_batched(layout, product, matrices[0][0], vectors, scales, vectors);
  CHECK(to_host(vectors) == Ints{0, 2, 10, 30, 100, 500});
  CHECK(to_host(in_place) == Ints{2, 40, 600});
}

TEST_CASE("map_batched checks its layout against the function and the arguments") {
  const auto ends = [](Span<const int> x, Span<int> out) {
    out[0] = x[0];
    out[1] = x[x.size() - 1];
  };
  const auto x = to_device(count_up(6), 2, 3);
  auto pair = zeros<int>(2);
  CHECK(to_host(map_batched("(n)->(2)", ends, x)) == Ints{0, 2, 3, 5});
  map_batched("(n)->(k)", ends, x[1], pair);
  CHECK(to_host(pair) == Ints{3, 5});

  const auto refuses = [&](const char* layout, std::string_view reason) {
    check_throws<ShapeError>([&] { map_batched(layout, ends, x); }, {here(), layout, reason});
  };
  refuses("(n)->(k)", "no argument that gives k");
  refuses("(4)->(2)", "argument 1 ends in the shape {3}");
  refuses("(m,n)->(2)", "its parameter has rank 1");
  refuses("(n),(n)->(2)", "the function has 2 parameters");
  refuses("(n)(2)", "needs \"->\" at character 4");
  refuses("(n,)->(2)", "needs a name");
  refuses("(n)->(2n)", "needs a name or an extent at character 7");
  check_throws<ShapeError>([&] { map_batched("(n)->(2)", ends, x, pair); },
                           {here(-1), "overlaps itself"});
}

TEST_CASE("map_batched refuses an output that the device cannot use" * needs_gpu()) {
  Ints on_host(2);
  const auto out = view_of(on_host.data(), {2});
  const auto set = [](Var<int> value, Span<int, 0> to) { to() = value; };
  check_throws<LaunchError>([&] { map_batched("()->()", set, 1, out); }, {"pageable host memory"});
}

TEST_CASE("misuse does not compile") {
  const std::string header = "#include <kiln/algorithm.hpp>\n";
  check_contains(first_error("const auto x = zeros<int>(3); x += 1;", header), {"const array"});
  check_contains(first_error("auto x = zeros<int>(3); assign(x, zeros<int>(1, 3));", header),
                 {"more axes"});
}
