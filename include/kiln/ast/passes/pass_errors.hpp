// Gives every function the error channel, if anything in the program can raise.
#pragma once

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

inline void pass_errors(Program& program) {
  const bool raises = (effects_of(program) & effect::raises) != 0;
  for (Function& function : program.functions) function.takes_errors = raises;
}

}  // namespace kiln::detail
