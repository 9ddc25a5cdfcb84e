// The product by plain arithmetic. Each thread adds outer products to a small matrix in registers.
#pragma once

#include <kiln/algorithm/matmul/output.hpp>

namespace kiln::detail::untyped::matmul {

/// Threads read shared memory, and hold their rows and columns, in runs of this many.
inline constexpr int quad = 4;

/// One factor on its way from global memory, through shared memory, to registers. Its "lines" are
/// the rows of a, or the columns of b.
class FmaFactor {
 public:
  /// A thread holds `held` of the tile's `lines`, and `place` says which. Each `lanes` consecutive
  /// places share a strip of lines, and take its quads in turn.
  FmaFactor(const Span& stored, Storage storage, const Plan& plan, const Value& first_line,
            int lines, int held, int lanes, const Value& place)
      : matrix_(storage.is_transposed ? stored.transpose() : stored),
        // The spare quad spreads a column over the banks.
        stages_(shared(vector_type(stored.element_type(), quad),
                       {plan.tiling.stages, plan.tiling.depth, lines / quad + 1})),
        values_(local(sum_type(stored.element_type()), {2, held})),
        size_(size_of(stored.element_type())),
        lines_(lines),
        depth_(plan.tiling.depth),
        held_(held),
        lanes_(lanes),
        is_async_(plan.has_async_copies),
        run_(is_async_ && storage.is_transposed && storage.is_aligned ? chunk_bytes / size_ : 1),
        first_line_(first_line),
        first_quad_(place / lanes * (lanes * held / quad) + place % lanes) {
    // A warp's copies follow the direction in which memory is contiguous.
    const int threads = plan.tiling.threads();
    const int along_lines = storage.is_transposed ? std::min(lines / run_, threads) : threads / 8;
    line_pass_ = along_lines * run_;
    depth_pass_ = threads / along_lines;
    const Value rank = thread_idx() % threads;
    own_line_ = (storage.is_transposed ? rank % along_lines : rank / depth_pass_) * run_;
    own_depth_ = storage.is_transposed ? rank / along_lines : rank % depth_pass_;
    own_address_ = address_in(matrix_, first_line_ + own_line_, own_depth_);
  }

  Value has_all_lines() const { return first_line_ + lines_ <= matrix_.extent(0); }

  /// Starts to copy this thread's share of the tile that begins at depth `start`. One that
  /// `is_whole` lies inside the matrix.
  void fetch(const Value& stage, const Value& start, bool is_whole) const {
    for (const Value down : range(0, depth_, depth_pass_).unroll()) {
      for (const Value across : range(0, lines_, line_pass_).unroll()) {
        const Value line = own_line_ + across, depth = own_depth_ + down;
        Value& slot = stages_(stage, depth, line / quad)[line % quad];
        const Value i = first_line_ + line, k = start + depth;
        const Value is_inside = is_whole || (i < matrix_.extent(0) && k < matrix_.extent(1));
        if (is_async_) {
          const Value count = is_whole || run_ == 1 ? run_ : min(matrix_.extent(0) - i, run_);
          const Value offset = across * matrix_.stride(0) + down * matrix_.stride(1);
          perform(Op::copy_async, {run_ * size_, address_of(slot), own_address_ + offset * size_,
                                   select(is_inside, as_int(count) * size_, 0)});
        } else {
          slot = element_or_zero(is_inside, matrix_, i, k);
        }
      }
    }
  }

  void advance() { own_address_ += matrix_.stride(1) * (depth_ * size_); }

  /// Registers hold two depths: one is read while the other is multiplied.
  void read(const Value& stage, const Value& depth) const {
    for (const Value group : range(held_ / quad).unroll()) {
      const Value vector = stages_(stage, depth, first_quad_ + group * lanes_);
      for (int k = 0; k < quad; ++k) values_(depth % 2, group * quad + k) = vector[k];
    }
  }

  const Value& value(const Value& depth, const Value& k) const { return values_(depth % 2, k); }

  /// The line of the matrix that the thread's value `k` belongs to.
  Value line_of(const Value& k) const {
    return first_line_ + ((first_quad_ + k / quad * lanes_) * quad + k % quad);
  }

