#include <numeric>
#include <optional>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

Ints counting(std::size_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// NumPy's rule, by walking it.
Ints sliced(int extent, int start, int stop, int step) {
  const auto resolve = [&](int bound) {
    return std::clamp(bound < 0 ? bound + extent : bound, step < 0 ? -1 : 0,
                      step < 0 ? extent - 1 : extent);
  };
  Ints indices;
  for (int i = resolve(start); step > 0 ? i < resolve(stop) : i > resolve(stop); i += step)
    indices.push_back(i);
  return indices;
}

}  // namespace

TEST_CASE("slices with run-time bounds follow NumPy") {
  const auto gather =
      kernel([](Span<const int> from, Var<int> start, Var<int> stop, Var<int> step, Span<int> to) {
        auto part = from.slice(start, stop, step);
        to[0] = part.size();
        for (auto i : range(part.size())) to[1 + i] = part[i];
      });
  const auto from = to_device(counting(5));
  for (const int step : {-7, -2, -1, 1, 3}) {
    for (const int start : {-9, -5, -2, 0, 2, 4, 5, 9}) {
      for (const int stop : {-9, -6, -1, 0, 3, 5, 9}) {
        Ints expected = sliced(5, start, stop, step);
        expected.insert(expected.begin(), static_cast<int>(expected.size()));
        auto to = zeros<int>(expected.size());
        gather({1, 1}, from, start, stop, step, to);
        CHECK(to_host(to) == expected);
      }
    }
  }
}

TEST_CASE("omitted bounds follow the direction of the step") {
  CHECK(run(counting(5), [](auto a) {
          auto backward = a.slice(none, none, -2);
          backward[0] = backward.size() * 10 + backward[1];
          a[0] = a.slice(3, none).size() * 10 + a.slice(none, 1, -1).size();
        }) == Ints{23, 1, 2, 3, 32});
  const auto stands_still = [](auto a) { a.slice(0, 1, 0); };
  check_throws<TraceError>([&] { run({0}, stands_still); }, {here(-1), "step of this slice is 0"});
}

TEST_CASE("rows, columns, transposes and reshapes name the same elements") {
  auto cube = to_device(counting(24), 2, 3, 4);
  auto out = zeros<Index>(7);
  kernel(
      [](Span<const int, 3> c, Span<Index> o) {
        o[0] = c(1, 2, 3);
        o[1] = c[1][0][2];
        o[2] = c.transpose()(3, 1, 0);
        o[3] = slice<2>(c, 1, none, 2)(1, 1, 1);
        o[4] = c.reshape(-1, 6)(2, 1);
        o[5] = c.size() * 100 + c.extent(1) * 10 + c.stride(1);
        o[6] = c.extent(o[5] % 2 + 7) * 10 + c.extent(o[5] % 2 - 7);
      },
      {.checks = false})({1, 1}, cube, out);
  CHECK(to_host(out) == std::vector<Index>{23, 14, 7, 19, 13, 2434, 42});
}

TEST_CASE("a span of rank 0 is one element") {
  auto total = zeros<int>();
  kernel([](Span<int, 0> sum) { atomic_add(sum(), sum.size()); })({3, 5}, total);
  CHECK(total.item() == 15);
}

TEST_CASE("a reshape that cannot work is an error") {
  const auto wrong_size = [](auto a) { a.reshape(2, 2)(0, 0) = 1; };
  check_throws<ShapeError>([&] { run(counting(6), wrong_size); },
                           {here(-2), "reshape 6 elements", "holds 4"});
  const auto is_negative = [](auto a) { a.reshape(-1, -1)(0, 0) = 1; };
  check_throws<ShapeError>([&] { run(counting(6), is_negative); }, {here(-1), "extent of -1"});
  const auto has_gaps = [](auto a) { a.reshape(2, 3).transpose().reshape(6)[0] = 1; };
  check_throws<ShapeError>([&] { run(counting(6), has_gaps); }, {here(-1), "with gaps"});
}

TEST_CASE("a host axis outside the rank is a trace error") {
  const auto body = [](auto a) { a[0] = a.extent(1); };
  check_throws<TraceError>([&] { run({0}, body); }, {here(-1), "rank 1 has no axis 1"});
}

TEST_CASE("a reshape ignores the strides of axes that have one element, or none") {
  const auto body = [](Span<int> a) {
    const auto column = slice<1>(a.reshape(3, 2), 1, 2).reshape(-1);
    column[2] = a.reshape(1, 6).transpose().reshape(2, 3)(1, 0) + 10 * column[0];
    a[0] = 7 + a.slice(0, 0).reshape(3, 0).transpose().reshape(-1, 0).size();
  };
  CHECK(run(counting(6), body, {1, 1}, {.checks = true}) == Ints{7, 1, 2, 3, 4, 13});
}

TEST_CASE("select chooses between spans") {
  const auto body = [](Span<int> a) {
    const auto t = thread_idx().x;
    const Span<const int> fixed = a.slice(2, none);
    const auto chosen = select(t == 0, fixed, fixed.slice(none, 0, -1));
    static_assert(std::is_same_v<decltype(select(true, a, fixed)), Span<const int>>);
    select(t == 0, a, a.slice(1, 2))[0] = 10 * chosen.size() + chosen[0];
  };
  CHECK(run(counting(5), body, {1, 2}) == Ints{32, 24, 2, 3, 4});
}
