// The product on a core of the CPU device. One thread copies parts of both factors to arrays that
// fit the caches. Its innermost loop, which the host compiler vectorises, goes along a few rows of
// sums and adds a few products to each.
#pragma once

#include <kiln/algorithm/matmul/factor_span.hpp>
#include <kiln/algorithm/matmul/output.hpp>
#include <kiln/algorithm/matmul/tilings.hpp>

namespace kiln::detail::untyped::matmul {

/// The loop keeps `strip_height` by `terms` elements of a in registers, and a sum for each row.
/// Strips are for floats, on a core with 32 vector registers.
inline constexpr int terms = 4, lanes = 16, strip_rows = 6, strip_columns = 128;
static_assert(std::ranges::all_of(gemm::tilings::cores,
                                  [](const gemm::tilings::Candidate& candidate) {
                                    const Tiling& each = candidate.tiling;
                                    return (each.rows == 2 || each.rows % strip_rows == 0) &&
                                           each.depth % terms == 0 &&
                                           std::has_single_bit(unsigned(each.columns)) &&
                                           each.columns >= 2 * lanes;
                                  }),
              "kiln: nothing checks these indices, so the padded strips must fit their tile");

inline int strip_height(const Plan& plan) {
  return std::min(plan.tiling.rows, strip_rows) * plan.vector_registers / 32;
}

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
inline void pack(const Span& to, Callback<Value(const Value&, const Value&)> from,
                 const Stretch& rows, const Stretch& columns) {
  for (const Value i : range(rows.length)) {
    for (const Value j : range(columns.length))
      to(i, j) = cast(to.element_type(), from(rows.start + i, columns.start + j));
    for (const Value j : range(columns.length, columns.padded)) to(i, j) = 0;
  }
  zero_part(to, rows.length, rows.padded, Index{0}, columns.padded);
}

/// The sums of a tile, into a local matrix.
inline Span sum_on_core(const Plan& plan, const FactorSpan& a, const FactorSpan& b, const Job& job,
                        const Stretch& rows, const Stretch& columns) {
  const Type& type = gemm::sum_type(a.type());
  const Tiling& tiling = plan.tiling;
  const int height = strip_height(plan);
  const int width =
      (tiling.rows < strip_rows ? tiling.columns : std::min(tiling.columns, strip_columns)) * 4 /
      size_of(type);
  const auto copy = [&](const Span& by_lines, const FactorSpan& from, const Stretch& lines,
                        const Stretch& depth) {
    if (from.is_transposed()) {
      return pack(
          by_lines.transpose(),
          [&](const Value& k, const Value& i) { return from.at(job.corner, i, k); }, depth, lines);
    }
    pack(
        by_lines, [&](const Value& i, const Value& k) { return from.at(job.corner, i, k); }, lines,
        depth);
  };

  const Span sums = scratch_matrix(type, tiling.rows, tiling.columns);
  const Span left = a.is_transposed() ? scratch_matrix(type, tiling.depth, tiling.rows).transpose()
                                      : scratch_matrix(type, tiling.rows, tiling.depth);
  const Span right = scratch_matrix(type, tiling.depth, width);
  zero_part(sums, Index{0}, rows.padded, Index{0}, columns.padded);
  for (const Value start : range(0, job.stop, tiling.depth)) {
    const Stretch inner(start, job.stop, tiling.depth, terms);
    copy(left, a, rows, inner);
    for (const Value column : range(0, columns.length, width)) {
      const Stretch strip(columns.start + column, columns.start + columns.length, width, lanes);
      copy(right.transpose(), b, strip, inner);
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
  return sums;
}

inline void multiply_on_core(const Plan& plan, const FactorSpan& a, const FactorSpan& b,
                             const Output& c, const TileScheduler& scheduler) {
  scheduler.for_each_job(c.extent(gemm::inner_batch), [&](const Job& job) {
    const Corner& at = job.corner;
    const Stretch rows(at.row, c.extent(2), plan.tiling.rows, strip_height(plan));
    const Stretch columns(at.column, c.extent(3), plan.tiling.columns, lanes);
    const Span sums = sum_on_core(plan, a, b, job, rows, columns);
    for (const Value i : range(rows.length)) {
      for (const Value j : range(columns.length))
        c.store(sums(i, j), {at.outer_batch, at.inner_batch, at.row + i, at.column + j});
    }
  });
}

}  // namespace kiln::detail::untyped::matmul
