// Tile kernels as users write them, against plain loops on the host.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

#include <kiln/fp8.hpp>
#include <kiln/tile_kernel.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

struct Interval {
  int low, high;
};
KILN_STRUCT(Interval, low, high);

namespace {

using Floats = std::vector<float>;

template <class F>
auto tabulate(int count, F value_at) {
  std::vector<decltype(value_at(0))> values;
  for (int k = 0; k < count; ++k) values.push_back(value_at(k));
  return values;
}

/// Whole numbers from -11 to 11, in no simple order.
int scrambled(int k) { return (k * k + 7 * k) % 23 - 11; }

/// Runs one block of `body` on a copy of `values`, and returns what they became.
template <class T = int, class Body>
std::vector<T> run_block(const std::vector<T>& values, Body body) {
  auto array = to_device(values);
  TileKernel<void(Span<T>)>{body}(1, array);
  return to_host(array);
}

/// The largest difference, which is infinite if there is a NaN.
template <class Wanted>
double distance(const Floats& got, const std::vector<Wanted>& wanted) {
  REQUIRE(got.size() == wanted.size());
  double largest = 0;
  for (std::size_t k = 0; k < got.size(); ++k) {
    const double difference = std::fabs(got[k] - static_cast<double>(wanted[k]));
    largest = std::max(largest, std::isnan(difference) ? HUGE_VAL : difference);
  }
  return largest;
}

/// `compute(a, b, emit)` gives results to `emit`. Those for tiles must be those for each element.
template <class T, class Compute>
void check_elementwise(const std::vector<T>& a, const std::vector<T>& b, double tolerance,
                       Compute compute) {
  const auto size = static_cast<Index>(a.size());
  std::vector<Floats> wanted;
  for (std::size_t k = 0; k < a.size(); ++k) {
    std::size_t row = 0;
    compute(a[k], b[k], [&](auto result) {
      if (k == 0) wanted.emplace_back();
      wanted[row++].push_back(static_cast<float>(result));
    });
  }
  auto results = zeros<float>(wanted.size(), size);
  tile_kernel([&](Span<float, 2> out, Span<const T> x, Span<const T> y) {
    int row = 0;
    compute(load_tile(x, {0}, {size}), load_tile(y, {0}, {size}),
            [&](const auto& result) { store_tile(out[row++], {0}, result); });
  })(1, results, to_device(a), to_device(b));
  for (std::size_t row = 0; row < wanted.size(); ++row) {
    CAPTURE(row);
    CHECK(distance(to_host(results[row]), wanted[row]) <= tolerance);
  }
}

/// Loads each of the 256 values of a type, from an odd address too, and stores it as a float.
template <class T>
void check_widens() {
  const auto values = tabulate(257, [](int k) { return std::bit_cast<T>(std::uint8_t(k)); });
  const auto widen = tile_kernel([](Span<float> out, Span<const T> in) {
    store_tile(out, {0}, cast<float>(load_tile(in, {0}, {256})));
  });
  const auto in = to_device(values);
  auto out = zeros<float>(256);
  for (const std::size_t first : {0u, 1u}) {
    widen(1, out, in.slice(first, first + 256));
    const Floats got = to_host(out);
    Ints wrong;
    for (std::size_t k = 0; k < 256; ++k) {
      const auto wanted = static_cast<float>(values[first + k]);
      if (std::isnan(wanted) ? !std::isnan(got[k]) : got[k] != wanted)
        wrong.push_back(static_cast<int>(first + k));
    }
    CHECK(wrong == Ints{});
  }
}

}  // namespace

