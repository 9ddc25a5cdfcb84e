// One line of an input as a kernel sees it, and each thread's share of that.
#pragma once

#include <kiln/algorithm/lines/lines.hpp>

namespace kiln::detail::untyped {

inline Value apply(const Operation& operation, const Operand& a, const Operand& b) {
  const NodeIds operands = nodes_of({a, b});
  return value_of(operation.trace(operation.function, operands[0], operands[1]));
}

/// A line of the input, and the same line of any span of its shape. Making one declares the
/// parameters for the input's leaves.
class Line {
 public:
  /// Lines are numbered in row-major order.
  Line(const Lines& lines, const Value& number)
      : lines_(lines),
        input_(lines.input),
        start_(indices_along(number, extents(0, lines.rank() - lines.inner()))),
        size_(value_of(Shape{.extents = extents(start_.size(), lines.rank())}.size())) {}

  const Type& type() const { return *lines_.input.type; }
  const Value& size() const { return size_; }

  const Lines& lines() const { return lines_; }

  /// The element that an input made of some of the leaves has, given a value of each leaf.
  Value evaluate(const Input& part, const NodeIds& leaves) const {
    const NodeId* const own = leaves.data() + (part.leaves.data() - lines_.input.leaves.data());
    return value_of(part.evaluate != nullptr ? part.evaluate(part.expression, own) : *own);
  }

  /// How many elements of a leaf lie between its first and this line's.
  Value offset_in(std::size_t leaf) const { return input_.offset(leaf, start_); }

  /// The line's own element of an array that has only the outer axes.
  Value& result_in(const Span& array) const { return array.at(start_); }

  /// `width` values of one leaf from `position` on. With `as_vector`, they are aligned neighbours.
  NodeIds read(std::size_t leaf, const Value& position, int width, bool as_vector) const {
    const Builder builder = Builder::current();
    const AnyView& view = lines_.input.leaves[leaf];
    if (!view.is_shaped()) return NodeIds(static_cast<std::size_t>(width), input_.read(leaf, {}));
    NodeIds indices = indices_of(position), values;
    if (as_vector && width > 1) {
      const Span lanes = vector_storage(*view.type, width);
      for_each_vector(
          input_.leaves()[leaf], indices, lanes, width,
          [&](NodeId in_array, NodeId in_lanes) { builder.assign(in_lanes, in_array); });
      for (int k = 0; k < width; ++k) values.push_back(builder.perform(node_of(lanes[k])));
      return values;
    }
    const NodeId first = builder.snapshot(indices.back());
    for (int k = 0; k < width; ++k) {
      indices.back() = k == 0 ? first : node_of(value_of(first) + k);
      values.push_back(input_.read(leaf, indices));
    }
    return values;
  }

  Value operator[](const Value& position) const { return input_.at(indices_of(position)); }

  /// The same, but past the end it gives a value with no meaning. Where nothing would show it, that
  /// is the last element again, which takes no branch.
  Value padded(const Value& position) const {
    if (!lines_.has_side_effects()) return (*this)[min(position, size_ - 1)];
    Value value = zero(type());
    if_(position < size_, [&] { value = (*this)[position]; });
    return value;
  }

  Value& element(const Span& array, const Value& position) const {
    return array.at(indices_of(position));
  }

  /// Reads `width` values from `position` on, which is a multiple of it, into a row of `values`.
  /// It needs `Lines::has_vectors`.
  void load(const Value& position, int width, const Span& values, const Value& row) const {
    std::vector<NodeIds> operands(static_cast<std::size_t>(width));  // Each leaf's, for each value.
    for (std::size_t leaf = 0; leaf < input_.leaves().size(); ++leaf) {
      const NodeIds own =
          read(leaf, position, width, lines_.input.leaves[leaf].kind == AnyView::Kind::array);
      for (std::size_t k = 0; k < own.size(); ++k) operands[k].push_back(own[k]);
    }
    int k = 0;
    for (const NodeIds& each : operands) values(row, k++) = input_.evaluate(each);
  }

