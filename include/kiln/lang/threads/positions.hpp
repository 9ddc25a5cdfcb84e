// Where a thread is in its grid.
#pragma once

#include <kiln/core/geometry.hpp>
#include <kiln/lang/control/loop.hpp>
#include <kiln/lang/threads/sync.hpp>

namespace kiln {
namespace detail {

/// One `int` for each axis.
struct Position {
  Var<int> x, y, z;
};

inline Position position(Op op, SourceLocation where) {
  const auto along = [&](int axis) { return Var<int>(FromNode{record_position(op, axis, where)}); };
  return {along(0), along(1), along(2)};
}

}  // namespace detail

/// This thread's place in its block.
inline detail::Position thread_idx(KILN_WHERE) {
  return detail::position(detail::Op::thread_idx, where);
}

/// This block's place in the grid.
inline detail::Position block_idx(KILN_WHERE) {
  return detail::position(detail::Op::block_idx, where);
}

/// The threads in a block.
inline detail::Position block_dim(KILN_WHERE) {
  return detail::position(detail::Op::block_dim, where);
}

/// The blocks in the grid.
inline detail::Position grid_dim(KILN_WHERE) {
  return detail::position(detail::Op::grid_dim, where);
}

/// This thread's place in the whole grid, along axis 0 (x), 1 (y) or 2 (z).
inline Var<Index> global_id(int axis = 0, KILN_WHERE) {
  return Var<Index>(detail::FromNode{detail::record_position(detail::Op::global_id, axis, where)});
}

/// The threads in the whole grid, along an axis.
inline Var<Index> global_size(int axis = 0, KILN_WHERE) {
  return Var<Index>(
      detail::FromNode{detail::record_position(detail::Op::global_size, axis, where)});
}

/// A device loop that shares 0 to `count - 1` among the grid's threads along x.
template <detail::IntegerValue Count>
auto grid_stride(Count&& count, KILN_WHERE) {
  return range(global_id(0, where), cast<Index>(std::forward<Count>(count)), global_size(0, where),
               where);
}

}  // namespace kiln
