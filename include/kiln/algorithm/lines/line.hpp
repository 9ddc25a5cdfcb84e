// One line of an input as a kernel sees it.
#pragma once

#include <kiln/algorithm/lines/lines.hpp>

namespace kiln::detail::untyped {

inline Value apply(const Operation& operation, const Operand& a, const Operand& b) {
  const NodeIds operands = nodes_of({a, b});
  return value_of(operation.trace(operation.function, operands[0], operands[1]));
}

/// A line of the input, and the same line of any span of its shape. The constructor declares the
/// parameters for the input's leaves.
class Line {
 public:
  /// Lines are numbered in row-major order.
  Line(const Lines& lines, const Value& number)
      : lines_(lines),
        input_(lines.input, lines.indexes_narrowly()),
        start_(indices_along(number, extents(0, lines.rank() - lines.inner()))),
        size_(value_of(Shape{.extents = extents(start_.size(), lines.rank())}.size())) {}

  const Type& type() const { return *lines_.input.type; }
  const Value& size() const { return size_; }

  const Lines& lines() const { return lines_; }

  /// Evaluates a subexpression of the input, given a value for each of the whole input's leaves.
  Value evaluate(const Input& part, const NodeIds& leaves) const {
    const NodeId* const own = leaves.data() + (part.leaves.data() - lines_.input.leaves.data());
    return element_of(part, own);
  }

  /// How many of the lead's elements lie before this line's, from its first or else from address 0.
  Value offset_in_lead(bool from_zero) const {
    const std::size_t lead = *lines_.lead();
    const Value offset = input_.offset(lead, start_);
    if (!from_zero) return offset;
    const Value address =
        apply(Op::address_bits, types::i64, {FromNode{input_.leaves()[lead].data}});
    return offset + address / lines_.input.leaves[lead].element_size();
  }

  /// The element of an array that has only the outer axes, for this line or a `later` neighbour.
  Value& result_in(const Span& array, int later) const {
    NodeIds indices = start_;
    if (later != 0) indices.back() = node_of(value_of(indices.back()) + later);
    return array.at(indices);
  }

  /// The values of one leaf in the run at `position`. With `as_vector`, they are aligned
  /// neighbours.
  NodeIds read(std::size_t leaf, const Value& position, RunShape run, bool as_vector) const {
    const Builder builder = Builder::current();
    const AnyView& view = lines_.input.leaves[leaf];
    if (!view.is_shaped())
      return NodeIds(static_cast<std::size_t>(run.width), input_.read(leaf, {}));
    NodeIds values;
    if (as_vector && run.width > 1) {
      const Span lanes = vector_storage(*view.type, run.width);
      for_each_vector(
          input_.leaves()[leaf], position, run, lanes,
          [&](NodeId in_array, NodeId in_lanes) { builder.assign(in_lanes, in_array); });
      for (int k = 0; k < run.width; ++k) values.push_back(builder.perform(node_of(lanes[k])));
    } else {
      for_each_in_run(position, run, 1, [&](int /*k*/, const NodeIds& indices) {
        values.push_back(input_.read(leaf, indices));
      });
    }
    return values;
  }

  /// Asks the L2 cache for the lead's element at a position of this line, or of a `later`
  /// neighbour.
  void prefetch(const Value& position, const Value& later = 0) const {
    NodeIds indices = indices_of(position);
    if (!start_.empty()) indices[start_.size() - 1] = node_of(value_of(start_.back()) + later);
    perform(Op::prefetch,
            {apply(Op::address_bits, types::i64,
                   {address_of(at(Span(input_.leaves()[*lines_.lead()]), indices))})});
  }

  Value operator[](const Value& position) const { return input_.at(indices_of(position)); }

  Value& element(const Span& array, const Value& position) const {
    return at(array, indices_of(position));
  }

  /// The reverse of `read`, for the values that `value` gives by their number.
  void store(const Span& array, const Value& position, RunShape run, bool as_vector,
             Callback<Value(int)> value) const {
    if (!as_vector || run.width == 1)
      return for_each_in_run(position, run, 1,
                             [&](int k, const NodeIds& indices) { at(array, indices) = value(k); });
    const Span lanes = vector_storage(array.element_type(), run.width);
    for (int k = 0; k < run.width; ++k) lanes[k] = value(k);
    for_each_vector(array.shape(), position, run, lanes, [&](NodeId in_array, NodeId in_lanes) {
      Builder::current().assign(in_array, in_lanes);
    });
  }

 private:
  Value& at(const Span& array, const NodeIds& indices) const {
    return lines_.indexes_narrowly() ? Span(Shape::unbounded(array.shape().data))
                                           .at({narrow_offset(array.shape(), indices)})
                                     : array.at(indices);
  }

  static Span vector_storage(const Type& element, int width) {
    const std::size_t bytes = vector_bytes(element.size, width);
    return local(element, {width}, bytes == element.size ? 1 : bytes);
  }

  /// Visits every `step`th element of a run, with its indices.
  void for_each_in_run(const Value& position, RunShape run, int step,
                       Callback<void(int, const NodeIds&)> visit) const {
    NodeIds indices = indices_of(position);
    NodeId& index = indices[lines_.axis_of(run)];
    const NodeId first = Builder::current().snapshot(index);
    for (int k = 0; k < run.width; k += step) {
      index = k == 0 ? first : node_of(value_of(first) + k);
      visit(k, indices);
    }
  }

  /// Visits the places of each vector of a run, in `array` and in `lanes`.
  void for_each_vector(const Shape& array, const Value& position, RunShape run, const Span& lanes,
                       Callback<void(NodeId, NodeId)> visit) const {
    const Builder builder = Builder::current();
    const std::size_t size = lanes.element_type().size, bytes = vector_bytes(size, run.width);
    const auto vector_at = [&](NodeId place) {
      return bytes == size ? place : make_vector_place(builder.program(), place, bytes);
    };
    for_each_in_run(position, run, static_cast<int>(bytes / size),
                    [&](int k, const NodeIds& indices) {
                      const NodeId in_array = vector_at(input_.place_in(array, indices));
                      visit(in_array, vector_at(lanes.shape().element({builder.integer(k)})));
                    });
  }

  /// The extents from axis `first` to before `end`. An input of scalars alone is one element.
  NodeIds extents(std::size_t first, std::size_t end) const {
    for (std::size_t leaf = 0; leaf < input_.leaves().size(); ++leaf) {
      const NodeId* const all = input_.leaves()[leaf].extents.data();
      if (lines_.input.leaves[leaf].is_shaped()) return {all + first, all + end};
    }
    return NodeIds(end - first, Builder::current().integer(1));
  }

  NodeIds indices_along(const Value& position, const NodeIds& axes) const {
    if (axes.size() < 2 || !lines_.divides_narrowly()) return unravel(position, axes);
    return unravel_node(node_of(as_unsigned(position)), axes);
  }

  NodeIds indices_of(const Value& position) const {
    NodeIds indices = start_;
    for (const NodeId index : indices_along(position, extents(start_.size(), lines_.rank())))
      indices.push_back(index);
    return indices;
  }

  const Lines& lines_;
  InputSpan input_;
  NodeIds start_;  ///< The indices along the outer axes.
  Value size_;
};

/// This block's run of `size` positions, if each block of the grid takes an equal one.
inline Range own_part(const Value& size) {
  const Value length = apply(Op::ceil_div, types::i64, {size, as_index(grid_dim())});
  const Value start = block_idx() * length;
  return range(start, min(start + length, size));
}

}  // namespace kiln::detail::untyped
