// How the sums of a product are spread over threads, for each kind of instruction.
#pragma once

#include <kiln/ast/vectors.hpp>
#include <kiln/tile/compiler/layout.hpp>
#include <kiln/tile/untyped/wgmma.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// A warp multiplies pieces of 16 x 16, and a warpgroup pieces of 64 rows.
inline constexpr int piece = 16, warpgroup_rows = 64;

/// What a warp has in shared memory for its stores: a line of the cache for each row of a piece.
inline constexpr int store_buffer_bytes = piece * cache_line_bytes;

/// Four lanes share a row, and each holds two neighbours of every eight.
inline RegisterLayout fragment_layout(const TileShape& shape, int threads) {
  return {shape, threads, {{{2, 1}, {2, 2}, {1, 0}, {1, 1}, {1, 2}}}};
}

/// The layout with its shape padded to whole pieces.
inline RegisterLayout in_pieces(RegisterLayout layout) {
  for (std::size_t axis = 1; axis < 3; ++axis)
    layout.shape[axis] = round_up(layout.shape[axis], piece);
  return layout;
}

/// How many pieces of rows each warp, or each warpgroup, holds.
inline int row_pieces(const RegisterLayout& sums) { return in_pieces(sums).registers(1) / 2; }

/// Warps take turns at pieces. With `keeps_rows`, each holds whole rows where it can, which
/// spares row reductions a barrier and lets the sums be the next product's first factor.
inline RegisterLayout mma_layout(const TileShape& shape, int threads, bool keeps_rows) {
  RegisterLayout layout = fragment_layout(shape, threads);
  std::array<int, 3> next{0, 4, 4};
  const auto left = [&](std::size_t axis) { return (shape[axis] - 1) >> next[axis]; };
  for (std::size_t k = lane_bits; (2 << k) <= threads; ++k) {
    const std::size_t axis = left(1) > 0 && (keeps_rows || left(1) >= left(2)) ? 1 : 2;
    if (left(axis) > 0) layout.bits[k] = {axis, next[axis]++};
  }
  return layout;
}

/// Warpgroups take turns at rows. Those that are left over halve the columns.
inline RegisterLayout wgmma_layout(const TileShape& shape, int threads) {
  RegisterLayout layout = fragment_layout(shape, threads);
  layout.bits[5] = {1, 4}, layout.bits[6] = {1, 5};
  const bool takes_three =
      threads == 3 * warpgroup_size && round_up(shape[1], warpgroup_rows) == 3 * warpgroup_rows;
  int row = 6, columns = count_ones(shape[2]) == 1 ? shape[2] : 0;
  for (std::size_t k = 7; (2 << k) <= (takes_three ? 512 : threads); ++k) {
    if ((shape[1] - 1) >> row > 0 && (columns <= widest_wgmma || takes_three)) {
      layout.bits[k] = {1, row++};
    } else if (columns >= 128) {
      layout.bits[k] = {2, log2_floor(columns /= 2)};
    }
  }
  return layout;
}

/// The columns of each `wgmma` instruction.
inline int wgmma_columns(const RegisterLayout& sums) { return 4 * in_pieces(sums).registers(2); }

/// The fewest registers with which ptxas compiles a `wgmma` for these sums.
inline int wgmma_registers(const RegisterLayout& sums) { return wgmma_columns(sums) / 2 + 32; }

/// Each thread gets a part that is near to a square, so that it reads little for each sum.
inline RegisterLayout fma_layout(const TileShape& shape, int threads, int width) {
  RegisterLayout layout{shape, threads};
  std::array<int, 3> next{0, 0, std::min(log2_floor(width), log2_floor(shape[2]))};
  std::array<int, 3> part = shape;
  const auto has_room = [&](std::size_t axis) { return (shape[axis] - 1) >> next[axis] > 0; };
  for (std::size_t k = 0; (2 << k) <= threads; ++k) {
    const std::size_t axis = has_room(2) && (!has_room(1) || k < 2 || part[2] > part[1]) ? 2 : 1;
    if (!has_room(axis)) break;
    layout.bits[k] = {axis, next[axis]++};
    part[axis] /= 2;
  }
  // Its rows are neighbours too, so that both factors can be read in vectors.
  const int run = count_ones(shape[1]) == 1 ? log2_floor(std::min(part[1], width)) : 0;
  for (CoordinateBit& bit : layout.bits) bit.place += bit.axis == 1 ? run : 0;
  return layout;
}

/// The layout in which a first factor of 16 bits can stay in registers.
inline RegisterLayout left_factor_layout(RegisterLayout sums, int depth) {
  sums.shape[2] = depth;
  for (std::size_t k = lane_bits; k < sums.bits.size(); ++k) {
    if (sums.bits[k].axis == 2) sums.bits[k] = {};
  }
  return sums;
}

}  // namespace kiln::detail::untyped::tile_compiler
