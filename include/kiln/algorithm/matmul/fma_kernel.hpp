// The product by plain arithmetic. Each thread adds outer products to a small matrix in registers.
#pragma once

#include <algorithm>

#include <kiln/algorithm/matmul/result.hpp>
#include <kiln/tile/async_copy.hpp>

namespace kiln::detail::gemm {

/// Threads read shared memory, and hold their rows and columns, in runs of this many.
inline constexpr int quad = 4;

/// One factor on its way from global memory, through shared memory, to registers.
template <class T>
class FmaFactor {
 public:
  /// The thread holds `held` of the tile's `lines`. `lanes` lanes of its warp hold the others of a
  /// strip, and it is number `place` among all that hold different ones.
  FmaFactor(const Span<const T, 2>& stored, Storage storage, const Plan& plan,
            const Var<Index>& first_line, int lines, int held, int lanes, const Var<int>& place)
      : matrix_(storage.is_across ? stored.transpose() : stored),
        // The spare quad spreads a column over the banks.
        stages_(shared<Vec<T, quad>>(plan.tiling.stages, plan.tiling.depth, lines / quad + 1)),
        values_(local<SumOf<T>>(2, held)),
        lines_(lines),
        depth_(plan.tiling.depth),
        held_(held),
        lanes_(lanes),
        is_async_(plan.has_async_copies && sizeof(T) >= 4),
        run_(is_async_ && storage.is_across && storage.is_aligned ? chunk_bytes / size : 1),
        first_line_(first_line),
        first_quad_(place / lanes * (lanes * held / quad) + place % lanes) {
    // A warp's copies follow the direction in which memory is contiguous.
    const int threads = plan.tiling.threads();
    const int along_lines = storage.is_across ? std::min(lines / run_, threads) : threads / 8;
    line_pass_ = along_lines * run_;
    depth_pass_ = threads / along_lines;
    const Var<int> rank = thread_idx().x % threads;
    own_line_ = (storage.is_across ? rank % along_lines : Var<int>(rank / depth_pass_)) * run_;
    own_depth_ = storage.is_across ? rank / along_lines : Var<int>(rank % depth_pass_);
    own_address_ = address_in(matrix_, first_line_ + own_line_, own_depth_);
  }

  Var<bool> has_all_lines() const { return first_line_ + lines_ <= matrix_.extent(0); }

  /// Starts to copy this thread's share of the tile that begins at depth `start`. One that
  /// `is_whole` lies inside the matrix.
  void fetch(const Var<int>& stage, const Var<Index>& start, bool is_whole) const {
    for (const auto down : range(0, depth_, depth_pass_).unroll()) {
      for (const auto across : range(0, lines_, line_pass_).unroll()) {
        const Var<int> line = own_line_ + across, depth = own_depth_ + down;
        Var<T>& slot = stages_(stage, depth, line / quad)[line % quad];
        const Var<Index> i = first_line_ + line, k = start + depth;
        const Var<bool> is_inside = is_whole || (i < matrix_.extent(0) && k < matrix_.extent(1));
        if (is_async_) {
          const auto count =
              is_whole || run_ == 1 ? Var<Index>(run_) : kiln::min(matrix_.extent(0) - i, run_);
          const auto offset =
              Var<Index>(across) * matrix_.stride(0) + Var<Index>(down) * matrix_.stride(1);
          perform_on(Op::copy_async, {}, run_ * size, address_of(slot),
                     own_address_ + offset * size,
                     kiln::select(is_inside, kiln::cast<int>(count) * size, 0));
        } else {
          slot = kiln::select(
              is_inside, [&]() -> Var<T> { return matrix_(i, k); }, [] { return Var<T>(); });
        }
      }
    }
  }

  void advance() { own_address_ += matrix_.stride(1) * (depth_ * size); }

  /// Registers hold two depths: one is read while the other is multiplied.
  void read(const Var<int>& stage, const Var<int>& depth) {
    for (const auto group : range(held_ / quad).unroll()) {
      const Var<Vec<T, quad>> word = stages_(stage, depth, first_quad_ + group * lanes_);
      for (int k = 0; k < quad; ++k)
        values_(depth % 2, group * quad + k) = kiln::cast<SumOf<T>>(word[k]);
    }
  }

  const Var<SumOf<T>>& value(const Var<int>& depth, const Var<int>& k) const {
    return values_(depth % 2, k);
  }

  /// The line of the matrix that the thread's value `k` belongs to.
  Var<Index> line_of(const Var<int>& k) const {
    return first_line_ + ((first_quad_ + k / quad * lanes_) * quad + k % quad);
  }

 private:
  static constexpr int size = sizeof(T);

