// The product on tensor cores: by `mma`, and on sm_90 by `wgmma` with TMA.
#pragma once

#include <kiln/algorithm/matmul/output.hpp>
#include <kiln/tile/untyped/tma.hpp>
#include <kiln/tile/untyped/wgmma.hpp>

namespace kiln::detail::untyped::matmul {

/// The stages of a factor, stored as it is in memory. Its "lines" are rows of a, or columns of b.
class Stages {
 public:
  Stages(const Type& type, const Tiling& tiling, int lines, Storage storage)
      : is_transposed_(storage.is_transposed),
        tiles_(type, tiling.stages, is_transposed_ ? tiling.depth : lines,
               is_transposed_ ? lines : tiling.depth) {}

  /// Calls `load(tile, row, column)` with the tile and its corner as they are stored.
  void fill(const Value& stage, const Value& line, const Value& depth, const auto& load) const {
    load(tiles_[stage], is_transposed_ ? depth : line, is_transposed_ ? line : depth);
  }

  /// With a line in each row.
  SharedTile operator[](const Value& stage) const {
    return is_transposed_ ? tiles_[stage].transpose() : tiles_[stage];
  }

 private:
  bool is_transposed_;
  SharedTiles tiles_;
};

/// Stages a warp's results in shared memory, up to 128 bytes of 16 rows at a time, so that its
/// stores to c are coalesced. Each warp has its own buffers, and so waits for no other.
class WarpEpilogue {
 public:
  /// With a `map`, TMA empties one buffer while the warp fills a second.
  WarpEpilogue(const Output& c, const Plan& plan, int warps, const TensorMap* map = nullptr)
      : c_(c),
        map_(map),
        is_aligned_(plan.c_is_aligned),
        width_(std::min(128 / size_of(c.type()), plan.tiling.part_columns)),
        buffers_(c.type(), map != nullptr ? 2 * warps : warps, height, width_) {}

  void store(const Fragment& sums, const Value& warp, const Corner& at) {
    const int across = sums.columns() / width_;
    for (const Value piece : range(sums.rows() / height * across).unroll()) {
      const Corner corner{at.batch, at.row + piece / across * height,
                          at.column + piece % across * width_};
      const Fragment values(FragmentRole::c, sums.type(), height, width_);
      for (const Value k : range(values.size()).unroll()) {
        values[k] = c_.apply_epilogue(sums[piece * values.size() + k], corner.batch,
                                      corner.row + values.row(k), corner.column + values.column(k));
      }
      map_ != nullptr ? store_by_tma(values, warp, corner) : store_by_lanes(values, warp, corner);
    }
  }

 private:
  static constexpr int height = 16;

  void stage(const Fragment& values, const SharedTile& buffer) const {
    syncwarp();
    values.store(buffer, [&](const Value& x) { return cast(c_.type(), x); });
  }

  void store_by_tma(const Fragment& values, const Value& warp, const Corner& at) {
    const SharedTile buffer = buffers_[2 * warp + turn_];
    turn_ ^= 1;
    if_(lane_id() == 0, [] { perform(Op::wait_stores, {1}); });
    stage(values, buffer);
    perform(Op::async_fence);
    syncwarp();
    // Clearing the signs lets the compiler drop what `tma_store` does for a negative corner.
    const Value batch = as_int(at.batch) & INT32_MAX, row = as_int(at.row) & INT32_MAX,
                column = as_int(at.column) & INT32_MAX;
    if_(lane_id() == 0, [&] { tma_store(*map_, nodes_of({batch, row, column}), buffer); });
  }

  void store_by_lanes(const Fragment& values, const Value& warp, const Corner& at) const {
    const SharedTile buffer = buffers_[warp];
    const int chunk = buffer.layout().chunk_columns();
    stage(values, buffer);
    syncwarp();
    const auto store_vector = [&](const Value& i, const Value& j) {
      vector_at(c_(at.batch, at.row + i, at.column + j), chunk) = vector_at(buffer(i, j), chunk);
    };
    const auto store_element = [&](const Value& i, const Value& j) {
      const Value row = at.row + i, column = at.column + j;
      if_(c_.holds(row, column), [&] { c_(at.batch, row, column) = buffer(i, j); });
    };
    if_(
        is_aligned_ && c_.holds(at.row + (height - 1), at.column + (width_ - 1)),
        [&] { for_each_run(buffer, chunk, warp_size, store_vector); },
        [&] { for_each_run(buffer, 1, warp_size, store_element); });
  }

