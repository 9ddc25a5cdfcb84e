// 16-bit and 8-bit floats. The toolkit's own conversions, which run on the host, are the reference.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime_api.h>

#include <bit>
#include <cstdint>
#include <random>

#include <kiln/fp8.hpp>

#include "codegen/random/numbers.hpp"
#include "support/numbers.hpp"

#if CUDART_VERSION >= 12080
#define HAS_E8M0
#endif

using namespace kiln;
using namespace testing;
using std::vector;

namespace {

template <class T>
concept HasRemainder = requires(T x) { x % 2; };
template <class T>
concept HasSum = requires(T x) { x + x; };

static_assert(std::is_trivial_v<Half> && sizeof(Half) == 2 && alignof(BFloat16) == 2);
static_assert(std::is_same_v<decltype(Half{} + 1), Half> &&
              std::is_same_v<decltype(sin(Half{})), Half>);
static_assert(std::is_same_v<decltype(1.0f * Half{}), float> &&
              std::is_same_v<decltype(Half{} - BFloat16{}), float>);
static_assert(!HasRemainder<Half> && !HasSum<Float8E4M3> && !HasSum<Var<Float8E4M3>>);

using HalfLimits = std::numeric_limits<Half>;
static_assert(HalfLimits::max() == 65504 && HalfLimits::min() == 0x1p-14 &&
              HalfLimits::epsilon() == 0x1p-10);
static_assert(HalfLimits::denorm_min() == 0x1p-24 && HalfLimits::max_digits10 == 5 &&
              HalfLimits::min_exponent == -13);
static_assert(std::numeric_limits<BFloat16>::max() == 0x1.fep127 &&
              std::numeric_limits<BFloat16>::max_exponent10 == 38);

template <class T>
unsigned bits_of(T value) {
  return std::bit_cast<std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>>(value);
}

/// Every value of `T`, the ties between them, and the doubles next to those ties.
template <class T>
vector<double> rounding_cases() {
  vector<double> cases{1e300, -1e-300, 65519.99, 65520, 464, 61440};
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    const double value = std::bit_cast<T>(static_cast<std::uint16_t>(bits));
    const double tie = (value + std::bit_cast<T>(static_cast<std::uint16_t>(bits + 1))) / 2;
    cases.insert(cases.end(), {value, tie, nextafter(tie, 0.0), nextafter(tie, 2 * tie)});
  }
  std::erase_if(cases, [](double value) { return isnan(value); });
  return cases;
}

/// Checks `convert` of each case, on the host and in a kernel, against the bits from `reference`.
template <class From, class Convert, class Reference>
void check_conversion(const vector<double>& cases, Convert convert, Reference reference) {
  const vector<From> values(cases.begin(), cases.end());
  auto out = zeros<decltype(convert(From{}))>(values.size());
  const auto k = kernel([&](auto from, auto to) {
    for (auto i : grid_stride(from.size())) to[i] = convert(from[i]);
  });
  const auto in = to_device(values);
  k({8, 128}, in, out);
  const auto got = to_host(out);
  vector<double> wrong;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const unsigned wanted = reference(values[i]);
    if (bits_of(got[i]) != wanted || bits_of(convert(values[i])) != wanted)
      wrong.push_back(values[i]);
  }
  CHECK(wrong == vector<double>{});
}

}  // namespace

TEST_CASE_TEMPLATE("conversions round once, to nearest", From, float, double) {
  const auto halves = rounding_cases<Half>(), wide = rounding_cases<BFloat16>();
  check_conversion<From>(
      halves, [](const auto& x) { return cast<Half>(x); },
      [](double x) { return __half_raw(__double2half(x)).x; });
  check_conversion<From>(
      wide, [](const auto& x) { return cast<BFloat16>(x); },
      [](double x) { return __nv_bfloat16_raw(__double2bfloat16(x)).x; });
  check_conversion<From>(
      halves, [](const auto& x) { return cast<Float8E4M3>(x); },
      [](double x) { return __nv_fp8_e4m3(x).__x; });
  check_conversion<From>(
      wide, [](const auto& x) { return cast<Float8E5M2>(x); },
      [](double x) { return __nv_fp8_e5m2(x).__x; });
#ifdef HAS_E8M0
  check_conversion<From>(
      wide, [](const auto& x) { return cast<Float8E8M0>(x); },
      [](double x) { return __nv_fp8_e8m0(x).__x; });
#endif
}

