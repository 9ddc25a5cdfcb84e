// Fragments: matrices that the lanes of a warp hold between them in registers, for `mma.sync`.
#pragma once

#include <kiln/tile/untyped/shared_tile.hpp>

namespace kiln::detail::untyped {

/// A fragment's place in `c += a * b`.
enum class FragmentRole { a, b, c };

/// The operation that multiplies factors of this type.
constexpr Op mma_for(const Type& factor) {
  if (factor.is_integer()) return factor.is_signed() ? Op::mma_s8 : Op::mma_u8;
  if (factor.is_float()) return factor == types::f32 ? Op::mma_tf32 : Op::mma_f64;
  return factor == types::f16 ? Op::mma_f16 : Op::mma_bf16;
}

/// The operation that stores two neighbours of this type. It rounds `float`s to a 16-bit float.
constexpr Op store_pair_for(const Type& type) {
  if (!type.is_half_float()) return Op::store_pair;
  return type == types::f16 ? Op::store_half_pair : Op::store_bfloat16_pair;
}

/// The depth that one instruction multiplies.
constexpr int step_depth(const Type& factor) { return std::max(32 / size_of(factor), 8); }

/// One operand of `C += A * B`, spread over a warp. A "line" is a row of A or C, or a column of B.
/// A fragment is made of patches of 8 lines, and four neighbouring lanes hold a quarter of a line
/// each. Patches are numbered along their lines, and in A and C by pairs, one above the other.
class Fragment {
 public:
  /// Its elements are not initialised.
  Fragment(FragmentRole role, const Type& type, int rows, int columns, SourceLocation where = {})
      : role_(role), type_(type), rows_(rows), columns_(columns), held_(declare(where)) {}

  Fragment(FragmentRole role, const SharedTile& tile, SourceLocation where = {})
      : Fragment(role, tile.type(), tile.rows(), tile.columns(), where) {
    load(tile);
  }

  Fragment(const Fragment& other)
      : Fragment(other.role_, other.type_, other.rows_, other.columns_) {
    *this = other;
  }

  Fragment& operator=(const Fragment& other) {
    require_shape(other.rows_, other.columns_, "a fragment", {});
    for (const Value k : range(size()).unroll()) held_[k] = other[k];
    return *this;
  }

  const Type& type() const { return type_; }
  int rows() const { return rows_; }
  int columns() const { return columns_; }
  int size() const { return rows_ * columns_ / warp_size; }
  /// The elements of a patch that one lane holds.
  int per_lane() const { return role_ == FragmentRole::c ? 2 : step_depth(type_) / 8; }

  Value& operator[](const Operand& k) const { return held_[k]; }
  Value row(const Value& k) const { return is_b() ? place_of(k) : line_of(k); }
  Value column(const Value& k) const { return is_b() ? line_of(k) : place_of(k); }

  void fill(const Value& value) const {
    for (const Value k : range(size()).unroll()) held_[k] = value;
  }

  /// Rounds a product of the same shape to this type of 16 bits.
  void round_from(const Fragment& product) const {
    for (const Value k : range(0, size(), 2).unroll())
      perform(store_pair_for(type_), {address_of(held_[k]), product[k], product[k + 1]});
  }

  /// Calls `visit(k)` for the elements in one of this lane's rows.
  void for_each_in_row(int which, Callback<void(const Value&)> visit, SourceLocation where) const {
    demand(which >= 0 && which < rows_ / 8, where,
           {"a lane holds rows 0 to ", rows_ / 8 - 1, " of a fragment of ",
            describe_matrix(rows_, columns_), ", and not row ", which});
    const int first = which / 2 * 2 * patches_along() + which % 2, held = per_lane();
    for (const Value k : range(columns_ / 4).unroll())
      visit((first + k / held * 2) * held + k % held);
  }

  /// Calls `visit(k, row, column)` for the elements that the matrix has too.
  void for_each_within(const Span& matrix, SourceLocation where,
                       Callback<void(const Value&, const Value&, const Value&)> visit) const {
    Builder::current(where);
    const Value rows = as_int(min(matrix.extent(0), rows_));
    const Value columns = as_int(min(matrix.extent(1), columns_));
    for (const Value k : range(size()).unroll()) {
      const Value i = row(k), j = column(k);
      if_(i < rows && j < columns, [&] { visit(k, i, j); });
    }
  }

  void load(const SharedTile& from, SourceLocation where = {}) const {
    require_shape(from.rows(), from.columns(), "a tile", where);
    const SharedTile lines = is_b() ? from.transpose() : from;
    if (role_ != FragmentRole::c && (lines.is_transposed() ? type_.size == 2 : type_.size <= 4))
      return load_patches(lines);
    for (const Value k : range(size()).unroll()) held_[k] = from(row(k), column(k));
  }

