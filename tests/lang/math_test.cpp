// Math on floats gives in a kernel what it gives on the host.
#include <algorithm>
#include <cmath>

#include <kiln/backend/cuda/toolkit.hpp>
#include <kiln/math.hpp>

#include "support/numbers.hpp"
#include "support/programs.hpp"

using namespace kiln;
using namespace std;  // It must break no call.
using namespace testing;

namespace {

void check_close(double got, double wanted) {
  CHECK_MESSAGE(ulps_between<double>(got, wanted) <= 1, got, " is not ", wanted);
}

/// Leaves out what is too large or too small for a function to be accurate on a GPU.
template <class X>
auto moderate(const X& x) {
  return clamp(fabs(x), element_t<X>(0.125), element_t<X>(3));
}

}  // namespace

TEST_CASE_TEMPLATE("the functions of <cmath> match the host's", T, float, double) {
  // clang-format off
  check_against_host(edge_values<T>(), [](const auto& x, const auto& y, auto emit) {
    WITHIN(3, sin(x)); WITHIN(3, cos(x)); WITHIN(5, tan(x));
    WITHIN(3, asin(x)); WITHIN(3, acos(x)); WITHIN(3, atan(x)); WITHIN(4, atan2(x, y));
    WITHIN(4, sinh(x)); WITHIN(4, cosh(x)); WITHIN(4, tanh(x));
    WITHIN(5, asinh(x)); WITHIN(5, acosh(x)); WITHIN(5, atanh(x));
    WITHIN(3, exp(x)); WITHIN(3, exp2(x)); WITHIN(3, expm1(x)); WITHIN(5, pow(x, y));
    WITHIN(2, log(x)); WITHIN(2, log2(x)); WITHIN(3, log10(x)); WITHIN(2, log1p(x));
    WITHIN(4, cbrt(x)); WITHIN(4, hypot(x, y)); WITHIN(3, erf(x)); WITHIN(6, erfc(x));
    WITHIN(12, tgamma(x)); ROUGHLY(12, lgamma(x));
    EXACT(sqrt(x)); EXACT(fabs(x)); EXACT(abs(x)); EXACT(copysign(x, y)); EXACT(logb(x));
    EXACT(floor(x)); EXACT(ceil(x)); EXACT(trunc(x)); EXACT(round(x)); EXACT(rint(x)); EXACT(nearbyint(x));
    EXACT(fmod(x, y)); EXACT(remainder(x, y)); EXACT(fdim(x, y)); EXACT(nextafter(x, y));
    EXACT(fma(x, y, x)); EXACT(fabs(fmin(x, y))); EXACT(fabs(fmax(x, y)));
    EXACT(ldexp(x, 3)); EXACT(scalbn(x, -130)); EXACT(ilogb(moderate(x)));
    EXACT(lround(fmin(fabs(x), T(200)))); EXACT(llrint(fmin(fabs(x), T(200))));
    EXACT(isnan(x)); EXACT(isinf(x)); EXACT(isfinite(x)); EXACT(signbit(x)); EXACT(isnormal(x));
    EXACT(isless(x, y)); EXACT(isgreaterequal(x, y)); EXACT(islessgreater(x, y)); EXACT(isunordered(x, y));
    WITHIN(3, pow(x, 2)); WITHIN(3, sqrt(cast<int>(x)));
  });
  // clang-format on
}

