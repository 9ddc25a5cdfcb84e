// `SharedTile<T>`: a matrix in shared memory, in the layout that tensor cores and the copy engine
// read without bank conflicts.
#pragma once

#include <algorithm>
#include <utility>

#include <kiln/tile/intrinsic.hpp>

namespace kiln {

template <class T>
class SharedTile;

namespace detail {

/// The unit in which tiles are swizzled and copied.
inline constexpr int chunk_bytes = 16;

/// A tile is stored as panels of whole columns, up to 128 bytes wide. Within a panel, rows follow
/// each other, and each permutes its chunks so that a column of eight chunks meets every bank.
struct TileLayout {
  int rows, columns, element_bytes;

  int panel_bytes() const {
    const int row_bytes = columns * element_bytes;
    return std::min(row_bytes & -row_bytes, 128);
  }
  int panel_columns() const { return panel_bytes() / element_bytes; }
  int chunk_columns() const { return chunk_bytes / element_bytes; }
  /// In elements.
  int panel_stride() const { return rows * panel_columns(); }
};

template <class T>
TileLayout checked_tile_layout(int rows, int columns, SourceLocation where) {
  static_assert(std::has_single_bit(sizeof(T)) && sizeof(T) <= 8 && !std::is_const_v<T>,
                "kiln: the elements of a tile take 1, 2, 4 or 8 bytes, and are not const");
  constexpr int narrowest = 2 * chunk_bytes / int{sizeof(T)};
  demand(rows > 0 && columns > 0 && rows % 8 == 0 && columns % narrowest == 0, where,
         {"a shared tile cannot be ", describe_matrix(rows, columns),
          ". Its rows must be a multiple of 8, and its columns of ", narrowest,
          ", which is 32 bytes"});
  return {rows, columns, int{sizeof(T)}};
}

/// Lets the other parts of kiln/tile see how a tile is stored.
struct TileAccess {
  template <class T>
  static SharedTile<T> make(const Var<T*>& data, const TileLayout& layout) {
    return {data, layout};
  }
  template <class T>
  static const TileLayout& layout(const SharedTile<T>& tile) {
    return tile.layout_;
  }
  template <class T>
  static bool is_transposed(const SharedTile<T>& tile) {
    return tile.is_transposed_;
  }
};

}  // namespace detail

/// A swizzled matrix in shared memory, or a part of one. Its shape is known while tracing. Like a
/// `Span`, copying it touches no elements.
template <class T>
class SharedTile {
  using Where = detail::SourceLocation;

 public:
  using value_type = T;

  int rows() const { return is_transposed_ ? columns_ : rows_; }
  int columns() const { return is_transposed_ ? rows_ : columns_; }

  Var<T>& operator()(const detail::Subscript& row, const detail::Subscript& column) const {
    const Var<Index> i(detail::FromNode{row.take()}), j(detail::FromNode{column.take()});
    const Var<int> offset = is_transposed_ ? offset_of(j, i) : offset_of(i, j);
    // With strides of 0, the indices only get their bounds checked.
    return span_of(data_ + offset, {rows(), columns()}, {0, 0})(i, j);
  }

  /// The same elements with rows and columns exchanged.
  SharedTile transpose() const {
    SharedTile result = *this;
    result.is_transposed_ = !is_transposed_;
    return result;
  }

  /// Cuts the tile into parts of `rows` x `columns`, and gives part (`i`, `j`).
  template <detail::IntegerValue I, detail::IntegerValue J>
  SharedTile subtile(int rows, int columns, const I& i, const J& j,
                     Where where = Where::current()) const {
    using namespace detail;
    SharedTile part = *this;
    part.rows_ = is_transposed_ ? columns : rows;
    part.columns_ = is_transposed_ ? rows : columns;
    const int panel = layout_.panel_columns();
    demand(rows > 0 && columns > 0 && rows_ % part.rows_ == 0 && columns_ % part.columns_ == 0,
           where,
           {"a tile of ", describe_matrix(this->rows(), this->columns()),
            " cannot be cut into parts of ", describe_matrix(rows, columns)});
    demand(
        part.rows_ % 8 == 0 && part.columns_ % layout_.chunk_columns() == 0 &&
            (part.columns_ % panel == 0 || panel % part.columns_ == 0),
        where,
        {"this tile has no subtiles of ", describe_matrix(rows, columns),
         ". As it is stored, their rows must be a multiple of 8, and their columns a multiple of ",
         panel, " or a power of two from ", layout_.chunk_columns(), " up"});
    const Var<int> down = part_index(kiln::cast<Index>(i), this->rows() / rows);
    const Var<int> across = part_index(kiln::cast<Index>(j), this->columns() / columns);
    part.first_row_ = first_row_ + (is_transposed_ ? across : down) * part.rows_;
    part.first_column_ = first_column_ + (is_transposed_ ? down : across) * part.columns_;
    return part;
  }

 private:
  friend detail::TileAccess;

  SharedTile(const Var<T*>& data, const detail::TileLayout& layout)
      : data_(data), layout_(layout), rows_(layout.rows), columns_(layout.columns) {}

  template <class I>
  static Var<int> part_index(const I& index, int parts) {
    if constexpr (detail::HostValue<I>) {
      if (index >= 0 && index < parts) return static_cast<int>(index);
    }
    const Var<Index> own = index;
    assert_(own >= 0 && own < parts, "this subtile lies outside its tile");
    return detail::make_expression<detail::Op::part_index, int>({}, kiln::cast<int>(own), parts);
  }

  /// Of an element as it is stored. A part starts at a multiple of 8 rows, where the swizzle
  /// repeats.
  Var<int> offset_of(const Var<Index>& row, const Var<Index>& column) const {
    const int width = layout_.panel_columns(), bytes = layout_.panel_bytes();
    const Var<unsigned> i = kiln::cast<unsigned>(row);
    const Var<unsigned> j = kiln::cast<unsigned>(column) + first_column_;
    const auto swizzle =
        i / (128 / bytes) % (bytes / detail::chunk_bytes) * layout_.chunk_columns();
    return kiln::cast<int>(j / width * layout_.panel_stride() + (i + first_row_) * width +
                           (j % width ^ swizzle));
  }

  Var<T*> data_;
  detail::TileLayout layout_;
  int rows_, columns_;  ///< These four are as the tile is stored.
  Var<int> first_row_ = 0, first_column_ = 0;
  bool is_transposed_ = false;
};

/// New, uninitialised tiles of one shape, such as the stages of a pipeline.
template <class T>
class SharedTiles {
 public:
  SharedTiles(int count, int rows, int columns,
              detail::SourceLocation where = detail::SourceLocation::current())
      : layout_(detail::checked_tile_layout<T>(rows, columns, where)),
        memory_(shared<T, swizzle_period>(count, Index{rows} * columns)) {}

  SharedTile<T> operator[](const detail::Subscript& index) const {
    return detail::TileAccess::make(memory_[index].data(), layout_);
  }

 private:
  static constexpr std::size_t swizzle_period = 1024;

  detail::TileLayout layout_;
  Span<T, 2> memory_;
};

/// A new, uninitialised tile that the threads of a block share.
template <class T>
SharedTile<T> shared_tile(int rows, int columns,
                          detail::SourceLocation where = detail::SourceLocation::current()) {
  return SharedTiles<T>(1, rows, columns, where)[0];
}

}  // namespace kiln
