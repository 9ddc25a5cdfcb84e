// Math on integers gives in a kernel what it gives on the host.
#include <bit>
#include <climits>
#include <cstdint>

#include <kiln/math.hpp>

#include "support/numbers.hpp"
#include "support/programs.hpp"

using namespace kiln;
using namespace testing;

TEST_CASE_TEMPLATE("integer functions match the host", T, std::int8_t, std::uint16_t, int, unsigned,
                   std::int64_t, std::uint64_t) {
  // clang-format off
  check_against_host(edge_values<T>(), [](const auto& x, const auto& y, auto emit) {
    EXACT(popc(x)); EXACT(clz(x)); EXACT(ffs(x)); EXACT(mulhi(x, y)); EXACT(hadd(x, y)); EXACT(rhadd(x, y));
    EXACT(floor_div(x, y)); EXACT(floor_mod(x, y)); EXACT(ceil_div(x, y)); EXACT(powi(x, y));
    EXACT(abs(x | 1)); EXACT(min(x, y)); EXACT(maximum(x, y)); EXACT(clamp(x, T(2), T(100)));
    EXACT(cast_ru<float>(x)); EXACT(cast_rz<double>(x)); EXACT(cast_rd<BFloat16>(x));
    EXACT(cast<Half>(x)); EXACT(cast<BFloat16>(x));
    if constexpr (sizeof(T) >= 4) EXACT(brev(x));
    if constexpr (sizeof(T) <= 4) {
      EXACT(mul24(x, y)); EXACT(sad(x, y, 5)); EXACT(byte_perm(x, 0x89abcdef, y));
    }
  });
  // clang-format on

  using Bits = std::make_unsigned_t<T>;
  for (const T x : edge_values<T>()) {
    const auto bits = static_cast<Bits>(x);
    CHECK(Ints{popc(x), clz(x), ffs(x)} == Ints{std::popcount(bits), std::countl_zero(bits),
                                                x == 0 ? 0 : std::countr_zero(bits) + 1});
  }
}

TEST_CASE("integer functions give the values that define them") {
  static_assert(ceil_div(10, 4) == 3);
  CHECK(Ints{floor_div(-7, 2), floor_mod(-7, 2), floor_div(7, -2), floor_mod(7, -2)} ==
        Ints{-4, 1, -4, -1});
  CHECK(Ints{ceil_div(-7, 2), ceil_div(-7, -2), ceil_div(INT_MAX, 2), ceil_div(0, 5)} ==
        Ints{-3, 4, 1 << 30, 0});
  CHECK(Ints{floor_div(INT_MIN, -1), floor_mod(INT_MIN, -1), floor_div(5, 0)} ==
        Ints{INT_MIN, 0, 0});
  CHECK(Ints{powi(3, 4), powi(-2, 3), powi(0, 0), powi(2, -1), powi(-1, -3)} ==
        Ints{81, -8, 1, 0, -1});
  CHECK(Ints{hadd(INT_MAX, INT_MAX), hadd(-1, 0), rhadd(1, 2), mulhi(-1, 1), mul24(0x1ffffff, 3)} ==
        Ints{INT_MAX, -1, 2, -1, -3});
  CHECK(std::vector{brev(0x000030f0U), byte_perm(0x33221100, 0x77665544, 0x1740), sad(-3, 4, 10),
                    mulhi(~0U, 2U), abs(7U)} == std::vector{0x0f0c0000U, 0x11774400U, 17U, 1U, 7U});
  CHECK(mulhi(~0ULL, ~0ULL) == ~0ULL - 1);
  CHECK(brev(1ULL) == 1ULL << 63);
}

TEST_CASE("checks report a rounded division by zero at its line") {
  const std::string line = here(1);
  const auto body = [](auto a) { a[0] = floor_div(a[0], a[1]); };
  CHECK(run({7, 0}, body, {1, 1}, {.checks = false}) == Ints{0, 0});
  check_throws<DivisionError>([&] { run({7, 0}, body, {1, 1}, {.checks = true}); },
                              {line, "integer division by zero"});
}

TEST_CASE("an intrinsic lists the types that it takes") {
  check_contains(first_error("kernel([](Span<float> a) { a[0] = popc(a[0]); });"),
                 {"8-, 16-, 32- and 64-bit integers", "bit_cast"});
  check_contains(first_error("kernel([](Span<short> a) { a[0] = brev(a[0]); });"),
                 {"brev takes 32- and 64-bit integers"});
}
