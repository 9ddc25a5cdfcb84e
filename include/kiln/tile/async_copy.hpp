// Copies from global to shared memory that run while the thread goes on (`cp.async`).
#pragma once

#include <kiln/tile/shared_tile.hpp>

namespace kiln {
namespace detail {

/// The address of an element, which need not exist.
template <class T>
Var<Index> address_in(const Span<T, 2>& matrix, const Var<Index>& row, const Var<Index>& column) {
  return address_bits(matrix.data()) +
         (row * matrix.stride(0) + column * matrix.stride(1)) * Index{sizeof(T)};
}

/// Shares a tile among `threads` threads, in runs of `length` along its rows.
template <class T>
void for_each_run(const SharedTile<T>& tile, int length, int threads, const auto& visit) {
  const int across = tile.columns() / length, runs = tile.rows() * across;
  const Var<unsigned> rank = kiln::cast<unsigned>(thread_rank()) % threads;
  const auto passes = range(ceil_div(runs, threads));
  for (const auto pass : length > 1 ? passes.unroll() : passes.unroll(4)) {
    const Var<unsigned> run = rank + pass * threads;
    if_(runs % threads == 0 || run < runs, [&] {
      visit(Var<int>(kiln::cast<int>(run / across)),
            Var<int>(kiln::cast<int>(run % across) * length));
    });
  }
}

/// Fills a tile from (`row`, `column`) on, an element at a time, and with 0 outside the matrix.
template <class T>
void copy_elements(const SharedTile<T>& to, const Span<const T, 2>& from, const Var<Index>& row,
                   const Var<Index>& column, int threads) {
  for_each_run(to, 1, threads, [&](const Var<int>& down, const Var<int>& across) {
    const Var<Index> i = row + down, j = column + across;
    to(down, across) = kiln::select(
        i >= 0 && j >= 0 && i < from.extent(0) && j < from.extent(1),
        [&]() -> Var<T> { return from(i, j); }, [] { return Var<T>(); });
  });
}

/// The same, asynchronously. The corner is not negative, and starts a chunk, as each row does.
template <class T>
void copy_chunks(const SharedTile<T>& to, const Span<const T, 2>& from, const Var<Index>& row,
                 const Var<Index>& column, int threads) {
  constexpr int size = sizeof(T);
  const Var<Index> corner = address_in(from, row, column);
  const Var<Index> rows = from.extent(0) - row, columns = from.extent(1) - column;
  const auto copy = [&](const auto& bytes_left) {
    for_each_run(to, chunk_bytes / size, threads, [&](const Var<int>& i, const Var<int>& j) {
      perform_on(Op::copy_async, {}, chunk_bytes, address_of(to(i, j)),
                 corner + (i * from.stride(0) + j) * size, bytes_left(i, j));
    });
  };
  // A copy whose length is not a constant takes several more instructions.
  if_(rows >= to.rows() && columns >= to.columns(), [&] {
    copy([](const auto& /*i*/, const auto& /*j*/) { return chunk_bytes; });
  }).else_([&] {
    copy([&](const Var<int>& i, const Var<int>& j) -> Var<int> {
      return kiln::select(i < rows && j < columns,
                          kiln::cast<int>(kiln::min(columns, to.columns()) - j) * size, 0);
    });
  });
}

}  // namespace detail

/// Starts to copy an element of global memory to one of shared memory.
template <class T>
void copy_async(Var<T>& to, const Var<T>& from,
                detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  constexpr int bytes = sizeof(T);
  static_assert((bytes == 4 || bytes == 8 || bytes == 16) && alignof(T) == sizeof(T),
                "kiln: copy_async moves an aligned element of 4, 8 or 16 bytes. View both arrays "
                "with as<Vec<T, N>>");
  const Var<T*> source(FromNode{address_in_memory(from, where)});
  const Var<T*> target(FromNode{address_in_memory(to, where)});
  perform_on(Op::copy_async, where, bytes, target, address_bits(source), bytes);
}

/// Starts to fill a tile from the part of a matrix whose corner is (`row`, `column`), with 0
/// outside the matrix. `threads` consecutive threads share the work, and all must call it. It is
/// asynchronous if each row of that part is contiguous and starts at a multiple of 16 bytes.
template <class T, class From>
  requires std::is_same_v<const From, const T>
void copy_async(const SharedTile<T>& to, const Span<From, 2>& from, const Var<Index>& row,
                const Var<Index>& column, int threads,
                detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  demand(
      threads >= 1 && threads <= 1024, where,
      {"copy_async cannot share a tile among ", threads, " threads. Give the size of the block"});
  if (TileAccess::is_transposed(to))
    return copy_async(to.transpose(), from.transpose(), column, row, threads, where);
  const Span<const T, 2> matrix = from;
  const auto starts = address_in(matrix, row, column) | matrix.stride(0) * Index{sizeof(T)};
  if_(matrix.stride(1) == 1 && starts % chunk_bytes == 0 && row >= 0 && column >= 0, [&] {
    copy_chunks(to, matrix, row, column, threads);
  }).else_([&] { copy_elements(to, matrix, row, column, threads); });
}

/// Makes a group of the copies that this thread has started since the last one.
inline void commit_copies(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::perform_on(detail::Op::commit_copies, where);
}

/// Waits until at most `pending` of this thread's groups are unfinished. A barrier then shows the
/// copies to other threads.
inline void wait_copies(int pending = 0,
                        detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::demand(pending >= 0, where, {"wait_copies takes 0 or more groups, and not ", pending});
  detail::perform_on(detail::Op::wait_copies, where, pending);
}

}  // namespace kiln
