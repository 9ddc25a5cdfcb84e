// Kernel values copy, alias and order themselves as the same C++ would.
#include <array>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

TEST_CASE("auto copies an element, and a reference follows it") {
  CHECK(run({3, 4, 0}, [](auto a) {
          auto copy = a[0];
          auto& alias = a[0];
          a[0] = 10;
          a[1] = copy;
          a[2] = alias;
        }) == Ints{10, 3, 10});
}

TEST_CASE("a named expression keeps the value that it had") {
  CHECK(run({2, 5, 0}, [](auto a) {
          auto product = a[0] * a[1];
          const auto& sum = a[0] + a[1];
          a[0] = 100;
          a[1] = product;
          a[2] = sum;
        }) == Ints{100, 10, 7});
}

TEST_CASE("a named expression can be assigned any other") {
  CHECK(run({2, 3}, [](auto a) {
          auto value = a[0] + 1;
          for ([[maybe_unused]] auto trip : range(a[1])) value = value * 2 - 1;
          a[0] = value;
          value = 7.9;
          a[1] = value;
        }) == Ints{17, 7});
}

TEST_CASE("a reference keeps the index and the span that it was made with") {
  CHECK(run({0, 0, 0}, [](auto a) {
          Var<int> i = 1;
          auto window = a;
          auto& slot = window[i];
          ++i;
          window = a.slice(1, none);
          slot = 6;
        }) == Ints{0, 6, 0});
}

TEST_CASE("copies and moves never share a variable") {
  CHECK(run({1, 0, 0}, [](auto a) {
          auto first = a[0] + 1;
          auto second = std::move(first);
          auto third = second;
          second += 10;
          third += 100;
          a[0] = first;
          a[1] = second;
          a[2] = third;
        }) == Ints{2, 12, 102});
}

TEST_CASE("a value that a helper returns was computed before the helper's later statements") {
  CHECK(run({4, 0}, [](auto a) {
          const auto take = [&] {
            auto old = a[0] + 1;
            a[0] = 0;
            return old;
          };
          a[1] = take() * 2;
        }) == Ints{0, 10});
}

TEST_CASE("operands are read in C++'s order") {
  CHECK(run({9, 9, 9}, [](auto a) {
          Var<int> i = 0;
          a[i++] = i;
          a[i++] += i;
        }) == Ints{0, 10, 9});
  CHECK(run({64, 0}, [](auto a) {
          const auto clobber = [&] { return a[0] = 1; };
          a[1] = a[0] >> clobber();
        }) == Ints{1, 32});
}

TEST_CASE("standard containers and algorithms work on kernel values") {
  CHECK(run({1, 2, 3}, [](auto a) {
          std::vector<Var<int>> values;
          for (int k = 0; k < 3; ++k) values.emplace_back(a[k] * 10);
          std::array<Var<int>, 2> pair{values[0], values[2]};
          for ([[maybe_unused]] auto trip : range(3)) std::swap(pair[0], pair[1]);
          std::swap(a[0], a[1]);
          a[2] = std::accumulate(values.begin(), values.end(), pair[0]);
        }) == Ints{2, 1, 90});
}

TEST_CASE("spans swap in a device loop") {
  CHECK(run({1, 1, 0, 0}, [](auto a) {
          auto now = a.slice(0, 2), next = a.slice(2, 4);
          for ([[maybe_unused]] auto trip : range(5)) {
            next[0] = now[1];
            next[1] = now[0] + now[1];
            std::swap(now, next);
          }
        }) == Ints{5, 8, 8, 13});
}

TEST_CASE("a span that is assigned another stride forgets that its stride was 1") {
  CHECK(run({1, 0, 0, 0}, [](auto a) {
          auto view = a;
          if_(a[0] == 1, [&] { view = a.slice(none, none, -1); });
          view[1] = 5;
        }) == Ints{1, 0, 5, 0});
}

