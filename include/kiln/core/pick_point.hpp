// Where in a trace a view of one element was made.
#pragma once

#include <kiln/core/trace_context.hpp>

namespace kiln::detail {

[[noreturn]] inline void refuse_named_element(SourceLocation where) {
  fail<TraceError>(
      where, {"this assigns to a view of one element, such as auto v = x[0] gives. For a copy, "
              "declare it as Var v = x[0]. To write the element, assign to x[0] or to v()"});
}

/// When a lambda made a view of one element, as `auto v = x[0]` and `auto& v = x[0]` both do. kiln
/// cannot tell which was meant, so it refuses the uses in which a copy and a reference would
/// differ.
class PickPoint {
 public:
  PickPoint() = default;
  explicit PickPoint(bool has_element) : has_element_(has_element) {}
  PickPoint(const PickPoint& other)
      : point(other.point), where(other.where), has_element_(other.has_element_) {
    if (TraceContext::innermost() != nullptr) mark({});
  }
  /// Throws in a trace, where it would seem to write the element.
  KILN_API PickPoint& operator=(const PickPoint& other);

  /// Sets `point` to the present, unless the current trace has set it already.
  KILN_API void mark(SourceLocation line);

  InsertionPoint point{};
  SourceLocation where;

 private:
  bool has_element_ = false;
};

/// What a view of several elements has in place of a `PickPoint`.
struct NoPickPoint {
  explicit NoPickPoint(bool /*has_elements*/ = false) {}
};

}  // namespace kiln::detail
