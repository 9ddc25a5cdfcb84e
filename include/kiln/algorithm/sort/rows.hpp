// The rows that a sort works on.
#pragma once

#include <cstdlib>

#include <kiln/array/copy.hpp>

namespace kiln::detail::untyped::radix {

/// An array as a matrix with a row for each index of the axes before its last. That is a copy if
/// its own memory makes no such matrix, or one whose rows would be slow to read.
class Rows : public AnyView {
 public:
  Rows(const AnyView& array, bool must_copy, SourceLocation where) : AnyView(array) {
    AnyView* const self[] = {this};
    const std::size_t outer = merge_axes(self, 0, rank() - 1, AxisOrder::kept);
    if (must_copy || outer > 1 || (outer == 1 && strides()[0] < std::abs(strides()[1]))) {
      copy_ = AnyArray(array, where);
      copy_views(copy_, array, where);
      AnyView::operator=(copy_);
      merge_axes(self, 0, rank() - 1, AxisOrder::kept);
    }
    set_rank(2);
  }

  void copy_back(const AnyView& array, SourceLocation where) const {
    if (copy_.rank() != 0) copy_views(array, copy_, where);
  }

 private:
  AnyArray copy_;
};

}  // namespace kiln::detail::untyped::radix
