// glm's types as arguments, fields and elements, against glm's own arithmetic on the host.
#define GLM_FORCE_ALIGNED_GENTYPES
#define GLM_FORCE_INTRINSICS
#include <kiln/interop/glm.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

struct Vertex {
  glm::vec3 position;
  glm::u8vec2 uv;
  glm::quat turn;
};
KILN_STRUCT(Vertex, position, uv, turn);

TEST_CASE("a matrix keeps its columns, and a Mat keeps its meaning") {
  const glm::mat3x2 m(1, 2, 3, 4, 5, 6);
  const glm::vec3 v(1, -2, 4);
  auto products = zeros<glm::vec2>(1);
  auto flipped = zeros<glm::mat2x3>(1);
  kernel([&](Span<glm::vec2> p, Span<glm::mat2x3> t, Var<glm::mat3x2> a) {
    const Var<Mat<float, 2, 3>> wide = a;
    Var<Vec<float, 3>> column;
    column = v;
    p[0] = wide * column;
    t[0] = transpose(wide);
    t[0][1].z += a[2][0];
  })({1, 1}, products, flipped, m);
  glm::mat2x3 expected = glm::transpose(m);
  expected[1].z += m[2][0];
  CHECK(products[0].item() == m * v);
  CHECK(flipped[0].item() == expected);
}

TEST_CASE("fields have glm's names, and convert to and from a Vec") {
  const glm::quat turn(4, 1, 2, 3);
  const auto after = run(std::vector<Vertex>(2, {{1, 2, 3}, {4, 5}, turn}), [&](Span<Vertex> v) {
    const Var<Vec<float, 3>> position = v[0].position;
    v[0].position = position * v[0].turn.w;
    v[0].uv.y += 1;
    v[0].turn = Var<Vec<float, 4>>(v[0].turn) * Vec<float, 4>{-1, -1, -1, 1};
    v[1] = {glm::vec3(7, 8, 9), {}, turn * 2.0f};
  });
  CHECK(after[0].position == glm::vec3(4, 8, 12));
  CHECK(after[0].uv == glm::u8vec2(4, 6));
  CHECK(after[0].turn == glm::conjugate(turn));
  CHECK(after[1].position == glm::vec3(7, 8, 9));
  CHECK(after[1].turn == glm::quat(8, 2, 4, 6));
}

template <class G>
concept TakesFourInBraces = requires { Var<G>({1.0f, 0.0f, 0.0f, 0.0f}); };

TEST_CASE("braces keep glm's order, and a host Vec converts") {
  const auto after = run(std::vector<glm::quat>(2), [](Span<glm::quat> q) {
    q[0] = glm::quat{1, 2, 3, 4};
    q[1] = Vec<float, 4>{2, 3, 4, 1};
  });
  CHECK(after[0] == glm::quat(1, 2, 3, 4));
  CHECK(after[1] == after[0]);
  static_assert(!TakesFourInBraces<glm::quat> && !TakesFourInBraces<glm::mat2>);
}

TEST_CASE("aligned types keep their padding") {
  using Padded = glm::mat<3, 3, float, glm::aligned_highp>;
  static_assert(sizeof(Padded) == 48);
  const Padded m(1, 2, 3, 4, 5, 6, 7, 8, 9);
  using Native = Var<Mat<float, 3, 3>>;
  const auto after =
      run(std::vector<Padded>(2, m), [&](Span<Padded> a) { a[1] = Native(a[1]) * Native(m); });
  CHECK(glm::mat3(after[1]) == glm::mat3(m) * glm::mat3(m));
}

TEST_CASE("parallel_for reads and writes lanes by their names") {
  auto points = full(glm::vec3(1, 2, 3), 100);
  parallel_for(
      100, [](auto i, auto p, auto turn) { p[i].y += p[i].z * turn.w; }, points,
      glm::quat(4, 0, 0, 0));
  CHECK(points[99].item() == glm::vec3(1, 14, 3));
}
