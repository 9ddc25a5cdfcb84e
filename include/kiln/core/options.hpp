// What a user can ask of a kernel, and the same with every question answered.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <kiln/core/geometry.hpp>

namespace kiln {

enum class Inlining { automatic, always, never };

/// The second argument of `kernel`. A mode that is left unset follows the environment.
struct KernelOptions {
  std::string name{};                    ///< For messages, profilers and debuggers.
  std::vector<std::string> arg_names{};  ///< Likewise, in the order of the parameters.
  std::optional<bool> debug{};           ///< Checks, debug info and a launch that waits.
  std::optional<bool> lineinfo{};        ///< Maps instructions to the user's lines.
  std::optional<bool> checks{};          ///< Bounds, `assert_` and division by zero.
  std::optional<bool> sanitize{};        ///< Finds races, on the CPU device.
  std::optional<bool> optimize{};        ///< On, unless `debug` is.
  bool fast_math = false;                ///< Trades the last bits of `float` math for speed.
  bool fma = true;                       ///< Lets `a * b + c` round once.
  int max_threads = 0;                   ///< The largest block that will be launched.
  int min_blocks = 0;                    ///< Blocks that should fit one multiprocessor.
  int max_registers = 0;                 ///< For each thread.
  int max_cluster_blocks = 0;  ///< The third launch bound: the largest cluster, from sm_90 on.
  std::optional<int> shared_carveout{};  ///< Percent of the L1 cache to prefer as shared memory.
  Dim3 cluster{};  ///< Blocks that run together and share their shared memory, from sm_90 on.
};

namespace detail {

enum class Variant {
  fast,  ///< Inner strides are 1, ids and offsets fit 32 bits, and written views overlap no others.
  general  ///< Any views.
};

/// `KernelOptions`, after the environment and the device have filled the gaps.
struct Modes {
  bool debug = false;
  bool lineinfo = false;
  bool checks = false;
  bool bounds = false;  ///< Implied by `checks`, and the CPU device's default.
  bool sanitize = false;
  bool verify = false;  ///< Checks the tree after each pass.
  bool on_cpu = false;
  bool optimize = true;
  bool fast_math = false;
  bool fma = true;
  int max_threads = 0;
  int min_blocks = 0;
  int max_registers = 0;
  int max_cluster_blocks = 0;
  std::optional<int> shared_carveout{};
  char arch_suffix = '\0';  ///< That the kernel's operations need, as the `a` of sm_90a.
};

}  // namespace detail
}  // namespace kiln
