// Elements that a host index picks, such as `p[0]`, in the functions of <kiln/linalg.hpp>.
#include <kiln/algorithm.hpp>
#include <kiln/linalg.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

using F2 = Vec<float, 2>;
using M2 = Mat<float, 2, 2>;
using Floats = std::vector<float>;

Var<float> normalize(Var<F2> /*v*/) { return -1; }

namespace app {
Var<float> lerp(Var<float> /*a*/, Var<float> /*b*/, Var<float> /*t*/) { return -2; }
Var<float> blend(View<float> x, Var<Index> i) { return lerp(x[0], 1.0f, x[i]); }
}  // namespace app

TEST_CASE("captured numbers, vectors and matrices are operands in a lambda") {
  auto x = to_device({0.5f, 2.5f});
  auto p = to_device(std::vector<F2>{{3, 4}, {5, 8}});
  auto m = full(M2{2, 0, 0, 4}, 1);
  auto out = zeros<float>(8);
  parallel_for(1, [&](auto i) {
    out[0] = lerp(x[0], x[1], x[i]);
    out[1] = length(p[0]);
    out[2] = lerp(p[0], p[1], x[i]).y;
    out[3] = lerp(p[1], p[i], x[0]).x;
    out[4] = cross(p[0], p[1]);
    out[5] = determinant(m[0]);
    out[6] = solve(m[0], p[i]).y;
    out[7] = length(p[1] - p[0] * 1.0f - F2{2, 0});
  });
  CHECK(to_host(out) == Floats{1.5f, 5, 6, 4, 4, 8, 1, 4});
}

TEST_CASE("a user's function that converts a captured element wins") {
  auto p = zeros<F2>(1);
  auto out = zeros<float>(2);
  parallel_for(1, [&](auto i) { out[i] = normalize(p[0]) + app::blend(out.slice(1, 2), i); });
  CHECK(out[0].item() == -3);
}

TEST_CASE("on the host, an array of one vector still makes an expression") {
  auto points = to_device(std::vector<F2>{{3, 4}, {5, 8}});
  CHECK(eval(mean(points) * 2).item() == F2{8, 12});
  auto m = full(M2{2, 0, 0, 4}, 1);
  CHECK(eval(m[0] * 2).item()(1, 1) == 8);
}
