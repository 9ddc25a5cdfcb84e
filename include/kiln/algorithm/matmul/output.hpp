// What matmul's kernels share: which tile of c a block takes, and how its sums get there.
#pragma once

#include <kiln/algorithm/matmul/multiply.hpp>
#include <kiln/tile/untyped/shared_tile.hpp>

namespace kiln::detail::untyped::matmul {

using gemm::Plan, gemm::Storage, gemm::Tiling;

inline const Type& sum_type(const Type& factor) {
  return factor.is_half_float() ? types::f32 : factor;
}

/// An array that is aligned for one vector access, or for two if it has 32 bytes.
inline const Type& vector_type(const Type& element, int length) {
  const auto count = static_cast<std::size_t>(length);
  return array_type(element, count, std::min<std::size_t>(count * element.size, chunk_bytes));
}

/// The elements from `first` on, as one vector. They must be aligned for that.
inline Value& vector_at(const Value& first, int length) {
  const Value address = cast(pointer_to(vector_type(first.type(), length)), address_of(first));
  return Span(Shape::unbounded(address.handle().take()))[0];
}

/// The first element of a tile of c.
struct Corner {
  Value batch, row, column;

  /// Which of its matrices a factor uses. One that has a single matrix shares it among all.
  Value batch_in(const auto& factor) const { return min(batch, factor.extent(0) - 1); }
};

class Output {
 public:
  /// `epilogue` may be null. If it `skips_padding`, it is called only for elements that c has.
  Output(const Span& c, const Plan& plan, const gemm::Epilogue::Function* epilogue,
         bool skips_padding)
      : c_(c),
        epilogue_(epilogue),
        skips_padding_(skips_padding),
        is_swapped_(plan.is_swapped),
        height_(plan.tiling.rows * plan.tiling.cluster),
        width_(plan.tiling.columns),
        down_(as_unsigned((c.extent(1) + (height_ - 1)) / height_)),
        across_(as_unsigned((c.extent(2) + (width_ - 1)) / width_)) {}

  const Type& type() const { return c_.element_type(); }

  /// A cluster's tiles count as one.
  Value tiles() const { return as_unsigned(c_.extent(0)) * down_ * across_; }

  /// Tiles go down a band of rows before they go across, so that those in flight make a square,
  /// whose factors stay in the L2 cache.
  Corner corner_of(const Value& tile) const {
    constexpr int band_rows = 2048;
    const auto band = static_cast<unsigned>(band_rows / height_);
    const Value within = tile % (down_ * across_), line = within / across_;
    const Value top = line - line % band, rows = min(down_ - top, band);
    const Value rest = within - top * across_;
    return {as_index(tile / (down_ * across_)), as_index(top + rest % rows) * height_,
            as_index(rest / rows) * width_};
  }

  Value holds(const Value& row, const Value& column) const {
    return row < c_.extent(1) && column < c_.extent(2);
  }

  /// The result for an element past the edge of c is never stored. So an epilogue that has no
  /// effects just gets the last row or column there, which saves a branch.
  Value apply_epilogue(const Value& sum, const Value& batch, const Value& row,
                       const Value& column) const {
    if (epilogue_ == nullptr) return sum;
    const auto call = [&](const Value& i, const Value& j) {
      const NodeIds given = nodes_of({sum, batch, is_swapped_ ? j : i, is_swapped_ ? i : j});
      return value_of((*epilogue_)({given[0]}, {given[1]}, {given[2]}, {given[3]}));
    };
    if (!skips_padding_) return call(min(row, c_.extent(1) - 1), min(column, c_.extent(2) - 1));
    Value result = sum;
    if_(holds(row, column), [&] { result = call(row, column); });
    return result;
  }

  Value& operator()(const Value& batch, const Value& row, const Value& column) const {
    return c_(batch, row, column);
  }

 private:
  Span c_;
  const gemm::Epilogue::Function* epilogue_;
  bool skips_padding_, is_swapped_;
  int height_, width_;
  Value down_, across_;
};

}  // namespace kiln::detail::untyped::matmul
