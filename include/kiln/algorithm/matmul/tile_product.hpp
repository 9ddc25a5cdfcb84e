// The product on a GPU, as a tile kernel. The tile compiler chooses its instructions and pipelines.
#pragma once

#include <kiln/algorithm/matmul/factor_span.hpp>
#include <kiln/algorithm/matmul/output.hpp>
#include <kiln/algorithm/matmul/split_k.hpp>

namespace kiln::detail::untyped::matmul {

class TileProduct {
 public:
  TileProduct(const Plan& plan, const FactorSpan& a, const FactorSpan& b, const Output& c,
              const TileScheduler& scheduler)
      : plan_(plan),
        tiling_(plan.tiling),
        sum_(gemm::sum_type(a.type())),
        a_(a),
        b_(b),
        c_(c),
        scheduler_(scheduler) {}

  void record(const PartialSums& partial_sums) const {
    a_.promise_forms(), b_.promise_forms(), c_.promise_form();
    scheduler_.for_each_job(c_.extent(gemm::inner_batch), [&](const Job& job) {
      AnyTile sums = tiling_.method == gemm::Method::mma ? by_mma(job) : by_elements(job);
      const Value is_complete = partial_sums.combine(sums, job, tiling_.warps * warp_size);
      // The last cluster may reach past c by a whole tile.
      if_(is_complete && (tiling_.cluster == 1 || job.corner.row < c_.extent(2)),
          [&] { c_.store(sums, job.corner); });
    });
  }

 private:
  /// Visits the tiles of both factors, with a line in each row.
  void for_each_step(const Job& job,
                     Callback<void(const AnyTile& a, const AnyTile& b)> visit) const {
    const Corner& at = job.corner;
    for (const Value k : range(job.start, job.stop, tiling_.depth).unroll(1)) {
      const AnyTile a =
          a_.tile(at, at.row, tiling_.rows, c_.extent(2), k, tiling_.depth, scheduler_.depth());
      const AnyTile b = b_.tile(at, at.column, tiling_.columns, c_.extent(3), k, tiling_.depth,
                                scheduler_.depth());
      visit(a, b);
    }
  }

  AnyTile by_mma(const Job& job) const {
    const Type& type = plan_.widens_fp8 ? types::f16 : a_.type();
    AnyTile sums = zero_tile(sum_, {tiling_.rows, tiling_.columns});
    for_each_step(job, [&](const AnyTile& a, const AnyTile& b) {
      tiles::mma(sums, converted(a, type), tiles::transpose(converted(b, type)));
    });
    return sums;
  }

  AnyTile by_elements(const Job& job) const {
    AnyTile terms = zero_tile(sum_, {tiling_.columns, tiling_.depth});
    for_each_step(job, [&](const AnyTile& a, const AnyTile& b) {
      const AnyTile* const operands[] = {&terms, &a, &b};
      tiles::assign(terms, tiles::map(sum_, operands, [&](const NodeIds& x) {
                      return node_of(value_of(x[0]) +
                                     cast(sum_, FromNode{x[1]}) * cast(sum_, FromNode{x[2]}));
                    }));
    });
    const auto plus = [](const NodeIds& x) { return node_of(value_of(x[0]) + value_of(x[1])); };
    return reshaped(tiles::reduce(terms, 1, {node_of(zero(sum_)), true, plus}),
                    {1, tiling_.columns});
  }

  const Plan& plan_;
  const Tiling& tiling_;
  const Type& sum_;
  const FactorSpan &a_, &b_;
  const Output& c_;
  const TileScheduler& scheduler_;
};

}  // namespace kiln::detail::untyped::matmul
