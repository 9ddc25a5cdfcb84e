// One variant of a kernel, through the passes and the printer.
#pragma once

#include <kiln/ast/analysis/architecture.hpp>
#include <kiln/ast/lower.hpp>
#include <kiln/backend/backend.hpp>
#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/codegen/print.hpp>

namespace kiln::detail {

struct LoweredKernel {
  LoweredKernel(Program traced, Variant wanted, const Modes& chosen)
      : program(std::move(traced)),
        variant(wanted),
        modes(chosen),
        footprint(lower(program, variant, modes)),
        printed(print_program(program, modes)) {
    modes.arch_suffix = needed_suffix(program);
  }

  bool has(Effects effects) const { return (printed.effects & effects) != 0; }

  /// `plain` would compile the source alone.
  Compiler compiler(Compiler plain, bool is_gpu) const {
    if (program.links_code && is_gpu && makes_ptx(plain)) {
      fail<CompileError>(program.kernel().where,
                         {"this kernel links code, which needs an NVRTC that knows the GPU. ",
                          Nvrtc::newer_toolkit});
    }
    for (const auto& hook : program.hooks) hook->on_compile(plain, modes, is_gpu);
    return plain;
  }

  KernelTraits traits() const {
    return {.entry = printed.entry,
            .threads_wait = has(effect::waits),
            .checks_waits = modes.sanitize,
            .cooperates = has(effect::cooperates),
            .argument_sizes = printed.sizes,
            .max_threads = modes.max_threads,
            .static_shared_bytes = footprint.static_shared,
            .local_bytes = footprint.local,
            .shared_carveout = modes.shared_carveout,
            .has_debug_info = modes.debug,
            .cluster = program.cluster,
            .links_code = program.links_code,
            .recursion_bytes = recursion_bytes(program, modes)};
  }

  Program program;
  Variant variant;
  Modes modes;
  Footprint footprint;
  PrintedKernel printed;
};

}  // namespace kiln::detail
