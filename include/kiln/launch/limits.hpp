// From the launch that a user asks for to one that the device can run, or to an error.
#pragma once

#include <algorithm>
#include <bit>
#include <string>

#include <kiln/backend/backend.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail {

/// `extent` rounded up to a power of two, but no more than `most`, itself a power of two.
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
  if (work.y == 1 && work.z == 1) return kernel.preferred_threads;
  if (is_within(work, device.max_grid))
    return spread_block(kernel.preferred_threads, work, warp_size, device.max_block.z);

  const auto most = static_cast<Index>(std::bit_floor(static_cast<unsigned>(kernel.max_threads)));
  const Dim3 needed = blocks_for(work, device.max_grid);
  const Index rows = power_for(needed.y, most);
  const Index planes = power_for(needed.z, std::min(most / rows, device.max_block.z));
  const Dim3 rest =
      spread_block(std::max<Index>(kernel.preferred_threads / rows / planes, 1),
                   blocks_for(work, {1, rows, planes}), warp_size, device.max_block.z / planes);
  return {rest.x, rest.y * rows, rest.z * planes};
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_negative(const Launch& launch,
                                                                   const std::string& kernel) {
  const bool blames_grid = least(launch.grid) < 0;
  fail<LaunchError>(
      launch.origin.where,
      {"cannot launch ", kernel, " with a ", blames_grid ? "grid" : "block", " of ",
       describe(blames_grid ? launch.grid : launch.block), ": each size must be 0 or more"});
}

/// Checks what does not depend on the compiled kernel. Returns whether there are any threads.
inline bool has_threads(const Launch& launch, const std::string& kernel) {
  const Index least_block = launch.origin.counts_threads ? 1 : least(launch.block);
  if (least(launch.grid) < 0 || least_block < 0) refuse_negative(launch, kernel);
  return least(launch.grid) > 0 && least_block > 0;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_shared_memory(SourceLocation where,
                                                                        const std::string& kernel,
                                                                        Index own, Index asked,
                                                                        const DeviceInfo& device) {
  fail<LaunchError>(
      where, {"cannot launch ", kernel, " with ", asked, " bytes of dynamic shared memory and ",
              own, " bytes of shared arrays: ", device.name, " allows 0 to ",
              device.max_shared_bytes, " bytes in a block"});
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_geometry(SourceLocation where,
                                                                   const std::string& name,
                                                                   const Geometry& geometry,
                                                                   const LoadedKernel& kernel,
                                                                   const DeviceInfo& device) {
  const auto refuse = [&](Pieces request, Pieces limit) {
    fail<LaunchError>(where,
                      {"cannot launch ", name, " with ", concat(request), ": ", concat(limit)});
  };
  const auto all_axes = [](const Dim3& size) {
    return concat({"{", size.x, ", ", size.y, ", ", size.z, "}"});
  };
  const std::string block = concat({"a block of ", describe(geometry.block), " threads"});
  if (!is_within(geometry.grid, device.max_grid)) {
    refuse({"a grid of ", describe(geometry.grid), " blocks"},
           {device.name, " allows at most ", all_axes(device.max_grid),
            ". Give each block more work, as grid_stride or a larger tile does"});
  }
  if (!is_within(geometry.block, device.max_block)) {
    refuse({block}, {device.name, " allows at most ", all_axes(device.max_block), ", and ",
                     device.max_threads, " in all"});
  }
  const Index threads = volume(geometry.block);
  const std::string total = threads == geometry.block.x ? "" : concat({", which is ", threads});
  if (threads > device.max_threads)
    refuse({block, total}, {device.name, " allows at most ", device.max_threads});
  if (kernel.traits.max_threads == kernel.max_threads)
    refuse({block, total}, {"its .max_threads is ", kernel.max_threads});
  refuse({block, total},
         {"it uses ", kernel.registers, " registers in each thread, which allows at most ",
          kernel.max_threads,
          ". Use a smaller block, or set .max_threads so that the compiler uses fewer"});
  __builtin_unreachable();
}

/// Blocks that wait for each other must all run at once.
[[gnu::noinline]] inline void check_cooperative(SourceLocation where, const std::string& name,
                                                const Geometry& geometry,
                                                const LoadedKernel& kernel, Backend& backend) {
  const Index threads = volume(geometry.block);
  const Index most =
      backend.resident_blocks(kernel, threads, static_cast<Index>(geometry.shared_bytes));
  if (volume(geometry.grid) <= most) return;
  fail<LaunchError>(
      where, {"cannot launch ", name, " with ", volume(geometry.grid), " blocks of ", threads,
              " threads: it calls grid_sync, so its launch is cooperative. ",
              "All blocks must run at once, and ", backend.info().name, " holds at most ", most,
              ". Launch compile(args...).max_cooperative_blocks(", threads,
              ") blocks, and loop with grid_stride"});
}

/// A grid is made of whole clusters. One that kiln chose grows to that.
[[gnu::noinline]] inline void fit_clusters(const Launch& launch, const Dim3& cluster,
                                           const std::string& name, Dim3& grid) {
  const Dim3 clusters = blocks_for(grid, cluster);
  const Dim3 whole{clusters.x * cluster.x, clusters.y * cluster.y, clusters.z * cluster.z};
  if (whole != grid && !launch.origin.counts_threads) {
    fail<LaunchError>(
        launch.origin.where,
        {"cannot launch ", name, " with a grid of ", describe(grid), " blocks: its .cluster is ",
         describe(cluster), ", and a grid is made of whole clusters. Launch ", describe(whole)});
  }
  grid = whole;
}

/// `reserved` is the dynamic shared memory that the kernel's own arrays take.
inline Geometry resolve_geometry(const Launch& launch, const LoadedKernel& kernel, Index reserved,
                                 const DeviceInfo& device, const std::string& name) {
  Geometry geometry{launch.grid, launch.block};
  if (launch.origin.counts_threads) {
    geometry.block = choose_block(launch.grid, kernel, device);
    geometry.grid = blocks_for(launch.grid, geometry.block);
  }
  if (volume(kernel.traits.cluster) > 1)
    fit_clusters(launch, kernel.traits.cluster, name, geometry.grid);
  if (!is_within(geometry.grid, device.max_grid) || !is_within(geometry.block, device.max_block) ||
      volume(geometry.block) > kernel.max_threads) {
    refuse_geometry(launch.origin.where, name, geometry, kernel, device);
  }
  const Index own = kernel.static_shared_bytes + reserved;
  if (launch.shared_bytes < 0 || launch.shared_bytes > device.max_shared_bytes - own) {
    refuse_shared_memory(launch.origin.where, name, own, launch.shared_bytes, device);
  }
  geometry.shared_bytes = static_cast<std::size_t>(reserved + launch.shared_bytes);
  return geometry;
}

}  // namespace kiln::detail
