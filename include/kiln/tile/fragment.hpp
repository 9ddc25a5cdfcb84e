// Fragments: matrices that the lanes of a warp hold between them, in registers.
#pragma once

#include <type_traits>

#include <kiln/tile/fragment_ops.hpp>
#include <kiln/tile/shared_tile.hpp>

namespace kiln {
namespace detail {

/// A fragment's place in `c += a * b`.
enum class FragmentRole { a, b, c };

/// The elements of a patch that one lane holds.
template <FragmentRole R, class T>
inline constexpr int per_lane = R == FragmentRole::c ? 2 : std::max(4 / int{sizeof(T)}, 1);

/// The depth of one multiplication: two patches.
template <class T>
inline constexpr int step_depth = 8 * per_lane<FragmentRole::a, T>;

/// Its lines are the rows of an a or a c, and the columns of a b. The patches of a b are in the
/// order of their lines. Those of an a or a c go 16 lines at a time, in pairs, one above the other.
template <FragmentRole R, class T>
class Fragment {
  static_assert(R == FragmentRole::c || Factor<T>,
                "kiln: tensor cores multiply Half, BFloat16, float (as tf32), double, std::int8_t "
                "and std::uint8_t");
  static_assert(
      R != FragmentRole::c || std::is_same_v<T, float> || std::is_same_v<T, int> ||
          std::is_same_v<T, double>,
      "kiln: tensor cores add up in float, int or double. store() converts to other types");
  using Where = SourceLocation;

 public:
  using value_type = T;

  /// Of zeros.
  Fragment(int rows, int columns, Where where = Where::current())
      : Fragment(Unset{}, rows, columns, where) {
    fill(T{});
  }

  /// Loads all of a tile.
  explicit Fragment(const SharedTile<T>& tile, Where where = Where::current())
      : Fragment(Unset{}, tile.rows(), tile.columns(), where) {
    load(tile, where);
  }

  /// Rounds a product to 16 bits, as the left factor of the next. No lane needs another's values.
  explicit Fragment(const Fragment<FragmentRole::c, float>& product, Where where = Where::current())
    requires(R == FragmentRole::a && sizeof(T) == 2)
      : Fragment(Unset{}, product.rows(), product.columns(), where) {
    for (const auto k : range(0, size(), 2).unroll())
      perform_on(store_pair<T>, where, address_of(held_[k]), product[k], product[k + 1]);
  }

  Fragment(const Fragment& other) : Fragment(Unset{}, other.rows_, other.columns_, {}) {
    *this = other;
  }

  Fragment& operator=(const Fragment& other) {
    require_shape(other.rows_, other.columns_, "a fragment", {});
    for (const auto k : range(size()).unroll()) held_[k] = other.held_[k];
    return *this;
  }

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  /// The number of elements that each lane holds.
  int size() const { return rows_ * columns_ / warp_size; }

  /// One of this lane's elements. They stay in registers if `k` is known once loops are unrolled.
  Var<T>& operator[](const Subscript& k) { return held_[k]; }
  const Var<T>& operator[](const Subscript& k) const { return held_[k]; }

  /// Where in the matrix this lane's element `k` is.
  Var<int> row(const Var<int>& k) const { return R == FragmentRole::b ? place_of(k) : line_of(k); }
  Var<int> column(const Var<int>& k) const {
    return R == FragmentRole::b ? line_of(k) : place_of(k);
  }

  template <ConvertsTo<T> X>
  void fill(const X& value) {
    const Var<T> copy = value;
    for (const auto k : range(size()).unroll()) held_[k] = copy;
  }

  /// Calls `visit(element)` or `visit(element, row, column)` for each element of this lane.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (const auto k : range(size()).unroll()) call(visit, k);
  }

  /// The same for one of this lane's `rows() / 8` rows: row `8 * which + lane_id() / 4`. Four
  /// neighbouring lanes hold that row between them.
  template <class Visit>
    requires(R != FragmentRole::b)
  void for_each_in_row(int which, const Visit& visit, Where where = Where::current()) {
    demand(which >= 0 && which < rows_ / 8, where,
           {"a lane holds rows 0 to ", rows_ / 8 - 1, " of a fragment of ",
            describe_matrix(rows_, columns_), ", and not row ", which});
    const int first = which / 2 * 2 * patches_along() + which % 2;
    for (const auto k : range(columns_ / 4).unroll())
      call(visit, (first + k / held * 2) * held + k % held);
  }

