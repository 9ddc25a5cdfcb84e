// What a variant knows of its views: the fast one more, and one for a debugger less.
#pragma once

#include <kiln/ast/analysis/outside_writes.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/build.hpp>
#include <kiln/ast/tree.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// Needs a launch that `VariantChooser` gives the fast variant.
/// Leaves inner strides of 1. The other strides, the extents and global ids take 32 bits.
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
    std::uint32_t fate = node.is(Op::variable) ? fates[node.variable()] : unchanged;
    if (node.is(Op::global_id) || node.is(Op::global_size)) {
      node.become(node.is(Op::global_id) ? Op::narrow_global_id : Op::narrow_global_size);
      fate = narrowed;
    }
    if (fate == unchanged) return add_node(program, std::move(node));
    if (fate == unit) return make_integer(program, types::i64, 1);
    node.type = &types::i32;
    return make_cast(program, add_node(program, std::move(node)), types::i64);
  });
}

/// Needs to run before `propagate`.
/// Leaves a named span's extents and strides with its name, so that they are not folded away.
inline void keep_named_spans(Program& program) {
  for (std::size_t id = 0; id < program.variables.size(); ++id) {
    const Variable& data = program.variables[id];
    for (int part = 1; part <= 2 * data.span_rank; ++part) {
      program.variables[id + static_cast<std::size_t>(part)].name = data.name;
    }
  }
}

/// Needs every access to be in place. `views_are_disjoint`: no written view overlaps another.
/// Leaves the statements as they were. It only marks variables.
inline void qualify_pointers(Program& program, bool views_are_disjoint) {
  Pointers pointers(program);
  for (VariableId id = 0; id < program.variables.size(); ++id) {
    Variable& variable = program.variables[id];
    variable.is_read_only = variable.type->is_pointer() && !pointers.may_be_written(id);
  }
  if (!views_are_disjoint || pointers.writes_unknown_memory()) return;
  // NVRTC takes what a restricted pointer only reads to be constant for the whole launch.
  if (sees_outside_writes(program)) return;

  // NVRTC would reuse a load from a restricted pointer across a barrier.
  const bool communicates = has_effects(program, effect::communicates | effect::waits);
  // A raw pointer may point into a view.
  const bool has_other_readers = communicates || pointers.reads_unknown_memory();
  for (const Parameter& parameter : program.kernel().parameters) {
    Variable& data = program.variables[parameter.first];
    data.is_restrict = parameter.is_view() && (data.is_read_only || !has_other_readers);
  }
}

}  // namespace kiln::detail
