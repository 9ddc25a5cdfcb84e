// One variant of a kernel, through the passes and the printer.
#pragma once

#include <kiln/ast/analysis/architecture.hpp>
#include <kiln/ast/cpu/lower_to_loops.hpp>
#include <kiln/ast/lower.hpp>
#include <kiln/backend/backend.hpp>
#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/codegen/print.hpp>
#include <kiln/core/settings.hpp>
#include <kiln/runtime/bundle/format.hpp>

namespace kiln::detail {

struct LoweredKernel {
  KILN_API LoweredKernel(const Program& traced, Variant wanted, const Modes& chosen,
                         const LaunchPattern& seen = {});

  /// The program that the device runs.
  const Program& running() const { return layout ? looped : program; }

  /// What the device's compiler is given.
  const std::string& source() const { return modes.on_cpu ? printed.cpu : printed.cuda; }

  bool has(Effects effects) const { return (printed.effects & effects) != 0; }

  /// `plain`, with what the kernel's hooks add to it, such as linked code.
  Compiler compiler(Compiler plain, bool is_gpu) const {
    if (program.links_code && is_gpu && makes_ptx(plain)) {
      fail<CompileError>(program.kernel().where,
                         {"this kernel links code, which needs an NVRTC that knows the GPU. ",
                          Nvrtc::newer_toolkit});
    }
    for (const auto& hook : program.hooks) hook->on_compile(plain, modes, is_gpu);
    return plain;
  }

  /// The kernel's key in a bundle.
  CodeKey key() const {
    CodeKey key{options_text(modes)};
    for (const auto& hook : program.hooks) hook->extend_key(key);
    key.text += source();
    return key;
  }

  KernelTraits traits() const {
    const bool starts_early =
        any_node(program, [](const Node& node) { return node.is(Op::await_prior_grid); });
    return {.entry = printed.entry,
            .threads_wait = has(effect::waits),
            .checks_waits = modes.sanitize,
            .cooperates = has(effect::cooperates),
            .starts_early = starts_early,
            .argument_sizes = printed.sizes,
            .max_threads = modes.max_threads,
            .static_shared_bytes = footprint.static_shared,
            .local_bytes = footprint.local,
            .shared_carveout = modes.shared_carveout,
            .has_debug_info = modes.debug,
            .cluster = program.cluster,
            .links_code = program.links_code,
            .recursion_bytes = recursion_bytes(program, modes),
            .loops = layout};
  }

  Program program;
  Variant variant;
  LaunchPattern pattern;
  Modes modes;
  Footprint footprint;
  PrintedKernel printed;             ///< Its CUDA is from `program`, and the rest from `running()`.
  std::optional<LoopLayout> layout;  ///< Set if the CPU device runs `looped`.
  Program looped;
};

}  // namespace kiln::detail