  /// Loads the top left corner of a matrix. What the matrix lacks becomes 0.
  template <class From>
    requires std::is_convertible_v<From, T>
  void load(const Span<From, 2>& from, Where where = Where::current()) {
    fill(T{});
    for_each_within(from, where, [&](const Var<int>& k, const Var<int>& i, const Var<int>& j) {
      held_[k] = kiln::cast<T>(from(i, j));
    });
  }

  /// Loads a tile of the same shape. All lanes of the warp must call it.
  void load(const SharedTile<T>& from, Where where = Where::current()) {
    require_shape(from.rows(), from.columns(), "a tile", where);
    const SharedTile<T> lines = R == FragmentRole::b ? from.transpose() : from;
    const bool is_across = TileAccess::is_transposed(lines);
    if (R != FragmentRole::c && (is_across ? sizeof(T) == 2 : sizeof(T) <= 4))
      return load_patches(lines, is_across, where);
    for_each([&](Var<T>& element, const Var<int>& i, const Var<int>& j) { element = from(i, j); });
  }

  /// Stores to the top left corner of a matrix, converting. What does not fit is left out.
  template <class To>
  void store(const Span<To, 2>& to, Where where = Where::current()) const {
    for_each_within(to, where, [&](const Var<int>& k, const Var<int>& i, const Var<int>& j) {
      to(i, j) = kiln::cast<To>(held_[k]);
    });
  }

  /// Stores to a tile of the same shape, converting.
  template <class To>
  void store(const SharedTile<To>& to, Where where = Where::current()) const {
    require_shape(to.rows(), to.columns(), "a tile", where);
    using Stored = std::conditional_t<HalfFloat<To> && std::is_same_v<T, float>, T, To>;
    const bool has_pairs = R == FragmentRole::c && !TileAccess::is_transposed(to);
    for (const auto k : range(0, size(), has_pairs ? 2 : 1).unroll()) {
      Var<To>& first = to(row(k), column(k));
      if (has_pairs) {
        perform_on(store_pair<To>, where, address_of(first), kiln::cast<Stored>(held_[k]),
                   kiln::cast<Stored>(held_[k + 1]));
      } else {
        first = kiln::cast<To>(held_[k]);
      }
    }
  }

 private:
  struct Unset {};

  static constexpr int held = per_lane<R, T>;
  static constexpr int patch_length = 4 * held;

  Fragment(Unset /*tag*/, int rows, int columns, Where where)
      : rows_(rows), columns_(columns), held_(local<T, 8>(checked_size(rows, columns, where))) {}

  static Index checked_size(int rows, int columns, Where where) {
    constexpr int row_unit = R == FragmentRole::b ? step_depth<T> : 16;
    constexpr int column_unit = R == FragmentRole::a ? step_depth<T> : 8;
    demand(rows > 0 && columns > 0 && rows % row_unit == 0 && columns % column_unit == 0, where,
           {"this kind of fragment cannot be ", describe_matrix(rows, columns),
            ". Its shape must be a multiple of ", describe_matrix(row_unit, column_unit)});
    return Index{rows} * columns / warp_size;
  }

  void require_shape(int rows, int columns, const char* other, Where where) const {
    demand(rows == rows_ && columns == columns_, where,
           {"this fragment is ", describe_matrix(rows_, columns_), ", but it was given ", other,
            " of ", describe_matrix(rows, columns), ". The shapes must be the same"});
  }

  int patches_along() const { return (R == FragmentRole::b ? rows_ : columns_) / patch_length; }

  Var<int> line_of(const Var<int>& k) const {
    const Var<int> patch = k / held;
    if constexpr (R == FragmentRole::b) return patch / patches_along() * 8 + lane_id() / 4;
    return patch / (2 * patches_along()) * 16 + patch % 2 * 8 + lane_id() / 4;
  }

  Var<int> place_of(const Var<int>& k) const {
    const Var<int> patch = k / (R == FragmentRole::b ? held : 2 * held);
    return patch % patches_along() * patch_length + lane_id() % 4 * held + k % held;
  }

  template <class Visit>
  void call(const Visit& visit, const Var<int>& k) {
    if constexpr (std::is_invocable_v<const Visit&, Var<T>&>) {
      visit(held_[k]);
    } else {
      static_assert(std::is_invocable_v<const Visit&, Var<T>&, Var<int>, Var<int>>,
                    "kiln: give [&](auto& element) or [&](auto& element, auto row, auto column)");
      visit(held_[k], row(k), column(k));
    }
  }