TEST_CASE_TEMPLATE("the rest of libdevice matches the host", T, float, double) {
  // clang-format off
  check_against_host(edge_values<T>(), [](const auto& x, const auto& y, auto emit) {
    WITHIN(3, exp10(x)); WITHIN(3, rsqrt(x)); WITHIN(2, rcbrt(x)); WITHIN(3, rhypot(x, y));
    WITHIN(4, norm3d(x, y, x)); WITHIN(4, norm4d(x, y, x, y));
    WITHIN(3, rnorm3d(x, y, x)); WITHIN(3, rnorm4d(x, y, x, y));
    WITHIN(3, sinpi(x)); WITHIN(3, cospi(x));
    WITHIN(6, erfinv(x)); WITHIN(7, erfcinv(x)); WITHIN(5, erfcx(x));
    WITHIN(6, normcdf(x)); WITHIN(9, normcdfinv(x));
    WITHIN(7, cyl_bessel_i0(moderate(x))); WITHIN(7, cyl_bessel_i1(moderate(x)));
    const auto m = moderate(x);
    ROUGHLY(20, j0(m)); ROUGHLY(20, j1(m)); ROUGHLY(20, jn(3, m));
    ROUGHLY(20, y0(m)); ROUGHLY(20, y1(m)); ROUGHLY(20, yn(2, m));

    const auto [fraction, exponent] = frexp(x);
    EXACT(fraction); EXACT(select(isfinite(x), exponent, 0));
    EXACT(modf(x).first); EXACT(modf(x).second);
    EXACT(remquo(x, y).first); EXACT(select(isnan(m + y), 0, remquo(m, moderate(y)).second % 8));
    WITHIN(3, sincos(x).first); WITHIN(3, sincos(x).second);
    WITHIN(3, sincospi(x).first); WITHIN(3, sincospi(x).second);

    EXACT(min(x, y)); EXACT(max(x, y)); EXACT(minimum(x, y)); EXACT(maximum(x, y));
    EXACT(min(x, y, 1)); EXACT(max(x, y, 0.25, -x)); EXACT(clamp(x, -1, 2)); EXACT(clamp(x, y, y));
    EXACT(saturate(x)); EXACT(degrees(x)); EXACT(radians(x)); EXACT(powi(x, 5)); EXACT(powi(x, -2));
    EXACT(floor_div(x, y)); EXACT(floor_mod(x, y)); EXACT(round(x, 1)); EXACT(rint(x, -1));
  });
  // clang-format on
}

