// Reductions inside expressions.
#include <cmath>
#include <stdexcept>

#include "algorithm/layouts.hpp"
#include "algorithm/samples.hpp"

using namespace kiln;
using namespace testing;
using std::vector;

namespace {

template <int... Axes>
void check_softmax(unsigned seed) {
  const bool is_gpu = Device::current().is_gpu();
  std::mt19937 engine(seed);
  for (int k = 0; k < (is_gpu ? 20 : 4); ++k) {
    const Extents extents = random_extents(engine, is_gpu ? 2'000'000 : 30'000);
    const vector<float> values = random_floats(extents[0] * extents[1] * extents[2]);
    const RandomView<float> x(engine, extents, values), y(engine, extents, values);
    INFO(detail::describe(extents), " with strides ", detail::describe(x.view.strides()));
    const auto to = k % 2 == 0 ? y.view : x.view;
    const auto e = exp(x.view - lazy::max<Axes...>(x.view));
    assign(to, e / lazy::sum<Axes...>(e));

    const vector<float> results = to_host(to);
    double error = 0;
    for (const auto& line : lines_of(extents, {Axes...})) {
      double total = 0;
      for (const std::size_t at : line) total += std::exp(double{values[at]});
      for (const std::size_t at : line) {
        const double relative = std::abs(results[at] * total / std::exp(double{values[at]}) - 1);
        if (!(relative <= error)) error = relative;
      }
    }
    CHECK(error < 1e-5);
  }
}

int kernels_of(const auto& work) {
  int count = 0;
  const OnLoad on_load([&](const CompiledKernel& /*compiled*/) { ++count; });
  work();
  return count;
}

}  // namespace

TEST_CASE("a softmax is right along any axes of any layout, and in place") {
  check_softmax<-1>(1), check_softmax<1>(2), check_softmax<0, 2>(3);
}

TEST_CASE("reductions along the same axis make one kernel with their assignment") {
  const auto x = full(2.0f, 64, 100), weights = full(2.0f, 64, 100);
  auto y = empty<float>(64, 100);
  CHECK(kernels_of([&] { assign(y, x / lazy::sum<1>(x)); }) == 1);
  CHECK(to_host(y) == vector<float>(6400, 0.01f));
  CHECK(kernels_of([&] { assign(y, x / lazy::sum<0>(x)); }) == 1);
  CHECK(to_host(y) == vector<float>(6400, 1.0f / 64));
  CHECK(kernels_of([&] {
          assign(y, (x - lazy::mean<1>(x)) * rsqrt(lazy::variance<1>(x) + 1) + weights[0]);
        }) == 1);
  CHECK(to_host(y) == vector<float>(6400, 2));
}

TEST_CASE("each reduction has a lazy twin whose axes keep an extent of 1") {
  const auto x = to_device(Ints{1, 5, 3, 0, 4, 4}, 2, 3);
  CHECK(eval(lazy::sum<1>(x)).extents() == std::array<Index, 2>{2, 1});
  CHECK(eval(lazy::sum(x)).extents() == std::array<Index, 2>{1, 1});
  CHECK(to_host(lazy::min<0>(x)) == Ints{0, 4, 3});
  CHECK(to_host(x * 0 + lazy::argmax<1>(x)) == vector<Index>{1, 1, 1, 1, 1, 1});
  CHECK(to_host(x + lazy::count<-1>(x)) == vector<Index>{4, 8, 6, 2, 6, 6});
  CHECK(to_host(select(lazy::all<1>(x), x, -1)) == Ints{1, 5, 3, -1, -1, -1});
  CHECK(to_host(lazy::dot<1>(x, x)) == vector<Index>{35, 32});
  CHECK(to_host(x + lazy::reduce<1>(x, 100, std::plus<>{})) == Ints{110, 114, 112, 108, 112, 112});
}

TEST_CASE("reductions may differ in their axes, shapes and ranks") {
  const auto x = to_device(Ints{1, 2, 3, 4, 5, 6}, 2, 3), wide = full(1, 2, 7);
  CHECK(to_host(lazy::max<0>(x) + lazy::max<1>(x)) == Ints{7, 8, 9, 10, 11, 12});
  CHECK(to_host(x + lazy::max<1>(wide)) == Ints{2, 3, 4, 5, 6, 7});
  CHECK(to_host(x - lazy::max<0>(x[0])) == Ints{-2, -1, 0, 1, 2, 3});
  CHECK(to_host(x + lazy::sum<1>(slice<1>(x, 0, 1))) == vector<Index>{2, 3, 4, 8, 9, 10});
  check_throws<ShapeError>([&] { (void)eval(x + lazy::sum<0>(wide)); }, {here(), "broadcast"});
  const auto of_nothing = lazy::max<1>(slice<1>(x, 0, 0));
  check_throws<ShapeError>([&] { (void)eval(of_nothing); }, {here(), "at least one element"});
}

TEST_CASE("reductions of one form stay apart where their operands differ") {
  const auto x = to_device(Ints{1, 2, 3, 4}, 2, 2), y = full(10, 2, 2);
  const auto pair = [](const auto& a, const auto& b, int scale) {
    return to_host(a + lazy::max<1>(a * 1) - lazy::max<1>(b * scale));
  };
  CHECK(pair(x, x, 1) == Ints{1, 2, 3, 4});
  CHECK(pair(x, x, 2) == Ints{-1, 0, -1, 0});
  CHECK(pair(x, y, 1) == Ints{-7, -6, -3, -2});
}

TEST_CASE("the other algorithms take lazy reductions too") {
  const auto x = to_device(Ints{1, 5, 3, 0, 4, 4}, 2, 3);
  const auto gaps = lazy::max<1>(x) - x;
  CHECK(sum(gaps).item() == 10);
  auto out = zeros<int>(6);
  inclusive_scan(out.reshape(2, 3), gaps);
  CHECK(to_host(out) == Ints{4, 4, 6, 10, 10, 10});
  histogram(out, gaps);
  CHECK(to_host(out) == Ints{3, 0, 1, 0, 2, 0});
  CHECK(copy_if(out, x, gaps == 0).item() == 3);
}

TEST_CASE("an expression reads its arrays each time, and before it writes them") {
  auto x = to_device(Ints{1, 2, 3, 4}, 2, 2);
  const auto e = x.transpose() + lazy::max<1>(x);
  assign(x, e);
  CHECK(to_host(x) == Ints{3, 5, 6, 8});
  CHECK(to_host(e) == Ints{8, 11, 13, 16});
  x -= lazy::min<1>(x);
  CHECK(to_host(x) == Ints{0, 2, 0, 2});
}

TEST_CASE("a function inside a reduction runs once for each element, and may throw") {
  const auto x = full(1, 5, 70);
  auto calls = zeros<int>(1);
  const auto counted = map([&](Var<int> v) { return atomic_add(calls[0], 1), v; }, x);
  CHECK(to_host(x + lazy::sum<1>(counted)) == vector<Index>(350, 71));
  CHECK(calls[0].item() == 350);
  const auto refuse = [](Var<int> v) {
    if_(v == 1, [] { throw_<std::domain_error>("one"); });
    return v;
  };
  check_throws<std::domain_error>([&] { to_host(x + lazy::sum<1>(map(refuse, x))); }, {"one"});
}

TEST_CASE("rows of 16-bit floats of any length are normalised") {
  for (const Index width : {1, 24, 1001, 4096, 40'000}) {
    CAPTURE(width);
    const auto x = full(BFloat16(3), 3, width);
    const auto weights = full(BFloat16(2), width);
    auto y = zeros<BFloat16>(3, width);
    const auto wide = cast<float>(x);
    assign(y, wide * rsqrt(lazy::mean<1>(wide * wide)) * weights);
    CHECK(all(y == BFloat16(2)).item());
  }
}

TEST_CASE("spare lanes do not touch an array that is assigned in place") {
  const ScopedVariable sanitize("KILN_SANITIZE", Device::current().is_gpu() ? "0" : "1"),
      checks("KILN_CHECKS", "1");
  for (const auto& [rows, columns] : {std::pair{40, 3}, {3, 601}, {70, 50}}) {
    auto x = full(5, rows, columns);
    assign(x, x - 25 / lazy::max<1>(25 / x));
    CHECK(!any(x).item());
    fill(x, 5);
    assign(x, x - 25 / lazy::max<0>(25 / x));
    CHECK(!any(x).item());
    fill(x, 5);
    const auto twos = full(2, columns, rows);
    assign(x, twos.transpose() / x);
    CHECK(!any(x).item());
  }
}

TEST_CASE("a long column has an accurate mean") {
  const auto x = full(0.1f, 100'000, 32);
  CHECK(max(eval(abs(x - lazy::mean<0>(x)))).item() < 1e-5f);
}

TEST_CASE("rows that start inside a vector keep their ends") {
  for (const Index width : {511, 513, 1535, 20'001}) {
    const Ints values = random_ints(9 * width);
    const auto x = eval(cast<short>(to_device(values, 9, width)));
    const auto totals = sum<1>(x);
    CHECK(
        all(eval(cast<short>(x - lazy::sum<1>(x) % 100)) == x - totals.reshape(9, 1) % 100).item());
  }
}
