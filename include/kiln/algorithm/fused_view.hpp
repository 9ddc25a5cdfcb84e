// An array expression as the arguments of a launch.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <kiln/algorithm/expression.hpp>
#include <kiln/algorithm/shapes.hpp>
#include <kiln/algorithm/user_code.hpp>
#include <kiln/ast/vectors.hpp>

namespace kiln::detail {

/// The shape that all the arrays in `operands` broadcast to.
template <class... Xs>
auto extents_of(SourceLocation where, const Xs&... operands) {
  Indices<std::max({rank_of<Xs>...})> extents{};
  extents.fill(1);
  const auto widen = [&]<class Leaf>(const Leaf& leaf) {
    if constexpr (rank_of<Leaf> != 0) broadcast_with(extents, layout_of(leaf).extents, where);
  };
  (for_each_leaf(operands, widen), ...);
  return extents;
}

enum class LeafKind : std::uint8_t { host_scalar, device_scalar, array };

/// A leaf of an expression. It starts as a launch wants a view: address, extents, strides.
template <int Rank>
struct LeafArgument {
  const void* data;
  Layout<Rank> layout;
  std::size_t element_size;
  LeafKind kind;
  Residence memory{};

  bool is_array() const { return kind == LeafKind::array; }
  Argument argument() const {
    return kind == LeafKind::host_scalar ? Argument{data} : Argument{this, &memory};
  }
  ViewRef erased() const { return {data, layout, static_cast<Index>(element_size)}; }
};

/// An expression whose arrays are all broadcast to one shape. It refers to the expression, so it
/// must not outlive that. `E` may also be a plain `Array`, `View` or scalar.
template <class E, int Rank>
struct FusedView {
  using Leaf = LeafArgument<Rank>;

  const E& expression;
  Indices<Rank> extents;
  std::array<Leaf, leaf_count<E>> leaves;
  std::shared_ptr<ParallelLoop> user_code{};  ///< From `inspect_expression`, if there is any.

  Index size() const { return element_count(extents); }

  /// Whether one stride walks each array in row-major order.
  bool is_flat() const {
    return std::all_of(leaves.begin(), leaves.end(),
                       [](const Leaf& leaf) { return even_spacing(leaf.layout).has_value(); });
  }

  /// The same elements along one axis. It needs `is_flat()`.
  FusedView<E, 1> flat() const {
    FusedView<E, 1> result{expression, {size()}, {}, user_code};
    for (std::size_t k = 0; k < leaves.size(); ++k) {
      const Leaf& leaf = leaves[k];
      result.leaves[k] = {leaf.data,
                          {result.extents, {even_spacing(leaf.layout).value_or(0)}},
                          leaf.element_size,
                          leaf.kind,
                          leaf.memory};
    }
    return result;
  }

  /// Whether `FusedSpan::load<width>` may start at any multiple of `width` along the last axis.
  bool is_aligned(int width) const {
    return std::all_of(leaves.begin(), leaves.end(), [&](const Leaf& leaf) {
      const std::size_t word = vector_bytes(leaf.element_size, width);
      return !leaf.is_array() || has_aligned_rows(leaf.data, leaf.layout, leaf.element_size, word);
    });
  }
};

template <std::size_t Rank, class E>
auto fuse(const E& expression, const std::array<Index, Rank>& extents, SourceLocation where) {
  FusedView<E, Rank> result{expression, extents, {}};
  auto next = result.leaves.begin();
  for_each_leaf(expression, [&]<class Leaf>(const Leaf& leaf) {
    if constexpr (HostValue<Leaf>) {
      *next = {&leaf, {extents}, sizeof leaf, LeafKind::host_scalar};
    } else if constexpr (Leaf::rank == 0) {
      *next = {leaf.data(), {extents}, sizeof(element_t<Leaf>), LeafKind::device_scalar};
    } else {
      *next = {leaf.data(), {extents}, sizeof(element_t<Leaf>), LeafKind::array};
      if constexpr (Leaf::rank == Rank) next->layout.strides = layout_of(leaf).strides;
      if (!std::ranges::equal(layout_of(leaf).extents, extents))
        broadcast(layout_of(leaf), extents, next->layout.strides, where);
    }
    if constexpr (!HostValue<Leaf>) {
      next->memory = residence_of(view_of(leaf));
      require_usable(next->memory, where);
    }
    ++next;
  });
  return result;
}

/// Refuses a part of an expression that is broadcast to `size` elements, and so is computed again
/// for each, if that would show.
template <class X>
void check_broadcast_effects(const X& term, Index size, SourceLocation where) {
  if constexpr (UserExpression<X>) {
    if (element_count(extents_of(where, term)) < size) {
      return require_repeatable(*inspect_expression(term, where),
                                "a function whose result is broadcast: it would run more than once "
                                "for each of its elements. Broadcast eval(map(...)) instead");
    }
    boost::hana::unpack(term.terms, [&](const auto&... terms) {
      (check_broadcast_effects(terms, size, where), ...);
    });
  }
}

/// The same in the expression's own shape, for an algorithm that reads each element.
template <class E>
auto fuse(const E& expression, SourceLocation where) {
  auto result = fuse(expression, extents_of(where, expression), where);
  if constexpr (UserExpression<E>) {
    const Index size = result.size();
    result.user_code = inspect_expression(expression, where);
    check_accesses(*result.user_code, {&size, 1}, nullptr, where);
    if (!is_repeatable(*result.user_code)) check_broadcast_effects(expression, size, where);
  }
  return result;
}

}  // namespace kiln::detail
