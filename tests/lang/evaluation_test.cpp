// Values are computed in C++'s order, once, and only where C++ would compute them.
#include <kiln/complex.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

using Pair = Vec<int, 2>;

/// Gives `arm` a span and an index outside it, in a `select` that does not choose it.
template <class Arm>
void check_lazy(Arm arm, detail::SourceLocation where = detail::SourceLocation::current()) {
  CAPTURE(where.line);
  const auto body = [&](Span<int> x) {
    const Var<int> j = x[0];
    x[1] = select(j >= 0, cast<int>(arm(x, j)), 7);
  };
  CHECK(run(Ints{-1, 0, 0, 0}, body, {1, 1}, {.checks = true})[1] == 7);
  CHECK(run(Ints{1, 0, 0, 0}, body, {1, 1}, {.checks = true})[1] == 0);
}

}  // namespace

TEST_CASE("a value never changes after it is made") {
  CHECK(run(Ints{0, 0}, [](Span<int> x) {
          auto first = x[1] + 1;
          for (auto k : range(3)) {
            x[0] = select(k >= 0, std::move(first), 0);
            x[1] += 10;
          }
        }) == Ints{1, 30});
  CHECK(run(Ints{0, 5}, [](Span<int> x) {
          const auto take = [&] { return std::exchange(x[1], 0); };
          x[0] = select(x[0] == 0, take(), -1);
        }) == Ints{5, 0});
}

TEST_CASE("select evaluates no pure operation of the arm that it does not choose") {
  using X = const Span<int>&;
  using J = const Var<int>&;
  check_lazy([](X x, J j) { return (as<Pair>(x)[j] - as<Pair>(x)[1]).x; });
  check_lazy([](X x, J j) { return (-as<Pair>(x)[j] * 2).y; });
  check_lazy([](X x, J j) { return as<Pair>(x)[j] != Pair{0, 0}; });
  check_lazy([](X x, J j) { return Var<Pair>{x[j], 1}.x; });
  check_lazy([](X x, J j) { return x.reshape(2, j + 1)(1, 1); });
  check_lazy([](X x, J j) { return x.slice(1, 3)[j]; });
  check_lazy([](X x, J j) { return std::get<1>(frexp(cast<float>(x[j]))); });
  check_lazy([](X x, J j) { return Var<std::complex<float>>(cast<float>(x[j]), 1.0f).real(); });
  check_lazy([](X x, J j) { return x.slice(2, 3 + j).min() + x[2] / (j + 1); });
  check_lazy([](X x, J j) { return select(x[j] > 0, (as<Pair>(x)[j] + 1).x, 0); });
}

TEST_CASE("select runs no helper or device function of the arm that it does not choose") {
  const auto square = [](auto v) { return v * v; };
  const auto twice = device_function([](Var<int> v) { return 2 * v; });
  const auto fetch = device_function([&](Span<int> x, Var<int> j) { return twice(x[j]); });
  const auto mark = device_function([](Span<int> x) { return x[4] = 1; });
  const auto body = [&](Span<int> x) {
    const Var<int> j = x[0];
    x[1] = select(j >= 0, square(x[j]), 7);
    x[2] = select(j >= 0, twice(x[j]) + fetch(x, j), 8);
    x[3] = select(j >= 0, mark(x), 9);
  };
  CHECK(run(Ints{-1, 0, 0, 0, 0}, body, {1, 1}, {.checks = true}) == Ints{-1, 7, 8, 9, 1});
  CHECK(run(Ints{4, 0, 0, 0, 3}, body, {1, 1}, {.checks = true}) == Ints{4, 9, 12, 1, 1});
}

TEST_CASE("a named value is computed where it is written, whatever select does with it") {
  const auto body = [](Span<int> x) {
    const Var<Pair> doubled = as<Pair>(x)[x[0]] * 2;
    x[1] = select(x[0] >= 0, doubled.x, 7);
  };
  check_throws<BoundsError>([&] { run(Ints{-1, 0}, body, {1, 1}, {.checks = true}); },
                            {here(-4), "index -1 "});
}

TEST_CASE("a named value is computed where it is written, though a helper holds the select") {
  const auto by_reference = [](const auto& test, const auto& v) { return select(test, v, 7); };
  const auto by_value = [](Var<bool> test, Var<int> v) { return select(test, v * 2, 7); };
  const auto check = [](const auto& pick) {
    const auto body = [&](Span<int> x) {
      const Var<int> v = x[x[0]];
      x[1] = pick(x[0] >= 0, v);
    };
    check_throws<BoundsError>([&] { run(Ints{-1, 0}, body, {1, 1}, {.checks = true}); },
                              {here(-4), "index -1 "});
  };
  check(by_reference);
  check(by_value);
}