TEST_CASE("a layer norm is right at any width and alignment, and writes only its view") {
  constexpr int rows = 3;
  for (const auto& shape : {std::pair{1, 0}, {256, 0}, {256, 1}, {1031, 3}}) {
    const int width = shape.first, margin = shape.second, pitch = width + margin;
    CAPTURE(width);
    CAPTURE(margin);
    const auto layer_norm =
        tile_kernel([=](Span<float, 2> out, Span<const Half, 2> in, Span<const float> weights) {
          const auto row = block_idx().x;
          auto x = cast<float>(load_tile(in[row], {0}, {width}));
          x -= mean(x);
          x *= rsqrt(mean(x * x) + 1e-5f);
          store_tile(out[row], {0}, x * load_tile(weights, {0}, {width}) + 0.5f);
        });
    const auto in = to_device(tabulate(rows * pitch, [](int k) { return Half(scrambled(k)); }));
    const auto weights = to_device(tabulate(width, [](int k) { return float(k % 3 + 1); }));
    auto out = full(-7.0f, rows, pitch);
    layer_norm(rows, slice<1>(out, margin, pitch), slice<1>(in.reshape(rows, pitch), margin, pitch),
               weights);

    std::vector<double> wanted;
    for (int row = 0; row < rows; ++row) {
      const auto x = [&](int k) -> double { return scrambled(row * pitch + margin + k); };
      double average = 0, variance = 0;
      for (int k = 0; k < width; ++k) average += x(k) / width;
      for (int k = 0; k < width; ++k) variance += std::pow(x(k) - average, 2) / width;
      for (int k = 0; k < margin; ++k) wanted.push_back(-7);
      for (int k = 0; k < width; ++k)
        wanted.push_back((x(k) - average) / std::sqrt(variance + 1e-5) * (k % 3 + 1) + 0.5);
    }
    CHECK(distance(to_host(out), wanted) < 1e-3);
  }
}

TEST_CASE("a load pads with zero, a number or a Var, and a mean counts the padding") {
  const auto pad = tile_kernel([](Span<int, 2> out, Span<const int> in, Var<int> padding) {
    store_tile(out[0], {0}, load_tile(in, {-1}, {5}));
    store_tile(out[1], {0}, load_tile(in, {1}, {5}, -1));
    store_tile(out[2], {0}, load_tile(in, {-3}, {5}, padding));
    store_tile(out[3], {3}, full_tile(mean(load_tile(in, {0}, {4})), 5));
  });
  auto out = full(8, 4, 5);
  pad(1, out, to_device(Ints{3, 4, 5}), 9);
  CHECK(to_host(out[0]) == Ints{0, 3, 4, 5, 0});
  CHECK(to_host(out[1]) == Ints{4, 5, -1, -1, -1});
  CHECK(to_host(out[2]) == Ints{9, 9, 9, 3, 4});
  CHECK(to_host(out[3]) == Ints{8, 8, 8, 3, 3});
}

TEST_CASE("math functions apply to each element") {
  const auto a = tabulate(37, [](int k) { return float(k + 1) / 16; });
  const auto b = tabulate(37, [](int k) { return float(scrambled(k)) / 8; });
  check_elementwise(a, b, 1e-4, [](const auto& x, const auto& y, auto emit) {
    emit(kiln::exp(y)), emit(kiln::log(x)), emit(kiln::sqrt(x)), emit(kiln::tanh(y));
    emit(kiln::sin(y)), emit(kiln::erf(y)), emit(kiln::floor(y)), emit(kiln::abs(y));
    emit(kiln::pow(x, y)), emit(kiln::pow(2.0f, y)), emit(kiln::atan2(y, x));
    emit(kiln::fma(x, y, 1.0f)), emit(kiln::min(x, y)), emit(kiln::max(y, 0.0f));
    emit(kiln::clamp(y, -x, x)), emit(kiln::isnan(kiln::sqrt(y))), emit(select(x < y, x, 2.0f));
    emit(fast::exp(y)), emit(fast::rsqrt(x)), emit(fast::divide(y, x));
  });
}

TEST_CASE("operators apply to each element, with a number on either side") {
  const auto b = tabulate(37, [](int k) { return k % 5 + 1; });
  check_elementwise(tabulate(37, scrambled), b, 0, [](const auto& x, const auto& y, auto emit) {
    emit(x + y), emit(3 - x), emit(x * 2), emit(x / y), emit(x % y), emit(-x), emit(~x);
    emit(x & y), emit(x | y), emit(x ^ y), emit(1 << y), emit(x >> y);
    emit(x == y), emit(x != 1), emit(x <= y), emit(0 >= x), emit(!(x > y));
    emit(x > 0 && y > 2), emit(x > 0 || y > 2), emit(popc(x)), emit(floor_mod(x, y));
    auto z = x;
    z += y, z *= 3, z /= y, z ^= 5, z %= 7;
    emit(z), emit(x);
  });
}

TEST_CASE("casts convert values, and bit_cast keeps bits") {
  const auto a = tabulate(37, [](int k) { return float(scrambled(k)) * 1.37f; });
  check_elementwise(a, a, 0, [](const auto& x, const auto& /*y*/, auto emit) {
    emit(cast<int>(x)), emit(cast<bool>(x)), emit(cast<Half>(x)), emit(cast<BFloat16>(x));
    emit(cast<Float8E4M3>(x)), emit(cast<Float8E5M2>(x)), emit(cast<std::uint8_t>(cast<int>(x)));
    emit(kiln::bit_cast<unsigned>(x) >> 20);
    emit(kiln::bit_cast<float>(kiln::bit_cast<unsigned>(x) ^ 0x80000000u));
  });
}

