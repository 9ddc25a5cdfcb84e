// Each operator gives the type and the value that the host's does.
#include <bit>
#include <cmath>
#include <limits>
#include <tuple>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

template <class A, class B>
constexpr bool promotes_as_the_host() {
  using std::declval;
  using Sum = decltype(A{} + B{});
  return std::is_same_v<element_t<decltype(declval<Var<A>&>() + declval<Var<B>&>())>, Sum> &&
         std::is_same_v<element_t<decltype(A{} * declval<Var<B>&>())>, Sum> &&
         std::is_same_v<element_t<decltype(declval<Var<A>&>() < B{})>, bool>;
}

template <class A, class... Bs>
constexpr bool promotes_with_all = (promotes_as_the_host<A, Bs>() && ...);

template <class... Ts>
constexpr bool all_pairs_promote = (promotes_with_all<Ts, Ts...> && ...);

static_assert(all_pairs_promote<bool, std::int8_t, std::uint16_t, int, unsigned, Index,
                                std::uint64_t, float, double>);

using Leaf = detail::Leaf;
static_assert(
    std::is_same_v<decltype(std::declval<Var<float>&>() * 2 + 1.0),
                   detail::Expr<detail::Op::add, double,
                                detail::Tree<detail::Op::multiply, float, Leaf, Leaf>, Leaf>>);

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wfloat-conversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wsign-compare"

/// Serves the host and the kernel alike.
const auto integer_operators = [](auto a, auto b, auto put) {
  put(a + b), put(a - b), put(a * b), put(a / b), put(a % b), put(a & b), put(a | b), put(a ^ b);
  put(a << (b & 3)), put(a >> (b & 3)), put(-a), put(+a), put(~a), put(!a), put(a && b),
      put(!a || !b);
  put(a < b), put(a <= b), put(a > b), put(a >= b), put(a == b), put(a != b), put(a + 0 == b),
      put(a != b + 0);
  put(a - (b - a)), put(a / (b * 2) * 3), put(- -a), put((a & b) == 0), put(3 - a),
      put(select(a > b, a, b));
  auto c = a;
  put(c += b), put(c -= 3), put(c *= b), put(c /= b), put(c %= 50), put(c |= b), put(c ^= a),
      put(c &= 0x7f);
  put(c <<= 1), put(c >>= 2), put(c++), put(++c), put(c--), put(--c), put(c *= 1.5);
};

#pragma GCC diagnostic pop

template <class A, class B>
void check_operators(A a, B b) {
  std::vector<Index> expected;
  integer_operators(a, b, [&](auto value) { expected.push_back(static_cast<Index>(value)); });
  auto out = zeros<Index>(expected.size());
  kernel([](Var<A> x, Var<B> y, Span<Index> results) {
    int next = 0;
    integer_operators(x, y, [&](const auto& value) { results[next++] = value; });
  })({1, 1}, a, b, out);
  CHECK(to_host(out) == expected);
}

template <class To, class From>
void check_saturation() {
  using Limits = std::numeric_limits<From>;
  const std::vector<From> values{From(-12.3),        From(12.9),          From(-1),
                                 From(300),          From(-7e4),          From(3e9),
                                 From(-3e9),         From(1e19),          From(1e30),
                                 Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()};
  std::vector<To> expected;
  for (const From value : values) expected.push_back(cast<To>(value));
  auto out = empty<To>(values.size());
  kernel([](Span<const From> from, Span<To> to) { to[thread_idx().x] = from[thread_idx().x]; })(
      {1, values.size()}, to_device(values), out);
  CHECK(to_host(out) == expected);
  CHECK(expected[9] == std::numeric_limits<To>::max());
  CHECK(expected[10] == std::numeric_limits<To>::min());
  CHECK(expected[11] == 0);
}

}  // namespace

TEST_CASE("integer operators agree with the host's") {
  check_operators(-77, 5);
  check_operators<std::uint8_t, std::uint8_t>(200, 100);
  check_operators(-9, 4u);
  check_operators<std::uint32_t, Index>(0xFFFFFFFF, -3);
  check_operators<std::int16_t, std::uint64_t>(-300, 7);
}