TEST_CASE("the argument of a helper stays in its arm, whatever else the statement does") {
  const auto square = [](auto v) { return v * v; };
  const auto twice = device_function([](Var<int> v) { return 2 * v; });
  const auto body = [&](Span<int> x) {
    const Var<int> j = x[0];
    // clang-format off
    x[1] = twice(select(j >= 0, square(x[j]), 7));
    x[2] = twice(select(j >= 0,
                        square(x[j]),
                        x[1]));
    const Var<int> sum = select(j >= 0, square(x[j]), 7) +
                         select(j >= 0, square(x[j]), 8);
    // clang-format on
    x[3] = sum;
  };
  CHECK(run(Ints{-1, 0, 0, 0}, body, {1, 1}, {.checks = true}) == Ints{-1, 14, 28, 15});
}

TEST_CASE("a device function raises though its result is unused, but not in an unchosen arm") {
  const auto validate = device_function([](Var<int> v) {
    if_(v < 0, [] { throw_<std::domain_error>("it is negative"); });
    return v;
  });
  const auto relay = device_function([&](Var<int> v) { return validate(v); });
  const auto check = [](const auto& function) {
    const auto unused = [&](Span<int> x) {
      function(x[0]);
      x[1] = select(x[0] > 0, 1, 2);
    };
    check_throws<std::domain_error>([&] { run(Ints{-1, 0}, unused); }, {"it is negative"});
    const auto in_arm = [&](Span<int> x) { x[1] = select(x[0] > 0, function(x[0]), 2); };
    CHECK(run(Ints{-1, 0}, in_arm) == Ints{-1, 2});
  };
  check(validate);
  check(relay);
}

TEST_CASE("braces are read from left to right") {
  CHECK(run(Ints{1, 0, 0}, [](Span<int> x) {
          Var<int> k = x[0];
          const Var<Pair> pair{k, ++k};
          const Var<std::array<int, 2>> items{k, ++k};
          x[1] = 10 * pair.x + pair.y;
          x[2] = 10 * items[0] + items[1];
        }) == Ints{1, 12, 23});
}

TEST_CASE("the right side of an update is read before the left is evaluated") {
  CHECK(run(Ints{0, 0, 0, 0}, [](Span<int> x) {
          Var<int> k = 0;
          as<Pair>(x)[++k] += k;
          x[++k - 2] += k;
        }) == Ints{1, 0, 0, 0});
}

TEST_CASE("a statement between the arms of a chain is refused") {
  const auto branches = [](Span<int> x) {
    auto chain = if_(x[1] == 0, [&] { x[2] = 1; });
    x[0] = 7;
    std::move(chain).else_if_(x[1] == 1, [&] { x[2] = 2; });
  };
  check_throws<TraceError>([&] { run(Ints{0, 0, 0}, branches); },
                           {here(-3), "other statements stand between"});
  const auto cases = [](Span<int> x) {
    auto chain = switch_(x[1]);
    for (int k = 0; k < 2; ++k) {
      std::move(chain).case_(k, [&] { x[2] = k; });
      ++x[0];
    }
  };
  check_throws<TraceError>([&] { run(Ints{0, 0, 0}, cases); }, {"other statements stand between"});
}

TEST_CASE("a vector of values may grow inside a branch") {
  const auto body = [](Span<int> x) {
    std::vector<Var<int>> values{Var<int>(1), Var<int>(2)};
    if_(x[0] > 0, [&] {
      values.push_back(x[0]);
      values[0] += values[2];
      values.pop_back();
    });
    x[0] = 10 * values[0] + values[1];
  };
  CHECK(run(Ints{0}, body) == Ints{12});
  CHECK(run(Ints{5}, body) == Ints{62});
}

TEST_CASE("a value that a branch adds to a vector cannot be used after it") {
  const auto body = [](Span<int> x) {
    std::vector<Var<int>> values(1);
    if_(x[0] > 0, [&] { values.push_back(x[0]); });
    x[0] = values[1];
  };
  check_throws<TraceError>([&] { run(Ints{0}, body); },
                           {"outside the branch", "must have all its values before the block"});
}
