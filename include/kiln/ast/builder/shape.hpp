// What a `Span` is made of, and the operations on it that need no types.
#pragma once

#include <string>
#include <vector>

#include <kiln/lang/trace/operands.hpp>

namespace kiln::detail {

namespace ops {

/// A pointer as an integer. Unlike a cast, it tells passes that nothing is reached through it.
inline constexpr Operation address_bits{.name = "address_bits",
                                        .spelling = "(long long)$0",
                                        .effects = effect::reads,
                                        .precedence = Precedence::prefix};

}  // namespace ops

/// A pointer, extents and strides as nodes. It is only valid until the next assignment.
struct Shape {
  NodeId data = no_node;
  NodeIds extents{};
  NodeIds strides{};

  /// The element, or with fewer indices the first element of a sub-array.
  KILN_API NodeId element(const NodeIds& indices) const;
  /// Raises a `ShapeError` if there is none.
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

/// The same as kernel values, so that a span copies and assigns as they do.
class SpanParts {
 public:
  KILN_API explicit SpanParts(const Shape& shape);
  /// Declares the parts now, under a name that the debugger shows.
  KILN_API SpanParts(const Shape& shape, std::string name);
  SpanParts(const SpanParts&) = default;
  KILN_API SpanParts& operator=(const SpanParts& other);

  /// `is_last_use` lets the parts of an unnamed span print inline.
  KILN_API Shape shape(bool is_last_use = false) const;

  /// An extent or a stride. An axis that is not a constant is checked or clamped.
  KILN_API NodeId extent(NodeId axis) const;
  KILN_API NodeId stride(NodeId axis) const;

 private:
  KILN_API NodeId along(NodeId axis, std::size_t first) const;
  std::size_t rank() const { return parts_.size() / 2; }

  std::vector<Handle> parts_;
};

}  // namespace kiln::detail

#ifndef KILN_COMPILED
#include <kiln/ast/builder/shape-inl.hpp>
#endif