  const Output& c_;
  const TensorMap* map_;
  bool is_aligned_;
  int width_;
  SharedTiles buffers_;
  Value turn_ = 0;
};

/// All threads copy, some stages ahead. With asynchronous copies, both factors must be aligned.
inline void multiply_by_mma(const Plan& plan, const Span& a_stored, const Span& b_stored,
                            const Output& c) {
  const Tiling& tiling = plan.tiling;
  const Type& type = a_stored.element_type();
  const Stages a(type, tiling, tiling.rows, plan.a), b(type, tiling, tiling.columns, plan.b);
  const Corner corner = c.corner_of(as_unsigned(block_idx()));
  const Value depth = a_stored.extent(plan.a.is_transposed ? 1 : 2);

  const auto copy = plan.has_async_copies ? copy_chunks : copy_elements;
  const auto from = [&](const Span& stored) {
    return [&, matrix = stored.row(corner.batch_in(stored))](auto&& tile, auto& row, auto& column) {
      copy(tile, matrix, row, column, tiling.threads());
    };
  };
  const auto load_a = from(a_stored);
  const auto load_b = from(b_stored);
  const auto fetch = [&](const Value& stage, const Value& start) {
    a.fill(stage, corner.row, start, load_a);
    b.fill(stage, corner.column, start, load_b);
    if (plan.has_async_copies) perform(Op::commit_copies);
  };

  const int rows = tiling.part_rows, columns = tiling.part_columns, ahead = tiling.stages - 1;
  const int warps_across = tiling.columns / columns, length = step_depth(type);
  const Value warp = thread_idx() / warp_size;
  const Value down = warp / warps_across, across = warp % warps_across;
  const Fragment sums(FragmentRole::c, sum_type(type), rows, columns);
  sums.fill(zero(sums.type()));
  for (const Value stage : range(ahead).unroll(1)) fetch(stage, as_index(stage * tiling.depth));
  Value stage = 0, spent = ahead;
  for (const Value start : range(0, depth, tiling.depth).unroll(1)) {
    if (plan.has_async_copies) perform(Op::wait_copies, {ahead - 1});
    syncthreads();
    for (const Value step : range(tiling.depth / length).unroll()) {
      const Fragment left(FragmentRole::a, a[stage].subtile(rows, length, down, step));
      const Fragment right(FragmentRole::b,
                           b[stage].subtile(columns, length, across, step).transpose());
      if_(step == 0, [&] { fetch(spent, start + ahead * tiling.depth); });
      mma(sums, left, right);
    }
    spent = stage;
    stage = select(stage == ahead, 0, stage + 1);
  }
  if (plan.has_async_copies) perform(Op::wait_copies, {0});
  WarpEpilogue(c, plan, tiling.threads() / warp_size)
      .store(sums, warp,
             {corner.batch, corner.row + down * rows, corner.column + across * columns});
}

/// Blocks are persistent: each takes tile after tile. One thread of the first warpgroup issues the
/// TMA loads, also during the epilogue, and the other warpgroups multiply.
inline void multiply_by_wgmma(const Plan& plan, const Type& type, const TensorMap& a_map,
                              const TensorMap& b_map, const TensorMap& c_map, const Output& c) {
  Builder::current().program().waits_only_for_itself = true;
  const Tiling& tiling = plan.tiling;
  const int warps = (tiling.threads() - warpgroup_size) / warp_size;
  const Stages a(type, tiling, tiling.rows, plan.a), b(type, tiling, tiling.columns, plan.b);
  WarpEpilogue epilogue(c, plan, warps, plan.c_is_aligned ? &c_map : nullptr);
  Pipeline pipeline(tiling.stages, warps, /*is_multicast=*/true);

  const Value steps = as_int(a_map.extent(plan.a.is_transposed ? 1 : 2) - 1) / tiling.depth + 1;
  const auto for_each_tile = [&](Callback<void(const Corner&)> visit) {
    Value tile = as_unsigned(block_idx() / tiling.cluster);
    while_([&] { return tile < c.tiles(); },
           [&] {
             Corner corner = c.corner_of(tile);
             if (tiling.cluster > 1) corner.row += cluster_rank() * tiling.rows;
             visit(corner);
             tile += grid_dim() / tiling.cluster;
           });
  };

  // Coordinates of type `int` spare TMA a test of their range.
  const auto produce = [&](const Corner& corner) {
    const Value a_batch = as_int(corner.batch_in(a_map)), b_batch = as_int(corner.batch_in(b_map));
    const auto load_b = tiling.cluster == 1 ? tma_load : tma_multicast;
    for (const Value step : range(steps).unroll(1)) {
      const Value start = step * tiling.depth;
      pipeline.produce([&](const Value& stage, const Barrier& full) {
        a.fill(stage, as_int(corner.row), start, [&](auto&& tile, auto& i, auto& j) {
          tma_load(tile, a_map, nodes_of({a_batch, i, j}), full);
        });
        b.fill(stage, as_int(corner.column), start, [&](auto&& tile, auto& i, auto& j) {
          load_b(tile, b_map, nodes_of({b_batch, i, j}), full, {});
        });
      });
    }
  };

  const Value group = perform(Op::warpgroup_id, types::i32) - 1;
  const Value warp = thread_idx() / warp_size - warpgroup_size / warp_size;
  const auto consume = [&](const Corner& corner) {
    const Fragment sums(FragmentRole::c, types::f32, 16, tiling.columns);
    sums.fill(0.0F);
    Value previous = 0;
    // A stage is released one step late, so that the tensor cores always have a product queued.
    for (const Value step : range(steps).unroll(1)) {
      const Value stage = pipeline.wait();
      warpgroup_mma(sums, a[stage].subtile(tiling.part_rows, tiling.depth, group, 0),
                    b[stage].transpose());
      warpgroup_wait(sums, 1);
      if_(step > 0, [&] { pipeline.release(previous); });
      previous = stage;
    }
    warpgroup_wait(sums);
    pipeline.release(previous);
    epilogue.store(sums, warp, {corner.batch, corner.row + warp * sums.rows(), corner.column});
  };

  // Three warpgroups start with 168 registers each, which is too few for the widest tile.
  const bool trades_registers = tiling.threads() > 2 * warpgroup_size;
  const auto producer = [&] {
    if (trades_registers) perform(Op::release_registers, {40});
    if_(thread_idx() == 0, [&] { for_each_tile(produce); });
  };
  const auto consumers = [&] {
    if (trades_registers) perform(Op::claim_registers, {232});
    for_each_tile(consume);
  };
  if_(group < 0, producer, consumers);
  // The other block of the cluster may still be releasing this one's stages.
  if (tiling.cluster > 1) perform(Op::cluster_sync);
}

}  // namespace kiln::detail::untyped::matmul
