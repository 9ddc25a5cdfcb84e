// Numbers that a lambda captures compile little, and its results never depend on earlier calls.
#include <random>

#include <kiln/algorithm.hpp>
#include <kiln/ast/captures/pin_rounding.hpp>
#include <kiln/ast/verify.hpp>

#include "ast/traced.hpp"

using namespace kiln;
using namespace testing;

namespace {

std::vector<float> random_floats(std::size_t count) {
  std::mt19937 generator(7);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution(0.5f, 2.0f)(generator);
  return values;
}

}  // namespace

TEST_CASE("new floats, flags, pointers and arrays share one kernel") {
  const auto step = [](int k) {
    const auto x = to_device(std::vector{1.0, 2.0, 3.0});
    auto y = empty<double>(3);
    const Vec<float, 2> pair{1, float(k % 2)};
    const Half half = Half(k);
    const double* const pointer = x.data();
    parallel_for(3, [&](auto i) {
      y[i] = x[i] * (k * 0.5) + Var(pair)[i % 2] + select(Var(k % 3 == 0), Var(pointer)[i], 0) +
             cast<double>(Var(half)) + (i == k);
    });
    CHECK(y[1].item() == 2 * k + k % 2 + (k % 3 == 0 ? 2 : 0) + (k == 1 ? 1 : 0));
  };
  CHECK(count_kernels([&] {
          for (int k = 0; k < 12; ++k) step(k);
        }) == 1);
}

TEST_CASE("integers that start to change at different times compile three times in all") {
  const auto x = to_device<int>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15});
  auto y = zeros<int>(2);
  const auto step = [&](int k) {
    const auto from = [k](int first) { return 1 + std::max(k - first, 0) % 3; };
    const int offset = from(1), divisor = from(4), trips = from(7), shift = from(10),
              end = from(13);
    parallel_for(2, [&](auto i) {
      Var<int> sum = x[i + offset] * 12 / divisor;
      for (auto trip : range(trips)) sum += trip << shift;
      y[i] = sum + span_of(x).slice(0, end + 1).reshape(1, end + 1)(0, end);
    });
    CHECK(y[1].item() == (1 + offset) * 12 / divisor + (trips * (trips - 1) / 2 << shift) + end);
  };
  CHECK(count_kernels([&] {
          for (int k = 0; k < 18; ++k) step(k);
        }) == 3);
}

TEST_CASE("picked elements that are sometimes the same one compile three times at most") {
  const auto w = to_device<int>({1, 2, 3, 4});
  auto y = zeros<int>(1);
  const auto step = [&](int a, int b, int c, int d) {
    parallel_for(1, [&](auto i) { y[i] = i + w[a] * w[b] + 100 * w[c] * w[d]; });
    CHECK(y[0].item() == (a + 1) * (b + 1) + 100 * (c + 1) * (d + 1));
  };
  CHECK(count_kernels([&] {
          for (int k = 0; k < 256; ++k) step(k % 4, k / 4 % 4, k / 16 % 4, k / 64);
        }) <= 3);
}

TEST_CASE("an integer that has not changed stays a constant") {
  auto y = zeros<int>(4);
  std::string source;
  const OnLoad keep([&](const CompiledKernel& loaded) { source = loaded.source(); });
  for (const int divisor : {3, 5, 7})
    parallel_for(4, [&](auto i) { y[i] = cast<int>(i) % 977 + 70 / (cast<int>(i) + divisor); });
  check_contains(source, {"977"});
  CHECK(to_host(y) == Ints{10, 9, 9, 10});
}

TEST_CASE("numbers that shape the trace still give their own results") {
  auto y = zeros<int>(1);
  for (const int count : {1, 2, 3, 4, 5, 2}) {
    parallel_for(1, [&](auto i) {
      y[i] = count;
      for (int k = 0; k < count; ++k) y[i] += 10 * local<int>(count).size();
    });
    CHECK(y[0].item() == count + 10 * count * count);
  }
}

