// `determinant`, `solve` and `inverse`, by Gaussian elimination with partial pivoting.
//
// Rows trade places by `select`, and every index is a constant, so a matrix stays in registers.
#pragma once

#include <kiln/linalg/algebra.hpp>
#include <kiln/linalg/scaling.hpp>

namespace kiln {
namespace detail::linalg {

template <class Condition, class X>
constexpr void swap_if(const Condition& condition, X& a, X& b) {
  const X old_a = a;
  a = kiln::select(condition, b, a);
  b = kiln::select(condition, old_a, b);
}

/// Makes `a` upper triangular, but leaves rubbish where the zeros would be. It tells `on_swap` of
/// each `(condition, i, k)` under which two rows trade places, and `on_subtract` of each
/// `(i, factor, k)` by which row `i` loses a multiple of row `k`.
template <class M, class OnSwap, class OnSubtract>
void eliminate(M& a, OnSwap on_swap, OnSubtract on_subtract) {
  constexpr int n = row_count<M>;
  for (int k = 0; k + 1 < n; ++k) {
    for (int i = k + 1; i < n; ++i) {
      const auto is_larger = read(kiln::abs(a(i, k)) > kiln::abs(a(k, k)));
      for (int j = k; j < n; ++j) swap_if(is_larger, a(i, j), a(k, j));
      on_swap(is_larger, i, k);
    }
    // Under a pivot of 0 there are only zeros, and nothing is to be subtracted.
    const auto pivot = kiln::select(a(k, k) == 0, EntryOf<M>{1}, a(k, k));
    for (int i = k + 1; i < n; ++i) {
      const auto factor = read(a(i, k) / pivot);
      for (int j = k + 1; j < n; ++j) a(i, j) -= factor * a(k, j);
      on_subtract(i, factor, k);
    }
  }
}

template <class M>
constexpr auto determinant(const M& matrix) {
  constexpr int n = row_count<M>;
  static_assert(n == column_count<M>, "kiln: determinant needs a square Mat<T, N, N>");
  static_assert(n <= 3 || std::is_floating_point_v<EntryOf<M>>,
                "kiln: beyond 3 x 3, determinant needs floats or doubles. Convert the matrix: "
                "cast<Mat<double, N, N>>(m)");
  auto m = read(matrix);
  if constexpr (n == 1 || n != column_count<M>) {
    return read(m(0, 0));
  } else if constexpr (n == 2) {
    return linalg::cross(m[0], m[1]);
  } else if constexpr (n == 3) {
    return linalg::dot(m[0], linalg::cross(m[1], m[2]));
  } else {
    Like<EntryOf<M>, M> result = 1;
    eliminate(
        m, [&](const auto& swaps, int, int) { result = kiln::select(swaps, -result, result); },
        [](int, const auto&, int) {});
    for (int k = 0; k < n; ++k) result *= m(k, k);
    return result;
  }
}

/// The `x` of `a * x == b`. `b` is a vector, or a matrix with a column for each system.
template <class M, class B>
auto solved(M a, B b) {
  constexpr int n = row_count<M>;
  // With rows of one size, the choice of a pivot does not depend on the units of an equation.
  for (int i = 0; i < n; ++i) {
    const auto scale = scale_for(largest_magnitude(a[i]));
    a[i] *= scale.factor;
    b[i] *= scale.factor;
  }
  eliminate(
      a, [&](const auto& swaps, int i, int k) { swap_if(swaps, b[i], b[k]); },
      [&](int i, const auto& factor, int k) { b[i] -= factor * b[k]; });
  for (int i = n - 1; i >= 0; --i) {
    for (int k = i + 1; k < n; ++k) b[i] -= a(i, k) * b[k];
    if constexpr (MatValue<B>) {
      b[i] *= 1 / a(i, i);  // One division serves the whole row.
    } else {
      b[i] /= a(i, i);
    }
  }
  return b;
}

template <class M, class B>
auto solve(const M& m, const B& b) {
  constexpr bool is_square = row_count<M> == column_count<M>;
  constexpr bool is_real = std::is_floating_point_v<EntryOf<M>>;
  static_assert(is_square,
                "kiln: solve and inverse need a square Mat<T, N, N>. For least squares, solve with "
                "transpose(m) * m");
  static_assert(is_real,
                "kiln: solve and inverse need floats or doubles. Convert the matrix: "
                "cast<Mat<float, N, N>>(m)");
  constexpr bool fits =
      std::is_same_v<element_t<B>, Vec<EntryOf<M>, row_count<M>>> ||
      std::is_same_v<element_t<B>, Mat<EntryOf<M>, row_count<M>, column_count<B>>>;
  static_assert(fits,
                "kiln: in solve(m, v), v needs a lane for each row of m, and the same type of "
                "number. Convert it with cast<T>(v)");
  if constexpr (is_square && is_real && fits) {
    return solved<Like<element_t<M>, M, B>, Like<element_t<B>, M, B>>(m, b);
  } else {
    return read(b);
  }
}

template <class M>
auto inverse(const M& m) {
  return linalg::solve(m, Mat<EntryOf<M>, row_count<M>, row_count<M>>::identity());
}

}  // namespace detail::linalg

KILN_ALGEBRA_FUNCTION(Mat, determinant, 1, determinant)

/// `solve(m, v)` is the `x` of `m * x == v`. A pivot of 0 gives infinities or NaNs.
KILN_ALGEBRA_FUNCTION(Mat, solve, 1, solve)

KILN_ALGEBRA_FUNCTION(Mat, inverse, 1, inverse)

}  // namespace kiln