TEST_CASE("a conversion to 8 bits can overflow, and round towards zero") {
  const auto cases = rounding_cases<BFloat16>();
  check_conversion<float>(
      cases, [](const auto& x) { return cast_fp8<Float8E4M3>(x, {.saturate = false}); },
      [](double x) { return __nv_cvt_double_to_fp8(x, __NV_NOSAT, __NV_E4M3); });
  check_conversion<float>(
      cases, [](const auto& x) { return cast_fp8<Float8E5M2>(x, {.saturate = false}); },
      [](double x) { return __nv_cvt_double_to_fp8(x, __NV_NOSAT, __NV_E5M2); });
#ifdef HAS_E8M0
  check_conversion<float>(
      cases,
      [](const auto& x) { return cast_fp8<Float8E8M0>(x, {.saturate = false, .round_up = false}); },
      [](float x) { return __nv_cvt_float_to_e8m0(x, __NV_NOSAT, cudaRoundZero); });
#endif
}

TEST_CASE("every 8-bit float converts to its value") {
  vector<std::uint8_t> digits;
  for (std::uint8_t digit = 0; digit < 16; ++digit) digits.push_back(digit);
  // clang-format off
  check_against_host(digits, [](const auto& x, const auto& y, auto emit) {
    const auto code = cast<std::uint8_t>(16 * x + y);
    const auto e4m3 = kiln::bit_cast<Float8E4M3>(code);
    EXACT(cast<float>(e4m3)); EXACT(cast<std::int8_t>(e4m3)); EXACT(cast<BFloat16>(e4m3));
    EXACT(cast<Half>(kiln::bit_cast<Float8E5M2>(code))); EXACT(cast<float>(kiln::bit_cast<Float8E8M0>(code)));
    EXACT(cast<float>(cast<Float8E5M2>(e4m3))); EXACT(cast<int>(cast<Float8E4M3>(code * 3)));
    EXACT(cast<float>(cast<Float8E4M3>(cast<Half>(e4m3)))); EXACT(cast<float>(select(x < y, e4m3, Float8E4M3(1.5))));
  });
  // clang-format on
  for (unsigned bits = 0; bits < 256; ++bits) {
    const auto is_same = [&](auto ours, auto theirs) {
      theirs.__x = static_cast<std::uint8_t>(bits);
      return ulps_between<float>(cast<float>(std::bit_cast<decltype(ours)>(theirs.__x)),
                                 static_cast<float>(theirs)) == 0;
    };
    CHECK((is_same(Float8E4M3{}, __nv_fp8_e4m3{}) && is_same(Float8E5M2{}, __nv_fp8_e5m2{})));
#ifdef HAS_E8M0
    CHECK(is_same(Float8E8M0{}, __nv_fp8_e8m0{}));
#endif
  }
}

TEST_CASE_TEMPLATE("16-bit floats compute in a kernel as on the host", T, Half, BFloat16) {
  // clang-format off
  check_against_host(edge_values<T>(), [](const auto& x, const auto& y, auto emit) {
    EXACT(x + y); EXACT(x - y); EXACT(x * y); EXACT(x / y); EXACT(-x); EXACT(+x); EXACT(x * y + x);
    EXACT(x < y); EXACT(x <= y); EXACT(x == y); EXACT(x != y); EXACT(x > 1); EXACT(0.1f >= x); EXACT(!x); EXACT(x && y);
    EXACT(x + 2049); EXACT(3 / x); EXACT(x + 0.1f); EXACT(0.1 + x); EXACT(cast<Half>(x) + cast<BFloat16>(y));
    EXACT(cast<std::int8_t>(x)); EXACT(cast<int>(x)); EXACT(cast<std::uint64_t>(x)); EXACT(cast<bool>(x));
    EXACT(min(x, y)); EXACT(max(x, 1)); EXACT(minimum(x, y)); EXACT(clamp(x, 0, y)); EXACT(saturate(x + y));
    EXACT(abs(x)); EXACT(fma(x, y, x)); EXACT(nextafter(x, y)); EXACT(floor(x)); EXACT(sqrt(x)); EXACT(floor_mod(x, y));
    EXACT(isnan(x)); EXACT(isinf(x)); EXACT(isnormal(x)); EXACT(modf(x).first); EXACT(select(x < y, x, 7));
    EXACT(add_ru(x, y)); EXACT(mul_rz(x, y)); EXACT(fma_rn(x, y, y)); EXACT(cast_rd<short>(x));
    WITHIN(1, sin(x)); WITHIN(1, exp10(x)); WITHIN(1, log2(x)); WITHIN(1, tanh(x)); WITHIN(1, rsqrt(x));
    auto sum = x;
    sum += y; sum *= 1.5f; ++sum;
    EXACT(sum);
  });
  // clang-format on
}

