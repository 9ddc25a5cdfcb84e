// Warpgroups: four consecutive warps that multiply together (`wgmma`), and trade registers.
#pragma once

#include <kiln/tile/fragment.hpp>
#include <kiln/tile/untyped/wgmma.hpp>

namespace kiln {
namespace detail {

inline void set_registers(Op operation, int count, SourceLocation where) {
  demand(count >= 24 && count <= 256 && count % 8 == 0, where,
         {feature_of(operation), " takes a multiple of 8 from 24 to 256, and not ", count});
  untyped::perform(operation, {count});
}

}  // namespace detail

using detail::untyped::warpgroup_size;

/// This thread's warpgroup in its block. All lanes of the warp must call it.
inline Var<int> warpgroup_id(KILN_WHERE) {
  return detail::perform<int>(detail::Op::warpgroup_id, {}, where);
}

/// As `syncthreads`, for the 128 threads of this warpgroup. None may have returned.
inline void warpgroup_sync(KILN_WHERE) { detail::perform(detail::Op::warpgroup_sync, {}, where); }

/// Leaves each thread of this warpgroup `count` registers, and the rest to other warpgroups.
inline void release_registers(int count, KILN_WHERE) {
  detail::set_registers(detail::Op::release_registers, count, where);
}

/// Raises each thread of this warpgroup to `count` registers, once others have released enough.
inline void claim_registers(int count, KILN_WHERE) {
  detail::set_registers(detail::Op::claim_registers, count, where);
}

/// Starts `c += a * b`, or `c = a * b` unless it `adds`. `a` is a tile of 64 rows, or each warp's
/// `FragmentA` of 16, and each warp's `c` gets 16 rows. All threads of the warpgroup must call it,
/// and `warpgroup_wait` before they use `c` or change a factor.
template <class Sum, class Left, class B, class A = typename Left::value_type>
  requires std::is_base_of_v<SharedTile<A>, Left> || std::is_base_of_v<FragmentA<A>, Left>
void warpgroup_mma(FragmentC<Sum>& c, const Left& a, const SharedTile<B>& b,
                   const Var<bool>& adds = true, KILN_WHERE) {
  using namespace detail;
  static_assert(check_factors<Sum, A, B>());
  static_assert(!std::is_same_v<B, double>, "kiln: warpgroup_mma has no double. Use mma");
  untyped::warpgroup_mma(untyped_of(c), untyped_of(a), untyped_of(b), untyped_of(adds), where);
}

/// Waits until at most `pending` of the warpgroup's products are unfinished, oldest first. `c` is
/// the sum that may be used next.
template <class Sum>
void warpgroup_wait(FragmentC<Sum>& c, int pending = 0, KILN_WHERE) {
  detail::untyped::warpgroup_wait(untyped_of(c), pending, where);
}

}  // namespace kiln