  /// Calls `visit(k, row, column)` for the elements that the matrix has too.
  template <class U>
  void for_each_within(const Span<U, 2>& matrix, Where where, const auto& visit) const {
    Builder::current(where);
    const Var<int> rows = kiln::cast<int>(kiln::min(matrix.extent(0), rows_));
    const Var<int> columns = kiln::cast<int>(kiln::min(matrix.extent(1), columns_));
    for (const auto k : range(size()).unroll()) {
      const Var<int> i = row(k), j = column(k);
      if_(i < rows && j < columns, [&] { visit(k, i, j); });
    }
  }

  /// Each instruction loads one step of 16 lines, or of 8 if that is all that divides them.
  void load_patches(const SharedTile<T>& lines, bool is_across, Where where) {
    const int patches = lines.rows() % 16 == 0 ? 4 : 2, steps = patches_along() / 2;
    const Var<int> patch = lane_id() / 8 % patches, within = lane_id() % 8;
    const Var<int> line = (R == FragmentRole::b ? Var<int>(patch / 2) : Var<int>(patch % 2)) * 8;
    const Var<int> place =
        (R == FragmentRole::b ? Var<int>(patch % 2) : Var<int>(patch / 2)) * patch_length;
    for (const auto group : range(lines.rows() / (4 * patches)).unroll()) {
      for (const auto step : range(steps).unroll()) {
        const Var<int> i = group * 4 * patches + line, j = step * step_depth<T> + place;
        const Var<T*> from = address_of(is_across ? lines(i, j + within) : lines(i + within, j));
        const Var<int> low = group * steps * patches + step * (R == FragmentRole::b ? 2 : 4);
        const Var<int> high = low + (patches == 2 ? 0 : R == FragmentRole::b ? 2 * steps : 2);
        perform_on(Op::ldmatrix, where, patches, is_across, address_of(held_[low * held]),
                   address_of(held_[high * held]), from);
      }
    }
  }

  int rows_, columns_;
  Span<T> held_;
};

/// Throws unless a product of these shapes can be added to a matrix of the first.
template <class C, class A, class B>
void require_product(const char* operation, int row_groups, const C& c, const A& a, const B& b,
                     SourceLocation where) {
  demand(a.rows() == c.rows() * row_groups && b.columns() == c.columns() && a.columns() == b.rows(),
         where,
         {operation, " cannot add the product of ", describe_matrix(a.rows(), a.columns()), " and ",
          describe_matrix(b.rows(), b.columns()), " to ",
          describe_matrix(c.rows() * row_groups, c.columns()),
          ". The shapes must be m x k, k x n and m x n"});
}

template <class Sum, class A, class B>
constexpr bool check_factors() {
  static_assert(std::is_same_v<A, B>, "kiln: both factors of a product must have the same type");
  static_assert(
      requires { requires std::is_same_v<Sum, typename TensorCore<A>::Sum>; },
      "kiln: Half, BFloat16 and float add up in a FragmentC<float>, 8-bit integers in a "
      "FragmentC<int>, and double in a FragmentC<double>");
  return true;
}

}  // namespace detail

/// The left factor of a product: a multiple of 16 rows by 32 bytes (64 for `double`).
template <class T>
using FragmentA = detail::Fragment<detail::FragmentRole::a, T>;
/// The right factor: a multiple of that depth by 8 columns.
template <class T>
using FragmentB = detail::Fragment<detail::FragmentRole::b, T>;
/// The sum: a multiple of 16 x 8.
template <class T>
using FragmentC = detail::Fragment<detail::FragmentRole::c, T>;

/// `c += a * b` on the tensor cores. All lanes of the warp must call it.
template <class Sum, class A, class B>
void mma(FragmentC<Sum>& c, const FragmentA<A>& a, const FragmentB<B>& b,
         detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  static_assert(check_factors<Sum, A, B>());
  require_product("mma", 1, c, a, b, where);
  constexpr int held = per_lane<FragmentRole::a, A>;
  const int steps = a.columns() / step_depth<A>, across = c.columns() / 8;
  for (const auto step : range(steps).unroll()) {
    for (const auto i : range(c.rows() / 16).unroll()) {
      for (const auto j : range(across).unroll()) {
        perform_on(TensorCore<A>::mma, where, address_of(c[(i * across + j) * 4]),
                   address_of(a[(i * steps + step) * 4 * held]),
                   address_of(b[(j * steps + step) * 2 * held]));
      }
    }
  }
}

}  // namespace kiln
