// An array expression as a kernel sees it.
#pragma once

#include <array>
#include <utility>

#include <kiln/algorithm/fused_view.hpp>
#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/vectors.hpp>
#include <kiln/lang/memory/span.hpp>

namespace kiln::detail {

/// The indices of the element that is `position` places from the start, in row-major order.
inline NodeIds unravel(const Var<Index>& position, const NodeIds& extents) {
  const Builder builder = Builder::current();
  NodeIds indices(extents.size(), node_of(position));
  for (std::size_t axis = extents.size(); axis-- > 1;) {
    const NodeIds operands{indices[axis], extents[axis]};
    indices[axis] = builder.perform(builder.apply(Op::modulo, types::i64, operands));
    indices[axis - 1] = builder.perform(builder.apply(Op::divide, types::i64, operands));
  }
  return indices;
}

/// Calls `use(word of array, word of lanes)` for the whole words that hold `count` elements: those
/// of `array` from `indices` on along its last axis, and the first of `lanes`.
void for_each_word(const Shape& array, NodeIds indices, const Shape& lanes, int count,
                   const auto& use) {
  const Builder builder = Builder::current();
  const std::size_t size = builder.type(array.data).element->size;
  const std::size_t word = vector_bytes(size, count);
  const auto word_at = [&](NodeId element) {
    return word == size ? element : make_vector_place(builder.program(), element, word);
  };
  const NodeId first = indices.back();
  for (int lane = 0; lane < count; lane += static_cast<int>(word / size)) {
    indices.back() = builder.apply(Op::add, types::i64, {first, builder.integer(lane)});
    const NodeId in_array = word_at(array.element(indices));
    use(in_array, word_at(lanes.element({builder.integer(lane)})));
  }
}

/// Reads `count` elements along the last axis in whole words, and gives a variable for each.
inline NodeIds read_lanes(const Shape& array, const NodeIds& indices, int count) {
  const Builder builder = Builder::current();
  const Type& pointer = builder.type(array.data);
  const std::size_t size = pointer.element->size;
  const std::size_t word = vector_bytes(size, count);
  const Variable storage{.type = &pointer,
                         .role = Role::local_array,
                         .count = static_cast<std::size_t>(count),
                         .alignment = word == size ? pointer.element->alignment : word};
  const Shape lanes =
      Shape::row_major(builder.trace().declare(storage, no_node), {builder.integer(count)});
  for_each_word(array, indices, lanes, count,
                [&](NodeId from, NodeId to) { builder.assign(to, from); });
  NodeIds values;
  for (int lane = 0; lane < count; ++lane)
    values.push_back(builder.perform(lanes.element({builder.integer(lane)})));
  return values;
}

/// The parameters that a `FusedView` is bound to. Making one declares them.
template <class E, int Rank>
class FusedSpan {
 public:
  using value_type = element_t<E>;
  static constexpr int rank = Rank;

  explicit FusedSpan(const E& expression, bool has_side_effects = false)
      : expression_(expression), has_side_effects_(has_side_effects) {
    std::size_t k = 0;
    for_each_leaf(expression, [&]<class Leaf>(const Leaf& /*leaf*/) {
      is_in_memory_[k] = !HostValue<Leaf>;
      const Type& type = HostValue<Leaf> ? type_of<element_t<Leaf>>() : type_of<element_t<Leaf>*>();
      const int axes = HostValue<Leaf> ? not_a_view : rank_of<Leaf> == 0 ? 0 : Rank;
      leaves_[k++] = Shape::from_parts(Builder::current().add_parameter(type, axes));
    });
  }

  /// If so, each element must be read exactly once.
  bool has_side_effects() const { return has_side_effects_; }

  /// An expression with no array of rank 1 or more counts as one element.
  Var<Index> extent(std::size_t axis) const {
    for (const Shape& leaf : leaves_) {
      if (!leaf.extents.empty()) return Var<Index>(FromNode{leaf.extents[axis]});
    }
    return 1;
  }

  /// Of the axes from `first` to before `end`.
  NodeIds extents(std::size_t first = 0, std::size_t end = Rank) const {
    NodeIds nodes;
    for (std::size_t axis = first; axis != end; ++axis) nodes.push_back(node_of(extent(axis)));
    return nodes;
  }

  /// The value at indices that are nodes.
  Var<value_type> at(const NodeIds& indices) const {
    Values values{};
    for (std::size_t k = 0; k < values.size(); ++k) values[k] = read(k, indices);
    return evaluate(expression_, values.data());
  }

  /// The value at one index for each axis.
  template <IntegerValue... Is>
    requires(sizeof...(Is) == Rank)
  Var<value_type> operator()(const Is&... indices) const {
    return at({node_as<Index>(indices)...});
  }

  /// The value that is `position` places from the start, in row-major order.
  Var<value_type> operator[](const Var<Index>& position) const {
    return at(unravel(position, extents()));
  }

  /// `Width` values along the last axis, from the indices `first` on, with accesses of up to 16
  /// bytes. `Width` is a power of two that divides the last index. It needs
  /// `FusedView::is_aligned`.
  template <int Width>
  std::array<Var<value_type>, Width> load(const NodeIds& first) const {
    std::array<Values, Width> lanes{};
    for (std::size_t k = 0; k < leaves_.size(); ++k) {
      const NodeIds values = leaves_[k].extents.empty() ? NodeIds(Width, read(k, {}))
                                                        : read_lanes(leaves_[k], first, Width);
      for (std::size_t lane = 0; lane != Width; ++lane) lanes[lane][k] = values[lane];
    }
    return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
      return std::array<Var<value_type>, Width>{evaluate(expression_, lanes[Lane].data())...};
    }(std::make_index_sequence<Width>{});
  }

 private:
  using Values = std::array<NodeId, leaf_count<E>>;

  NodeId read(std::size_t k, const NodeIds& indices) const {
    const Shape& leaf = leaves_[k];
    if (!is_in_memory_[k]) return leaf.data;
    return Builder::current().perform(leaf.element(leaf.extents.empty() ? NodeIds{} : indices));
  }

  const E& expression_;
  bool has_side_effects_;
  std::array<Shape, leaf_count<E>> leaves_;
  std::array<bool, leaf_count<E>> is_in_memory_{};  ///< If not, `data` is the value itself.
};

}  // namespace kiln::detail