TEST_CASE("every 8-bit value loads as itself") {
  check_widens<std::int8_t>();
  check_widens<Float8E4M3>();
  check_widens<Float8E5M2>();
}

TEST_CASE("a tile knows its shape, converts as a Var does, and is filled by a scalar") {
  const auto body = [](Span<int> x) {
    const auto shaped = unsqueeze<-1>(iota_tile(6).reshape(-1, 3));
    CHECK((shaped.extents() == std::array<Index, 3>{2, 3, 1}));
    CHECK(shaped.extent(1) == 3);
    CHECK(shaped.size() == 6);
    Tile<float> tile = iota_tile(3);
    const auto before = tile;
    tile = x[0];
    store_tile(x, {0}, tile + before / 2 * 4);
    if_(x[0] > 0, [&] { tile = 5; });
    store_tile(x, {3}, tile);
  };
  CHECK(run_block({7, 0, 0, 0, 0, 0}, body) == Ints{7, 9, 11, 5, 5, 5});
}

TEST_CASE("any and all see one element of many, and none beyond the tile") {
  const auto test = tile_kernel([](Span<int> out, Var<int> odd_one) {
    const auto is_odd_one = iota_tile(333) == odd_one;
    out[0] = any(is_odd_one), out[1] = all(!is_odd_one);
    store_tile(out, {2}, any<1>(is_odd_one.reshape(3, 111)));
    store_tile(out, {5}, all<1>(!is_odd_one.reshape(3, 111)));
  });
  auto out = zeros<int>(8);
  test(1, out, 332);
  CHECK(to_host(out) == Ints{1, 0, 0, 0, 1, 1, 1, 0});
  test(1, out, 333);
  CHECK(to_host(out) == Ints{0, 1, 0, 0, 0, 1, 1, 1});
}

TEST_CASE("argmin and argmax give the first of equal values, and ignore NaNs") {
  Floats values(2 * 700, 1.0f);
  values[0] = values[700] = NAN;
  for (const std::size_t at : {130u, 131u, 699u, 705u, 1399u}) values[at] = 9;
  for (const std::size_t at : {300u, 601u, 1290u}) values[at] = -9;
  auto out = zeros<int>(9);
  tile_kernel([](Span<int> found, Span<const float, 2> in) {
    const auto x = load_tile(in, {0, 0}, {2, 700});
    found[0] = argmax(x), found[1] = argmin(x), found[2] = argmax(x.transpose());
    store_tile(found, {3}, argmax<1>(x));
    store_tile(found, {5}, argmin<1>(x));
    found[7] = cast<int>(max(x)), found[8] = cast<int>(min(x));
  })(1, out, to_device(values, 2, 700));
  CHECK(to_host(out) == Ints{130, 300, 11, 130, 5, 300, 590, 9, -9});
}

TEST_CASE("negative axes count back from the last") {
  const auto body = [](Span<int> x) {
    const auto tile = iota_tile(6).reshape(2, 3);
    store_tile(x, {0}, sum<-1>(tile));
    store_tile(x, {2}, max<-2>(tile));
    store_tile(x, {5}, mean<-1>(tile));
    store_tile(x, {7}, inclusive_scan<-2>(tile).reshape(6));
  };
  CHECK(run_block(Ints(13), body) == Ints{3, 12, 3, 4, 5, 1, 4, 0, 1, 2, 3, 5, 7});
}

TEST_CASE("sums are wider than their elements") {
  const auto body = [](Span<Index> x) {
    x[0] = sum(full_tile(INT32_MAX, 100));
    x[1] = cast<Index>(sum(full_tile(Half(1001), 3001)));
  };
  CHECK(run_block<Index>({0, 0}, body) == std::vector<Index>{Index{INT32_MAX} * 100, 1001 * 3001});
}

