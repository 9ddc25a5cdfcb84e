// An `Input` as a kernel sees it.
#pragma once

#include <vector>

#include <kiln/array/input.hpp>
#include <kiln/ast/builder/untyped.hpp>
#include <kiln/core/small_buffer.hpp>

namespace kiln::detail::untyped {

inline NodeIds unravel(const Value& position, const NodeIds& extents) {
  return unravel_node(as_index(position).handle().take(), extents);
}

/// Making one declares a parameter for each leaf.
class InputSpan {
 public:
  explicit InputSpan(const Input& input) : input_(input) {
    const Builder builder = Builder::current();
    for (const AnyView& leaf : input.leaves) {
      leaves_.push_back(Shape::from_parts(
          leaf.is_host_scalar()
              ? builder.add_parameter(*leaf.type)
              : builder.add_parameter(pointer_to(*leaf.type), static_cast<int>(leaf.rank()))));
    }
  }

  /// That of a host scalar has its value for `data`.
  const std::vector<Shape>& leaves() const { return leaves_; }

  /// The value of one leaf at these indices.
  NodeId read(std::size_t leaf, const NodeIds& indices) const {
    const Shape& shape = leaves_[leaf];
    if (input_.leaves[leaf].is_host_scalar()) return shape.data;
    return Builder::current().perform(shape.element(shape.extents.empty() ? NodeIds{} : indices));
  }

  /// The element, given a value of each leaf.
  Value evaluate(const NodeIds& values) const {
    return value_of(input_.evaluate != nullptr ? input_.evaluate(input_.expression, values.data())
                                               : values[0]);
  }

  Value at(const NodeIds& indices) const {
    NodeIds values;
    for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) values.push_back(read(leaf, indices));
    return evaluate(values);
  }

 private:
  const Input& input_;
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
    for (const AnyView& leaf : input.leaves) *next++ = leaf.argument();
  }

  operator ArgumentList() const { return all_.data(); }

 private:
  SmallBuffer<Argument> all_;
};

}  // namespace kiln::detail::untyped
