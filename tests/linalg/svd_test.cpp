// The singular value decomposition, on the matrices that break simple ones.
#include <limits>

#include "linalg/samples.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// Each kind of matrix, at ordinary, tiny, subnormal and huge scales.
template <class T, int Rows, int Columns>
std::vector<Mat<T, Rows, Columns>> hard_matrices() {
  using M = Mat<T, Rows, Columns>;
  using Limits = std::numeric_limits<T>;
  std::mt19937 random(18);
  const auto any_matrix = [&] { return random_matrix<T, Rows, Columns>(random); };
  const auto rank_one = [&] {
    const auto column = random_matrix<T, Rows, 1>(random);
    return column * random_matrix<T, 1, Columns>(random);
  };
  std::vector<M> kinds{M{}};
  for (int round = 0; round < 200; ++round) {
    M signs = any_matrix(), graded = any_matrix(), repeated{};
    for (int i = 0; i < Rows; ++i) {
      signs[i] = rint(signs[i]);
      for (int j = 0; j < Columns; ++j)
        graded(i, j) = std::ldexp(graded(i, j), -static_cast<int>(random() % 100));
      repeated(i, (i + round) % Columns) = random() % 2 == 0 ? 1 : -1;
    }
    const T small = std::ldexp(T{1}, -round % 60);
    const M first = rank_one();
    kinds.insert(kinds.end(), {any_matrix(), first, first + small * rank_one(), signs, graded,
                               repeated, repeated + small * any_matrix()});
  }
  std::vector<M> all;
  for (const T scale : {T{1}, std::sqrt(Limits::min()), Limits::min(), 64 * Limits::denorm_min(),
                        std::sqrt(Limits::max()), Limits::max() / 8}) {
    for (const M& m : kinds) all.push_back(scale * m);
  }
  return all;
}

template <class T, int Rows, int Columns>
long double distance_from_orthogonal(const Mat<T, Rows, Columns>& q) {
  return largest(Columns, Columns, [&](int i, int j) {
    return total(Rows, [&](int k) { return 1.0L * q(k, i) * q(k, j); }) - (i == j ? 1 : 0);
  });
}

template <class T, int Rows, int Columns>
void check_svd() {
  constexpr int count = std::min(Rows, Columns);
  const auto inputs = hard_matrices<T, Rows, Columns>();
  auto us = empty<Mat<T, Rows, count>>(inputs.size());
  auto ss = empty<Vec<T, count>>(inputs.size());
  auto vs = empty<Mat<T, Columns, count>>(inputs.size());
  parallel_for(
      us.size(),
      [](auto i, auto u, auto s, auto v, auto m) {
        const auto parts = svd(m[i]);
        u[i] = parts.u, s[i] = parts.s, v[i] = parts.v;
      },
      us, ss, vs, to_device(inputs));

  const auto check = [](const auto& m, const auto& u, const auto& s, const auto& v) {
    constexpr long double tolerance = 24 * std::numeric_limits<T>::epsilon();
    REQUIRE(distance_from_orthogonal(u) <= tolerance);
    REQUIRE(distance_from_orthogonal(v) <= tolerance);
    REQUIRE(!std::signbit(s[count - 1]));
    for (int k = 1; k < count; ++k) REQUIRE(s[k - 1] >= s[k]);
    const long double error = largest(Rows, Columns, [&](int i, int j) {
      return total(count, [&](int k) { return 1.0L * u(i, k) * s[k] * v(j, k); }) - m(i, j);
    });
    REQUIRE(std::isfinite(s[0]));
    REQUIRE(error <= tolerance * s[0] + 2 * std::numeric_limits<T>::denorm_min());
    if constexpr (Rows == Columns) REQUIRE(determinant(v) > 0);
  };
  const auto u = to_host(us);
  const auto s = to_host(ss);
  const auto v = to_host(vs);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    CAPTURE(k);
    const auto on_host = svd(inputs[k]);
    check(inputs[k], on_host.u, on_host.s, on_host.v);
    check(inputs[k], u[k], s[k], v[k]);
  }
}

using M3 = Mat<float, 3, 3>;

}  // namespace

TEST_CASE("svd holds for singular, repeated, tiny, huge and zero matrices") {
  SUBCASE("3 x 3 floats") { check_svd<float, 3, 3>(); }
  SUBCASE("3 x 3 doubles") { check_svd<double, 3, 3>(); }
  SUBCASE("2 x 2") { check_svd<float, 2, 2>(); }
  SUBCASE("2 x 3") { check_svd<float, 2, 3>(); }
  SUBCASE("3 x 1") { check_svd<double, 3, 1>(); }
}

TEST_CASE("a reflection goes into u") {
  const auto [u, s, v] = svd(M3{0, 2, 0, 3, 0, 0, 0, 0, 1});
  CHECK(s == Vec<float, 3>{3, 2, 1});
  CHECK(determinant(u) == -1);
  CHECK(determinant(v) == 1);
}

TEST_CASE("a NaN or an infinity in any entry shows in the singular values") {
  for (const float bad : {NAN, INFINITY}) {
    for (int k = 0; k < 9; ++k) {
      M3 m = M3::identity();
      m(k / 3, k % 3) = bad;
      CHECK_FALSE(all(isfinite(svd(m).s)));
    }
  }
}

TEST_CASE("svd stays in registers, and its sweeps are a loop") {
  const auto compiled = kernel([](Span<M3> m) {
                          const auto [u, s, v] = svd(m[global_id()]);
                          m[global_id()] = s.z * u * transpose(v);
                        }).compile(Arch{90});
  CHECK(compiled.resources().local_bytes == 0);
  CHECK(compiled.resources().registers <= 48);
  CHECK(compiled.source().size() < 20000);
}
