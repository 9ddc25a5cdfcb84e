// Checks matmul's arrays, and brings them into the form that its kernels take.
#pragma once

#include <kiln/algorithm/matmul/factor.hpp>
#include <kiln/array/staged_output.hpp>

namespace kiln::detail::gemm {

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
    refuse({"a has ", counted(sizes.depth, "column"), ", but b has ", counted(b.last(2)[0], "row"),
            ". To multiply by a transpose, pass its transpose()"});
  }
  if (c.last(2)[0] != sizes.rows || c.back() != sizes.columns)
    refuse({"the product has ", counted(sizes.rows, "row"), " and ",
            counted(sizes.columns, "column")});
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

/// Merges what leading axes it can, in all three alike. Returns how many are left.
inline std::size_t merge_batches(AnyView& c, Factor& a, Factor& b) {
  const ShapedViews views({&c, &a.shape(), &b.shape()}, a.input().leaves, b.input().leaves);
  return merge_axes(views, 0, c.rank() - 2, AxisOrder::kept);
}

/// Stacks the matrices along the inner batch axis of `tall`, and of c, into one. They must share
/// the `other` factor and have evenly spaced lines. In c, those lines are indexed by `axis`.
inline bool stack(AnyView& c, std::size_t axis, Factor& tall, Factor& other) {
  const auto joins = [](const AnyView& view, std::size_t lines) {
    return view.extents()[lines] == 1 ||
           view.strides()[inner_batch] == view.strides()[lines] * view.extents()[lines];
  };
  const auto join = [](AnyView& view, std::size_t lines) {
    if (view.extents()[lines] == 1) view.strides()[lines] = view.strides()[inner_batch];
    view.extents()[lines] *= std::exchange(view.extents()[inner_batch], 1);
  };
  if (c.extents()[inner_batch] == 1 || !other.repeats_along(inner_batch) || !joins(c, axis) ||
      !std::ranges::all_of(tall.input().leaves, [&](const AnyView& leaf) {
        return !leaf.is_shaped() || joins(leaf, line_axis);
      }))
    return false;
  join(c, axis);
  tall.for_each_view([&](AnyView& view) { join(view, line_axis); });
  other.for_each_view([](AnyView& view) { view.extents()[inner_batch] = 1; });
  return true;
}

/// c and its factors with four axes each, such that the rows of c are its nearest elements.
struct Operands : Immovable {
  /// The factors have the leading axes of `result`. Only with `rearranges` may they be stacked or
  /// swapped.
  Operands(const AnyView& result, Factor& first, Factor& second, bool rearranges)
      : c(result), a(&first), b(&second) {
    c.set_rank(4);
    for (Factor* factor : {a, b}) factor->for_each_view([](AnyView& view) { view.set_rank(4); });
    inner_batches = c.extents()[inner_batch];
    stacked_lines = c.extents()[2];
    if (!rearranges) return;
    if (stack(c, 2, first, second)) {
      stacking = Stacking::rows;
    } else if (stacked_lines = c.extents()[3]; stack(c, 3, second, first)) {
      stacking = Stacking::columns;
    }
    const Extents extents = c.extents(), strides = c.strides();
    is_swapped = extents[2] > 1 && (extents[3] == 1 || std::abs(strides[2]) < std::abs(strides[3]));
    if (is_swapped) c.swap_axes(2, 3), std::swap(a, b);
    if (extents[2] == 1) c.strides()[2] = 0;
    if (extents[3] == 1) c.strides()[3] = 1;
  }

  AnyView c;
  Factor *a, *b;
  bool is_swapped = false;
  Stacking stacking = Stacking::none;
  Index inner_batches = 1, stacked_lines = 1;  ///< From before any stacking.
};

}  // namespace kiln::detail::gemm