 private:
  Span matrix_;  ///< With a line in each row.
  Span stages_, values_;
  int size_, lines_, depth_, held_, lanes_;
  bool is_async_;
  int run_;                             ///< The elements in one copy.
  int line_pass_ = 0, depth_pass_ = 0;  ///< What the block covers with one copy for each thread.
  Value first_line_, first_quad_, own_line_ = 0, own_depth_ = 0, own_address_ = Index{0};
};

/// Stores four neighbours of a row, with one vector access where that is possible.
inline void store_quad(const Output& c, bool is_aligned, const Span& sums, const Corner& at) {
  Value vector = zero(vector_type(c.type(), quad));
  for (int k = 0; k < quad; ++k)
    vector[k] = c.apply_epilogue(sums[k], at.batch, at.row, at.column + k);
  const auto store_each = [&] {
    for (const Value k : range(quad).unroll())
      if_(c.holds(at.row, at.column + k), [&] { c(at.batch, at.row, at.column + k) = vector[k]; });
  };
  const auto store_all = [&] { vector_at(c(at.batch, at.row, at.column), quad) = vector; };
  if_(is_aligned && c.holds(at.row, at.column + (quad - 1)), store_all, store_each);
}

inline void multiply_by_fma(const Plan& plan, const Span& a_stored, const Span& b_stored,
                            const Output& c) {
  const Tiling& tiling = plan.tiling;
  const int rows = tiling.part_rows, columns = tiling.part_columns;
  const int lanes_across = columns > rows ? 4 : 8, lanes_down = warp_size / lanes_across;
  const int warps_across = tiling.columns / (lanes_across * columns);
  const Value warp = thread_idx() / warp_size, lane = thread_idx() % warp_size;
  const Corner corner = c.corner_of(as_unsigned(block_idx()));
  FmaFactor a(a_stored.row(corner.batch_in(a_stored)), plan.a, plan, corner.row, tiling.rows, rows,
              lanes_down, warp / warps_across * lanes_down + lane / lanes_across);
  FmaFactor b(b_stored.row(corner.batch_in(b_stored)), plan.b, plan, corner.column, tiling.columns,
              columns, lanes_across, warp % warps_across * lanes_across + lane % lanes_across);

  const bool is_async = plan.has_async_copies;
  const Value depth = a_stored.extent(plan.a.is_transposed ? 1 : 2);
  const Value whole_depth = select(is_async && a.has_all_lines() && b.has_all_lines(), depth, 0);
  const auto fetch = [&](const Value& stage, const Value& start) {
    const auto both = [&](bool is_whole) {
      a.fetch(stage, start, is_whole);
      b.fetch(stage, start, is_whole);
    };
    if (!is_async) return both(false);
    if_(start + tiling.depth <= whole_depth, [&] { both(true); }, [&] { both(false); });
    perform(Op::commit_copies);
    a.advance();
    b.advance();
  };

  const Span sums = local(sum_type(a_stored.element_type()), {rows, columns / quad, quad});
  const auto each_sum = [&](Callback<void(Value&, const Value&, const Value&)> visit) {
    for (const Value i : range(rows).unroll()) {
      // Turning at the end of each row lets the next start with an operand that was just read.
      for (const Value step : range(columns).unroll()) {
        const Value j = select(i % 2 == 0, step, columns - 1 - step);
        visit(sums(i, j / quad, j % quad), i, j);
      }
    }
  };
  each_sum([](auto& sum, auto& /*i*/, auto& /*j*/) { sum = 0; });

  for (const Value stage : range(tiling.stages).unroll(1))
    fetch(stage, as_index(stage * tiling.depth));
  if (is_async) perform(Op::wait_copies, {tiling.stages - 1});
  syncthreads();
  Value stage = 0;
  a.read(stage, 0);
  b.read(stage, 0);
  for (const Value start : range(0, depth, tiling.depth).unroll(1)) {
    for (const Value k : range(tiling.depth).unroll()) {
      // The last depth of a stage is in registers by now, so the stage can be filled again.
      const Value spent = stage, is_last = k == tiling.depth - 1;
      if_(is_last, [&] {
        if (is_async) perform(Op::wait_copies, {tiling.stages - 2});
        syncthreads();
        stage = select(stage == tiling.stages - 1, 0, stage + 1);
      });
      a.read(stage, (k + 1) % tiling.depth);
      b.read(stage, (k + 1) % tiling.depth);
      if_(is_last, [&] { fetch(spent, start + tiling.stages * tiling.depth); });
      each_sum([&](auto& sum, auto& i, auto& j) { sum += a.value(k, i) * b.value(k, j); });
    }
  }
  if (is_async) perform(Op::wait_copies, {0});

  for (const Value i : range(rows).unroll()) {
    for (const Value group : range(columns / quad).unroll())
      store_quad(c, plan.c_is_aligned, sums.row(i).row(group),
                 {corner.batch, a.line_of(i), b.line_of(group * quad)});
  }
}

}  // namespace kiln::detail::untyped::matmul
