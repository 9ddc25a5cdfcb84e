// The singular value decomposition of a matrix of up to 3 x 3.
//
// One-sided Jacobi rotations find a `v` that makes the columns of `m * v` orthogonal, and Givens
// rotations turn those columns onto the axes, which gives `u`. Both are products of rotations, so
// they are orthogonal at any rank. Dividing the columns by their lengths would not give that.
#pragma once

#include <limits>

#include <kiln/linalg/algebra.hpp>
#include <kiln/linalg/scaling.hpp>

namespace kiln {
namespace detail::linalg {

template <class U, class S, class V>
struct Svd {
  U u;
  S s;
  V v;
};

template <class T>
inline constexpr T epsilon = std::numeric_limits<T>::epsilon();

/// In a scaled matrix, a square below this cannot change the result, and one above is far from
/// underflow.
template <class T>
inline constexpr T negligible = epsilon<T> * epsilon<T> * epsilon<T> * epsilon<T>;

/// Convergence is quadratic, so this many sweeps are never needed by finite numbers.
inline constexpr int most_sweeps = 16;

template <class M, class X>
void rotate_rows(M& m, int p, int q, const X& cosine, const X& sine) {
  for (int k = 0; k < column_count<M>; ++k) {
    const X old = m(p, k);
    m(p, k) = cosine * old + sine * m(q, k);
    m(q, k) = cosine * m(q, k) - sine * old;
  }
}

/// Rotates pairs of rows of `a` until all are orthogonal, and those of `turns` with them.
template <class A, class Turns>
void orthogonalize_rows(A& a, Turns& turns) {
  using T = EntryOf<A>;
  using X = Like<T, A>;
  repeat_while(most_sweeps, [&] {
    Like<bool, A> has_turned = false;
    for (int p = 0; p < row_count<A>; ++p) {
      for (int q = p + 1; q < row_count<A>; ++q) {
        const X pp = linalg::dot(a[p], a[p]), qq = linalg::dot(a[q], a[q]);
        const X pq = linalg::dot(a[p], a[q]);
        when(pq * pq > 4 * epsilon<T> * epsilon<T> * pp * qq + negligible<T>, [&] {
          const X gap = (pp - qq) * T{0.5};
          const X tangent = pq / (gap + kiln::copysign(kiln::sqrt(gap * gap + pq * pq), gap));
          const X cosine = kiln::rsqrt(1 + tangent * tangent), sine = cosine * tangent;
          rotate_rows(a, p, q, cosine, sine);
          rotate_rows(turns, p, q, cosine, sine);
          has_turned = true;
        });
      }
    }
    return has_turned;
  });
}

/// Puts the longest rows first. Each exchange is a quarter turn, so `turns` stays a rotation.
template <class A, class Turns>
void sort_rows(A& a, Turns& turns) {
  for (int p = 0; p < row_count<A>; ++p) {
    for (int q = p + 1; q < row_count<A>; ++q) {
      const auto is_longer = read(linalg::dot(a[q], a[q]) > linalg::dot(a[p], a[p]));
      const auto exchange = [&](auto& m) {
        const auto old = m[p];
        m[p] = kiln::select(is_longer, m[q], old);
        m[q] = kiln::select(is_longer, -old, m[q]);
      };
      exchange(a);
      exchange(turns);
    }
  }
}

/// Rotates pairs of rows of `a` until it is upper triangular, and those of `turns` with them.
template <class A, class Turns>
void triangularize(A& a, Turns& turns) {
  using T = EntryOf<A>;
  using X = Like<T, A>;
  for (int p = 0; p < column_count<A>; ++p) {
    for (int q = p + 1; q < row_count<A>; ++q) {
      const X square = a(p, p) * a(p, p) + a(q, p) * a(q, p);
      const auto matters = read(square > negligible<T>);
      const X inverse_length = kiln::rsqrt(kiln::max(square, negligible<T>));
      const X cosine = kiln::select(matters, a(p, p) * inverse_length, T{1});
      const X sine = kiln::select(matters, a(q, p) * inverse_length, T{0});
      rotate_rows(a, p, q, cosine, sine);
      rotate_rows(turns, p, q, cosine, sine);
    }
  }
}

/// `m` has no more columns than rows.
template <class M>
auto svd_of_tall(const M& m) {
  using T = EntryOf<M>;
  constexpr int rows = row_count<M>, columns = column_count<M>;
  const auto scale =
      scale_for(largest_magnitude(vec_from<rows>([&](int i) { return largest_magnitude(m[i]); })));

  // `mv`, `v` and `u` are kept transposed, so that their columns can be rotated as rows.
  auto mv = linalg::transpose(m) * scale.factor;
  auto v = Like<Mat<T, columns, columns>, M>::identity();
  auto u = Like<Mat<T, rows, rows>, M>::identity();
  if constexpr (columns > 1) orthogonalize_rows(mv, v);
  sort_rows(mv, v);
  auto diagonal = linalg::transpose(mv);
  triangularize(diagonal, u);

  Like<Vec<T, columns>, M> s{};
  for (int k = 0; k < columns; ++k) {
    u[k] = kiln::select(diagonal(k, k) < 0, -u[k], u[k]);
    s[k] = kiln::abs(diagonal(k, k)) * scale.inverse;
    // Rounding may have put equal values out of order.
    if (k > 0) s[k] = kiln::minimum(s[k], s[k - 1]);
  }
  const auto thin_u = mat_from<rows, columns>([&](int i, int j) -> auto& { return u(j, i); });
  return Svd<Plain<decltype(thin_u)>, decltype(s), decltype(v)>{thin_u, s, linalg::transpose(v)};
}

template <class M>
auto svd(const M& m) {
  static_assert(row_count<M> <= 3 && column_count<M> <= 3,
                "kiln: svd takes matrices of up to 3 x 3. For larger ones, use cuSOLVER");
  static_assert(std::is_floating_point_v<EntryOf<M>>,
                "kiln: svd needs floats or doubles. Convert the matrix: cast<Mat<float, 3, 3>>(m)");
  if constexpr (!std::is_floating_point_v<EntryOf<M>>) {
    return linalg::svd(cast_entries<float>(m));
  } else if constexpr (row_count<M> >= column_count<M>) {
    return svd_of_tall(read(m));
  } else {
    const auto [u, s, v] = svd_of_tall(linalg::transpose(m));
    return Svd<Plain<decltype(v)>, Plain<decltype(s)>, Plain<decltype(u)>>{v, s, u};
  }
}

}  // namespace detail::linalg

/// `auto [u, s, v] = svd(m)`, where `m` is u diag(s) v^T. `s` is not negative, and descends.
KILN_ALGEBRA_FUNCTION(Mat, svd, 1, svd)

}  // namespace kiln
