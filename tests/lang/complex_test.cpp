// Complex numbers in a kernel are those of <complex>.
#include <sstream>

#include <kiln/algorithm.hpp>
#include <kiln/complex.hpp>

#include "support/numbers.hpp"
#include "support/programs.hpp"

using namespace kiln;
using namespace std;  // It must break no call.
using namespace testing;

using C = complex<float>;

namespace {

/// The complex number with these parts, on the side that they are on.
template <class X>
auto join(const X& x, const X& y) {
  using Z = complex<element_t<X>>;
  return conditional_t<is_arithmetic_v<X>, Z, Var<Z>>{x, y};
}

}  // namespace

// C leaves the sign of a part open when the other part, or a part of the operand, is not finite.
#define BOTH_PARTS(ulps, ...)                                                             \
  do {                                                                                    \
    const auto result = __VA_ARGS__;                                                      \
    const auto has_sign = !isnan(z) && !isnan(result) && !(isinf(x) && isinf(y));         \
    emit("real " #__VA_ARGS__, select(has_sign, real(result), fabs(real(result))), ulps); \
    emit("imag " #__VA_ARGS__, select(has_sign, imag(result), fabs(imag(result))), ulps); \
  } while (false)

TEST_CASE_TEMPLATE("each part of a function's result is close to the host's", T, float, double) {
  // clang-format off
  check_against_host(edge_values<T>(), [](const auto& x, const auto& y, auto emit) {
    const auto z = join(x, y);
    EXACT(z.real()); EXACT(imag(conj(z))); EXACT(real(proj(z))); EXACT(imag(-z));
    EXACT(isnan(z)); EXACT(isinf(z)); EXACT(isfinite(z)); EXACT(z == x); EXACT(z != conj(z));
    WITHIN(4, abs(z)); WITHIN(4, arg(z)); WITHIN(2, norm(z));
    BOTH_PARTS(4, sqrt(z)); BOTH_PARTS(8, exp(z)); BOTH_PARTS(8, log(z)); BOTH_PARTS(8, log10(z));
    BOTH_PARTS(8, sin(z)); BOTH_PARTS(8, cos(z)); BOTH_PARTS(16, tan(z));
    BOTH_PARTS(8, sinh(z)); BOTH_PARTS(8, cosh(z)); BOTH_PARTS(16, tanh(z));
    BOTH_PARTS(8, asin(z)); BOTH_PARTS(8, acos(z)); BOTH_PARTS(8, atan(z));
    BOTH_PARTS(8, asinh(z)); BOTH_PARTS(8, acosh(z)); BOTH_PARTS(8, atanh(z));
  }, true);
  // clang-format on
}

TEST_CASE_TEMPLATE("arithmetic and powers are close to the host's", T, float, double) {
  // clang-format off
  check_against_host<T>({-2.5, -1, 0.25, 0.75, 3}, [](const auto& x, const auto& y, auto emit) {
    const auto z = join(x, y);
    const auto w = z * complex<T>(0.5, -0.25) + T(1);
    const auto sum = [](const auto& value) { return real(value) + 3 * imag(value); };
    EXACT(sum(z + w)); EXACT(sum(z - w)); EXACT(sum(z * w)); EXACT(sum(x - z * y)); EXACT(sum(z - x));
    ROUGHLY(8, sum(z / w)); ROUGHLY(8, sum(x / z)); ROUGHLY(8, sum(z / y));
    ROUGHLY(64, sum(pow(z, w))); ROUGHLY(64, sum(pow(z, y))); ROUGHLY(64, sum(pow(T(2), z)));
    EXACT(sum(pow(z, 3))); ROUGHLY(8, sum(powi(z, -2))); ROUGHLY(16, sum(log(z, T(2))));
    const auto length = fabs(x);
    ROUGHLY(32, sum(polar(length, y))); EXACT(real(x)); EXACT(imag(x)); EXACT(norm(x));
  }, true);
  // clang-format on
}

TEST_CASE_TEMPLATE("no step leaves the range where the result is within it", T, float, double) {
  using Limits = numeric_limits<T>;
  using Exact = complex<long double>;
  const T top = Limits::max(), root = sqrt(top), least = Limits::denorm_min();
  vector<T> parts{0, 1, T(-0.3), top, top * T(-0.6), root * T(1.1), root * T(0.45)};
  parts.insert(parts.end(), {1 / root, Limits::min(), least, -3 * least});
  vector<complex<T>> values{{T(0.6), T(0.8)}, {log(top) * 2 + 3, least}};
  for (const T x : parts) {
    for (const T y : parts) values.emplace_back(x, y);
  }
  auto results = zeros<complex<T>>(values.size(), values.size(), 6);
  kernel([&](Span<const complex<T>> in, Span<complex<T>, 3> out) {
    const auto z = in[block_idx().x], w = in[thread_idx().x];
    const auto row = out[block_idx().x][thread_idx().x];
    row[0] = z / w, row[1] = real(z) / w, row[2] = sqrt(z);
    row[3] = log(z), row[4] = exp(z), row[5] = cosh(z);
  })({values.size(), values.size()}, to_device(values), results);

  const auto got = to_host(results);
  string wrong;
  size_t at = 0;
  for (const Exact z : values) {
    for (const Exact w : values) {
      const auto check = [&](Exact exact) {
        const complex<T> wanted(exact), found = got[at];
        const size_t column = at++ % 6;
        // The parts of a quotient may cancel, so they are measured by the larger.
        const double scale = column < 3 ? max(fabs(wanted.real()), fabs(wanted.imag())) : 0;
        const auto is_close = [&](T part, T of) {
          return !isfinite(of) || ulps_between<T>(part, of, scale) <= 8;
        };
        if (isinf(scale) || wrong.size() > 600) return;
        if (is_close(found.real(), wanted.real()) && is_close(found.imag(), wanted.imag())) return;
        ostringstream text;
        text << "\n column " << column << " of " << z << w << ": " << found << ", not " << wanted;
        wrong += text.str();
      };
      check(z / w), check(real(z) / w), check(sqrt(z));
      check(log(z)), check(exp(z)), check(cosh(z));
    }
  }
  CHECK_MESSAGE(wrong.empty(), wrong);
}

TEST_CASE("the functions of complex numbers take arrays") {
  const auto z = to_device(vector<C>{{3, 4}, {0, -2}});
  CHECK(to_host(real(conj(z) * z) + norm(eval(z)) + imag(polar(arg(z) * 0, abs(z)))) ==
        vector<float>{50, 8});
}

TEST_CASE("complex values convert, mix with other numbers, and update in place") {
  const auto got = run<C>({{1, 2}, {1e30f, 1e30f}, {}, {}, {}, {}, {}}, [](Span<C> a) {
    static_assert(is_same_v<element_t<decltype(a[0] * 2)>, C>);
    static_assert(is_same_v<element_t<decltype(a[0] * 2.0)>, complex<double>>);
    a[2] = 1.5f;
    a[2] += a[0] * 2;
    a[2] *= 2.0;
    a[3] = cast<C>(cast<complex<double>>(a[0]) + Half(1));
    a[3].imag(7);
    a[4] = select(a[0] == C(1, 2), C(0, 1), 2.0f);
    a[5] = {a[0].imag(), 3};
    a[6] = pow(a[6], a[6]);
    a[1] /= a[1];
    const auto tile = shared<C>(1);
    tile[0] = a[0];
    a[0] = 1 - tile[0];
  });
  CHECK(got == vector<C>{{0, -2}, {1, 0}, {7, 8}, {2, 7}, {0, 1}, {2, 3}, {1, 0}});
}

TEST_CASE("real and imag of an array are views of its parts") {
  auto z = to_device(vector<C>{{1, 2}, {3, 4}, {5, 6}, {7, 8}}, 2, 2);
  kernel([](Span<C, 2> m) {
    const Span<const C, 2> read_only = m.transpose();
    real(m)(0, 1) = imag(read_only)(0, 1) * 10;
    imag(m[1].slice(none, none, -1))[0] = -1;
  })({1, 1}, z);
  CHECK(to_host(real(z)) == vector<float>{1, 60, 5, 7});
  CHECK(to_host(imag(z.transpose())) == vector<float>{2, 6, 4, -1});
}

TEST_CASE("the parts of a view are refused once its array is gone") {
  auto z = zeros<C>(4);
  const View<C> stale = z;
  z = {};
  const auto reused = zeros<C>(4);
  check_throws<Error>([&] { to_host(real(stale)); }, {here(), "has been destroyed"});
}

TEST_CASE("complex numbers have no order") {
  check_contains(first_error("kernel([](Var<std::complex<float>> z) { z < z; });",
                             "#include <kiln/complex.hpp>"),
                 {"complex numbers have +, -, *, /, == and !=", "abs(z)"});
}

TEST_CASE("a function of real numbers says so") {
  check_contains(first_error("kernel([](Var<std::complex<float>> z) { z = erf(z); });",
                             "#include <kiln/complex.hpp>"),
                 {"erf is not defined for these types", "real(z)"});
}
