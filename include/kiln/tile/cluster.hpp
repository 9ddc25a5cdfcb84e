// Clusters: blocks that run together, and reach each other's shared memory.
#pragma once

#include <kiln/tile/intrinsic.hpp>

namespace kiln {

/// The number of blocks in the kernel's `.cluster`. It is known while tracing.
inline int cluster_size(detail::SourceLocation where = detail::SourceLocation::current()) {
  return static_cast<int>(detail::volume(detail::Builder::current(where).program().cluster));
}

/// This block's place in its cluster, with x counting fastest.
inline Var<int> cluster_rank(detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::perform_on<int>(detail::Op::cluster_rank, where);
}

/// As `syncthreads`, for all blocks of the cluster.
inline void cluster_sync(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::perform_on(detail::Op::cluster_sync, where);
}

namespace detail {

/// Raises a `BoundsError` wherever bounds are checked, unless the cluster has such a block.
template <class T>
Var<T*> checked_for_rank(const Var<T*>& own, const Var<int>& rank) {
  return span_of(own, {cluster_size({}), 1}, {0, 0})[rank].data();
}

}  // namespace detail

/// The same shared array in block `rank` of the cluster. Use it after a `cluster_sync`, by which
/// that block has started.
template <class T, int N>
Span<T, N> cluster_shared(const Span<T, N>& own, const Var<int>& rank,
                          detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  const auto other =
      perform_on<T*>(Op::cluster_shared, where, checked_for_rank(own.data(where), rank), rank);
  const NodeId data = node_of(other);
  Shape shape = shape_of(own);
  shape.data = data;
  return Span<T, N>(shape);
}

}  // namespace kiln
