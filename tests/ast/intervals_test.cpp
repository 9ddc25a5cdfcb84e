// What the range analysis learns, and that computing in 32 bits changes no value.
#include <array>
#include <random>

#include <kiln/ast/analysis/intervals.hpp>

#include "ast/traced.hpp"

using namespace kiln;
using namespace kiln::detail;
using namespace testing;

namespace {

using Bounds64 = std::array<Index, 2>;
constexpr Bounds64 any_index{INT64_MIN, INT64_MAX};

/// Of the variable "seen", in a kernel with an `int` and an `Index` for arguments.
Bounds64 bounds_of_seen(const auto& body) {
  const Program program = trace_of<Var<int>, Var<Index>>(body);
  const Interval found =
      Intervals(program).of_variable(program[node_named(program, "seen")].variable());
  return {static_cast<Index>(found.low), static_cast<Index>(found.high)};
}

void see(const Var<Index>& value) { named("seen", value); }

/// Runs one random program, on the host with `Index` and in a kernel with `Var<Index>`. Its numbers
/// lie around the edges of 32 bits, and it is too short to leave 64.
template <class Number>
class RandomProgram {
 public:
  static constexpr bool is_traced = !std::is_same_v<Number, Index>;
  using Dice = std::minstd_rand;

  RandomProgram(unsigned seed, const Number& small, const Number& any)
      : values{small, any, Index{0}, Index{7}} {
    block(Dice(seed + 1), 0);
  }

  std::array<Number, 4> values;

 private:
  static Index constant(Dice& dice) {
    constexpr Index choices[] = {
        0, 1, 2, 3, -1, -5, 31, 100, 1 << 30, INT32_MAX - 1, INT32_MAX, INT32_MIN, UINT32_MAX};
    return choices[dice() % std::size(choices)];
  }

  Number operand(Dice& dice) {
    return dice() % 3 == 0 ? Number(constant(dice)) : values[dice() % values.size()];
  }

  Number expression(Dice& dice) {
    const Number a = operand(dice), b = operand(dice);
    const Number divisor = select(b == 0, 1, b);
    switch (dice() % 14) {
      case 0: return a + b;
      case 1: return a - b;
      case 2: return a + 1;
      case 3: return (a + b) / 2;
      case 4: return a / divisor;
      case 5: return a % divisor;
      case 6: return floor_div(a, divisor);
      case 7: return floor_mod(a, divisor);
      case 8: return kiln::min(a, b);
      case 9: return kiln::max(a, b);
      case 10: return a >> (b & 35);
      case 11: return (a & 0x7fffffff) ^ (b & 0xffff) << (a & 17);
      case 12: return select(a < b, a + 1, -b);
      default: return kiln::abs(a % 50000) * (b % 50000);
    }
  }

  auto condition(Dice& dice) {
    Number& a = values[dice() % values.size()];
    const Number b = operand(dice), c = operand(dice);
    using Truth = std::conditional_t<is_traced, Var<bool>, bool>;
    return [&a, b, c, kind = dice() % 5] {
      return kind == 0   ? Truth(a < b)
             : kind == 1 ? Truth(a >= b)
             : kind == 2 ? Truth(a > b && a <= c)
             : kind == 3 ? Truth(a < b || c < a)
                         : Truth(!(a <= b));
    };
  }

  // Each block takes its own dice, so that it is the same whether and however often it runs.
  void block(Dice dice, int depth) {
    for (int k = 0; k < 3; ++k) {
      const auto kind = depth == 3 ? 0 : dice() % 4;
      const Dice first(dice() / 3 + 1), second(dice() / 5 + 1);
      if (kind <= 1) {
        const Number value = expression(dice);
        values[dice() % values.size()] = value;
      } else if (kind == 2) {
        branch(condition(dice), first, second, depth);
      } else {
        loop(condition(dice), first, depth);
      }
    }
  }

  void branch(const auto& holds, const Dice& first, const Dice& second, int depth) {
    if constexpr (is_traced) {
      if_(holds(), [&] { block(first, depth + 1); }).else_([&] { block(second, depth + 1); });
    } else {
      block(holds() ? first : second, depth + 1);
    }
  }

  void loop(const auto& holds, const Dice& body, int depth) {
    if constexpr (is_traced) {
      for ([[maybe_unused]] auto trip : range(2)) {
        if_(!holds(), [] { break_(); });
        block(body, depth + 1);
      }
    } else {
      for (int trip = 0; trip < 2 && holds(); ++trip) block(body, depth + 1);
    }
  }
};

}  // namespace