TEST_CASE("repeated squaring stays linear in size") {
  const auto squares = kernel([](Span<unsigned> a) {
    Var<unsigned> x = a[0];
    for (int k = 0; k < 64; ++k) {
      auto next = x * x;
      x = std::move(next) * std::move(next);
    }
    a[0] = x;
  });
  CHECK(squares.compile(Arch{90}).source().size() < 10'000);
}

template <class T>
T horner(T x) {
  T sum = 0;
  for (const int coefficient : {2, -3, 5}) sum = sum * x + coefficient;
  return max(sum, x);
}

TEST_CASE("one generic function serves the host, a variable and an expression") {
  CHECK(run({4, 0}, [](auto a) {
          a[1] = horner(a[0] + 1);
          a[0] = horner(a[0]);
        }) == Ints{horner(4), horner(5)});
}

template <class T>
T mantissa_bits(T x) {
  auto bits = cast<T>(0);
  bits += bit_cast<T>(bit_cast<unsigned>(x) & 0x7fffffU);
  return bits + cast<T>(0.9);
}

TEST_CASE("a generic function can cast to its own type") {
  CHECK(run({0x800005, 0}, [](auto a) {
          a[1] = mantissa_bits(a[0] + 1);
          a[0] = mantissa_bits(a[0]);
        }) == Ints{mantissa_bits(0x800005), 6});
}

TEST_CASE("numeric_limits sees through kernel values") {
  CHECK(run({0, 0}, [](auto a) {
          auto sum = a[0] + a[1];
          a[0] = std::numeric_limits<decltype(sum)>::min();
          a[1] = std::numeric_limits<Var<short>>::max();
        }) == Ints{INT32_MIN, INT16_MAX});
}

TEST_CASE("a kernel can be launched while another is traced") {
  CHECK(run({1}, [](auto a) {
          auto before = a[0] + 1;
          a[0] = before + run({0}, [](auto inner) { inner[0] = 40; })[0];
        }) == Ints{42});
}

TEST_CASE("a value cannot leave its block") {
  const auto body = [](auto a) {
    std::optional<Var<int>> kept;
    if_(a[0] > 0, [&] { a[0] = kept.emplace(a[0] + 1); });
    a[0] = *kept + 1;
  };
  check_throws<TraceError>([&] { run({0}, body); }, {here(-2), "outside the branch or loop"});
}

TEST_CASE("a value cannot enter another kernel") {
  const auto body = [](auto a) {
    Var<int> outer = a[0];
    run({0}, [&](auto b) { b[0] = outer; });
  };
  check_throws<TraceError>([&] { run({0}, body); }, {here(-2), "another kernel", here(-3)});
}

TEST_CASE("a value cannot be destroyed in a deeper block") {
  const auto body = [](auto a) {
    std::optional<Var<int>> held(0);
    for (auto k : range(2)) held.emplace(a[k] = *held);
  };
  check_throws<TraceError>([&] { run({0, 0}, body); },
                           {"destroyed inside a device branch or loop"});
}

TEST_CASE("a value cannot be made outside a kernel") {
  check_throws<TraceError>([] { Var<int> stray = 1; }, {here(), "only while a kernel is traced"});
}

TEST_CASE("C++ control flow cannot leave a device block") {
  const auto breaks = [](auto a) {
    for (auto k : range(2)) {
      a[k] = 1;
      break;
    }
  };
  check_throws<TraceError>([&] { run({0, 0}, breaks); }, {here(-5), "use break_()"});
  const auto returns = [](auto a) { if_(a[0] > 0, [] { return; }); };
  check_throws<TraceError>([&] { run({0}, returns); }, {here(-1), "call return_()"});
  const auto catches = [](auto a) {
    try {
      if_(a[0] > 0, [&] { throw a.rank; });
    } catch (int) {
    }
  };
  check_throws<TraceError>([&] { run({0}, catches); },
                           {here(-5), "exception left this device block"});
}

TEST_CASE("a block that only changes host variables earns a warning") {
  const CaughtWarnings warnings;
  int count = 0;
  run({0}, [&](auto a) { if_(a[0] > 0, [&] { ++count; }); });
  REQUIRE(warnings.all.size() == 1);
  check_contains(warnings.all[0], {here(-2), "Host variables change once"});
}

TEST_CASE("a local constant needs no capture") {
  constexpr int tile = 2;
  CHECK(run({0, 0, 0, 0}, [](Span<int> a) {
          Var<int> sum = tile;
          for (auto i : range(tile)) sum += (i + tile) * tile + (tile == i) + tile * i;
          a.reshape(tile, tile)(1, tile - 1) = sum;
          a[tile] = a.slice(tile, none).size() != tile;
        }) == Ints{0, 0, 0, 14});
}
