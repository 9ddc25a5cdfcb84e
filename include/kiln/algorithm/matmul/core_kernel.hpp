// The product on a core of the CPU device. One thread copies parts of both factors to arrays that
// fit the caches. Its innermost loop, which the host compiler vectorises, goes along a few rows of
// sums and adds a few products to each.
#pragma once

#include <kiln/algorithm/matmul/output.hpp>
#include <kiln/core/os/processor.hpp>

namespace kiln::detail::untyped::matmul {

/// A local matrix whose indices need no checks.
inline Span scratch_matrix(const Type& type, int rows, int columns) {
  constexpr int spare = 16;  // Keeps its rows in different sets of the cache.
  Shape shape = local(type, {rows, columns + spare}, 64).shape();
  for (NodeId& extent : shape.extents) extent = Builder::current().integer(unknown_extent);
  return Span(shape);
}

inline void zero_part(const Span& to, const Value& top, const Value& bottom, const Value& left,
                      const Value& right) {
  for (const Value i : range(top, bottom)) {
    for (const Value j : range(left, right)) to(i, j) = 0;
  }
}

/// A run of rows or columns, and the length that zeros pad it to.
struct Stretch {
  Value start, length, padded;

  Stretch(const Value& first, const Value& extent, int most, int unit)
      : start(first),
        length(min(extent - first, most)),
        padded((length + (unit - 1)) / unit * unit) {}
};

/// Copies a part of a matrix and converts it. Each is walked in the order of its memory.
inline void pack(const Span& to, const Span& from, const Stretch& rows, const Stretch& columns) {
  for (const Value i : range(rows.length)) {
    for (const Value j : range(columns.length)) to(i, j) = from(rows.start + i, columns.start + j);
    for (const Value j : range(columns.length, columns.padded)) to(i, j) = 0;
  }
  zero_part(to, rows.length, rows.padded, Index{0}, columns.padded);
}

inline void multiply_on_core(const Plan& plan, const Span& a_stored, const Span& b_stored,
                             const Output& c) {
  const Tiling& tiling = plan.tiling;
  const Type& type = sum_type(a_stored.element_type());
  // The loop keeps `height` by `terms` elements of a in registers, and a sum for each row.
  constexpr int terms = 4, lanes = 16;
  static_assert(std::ranges::all_of(gemm::core_tilings,
                                    [](const Tiling& each) {
                                      return each.rows % each.part_rows == 0 &&
                                             each.part_rows % 2 == 0 && each.depth % terms == 0 &&
                                             each.columns % each.part_columns == 0 &&
                                             each.part_columns % (2 * lanes) == 0;
                                    }),
                "kiln: nothing checks these indices, so the padded parts must fit their tile");
  const int height = tiling.part_rows * host_instructions().vector_registers / 32;
  const int width = tiling.part_columns * 4 / static_cast<int>(std::max<std::size_t>(type.size, 4));

  const Corner corner = c.corner_of(as_unsigned(block_idx()));
  const Span a = a_stored.row(corner.batch_in(a_stored)),
             b = b_stored.row(corner.batch_in(b_stored));
  const bool a_is_turned = plan.a.is_transposed, b_is_turned = plan.b.is_transposed;
  const Value depth = a.extent(a_is_turned ? 0 : 1), last_column = b.extent(b_is_turned ? 1 : 0);
  const Stretch rows(corner.row, a.extent(a_is_turned ? 1 : 0), tiling.rows, height);
  const Stretch columns(corner.column, last_column, tiling.columns, lanes);

  const Span sums = scratch_matrix(type, tiling.rows, tiling.columns);
  const Span left = a_is_turned ? scratch_matrix(type, tiling.depth, tiling.rows).transpose()
                                : scratch_matrix(type, tiling.rows, tiling.depth);
  const Span right = scratch_matrix(type, tiling.depth, width);
  zero_part(sums, Index{0}, rows.padded, Index{0}, columns.padded);
  for (const Value start : range(0, depth, tiling.depth)) {
    const Stretch inner(start, depth, tiling.depth, terms);
    a_is_turned ? pack(left.transpose(), a, inner, rows) : pack(left, a, rows, inner);
    for (const Value column : range(0, columns.length, width)) {
      const Stretch strip(corner.column + column, last_column, width, lanes);
      b_is_turned ? pack(right, b, inner, strip) : pack(right.transpose(), b, strip, inner);
      for (const Value row : range(0, rows.length, height)) {
        for (const Value k : range(0, inner.length, terms)) {
          for (const Value j : range(strip.padded)) {
            for (int i = 0; i < height; ++i) {
              Value sum = sums(row + i, column + j);
              for (int term = 0; term < terms; ++term)
                sum += left(row + i, k + term) * right(k + term, j);
              sums(row + i, column + j) = sum;
            }
          }
        }
      }
    }
  }
  for (const Value i : range(rows.length)) {
    for (const Value j : range(columns.length)) {
      const Value row = corner.row + i, column = corner.column + j;
      c(corner.batch, row, column) = c.apply_epilogue(sums(i, j), corner.batch, row, column);
    }
  }
}

}  // namespace kiln::detail::untyped::matmul