TEST_CASE("reduce and scan keep the order of elements, after the initial value") {
  const auto body = [](Span<int> x) {
    const auto latest = [](auto a, auto b) { return select(b != 0, b, a); };
    const auto earliest = [](auto a, auto b) { return select(a != 0, a, b); };
    const auto marks = select(iota_tile(300) % 70 == 9, iota_tile(300), 0);
    store_tile(x, {0}, inclusive_scan(marks, latest));
    x[300] = reduce(marks, latest), x[301] = reduce(marks, earliest);
    x[302] = reduce(marks, -1, earliest), x[303] = reduce(full_tile(1, 300), 50, std::plus{});
  };
  Ints wanted = tabulate(300, [](int k) { return k < 9 ? 0 : k - (k - 9) % 70; });
  wanted.insert(wanted.end(), {289, 9, -1, 350});
  CHECK(run_block(Ints(304), body) == wanted);
}

TEST_CASE("map runs device functions with their own loops, on any number of operands") {
  const auto divisor = device_function([](Var<int> a, Var<int> b) {
    while_([&] { return b != 0; },
           [&] {
             const Var<int> rest = a % b;
             a = b, b = rest;
           });
    return a;
  });
  const auto body = [&](Span<int> x) {
    const auto k = iota_tile(70);
    store_tile(x, {0}, map(divisor, k, 36));
    const auto mixed = [](auto a, auto b, auto c, auto d) { return a * b + c - d; };
    store_tile(x, {70}, map(mixed, k, x[6], k * k, 1));
  };
  const auto wanted = [](int k) { return k < 70 ? std::gcd(k, 36) : (k - 70) * (k - 64) - 1; };
  CHECK(run_block(Ints(140), body) == tabulate(140, wanted));
}

TEST_CASE("tiles hold structs") {
  auto intervals = to_device(tabulate(201, [](int k) { return Interval{k - 50, 2 * k}; }));
  auto lengths = zeros<int>(201);
  tile_kernel([](Span<Interval> x, Span<int> out) {
    const auto tile = load_tile(x, {0}, {201});
    const auto length = [](Var<Interval> each) { return each.high - each.low; };
    const auto hull = [](Var<Interval> a, Var<Interval> b) {
      a.low = min(a.low, b.low), a.high = max(a.high, b.high);
      return a;
    };
    store_tile(out, {0}, map(length, tile));
    x[7] = reduce(tile, hull);
  })(1, intervals, lengths);
  CHECK(to_host(lengths) == tabulate(201, [](int k) { return k + 50; }));
  CHECK(intervals[7].item().low == -50);
  CHECK(intervals[7].item().high == 400);
}

TEST_CASE("gather pads, and scatter leaves out, the indices that lie outside") {
  auto out = full(7, 4, 6);
  tile_kernel([](Span<int, 2> to, Span<const int> table, Span<const Index> positions) {
    const auto indices = load_tile(positions, {0}, {6});
    store_tile(to[0], {0}, gather_tile(table, indices));
    store_tile(to[1], {0}, gather_tile(table, indices, -1));
    scatter_tile(to[2], indices, iota_tile(6) + 0.5f);
    scatter_tile(to[3], indices, 1);
  })(1, out, to_device(Ints{10, 11, 12}),
     to_device(std::vector<Index>{2, -1, 0, 3, 6, (Index{1} << 32) + 1}));
  CHECK(to_host(out[0]) == Ints{12, 0, 10, 0, 0, 0});
  CHECK(to_host(out[1]) == Ints{12, -1, 10, -1, -1, -1});
  CHECK(to_host(out[2]) == Ints{2, 7, 0, 3, 7, 7});
  CHECK(to_host(out[3]) == Ints{1, 7, 1, 1, 7, 7});
}

TEST_CASE("each block adds each element of a tile once") {
  auto counts = zeros<int>(7);
  auto floats = zeros<float>(2, 3);
  auto halves = zeros<Half>(4);
  tile_kernel([](Span<int> a, Span<float, 2> b, Span<Half> c) {
    atomic_add_tile(a, {-1}, iota_tile(10));
    atomic_add_tile(b, {0, 1}, iota_tile(6).reshape(2, 3));
    atomic_add_tile(c, {1}, full_tile(0.5f, 3));
  })(20, counts.slice(1, 6), floats, halves);
  CHECK(to_host(counts) == Ints{0, 20, 40, 60, 80, 100, 0});
  CHECK(to_host(floats) == Floats{0, 0, 20, 0, 60, 80});
  CHECK((to_host(halves) == std::vector{Half(0), Half(10), Half(10), Half(10)}));
}

