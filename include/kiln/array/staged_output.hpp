#pragma once

#include <kiln/array/copy.hpp>

namespace kiln::detail {

/// An output, or a copy of it for kernels that cannot write the output itself.
class StagedOutput : public AnyView {
 public:
  /// Unless `is_overwritten`, the elements that no kernel writes stay as they were.
  StagedOutput(const AnyView& output, bool is_staged, bool is_overwritten, SourceLocation where)
      : AnyView(output), output_(output), is_staged_(is_staged), where_(where) {
    if (!is_staged) return;
    AnyView::operator=(copy_ = AnyArray(output, where));
    if (!is_overwritten) copy_views(copy_, output, where);
  }

  void copy_back() const {
    if (is_staged_) copy_views(output_, copy_, where_);
  }

 private:
  const AnyView& output_;
  bool is_staged_;
  AnyArray copy_;
  SourceLocation where_;
};

}  // namespace kiln::detail
