// Loops, switches and divisions mean the same in each form that the passes give them.
#include <limits>
#include <numeric>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// With checks, loops are never copied.
const KernelOptions unchecked{.checks = false};

/// A hash of the counter's values, in order, and of a load for each.
std::uint64_t visit(std::uint64_t hash, auto counter, auto loaded) {
  return hash * 31 + static_cast<std::uint64_t>(counter) + loaded;
}

template <class T>
std::uint64_t visit_on_host(T start, T stop, Index step) {
  std::uint64_t hash = 0;
  for (__int128 k = start; step > 0 ? k < stop : step < 0 && k > stop; k += step)
    hash = visit(hash, static_cast<T>(k), static_cast<unsigned>(k & 7));
  return hash;
}

}  // namespace

TEST_CASE_TEMPLATE("a step that is known only at run time visits each value once, in order", T, int,
                   unsigned, Index, std::uint64_t) {
  constexpr T least = std::numeric_limits<T>::min(), most = std::numeric_limits<T>::max();
  const auto table = to_device<unsigned>({0, 1, 2, 3, 4, 5, 6, 7});
  const auto walk = [](auto step_of) {
    return kernel(
        [=](Var<T> start, Var<T> stop, Var<Index> step, Span<const unsigned> x,
            Span<std::uint64_t, 0> out) {
          Var<std::uint64_t> hash = 0;
          for (auto k : range(start, stop, step_of(step)))
            hash = hash * 31 + cast<std::uint64_t>(k) + x[k & 7];
          out() = hash;
        },
        unchecked);
  };
  const auto by_any = walk([](auto step) { return step; });
  const auto by_int = walk([](auto step) { return cast<int>(step); });
  const auto by_positive = walk([](auto step) { return max(step & 0xffffff, 1); });
  auto out = zeros<std::uint64_t>();
  const auto check = [&](T start, T stop, Index step) {
    INFO(start, " to ", stop, " by ", step);
    const auto gives = [&](const auto& loop) {
      loop({1, 1}, start, stop, step, table, out);
      return out.item() == visit_on_host(start, stop, step);
    };
    CHECK(gives(by_any));
    if (std::in_range<int>(step)) CHECK(gives(by_int));
    if (step > 0 && step <= 0xffffff) CHECK(gives(by_positive));
  };
  for (const Index step : {0, 1, 3, 10, -1, -3}) {
    for (const T length : {T{0}, T{1}, T{9}, T{10}, T{12}, T{13}, T{39}, T{40}, T{41}}) {
      for (const T low : {least, T{5}, static_cast<T>(most - length)}) {
        check(low, low + length, step);
        check(low + length, low, step);
      }
    }
  }
  for (const Index step :
       {Index{most / 9}, Index{most / 4}, Index{most / 3}, Index{most / 2}, INT64_MAX}) {
    check(least, most, step);
    check(most, least, -step);
  }
  check(most, least, INT64_MIN);
}

TEST_CASE("grid_stride visits each index once, however many trips a thread makes") {
  const auto add = kernel(
      [](Span<const int> x, Span<int> y) {
        for (auto i : grid_stride(y.size())) y[i] += x[i];
      },
      unchecked);
  for (const int size : {1, 63, 64, 65, 192, 193, 255, 256, 257, 449, 2000}) {
    Ints values(static_cast<std::size_t>(size));
    std::iota(values.begin(), values.end(), 1);
    auto y = zeros<int>(size);
    add({2, 32}, to_device(values), y);
    CHECK(to_host(y) == values);
  }
  // The trips are unrolled with no division to count them.
  const std::string ptx = add.compile(Arch{90}).ptx();
  CHECK_FALSE(contains(ptx, "div."));
}

TEST_CASE("continue_ and unroll work in a loop whose counter could wrap") {
  const auto body = [](Span<int> x) {
    Var<int> sum = 0;
    for (auto k : range(x[0], x[1], 7).unroll(2)) {
      if_(k % 2 == 0, [] { continue_(); });
      sum += INT32_MAX - k;
    }
    x[0] = sum;
  };
  CHECK(run({INT32_MAX - 30, INT32_MAX}, body)[0] == 30 + 16 + 2);
}