  Span<const T, 2> matrix_;  ///< With a line in each row.
  Span<Vec<T, quad>, 3> stages_;
  Span<SumOf<T>, 2> values_;
  int lines_, depth_, held_, lanes_;
  bool is_async_;
  int run_;  ///< The elements in one copy.
  int line_pass_ = 0, depth_pass_ = 0;
  Var<Index> first_line_;
  Var<int> first_quad_, own_line_, own_depth_;
  Var<Index> own_address_;
};

/// Stores four neighbours of a row, as one word where that is possible.
template <class Sum, class Out>
void store_quad(const Result<Sum, Out>& c, bool is_aligned, const Span<Sum>& sums,
                const Corner& at) {
  using Word = Vec<Out, quad>;
  Var<Word> word;
  for (int k = 0; k < quad; ++k)
    word[k] = kiln::cast<Out>(c.finish(sums[k], at.batch, at.row, at.column + k));
  if_(is_aligned && c.holds(at.row, at.column + (quad - 1)), [&] {
    word_at<Word>(c(at.batch, at.row, at.column)) = word;
  }).else_([&] {
    for (const auto k : range(quad).unroll())
      if_(c.holds(at.row, at.column + k), [&] { c(at.batch, at.row, at.column + k) = word[k]; });
  });
}

template <class T, class Out>
void multiply_by_fma(const Plan& plan, const Span<const T, 3>& a_stored,
                     const Span<const T, 3>& b_stored, const Result<SumOf<T>, Out>& c) {
  const Tiling& tiling = plan.tiling;
  const int rows = tiling.part_rows, columns = tiling.part_columns;
  const int lanes_across = columns > rows ? 4 : 8, lanes_down = warp_size / lanes_across;
  const int warps_across = tiling.columns / (lanes_across * columns);
  const Var<int> warp = thread_idx().x / warp_size, lane = thread_idx().x % warp_size;
  const Corner corner = c.corner_of(kiln::cast<unsigned>(block_idx().x));
  FmaFactor<T> a(a_stored[batch_in(a_stored, corner)], plan.a, plan, corner.row, tiling.rows, rows,
                 lanes_down, warp / warps_across * lanes_down + lane / lanes_across);
  FmaFactor<T> b(b_stored[batch_in(b_stored, corner)], plan.b, plan, corner.column, tiling.columns,
                 columns, lanes_across, warp % warps_across * lanes_across + lane % lanes_across);

  const bool is_async = plan.has_async_copies && sizeof(T) >= 4;
  const Var<Index> depth = a_stored.extent(plan.a.is_across ? 1 : 2);
  const Var<Index> whole_depth =
      kiln::select(is_async && a.has_all_lines() && b.has_all_lines(), depth, 0);
  const auto fetch = [&](const Var<int>& stage, const Var<Index>& start) {
    const auto both = [&](bool is_whole) {
      a.fetch(stage, start, is_whole);
      b.fetch(stage, start, is_whole);
    };
    if (!is_async) return both(false);
    if_(start + tiling.depth <= whole_depth, [&] { both(true); }).else_([&] { both(false); });
    commit_copies();
    a.advance();
    b.advance();
  };

  const auto sums = local<SumOf<T>>(rows, columns / quad, quad);
  const auto each_sum = [&](const auto& visit) {
    for (const auto i : range(rows).unroll()) {
      // Turning at the end of each row lets the next start with an operand that was just read.
      for (const auto step : range(columns).unroll()) {
        const Var<int> j = kiln::select(i % 2 == 0, step, columns - 1 - step);
        visit(sums(i, j / quad, j % quad), i, j);
      }
    }
  };
  each_sum([](auto& sum, const auto& /*i*/, const auto& /*j*/) { sum = 0; });

  for (const auto stage : range(tiling.stages).unroll(1)) fetch(stage, stage * tiling.depth);
  if (is_async) wait_copies(tiling.stages - 1);
  syncthreads();
  Var<int> stage = 0;
  a.read(stage, 0);
  b.read(stage, 0);
  for (const auto start : range(Index{0}, depth, tiling.depth).unroll(1)) {
    for (const auto k : range(tiling.depth).unroll()) {
      // The last depth of a stage is in registers by now, so the stage can be filled again.
      const Var<int> spent = stage;
      const Var<bool> is_last = k == tiling.depth - 1;
      if_(is_last, [&] {
        if (is_async) wait_copies(tiling.stages - 2);
        syncthreads();
        stage = kiln::select(stage == tiling.stages - 1, 0, stage + 1);
      });
      a.read(stage, (k + 1) % tiling.depth);
      b.read(stage, (k + 1) % tiling.depth);
      if_(is_last, [&] { fetch(spent, start + tiling.stages * tiling.depth); });
      each_sum(
          [&](auto& sum, const auto& i, const auto& j) { sum += a.value(k, i) * b.value(k, j); });
    }
  }
  if (is_async) wait_copies(0);

  for (const auto i : range(rows).unroll()) {
    for (const auto group : range(columns / quad).unroll())
      store_quad(c, plan.c_is_aligned, sums[i][group],
                 {corner.batch, a.line_of(i), b.line_of(group * quad)});
  }
}

}  // namespace kiln::detail::gemm
