// Marks pointers `const`, and views `__restrict__` where that is safe.
#pragma once

#include <kiln/ast/analysis/outside_writes.hpp>
#include <kiln/ast/analysis/pointers.hpp>

namespace kiln::detail {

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
  const bool communicates = (effects_of(program) & (effect::communicates | effect::waits)) != 0;
  // A raw pointer may point into a view.
  const bool has_other_readers = communicates || pointers.reads_unknown_memory();
  for (const Parameter& parameter : program.kernel().parameters) {
    Variable& data = program.variables[parameter.first];
    data.is_restrict = parameter.is_view() && (data.is_read_only || !has_other_readers);
  }
}

}  // namespace kiln::detail
