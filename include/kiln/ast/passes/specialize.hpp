// Gives the fast variant what a launch has proved about its views.
#pragma once

#include <kiln/ast/positions.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

inline NodeId narrow_global_position(Program& program, const Node& node) {
  const std::uint64_t least = node.payload / 3;  // 0 for an id, and 1 for a size.
  const std::uint64_t bounds = ops::position_bounds(least, ops::most_narrow_threads - 1 + least);
  const Operation& narrow = ops::narrow_global_positions[least][node.payload % 3];
  return make_cast(program, add_node(program, {&narrow, &types::i32, {}, bounds, node.where}),
                   types::i64);
}

/// Inner strides become 1. The other strides, the extents and global ids take 32 bits.
inline void assume_compact_views(Program& program) {
  enum Fate : std::uint32_t { unchanged, narrowed, unit };
  Table fates(program.variables.size());
  for (const Parameter& parameter : program.kernel().parameters) {
    for (VariableId id = parameter.first + 1; id < parameter.end(); ++id) {
      fates[id] = id + 1 == parameter.end() ? unit : narrowed;
      program.variables[id].type = &types::i32;
    }
  }
  Rewriter(program).run([&](NodeId, Node& node) {
    if (node.is(Code::global_position)) return narrow_global_position(program, node);
    const std::uint32_t fate = node.is(Code::variable) ? fates[node.variable()] : unchanged;
    if (fate == unchanged) return add_node(program, std::move(node));
    if (fate == unit) return make_integer(program, types::i64, 1);
    node.type = &types::i32;
    return make_cast(program, add_node(program, std::move(node)), types::i64);
  });
}

}  // namespace kiln::detail
