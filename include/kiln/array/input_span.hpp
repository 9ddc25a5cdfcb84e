// An `Input` as a kernel sees it.
#pragma once

#include <vector>

#include <kiln/array/input.hpp>
#include <kiln/array/shaped_views.hpp>
#include <kiln/ast/builder/untyped.hpp>
#include <kiln/core/small_buffer.hpp>

namespace kiln::detail::untyped {

inline NodeIds unravel(const Value& position, const NodeIds& extents) {
  return unravel_node(as_index(position).handle().take(), extents);
}

/// Whether an `int` holds the offset of each element.
inline bool has_narrow_offsets(const AnyView& view) {
  Index span = 0;
  for (std::size_t axis = 0; axis < view.rank(); ++axis)
    span += (view.extents()[axis] - 1) * std::abs(view.strides()[axis]);
  return span < INT32_MAX;
}

/// An offset that was added up in unsigned numbers, whose terms may wrap, as a signed `Index`.
inline NodeId signed_offset(const Operand& sum) {
  return node_of(as_index(cast(types::integer(sum.type().size, true), sum)));
}

/// The offset of an element, computed in 32 bits. The array must satisfy `has_narrow_offsets`.
inline NodeId narrow_offset(const Shape& array, const NodeIds& indices) {
  NodeId offset = node_of(0U);
  for (std::size_t axis = 0; axis < indices.size(); ++axis)
    offset = node_of(value_of(offset) + as_unsigned(FromNode{indices[axis]}) *
                                            as_unsigned(FromNode{array.strides[axis]}));
  return signed_offset(FromNode{offset});
}

/// An input's element, given a value of each of its leaves.
inline Value element_of(const Input& input, const NodeId* leaves) {
  return value_of(input.evaluate != nullptr ? input.evaluate(input.expression, leaves) : *leaves);
}

/// The `count` values that `read` gives, or zeros where the condition is false.
inline NodeIds read_if(const Value& condition, const Type& type, int count,
                       Callback<NodeIds()> read) {
  const Span values = local(type, {count});
  for (int k = 0; k < count; ++k) values[k] = zero(type);
  if_(condition, [&] {
    int k = 0;
    for (const NodeId value : read()) values[k++] = value_of(value);
  });
  NodeIds result;
  for (int k = 0; k < count; ++k) result.push_back(Builder::current().perform(node_of(values[k])));
  return result;
}

/// The constructor declares a kernel parameter for each leaf that is used.
class InputSpan {
 public:
  explicit InputSpan(const Input& input, bool indexes_narrowly = false)
      : input_(input), indexes_narrowly_(indexes_narrowly) {
    for (const AnyView& leaf : input.leaves) leaves_.push_back(declare(leaf));
  }

  /// For a host scalar, the shape's `data` is the value itself.
  const std::vector<Shape>& leaves() const { return leaves_; }

  /// The place of an element of a leaf, or of another array that has the leaves' shape.
  NodeId place_in(const Shape& array, const NodeIds& indices) const {
    return indexes_narrowly_ ? Shape::unbounded(array.data).element({narrow_offset(array, indices)})
                             : array.element(indices);
  }

  /// The value of one leaf at these indices.
  NodeId read(std::size_t leaf, const NodeIds& indices) const {
    const Builder builder = Builder::current();
    const Shape& shape = leaves_[leaf];
    const AnyView::Kind kind = input_.leaves[leaf].kind;
    if (kind == AnyView::Kind::array)
      return builder.perform(shape.extents.empty() ? shape.element(NodeIds{})
                                                   : place_in(shape, indices));
    if (kind != AnyView::Kind::positions) return shape.data;
    return builder.snapshot(node_of(apply(Op::address_bits, types::i64, {FromNode{shape.data}}) +
                                    offset(leaf, indices)));
  }

  /// How many elements of a leaf lie between its first and the one at these leading indices.
  Value offset(std::size_t leaf, const NodeIds& indices) const {
    NodeId total = Builder::current().integer(0);
    for (std::size_t axis = 0; axis < std::min(indices.size(), leaves_[leaf].strides.size());
         ++axis)
      total = node_of(value_of(total) +
                      value_of(indices[axis]) * value_of(leaves_[leaf].strides[axis]));
    return value_of(total);
  }

  Value at(const NodeIds& indices) const {
    NodeIds values;
    for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) values.push_back(read(leaf, indices));
    return element_of(input_, values.data());
  }

 private:
  static Shape declare(const AnyView& leaf) {
    const Builder builder = Builder::current();
    if (leaf.kind == AnyView::Kind::unused) return {};
    if (leaf.is_host_scalar()) return {builder.add_parameter(*leaf.type)[0]};
    return Shape::from_parts(builder.add_parameter(
        pointer_to(leaf.has_memory() ? *leaf.type : types::u8), static_cast<int>(leaf.rank())));
  }

  const Input& input_;
  bool indexes_narrowly_;  ///< Whether offsets are computed in 32 bits.
  std::vector<Shape> leaves_;
};

/// Some arguments, less any that are null, and then those of an input's leaves.
class Arguments {
 public:
  Arguments(std::initializer_list<Argument> first, const Input& input)
      : all_(first.size() + input.leaves.size()) {
    Argument* next = all_.data();
    for (const Argument& argument : first) {
      if (argument.bytes != nullptr) *next++ = argument;
    }
    for (const AnyView& leaf : input.leaves) {
      if (leaf.kind != AnyView::Kind::unused) *next++ = leaf.argument();
    }
  }

  operator ArgumentList() const { return all_.data(); }

 private:
  SmallBuffer<Argument> all_;
};

}  // namespace kiln::detail::untyped
