// Eigen's fixed-size types as arguments, fields and elements.
#include <kiln/interop/eigen.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;
using Eigen::Vector3f, Eigen::Vector4f;

struct Body {
  char tag = 7;
  Vector4f color;
  Vector3f ends[2];
};
KILN_STRUCT(Body, tag, color, ends);

TEST_CASE("each order of storage keeps its own layout") {
  using ByColumns = Eigen::Matrix<float, 2, 3>;
  using ByRows = Eigen::Matrix<float, 2, 3, Eigen::RowMajor>;
  auto by_rows = zeros<ByRows>(1);
  auto by_columns = full(ByColumns{{1, 2, 3}, {4, 5, 6}}, 1);
  kernel([](Span<ByRows> r, Span<ByColumns> c, Var<int> one) {
    r[0] = Eigen::Matrix<Var<float>, 2, 3>(c[0]);
    r[0](one, 0) += 10;
    c[0](one, 0) += 20;
  })({1, 1}, by_rows, by_columns, 1);
  CHECK(to_host(as<float>(by_rows)) == std::vector<float>{1, 2, 3, 14, 5, 6});
  CHECK(to_host(as<float>(by_columns)) == std::vector<float>{1, 24, 2, 5, 3, 6});
}

TEST_CASE("a struct holds Eigen's types, aligned as on the host") {
  const Body given{1, {1, 2, 3, 4}, {{5, 6, 7}, {8, 9, 10}}};
  auto bodies = to_device(std::vector<Body>(4, given));
  kernel([&](Span<Body> b, Var<Body> argument) {
    b[0].ends[1] = Eigen::Vector4<Var<float>>(argument.color).head<3>() + given.ends[0];
    b[0].color.w() = b[0].ends[0].y();
    b[1] = {2, Vector4f::Ones(), argument.ends};
    b[2] = Var<Body>();
    b[3].color = select(argument.tag == 1, [&] { return b[1].color; }, given.color);
  })({1, 1}, bodies, given);
  const std::vector<Body> after = to_host(bodies);
  CHECK(after[0].ends[1] == Vector3f(6, 8, 10));
  CHECK(after[0].color == Vector4f(1, 2, 3, 6));
  CHECK(after[1].ends[1] == given.ends[1]);
  CHECK(after[2].tag == 7);
  CHECK(after[2].color == Vector4f::Zero());
  CHECK(after[3].color == Vector4f::Ones());
}

TEST_CASE("parallel_for takes arrays of Eigen's arrays") {
  auto x = full(Eigen::Array3f(1, 2, 3), 1000);
  using Traced = Eigen::Array<Var<float>, 3, 1>;
  parallel_for(
      x.size(), [](auto i, auto a, auto scale) { a[i] = Traced(a[i]) * Traced(scale); }, x,
      Eigen::Array3f(2, 3, 4));
  CHECK(x[999].item().matrix() == Vector3f(2, 6, 12));
}
