// Which tiles of c a block takes, and which part of their depth.
#pragma once

#include <kiln/algorithm/matmul/factor.hpp>
#include <kiln/tile/compiler/layout.hpp>

namespace kiln::detail::untyped::matmul {

using gemm::Plan, gemm::Tiling;

/// The first element of a tile of c.
struct Corner {
  Value outer_batch, inner_batch, row, column;
};

/// A tile, or a part of its depth.
struct Job {
  Corner corner;
  Value start, stop;
  Value part, parts;
  Value split_tile;  ///< Its number among the tiles that are split.
};

/// What a launch tells its blocks of their jobs. The whole tiles come first, and then the first
/// part of each other tile, the second, and so on.
struct SchedulerArguments {
  SchedulerArguments(const gemm::Sizes& sizes, const Tiling& tiling, const gemm::Split& split)
      : depth(sizes.depth),
        part_depth(round_up(blocks_for(depth, split.parts), Index{tiling.depth})),
        down(static_cast<unsigned>(blocks_for(sizes.rows, tiling.cluster_rows()))),
        across(static_cast<unsigned>(blocks_for(sizes.columns, tiling.columns))),
        whole_tiles(
            static_cast<unsigned>(split.parts > 1 ? split.whole_tiles : sizes.tiles(tiling))),
        split_tiles(static_cast<unsigned>(sizes.tiles(tiling) - whole_tiles)),
        parts(static_cast<unsigned>(split.parts)) {}

  Index jobs() const { return whole_tiles + Index{split_tiles} * parts; }

  Index depth, part_depth;
  unsigned down, across, whole_tiles, split_tiles, parts;
};

/// The constructor declares a parameter for each member of `SchedulerArguments`.
class TileScheduler {
 public:
  explicit TileScheduler(const Plan& plan)
      : tiling_(plan.tiling), is_persistent_(plan.is_persistent) {}

  const Value& depth() const { return depth_; }

  /// `inner_batches` is an extent of c.
  void for_each_job(const Value& inner_batches, Callback<void(const Job&)> visit) const {
    const Value first = as_unsigned(block_idx() / tiling_.cluster);
    if (!is_persistent_) return visit(job(first, inner_batches));
    const Range numbers =
        range(first, whole_tiles_ + split_tiles_ * parts_, grid_dim() / tiling_.cluster);
    for (const Value number : numbers.unroll(1)) visit(job(number, inner_batches));
  }

 private:
  Job job(const Value& number, const Value& inner_batches) const {
    Value tile = number, part = 0U, parts = 1U, stop = depth_;
    if (tiling_.method != gemm::Method::core) {
      if_(number >= whole_tiles_, [&] {
        part = (number - whole_tiles_) / split_tiles_;
        tile = number - part * split_tiles_;
        parts = parts_;
        stop = min(as_index(part + 1) * part_depth_, depth_);
      });
    }
    // The mask shows the compiler that the start is aligned, and not negative.
    const Value start = (as_index(part) * part_depth_) &
                        (INT64_MAX & -Index{tile_compiler::lowest_bit(tiling_.depth)});
    const Value rank = as_unsigned(block_idx() % tiling_.cluster);
    const Corner first = corner_of(tile, as_unsigned(inner_batches));
    return {{first.outer_batch, first.inner_batch, first.row + rank * tiling_.rows, first.column},
            start,
            stop,
            part,
            parts,
            (tile - whole_tiles_) * tiling_.cluster + rank};
  }

  /// Tiles go down a band of rows before they go across, so that those in flight make a square,
  /// whose factors stay in the L2 cache.
  Corner corner_of(const Value& tile, const Value& inner_batches) const {
    constexpr int band_rows = 2048;
    const unsigned band = std::bit_floor(static_cast<unsigned>(band_rows / tiling_.cluster_rows()));
    const Value batch = tile / (down_ * across_), within = tile - batch * (down_ * across_);
    const Value top = within / across_ / band * band, rows = min(down_ - top, band);
    const Value rest = within - top * across_, column = rest / rows;
    return {as_index(batch / inner_batches), as_index(batch % inner_batches),
            as_index(top + rest - column * rows) * tiling_.cluster_rows(),
            as_index(column) * tiling_.columns};
  }

  Tiling tiling_;
  bool is_persistent_;
  Value depth_ = parameter(types::i64), part_depth_ = parameter(types::i64);
  Value down_ = parameter(types::u32), across_ = parameter(types::u32);
  Value whole_tiles_ = parameter(types::u32), split_tiles_ = parameter(types::u32);
  Value parts_ = parameter(types::u32);
};

}  // namespace kiln::detail::untyped::matmul
