// Eigen's functions on kernel values, against the same functions on the host.
#include <Eigen/LU>

#include <kiln/interop/eigen.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;
using Eigen::Matrix3f, Eigen::Quaternionf, Eigen::Vector3f;

namespace {

template <class S>
Eigen::Matrix<S, 3, 1> formula(const Eigen::Matrix<S, 3, 3>& m, const Eigen::Matrix<S, 3, 1>& v) {
  const Eigen::Matrix<S, 3, 3> gram = m.transpose() * m + Eigen::Matrix<S, 3, 3>::Identity();
  Eigen::Matrix<S, 3, 1> result = gram.inverse() * v.cross(m.col(1)) * (m.determinant() + 1);
  result -= 0.5f * v.cwiseMax(m.diagonal()) / v.norm();
  result.template head<2>() += m.row(0).template tail<2>().transpose() * v.dot(v);
  return result + v.array().abs().sqrt().matrix() + Vector3f(1, 2, 3);
}

}  // namespace

TEST_CASE("matrices of kernel values compute what matrices of floats do") {
  const Matrix3f m{{1, 2, 0}, {-1, 3, 1}, {4, 0, 2}};
  const Vector3f v(0.5f, -2, 3);
  auto out = zeros<Vector3f>(1);
  kernel([](Span<Vector3f> to, Var<Matrix3f> a, Var<Vector3f> b) {
    to[0] = formula<Var<float>>(a, b);
  })({1, 1}, out, m, v);
  CHECK(out[0].item().isApprox(formula(m, v)));
}

TEST_CASE("quaternions of kernel values compose and rotate") {
  const Quaternionf q(Eigen::AngleAxisf(0.7f, Vector3f(1, 2, 2) / 3));
  const Quaternionf turn(Eigen::AngleAxisf(0.3f, Vector3f::UnitZ()));
  auto turns = to_device({q});
  auto points = to_device({Vector3f(1, -2, 3)});
  kernel([](Span<Quaternionf> r, Span<Vector3f> p, Var<Quaternionf> by) {
    using Traced = Eigen::Quaternion<Var<float>>;
    const Traced both = Traced(r[0]) * Traced(by).conjugate();
    p[0] = both * Eigen::Vector3<Var<float>>(p[0]) + both.toRotationMatrix().col(0) * by.w();
    r[0] = both;
  })({1, 1}, turns, points, turn);
  const Quaternionf both = q * turn.conjugate();
  CHECK(turns[0].item().isApprox(both));
  CHECK(points[0].item().isApprox(both * Vector3f(1, -2, 3) + both * Vector3f::UnitX() * turn.w()));
}

TEST_CASE("an Eigen matrix carries its value around a device loop") {
  auto out = zeros<Eigen::Vector2d>(1);
  kernel([](Span<Eigen::Vector2d> to, Var<int> steps) {
    Eigen::Matrix<Var<double>, 2, 1> pair(0.0, 1.0);
    const Eigen::Matrix2d fibonacci{{0, 1}, {1, 1}};
    for ([[maybe_unused]] auto step : range(steps)) pair = fibonacci * pair;
    to[0] = pair;
  })({1, 1}, out, 10);
  CHECK(out[0].item() == Eigen::Vector2d(55, 89));
}

TEST_CASE("a traced copy keeps the order of storage, and omitted items are zeros") {
  using Rows = Eigen::Matrix<float, 2, 3, Eigen::RowMajor>;
  auto out = zeros<Vector3f>(2);
  kernel([](Span<Vector3f> to, Var<Rows> m) {
    const Var<std::array<Vector3f, 3>> items{to[0]};
    to[0] = Vector3f(1, 2, 3) * (Eigen::Matrix<Var<float>, 2, 3, Eigen::RowMajor>(m)(1) + 1);
    to[1] = items[2];
  })({1, 1}, out, Rows{{1, 2, 3}, {4, 5, 6}});
  CHECK(out[0].item() == Vector3f(3, 6, 9));
  CHECK(out[1].item() == Vector3f::Zero());
}

TEST_CASE("braces give the coefficients in the order of Eigen's constructors") {
  CHECK(run<Vector3f>({{1, 2, 3}}, [](Span<Vector3f> v) {
          v[0] = Var<Vector3f>{v[0].z(), 5, v[0].x() + 1};
        })[0] == Vector3f(3, 5, 2));
  CHECK(run<Eigen::Vector2i>({{1, 2}}, [](Span<Eigen::Vector2i> v) { v[0] = {v[0].y(), 5}; })[0] ==
        Eigen::Vector2i(2, 5));
  CHECK(run<Quaternionf>({{1, 2, 3, 4}}, [](Span<Quaternionf> q) {
          q[0] = {q[0].z(), 5, 6, 7};
        })[0] == Quaternionf(4, 5, 6, 7));
}

TEST_CASE("products work at the sizes where Eigen would block them") {
  using Matrix = Eigen::Matrix<int, 9, 9>;
  const Matrix m = Eigen::Vector<int, 81>::LinSpaced(-40, 40).reshaped(9, 9);
  const Matrix found = run<Matrix>({m}, [&](Span<Matrix> x) {
    const Eigen::Matrix<Var<int>, 9, 9> a = x[0];
    x[0] = a * a.transpose() + (m * a.col(1)) * (a.row(2) * a);
  })[0];
  CHECK(found == m * m.transpose() + (m * m.col(1)) * (m.row(2) * m));
}

TEST_CASE("a segment of a vector is stored like any other expression") {
  CHECK(run<Vector3f>({{1, 2, 3}}, [](Span<Vector3f> v) {
          const Eigen::Vector4<Var<float>> longer(0.0f, v[0].z(), v[0].y(), v[0].x());
          v[0] = longer.tail<3>();
        })[0] == Vector3f(3, 2, 1));
}
