// The tiles that matmul chooses among.
//
// A program whose rows vary, as those of a prompt do, compiles a kernel for each. So up to 1,024
// rows, a result of any width has five to choose from at most, beside the one for a single row.
#pragma once

#include <span>

#include <kiln/algorithm/matmul/plan.hpp>

namespace kiln::detail::gemm::tilings {

/// Kinds of results, by the rows of one matrix and by its columns.
enum Shapes : unsigned {
  small = 1,   ///< Up to 1,024 rows, and 128 columns.
  medium = 2,  ///< As many rows, and up to 3,072 columns in all the matrices together.
  broad = 4,   ///< As many rows, and more columns.
  tall = 8,    ///< More rows, and up to 128 columns.
  large = 16,  ///< More of both.
  wide = medium | broad,
  any = small | wide | tall | large,
  /// A factor that is computed or copied takes kernels of its own. Up to 1,024 rows, only these
  /// tiles then serve. The general plan has them alone, for all shapes.
  basic = 32
};

inline unsigned shape_of(Index matrices, Index rows, Index columns, bool is_indirect) {
  if (rows > 1024) return columns <= 128 ? tall : large;
  const Shapes width = columns <= 128 ? small : matrices * columns <= 3072 ? medium : broad;
  return width | (is_indirect ? basic : 0U);
}

struct Candidate {
  Tiling tiling;
  /// The share of the arithmetic units' peak that its loop reaches, and the share of that which one
  /// block reaches alone. They were fitted to products of 500 shapes on an H100.
  double speed, alone;
  unsigned shapes;

