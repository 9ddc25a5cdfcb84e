// The block for a launch that leaves it to kiln.
#pragma once

#include <algorithm>
#include <bit>

#include <kiln/backend/backend.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail {

/// The least power of two that holds `extent`, or else `most`, which is one.
inline Index power_for(Index extent, Index most) {
  return static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(std::min(extent, most))));
}

/// Spreads `threads` over the axes of `work`, with `row` of them along x where x is long enough.
/// The three numbers are powers of two.
inline Dim3 spread_block(Index threads, const Dim3& work, Index row, Index most_planes) {
  const Index x = power_for(work.x, std::min(threads, row));
  const Index y = power_for(work.y, threads / x);
  const Index z = power_for(work.z, std::min(threads / x / y, most_planes));
  return {threads / y / z, y, z};
}

/// For `cover`. A warp stays along x, unless the grid would then be too long along y or z.
inline Dim3 choose_block(const Dim3& work, const LoadedKernel& kernel, const DeviceInfo& device) {
  constexpr Index warp = 32;
  if (work.y == 1 && work.z == 1) return kernel.preferred_threads;
  if (is_within(work, device.max_grid))
    return spread_block(kernel.preferred_threads, work, warp, device.max_block.z);

  const auto most = static_cast<Index>(std::bit_floor(static_cast<unsigned>(kernel.max_threads)));
  const Dim3 needed = blocks_for(work, device.max_grid);
  const Index rows = power_for(needed.y, most);
  const Index planes = power_for(needed.z, std::min(most / rows, device.max_block.z));
  const Dim3 rest =
      spread_block(std::max<Index>(kernel.preferred_threads / rows / planes, 1),
                   blocks_for(work, {1, rows, planes}), warp, device.max_block.z / planes);
  return {rest.x, rest.y * rows, rest.z * planes};
}

}  // namespace kiln::detail
