// The order of the passes. Every variant of a kernel comes from the one traced tree.
#pragma once

#include <kiln/ast/passes/guard_arithmetic.hpp>
#include <kiln/ast/passes/guard_waits.hpp>
#include <kiln/ast/passes/inline_temporaries.hpp>
#include <kiln/ast/passes/lower_elements.hpp>
#include <kiln/ast/passes/lower_loops.hpp>
#include <kiln/ast/passes/narrow.hpp>
#include <kiln/ast/passes/place_arrays.hpp>
#include <kiln/ast/passes/propagate.hpp>
#include <kiln/ast/passes/prune.hpp>
#include <kiln/ast/passes/sanitize.hpp>
#include <kiln/ast/passes/specialize.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

/// Keeps the extents and the strides of named spans from being folded away.
inline void keep_named_spans(Program& program) {
  for (std::size_t id = 0; id < program.variables.size(); ++id) {
    const Variable& data = program.variables[id];
    for (int part = 1; part <= 2 * data.span_rank; ++part) {
      program.variables[id + static_cast<std::size_t>(part)].name = data.name;
    }
  }
}

/// Makes a traced program ready to print.
inline Footprint lower(Program& program, Variant variant, const Modes& modes) {
  // A debugger shows views as the host has them.
  const bool is_fast = variant == Variant::fast && !modes.debug;
  if (is_fast) assume_compact_views(program);
  if (modes.debug) keep_named_spans(program);
  propagate(program);
  if (!modes.debug) narrow(program);
  lower_elements(program, modes.bounds, is_fast);
  guard_arithmetic(program, modes);
  lower_loops(program);
  propagate(program);
  prune(program);
  if (!modes.sanitize) inline_temporaries(program);
  qualify_pointers(program, is_fast);
  if (modes.sanitize) sanitize(program);
  guard_waits(program, modes);
  const bool raises = (effects_of(program) & effect::raises) != 0;
  for (Function& function : program.functions) function.takes_errors = raises;
  return place_arrays(program);
}

}  // namespace kiln::detail