TEST_CASE("a sum, a fused product and a large integer each round once") {
  CHECK(Half(2048) + 1 == 2048);
  CHECK(Half(2048) + 3 == 2052);
  CHECK(fma(BFloat16(7), BFloat16(37), BFloat16(-0x1p-100)) == 258);
  CHECK(BFloat16((1LL << 62) + (1LL << 54) + 1) == 0x1.02p62);
  CHECK(Ints{cast<int>(HalfLimits::infinity()), cast<int>(HalfLimits::quiet_NaN()),
             cast<int>(Half(-12.3))} == Ints{INT32_MAX, 0, -12});
}

TEST_CASE_TEMPLATE("an integer operand is not rounded to 16 bits first", Pair, std::pair<Half, int>,
                   std::pair<BFloat16, unsigned>, std::pair<BFloat16, std::int64_t>) {
  using T = typename Pair::first_type;
  using N = typename Pair::second_type;
  using random_programs::Op;
  using random_programs::Type;
  vector<T> floats = edge_values<T>();
  vector<N> integers = edge_values<N>();
  std::mt19937_64 engine;
  while (integers.size() < 128) {
    // Those near a tie of `T` decide how a result rounds.
    const auto tie = (engine() >> (63 - std::numeric_limits<T>::digits) | 1) << engine() % 56;
    const auto near = (engine() % 2 == 0 ? tie : 0 - tie) + engine() % 3 - 1;
    integers.push_back(static_cast<N>(near));
    floats.push_back(engine() % 2 == 0 ? T(integers.back()) : ldexp(T(1), int(engine() % 40) - 20));
  }
  const auto compute = [](const auto& x, const auto& n, auto put) {
    put(x + n, x - n, x * n, x / n, n + x, n - x, n * x, n / x);
    put(x < n, x <= n, x == n, n < x, n >= x, n != x);
  };
  constexpr std::size_t columns = 14;
  constexpr Op operations[columns] = {Op::add,           Op::subtract,   Op::multiply, Op::divide,
                                      Op::add,           Op::subtract,   Op::multiply, Op::divide,
                                      Op::less,          Op::less_equal, Op::equal,    Op::less,
                                      Op::greater_equal, Op::not_equal};
  auto results = zeros<T>(floats.size(), integers.size(), columns);
  kernel([&](Span<const T> x, Span<const N> n, Span<T, 3> out) {
    int column = 0;
    compute(x[block_idx().x], n[thread_idx().x], [&](const auto&... values) {
      ((out(block_idx().x, thread_idx().x, column++) = values), ...);
    });
  })({floats.size(), integers.size()}, to_device(floats), to_device(integers), results);

  const vector<T> got = to_host(results);
  vector<double> wrong;
  std::size_t at = 0;
  for (const T x : floats) {
    for (const N n : integers) {
      const auto check = [&](T on_host) {
        const std::size_t column = at % columns;
        random_programs::Number a{std::is_same_v<T, Half> ? Type::f16 : Type::bf16, x};
        random_programs::Number b{Type::i64, static_cast<long double>(n)};
        if (column / 4 == 1 || column > 10) std::swap(a, b);
        const auto wanted =
            static_cast<double>(random_programs::compute(operations[column], a, b)->value);
        if (ulps_between<T>(on_host, wanted) + ulps_between<T>(got[at], wanted) != 0)
          wrong.insert(wrong.end(), {x, static_cast<double>(n), static_cast<double>(column)});
        ++at;
      };
      compute(x, n, [&](auto... values) { (check(values), ...); });
    }
  }
  CHECK(wrong == vector<double>{});
}

