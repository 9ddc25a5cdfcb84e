// Warpgroups: four consecutive warps that multiply together, and that share their registers out.
#pragma once

#include <kiln/tile/intrinsic.hpp>

namespace kiln {
namespace detail {
namespace ops {

// The shuffle tells the compiler that a warp agrees on the number, so that what follows from it can
// live in uniform registers. Barrier 0 is that of syncthreads.
inline constexpr Snippet warpgroup_snippet{"warpgroup",
                                           R"(
__device__ inline int kiln_warpgroup() { return __shfl_sync(~0u, kiln_thread_rank() / 128, 0); }
__device__ inline void kiln_warpgroup_sync() { asm volatile("barrier.sync %0, 128;" :: "r"(1 + kiln_thread_rank() / 128) : "memory"); }
template <int Count> __device__ __forceinline__ void kiln_release_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(Count)); }
template <int Count> __device__ __forceinline__ void kiln_claim_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(Count)); }
)",
                                           R"(
inline int kiln_warpgroup() { return kiln_thread_rank() / 128; }
inline void kiln_warpgroup_sync() { kiln_wait(kiln_Thread::warpgroup_sync); }
template <int Count> inline void kiln_release_registers() {}
template <int Count> inline void kiln_claim_registers() {}
)",
                                           {&rank_snippet}};

// clang-format off
inline constexpr Operation warpgroup_id      = since({},        "warpgroup_id",      "kiln_warpgroup()",             warpgroup_snippet, effect::writes, Code::group_position);
inline constexpr Operation warpgroup_sync    = since({},        "warpgroup_sync",    "kiln_warpgroup_sync()",        warpgroup_snippet, meeting, Code::warpgroup_barrier);
inline constexpr Operation release_registers = since({90, 'a'}, "release_registers", "kiln_release_registers<$0>()", warpgroup_snippet, effect::writes | effect::binds);
inline constexpr Operation claim_registers   = since({90, 'a'}, "claim_registers",   "kiln_claim_registers<$0>()",   warpgroup_snippet, effect::writes | effect::binds);
// clang-format on

}  // namespace ops

inline void set_registers(const Operation& operation, int count, SourceLocation where) {
  demand(count >= 24 && count <= 256 && count % 8 == 0, where,
         {operation.name, " takes a multiple of 8 from 24 to 256, and not ", count});
  perform_on(operation, where, count);
}

}  // namespace detail

inline constexpr int warpgroup_size = 128;

/// This thread's warpgroup in its block. All lanes of the warp must call it.
inline Var<int> warpgroup_id(detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::perform_on<int>(detail::ops::warpgroup_id, where);
}

/// As `syncthreads`, for the 128 threads of this warpgroup. None may have returned.
inline void warpgroup_sync(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::perform_on(detail::ops::warpgroup_sync, where);
}

/// Leaves each thread of this warpgroup `count` registers, and the rest to other warpgroups.
inline void release_registers(int count,
                              detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::set_registers(detail::ops::release_registers, count, where);
}

/// Raises each thread of this warpgroup to `count` registers, once others have released enough.
inline void claim_registers(int count,
                            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::set_registers(detail::ops::claim_registers, count, where);
}

}  // namespace kiln
