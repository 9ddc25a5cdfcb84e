// The product on sm_90. Blocks stay, and take tile after tile. One thread of the first warpgroup
// keeps the copy engine busy, also during the epilogue, and the other warpgroups multiply.
#pragma once

#include <kiln/algorithm/matmul/outlet.hpp>
#include <kiln/tile/pipeline.hpp>
#include <kiln/tile/tma.hpp>
#include <kiln/tile/warpgroup_mma.hpp>

namespace kiln::detail::gemm {

template <class T, class Out>
void multiply_by_wgmma(const Plan& plan, const TensorMap<const T, 3>& a_map,
                       const TensorMap<const T, 3>& b_map, const TensorMap<Out, 3>& c_map,
                       const Result<float, Out>& c) {
  Builder::current().program().waits_only_for_itself = true;
  const Tiling& tiling = plan.tiling;
  const int warps = (tiling.threads() - warpgroup_size) / warp_size;
  const Stages<T> a(tiling, tiling.rows, plan.a), b(tiling, tiling.columns, plan.b);
  Outlet<float, Out> outlet(c, plan, warps, plan.c_is_aligned ? &c_map : nullptr);
  Pipeline pipeline({.stages = tiling.stages, .consumer_warps = warps, .is_multicast = true});

  const Var<int> steps =
      kiln::cast<int>(a_map.extent(plan.a.is_across ? 1 : 2) - 1) / tiling.depth + 1;
  const auto for_each_tile = [&](const auto& visit) {
    Var<unsigned> tile = block_idx().x / tiling.cluster;
    while_([&] { return tile < c.tiles(); },
           [&] {
             Corner corner = c.corner_of(tile);
             if (tiling.cluster > 1) corner.row += cluster_rank() * tiling.rows;
             visit(corner);
             tile += grid_dim().x / tiling.cluster;
           });
  };

  // The copies take indices of type `int`, which need no test of their range.
  const auto produce = [&](const Corner& corner) {
    const Var<int> a_batch = batch_in(a_map, corner), b_batch = batch_in(b_map, corner);
    for (const auto step : range(steps).unroll(1)) {
      const Var<int> start = step * tiling.depth;
      pipeline.produce([&](const Var<int>& stage, const Barrier& full) {
        a.fill(stage, corner.row, start, [&](const auto& tile, Var<int> i, Var<int> j) {
          tma_load(tile, a_map, {a_batch, i, j}, full);
        });
        b.fill(stage, corner.column, start, [&](const auto& tile, Var<int> i, Var<int> j) {
          if (tiling.cluster == 1) return tma_load(tile, b_map, {b_batch, i, j}, full);
          tma_multicast(tile, b_map, {b_batch, i, j}, full);
        });
      });
    }
  };

  const Var<int> group = warpgroup_id() - 1;
  const Var<int> warp = thread_idx().x / warp_size - warpgroup_size / warp_size;
  const auto consume = [&](const Corner& corner) {
    FragmentC<float> sums(16, tiling.columns);
    Var<int> previous;
    // A stage is released one step late, so that the tensor cores always have the next to go on
    // with.
    for (const auto step : range(steps).unroll(1)) {
      const Var<int> stage = pipeline.wait();
      warpgroup_mma(sums, a[stage].subtile(tiling.part_rows, tiling.depth, group, 0),
                    b[stage].transpose());
      warpgroup_wait(sums, 1);
      if_(step > 0, [&] { pipeline.release(previous); });
      previous = stage;
    }
    warpgroup_wait(sums);
    pipeline.release(previous);
    outlet.store(sums, warp, {corner.batch, corner.row + warp * sums.rows(), corner.column});
  };

  // Three warpgroups start with 168 registers each, which is too few for the widest tile.
  const bool trades_registers = tiling.threads() > 2 * warpgroup_size;
  if_(group < 0, [&] {
    if (trades_registers) release_registers(40);
    if_(thread_idx().x == 0, [&] { for_each_tile(produce); });
  }).else_([&] {
    if (trades_registers) claim_registers(232);
    for_each_tile(consume);
  });
  // Its neighbour may still be releasing this block's stages.
  if (tiling.cluster > 1) cluster_sync();
}

}  // namespace kiln::detail::gemm
