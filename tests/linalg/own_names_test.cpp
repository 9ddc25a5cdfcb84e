// A program's own functions keep their meaning beside those of <kiln/linalg.hpp>.
#include <kiln/algorithm.hpp>

#include "linalg/both_sides.hpp"

using namespace kiln;
using namespace testing;

using F2 = Vec<float, 2>;
using M2 = Mat<float, 2, 2>;

// Each is declared in another way, and gives a number that kiln's would not.
Var<float> dot(const Var<F2>& /*a*/, const Var<F2>& /*b*/) { return -1; }
float dot(F2 /*a*/, F2 /*b*/) { return -2; }
Var<float> max(Var<F2> /*a*/, Var<F2> /*b*/) { return -3; }
template <class T, int N>
Var<float> floor(const Var<Vec<T, N>>& /*v*/) {
  return -4;
}
template <class A, class B>
float cross(const A& /*a*/, const B& /*b*/) {
  return -5;
}
float length(auto&&... /*v*/) { return -6; }
float trace(const auto& /*m*/) { return -7; }
Var<float> operator<(const Var<F2>& /*a*/, const Var<F2>& /*b*/) { return -8; }
Var<float> atomic_add(Var<F2>& /*target*/, const Var<F2>& /*value*/) { return -9; }
template <class To, int N>
Var<float> cast(const Var<Vec<float, N>>& /*v*/) {
  return -10;
}
Var<float> operator*(const Var<M2>& /*a*/, const Var<M2>& /*b*/) { return -11; }

TEST_CASE("a user's function wins, however it takes its arguments") {
  const auto results = run(std::vector<float>(11), [](Span<float> out) {
    Var<F2> a{1, 2};
    const Var<F2> b{3, 4};
    Var<M2> m;
    int k = 0;
    for (const Var<float>& result : std::initializer_list<Var<float>>{
             dot(a, b), dot(F2{}, F2{}), max(a, b + 1), floor(a), cross(b, b), length(b), trace(m),
             a < b, atomic_add(a, b), cast<int>(a), m * m})
      out[k++] = result;
  });
  CHECK(results == std::vector<float>{-1, -2, -3, -4, -5, -6, -7, -8, -9, -10, -11});
}

TEST_CASE("kiln's own functions never call the user's") {
  check_gives(5.0f, [](auto v) { return kiln::length(v); }, F2{3, 4});
  check_gives(-2.0f, [](auto m) { return determinant(m); }, M2{1, 2, 3, 4});
}

TEST_CASE("the functions of arrays keep their meaning, and reach each lane") {
  const auto x = to_device({F2{1, 4}, F2{9, 16}});
  auto roots = empty<F2>(2);
  assign(roots, sqrt(x));
  CHECK(sum(roots).item() == F2{4, 6});
}