TEST_CASE("unsigned arithmetic wraps before it is widened") {
  CHECK(run<Index>({0xFFFFFFFF}, [](auto a) { a[0] = cast<std::uint32_t>(a[0]) + 1; })[0] == 0);
}

TEST_CASE("index arithmetic keeps 64 bits where it needs them") {
  CHECK(run<Index>({0, 0, 0, 0}, [](auto a) {
          auto big = a.size() * (1 << 30) + global_id();
          a[0] = big;
          a[1] = big / 3 > INT32_MAX / 2;
          a[2] = -a.size() - INT32_MAX;
          a[3] = (global_id() + INT32_MAX) + a.size();
        }) == std::vector<Index>{Index{1} << 32, 1, -4 - Index{INT32_MAX}, Index{INT32_MAX} + 4});
}

TEST_CASE("float to integer saturates, and NaN gives 0") {
  check_saturation<std::int8_t, float>();
  check_saturation<std::uint16_t, double>();
  check_saturation<int, float>();
  check_saturation<unsigned, float>();
  check_saturation<int, double>();
  check_saturation<Index, float>();
  check_saturation<std::uint64_t, double>();
}

TEST_CASE("a byte that has saturated equals its limit") {
  CHECK(run<float>({300, 255, 254, -1}, [](auto a) {
          for (int k = 0; k < 4; ++k) a[k] = cast<std::uint8_t>(a[k]) == 255;
        }) == std::vector<float>{1, 1, 0, 0});
}

TEST_CASE("what C++ leaves undefined has one result on both devices") {
  CHECK(run({7, 0, INT32_MIN, -1, 33, 0, 0, 0},
            [](auto a) {
              a[5] = a[0] / a[1] + a[0] % a[1] + a[0] / 0;
              a[6] = a[2] / a[3] + a[2] % a[3];
              a[7] = (1 << a[4]) + (a[0] << 33);
            },
            {1, 1}, {.checks = false}) == Ints{7, 0, INT32_MIN, -1, 33, 0, INT32_MIN, 16});
}

TEST_CASE("conversions to bool store 0 or 1") {
  auto out = empty<bool>(3);
  kernel([](Span<bool> to, Var<int> i, Var<float> f) {
    to[0] = i;
    to[1] = cast<bool>(f);
    to[2] = !to[0];
  })({1, 1}, out, 256, 0.5f);
  CHECK(to_host(view_of(reinterpret_cast<std::uint8_t*>(out.data()), {3})) ==
        std::vector<std::uint8_t>{1, 1, 0});
}

TEST_CASE("with .fma off, arithmetic gives the host's bits") {
  const float a = 1 + 0x1p-12f;
  const auto body = [](auto x) {
    x[2] = x[0] / x[1];
    x[3] = sqrt(x[1]);
    x[0] = x[0] * x[0] - x[1];
  };
  const std::vector<float> input{a, 1 + 0x1p-11f, 0, 0};
  CHECK(run(input, body, {1, 1}, {.fma = false}) ==
        std::vector<float>{0, input[1], a / input[1], std::sqrt(input[1])});
}

TEST_CASE("host math is unchanged beside both namespaces") {
  using namespace std;
  CHECK(abs(-1.5) == 1.5);
  CHECK(max(NAN, 2.0f) == 2.0f);
  CHECK(run<float>({-4, 9}, [](auto a) {
          const Var<float> x = a[0], y = a[1];
          a[0] = max(x, y) + min(a[0], a[1]);
          a[1] = pow(abs(x), 2) + sqrt(y);
        }) == std::vector<float>{5, 19});
}

TEST_CASE("0 minus a zero is positive") {
  const auto body = [](Span<float> x) {
    x[0] = 0.0f - abs(x[0]);
    x[1] = 0.0f - cast<int>(x[1]);
  };
  for (const float zero : run<float>({0, 0}, body)) CHECK(!std::signbit(zero));
}
