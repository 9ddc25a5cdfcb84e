// Which kernel multiplies two matrices, and in tiles of what size.
#pragma once

#include <cstdint>
#include <span>

#include <kiln/core/cache.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail::gemm {

enum class Path : std::uint8_t {
  core,  ///< One thread for each tile, on a core of the CPU device. It takes any strides.
  fma,   ///< Plain arithmetic. It takes any strides, on any device.
  mma,   ///< Tensor cores, a warp at a time.
  wgmma  ///< The tensor cores of sm_90, a warpgroup at a time, fed by TMA.
};

/// Each block computes `rows` x `columns` of the result, `depth` at a time.
struct Tiling {
  Path path;
  int rows, columns, depth, stages;
  int part_rows, part_columns;  ///< The share of one thread, warp or warpgroup, by the path.
  int blocks = 1;               ///< How many should be resident on a multiprocessor.
  int cluster = 1;              ///< Blocks, one above the other, that share what they load of b.
  double speed = 1;             ///< Relative to the first of its list, when all tiles are full.

  int threads() const {
    if (path == Path::core) return 1;
    const int workers = rows / part_rows * (columns / part_columns);
    return path == Path::fma ? workers : path == Path::mma ? 32 * workers : 128 * (workers + 1);
  }

  friend bool operator==(const Tiling&, const Tiling&) = default;
};

// Each list starts with its largest tile. The speeds follow those of large products on an H100.
// clang-format off
//               rows  columns depth stages  part      blocks cluster speed
inline constexpr Tiling float_tilings[] = {
    {Path::fma,   128, 256,    16,   3,      8,  16,   1,     1,      1},
    {Path::fma,   64,  128,    16,   3,      8,  8,    2,     1,      0.9},
    {Path::fma,   64,  64,     16,   3,      8,  4,    4,     1,      0.84},
    {Path::fma,   32,  32,     8,    3,      8,  4,    4,     1,      0.69}};
inline constexpr Tiling double_tilings[] = {
    {Path::mma,   128, 64,     16,   3,      64, 32,   1,     1,      1},
    {Path::mma,   32,  32,     16,   3,      16, 16,   2,     1,      0.76}};
inline constexpr Tiling mma_tilings[] = {
    {Path::mma,   128, 128,    32,   4,      64, 64,   2,     1,      1},
    {Path::mma,   64,  64,     32,   4,      32, 32,   2,     1,      0.8}};
inline constexpr Tiling wgmma_tilings[] = {
    {Path::wgmma, 128, 256,    64,   4,      64, 256,  1,     2,      1},
    {Path::wgmma, 128, 128,    64,   6,      64, 128,  1,     1,      0.79},
    {Path::wgmma, 64,  128,    64,   8,      64, 128,  1,     1,      0.62},
    {Path::wgmma, 64,  64,     64,   8,      64, 64,   1,     1,      0.44}};
/// The parts are for floats, on a core with 32 vector registers.
inline constexpr Tiling core_tilings[] = {
    {Path::core,  144, 256,    64,   1,      6,  128,  1,     1,      1},
    {Path::core,  48,  64,     64,   1,      6,  64,   1,     1,      0.7},
    {Path::core,  2,   512,    16,   1,      2,  512,  1,     1,      0.1}};
/// For the CPU device as it simulates a GPU, and for what no tensor core takes.
inline constexpr Tiling plain_tilings[] = {
    {Path::fma,   64,  64,     8,    2,      8,  8,    1,     1,      1},
    {Path::fma,   32,  32,     8,    2,      8,  4,    1,     1,      0.7}};
// clang-format on

/// The sizes of a product.
struct Sizes {
  Index batches, rows, columns, depth;

  Index tiles(const Tiling& tiling) const {
    return batches * blocks_for(rows, Index{tiling.rows} * tiling.cluster) * tiling.cluster *
           blocks_for(columns, tiling.columns);
  }

  /// The size of the grid. The blocks of `wgmma` are persistent, so each takes several tiles.
  Index blocks(const Tiling& tiling, int processors) const {
    const Index resident = std::max(processors / tiling.cluster, 1) * Index{tiling.cluster};
    return tiling.path == Path::wgmma ? std::min(tiles(tiling), resident) : tiles(tiling);
  }
};

/// The one whose busiest multiprocessor finishes first.
inline const Tiling& quickest(std::span<const Tiling> tilings, const Sizes& sizes, int processors) {
  const auto time = [&](const Tiling& tiling) {
    const Index turns = blocks_for(sizes.tiles(tiling), processors);
    return static_cast<double>(turns) * tiling.rows * tiling.columns / tiling.speed;
  };
  const Tiling* best = tilings.data();
  for (const Tiling& tiling : tilings) best = time(tiling) < time(*best) ? &tiling : best;
  return *best;
}

/// How a factor lies in memory.
struct Storage {
  bool is_transposed = false;  ///< The depth is not its last axis in memory.
  bool is_aligned = false;     ///< It fits a tensor map.

  friend bool operator==(const Storage&, const Storage&) = default;
};

/// All that a kernel is traced for.
struct Plan {
  Tiling tiling;
  Storage a{}, b{};
  bool c_is_aligned = false;
  bool is_swapped = false;  ///< It computes the transpose of c, as b' a'.
  bool has_async_copies = false;

  friend bool operator==(const Plan&, const Plan&) = default;
  std::size_t hash() const {
    return hash_parts(tiling.path, tiling.rows, tiling.columns, c_is_aligned, is_swapped);
  }
};

}  // namespace kiln::detail::gemm
