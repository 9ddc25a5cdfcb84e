// A look at what a kernel became.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <kiln/core/geometry.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/resources.hpp>

namespace kiln {
namespace detail {
class Backend;
struct Binary;
class Module;
struct LoadedKernel;
struct LoweredKernel;
class OccupancyCalculator;
}  // namespace detail

/// What `compile` returns. On the CPU device, what only a GPU has is compiled when it is asked for.
class CompiledKernel {
  using Where = detail::SourceLocation;

 public:
  CompiledKernel(std::shared_ptr<const detail::LoweredKernel> lowered, Arch arch,
                 std::shared_ptr<const detail::Module> module, detail::Backend* backend = nullptr,
                 const detail::LoadedKernel* loaded = nullptr)
      : lowered_(std::move(lowered)),
        arch_(arch),
        module_(std::move(module)),
        backend_(backend),
        loaded_(loaded) {}

  /// The typed tree that was printed.
  KILN_API std::string ast() const;
  /// CUDA C++, which includes no headers.
  KILN_API std::string source() const;
  KILN_API std::string ptx() const;
  KILN_API std::vector<std::byte> cubin() const;
  /// For a link-time optimiser. It holds no linked code.
  KILN_API std::vector<std::byte> lto_ir() const;
  KILN_API Resources resources() const;
  /// The GPU's own instructions, with their lines under `.lineinfo`. It needs nvdisasm.
  KILN_API std::string sass(Where where = Where::current()) const;
  /// Their flow graph, in Graphviz's language.
  KILN_API std::string sass_graph(Where where = Where::current()) const;
  /// Their opcodes, counted.
  KILN_API Instructions instructions(Where where = Where::current()) const;
  /// The largest grid of such blocks that a kernel with `grid_sync` can launch on its device.
  KILN_API Index max_cooperative_blocks(const Dim3& block, Index shared_bytes = 0,
                                        Where where = Where::current()) const;

  /// On the current GPU, for blocks of this size with this much dynamic shared memory.
  KILN_API Occupancy occupancy(int threads, Index shared_bytes = 0,
                               Where where = Where::current()) const;
  /// The same, for the size of block that keeps the most threads resident.
  KILN_API Occupancy best_occupancy(Index shared_bytes = 0, Where where = Where::current()) const;

 private:
  KILN_API detail::OccupancyCalculator calculator(int threads, Index shared_bytes,
                                                  Where where) const;
  friend const detail::LoweredKernel& lowered_of(const CompiledKernel& kernel) {
    return *kernel.lowered_;
  }
  // These two are for a kernel that is loaded.
  friend const detail::LoadedKernel& loaded_of(const CompiledKernel& kernel) {
    return *kernel.loaded_;
  }
  friend detail::Backend& backend_of(const CompiledKernel& kernel) { return *kernel.backend_; }

  KILN_API std::shared_ptr<const detail::Binary> binary() const;

  std::shared_ptr<const detail::LoweredKernel> lowered_;
  Arch arch_;
  std::shared_ptr<const detail::Module> module_;  ///< For a GPU, unless `backend_` is the CPU.
  detail::Backend* backend_;                      ///< Null unless the kernel is loaded on a device.
  const detail::LoadedKernel* loaded_;
};

}  // namespace kiln
