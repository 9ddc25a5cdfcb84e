// Turns each element access into a pointer and an offset, with bounds checks if they are on.
#pragma once

#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

/// Whether the index along an axis has a bound, and may be beyond it.
inline bool needs_check(const Program& program, const Node& element, std::size_t axis) {
  const auto index = integer_value(program[element.operands[1 + 3 * axis]]);
  const auto extent = integer_value(program[element.operands[2 + 3 * axis]]);
  return extent != unknown_extent && !(index && extent && *index >= 0 && *index < *extent);
}

inline NodeId check_index(Program& program, const Node& element, std::size_t axis) {
  const NodeId index = element.operands[1 + 3 * axis];
  const NodeId extent = element.operands[2 + 3 * axis];
  if (!needs_check(program, element, axis)) return index;

  std::string message =
      concat({"index {} is out of bounds for axis ", axis, ", which has extent {}"});
  const NodeId site =
      make_site(program, {element.where, std::move(message), true, raise_as<BoundsError>});
  return make_operation(program, Op::checked_index, types::i64, {index, extent, site},
                        element.where);
}

/// Which offsets are computed in 32 bits.
enum class Offsets : std::uint8_t { wide, narrow_in_arrays, narrow_in_views_too };

/// Needs constant strides to be propagated.
/// Leaves no `element`, and so no extents: each is an `index` of a pointer.
inline void lower_elements(Program& program, bool checks_bounds, Offsets offsets) {
  Table is_small(program.nodes.size());
  Pointers pointers(program);
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (!node.is(Op::element) || offsets == Offsets::wide) return;
    // With nothing to multiply or add, narrowing saves nothing.
    const bool is_plain = node.is_flat_element() && integer_value(program[node.operands[3]]) == 1;
    is_small[id] = !is_plain && pointers.has_small_offsets(node.operands[0],
                                                           offsets == Offsets::narrow_in_views_too)
                       ? 1
                       : 0;
  });

  Rewriter(program).run([&](NodeId id, Node& node) {
    if (!node.is(Op::element)) return add_node(program, std::move(node));
    const Type& type = is_small[id] != 0 ? types::i32 : types::i64;
    NodeId offset = make_integer(program, type, 0);
    for (std::size_t axis = 0; 1 + 3 * axis < node.operands.size(); ++axis) {
      const NodeId index =
          checks_bounds ? check_index(program, node, axis) : node.operands[1 + 3 * axis];
      if (integer_value(program[index]) == 0) continue;
      const NodeId stride = node.operands[3 + 3 * axis];
      const NodeId term =
          make_operation(program, Op::multiply, type,
                         {make_cast(program, index, type), make_cast(program, stride, type)});
      offset = make_operation(program, Op::add, type, {offset, term});
    }
    return make_operation(program, Op::index, *node.type, {node.operands[0], offset}, node.where);
  });
}

}  // namespace kiln::detail
