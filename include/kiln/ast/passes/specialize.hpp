// Gives the fast variant what a launch has proved about its views.
#pragma once

#include <kiln/ast/pointers.hpp>
#include <kiln/ast/positions.hpp>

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

/// Marks pointers `const`, and views `__restrict__` where that is safe. `views_are_disjoint` says
/// that no written view overlaps another view.
inline void qualify_pointers(Program& program, bool views_are_disjoint) {
  Pointers pointers(program);
  for (VariableId id = 0; id < program.variables.size(); ++id) {
    Variable& variable = program.variables[id];
    variable.is_read_only = variable.type->is_pointer() && !pointers.may_be_written(id);
  }
  if (!views_are_disjoint || pointers.writes_unknown_memory()) return;

  // NVRTC would reuse a load from a restricted pointer across a barrier.
  const bool communicates = (effects_of(program) & (effect::communicates | effect::waits)) != 0;
  // A raw pointer may point into a view.
  const bool has_other_readers = communicates || pointers.reads_unknown_memory();
  for (const Parameter& parameter : program.kernel().parameters) {
    Variable& data = program.variables[parameter.first];
    data.is_restrict = parameter.is_view() && (data.is_read_only || !has_other_readers);
  }
}

}  // namespace kiln::detail
