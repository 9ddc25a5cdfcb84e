// Swizzled matrices in shared memory, and the asynchronous copies that fill them (`cp.async`).
//
// This folder implements <kiln/tile.hpp> for run-time element types, and matmul is written on it.
// The folder above checks types, forwards here, and documents each function.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>

#include <kiln/ast/builder/untyped.hpp>
#include <kiln/core/abi/site.hpp>

namespace kiln::detail::untyped {

inline std::string describe_matrix(int rows, int columns) { return concat({rows, " x ", columns}); }

constexpr int size_of(const Type& type) { return static_cast<int>(type.size); }

/// A matrix whose elements all lie at `data`, so that indexing it only checks the bounds.
inline Span bounds_check_at(const Operand& data, Index rows, Index columns) {
  return Span(Shape::from_parts(nodes_of({data, rows, columns, Index{0}, Index{0}})));
}

/// The unit in which tiles are swizzled and copied.
inline constexpr int chunk_bytes = 16;

/// A tile is stored as panels of whole columns, up to 128 bytes wide. Within a panel, rows follow
/// each other, and each permutes its chunks so that a column of eight chunks meets every bank.
struct TileLayout {
  int rows, columns, element_bytes;
  /// In place of panels, each row has a spare chunk. No tensor core takes that, but the offsets
  /// between a thread's elements are constants.
  bool is_padded = false;

  int pitch() const { return columns + (is_padded ? chunk_columns() : 0); }
  int panel_bytes() const {
    const int row_bytes = columns * element_bytes;
    return std::min(row_bytes & -row_bytes, 128);
  }
  int panel_columns() const { return panel_bytes() / element_bytes; }
  int chunk_columns() const { return chunk_bytes / element_bytes; }
};

class SharedTile {
 public:
  SharedTile(const Operand& data, const TileLayout& layout)
      : data_(data), layout_(layout), rows_(layout.rows), columns_(layout.columns) {}

  const Type& type() const { return *data_.type().element; }
  const TileLayout& layout() const { return layout_; }
  bool is_transposed() const { return is_transposed_; }
  int rows() const { return is_transposed_ ? columns_ : rows_; }
  int columns() const { return is_transposed_ ? rows_ : columns_; }

  Value& operator()(const Operand& row, const Operand& column) const {
    const Value i = as_index(row), j = as_index(column);
    const Value offset = as_index(is_transposed_ ? offset_of(j, i) : offset_of(i, j));
    const Shape element = Shape::unbounded(Operand(data_).node()).row(offset.handle().take());
    return bounds_check_at(FromNode{element.data}, rows(), columns())(i, j);
  }

  /// The element (`row + down`, `column + across`). In a padded tile, all constant steps from one
  /// (`row`, `column`) share the register that holds its address.
  Value& near(const Value& row, const Value& column, const Value& down, const Value& across) const {
    if (!layout_.is_padded) return (*this)(row + down, column + across);
    const Value own = as_index(is_transposed_ ? offset_of(column, row) : offset_of(row, column));
    const NodeId base =
        Builder::current().snapshot(Shape::unbounded(node_of(data_)).row(node_of(own)).data);
    const Value offset =
        is_transposed_ ? across * layout_.pitch() + down : down * layout_.pitch() + across;
    return Value::at(Shape::unbounded(base).element({node_of(as_index(offset))}));
  }

  SharedTile transpose() const {
    SharedTile result = *this;
    result.is_transposed_ = !is_transposed_;
    return result;
  }

  SharedTile subtile(int rows, int columns, const Operand& i, const Operand& j,
                     SourceLocation where = {}) const {
    const int height = is_transposed_ ? columns : rows, width = is_transposed_ ? rows : columns;
    const int panel = layout_.panel_columns(), chunk = layout_.chunk_columns();
    demand(rows > 0 && columns > 0 && rows_ % height == 0 && columns_ % width == 0, where,
           {"a tile of ", describe_matrix(this->rows(), this->columns()),
            " cannot be cut into parts of ", describe_matrix(rows, columns)});
    const bool fits_panels = width % panel == 0 || panel % width == 0;
    demand(
        height % 8 == 0 && width % chunk == 0 && fits_panels, where,
        {"this tile has no subtiles of ", describe_matrix(rows, columns),
         ". As it is stored, their rows must be a multiple of 8, and their columns a multiple of ",
         panel, " or a power of two from ", chunk, " up"});
    const Value down = part_index(as_index(i), this->rows() / rows);
    const Value across = part_index(as_index(j), this->columns() / columns);
    return part(rows, columns, down * rows, across * columns);
  }

