// Warpgroups: four consecutive warps that multiply together, and that share their registers out.
#pragma once

#include <kiln/tile/intrinsic.hpp>

namespace kiln {
namespace detail {

inline void set_registers(Op operation, int count, SourceLocation where) {
  demand(count >= 24 && count <= 256 && count % 8 == 0, where,
         {feature_of(operation), " takes a multiple of 8 from 24 to 256, and not ", count});
  perform_on(operation, where, count);
}

}  // namespace detail

inline constexpr int warpgroup_size = 128;

/// This thread's warpgroup in its block. All lanes of the warp must call it.
inline Var<int> warpgroup_id(detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::perform_on<int>(detail::Op::warpgroup_id, where);
}

/// As `syncthreads`, for the 128 threads of this warpgroup. None may have returned.
inline void warpgroup_sync(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::perform_on(detail::Op::warpgroup_sync, where);
}

/// Leaves each thread of this warpgroup `count` registers, and the rest to other warpgroups.
inline void release_registers(int count,
                              detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::set_registers(detail::Op::release_registers, count, where);
}

/// Raises each thread of this warpgroup to `count` registers, once others have released enough.
inline void claim_registers(int count,
                            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::set_registers(detail::Op::claim_registers, count, where);
}

}  // namespace kiln
