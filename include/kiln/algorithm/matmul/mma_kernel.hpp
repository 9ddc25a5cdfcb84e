// The product on tensor cores, a warp at a time. All threads copy, some stages ahead.
#pragma once

#include <kiln/algorithm/matmul/outlet.hpp>
#include <kiln/tile/async_copy.hpp>

namespace kiln::detail::gemm {

/// With asynchronous copies, both factors must be aligned.
template <class T, class Out>
void multiply_by_mma(const Plan& plan, const Span<const T, 3>& a_stored,
                     const Span<const T, 3>& b_stored, const Result<SumOf<T>, Out>& c) {
  const Tiling& tiling = plan.tiling;
  const Stages<T> a(tiling, tiling.rows, plan.a), b(tiling, tiling.columns, plan.b);
  const Corner corner = c.corner_of(kiln::cast<unsigned>(block_idx().x));
  const Var<Index> depth = a_stored.extent(plan.a.is_across ? 1 : 2);

  const auto from = [&](const Span<const T, 3>& stored) {
    return [&, matrix = stored[batch_in(stored, corner)]](
               const SharedTile<T>& tile, const Var<Index>& row, const Var<Index>& column) {
      (plan.has_async_copies ? copy_chunks<T> : copy_elements<T>)(tile, matrix, row, column,
                                                                  tiling.threads());
    };
  };
  const auto load_a = from(a_stored), load_b = from(b_stored);
  const auto fetch = [&](const Var<int>& stage, const Var<Index>& start) {
    a.fill(stage, corner.row, start, load_a);
    b.fill(stage, corner.column, start, load_b);
    if (plan.has_async_copies) commit_copies();
  };

  const int rows = tiling.part_rows, columns = tiling.part_columns, ahead = tiling.stages - 1;
  const Var<int> warp = thread_idx().x / warp_size;
  const Var<int> down = warp / (tiling.columns / columns),
                 across = warp % (tiling.columns / columns);
  FragmentC<SumOf<T>> sums(rows, columns);
  for (const auto stage : range(ahead).unroll(1)) fetch(stage, stage * tiling.depth);
  Var<int> stage = 0, spent = ahead;
  for (const auto start : range(Index{0}, depth, tiling.depth).unroll(1)) {
    if (plan.has_async_copies) wait_copies(ahead - 1);
    syncthreads();
    for (const auto step : range(tiling.depth / step_depth<T>).unroll()) {
      const FragmentA<T> left(a[stage].subtile(rows, step_depth<T>, down, step));
      const FragmentB<T> right(b[stage].subtile(columns, step_depth<T>, across, step).transpose());
      if_(step == 0, [&] { fetch(spent, start + ahead * tiling.depth); });
      mma(sums, left, right);
    }
    spent = stage;
    stage = kiln::select(stage == ahead, 0, stage + 1);
  }
  if (plan.has_async_copies) wait_copies(0);
  Outlet<SumOf<T>, Out>(c, plan, tiling.threads() / warp_size)
      .store(sums, warp,
             {corner.batch, corner.row + down * rows, corner.column + across * columns});
}

}  // namespace kiln::detail::gemm