TEST_CASE("a test bounds a variable where it holds") {
  CHECK((bounds_of_seen([](auto, auto x) { if_(x >= 0 && x < 10, [&] { see(x + 1); }); }) ==
         Bounds64{1, 10}));
  CHECK((bounds_of_seen([](auto n, auto x) {
           return_if(x < 3 || x >= n);
           see(x + 0);
         }) == Bounds64{3, INT32_MAX - 1}));
  CHECK((bounds_of_seen([](auto, auto x) { see(select(x > 5, 5, select(x < 0, 0, x + 0))); }) ==
         Bounds64{0, 5}));
}

TEST_CASE("what a test has shown ends with an assignment, also one later in a loop") {
  CHECK((bounds_of_seen([](auto n, auto any) {
           Var<Index> x = any;
           return_if(x < 0 || x > 9);
           if_(n > 0, [&] { x = any; });
           see(x + 0);
         }) == any_index));
  CHECK((bounds_of_seen([](auto n, auto any) {
           Var<Index> x = any;
           return_if(x < 0 || x > 9);
           for ([[maybe_unused]] auto k : range(n)) {
             see(x + 0);
             x = any;
           }
         }) == any_index));
}

TEST_CASE("a variable that a loop changes keeps within what the loop's test allows") {
  CHECK((bounds_of_seen([](auto n, auto) {
           Var<Index> x = 0;
           while_([&] { return x < n; }, [&] { ++x; });
           see(x + 0);
         }) == Bounds64{0, INT32_MAX}));
  CHECK((bounds_of_seen([](auto n, auto) {
           Var<Index> x = 0;
           while_([&] { return x != n; }, [&] { ++x; });
           see(x + 0);
         }) == any_index));
}

TEST_CASE("a binary search over a view is done in 32 bits") {
  const auto search = kernel([](Span<const int> sorted, Span<int> key) {
    Var<Index> low = 0, high = sorted.size();
    while_([&] { return low < high; },
           [&] {
             auto middle = (low + high) / 2;
             if_(sorted[middle] < key[0], [&] { low = middle + 1; }).else_([&] { high = middle; });
           });
    key[0] = low;
  });
  CHECK_FALSE(contains(search.compile(Arch{90}).source(), "long long"));
}

TEST_CASE("an index is divided in 32 bits by an argument that is small, and in 64 by any other") {
  const auto wrap = kernel([](Span<Index> out, Var<Index> n, Var<int> shift) {
    out[global_id()] = (global_id() + n - shift) % n;
  });
  CHECK(contains(wrap.compile(Arch{90}).source(), "int arg1, int arg2"));
  auto out = zeros<Index>(2);
  for (const Index n : {Index{5}, Index{1} << 29, (Index{1} << 32) + 5, Index{-5}}) {
    for (const int shift : {1, -1, INT32_MIN}) {
      wrap({1, 2}, out, n, shift);
      CHECK(to_host(out) == std::vector{(n - shift) % n, (1 + n - shift) % n});
    }
  }
}

TEST_CASE("an index that is unflattened and flattened again stays in 32 bits") {
  const auto shift = kernel(
      [](Span<const int> from, Span<int> to, Var<int> nx, Var<int> ny) {
        auto i = global_id();
        auto z = i / (nx * ny);
        auto rest = i - z * nx * ny;
        auto y = rest / nx;
        auto x = rest - nx * y;
        to[i] = from[(z * ny + (y + ny - 1) % ny) * nx + (x + 1) % nx];
      },
      {.checks = false});
  const std::string ptx = shift.compile(Arch{90}).ptx();
  for (const char* wide : {"mul.lo.s64", "rem.s64", "rem.u64", "div.s64", "div.u64"})
    CHECK_FALSE(contains(ptx, wide));
  auto to = zeros<int>(12);
  shift({1, 12}, to_device({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}), to, 3, 2);
  CHECK(to_host(to) == Ints{4, 5, 3, 1, 2, 0, 10, 11, 9, 7, 8, 6});
}