  bool is_basic() const { return (shapes & basic) != 0; }
};

using enum Method;

// For each shape, each list has a basic tile of at least 64 x 64 that fits any GPU that uses it.
// clang-format off
//        rows columns depth warps stages blocks speed alone
/// Factors of 16 bits that TMA fetches. The last three are clusters of two.
inline constexpr Candidate halves[] = {
    {{mma, 64,  64,    128,  4,    6,     1},    0.42, 1,    small | medium | tall | large},
    {{mma, 64,  128,   128,  4,    4,     1},    0.64, 1,    any | basic},
    {{mma, 16,  128,   64,   4,    5,     2},    0.16, 0.92, broad},
    {{mma, 32,  64,    256,  4,    4,     1},    0.22, 1,    small | medium},
    {{mma, 128, 16,    64,   4,    5,     2},    0.14, 0.91, tall},
    {{mma, 128, 32,    64,   4,    4,     2},    0.28, 0.92, small | tall},
    {{mma, 128, 64,    128,  4,    4,     1},    0.51, 1,    tall | large},
    {{mma, 64,  192,   64,   4,    6,     1},    0.75, 1,    large},
    {{mma, 64,  256,   64,   4,    5,     1},    0.79, 1,    wide},
    {{mma, 128, 128,   64,   8,    6,     1},    0.82, 1,    tall | large},
    {{mma, 128, 192,   64,   8,    5,     1},    0.94, 1,    wide | large | basic},
    {{mma, 192, 192,   64,   12,   4,     1},    0.96, 1,    large},
    {{mma, 128, 256,   64,   8,    4,     1},    1,    1,    broad | large},
    {{mma, 128, 128,   64,   8,    6,     1, 2}, 0.82, 1,    tall | large},
    {{mma, 128, 192,   64,   8,    5,     1, 2}, 0.94, 1,    large},
    {{mma, 128, 256,   64,   8,    4,     1, 2}, 1,    1,    large}};
/// Integers of 8 bits that TMA fetches.
inline constexpr Candidate bytes[] = {
    {{mma, 64,  64,    256,  4,    6,     1},    0.42, 1,    any},
    {{mma, 16,  128,   128,  4,    5,     2},    0.16, 0.92, wide},
    {{mma, 128, 32,    128,  4,    4,     2},    0.28, 0.92, small | tall},
    {{mma, 64,  128,   256,  4,    4,     1},    0.64, 1,    any | basic},
    {{mma, 128, 128,   128,  8,    6,     1},    0.82, 1,    wide | tall | large},
    {{mma, 128, 256,   128,  8,    4,     1},    1,    1,    wide | large | basic},
    {{mma, 128, 256,   128,  8,    4,     1, 2}, 1,    1,    large}};
/// fp8 that TMA fetches. Its sums need registers twice, and only `wgmma` takes it, with 64 rows.
inline constexpr Candidate fp8[] = {
    {{mma, 64,  64,    128,  4,    6,     2},    0.36, 0.6,  any},
    {{mma, 128, 32,    128,  8,    8,     1},    0.2,  1,    small | tall},
    {{mma, 64,  128,   128,  4,    4,     2},    0.55, 0.6,  any | basic},
    {{mma, 128, 128,   128,  8,    6,     1},    0.72, 1,    any},
    {{mma, 256, 128,   128,  8,    4,     1},    0.87, 1,    wide | tall | large | basic}};
/// Aligned factors of 16 bits or fewer, on GPUs other than sm_90. These speeds are estimates.
inline constexpr Candidate by_cp_async[] = {
    {{mma, 64,  64,    64,   4,    3,     2},    0.25, 0.7,  any | basic},
    {{mma, 16,  128,   64,   4,    3,     2},    0.12, 0.7,  wide},
    {{mma, 128, 128,   32,   4,    4,     2},    0.35, 0.7,  any | basic}};
/// Factors of 16 bits or fewer, of which one is not aligned and passes through registers.
inline constexpr Candidate by_registers[] = {
    {{mma, 64,  64,    64,   4,    3,     3},    0.33, 0.43, any | basic},
    {{mma, 32,  64,    64,   4,    3,     4},    0.20, 0.43, any | basic}};
/// Factors of 16 bits or fewer, of which one is an expression.
inline constexpr Candidate computed[] = {
    {{mma, 64,  64,    64,   4,    3,     3},    0.33, 0.43, any | basic},
    {{mma, 16,  64,    128,  4,    3,     4},    0.17, 0.43, any | basic}};
inline constexpr Candidate floats[] = {
    {{mma, 64,  64,    32,   4,    4,     2},    0.70, 0.95, any},
    {{mma, 8,   128,   32,   2,    3,     3},    0.36, 0.77, small | wide | basic},
    {{mma, 32,  32,    32,   2,    3,     6},    0.46, 0.65, small | wide},
    {{mma, 128, 16,    32,   2,    3,     3},    0.52, 0.64, tall},
    {{mma, 128, 32,    32,   4,    4,     2},    0.64, 0.93, small | tall},
    {{mma, 32,  128,   16,   2,    3,     5},    0.68, 0.46, wide},
    {{mma, 64,  64,    16,   2,    3,     6},    0.74, 0.46, tall | large},
    {{mma, 64,  128,   16,   4,    4,     2},    0.83, 0.93, any | basic},
    {{mma, 128, 64,    16,   4,    4,     2},    0.82, 0.93, tall | large},
    {{mma, 128, 128,   16,   8,    4,     1},    0.82, 1,    tall | large}};
/// Unless both factors are aligned, their depth is 16.
inline constexpr Candidate doubles[] = {
    {{mma, 32,  32,    32,   4,    4,     3},    0.60, 0.64, any},
    {{mma, 16,  128,   16,   4,    4,     3},    0.72, 0.67, wide | basic},
    {{mma, 128, 16,    16,   4,    4,     3},    0.57, 0.78, small | tall},
    {{mma, 64,  64,    32,   4,    3,     2},    0.86, 0.77, any | basic},
    {{mma, 128, 64,    32,   8,    4,     1},    0.92, 1,    wide | tall | large},
    {{mma, 128, 128,   32,   8,    3,     1},    0.98, 1,    wide | tall | large}};

/// For one row, times contiguous columns. These are for 16 bits or fewer, and wider elements take
/// as many bytes: of the depth here, and of the columns in the next list.
inline constexpr Candidate dot_products[] = {
    {{vector, 1, 8,    512,  4,    0,     6},    1,    0.66, any | basic},
    {{vector, 1, 32,   128,  4,    0,     6},    0.85, 0.5,  any | basic}};
/// For one row, times contiguous rows.
inline constexpr Candidate scaled_rows[] = {
    {{vector, 1, 64,   128,  8,    0,     3},    0.5,  0.7,  any | basic},
    {{vector, 1, 128,  32,   4,    0,     5},    0.5,  0.3,  any | basic}};

inline constexpr Candidate cores[] = {
    {{core, 144, 256,  64,   0,    0,     1},    1,    1,    any},
    {{core, 48,  64,   64,   0,    0,     1},    0.7,  1,    any | basic},
    {{core, 2,   512,  16,   0,    0,     1},    0.1,  1,    any}};
// clang-format on

}  // namespace kiln::detail::gemm::tilings
