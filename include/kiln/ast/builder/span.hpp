// Spans whose element type and rank are known only while tracing. `Span<T, N>` wraps one.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <kiln/ast/builder/value.hpp>
#include <kiln/core/geometry.hpp>

namespace kiln::detail {

/// A pointer, extents and strides as nodes. It is only valid until the next assignment.
struct Shape {
  NodeId data = no_node;
  NodeIds extents{};
  NodeIds strides{};

  /// The element, or with fewer indices the first element of a sub-array.
  KILN_API NodeId element(const NodeIds& indices) const;
  /// The kernel raises a `ShapeError` if the span is empty.
  KILN_API NodeId first_element() const;
  KILN_API NodeId size() const;

  KILN_API Shape row(NodeId index) const;
  KILN_API Shape sliced(std::size_t axis, NodeId first, NodeId extent, NodeId step) const;
  KILN_API Shape transposed() const;
  KILN_API Shape reshaped(NodeIds new_extents) const;
  /// Repeats the elements along new leading axes and along those of extent 1.
  KILN_API Shape broadcast(const NodeIds& new_extents) const;
  /// The same bytes through another type of pointer.
  KILN_API Shape reinterpreted(const Type& pointer) const;

  /// Elements in row-major order, with no gaps.
  KILN_API static Shape row_major(NodeId data, NodeIds extents);
  /// All memory on both sides of a pointer.
  KILN_API static Shape unbounded(NodeId data);
  /// From a pointer, extents and strides in one list.
  KILN_API static Shape from_parts(const NodeIds& parts);
};

/// A new array of the kernel's own. `extents` is empty for `Role::dynamic_array`, whose length
/// follows from the launch. Its alignment is at least that of its elements.
KILN_API Shape declare_array(const Type& pointer, Role role, std::span<const Index> extents,
                             std::size_t alignment, SourceLocation where);

namespace untyped {

/// A `Shape` as kernel values, so that it copies and assigns as they do.
class Span {
 public:
  KILN_API explicit Span(const Shape& shape);
  /// Declares the parts now, under a name that the debugger shows.
  KILN_API Span(const Shape& shape, std::string name);
  Span(const Span&) = default;
  KILN_API Span& operator=(const Span& other);

  std::size_t rank() const { return parts_.size() / 2; }
  const Type& element_type() const { return *parts_[0].type().element; }
  /// `is_last_use` lets the parts of an unnamed span print inline.
  KILN_API Shape shape(bool is_last_use = false) const;

  Value data() const { return Value(FromNode{shape().data}); }
  Value size() const { return Value(FromNode{shape().size()}); }
  /// An extent if `first` is 1, and a stride if it is 1 + the rank. An axis that is not a constant
  /// is checked or clamped.
  KILN_API NodeId along(NodeId axis, std::size_t first) const;
  Value extent(const Operand& axis) const { return Value(FromNode{along(axis.node(), 1)}); }
  Value stride(const Operand& axis) const {
    return Value(FromNode{along(axis.node(), 1 + rank())});
  }

  /// The element with one index for each axis.
  template <class... Indices>
  Value& operator()(Indices&&... indices) const {
    return at({Operand(std::forward<Indices>(indices)).node()...});
  }
  Value& operator[](const Operand& index) const { return at({index.node()}); }
  KILN_API Value& at(NodeIds indices) const;
  KILN_API Span row(const Operand& index) const;
  Span transpose() const { return Span(shape().transposed()); }

 private:
  std::vector<Handle> parts_;
};

}  // namespace untyped
}  // namespace kiln::detail