TEST_CASE_TEMPLATE("arithmetic that names its rounding matches the host", T, float, double) {
  check_against_host(edge_values<T>(), [](const auto& x, const auto& y, auto emit) {
  // clang-format off
#define CHECK_MODE(mode) \
    EXACT(add_##mode(x, y)); EXACT(sub_##mode(x, y)); EXACT(mul_##mode(x, y)); EXACT(div_##mode(x, y)); \
    EXACT(fma_##mode(x, y, x)); EXACT(rcp_##mode(x)); EXACT(sqrt_##mode(x)); \
    EXACT(cast_##mode<int>(x)); EXACT(cast_##mode<float>(x)); EXACT(cast_##mode<Half>(x)); \
    EXACT(cast_##mode<BFloat16>(x))
    CHECK_MODE(rn); CHECK_MODE(rz); CHECK_MODE(ru); CHECK_MODE(rd);
    EXACT(rsqrt_rn(cast<float>(x)));
    // clang-format on
  });
}

TEST_CASE("each rounding goes its way") {
  const float tiny = 0x1p-30f, above = nextafter(1.0f, 2.0f), below = nextafter(1.0f, 0.0f);
  CHECK(vector{add_rn(1.0f, tiny), add_ru(1.0f, tiny), add_rd(1.0f, -tiny), sub_rz(tiny, 1.0f)} ==
        vector{1.0f, above, below, -below});
  CHECK(div_ru(1.0, 3.0) == nextafter(div_rd(1.0, 3.0), 1.0));
  CHECK(sqrt_ru(2.0) == nextafter(sqrt_rz(2.0), 2.0));
  CHECK(fma_ru(tiny, tiny, 1.0f) == above);
  CHECK(mul_rz(1e30f, 1e30f) == numeric_limits<float>::max());
  CHECK(vector{cast_rn<int>(-2.5), cast_rz<int>(-2.7), cast_ru<int>(2.1), cast_rd<int>(-2.1)} ==
        Ints{-2, -2, 3, -3});
  CHECK(cast_ru<float>(16777217) == 16777218.0f);
  CHECK(cast_rd<double>(~0ULL) == 0x1p64 - 2048);
  CHECK(cast_rz<Half>(1e9) == 65504);
  CHECK(cast_ru<BFloat16>(257) == 258);
  CHECK(cast_rd<Half>(-1e-20f) == -numeric_limits<Half>::denorm_min());
  CHECK(fegetround() == FE_TONEAREST);
}

// The values are mpmath's, at 400 digits.
TEST_CASE("the functions that the C library lacks are within an ulp") {
  check_close(erfinv(1e-20), 8.86226925452758e-21);
  check_close(erfinv(0.3), 0.2724627147267543);
  check_close(erfinv(-0.75), -0.8134198475976185);
  check_close(erfinv(0.999999), 3.458910737275499);
  check_close(erfcinv(1e-300), 26.209469960516124);
  check_close(erfcinv(0.49), 0.4881220505159588);
  check_close(erfcinv(1.9), -1.1630871536766738);
  check_close(erfcx(-20.1), 5.758954262649785e+175);
  check_close(erfcx(0.5), 0.6156903441929259);
  check_close(erfcx(11.9), 0.04724523248408767);
  check_close(erfcx(12.1), 0.04646960733983501);
  check_close(erfcx(100000000.0), 5.641895835477562e-09);
  check_close(normcdf(-37.0), 5.725571222524577e-300);
  check_close(normcdf(1.0), 0.8413447460685429);
  check_close(normcdfinv(1e-10), -6.361340902404057);
  check_close(normcdfinv(0.975), 1.9599639845400538);
  check_close(sinpi(0.1), 0.30901699437494745);
  check_close(sinpi(1000000.75), 0.7071067811865476);
  check_close(cospi(0.4999), 0.00031415926019123195);
  check_close(cospi(-2.9), -0.9510565162951535);
  check_close(cyl_bessel_i0(0.5), 1.0634833707413236);
  check_close(cyl_bessel_i0(-700.0), 1.5295933476718737e+302);
  check_close(cyl_bessel_i1(-0.5), -0.2578943053908963);
  check_close(cyl_bessel_i1(30.0), 768532038938.957);
  check_close(rcbrt(5.0), 0.5848035476425733);
  CHECK(vector{erfinv(1.0), erfcinv(2.0), sinpi(3.0), cospi(1.5), erfcx(HUGE_VAL)} ==
        vector{HUGE_VAL, -HUGE_VAL, 0.0, 0.0, 0.0});
  CHECK(isnan(erfinv(1.5)));
  CHECK(vector{norm3d(2, 3, 6), rnorm4d(1, 1, 1, 1), rhypot(3, 4), rsqrt(4)} ==
        vector{7.0, 0.5, 0.2, 0.5});
}

TEST_CASE("host values get the answers of Python and NumPy") {
  CHECK(vector{floor_div(-7.0, 2), floor_mod(-7.0, 2), floor_div(1.0, 0.1), floor_mod(7.5, -2)} ==
        vector{-4.0, 1.0, 9.0, -0.5});
  CHECK(vector{rint(0.125, 2), round(0.125, 2), rint(1250.0, -2), round(1e300, 20),
               rint(5, -999)} == vector{0.12, 0.13, 1200.0, 1e300, 0.0});
  CHECK(vector{powi(2.0, -3), degrees(M_PI), radians(90), abs(-1.5), saturate(nan(""))} ==
        vector{0.125, 180.0, M_PI / 2, 1.5, 0.0});
  CHECK(frexp(12.0) == pair(0.75, 4));
  CHECK(modf(-2.25f) == pair(-0.25f, -2.0f));
  CHECK(remquo(7, 2) == pair(-1.0, 4));
}

TEST_CASE("calls that the standard library also takes are not ambiguous") {
  int exponent = 0;
  const int one = 1, two = 2;
  CHECK(frexp(12.0f, &exponent) == 0.75f);
  CHECK(vector{min(3, 1, 2), max(one, two, one), clamp(5, one, two), min(one, two, greater<>()),
               max({1, 3, 2}), ffs(8)} == Ints{1, 2, 2, 2, 3, 4});
  CHECK(vector{min(one, two, 0.5), hypot(2.0, 3.0, 6.0), exp10(2.0), j0(0.0)} ==
        vector{0.5, 7.0, 100.0, 1.0});
  CHECK(run({5, 1, 3}, [](Span<int> a) {
          const Span<const int> in = a;
          a[0] = 100 * clamp(in[0], in[1], in[2]) + 10 * min(in[0], in[1], in[2]) +
                 max(in[1], in[2], 4);
          a[1] = cast<int>(hypot(a[2], 2, 6.0f) + 0.5);
        }) == Ints{314, 7, 3});
}

TEST_CASE("max ignores a NaN on either side, and maximum keeps it") {
  const auto got = run<float>({NAN, 5, 3, NAN, 0, 0, 0, 0}, [](auto a) {
    for (int k = 0; k < 2; ++k) {
      a[4 + k] = max(a[k], a[2 + k]);
      a[6 + k] = isnan(maximum(a[k], a[2 + k])) && isnan(minimum(a[k], a[2 + k]));
    }
  });
  CHECK(vector(got.begin() + 4, got.end()) == vector<float>{3, 5, 1, 1});
}

TEST_CASE("math in an arm that is not chosen reads nothing") {
  const auto body = [](auto a) {
    const auto far = cast<int>(a[0]);
    a[0] = select(far < 1, minimum(a[far], 1) + floor_mod(a[far], 2) + round(a[far], 1), -1);
    a[0] += select(far < 1, clamp(a[far], 0, 1) + max(a[far], 1, 2) + add_rd(a[far], 1), -1);
  };
  CHECK(run<float>({1000}, body, {1, 1}, {.checks = true}) == vector{-2.0f});
}

TEST_CASE("a product and a sum round once, unless fma is off") {
  const auto body = [](auto a) {
    a[2] = mul_rn(a[3], a[3]) - a[1];
    a[0] = a[0] * a[0] - a[1];
  };
  const vector<float> values{1 + 0x1p-12f, 1 + 0x1p-11f, 1, 1 + 0x1p-12f};
  const auto fused = run(values, body);
  CHECK(fused[0] == 0x1p-24f);
  CHECK(fused[2] == 0);
  CHECK(run(values, body, {1, 1}, {.fma = false})[0] == 0);
}

TEST_CASE("the fast forms are close, and are the GPU's own instructions") {
  // clang-format off
  const auto compute = [](const auto& x, const auto& y, auto emit) {
    ROUGHLY(8, fast::sin(x)); ROUGHLY(8, fast::cos(x)); ROUGHLY(64, fast::tan(x));
    ROUGHLY(8, fast::sincos(x).first); ROUGHLY(8, fast::sincos(x).second); ROUGHLY(4096, fast::tanh(x));
    WITHIN(8, fast::exp(x)); WITHIN(4, fast::exp2(x)); WITHIN(16, fast::exp10(x)); WITHIN(16, fast::pow(x, y));
    ROUGHLY(4, fast::log(x)); ROUGHLY(4, fast::log2(x)); ROUGHLY(4, fast::log10(x));
    WITHIN(2, fast::sqrt(x)); WITHIN(3, fast::rsqrt(x)); WITHIN(2, fast::rcp(x)); WITHIN(3, fast::divide(x, y));
  };
  // clang-format on
  check_against_host<float>({0.1f, 0.5f, 1, 2.5f, 3}, compute);
  const auto k = kernel([](Span<float> a) { a[0] = fast::exp(a[0]) + fast::sin(a[1]); });
  check_contains(k.compile(Arch{75}).ptx(), {"ex2.approx", "sin.approx"});
}

TEST_CASE("fast_math makes the plain functions approximate") {
  // Early NVRTC 12 builds tanh from an approximate exponential.
  const char* tanh_instruction = detail::toolkit_major >= 13 ? "tanh.approx.f32" : ".approx";
  const auto body = [](Span<float> a) {
    a[0] = sin(a[1]) / a[2] + sqrt(a[3]) * log(a[4]) + tanh(a[5]);
  };
  check_contains(kernel(body, {.fast_math = true}).compile(Arch{90}).ptx(),
                 {"div.approx.ftz.f32", "sqrt.approx.ftz.f32", "sin.approx.ftz.f32",
                  "lg2.approx.ftz.f32", tanh_instruction, "fma.rn.ftz.f32"});
  check_contains(kernel(body).compile(Arch{90}).ptx(), {"div.rn.f32", "sqrt.rn.f32"});

  const auto divide = [](auto a) { a[0] = 1 / a[0]; };
  CHECK(run<float>({0}, divide, {1, 1}, {.debug = true, .fast_math = true})[0] == INFINITY);
  check_throws<DivisionError>([&] { run<float>({0}, divide, {1, 1}, {.debug = true}); },
                              {"floating-point division by zero"});
}

TEST_CASE("a fast form refuses to narrow a double") {
  check_contains(first_error("kernel([](Span<double> a) { a[0] = fast::exp(a[0]); });"),
                 {"float, Half, BFloat16 and integers", "cast<float>(x)"});
}

TEST_CASE("norm takes any number of values, and does not overflow") {
  const auto got = run<float>({3e30f, 4e30f, 12e30f, 0, 0}, [](auto a) {
    a[3] = norm(a.slice(0, 3)) / 1e30f;
    a[4] = rnorm(a.slice(0, 2)) * 1e30f;
  });
  CHECK(got[3] == doctest::Approx(13));
  CHECK(got[4] == doctest::Approx(0.2));
  CHECK(vector{norm(array{3, 4}), rnorm(vector{3.0, 4.0})} == vector{5.0, 0.2});
}

TEST_CASE("norm and rnorm reach the ends of the range") {
  const float least = numeric_limits<float>::denorm_min();
  vector<float> values(18, least);
  values[0] = values[1] = 0x1.8p127f;
  const auto got = run(values, [](auto a) {
    a[0] = rnorm(a.slice(0, 2));
    a[1] = norm(a.slice(2, none));
  });
  CHECK(ulps_between<float>(got[0], 1 / (0x1.8p127 * sqrt(2.0))) <= 2);
  CHECK(got[1] == 4 * least);
  CHECK(norm(vector(16, least)) == 4 * least);
  CHECK(rnorm(vector(4, Half(32768))) == 0x1p-16);
}

TEST_CASE("exponents and digits go by value, and reach subnormal results") {
  enum Steps : std::uint8_t { three = 3 };
  const auto compute = [](auto two, auto large, auto put) {
    put(powi(two, -1074), powi(cast<float>(two), -140), powi(two, large), powi(1 / two, large));
    put(powi(cast<int>(two) + 1, large), powi(two, three), ldexp(two, three));
    put(scalbn(cast<BFloat16>(two), large), ldexp(cast<Half>(two), cast<std::int64_t>(large)));
    put(round(two / 8, large), round(two * 0.617e-310, 311));
  };
  const vector<double> wanted{0x1p-1074, 0x1p-140, HUGE_VAL, 0,    1,       8,
                              16,        HUGE_VAL, 0,        0.25, 1.2e-310};
  const uint64_t large = uint64_t{1} << 63;
  vector<double> on_host;
  compute(2.0, large, [&](auto... values) { (on_host.push_back(values), ...); });
  CHECK(on_host == wanted);
  CHECK(run(vector(wanted.size(), 2.0), [&](Span<double> a) {
          int next = 0;
          compute(a[0], cast<uint64_t>(a[0]) * (large / 2),
                  [&](const auto&... values) { ((a[next++] = values), ...); });
        }) == wanted);
}