TEST_CASE("a statement about scalars happens once in a block, and all of it sees the result") {
  auto counters = zeros<int>(2), updated = zeros<int>(9);
  auto rows = zeros<int>(9, 500);
  tile_kernel(
      [](Span<int> count, Span<int> own, Span<int, 2> out) {
        const auto ticket = atomic_add(count[0], 1);
        own[block_idx().x] += 1;
        store_tile(out[ticket], {0}, iota_tile(500) + 500 * ticket);
        map([&](Var<int> k) { atomic_add(count[1], k); }, iota_tile(5));
      },
      {.warps = 4})(9, counters, updated, rows);
  CHECK(to_host(counters) == Ints{9, 90});
  CHECK(to_host(updated) == Ints(9, 1));
  CHECK(to_host(rows) == tabulate(4500, [](int k) { return k; }));
}

TEST_CASE("child: print" * doctest::skip()) {
  const auto body = [] {
    print("<block {}: {}>\n", block_idx().x, sum(iota_tile(500)));
    map([](Var<int> k) { print("<element {}>\n", k); }, iota_tile(3) + 3 * block_idx().x);
  };
  tile_kernel(body, {.warps = 4})(2);
  synchronize();
}

TEST_CASE("print writes once for a block, and in a map once for an element") {
  const Outcome child = run_in_child("child: print");
  check_contains(child.output, {"<block 0: 124750>", "<block 1: 124750>", "<element 5>"});
  CHECK(std::ranges::count(child.output, '<') == 2 + 6);
}

TEST_CASE("captured arrays are loaded and stored as spans are") {
  const auto in = to_device(Ints{1, 2, 3, 4, 5, 6}, 2, 3);
  auto out = zeros<int>(3, 2);
  tile_kernel([&] { store_tile(out, {0, 0}, load_tile(in, {0, 0}, {4, 4}).transpose()); })(1);
  CHECK(to_host(out) == Ints{1, 4, 2, 5, 3, 6});
}

TEST_CASE("a tile kernel with auto parameters takes any types") {
  const auto scale =
      tile_kernel([](auto x, auto factor) { store_tile(x, {0}, load_tile(x, {0}, {4}) * factor); });
  auto ints = to_device(Ints{1, 2, 3});
  auto floats = to_device(Floats{1, 2, 3});
  scale(1, ints, 2);
  scale(1, floats, 0.5f);
  const TileKernel<void(Span<int>, Var<int>)> typed = scale;
  typed(1, ints, 5);
  CHECK(to_host(ints) == Ints{10, 20, 30});
  CHECK(to_host(floats) == Floats{0.5f, 1, 1.5f});
}

TEST_CASE("recompile takes the extents that the lambda reads now") {
  int width = 2;
  auto ones = tile_kernel([&](Span<int> x) { store_tile(x, {0}, full_tile(1, width)); });
  auto x = zeros<int>(4);
  width = 3;
  ones(1, x);
  CHECK(to_host(x) == Ints{1, 1, 0, 0});
  ones.recompile();
  ones(1, x);
  CHECK(to_host(x) == Ints{1, 1, 1, 0});
}

TEST_CASE("a grid has up to three axes, and an empty one runs nothing") {
  const auto number = tile_kernel([](Span<int> x) {
    const auto at = (block_idx().z * grid_dim().y + block_idx().y) * grid_dim().x + block_idx().x;
    store_tile(x, {2 * at}, iota_tile(2) + 2 * at);
  });
  auto x = full(-1, 48);
  number(0, x);
  number({4, 0}, x);
  CHECK(to_host(x) == Ints(48, -1));
  number({4, 3, 2}, x);
  CHECK(to_host(x) == tabulate(48, [](int k) { return k; }));
}

TEST_CASE("an empty array is all padding, and takes no stores") {
  const auto move = tile_kernel([](Span<int, 2> out, Span<const int, 2> in) {
    store_tile(out, {0, 0}, load_tile(in, {0, 0}, {2, 4}, 5));
  });
  auto out = zeros<int>(2, 4);
  move(1, slice<1>(out, 0, 0), full(1, 2, 4));
  CHECK(to_host(out) == Ints(8, 0));
  move(1, out, zeros<int>(0, 4));
  CHECK(to_host(out) == Ints(8, 5));
}

TEST_CASE("a store over the elements that were loaded does not change the tile") {
  const auto turn = tile_kernel([](Span<int, 2> out, Span<const int, 2> in) {
    store_tile(out, {0, 0}, load_tile(in, {0, 0}, {40, 40}).transpose());
  });
  const Ints numbers = tabulate(1600, [](int k) { return k; });
  auto square = to_device(numbers, 40, 40);
  turn(1, square, square);
  CHECK(to_host(square) == tabulate(1600, [](int k) { return k % 40 * 40 + k / 40; }));

  const auto shift_thrice = [](Span<int> x) {
    for (const auto k : range(3)) store_tile(x, {k + 1}, load_tile(x, {k}, {1600}));
  };
  CHECK(run_block(numbers, shift_thrice) ==
        tabulate(1600, [](int k) { return std::max(k - 3, 0); }));
}

