// solve, inverse and determinant, where they must pivot and where the numbers are extreme.
#include <limits>

#include "linalg/samples.hpp"

using namespace kiln;
using namespace testing;

namespace {

using F2 = Vec<float, 2>;
using M2 = Mat<float, 2, 2>;
using M4 = Mat<float, 4, 4>;

/// Well-conditioned matrices, whose large entries are anywhere, and whose others may be zero.
template <class T, int N>
std::vector<Mat<T, N, N>> shuffled_matrices() {
  using Limits = std::numeric_limits<T>;
  std::mt19937 random(18);
  std::vector<Mat<T, N, N>> all;
  for (const T scale : {T{1}, 8 * Limits::min(), Limits::max() / 64}) {
    for (const T rest : {T{0}, Limits::epsilon(), T{0.2f}}) {
      for (int round = 0; round < 50; ++round) {
        auto m = scale * (Mat<T, N, N>::identity() + rest * random_matrix<T, N, N>(random));
        std::shuffle(m.rows, m.rows + N, random);
        all.push_back(m);
      }
    }
  }
  return all;
}

template <class T, int N>
void check_inverse() {
  const auto inputs = shuffled_matrices<T, N>();
  const auto inverses = on_both_sides([](auto m) { return inverse(m); }, inputs);
  for (std::size_t k = 0; k < inverses.size(); ++k) {
    CAPTURE(k);
    const auto& m = inputs[k % inputs.size()];
    const long double error = largest(N, N, [&](int i, int j) {
      return total(N, [&](int l) { return 1.0L * m(i, l) * inverses[k](l, j); }) - (i == j ? 1 : 0);
    });
    REQUIRE(error <= 8 * std::numeric_limits<T>::epsilon());
  }
}

}  // namespace

TEST_CASE("inverse pivots, at any scale") {
  check_inverse<float, 1>();
  check_inverse<float, 3>();
  check_inverse<double, 4>();
  check_inverse<double, 5>();  // Its rows are too long to have named lanes.
}

TEST_CASE("solve finds the vector that a matrix was multiplied by") {
  constexpr Vec<float, 4> x{1, -2, 3, 0.5f};
  for (const auto& found :
       on_both_sides([=](auto m) { return solve(m, m * x); }, shuffled_matrices<float, 4>()))
    REQUIRE(length(found - x) < 4e-6f);
}

TEST_CASE("solve does not depend on the units of an equation") {
  const auto solver = [](auto m, auto v) { return solve(m, v); };
  constexpr float huge = 0x1p127f, tiny = 0x1p-148f;
  check_gives(F2{1, 1}, solver, M2{2, 0x1p60f, 1, 1}, F2{0x1p60f, 2});
  check_gives(F2{0, 1}, solver, M2{huge, huge, -huge, huge}, F2{huge, huge});
  check_gives(F2{2, -1}, solver, M2{3 * tiny, tiny, 4 * tiny, 3 * tiny}, F2{5 * tiny, 5 * tiny});
}

TEST_CASE("solve takes a matrix of right sides, and a host matrix beside a kernel value") {
  check_gives(M2{3, 4, 0.5f, 1}, [](auto b) { return solve(M2{0, 2, 1, 0}, b); }, M2{1, 2, 3, 4});
}

TEST_CASE("a singular matrix has no finite inverse") {
  for (const M2& m :
       on_both_sides([](auto m) { return inverse(m); }, std::vector<M2>{{}, {1, 2, 2, 4}}))
    CHECK_FALSE(any(isfinite(m[0])));
}

TEST_CASE("a large determinant has the sign of its exchanges, and is 0 at a lower rank") {
  const std::vector<M4> inputs{{{0, 2, 0, 0}, {3, 0, 0, 0}, {0, 0, 4, 1}, {0, 0, 2, 1}},
                               {{0, 1, 0, 0}, {0, 0, 1, 0}, {1, 0, 0, 0}, {0, 0, 0, 5}},
                               {{0, 1, 2, 3}, {0, 4, 5, 6}, {0, 7, 8, 9}, {0, 1, 1, 2}},
                               {}};
  CHECK(on_both_sides([](auto m) { return determinant(m); }, inputs) ==
        std::vector<float>{-12, 5, 0, 0, -12, 5, 0, 0});
}

TEST_CASE("pivoting keeps a matrix in registers") {
  const auto invert = kernel([](Span<M4> m) { m[global_id()] = inverse(m[global_id()]); });
  CHECK(invert.compile(Arch{90}).resources().local_bytes == 0);
}
