// Both forms of a twin as machine code. None of this needs a GPU.
#pragma once

#include <string>

#include <kiln/ast/tree.hpp>
#include <kiln/backend/backend.hpp>

#include "twin.hpp"

namespace twins {

/// Runs the kiln form, which must not have run before, and gives the kernel that it launched.
kiln::detail::Program first_launch(const Pair& pair);

/// The CUDA form, with its kernel named `symbol`, and in a namespace of its own.
std::string source_of(const Twin& twin, const std::string& symbol);

/// The fast variant, from the passes to the guards against ptxas's faults, with no cache.
kiln::detail::Binary compile(const kiln::detail::Program& traced, kiln::Arch arch);

/// The CUDA form, by NVRTC with the same options.
kiln::detail::Binary compile(const Twin& twin, kiln::Arch arch);

}  // namespace twins