TEST_CASE("a corner past 32 bits lies outside, and does not wrap around") {
  const auto at_corner = tile_kernel([](Span<int> x, Span<int> seen, Var<Index> corner) {
    store_tile(seen, {0}, load_tile(x, {corner}, {8}, -1));
    store_tile(x, {corner}, full_tile(9, 8));
  });
  auto x = full(1, 8);
  constexpr Index half = Index{1} << 31;
  for (const Index corner : {half - 4, half, 2 * half, 2 * half - 4, -2 * half, -half}) {
    CAPTURE(corner);
    auto seen = zeros<int>(8);
    at_corner(1, x, seen, corner);
    CHECK(to_host(seen) == Ints(8, -1));
    CHECK(to_host(x) == Ints(8, 1));
  }

  tile_kernel([](Span<int> counts) {
    atomic_add_tile(counts, {block_idx().x * (1 << 30)}, full_tile(1, 8));
  })(9, x);
  CHECK(to_host(x) == Ints(8, 2));
}

TEST_CASE("an ordered atomic publishes the stores of its whole block") {
  constexpr int blocks = 6, width = 1000;
  const auto add_up = tile_kernel(
      [](Span<int> total, Span<int, 2> parts, Span<int> done) {
        store_tile(parts[block_idx().x], {0}, iota_tile(width) + block_idx().x);
        const auto earlier = atomic_add(done[0], 1, {.order = std::memory_order_acq_rel});
        if_(earlier == blocks - 1,
            [&] { store_tile(total, {0}, sum<0>(load_tile(parts, {0, 0}, {blocks, width}))); });
      },
      {.sanitize = !Device::current().is_gpu(), .warps = 4});
  auto total = zeros<int>(width);
  add_up(blocks, total, zeros<int>(blocks, width), zeros<int>(1));
  Ints expected;
  for (int k = 0; k < width; ++k) expected.push_back(blocks * k + 15);
  CHECK(to_host(total) == expected);
}

TEST_CASE("a select of Vars loads only the tile of the arm that it chooses") {
  const auto total_of = tile_kernel(
      [](Span<Index> out, Span<const int, 2> m, Var<int> row) {
        out[0] = 1 + select(row < 0, -2,
                            select(row < m.extent(0), sum(load_tile(m[row], {0}, {20})), -1));
      },
      {.checks = true});
  const auto m = full(3, 2, 20);
  auto out = zeros<Index>(1);
  for (const auto& [row, expected] : {std::pair{1, 61}, {50, 0}, {-50, -1}}) {
    total_of(1, out, m, row);
    CHECK(out[0].item() == expected);
  }
}

TEST_CASE("a select does not drop a map that raises") {
  const auto positive = device_function([](Var<float> v) {
    assert_(v > 0, "not positive");
    return v;
  });
  const auto validate = tile_kernel(
      [&](Span<float> x) {
        static_cast<void>(map([&](Var<float> v) { return positive(v); }, load_tile(x, {0}, {8})));
        x[0] = select(block_idx().x == 0, 1.0f, 2.0f);
      },
      {.checks = true});
  check_throws<Error>([&] { validate(1, zeros<float>(8)), synchronize(); }, {"not positive"});
}

TEST_CASE("a long sum down columns adds in a tree on every device") {
  auto out = zeros<float>(2);
  tile_kernel([](Span<float> to) { store_tile(to, {0}, sum<0>(full_tile(0.1f, 16384, 2))); })(1,
                                                                                              out);
  CHECK(std::abs(out[1].item() - 1638.4f) < 0.01f);
}

TEST_CASE("a long fold in order adds in a tree on every device") {
  auto out = zeros<float>(8192), total = zeros<float>(1);
  tile_kernel([](Span<float> running, Span<float> last) {
    const auto ones = full_tile(Half(1), 8192);
    const auto add = [](auto a, auto b) { return a + b; };
    store_tile(running, {0}, inclusive_scan(ones, add));
    last[0] = reduce(ones, add);
  })(1, out, total);
  CHECK(total[0].item() == 8192);
  CHECK(out[8191].item() == 8192);
}