TEST_CASE(
    "a lambda with more numbers than a launch takes is still right when any of them changes") {
  std::vector<float> taps(4500, 1);
  auto y = zeros<float>(1);
  const WithoutCrossCheck quick;
  for (const float last : {1.0f, 2.0f}) {
    taps.back() = last;
    parallel_for(1, [&](auto i) {
      Var<std::array<float, 4500>> all =
          std::bit_cast<std::array<float, 4500>>(*reinterpret_cast<float(*)[4500]>(taps.data()));
      y[i] = all[i] + all[4499 - i];
    });
    CHECK(y[0].item() == 1 + last);
  }
}

TEST_CASE("the functions of algorithms capture arrays and numbers without compiling again") {
  const auto x = to_device<int>({2, 0, 1});
  auto y = zeros<int>(3);
  auto product = zeros<float>(2, 2);
  const auto factor = full(1.0f, 2, 2);
  const auto step = [&](int k) {
    const auto table = to_device<int>({k, 10, 100});
    const auto look = map([&](auto v) { return table[v] + k; }, x);
    assign(y, look);
    CHECK(to_host(y) == Ints{100 + k, 2 * k, 10 + k});
    CHECK(sum(look).item() == 110 + 4 * k);
    CHECK(reduce(x, 0, [&](auto a, auto b) { return min(a + b, table[1] + k); }).item() == 3);
    matmul(product, factor, factor,
           [&](auto total, auto row, auto) { return total + table[row] * float(k); });
    CHECK(product(1, 0).item() == float(2 + 10 * k));
  };
  step(0);
  step(1);
  CHECK(count_kernels([&] {
          for (int k = 2; k < 5; ++k) step(k);
        }) == 0);
}

TEST_CASE("a call's bits do not depend on the calls before it") {
  const auto x = to_device(random_floats(4096));
  auto y = empty<float>(4096);
  const auto call = [&](int trips, int place, float divisor) {
    parallel_for(4096, [&](auto i) {
      Var<float> product = x[i], sum = x[(i + place) % 4096];
      for (auto k : range(trips)) {
        product *= x[4095 - i] * cast<float>(k + 1);
        sum += x[i] * x[i] + exp(cast<float>(k + place) * 0.1f) + sin(cast<float>(k + 3));
      }
      y[i] =
          select(Var(place) < 2, product * x[i], sum) + x[i] / divisor + sum + pow(x[i], divisor);
      y[i] *= x[i] / divisor + x[4095 - i] * x[i];
    });
    return to_host(y);
  };
  const auto first = call(1, 1, 2);
  call(3, 1, 2);
  CHECK(call(1, 1, 2) == first);
  call(3, 5, 3);
  CHECK(call(1, 1, 2) == first);
}

TEST_CASE("pinned rounding fuses the products that sums use, through names and lanes") {
  using detail::Op;
  using V = Vec<float, 3>;
  auto program = trace_of<Span<float>, Span<V>>([](Span<float> x, Span<V> v) {
    const auto product = x[0] * x[1];
    x[0] = x[2] - product;
    x[1] = x[2] * x[3] + x[4] / 4;
    v[0] += v[1] * x[0];
  });
  detail::pin_rounding(program);
  detail::verify(program, "pin_rounding");
  std::vector<Op> ops;
  for_each_node(program, [&](detail::NodeId, const detail::Node& node) { ops.push_back(node.op); });
  CHECK(std::ranges::count(ops, Op::fma) == 5);
  for (const Op plain : {Op::multiply, Op::add, Op::subtract, Op::divide})
    CHECK(std::ranges::count(ops, plain) == 0);
}

TEST_CASE("a callback sees each call's own captures") {
  auto y = zeros<int>(1);
  Ints seen;
  for (int k = 0; k < 3; ++k) {
    parallel_for(1, [&](auto i) {
      before_launch([&seen, k](const Launch&) { seen.push_back(k); });
      y[i] = k;
    });
  }
  CHECK(seen == Ints{0, 1, 2});
}