TEST_CASE("updates and named roundings take an integer as it is") {
  const auto compute = [](auto small, auto n, auto put) {
    auto scaled = small;
    scaled *= n;
    put(small * 65536, scaled, mul_rn(small, n), fma_rn(small, n, -655));
    put(add_ru(small, n / 32), add_rn(small, 2049), add_rd(small, 2), ldexp(small, n / 4096));
    auto total = n;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wfloat-conversion"
    total += scaled;
#pragma GCC diagnostic pop
    put(total, floor_mod(scaled, n), floor_div(-scaled, n), floor_div(scaled * 64, n - 1));
  };
  const vector<float> wanted{655.5f,       655.5f, 655.5f, 0.5f,   2050, 2050,
                             2.009765625f, 655.5f, 66191,  655.5f, -1,   0};
  vector<float> on_host;
  compute(Half(0.01f), 65536,
          [&](auto... values) { (on_host.push_back(static_cast<float>(values)), ...); });
  CHECK(on_host == wanted);
  CHECK(run(vector<float>(wanted.size(), 0.01f), [&](Span<float> a) {
          int next = 0;
          compute(Var<Half>(a[0]), Var<int>(a.size() / 12 * 65536),
                  [&](const auto&... values) { ((a[next++] = values), ...); });
        }) == wanted);
}

TEST_CASE("an integer that a 16-bit float holds costs nothing") {
  const auto k = kernel([](Span<Half> h, Span<BFloat16> b, Var<std::int8_t> n) {
    h[0] = select(h[1] > 3, h[0] * 2 + 4096, h[0] - n);
    b[0] = 65536 * b[0] + n;
  });
  const std::string ptx = k.compile(Arch{90}).ptx();
  check_contains(ptx, {"mul.rn.f16", "add.rn.f16", "sub.rn.f16", "mul.rn.bf16"});
  CHECK(!contains(ptx, "f64"));
}

TEST_CASE_TEMPLATE("infinities and NaN are constants like any other", T, Half, float, double) {
  const auto got = run<T>({1, 2, 3, 4}, [](auto a) {
    a[0] = select(a[0] < 2, INFINITY, a[0]);
    a[1] = select(a[1] < 2, INFINITY, a[1]);
    a[2] = -std::numeric_limits<T>::infinity();
    a[3] = std::numeric_limits<Var<T>>::quiet_NaN();
  });
  CHECK((got[0] == INFINITY && got[1] == 2 && got[2] == -INFINITY && isnan(got[3])));
}

TEST_CASE("halves add up exactly in a float") {
  CHECK(run(vector<Half>(4096, 1), [](auto a) {
          Var<float> sum = 0;
          for (auto i : range(a.size())) sum += a[i];
          a[0] = sum;
        })[0] == 4096);
}

TEST_CASE("a half is an argument, and a debug build checks it as a divisor") {
  auto out = to_device({Half(3)});
  const auto divide = kernel([](Span<Half> a, Var<Half> by) { a[0] /= by; }, {.debug = true});
  divide({1, 1}, out, 2.0);
  CHECK(to_host(out)[0] == 1.5);
  check_throws<DivisionError>([&] { divide({1, 1}, out, Half(0)); }, {"division by zero"});
}

TEST_CASE("narrow floats compile for every architecture, with no headers") {
  const auto k = kernel([](Span<Half> h, Span<BFloat16> b, Span<Float8E4M3> e) {
    h[0] = max(fma(h[0], h[1], h[2]) * h[3] - 1, cast<Half>(e[0]));
    b[0] = min(fma(b[0], b[1], b[2]) * b[3] + h.size(), b[4]);
    e[0] = cast<Float8E4M3>(b[0]);
  });
  check_contains(k.compile(Arch{75}).ptx(), {"fma.rn.f16", "mul.rn.f16"});
  check_contains(k.compile(Arch{80}).ptx(), {"fma.rn.bf16", "max.f16"});
  check_contains(k.compile(Arch{90}).ptx(), {"mul.rn.bf16", "cvt.rn.satfinite.e4m3x2"});
  CHECK(!contains(k.compile(Arch{90}).source(), "#include"));
}