  /// The reverse of `load`, for the values that `value` gives by their number.
  void store(const Span& array, const Value& position, int width,
             Callback<Value(int)> value) const {
    const Span lanes = vector_storage(array.element_type(), width);
    for (int k = 0; k < width; ++k) lanes[k] = value(k);
    for_each_vector(
        array.shape(), indices_of(position), lanes, width,
        [&](NodeId in_array, NodeId in_lanes) { Builder::current().assign(in_array, in_lanes); });
  }

 private:
  static Span vector_storage(const Type& element, int width) {
    const std::size_t bytes = vector_bytes(element.size, width);
    return local(element, {width}, bytes == element.size ? 1 : bytes);
  }

  /// Visits the places of each vector of `lanes`, and of `array` from `indices` on along its last
  /// axis.
  static void for_each_vector(const Shape& array, NodeIds indices, const Span& lanes, int width,
                              Callback<void(NodeId, NodeId)> visit) {
    const Builder builder = Builder::current();
    const std::size_t size = builder.type(array.data).element->size;
    const std::size_t bytes = vector_bytes(size, width);
    const auto vector_at = [&](NodeId place) {
      return bytes == size ? place : make_vector_place(builder.program(), place, bytes);
    };
    const NodeId first = indices.back();
    for (int k = 0; k < width; k += static_cast<int>(bytes / size)) {
      indices.back() = builder.apply(Op::add, types::i64, {first, builder.integer(k)});
      const NodeId in_array = vector_at(array.element(indices));
      visit(in_array, vector_at(lanes.shape().element({builder.integer(k)})));
    }
  }

  /// Of the axes from `first` to before `end`. An input of scalars alone is one element.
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

/// A thread's share of a line: `vectors` runs of `width` elements, that start `spacing` apart.
struct Share {
  Value first;
  int vectors, width, spacing;

  /// The lanes of a warp take turns, so that each access of the warp is coalesced.
  static Share striped(const Value& tile_start, int vectors, int width) {
    const Value thread = thread_idx();
    const Value lane = thread % warp_size;
    return {tile_start + ((thread - lane) * vectors + lane) * width, vectors, width,
            warp_size * width};
  }

  /// Each thread takes consecutive elements.
  static Share blocked(const Value& tile_start, int vectors, int width) {
    return {tile_start + thread_idx() * (vectors * width), vectors, width, width};
  }

  Value position(const Operand& vector, const Operand& k = 0) const {
    return first + (vector * spacing + k);
  }

  Value lies_within(const Line& line) const {
    return first + ((vectors - 1) * spacing + width) <= line.size();
  }

  using Visitor = Callback<void(const Value&, const Value&)>;

  /// Calls `visit(vector, k)` for each of its elements, in unrolled loops.
  void for_each_index(Visitor visit) const {
    for (const Value vector : range(vectors).unroll()) {
      for (const Value k : range(width).unroll()) visit(vector, k);
    }
  }

  /// Reads all of it into `values`, a row for each vector.
  void load(const Line& line, const Span& values) const {
    for (const Value vector : range(vectors).unroll())
      line.load(position(vector), width, values, vector);
  }

  /// Calls `visit(value, position)` for the elements that the line has, in order. Reads come before
  /// their uses, so that several are in flight.
  void for_each(const Line& line, const Value& has_vectors, Visitor visit) const {
    const auto by_vectors = [&] {
      const Span values = local(line.type(), {vectors, width});
      load(line, values);
      for_each_index([&](const Value& vector, const Value& k) {
        visit(values(vector, k), position(vector, k));
      });
    };
    if_(has_vectors && lies_within(line), by_vectors, [&] {
      const Span values = local(line.type(), {width});
      for (const Value vector : range(vectors).unroll(1)) {
        break_if(position(vector) >= line.size());
        for (const Value k : range(width).unroll()) values[k] = line.padded(position(vector, k));
        for (const Value k : range(width).unroll())
          if_(position(vector, k) < line.size(), [&] { visit(values[k], position(vector, k)); });
      }
    });
  }
};

}  // namespace kiln::detail::untyped