TEST_CASE("a switch_ prints as a switch, which break_ and continue_ leave for the loop") {
  const auto interpret = kernel([](Span<const std::int8_t> code, Span<int> out) {
    for (auto operation : code) {
      switch_(operation)
          .case_({-1, 1}, [&] { out[0] += operation; })
          .case_(2, [&] { continue_(); })
          .case_(3, [&] { if_(out[0] > 1, [] { break_(); }); })
          .case_(4,
                 [&] {
                   for (auto k : range(9)) {
                     if_(k == 2, [] { break_(); });
                     out[1] += 100;
                   }
                 })
          .default_([&] { out[0] *= 10; });
      out[1] += 1;
    }
  });
  check_contains(interpret.compile(Arch{90}).source(), {"switch (", "case -1: case 1: {"});
  auto out = zeros<int>(2);
  interpret({1, 1}, to_device<std::int8_t>({1, 3, 2, 4, 9, -1, 3, 1}), out);
  CHECK(to_host(out) == Ints{9, 205});
}

TEST_CASE("a chain of tests that repeats a label takes its first arm") {
  const auto body = [](Span<int> x) {
    auto v = x[thread_idx().x];
    const auto give = [&](int value) { return [&x, value] { x[thread_idx().x] = value; }; };
    if_(v == 0, give(10))
        .else_if_(v == 1, give(11))
        .else_if_(v == 2, give(12))
        .else_if_(v == 3, give(13))
        .else_if_(v == 1 || v == 4, give(14))
        .else_if_(v > 8, give(15));
  };
  CHECK(run({0, 1, 2, 3, 4, 5, 9}, body, {1, 7}) == Ints{10, 11, 12, 13, 14, 5, 15});
}

TEST_CASE("32-bit division is exact for every divisor") {
  // Each divisor meets the dividends that leave its reciprocal the least room. The CPU device
  // divides as the host does, so a few are enough there.
  const Index divisors = Device::current().is_gpu() ? Index{1} << 32 : 1 << 12;
  auto wrong = zeros<int>();
  kernel(
      [](Var<Index> count, Span<int, 0> faults) {
        const auto check = [&](auto a, auto b) {
          const Var<Index> q = a / b, r = a % b, wide = a;
          const auto overflows = wide == INT32_MIN && cast<Index>(b) == -1;
          const auto is_right =
              select(b == 0, q == 0 && r == 0,
                     select(overflows, q == wide && r == 0,
                            q * cast<Index>(b) + r == wide && abs(r) < abs(cast<Index>(b)) &&
                                (r == 0 || (r < 0) == (wide < 0))));
          if_(!is_right, [&] { atomic_add(faults(), 1); });
        };
        for (auto i : grid_stride(count)) {
          const auto b = cast<unsigned>(i - 9);
          const auto top = UINT32_MAX - UINT32_MAX % b;
          for (const Var<unsigned>& a : std::array<Var<unsigned>, 6>{
                   UINT32_MAX, top, top - 1, 1U << 31, b * 2654435761U, b - 1}) {
            check(a, b);
            check(cast<int>(a), cast<int>(b));
          }
        }
      },
      unchecked)({1024, 256}, divisors, wrong);
  CHECK(wrong.item() == 0);
}

TEST_CASE("floats become the bytes of a pixel one by one, saturating") {
  using Pixel = Vec<std::uint8_t, 4>;
  const auto convert = kernel([](Span<const Vec<float, 4>> in, Span<Pixel> out) {
    out[thread_idx().x] = Var<Pixel>(in[thread_idx().x]);
  });
  auto out = zeros<Pixel>(2);
  convert({1, 2}, to_device<Vec<float, 4>>({{1.9f, 254.9f, 3, 128}, {-7, 256, NAN, 1e20f}}), out);
  CHECK(to_host(out) == std::vector<Pixel>{{1, 254, 3, 128}, {0, 255, 0, 255}});
}
