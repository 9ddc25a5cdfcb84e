// Copies from global to shared memory that run while the thread goes on (`cp.async`).
#pragma once

#include <kiln/tile/untyped/shared_tile.hpp>

namespace kiln::detail::untyped {

/// The address of an element as an integer, so the element need not exist.
inline Value address_in(const Span& matrix, const Operand& row, const Operand& column) {
  return apply(Op::address_bits, types::i64, {matrix.data()}) +
         (row * matrix.stride(0) + column * matrix.stride(1)) * size_of(matrix.element_type());
}

/// Shares a tile among `threads` threads, in runs of `length` elements along its rows.
inline void for_each_run(const SharedTile& tile, int length, int threads,
                         Callback<void(const Value& row, const Value& column)> visit) {
  const int across = tile.columns() / length, runs = tile.rows() * across;
  const Value rank = as_unsigned(thread_rank()) % threads;
  for (const Value pass : range((runs + threads - 1) / threads).unroll(length > 1 ? fully : 4)) {
    const Value run = rank + pass * threads;
    if_(runs % threads == 0 || run < runs,
        [&] { visit(as_int(run / across), as_int(run % across) * length); });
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
  for_each_run(to, 1, threads, [&](const Value& down, const Value& across) {
    const Value i = row + down, j = column + across;
    to(down, across) =
        element_or_zero(i >= 0 && j >= 0 && i < from.extent(0) && j < from.extent(1), from, i, j);
  });
}

/// The same, asynchronously. The corner is not negative, and it and each row start a chunk.
inline void copy_chunks(const SharedTile& to, const Span& from, const Value& row,
                        const Value& column, int threads) {
  const int size = to.layout().element_bytes;
  const Value corner = address_in(from, row, column);
  const Value rows = from.extent(0) - row, columns = from.extent(1) - column;
  const auto copy = [&](bool is_whole) {
    for_each_run(to, chunk_bytes / size, threads, [&](const Value& i, const Value& j) {
      perform(Op::copy_async,
              {chunk_bytes, address_of(to(i, j)), corner + (i * from.stride(0) + j) * size,
               is_whole ? Value(chunk_bytes)
                        : select(i < rows && j < columns,
                                 as_int(min(columns, to.columns()) - j) * size, 0)});
    });
  };
  // A copy whose length is not a constant takes several more instructions.
  if_(rows >= to.rows() && columns >= to.columns(), [&] { copy(true); }, [&] { copy(false); });
}

inline void copy_async(const SharedTile& to, const Span& from, const Value& row,
                       const Value& column, int threads, SourceLocation where = {}) {
  demand(
      threads >= 1 && threads <= 1024, where,
      {"copy_async cannot share a tile among ", threads, " threads. Give the size of the block"});
  if (to.is_transposed()) return copy_async(to.transpose(), from.transpose(), column, row, threads);
  const Value starts = address_in(from, row, column) | from.stride(0) * size_of(to.type());
  if_(
      from.stride(1) == 1 && starts % chunk_bytes == 0 && row >= 0 && column >= 0,
      [&] { copy_chunks(to, from, row, column, threads); },
      [&] { copy_elements(to, from, row, column, threads); });
}

}  // namespace kiln::detail::untyped
