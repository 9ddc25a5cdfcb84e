// The rows that a sort works on.
#pragma once

#include <cstdlib>

#include <kiln/array/staged_output.hpp>

namespace kiln::detail::untyped::radix {

/// An array as a matrix with a row for each index of the axes before its last. That is a copy if
/// its own memory makes no such matrix, or one whose rows would be slow to read.
class Rows : public StagedOutput {
 public:
  Rows(const AnyView& array, bool must_copy, SourceLocation where)
      : StagedOutput(array, must_copy || !has_rows(array), false, where) {
    merge_outer_axes(*this);
    set_rank(2);
  }

 private:
  /// Returns how many outer axes are left.
  static std::size_t merge_outer_axes(AnyView& view) {
    AnyView* const views[] = {&view};
    return merge_axes(views, 0, view.rank() - 1, AxisOrder::kept);
  }

  static bool has_rows(AnyView array) {
    const std::size_t outer = merge_outer_axes(array);
    return outer == 0 || (outer == 1 && array.strides()[0] >= std::abs(array.strides()[1]));
  }
};

}  // namespace kiln::detail::untyped::radix
