// `SharedTile<T>`: a swizzled matrix in shared memory, and the asynchronous copies that fill it.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/tile/untyped/shared_tile.hpp>

namespace kiln {
namespace detail {

template <class T>
Var<T> typed(const untyped::Operand& value) {
  return Var<T>(FromNode{value.node()});
}

}  // namespace detail

/// A swizzled matrix in shared memory, or a part of one. Its shape is known while tracing. Like a
/// `Span`, copying it touches no elements.
template <class T>
class SharedTile {
 public:
  using value_type = T;

  explicit SharedTile(const detail::untyped::SharedTile& tile) : tile_(tile) {}

  int rows() const { return tile_.rows(); }
  int columns() const { return tile_.columns(); }

  Var<T>& operator()(const detail::Subscript& row, const detail::Subscript& column) const {
    const detail::FromNode i{row.take()}, j{column.take()};
    return detail::refer_to<T>(tile_(i, j).handle().place());
  }

  /// The same elements with rows and columns exchanged.
  SharedTile transpose() const { return SharedTile(tile_.transpose()); }

  /// Cuts the tile into parts of `rows` x `columns`, and gives part (`i`, `j`).
  template <detail::IntegerValue I, detail::IntegerValue J>
  SharedTile subtile(int rows, int columns, const I& i, const J& j, KILN_WHERE) const {
    const Var<Index> down = kiln::cast<Index>(i), across = kiln::cast<Index>(j);
    return SharedTile(tile_.subtile(rows, columns, detail::FromNode{handle_of(down).take()},
                                    detail::FromNode{handle_of(across).take()}, where));
  }

 private:
  friend const detail::untyped::SharedTile& untyped_of(const SharedTile& x) { return x.tile_; }

  detail::untyped::SharedTile tile_;
};

/// New, uninitialised tiles of one shape, such as the stages of a pipeline.
template <class T>
class SharedTiles {
  static_assert(std::has_single_bit(sizeof(T)) && sizeof(T) <= 8 && !std::is_const_v<T>,
                "kiln: the elements of a tile take 1, 2, 4 or 8 bytes, and are not const");

 public:
  SharedTiles(int count, int rows, int columns, KILN_WHERE)
      : tiles_(detail::type_of<T>(), count, rows, columns, where) {}

  SharedTile<T> operator[](const detail::Subscript& index) const {
    return SharedTile<T>(tiles_[detail::FromNode{index.take()}]);
  }

 private:
  detail::untyped::SharedTiles tiles_;
};

/// A new, uninitialised tile that the threads of a block share.
template <class T>
SharedTile<T> shared_tile(int rows, int columns, KILN_WHERE) {
  return SharedTiles<T>(1, rows, columns, where)[0];
}

/// Starts to copy an element of global memory to one of shared memory.
template <class T>
void copy_async(Var<T>& to, const Var<T>& from, KILN_WHERE) {
  using namespace detail;
  constexpr int bytes = sizeof(T);
  static_assert((bytes == 4 || bytes == 8 || bytes == 16) && alignof(T) == sizeof(T),
                "kiln: copy_async moves an aligned element of 4, 8 or 16 bytes. View both arrays "
                "with as<Vec<T, N>>");
  const Var<T*> source(FromNode{address_in_memory(from, where)});
  const Var<T*> target(FromNode{address_in_memory(to, where)});
  untyped::perform(Op::copy_async,
                   {bytes, untyped_of(target), untyped_of(address_bits(source)), bytes});
}

/// Starts to fill a tile from the part of a matrix whose corner is (`row`, `column`), with 0
/// outside the matrix. `threads` consecutive threads share the work, and all must call it. It is
/// asynchronous if each row of that part is contiguous and starts at a multiple of 16 bytes.
template <class T, class From>
  requires std::is_same_v<const From, const T>
void copy_async(const SharedTile<T>& to, const Span<From, 2>& from, const Var<Index>& row,
                const Var<Index>& column, int threads, KILN_WHERE) {
  detail::untyped::copy_async(untyped_of(to), untyped_of(from), untyped_of(row), untyped_of(column),
                              threads, where);
}

/// Makes a group of the copies that this thread has started since the last one.
inline void commit_copies(KILN_WHERE) { detail::perform(detail::Op::commit_copies, {}, where); }

/// Waits until at most `pending` of this thread's groups are unfinished. A barrier then shows the
/// copies to other threads.
inline void wait_copies(int pending = 0, KILN_WHERE) {
  using namespace detail;
  demand(pending >= 0, where, {"wait_copies takes 0 or more groups, and not ", pending});
  untyped::perform(Op::wait_copies, {pending});
}

}  // namespace kiln
