// Checks matmul's arrays, and brings them into the form that its kernels take.
#pragma once

#include <cstdlib>

#include <kiln/algorithm/matmul/plan.hpp>
#include <kiln/array/copy.hpp>
#include <kiln/tile/untyped/tma.hpp>

namespace kiln::detail::gemm {

using Extents = std::span<const Index>;

/// The axes that count matrices.
inline Extents leading(Extents axes) { return axes.first(axes.size() - 2); }

/// Throws unless the shapes fit together.
inline Sizes checked_sizes(Extents c, Extents a, Extents b, SourceLocation where) {
  const auto refuse = [&](Pieces reason) {
    fail<ShapeError>(where, {"cannot multiply ", describe(a), " by ", describe(b), " into ",
                             describe(c), ": ", concat(reason)});
  };
  const Sizes sizes{element_count(leading(c)), a.last(2)[0], b.back(), a.back()};
  if (b.last(2)[0] != sizes.depth) {
    refuse({"a has ", sizes.depth, " columns, but b has ", b.last(2)[0],
            " rows. To multiply by a transpose, pass its transpose()"});
  }
  if (c.last(2)[0] != sizes.rows || c.back() != sizes.columns)
    refuse({"the product has ", sizes.rows, " rows and ", sizes.columns, " columns"});
  for (const Extents factor : {a, b}) {
    for (std::size_t back = 3; back <= factor.size(); ++back) {
      const Index count = factor.last(back)[0], wanted = back <= c.size() ? c.last(back)[0] : 1;
      if (count != 1 && count != wanted)
        refuse({"a factor has ", count, " matrices along an axis where c has ", wanted,
                ". It needs as many, or 1"});
    }
  }
  return sizes;
}

/// Gives the view rank 3, unless its matrices are not evenly spaced. Returns whether it did.
inline bool merge_batches(AnyView& view) {
  AnyView batches({view.data(), {leading(view.extents()), leading(view.strides())}, 1}, {});
  merge_axes(batches, {}, AxisOrder::kept);
  if (batches.rank() > 1) return false;
  view.set_rank(3);
  view.extents()[0] = batches.extents()[0];
  view.strides()[0] = batches.strides()[0];
  return true;
}

inline bool suits_tma(const AnyView& view, bool is_stored_to = false) {
  return unmappable(view.ref(), is_stored_to).empty();
}

/// Swaps the last two axes if the matrices are better walked down their columns than along their
/// rows, and returns whether it did.
inline bool make_row_major(AnyView& view) {
  const Extents extents = view.extents(), strides = view.strides();
  AnyView turned = view;
  turned.swap_axes(1, 2);
  const bool looks_turned = extents[1] == 1 || extents[2] == 1
                                ? extents[1] > 1
                                : std::abs(strides[1]) < std::abs(strides[2]);
  const bool turns = !suits_tma(view) && (suits_tma(turned) || looks_turned);
  if (turns) view = turned;
  // An axis of one element may have any stride, but kernels step along it past the edge.
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (extents[axis] == 1) view.strides()[axis] = axis == 2 ? 1 : 0;
  }
  return turns;
}

/// A factor at rank 3, with its contiguous axis last.
class StoredFactor {
 public:
  /// `matrices` repeat to fill the leading axes of `c`. Their last axis is the depth.
  StoredFactor(const AnyView& matrices, Extents c, SourceLocation where) : view(matrices) {
    view.set_rank(c.size());
    for (std::size_t axis = 0; axis + 2 < c.size(); ++axis) {
      if (std::exchange(view.extents()[axis], c[axis]) == 1) view.strides()[axis] = 0;
    }
    if (!merge_batches(view)) {
      move_to_scratch(view.extents().back(), where);
      merge_batches(view);
    }
    if (view.strides()[0] == 0) view.slice(0, 0, 1);
    storage.is_transposed = make_row_major(view);
    storage.is_aligned = suits_tma(view);
  }

  /// Copies it to aligned rows, as it lies or else `transposed`. That costs little beside the
  /// product, and spares the tensor cores' kernels every other layout.
  void repack(bool transposed, SourceLocation where) {
    if (transposed) view.swap_axes(1, 2);
    storage.is_transposed ^= transposed;
    // Long rows start on lines of the cache.
    const Index line = 128 / view.element_size(), length = view.extents()[2];
    const Index unit = length > 4 * line ? line : untyped::chunk_bytes / view.element_size();
    move_to_scratch(blocks_for(length, unit) * unit, where);
    storage.is_aligned = suits_tma(view);
  }

  AnyView view;
  Storage storage;

 private:
  void move_to_scratch(Index row_stride, SourceLocation where) {
    AnyView padded = view;
    padded.extents().back() = row_stride;
    AnyArray packed(padded.extents(), view.element_size(), where, view.type);
    packed.slice(view.rank() - 1, 0, view.extents().back());
    copy_views(packed, view, where);
    view = scratch_ = std::move(packed);
  }

  AnyArray scratch_;
};

}  // namespace kiln::detail::gemm