TEST_CASE("a hash of an argument that also shifts an index may be negative") {
  const auto hash = kernel([](Span<int> out, Var<int> seed, Var<int> m) {
    out[(global_id() + seed) % m] = ((seed * 31 + 7) * 31 + 11) * 31 % 10;
  });
  auto out = zeros<int>(1);
  hash({1, 1}, out, 100000, 1);
  CHECK(to_host(out) == Ints{-8});
}

TEST_CASE("a subscript keeps 64 bits where its terms may cancel, or its value has another use") {
  const auto pick = [](auto index) {
    return kernel([=](Span<Index> x, Var<Index> row, Var<Index> first,
                      Var<int> n) { x[0] = index(x, row + global_id(), first, n); },
                  {.checks = false});
  };
  const auto chunk =
      pick([](auto x, auto row, auto first, auto n) { return x[row * n + 1 - first * n]; });
  CHECK(contains(chunk.compile(Arch{90}).source(), "(long long)"));
  auto x = to_device<Index>({0, 42});
  chunk({1, 1}, x, 1 << 20, 1 << 20, 1 << 20);
  CHECK(x[0].item() == 42);

  pick([](auto values, auto row, auto, auto n) {
    auto at = row * n;
    return select(at < 2, values[at], at);
  })({1, 1}, x, 1 << 20, 0, 1 << 20);
  CHECK(x[0].item() == Index{1} << 40);
}

TEST_CASE("the sum of an int and an extent divides exactly, with no 64-bit division") {
  const auto wrap = kernel([](Span<const int> cells, Span<Index, 2> out) {
    auto i = thread_idx().x;
    out(i, 0) = (cells[i] + cells.size()) % cells.size();
    out(i, 1) = (cells[i] - cells.size()) / cells.size();
  });
  CHECK_FALSE(contains(wrap.compile(Arch{90}).ptx(), "rem."));
  const Ints cells{INT32_MIN, -6, -1, 0, INT32_MAX};
  std::vector<Index> expected;
  for (const Index cell : cells) expected.insert(expected.end(), {(cell + 5) % 5, (cell - 5) / 5});
  auto out = zeros<Index>(5, 2);
  wrap({1, 5}, to_device(cells), out);
  CHECK(to_host(out) == expected);
}

TEST_CASE("a loop that starts far beyond its stop makes no trips") {
  const auto body = [](Span<int> x) {
    for (auto k : range(cast<Index>(max(x[0], 0)) + max(x[0], 0) + 2, x[1], 3)) x[2] += abs(k) + 1;
    for (auto k : range(cast<Index>(min(x[3], 0)) + min(x[3], 0), x[4], -3)) x[2] += abs(k) + 1;
  };
  CHECK(run({INT32_MAX, 9, 0, INT32_MIN, -9}, body)[2] == 0);
}

TEST_CASE("random programs near the edges of 32 bits give the host's values") {
  constexpr unsigned per_kernel = 10;
  const CaughtWarnings of_empty_blocks;
  const Ints smalls{0, 1, -1, 99, 1 << 30, INT32_MAX, INT32_MAX - 1, INT32_MIN};
  const std::vector<Index> anys{
      0, 2, -7, INT32_MAX, Index{INT32_MAX} + 1, Index{INT32_MIN} - 1, UINT32_MAX, 1LL << 33};
  const auto small = to_device(smalls);
  const auto any = to_device(anys);
  const testing::Seeds seeds(60);
  for (unsigned seed = seeds.first; seed < seeds.end(); seed += per_kernel) {
    auto results = zeros<Index>(per_kernel, 8, 8, 4);
    kernel([&](Span<Index, 4> out, Span<const int> a, Span<const Index> b) {
      auto i = thread_idx().x, j = thread_idx().y;
      for (unsigned k = 0; k < per_kernel; ++k) {
        const RandomProgram<Var<Index>> program(seed + k, a[i], b[j]);
        for (std::size_t v = 0; v < 4; ++v) out(k, i, j, v) = program.values[v];
      }
    })({1, {8, 8}}, results, small, any);
    const std::vector<Index> actual = to_host(results);
    auto next = actual.begin();
    for (unsigned k = 0; k < per_kernel; ++k) {
      std::vector<Index> expected;
      for (const int a : smalls) {
        for (const Index b : anys)
          std::ranges::copy(RandomProgram<Index>(seed + k, a, b).values,
                            std::back_inserter(expected));
      }
      INFO("seed ", seed + k);
      CHECK(std::ranges::equal(expected, std::span(next, expected.size())));
      next += std::ssize(expected);
    }
  }
}