  /// The part with this corner, which as it is stored must be in a row that is a multiple of 8.
  SharedTile part(int rows, int columns, const Value& row, const Value& column) const {
    SharedTile result = *this;
    result.rows_ = is_transposed_ ? columns : rows;
    result.columns_ = is_transposed_ ? rows : columns;
    result.first_row_ = first_row_ + (is_transposed_ ? column : row);
    result.first_column_ = first_column_ + (is_transposed_ ? row : column);
    return result;
  }

 private:
  static Value part_index(const Value& index, int parts) {
    const Builder builder = Builder::current();
    const auto known = builder.known_integer(index.handle().expression());
    if (known && *known >= 0 && *known < parts) return static_cast<int>(*known);
    builder.require(Op::check, (index >= 0 && index < parts).handle().take(),
                    raise_as<AssertionError>,
                    "assertion failed: this subtile lies outside its tile");
    return apply(Op::part_index, types::i32, {as_int(index), parts});
  }

  /// Takes indices as the tile is stored. The swizzle can ignore `first_row_`, because that is a
  /// multiple of its period of 8 rows.
  Value offset_of(const Value& row, const Value& column) const {
    // Signed sums let the compiler move their constants into the instruction.
    const Value i = as_int(row) + first_row_, j = as_int(column) + first_column_;
    if (layout_.is_padded) return i * layout_.pitch() + j;
    const int width = layout_.panel_columns(), bytes = layout_.panel_bytes();
    const Value swizzle =
        as_unsigned(row) / (128 / bytes) % (bytes / chunk_bytes) * layout_.chunk_columns();
    return as_int(as_unsigned(j) / width) * (layout_.rows * width) + i * width +
           as_int(as_unsigned(j) % width ^ swizzle);
  }

  Value data_;
  TileLayout layout_;
  int rows_, columns_;  ///< As the tile is stored, like the corner below.
  Value first_row_ = 0, first_column_ = 0;
  bool is_transposed_ = false;
};

class SharedTiles {
 public:
  SharedTiles(const Type& type, int count, int rows, int columns, SourceLocation where = {})
      : SharedTiles(type, count, {rows, columns, size_of(type)}, where) {}
  SharedTiles(const Type& type, int count, const TileLayout& layout, SourceLocation where = {})
      : layout_(layout), memory_(declare(type, count, where)) {}

  const TileLayout& layout() const { return layout_; }
  SharedTile operator[](const Operand& index) const { return {memory_.row(index).data(), layout_}; }

 private:
  Span declare(const Type& type, int count, SourceLocation where) const {
    constexpr std::size_t swizzle_period = 1024;
    const int rows = layout_.rows, columns = layout_.columns, unit = 2 * layout_.chunk_columns();
    demand(
        rows > 0 && columns > 0 && rows % 8 == 0 && columns % unit == 0, where,
        {"a shared tile cannot be ", describe_matrix(rows, columns),
         ". Its rows must be a multiple of 8, and its columns of ", unit, ", which is 32 bytes"});
    return shared(type, {count, Index{rows} * layout_.pitch()},
                  layout_.is_padded ? chunk_bytes : swizzle_period);
  }

