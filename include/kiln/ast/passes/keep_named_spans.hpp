// Keeps the extents and the strides of named spans from being folded away, for the debugger.
#pragma once

#include <kiln/ast/tree.hpp>

namespace kiln::detail {

inline void keep_named_spans(Program& program) {
  for (std::size_t id = 0; id < program.variables.size(); ++id) {
    const Variable& data = program.variables[id];
    for (int part = 1; part <= 2 * data.span_rank; ++part) {
      program.variables[id + static_cast<std::size_t>(part)].name = data.name;
    }
  }
}

}  // namespace kiln::detail
