// Settles a kernel's options against the environment and the device.
#pragma once

#include <algorithm>

#include <kiln/ast/hook.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/os/processor.hpp>
#include <kiln/core/settings.hpp>
#include <kiln/core/warning.hpp>

namespace kiln::detail {

inline void check_options(const KernelOptions& options, SourceLocation where) {
  const auto check = [&](const char* name, int value, int most, const char* zero = "for no limit") {
    if (value < 0 || value > most) {
      fail<TraceError>(where, {"the option .", name, " is ", value, ", but it takes 1 to ", most,
                               ", or 0 ", zero});
    }
  };
  check("max_threads", options.max_threads, most_block_threads);
  check("min_blocks", options.min_blocks, 32);
  check("max_registers", options.max_registers, 255);
  check("max_cluster_blocks", options.max_cluster_blocks, 16);
  check("warps", options.warps, 32, "to let kiln choose");
  check("stages", options.stages, 16, "to let kiln choose");
  if (options.kind == nullptr && (options.warps > 0 || options.stages > 0)) {
    fail<TraceError>(where, {"the option .", options.warps > 0 ? "warps" : "stages",
                             " is for a tile_kernel. A launch of this kernel gives its block"});
  }
  if ((options.min_blocks > 0 || options.max_cluster_blocks > 0) && options.max_threads == 0 &&
      options.kind == nullptr) {
    fail<TraceError>(where,
                     {"the option .", options.min_blocks > 0 ? "min_blocks" : "max_cluster_blocks",
                      " needs .max_threads, the size of those blocks"});
  }
  constexpr Index most_in_cluster = 8;
  if (least(options.cluster) < 1 ||
      !is_within(options.cluster, {most_in_cluster, most_in_cluster, most_in_cluster}) ||
      volume(options.cluster) > most_in_cluster) {
    fail<TraceError>(where, {"the option .cluster is ", describe(options.cluster),
                             ", but a cluster has 1 to ", most_in_cluster, " blocks"});
  }
  if (volume(options.cluster) > 1 && options.max_cluster_blocks > 0) {
    fail<TraceError>(where, {"the option .cluster fixes the size of a cluster, so leave out "
                             ".max_cluster_blocks"});
  }
  if (const int percent = options.shared_carveout.value_or(0); percent < 0 || percent > 100) {
    fail<TraceError>(where, {"the option .shared_carveout is ", percent,
                             ", but it takes a percentage from 0 to 100"});
  }
}

/// The registers of each thread, if that many warps share a multiprocessor. A multiprocessor has
/// four register files of 512 for each lane, and a warp takes its own from one file, 8 at a time.
constexpr int registers_per_thread(int warps) { return 512 / ((warps + 3) / 4) / 8 * 8; }

/// ptxas ignores a limit on registers beside launch bounds. So a kernel with both is compiled with
/// one limit that keeps to both.
inline int register_limit(const KernelOptions& options) {
  if (options.max_threads == 0) return options.max_registers;
  const int warps =
      (options.max_threads + warp_size - 1) / warp_size * std::max(options.min_blocks, 1);
  constexpr int most_resident_warps = 64;
  return std::min(options.max_registers,
                  registers_per_thread(std::min(warps, most_resident_warps)));
}

inline Modes resolve_modes(const KernelOptions& options, bool is_gpu, SourceLocation where) {
  settings::check_all();
  const auto chosen = [](std::optional<bool> option, const char* variable) {
    const std::optional<bool> setting = settings::flag(variable);
    return option ? option : setting;
  };
  const std::optional<bool> checks = chosen(options.checks, "KILN_CHECKS");
  Modes modes{.debug = chosen(options.debug, "KILN_DEBUG").value_or(false),
              .lineinfo = chosen(options.lineinfo, "KILN_LINEINFO").value_or(false),
              .fast_math = options.fast_math,
              .fma = options.fma,
              .max_threads = options.max_threads,
              .min_blocks = options.min_blocks,
              .max_registers = register_limit(options),
              .max_cluster_blocks = options.max_cluster_blocks,
              .shared_carveout = options.shared_carveout};
  modes.checks = checks.value_or(modes.debug);
  modes.bounds = checks.value_or(modes.debug || !is_gpu);
  modes.verify = modes.debug || process_wide<ProcessHook>().hook != nullptr;
  modes.on_cpu = !is_gpu;
  modes.host_fuses = !is_gpu && host_instructions().has_fma;
  modes.sanitize = chosen(options.sanitize, "KILN_SANITIZE").value_or(false);
  if (modes.sanitize && is_gpu) {
    const char* limit =
        "the sanitizer runs only on the CPU device, so code for a GPU is not checked. Set "
        "KILN_DEVICE=cpu, or run the program under compute-sanitizer";
    if (options.sanitize) {
      warn(where, {limit});
    } else {
      warn_once(limit, {"KILN_SANITIZE is set, but ", limit});
    }
    modes.sanitize = false;
  }
  if (modes.sanitize && volume(options.cluster) > 1) {
    warn(where, {"the sanitizer cannot follow the blocks of a cluster, so this kernel is not "
                 "checked for races. Check it without .cluster, or under compute-sanitizer"});
    modes.sanitize = false;
  }
  modes.optimize = options.optimize.value_or(!modes.debug);
  if (modes.debug && modes.lineinfo) {
    const char* conflict =
        "debug and lineinfo are mutually exclusive. Debug info has the lines too, so lineinfo is "
        "ignored";
    if (options.debug || options.lineinfo) {
      warn(where, {conflict});
    } else {
      warn_once(conflict, {"KILN_DEBUG and KILN_LINEINFO are both set, but ", conflict});
    }
    modes.lineinfo = false;
  }
  if (modes.debug && modes.optimize) {
    warn(where, {"this kernel has both debug and optimize, so a debugger will show its lines but "
                 "not its variables. Leave .optimize unset to see them"});
  }
  return modes;
}

}  // namespace kiln::detail
