// The result of a product as a kernel sees it, and the epilogue on the way there.
#pragma once

#include <kiln/algorithm/matmul/tile_functions.hpp>
#include <kiln/algorithm/matmul/tile_scheduler.hpp>

namespace kiln::detail::untyped::matmul {

/// The user's epilogue, while a kernel is traced.
struct TracedEpilogue {
  gemm::Epilogue::Function function;
  const Type& result;
  bool skips_padding;  ///< It must be called only for elements that c has.
};

/// The constructor declares kernel parameters for c, `inner_batches` and `stacked_lines`.
class Output {
 public:
  Output(const Type& type, const Plan& plan)
      : plan_(plan), c_(Shape::from_parts(Builder::current().add_parameter(pointer_to(type), 4))) {}

  const TracedEpilogue* epilogue = nullptr;

  Value extent(std::size_t axis) const { return value_of(c_.extents[axis]); }
  void promise_form() const { promise(c_, {.is_contiguous = plan_.c_is_contiguous}); }

  /// Stores one element, which must lie inside c.
  void store(const Value& sum, const Corner& at) const {
    const Value result = epilogue != nullptr ? call_epilogue(sum, at, at.row, at.column) : sum;
    const Span c(c_);
    c(at.outer_batch, at.inner_batch, at.row, at.column) = result;
  }

  void store(const AnyTile& sums, const Corner& at) const {
    const AnyTile results = epilogue != nullptr ? apply_epilogue(sums, at) : sums;
    tiles::store(Op::store_tile, c_.row(node_of(at.outer_batch)).row(node_of(at.inner_batch)),
                 nodes_of({at.row, at.column}),
                 converted(results, *Builder::current().type(c_.data).element));
  }

 private:
  /// The epilogue gets the indices from before any stacking or swapping.
  Value call_epilogue(const Value& sum, const Corner& at, const Value& i, const Value& j) const {
    Value row = plan_.is_swapped ? j : i, column = plan_.is_swapped ? i : j;
    Value batch = at.outer_batch * inner_batches_ + at.inner_batch;
    if (plan_.stacking != gemm::Stacking::none) {
      Value& line = plan_.stacking == gemm::Stacking::rows ? row : column;
      const Value matrix = line / stacked_lines_;
      batch += matrix;
      line -= matrix * stacked_lines_;
    }
    const NodeIds given = nodes_of({sum, batch, row, column});
    return value_of(epilogue->function({given[0]}, {given[1]}, {given[2]}, {given[3]}));
  }

  /// The result for an element past the edge of c is never stored. So an epilogue that has no
  /// effects just gets the last row or column there, which saves a branch.
  AnyTile apply_epilogue(const AnyTile& sums, const Corner& at) const {
    const AnyTile down = offsets_along(0, sums.extent(0)),
                  across = offsets_along(1, sums.extent(1));
    const Value last_row = as_int(min(extent(2) - at.row, sums.extent(0))) - 1;
    const Value last_column = as_int(min(extent(3) - at.column, sums.extent(1))) - 1;
    const AnyTile* const operands[] = {&sums, &down, &across};
    return tiles::map(epilogue->result, operands, [&](const NodeIds& x) {
      const Value sum = value_of(x[0]), i = value_of(x[1]), j = value_of(x[2]);
      if (!epilogue->skips_padding)
        return node_of(
            call_epilogue(sum, at, at.row + min(i, last_row), at.column + min(j, last_column)));
      Value result = zero(epilogue->result);
      if_(i <= last_row && j <= last_column,
          [&] { result = call_epilogue(sum, at, at.row + i, at.column + j); });
      return node_of(result);
    });
  }

  const Plan& plan_;
  Shape c_;
  Value inner_batches_ = parameter(types::i64), stacked_lines_ = parameter(types::i64);
};

}  // namespace kiln::detail::untyped::matmul
