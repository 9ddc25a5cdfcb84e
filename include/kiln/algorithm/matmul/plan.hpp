// What is chosen for a product: its tiles, how their depth is split, and how its factors are read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <kiln/core/cache.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail::gemm {

enum class Method : std::uint8_t {
  mma,     ///< The tile compiler's product, on tensor cores where the type has them.
  vector,  ///< For one row: elements are multiplied where they were loaded, and added up at last.
  core     ///< One thread for each tile, on a core of the CPU device.
};

/// Each block computes `rows` x `columns` of the result, `depth` at a time.
struct Tiling {
  Method method;
  int rows, columns, depth;
  int warps, stages;
  int blocks;       ///< The blocks that are resident on a multiprocessor.
  int cluster = 1;  ///< Blocks, one above the other, that share what they load of b.

  int cluster_rows() const { return rows * cluster; }
  friend bool operator==(const Tiling&, const Tiling&) = default;
};

struct Sizes {
  Index batches, rows, columns, depth;

  /// A cluster's tiles count as one.
  Index tiles(const Tiling& tiling) const {
    return batches * blocks_for(rows, tiling.cluster_rows()) * blocks_for(columns, tiling.columns);
  }
  friend bool operator==(const Sizes&, const Sizes&) = default;
};

/// Split-K, for the tiles that would leave multiprocessors idle: all, or those of the last wave.
struct Split {
  Index whole_tiles = 0;  ///< The first ones, which are not split.
  int parts = 1;          ///< Of each other tile.
  int fan_in = 2;         ///< The most partial sums that one block adds up.
};

struct Decision {
  Tiling tiling;
  Split split{};
  bool copies_a = false, copies_b = false;  ///< To aligned rows in scratch memory.
};

/// What a device offers. Tests make up devices of their own.
struct Target {
  Arch arch;
  int processors;
  Index shared_bytes;  ///< The most that a block may have.
  bool wants_core_plans = false;
  std::optional<Decision> decision{};  ///< In place of the planner's.

  KILN_API static Target current();
};

/// How an array of a factor lies in memory. The factor's "lines" are the rows of a, or the columns
/// of b.
struct LeafForm {
  bool is_transposed : 1 = false;  ///< Its lines are its last axis, and not the depth.
  bool is_contiguous : 1 = false;
  bool is_aligned : 1 = false;
  bool repeats_lines : 1 = false, repeats_depth : 1 = false;  ///< The axes of a broadcast.
  std::uint8_t unused : 3 = 0;
};

struct FactorForm {
  bool is_expression = false;
  std::string leaves{};  ///< A `LeafForm` in each byte, so that a few need no allocation.

  LeafForm leaf(std::size_t k) const { return std::bit_cast<LeafForm>(leaves[k]); }
  friend bool operator==(const FactorForm&, const FactorForm&) = default;
};

/// Matrices that share a factor are stacked into one, where their strides allow.
enum class Stacking : std::uint8_t { none, rows, columns };

/// All that a kernel is traced for. No size is among it.
struct Plan {
  Tiling tiling;
  FactorForm a, b;
  bool c_is_contiguous;
  bool is_persistent;  ///< A block may take tile after tile.
  bool widens_fp8;     ///< To `Half`, since no instruction would take the factors as they lie.
  /// It computes the transpose of c, as b' a'. Only an epilogue or an expression can tell.
  bool is_swapped;
  Stacking stacking;     ///< Only an epilogue can tell.
  int vector_registers;  ///< How many a core is taken to have.

  friend bool operator==(const Plan&, const Plan&) = default;
  std::size_t hash() const {
    return hash_parts(tiling.rows, tiling.columns, a.leaves[0], b.leaves[0], is_swapped);
  }
};

}  // namespace kiln::detail::gemm
