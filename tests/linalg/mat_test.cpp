// Mat: its layout, its constructors and its algebra.
#include "linalg/both_sides.hpp"

using namespace kiln;
using namespace testing;

using F2 = Vec<float, 2>;
using F3 = Vec<float, 3>;
using M2 = Mat<float, 2, 2>;
using M23 = Mat<float, 2, 3>;
using M32 = Mat<float, 3, 2>;

struct Cell {
  char tag;
  M2 strain;
};
KILN_STRUCT(Cell, tag, strain);

namespace {

constexpr M2 square{1, 2, 3, 4};
constexpr M23 wide{{1, 2, 3}, {4, 5, 6}};

}  // namespace

TEST_CASE("a matrix is row-major, with no gaps, and starts as zero") {
  CHECK(std::bit_cast<std::array<float, 6>>(wide) == std::array<float, 6>{1, 2, 3, 4, 5, 6});
  CHECK(std::bit_cast<std::array<float, 4>>(square) == std::array<float, 4>{1, 2, 3, 4});
  CHECK(std::bit_cast<std::array<float, 4>>(M2{}) == std::array<float, 4>{});
  static_assert(M2::identity() == M2{1, 0, 0, 1} && wide(1, 0) == 4);
}

TEST_CASE("a kernel builds a matrix from entries, from rows, or from another type") {
  const auto built = run(std::vector<M2>(5, square), [](Span<M2> m) {
    const auto x = m[0](1, 1);
    m[0] = {x, 1, 2.0f, x + 1};
    m[1] = {{1, x}, m[1][0]};
    m[2] = Var<M2>();
    m[3] = cast<M2>(cast<Mat<int, 2, 2>>(m[3] * 0.5f));
    m[4] = Var<M2>::identity();
  });
  CHECK(built == std::vector<M2>{{4, 1, 2, 5}, {1, 4, 1, 2}, {}, {0, 1, 1, 2}, {1, 0, 0, 1}});
}

TEST_CASE("a matrix is a field, and takes indices that are known only at run time") {
  const auto cells = run(std::vector<Cell>{{1, square}},
                         [](Span<Cell> c) { c[0].strain(c[0].tag, c[0].tag - 1) += 10; });
  CHECK(cells[0].strain == M2{1, 2, 13, 4});
}

TEST_CASE("products are those of algebra") {
  check_gives(M23{9, 12, 15, 19, 26, 33}, [](auto a, auto b) { return a * b; }, square, wide);
  check_gives(F2{-2, -2}, [](auto m, auto v) { return m * v; }, wide, F3{1, 0, -1});
  check_gives(F3{9, 12, 15}, [](auto v) { return v * wide; }, F2{1, 2});
  check_gives(F2{7, 10}, [](auto v, auto m) { return v *= m; }, F2{1, 2}, square);
  check_gives(F2{7, 10}, [](auto v) { return v *= square; }, F2{1, 2});
  check_gives(M2{7, 10, 15, 22}, [](auto m) { return m *= m; }, square);
  check_gives(
      M23{3, 4, 5, 6, 8, 10}, [](auto a, auto b) { return outer(a, b); }, F2{1, 2}, F3{3, 4, 5});
}

TEST_CASE("sums and multiples work entry by entry, and keep the type") {
  check_gives(
      M2{3.5f, 5, 7.5f, 11}, [](auto m, auto s) { return s * m + M2::identity() - -m / 2.0; },
      square, 2.0f);
}

TEST_CASE("transpose, trace and ==") {
  check_gives(M32{1, 4, 2, 5, 3, 6}, [](auto m) { return transpose(m); }, wide);
  check_gives(5.0f, [](auto m) { return trace(m); }, square);
  check_gives(true, [](auto m) { return m == square && m != M2{1, 2, 3, 5}; }, square);
}

TEST_CASE("small determinants of integers are exact") {
  check_gives(-2, [](auto m) { return determinant(m); }, Mat<int, 2, 2>{1, 2, 3, 4});
  check_gives(
      -3, [](auto m) { return determinant(m); }, Mat<int, 3, 3>{1, 2, 3, 4, 5, 6, 7, 8, 10});
}