  /// `convert` gives an element the type of the tile.
  void store(const SharedTile& to, Callback<Value(const Value&)> convert,
             SourceLocation where = {}) const {
    require_shape(to.rows(), to.columns(), "a tile", where);
    const bool has_pairs = role_ == FragmentRole::c && !to.is_transposed();
    const bool rounds_pairs = to.type().is_half_float() && type_ == types::f32;
    for (const Value k : range(0, size(), has_pairs ? 2 : 1).unroll()) {
      Value& first = to(row(k), column(k));
      const auto stored = [&](const Value& x) { return rounds_pairs ? x : convert(x); };
      if (has_pairs) {
        perform(store_pair_for(to.type()),
                {address_of(first), stored(held_[k]), stored(held_[k + 1])});
      } else {
        first = convert(held_[k]);
      }
    }
  }

 private:
  Span declare(SourceLocation where) const {
    const int row_unit = is_b() ? step_depth(type_) : 16;
    const int column_unit = role_ == FragmentRole::a ? step_depth(type_) : 8;
    demand(rows_ > 0 && columns_ > 0 && rows_ % row_unit == 0 && columns_ % column_unit == 0, where,
           {"this kind of fragment cannot be ", describe_matrix(rows_, columns_),
            ". Its shape must be a multiple of ", describe_matrix(row_unit, column_unit)});
    return local(type_, {Index{rows_} * columns_ / warp_size}, 8);
  }

  void require_shape(int rows, int columns, const char* other, SourceLocation where) const {
    demand(rows == rows_ && columns == columns_, where,
           {"this fragment is ", describe_matrix(rows_, columns_), ", but it was given ", other,
            " of ", describe_matrix(rows, columns), ". The shapes must be the same"});
  }

  bool is_b() const { return role_ == FragmentRole::b; }
  int patch_length() const { return 4 * per_lane(); }
  int patches_along() const { return (is_b() ? rows_ : columns_) / patch_length(); }

  Value line_of(const Value& k) const {
    const Value patch = k / per_lane();
    if (is_b()) return patch / patches_along() * 8 + lane_id() / 4;
    return patch / (2 * patches_along()) * 16 + patch % 2 * 8 + lane_id() / 4;
  }

  /// Where along its line an element is.
  Value place_of(const Value& k) const {
    const Value patch = k / (is_b() ? per_lane() : 2 * per_lane());
    return patch % patches_along() * patch_length() + lane_id() % 4 * per_lane() + k % per_lane();
  }

  /// Each `ldmatrix` loads one step of 16 lines, or of 8 if 16 does not divide their number.
  void load_patches(const SharedTile& lines) const {
    const bool transposes = lines.is_transposed();
    const int patches = lines.rows() % 16 == 0 ? 4 : 2, steps = patches_along() / 2;
    const Value patch = lane_id() / 8 % patches, within = lane_id() % 8;
    const Value line = (is_b() ? patch / 2 : patch % 2) * 8;
    const Value place = (is_b() ? patch % 2 : patch / 2) * patch_length();
    for (const Value group : range(lines.rows() / (4 * patches)).unroll()) {
      for (const Value step : range(steps).unroll()) {
        const Value i = group * 4 * patches + line, j = step * step_depth(type_) + place;
        const Value from = address_of(transposes ? lines(i, j + within) : lines(i + within, j));
        const Value low = group * steps * patches + step * (is_b() ? 2 : 4);
        const Value high = low + (patches == 2 ? 0 : is_b() ? 2 * steps : 2);
        perform(Op::ldmatrix, {patches, transposes, address_of(held_[low * per_lane()]),
                               address_of(held_[high * per_lane()]), from});
      }
    }
  }

  FragmentRole role_;
  const Type& type_;
  int rows_, columns_;
  Span held_;
};

/// Throws unless the product of `a` and `b` can be added to the `c` of that many warps.
void require_product(const char* operation, int warps, const Fragment& c, const auto& a,
                     const auto& b, SourceLocation where) {
  demand(a.rows() == c.rows() * warps && b.columns() == c.columns() && a.columns() == b.rows(),
         where,
         {operation, " cannot add the product of ", describe_matrix(a.rows(), a.columns()), " and ",
          describe_matrix(b.rows(), b.columns()), " to ",
          describe_matrix(c.rows() * warps, c.columns()),
          ". The shapes must be m x k, k x n and m x n"});
}

inline void mma(const Fragment& c, const Fragment& a, const Fragment& b,
                SourceLocation where = {}) {
  require_product("mma", 1, c, a, b, where);
  const int steps = a.columns() / step_depth(a.type()), across = c.columns() / 8;
  for (const Value step : range(steps).unroll()) {
    for (const Value i : range(c.rows() / 16).unroll()) {
      for (const Value j : range(across).unroll()) {
        perform(mma_for(a.type()), {address_of(c[(i * across + j) * 4]),
                                    address_of(a[(i * steps + step) * 4 * a.per_lane()]),
                                    address_of(b[(j * steps + step) * 2 * b.per_lane()])});
      }
    }
  }
}

}  // namespace kiln::detail::untyped