  TileLayout layout_;
  Span memory_;
};

/// The address of an element as an integer, so the element need not exist.
inline Value address_in(const Span& matrix, const Operand& row, const Operand& column) {
  return apply(Op::address_bits, types::i64, {matrix.data()}) +
         (row * matrix.stride(0) + column * matrix.stride(1)) * size_of(matrix.element_type());
}

/// Shares a tile among `threads` threads, in runs of `length` elements along its rows.
inline void for_each_run(const SharedTile& tile, int length, int threads, bool unrolls,
                         Callback<void(const Value& row, const Value& column)> visit) {
  const int across = tile.columns() / length, runs = tile.rows() * across;
  const Value rank = as_unsigned(thread_rank()) % threads;
  const Range passes = range((runs + threads - 1) / threads);
  for (const Value pass : unrolls ? passes.unroll() : passes.unroll(length == 1 ? 4 : 1)) {
    const Value run = rank + pass * threads;
    // Where it can, a pass adds a constant to the thread's row.
    const Value row = threads % across == 0 ? as_int(rank / across) + pass * (threads / across)
                                            : as_int(run / across);
    if_(runs % threads == 0 || run < runs, [&] { visit(row, as_int(run % across) * length); });
  }
}

/// An element of a matrix if it `is_inside`, and else 0.
inline Value element_or_zero(const Operand& is_inside, const Span& matrix, const Value& row,
                             const Value& column) {
  const Type& type = matrix.element_type();
  return value_of(select_by_branch(
      is_inside.node(), type, no_node, [&] { return matrix(row, column).handle().place(); },
      [&] { return zero(type).handle().take(); }));
}

/// Fills a tile from (`row`, `column`) on, an element at a time, and with 0 outside the matrix.
inline void copy_elements(const SharedTile& to, const Span& from, const Value& row,
                          const Value& column, int threads) {
  for_each_run(to, 1, threads, false, [&](const Value& down, const Value& across) {
    const Value i = row + down, j = column + across;
    to(down, across) =
        element_or_zero(i >= 0 && j >= 0 && i < from.extent(0) && j < from.extent(1), from, i, j);
  });
}

/// As `copy_elements`, but by `cp.async` and in runs of `length` elements, which make 4, 8 or 16
/// bytes. The corner is not negative, and each run is contiguous and aligned.
inline void copy_runs(const SharedTile& to, const Span& from, const Value& row, const Value& column,
                      int threads, int length) {
  const int size = to.layout().element_bytes, bytes = length * size;
  const Value corner = address_in(from, row, column);
  const Value rows_left = from.extent(0) - row, columns_left = from.extent(1) - column;
  const auto address = [&](const Value& i, const Value& j) {
    return corner + (i * from.stride(0) + (length == 1 ? j * from.stride(1) : as_index(j))) * size;
  };
  const auto copy = [&](bool unrolls, Callback<Value(const Value&, const Value&)> bytes_left) {
    // A row of a transposed tile comes back to the same bank after eight elements.
    const int runs = to.columns() / length;
    const int across = to.is_transposed() ? std::gcd(runs, 8) : runs, down = threads / across;
    if (!unrolls || threads % across != 0 || to.rows() % down != 0) {
      return for_each_run(to, length, threads, unrolls, [&](const Value& i, const Value& j) {
        perform(Op::copy_async, {bytes, address_of(to(i, j)), address(i, j), bytes_left(i, j)});
      });
    }
    // An address that steps down its column takes no registers from one tile to the next.
    const Value rank = as_unsigned(thread_rank()) % threads;
    const Value i = as_int(rank / across), j = as_int(rank % across) * length;
    Value source = address(i, j);
    for (const Value pass : range(0, to.rows(), down).unroll()) {
      for (int right = 0; right < to.columns(); right += across * length) {
        perform(Op::copy_async,
                {bytes, address_of(to.near(i, j, pass, right)),
                 source + from.stride(1) * (right * size), bytes_left(i + pass, j + right)});
      }
      source += from.stride(0) * (down * size);
    }
  };
  const auto copy_edge = [&] {
    const Value rows = as_int(max(min(rows_left, to.rows()), 0));
    const Value columns = as_int(max(min(columns_left, to.columns()), 0));
    const auto whole_runs = [&] {
      copy(true, [&](auto& i, auto& j) { return select(i < rows && j < columns, bytes, 0); });
    };
    const auto any_runs = [&] {
      copy(false, [&](auto& i, auto& j) { return select(i < rows, (columns - j) * size, 0); });
    };
    length == 1 ? whole_runs() : if_(columns % length == 0, whole_runs, any_runs);
  };
  // A copy whose length is not a constant takes several more instructions.
  if_(
      rows_left >= to.rows() && columns_left >= to.columns(),
      [&] { copy(true, [&](auto&, auto&) { return Value(bytes); }); }, copy_edge);
}

inline void copy_chunks(const SharedTile& to, const Span& from, const Value& row,
                        const Value& column, int threads) {
  copy_runs(to, from, row, column, threads, to.layout().chunk_columns());
}

inline void copy_async(const SharedTile& to, const Span& from, const Value& row,
                       const Value& column, int threads, SourceLocation where = {}) {
  demand(
      threads >= 1 && threads <= most_block_threads, where,
      {"copy_async cannot share a tile among ", threads, " threads. Give the size of the block"});
  if (to.is_transposed()) return copy_async(to.transpose(), from.transpose(), column, row, threads);
  const Value starts = address_in(from, row, column) | from.stride(0) * size_of(to.type());
  if_(
      from.stride(1) == 1 && starts % chunk_bytes == 0 && row >= 0 && column >= 0,
      [&] { copy_chunks(to, from, row, column, threads); },
      [&] { copy_elements(to, from, row, column, threads); });
}

}  // namespace kiln::detail::untyped
