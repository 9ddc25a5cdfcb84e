// Sums, products and transposes of matrices.
#pragma once

#include <kiln/linalg/mat.hpp>
#include <kiln/linalg/vectors.hpp>

namespace kiln {
namespace detail {
namespace linalg {

template <class A, class B>
concept MatOperands = AnyValue<A> && AnyValue<B> && (MatValue<A> || MatValue<B>);

template <class A, class B>
concept SameShape = row_count<A> == row_count<B> && column_count<A> == column_count<B>;

/// The matrix of `function` of each row.
template <class M, class F>
constexpr auto map_rows(const M& matrix, F function) {
  const auto m = read(matrix);
  return mat_from_rows<row_count<M>>([&](int i) { return function(m[i], i); });
}

template <class A, class B, class F>
constexpr auto combine_rows(const A& a, const B& right, F function) {
  static_assert(SameShape<A, B>,
                "kiln: + and - need two matrices of one shape. To add s to the diagonal, add "
                "s * Mat<T, N, N>::identity()");
  if constexpr (SameShape<A, B>) {
    const auto b = read(right);
    return map_rows(a, [&](const auto& row, int i) { return function(row, b[i]); });
  } else {
    return read(a);
  }
}

template <class M>
constexpr auto transpose(const M& matrix) {
  const auto m = read(matrix);
  return mat_from<column_count<M>, row_count<M>>([&](int i, int j) -> auto& { return m(j, i); });
}

template <class M>
constexpr auto trace(const M& matrix) {
  static_assert(row_count<M> == column_count<M>, "kiln: trace needs a square Mat<T, N, N>");
  const auto m = read(matrix);
  return read(sum_of<row_count<M>>([&](int k) -> auto& { return m(k, k); }));
}

template <class A, class B>
constexpr auto outer(const A& left, const B& right) {
  static_assert(VecValue<A> && VecValue<B>,
                "kiln: outer needs two vectors. To scale a vector, use *");
  const auto a = read(left);
  const auto b = read(right);
  return mat_from<lane_count<A>, lane_count<B>>(
      [&](int i, int j) { return multiply_lane{}(lane_at(a, i), lane_at(b, j)); });
}

/// A vector is a row on the left, and a column on the right.
template <class A, class B>
constexpr auto product(const A& left, const B& right) {
  constexpr int inner = MatValue<A> ? column_count<A> : lane_count<A>;
  static_assert(
      inner == (MatValue<B> ? row_count<B> : lane_count<B>),
      "kiln: in a * b, a needs as many columns as b has rows. Swap them, or transpose one");
  const auto a = read(left);
  const auto b = read(right);
  const auto sum_of_products = [](const auto& x, auto y) {
    return sum_of<inner>([&](int k) { return multiply_lane{}(x[k], y(k)); });
  };
  if constexpr (VecValue<B>) {
    return vec_from<row_count<A>>(
        [&](int i) { return sum_of_products(a[i], [&](int k) -> auto& { return b[k]; }); });
  } else {
    const auto times_b = [&](const auto& row, int /*number*/) {
      return vec_from<column_count<B>>(
          [&](int j) { return sum_of_products(row, [&](int k) -> auto& { return b(k, j); }); });
    };
    if constexpr (VecValue<A>) {
      return times_b(a, 0);
    } else {
      return map_rows(a, times_b);
    }
  }
}

}  // namespace linalg

template <class A, class B>
  requires linalg::MatOperands<A, B>
constexpr auto operator+(const A& a, const B& b) {
  return linalg::combine_rows(a, b, [](const auto& x, const auto& y) { return x + y; });
}

template <class A, class B>
  requires linalg::MatOperands<A, B>
constexpr auto operator-(const A& a, const B& b) {
  return linalg::combine_rows(a, b, [](const auto& x, const auto& y) { return x - y; });
}

template <linalg::MatValue M>
constexpr auto operator-(const M& m) {
  return linalg::map_rows(m, [](const auto& row, int) { return -row; });
}

template <class A, class B>
  requires linalg::MatOperands<A, B>
constexpr auto operator*(const A& a, const B& b) {
  if constexpr (NumberValue<A>) {
    return b * a;
  } else if constexpr (NumberValue<B>) {
    return linalg::map_rows(a, [s = linalg::read(b)](const auto& row, int) { return row * s; });
  } else {
    return linalg::product(a, b);
  }
}

template <class A, class B>
  requires linalg::MatOperands<A, B>
constexpr auto operator/(const A& a, const B& b) {
  static_assert(NumberValue<B>,
                "kiln: a matrix divides only by a number. Use solve(m, v) or inverse(m)");
  if constexpr (NumberValue<B>) {
    return linalg::map_rows(a, [s = linalg::read(b)](const auto& row, int) { return row / s; });
  } else {
    return linalg::read(a);
  }
}

#define KILN_DEFINE_UPDATE(symbol)                      \
  template <class A, class B>                           \
    requires linalg::MatOperands<A, B>                  \
  constexpr A& operator symbol##=(A & a, const B & b) { \
    return a = a symbol b;                              \
  }
KILN_DEFINE_UPDATE(+)
KILN_DEFINE_UPDATE(-)
KILN_DEFINE_UPDATE(*)
KILN_DEFINE_UPDATE(/)
#undef KILN_DEFINE_UPDATE

/// Whether all entries are equal.
template <linalg::MatValue A, linalg::MatValue B>
  requires std::is_same_v<element_t<A>, element_t<B>>
constexpr auto operator==(const A& a, const B& b) {
  return linalg::all(linalg::vec_from<linalg::row_count<A>>([&](int i) { return a[i] == b[i]; }));
}

template <linalg::MatValue A, linalg::MatValue B>
  requires std::is_same_v<element_t<A>, element_t<B>>
constexpr auto operator!=(const A& a, const B& b) {
  return linalg::read(!(a == b));
}

}  // namespace detail

KILN_ALGEBRA_FUNCTION(Mat, transpose, 1, transpose)
KILN_ALGEBRA_FUNCTION(Mat, trace, 1, trace)

/// `outer(a, b)` is the matrix of all `a[i] * b[j]`.
KILN_ALGEBRA_FUNCTION(Vec, outer, 2, outer)

}  // namespace kiln
