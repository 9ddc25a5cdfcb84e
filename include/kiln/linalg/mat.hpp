// `Mat<T, Rows, Columns>`: a small matrix, on the host and as a kernel value.
#pragma once

#include <array>
#include <concepts>
#include <utility>

#include <kiln/linalg/overloads.hpp>

namespace kiln {

template <class T, int Rows, int Columns>
struct Mat;

namespace detail {

/// The rows of a host matrix. The constructor deduces nothing, so that braces can nest: `{{a, b},
/// {c, d}}`.
template <class Row, class Numbers>
struct RowArray;

template <class Row, std::size_t... K>
struct RowArray<Row, std::index_sequence<K...>> {
  RowArray() = default;
  constexpr explicit(sizeof...(K) == 1) RowArray(Repeated<Row, K>... row) : rows{row...} {}

  Row rows[sizeof...(K)];
};

/// The constructors of a matrix in a kernel.
template <class M, class Row, class Numbers>
struct RowsValue;

template <class M, class Row, std::size_t... K>
struct RowsValue<M, Row, std::index_sequence<K...>> : Stored<M> {
  using Stored<M>::Stored;

  explicit(sizeof...(K) == 1) RowsValue(Repeated<Var<Row>, K>... row)
      : Stored<M>(FromNode{Builder::current().assemble(type_of<M>(), {handle_of(row).take()...})}) {
  }
};

/// The base of a host matrix.
template <class Row, int Rows>
struct HostRows : RowArray<Row, std::make_index_sequence<Rows>> {
  using RowArray<Row, std::make_index_sequence<Rows>>::RowArray;
};

/// The base of a matrix in a kernel, which gives it `m[i]` and `m(i, j)`.
template <class Row, int Rows>
struct KernelRows : Items<Row, Rows> {
  using Items<Row, Rows>::Items;
};

template <Scalar T, int Rows, int Columns>
struct Element<Mat<T, Rows, Columns>> : ArrayElement<Mat<T, Rows, Columns>, Vec<T, Columns>, Rows> {
  static constexpr Type type = description_of<std::array<Vec<T, Columns>, Rows>>;
};

template <class T, int Rows, int Columns>
struct Members<Mat<T, Rows, Columns>> : KernelRows<Vec<T, Columns>, Rows> {
  using KernelRows<Vec<T, Columns>, Rows>::KernelRows;
};

namespace linalg {

template <class M>
struct MatTraits {
  static constexpr int rows = 0, columns = 0;
};

template <class T, int Rows, int Columns>
struct MatTraits<Mat<T, Rows, Columns>> {
  static constexpr int rows = Rows, columns = Columns;
  using Entry = T;
};

template <class X>
inline constexpr int row_count = MatTraits<element_t<X>>::rows;

template <class X>
inline constexpr int column_count = MatTraits<element_t<X>>::columns;

template <class X>
using EntryOf = typename MatTraits<element_t<X>>::Entry;

template <class X>
concept MatValue = AnyValue<X> && (row_count<X> > 0);

template <class Row, int Rows>
using HostMat = HostRows<Row, Rows>;

template <class Row, int Rows>
using UnqualifiedMat = unqualified::Searched<HostMat<Row, Rows>>;

template <class Row, int Rows>
using KernelMat = KernelRows<Row, Rows>;

template <class Row, int Rows>
inline constexpr int priority<HostMat<Row, Rows>> = 3;

template <class Row, int Rows>
inline constexpr int priority<KernelMat<Row, Rows>> = 3;

template <class T, int Columns, int Rows>
constexpr const auto& whole(const HostMat<Vec<T, Columns>, Rows>& base) {
  return static_cast<const Mat<T, Rows, Columns>&>(base);
}

template <class T, int Columns, int Rows>
const auto& whole(const KernelMat<Vec<T, Columns>, Rows>& base) {
  return static_cast<const Var<Mat<T, Rows, Columns>>&>(base);
}

/// The matrix whose rows are `row(0)` to `row(Rows - 1)`, in the kernel if they are.
template <int Rows, class F>
constexpr auto mat_from_rows(F row) {
  using Row = decltype(row(0));
  return [&]<int... K>(std::integer_sequence<int, K...>) {
    return Like<Mat<LaneOf<Row>, Rows, lane_count<Row>>, Row>{row(K)...};
  }(std::make_integer_sequence<int, Rows>{});
}

/// The matrix of all `entry(i, j)`.
template <int Rows, int Columns, class F>
constexpr auto mat_from(F entry) {
  return mat_from_rows<Rows>([&](int i) {
    return vec_from<Columns>([&](int j) -> decltype(auto) { return entry(i, j); });
  });
}

template <class T, class M>
constexpr auto cast_entries(const M& matrix) {
  const auto m = read(matrix);
  return mat_from<row_count<M>, column_count<M>>(
      [&](int i, int j) { return kiln::cast<T>(m(i, j)); });
}

}  // namespace linalg
}  // namespace detail

/// A matrix whose rows are `Vec`s, with no gaps between them. `{}` is zero.
template <class T, int Rows, int Columns>
struct Mat : detail::linalg::UnqualifiedMat<Vec<T, Columns>, Rows> {
  static_assert(detail::Scalar<T>,
                "kiln: a Mat holds integers or floats. In a kernel, write Var<Mat<float, 3, 3>>");

