// Clusters: blocks that run together, and reach each other's shared memory.
#pragma once

#include <kiln/tile/intrinsic.hpp>

namespace kiln {
namespace detail::ops {

inline constexpr Snippet cluster_snippet{"cluster", R"(
__device__ inline int kiln_cluster_rank() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}
__device__ inline void kiln_cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
template <class T> __device__ inline T* kiln_in_block(T* own, int rank) {
  T* other;
  asm("mapa.u64 %0, %1, %2;" : "=l"(other) : "l"(own), "r"(rank));
  return other;
}
)",
                                         R"(
inline int kiln_cluster_rank() { return kiln_self->cluster_rank; }
inline void kiln_cluster_sync() { kiln_wait(kiln_Thread::cluster_sync); }
template <class T> inline T* kiln_in_block(T* own, int rank) { return (T*)((char*)own + (rank - kiln_self->cluster_rank) * kiln_self->cluster_stride); }
)"};

// clang-format off
inline constexpr Operation cluster_rank   = since({90}, "cluster_rank",   "kiln_cluster_rank()", cluster_snippet, 0, Code::group_position);
inline constexpr Operation cluster_sync   = since({90}, "cluster_sync",   "kiln_cluster_sync()", cluster_snippet, meeting, Code::barrier);
inline constexpr Operation cluster_shared = ended_by(leave_cluster, since({90}, "cluster_shared", "kiln_in_block($*)", cluster_snippet, 0));
// clang-format on

}  // namespace detail::ops

/// The number of blocks in the kernel's `.cluster`. It is known while tracing.
inline int cluster_size(detail::SourceLocation where = detail::SourceLocation::current()) {
  return static_cast<int>(detail::volume(detail::Trace::current(where).program().cluster));
}

/// This block's place in its cluster, with x counting fastest.
inline Var<int> cluster_rank(detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::perform_on<int>(detail::ops::cluster_rank, where);
}

/// As `syncthreads`, for all blocks of the cluster.
inline void cluster_sync(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::perform_on(detail::ops::cluster_sync, where);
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
      perform_on<T*>(ops::cluster_shared, where, checked_for_rank(own.data(where), rank), rank);
  const NodeId data = node_of(other);
  Shape shape = shape_of(own);
  shape.data = data;
  return Span<T, N>(shape);
}

}  // namespace kiln
