// The views whose axes must change together: an output, and the shaped leaves of its input.
#pragma once

#include <initializer_list>
#include <span>

#include <kiln/core/small_buffer.hpp>
#include <kiln/runtime/memory/any_view.hpp>

namespace kiln::detail {

/// Whether a leaf is an array that kernels read at the indices of each element.
inline bool is_shaped_array(const AnyView& leaf) {
  return leaf.kind == AnyView::Kind::array && leaf.is_shaped();
}

/// A range of pointers: each of `first` that is not null, and then each leaf that is shaped.
class ShapedViews {
 public:
  ShapedViews(std::initializer_list<AnyView*> first, std::span<AnyView> leaves,
              std::span<AnyView> more_leaves = {})
      : buffer_(first.size() + leaves.size() + more_leaves.size()), end_(buffer_.data()) {
    for (AnyView* view : first) {
      if (view != nullptr) *end_++ = view;
    }
    for (const std::span<AnyView> some : {leaves, more_leaves}) {
      for (AnyView& leaf : some) {
        if (leaf.is_shaped()) *end_++ = &leaf;
      }
    }
  }

  AnyView* const* begin() const { return buffer_.data(); }
  AnyView* const* end() const { return end_; }

 private:
  SmallBuffer<AnyView*> buffer_;
  AnyView** end_;
};

/// Gives an output and the shaped leaves of its input as few axes as they all can have, and at
/// least one, in the order of the output's addresses. Their shape must not be empty.
inline void merge_all_axes(AnyView& output, std::span<AnyView> leaves) {
  const ShapedViews views({&output}, leaves);
  if (merge_axes(views, 0, output.rank(), AxisOrder::memory) != 0) return;
  for (AnyView* view : views) view->set_rank(1);
}

}  // namespace kiln::detail