  Mat() = default;

  /// From its rows.
  using detail::unqualified::Searched<detail::HostRows<Vec<T, Columns>, Rows>>::Searched;

  /// From all its entries, row after row.
  template <detail::Scalar... Entries>
    requires(sizeof...(Entries) == Rows * Columns)
  constexpr explicit(sizeof...(Entries) == 1) Mat(Entries... entries)
      : Mat(detail::linalg::mat_from<Rows, Columns>(
            [all = Vec<T, Rows * Columns>(entries...)](int i, int j) {
              return all[i * Columns + j];
            })) {}

  /// Converts each entry, as `cast` does.
  template <class From>
  constexpr explicit Mat(const Mat<From, Rows, Columns>& other)
      : Mat(detail::linalg::cast_entries<T>(other)) {}

  static constexpr Mat identity() {
    static_assert(Rows == Columns, "kiln: identity() needs a square Mat<T, N, N>");
    return detail::linalg::mat_from<Rows, Columns>([](int i, int j) { return T(i == j ? 1 : 0); });
  }

  /// A row.
  constexpr Vec<T, Columns>& operator[](std::integral auto i) { return this->rows[i]; }
  constexpr const Vec<T, Columns>& operator[](std::integral auto i) const { return this->rows[i]; }

  constexpr T& operator()(std::integral auto i, std::integral auto j) { return this->rows[i][j]; }
  constexpr const T& operator()(std::integral auto i, std::integral auto j) const {
    return this->rows[i][j];
  }
};

/// The constructors of the host's `Mat`, from kernel values or host values.
template <class T, int Rows, int Columns>
struct Fields<Mat<T, Rows, Columns>>
    : detail::RowsValue<Mat<T, Rows, Columns>, Vec<T, Columns>, std::make_index_sequence<Rows>> {
  using RowsValue =
      detail::RowsValue<Mat<T, Rows, Columns>, Vec<T, Columns>, std::make_index_sequence<Rows>>;
  using RowsValue::RowsValue;

  template <detail::NumberValue... Entries>
    requires(sizeof...(Entries) == Rows * Columns)
  explicit(sizeof...(Entries) == 1) Fields(Entries... entries)
      : RowsValue(from_entries({Var<T>(std::move(entries))...})) {}

  template <class From>
    requires(!std::is_same_v<From, T>)
  explicit Fields(const Var<Mat<From, Rows, Columns>>& other)
      : RowsValue(detail::FromNode{node_of(detail::linalg::cast_entries<T>(other))}) {}

  template <detail::ForeignFormOf<Mat<T, Rows, Columns>> X>
  Fields(const X& value) : RowsValue(detail::from_foreign<Mat<T, Rows, Columns>>(value)) {}

  static Var<Mat<T, Rows, Columns>> identity() { return Mat<T, Rows, Columns>::identity(); }

 private:
  static detail::FromNode from_entries(const Var<T> (&all)[Rows * Columns]) {
    const auto entry = [&](int i, int j) -> auto& { return all[i * Columns + j]; };
    return detail::FromNode{node_of(detail::linalg::mat_from<Rows, Columns>(entry))};
  }
};

}  // namespace kiln
