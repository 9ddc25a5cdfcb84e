// Runs the passes and the printer, and on the CPU device tries to turn the threads into loops.
#pragma once

#include <algorithm>

#include <kiln/ast/analysis/architecture.hpp>
#include <kiln/core/settings.hpp>
#include <kiln/launch/compile/lowered_kernel.hpp>

namespace kiln::detail {

/// A debugger and the sanitizer look at single threads. A thread that polls must let others run.
inline bool may_run_as_loops(const Program& program, const Modes& modes) {
  return modes.on_cpu && modes.optimize && !modes.debug && !modes.sanitize &&
         !settings::simulates_gpu() && std::ranges::count(program.nodes, Op::spin, &Node::op) == 0;
}

inline void try_loops(LoweredKernel& kernel, Program traced) {
  Modes& modes = kernel.modes;
  modes.as_loops = true;
  kernel.layout = lower_to_loops(traced, kernel.variant, kernel.pattern, modes,
                                 kernel.footprint.reserved_shared);
  modes.as_loops = kernel.layout.has_value();
  if (!kernel.layout) return;
  kernel.looped = std::move(traced);
  std::string cuda = std::move(kernel.printed.cuda);
  kernel.printed = print_program(kernel.looped, modes);
  kernel.printed.cuda = std::move(cuda);
}

KILN_API LoweredKernel::LoweredKernel(const Program& traced, Variant wanted, const Modes& chosen,
                                      const LaunchPattern& seen)
    : program(traced),
      variant(wanted),
      pattern(seen),
      modes(chosen),
      footprint(lower(program, variant, modes)),
      printed(print_program(program, modes)) {
  modes.arch_suffix = needed_suffix(program);
  if (may_run_as_loops(program, modes)) try_loops(*this, traced);
}

}  // namespace kiln::detail
