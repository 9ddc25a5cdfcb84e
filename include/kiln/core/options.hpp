// What a user can ask of a kernel, and the modes and variants that it is compiled in.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <kiln/core/geometry.hpp>

namespace kiln {

namespace detail {
struct KernelKind;
}

enum class Inlining { automatic, always, never };

/// The second argument of `kernel` and `tile_kernel`. A mode that is left unset follows the
/// environment.
struct KernelOptions {
  std::string name{};                    ///< For messages, profilers and debuggers.
  std::vector<std::string> arg_names{};  ///< As `name`, for each parameter in order.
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
  int warps = 0;   ///< Warps in a block of a tile kernel. 0 lets kiln choose.
  int stages = 0;  ///< Pipeline stages of each load that feeds `mma`. 0 lets kiln choose.
  const detail::KernelKind* kind = nullptr;  ///< For kiln's own use. Null for a kernel of threads.
};

namespace detail {

/// A GPU thread has 512 KiB of local memory, of which the driver keeps a little.
inline constexpr std::size_t most_local_bytes = std::size_t{511} * 1024;

/// What a kernel may assume of its launch, from the most to the least.
enum class Variant {
  fast,     ///< Compact, and all that ast/analysis/assumptions.hpp finds worth assuming.
  compact,  ///< Inner strides are 1, ids and offsets fit 32 bits, and no written view overlaps.
  general   ///< Any views.
};

/// What the CPU device's loops are compiled for, in a large launch. They can be vectorised only
/// along an axis that is long, and whose strides are known. Only the general variant needs the
/// strides.
struct LaunchPattern {
  static constexpr std::size_t most_views = 16;
  /// For each of the first views, an axis with a stride of 1, counted from 1 for the last.
  std::array<std::uint8_t, most_views> unit_axes{};
  std::uint16_t broadcasts = 0;  ///< A bit for each of those whose last stride is 0.
  bool has_short_rows = false;   ///< It has few threads along x, and many along y.
  bool are_disjoint = false;     ///< No written view overlaps another.

  bool operator==(const LaunchPattern&) const = default;
};

/// The longest axis of a view. The fast variant's leaves room to add a few indices in 32 bits.
constexpr std::int64_t most_extent(Variant variant) {
  return variant == Variant::fast      ? 1 << 29
         : variant == Variant::compact ? INT32_MAX
                                       : std::int64_t{1} << 60;
}

/// The most threads along an axis of the grid, in the fast and compact variants.
constexpr std::int64_t most_threads(Variant variant) {
  return (1 << (variant == Variant::fast ? 29 : 30)) - 1;
}

/// `KernelOptions`, after the environment and the device have filled the gaps.
struct Modes {
  bool debug = false;
  bool lineinfo = false;
  bool checks = false;
  bool bounds = false;  ///< Implied by `checks`, and the CPU device's default.
  bool sanitize = false;
  bool verify = false;  ///< Checks the tree after each pass.
  bool on_cpu = false;
  bool as_loops = false;     ///< The CPU device runs its threads as loops, and not as fibers.
  bool host_fuses = false;   ///< The host has an instruction for `fma`.
  bool is_exported = false;  ///< The kernel only stands in for callers that kiln never sees.
  bool optimize = true;
  bool fast_math = false;
  bool fma = true;
  int max_threads = 0;
  int min_blocks = 0;
  int max_registers = 0;
  int max_cluster_blocks = 0;
  std::optional<int> shared_carveout{};
  char arch_suffix = '\0';  ///< What the kernel's operations need, such as the `a` of sm_90a.
};

/// How the CPU device calls a kernel whose threads are loops.
struct LoopLayout {
  int axis = 0;  ///< The axis of a block's rows, which the innermost loops go along.
  /// If not 0, one call may run several blocks along that axis, with this many threads in a row.
  int longest_run = 0;
  double instructions = 0;  ///< About how many each thread runs. It may be infinite.
  std::size_t stack_bytes = 0;
};

}  // namespace detail
}  // namespace kiln
