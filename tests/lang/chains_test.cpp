// Chains of else_if_ and case_ that host code builds, and ranges of labels.
#include <array>
#include <numeric>
#include <ranges>
#include <set>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// What `body` makes of each value, in a thread of its own.
template <class T = int, class Body>
std::vector<T> each(const std::vector<T>& values, Body body) {
  return run(values, [&](Span<T> a) { body(a[thread_idx().x]); }, {1, values.size()});
}

}  // namespace

TEST_CASE("a host loop adds else_if_ arms, whether it keeps their results or not") {
  const auto classify = [](auto add_arm) {
    return each({5, 15, 25, 35, 45}, [&](Var<int>& x) {
      auto chain = if_(x < 10, [&] { x = 1; });
      for (int k = 2; k <= 4; ++k) add_arm(chain, x < 10 * k, [&] { x = k; });
      chain.else_([&] { x = -1; });
    });
  };
  const Ints expected{1, 2, 3, 4, -1};
  CHECK(classify([](auto& chain, auto c, auto f) { chain.else_if_(c, f); }) == expected);
  CHECK(classify([](auto& chain, auto c, auto f) { chain = chain.else_if_(c, f); }) == expected);
  CHECK(classify([](auto& chain, auto c, auto f) { std::move(chain).else_if_(c, f); }) == expected);
  CHECK(classify([](auto& chain, auto c, auto f) { chain = std::move(chain).else_if_(c, f); }) ==
        expected);
  CHECK(classify([](auto& chain, auto c, auto f) { chain.else_if_(c, f).else_if_(false, f); }) ==
        expected);
}

TEST_CASE("a condition that a host loop adds is evaluated only if the earlier ones failed") {
  CHECK(each({0, 1 << 30}, [](Var<int>& x) {
          const auto table = local<int>(1);
          table[0] = 7;
          auto chain = if_(x > 0, [&] { x = -1; });
          for (int k = 6; k <= 7; ++k) {
            const auto entry = table[x];
            chain.else_if_(entry == k, [&] { x = entry; });
          }
        }) == Ints{7, -1});
}

TEST_CASE("a host loop adds cases, whether it keeps their results or not") {
  const auto classify = [](auto add_case) {
    return each({0, 1, 2, 3, 4}, [&](Var<int>& x) {
      auto choice = switch_(x);
      for (int k = 0; k < 4; ++k) add_case(choice, k, [&] { x = k + 1; });
      choice.default_([&] { x = -1; });
    });
  };
  const Ints expected{1, 2, 3, 4, -1};
  CHECK(classify([](auto& s, int k, auto f) { s.case_(k, f); }) == expected);
  CHECK(classify([](auto& s, int k, auto f) { s = s.case_(k, f); }) == expected);
  CHECK(classify([](auto& s, int k, auto f) { s = std::move(s).case_(k, f); }) == expected);
}

TEST_CASE("a statement between arms is refused, even within one C++ expression") {
  const auto body = [](Var<int>& x) {
    auto chain = if_(x == 0, [&] { x = 1; });
    (chain = chain.else_if_(x == 1, [&] { x = 2; }), ++x, chain.else_if_(x == 2, [&] { x = 3; }));
  };
  check_throws<TraceError>([&] { each({0}, body); }, {here(-2), "before the chain or into an arm"});
}

TEST_CASE("no arm follows an else_ or a default_") {
  const auto branches = [](Var<int>& x) {
    auto chain = if_(x == 0, [&] { x = 1; });
    chain.else_([&] { x = 2; });
    chain.else_if_(x == 1, [&] { x = 3; });
  };
  check_throws<TraceError>([&] { each({0}, branches); }, {here(-2), "already has an else_"});
  const auto cases = [](Var<int>& x) {
    auto choice = switch_(x);
    choice.default_([&] { x = 2; });
    choice.case_(1, [&] { x = 3; });
  };
  check_throws<TraceError>([&] { each({0}, cases); }, {here(-2), "already has a default_"});
}

TEST_CASE("a device loop cannot add arms") {
  const auto body = [](Var<int>& x) {
    auto chain = if_(x == 0, [&] { x = 1; });
    for (auto k : range(3)) chain.else_if_(x == k, [&] { x = 2; });
  };
  check_throws<TraceError>([&] { each({0}, body); }, {here(-2), "from another block"});
}

TEST_CASE("case_ takes any range of labels") {
  CHECK(each({-1, 2, 3, 4, 5, 6, 7}, [](Var<int>& x) {
          const short plain[] = {5};
          switch_(x)
              .case_(Ints{}, [&] { x = 0; })
              .case_(Ints{-1, 2}, [&] { x = 10; })
              .case_(std::array{3}, [&] { x = 20; })
              .case_(std::set<long>{4}, [&] { x = 30; })
              .case_(plain, [&] { x = 40; })
              .case_(Ints{6, 7}, [&] { x = 50; });
        }) == Ints{10, 10, 20, 30, 40, 50, 50});
}

#if !defined(__clang__) || __clang_major__ >= 16  // Older ones cannot compile libstdc++'s views.
TEST_CASE("case_ takes a view") {
  CHECK(each({2, 3, 9}, [](Var<int>& x) {
          const auto is_odd = [](int k) { return k % 2 == 1; };
          switch_(x).case_(std::views::iota(0, 9) | std::views::filter(is_odd), [&] { x = 0; });
        }) == Ints{2, 0, 9});
}
#endif

TEST_CASE("a case may have thousands of labels") {
  Ints negatives(5000);
  std::iota(negatives.begin(), negatives.end(), -4999);
  const auto body = [&](Var<int>& x) {
    switch_(x).case_(negatives, [&] { x = 1; }).default_([&] { x = 0; });
  };
  CHECK(each({1, 0, -2500, -4999, -5000}, body) == Ints{0, 1, 1, 1, 0});
  check_contains(kernel([&](Span<int> a) { body(a[0]); }).compile(Arch{90}).source(),
                 {"case -4999:"});
}

TEST_CASE("labels in a range are checked as single ones are") {
  const auto repeats = [](Var<int>& x) {
    switch_(x).case_(7, [&] { x = 0; }).case_(Ints{6, 7}, [&] { x = 1; });
  };
  check_throws<TraceError>([&] { each({0}, repeats); }, {here(-2), "already has a case for 7"});

  const CaughtWarnings warnings;
  CHECK(each<std::uint8_t>({0, 255}, [](Var<std::uint8_t>& x) {
          switch_(x).case_(Ints{255, 256, 257}, [&] { x = 1; });
        }) == std::vector<std::uint8_t>{0, 1});
  REQUIRE(warnings.all.size() == 1);
  check_contains(warnings.all[0], {"cannot hold 256"});
}

TEST_CASE("a kernel value or a string literal is not a range of labels") {
  for (const std::string label : {"c", "\"aeiou\""}) {
    check_contains(first_error("kernel([](Var<char> c) { switch_(c).case_(" + label +
                               ", [&] { c = 0; }); });"),
                   {"For a kernel value use if_, and for letters a std::string_view"});
  }
}
