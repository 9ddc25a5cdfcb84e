// All that the layers above ask of a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <kiln/backend/queues.hpp>
#include <kiln/core/callback.hpp>
#include <kiln/core/geometry.hpp>
#include <kiln/core/memory_kinds.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/resources.hpp>
#include <kiln/core/source_location.hpp>

namespace kiln::detail {

struct Binary {
  std::string image;  ///< A cubin, or a shared object.
  std::string ptx;
  Resources resources;

  /// False for the CPU device's code, and for code from a bundle.
  bool has_ptx() const { return !ptx.empty(); }
};

/// A compiler and its flags. With a source they determine the binary, so they are the cache's key.
struct Compiler {
  std::string identity;
  std::vector<std::string> command;
  Binary (*run)(const Compiler& self, const std::string& source) = nullptr;
  std::shared_ptr<const void> context{};  ///< For `run`. It adds nothing to the key.
};

struct PointerInfo {
  MemorySpace space = MemorySpace::pageable;
  int ordinal = 0;           ///< Of the GPU, for device memory.
  std::uintptr_t start = 0;  ///< Of the allocation that holds the address.
};

/// The memory of a device. Any thread may call it. Each allocation gives null when memory is short.
class DeviceMemory {
 public:
  /// From the pool, ready for the next work on `stream`.
  virtual void* allocate(std::size_t bytes, NativeStream stream) = 0;
  /// To the pool, after the work on `stream`.
  virtual void free(void* memory, NativeStream stream) noexcept = 0;
  /// Gives the driver what the pool does not use.
  virtual void trim() = 0;
  virtual std::size_t free_bytes() = 0;

  /// Any kind but `Memory::device`, ready at once.
  virtual void* allocate_as(Memory kind, std::size_t bytes) = 0;
  /// No work may be using it.
  virtual void free_as(Memory kind, void* memory) = 0;
  /// Zeroed host memory that kernels can write. It lasts until the device is closed.
  virtual void* allocate_mapped(std::size_t bytes) = 0;
  /// Lets devices use `Memory::managed_host`, after the work on `stream`.
  virtual void attach(void* memory, NativeStream stream) = 0;

  /// Pins pageable memory. Where the device then has another address for it, copies are fast but
  /// kernels cannot use it, so it counts as pageable still.
  virtual MemorySpace pin(void* memory, std::size_t bytes, SourceLocation where) = 0;
  virtual void unpin(void* memory) = 0;
  virtual PointerInfo locate(const void* memory) = 0;

  /// Either side may be on the host. A copy from or to pageable memory has used it on return.
  virtual void copy(void* to, const void* from, std::size_t bytes, NativeStream stream) = 0;
  virtual void zero(void* memory, std::size_t bytes, NativeStream stream) = 0;

 protected:
  ~DeviceMemory() = default;
};

struct DeviceInfo {
  std::string name;
  bool is_gpu = false;
  int ordinal = 0;
  Arch arch;
  int processors = 0;
  int max_threads = 0;  ///< In a block.
  Dim3 max_block;
  Dim3 max_grid;
  Index max_shared_bytes = 0;
  std::size_t total_bytes = 0;
  /// Whether work should be planned for a few cores and their caches, and not for a GPU.
  bool wants_core_plans = false;
};

/// What a device must know about a kernel, beyond its code.
struct KernelTraits {
  std::string entry;
  bool threads_wait = false;  ///< Whether a thread can wait for another of its block.
  bool checks_waits = false;  ///< Whether all threads must meet at the same barriers.
  bool cooperates = false;    ///< Whether its blocks wait for each other at `grid_sync`.
  bool starts_early = false;  ///< Whether it waits itself for the kernel before it in its stream.
  std::vector<std::size_t> argument_sizes{};  ///< Without the hidden counter of `grid_sync`.
  int max_threads = 0;                        ///< From the launch bounds, or 0.
  std::size_t static_shared_bytes = 0;
  std::size_t local_bytes = 0;
  std::optional<int> shared_carveout{};
  bool has_debug_info = false;
  Dim3 cluster{};
  bool links_code = false;            ///< `local_bytes` omits that code's stack frames.
  std::size_t recursion_bytes = 0;    ///< The stack that its recursive functions may use.
  std::optional<LoopLayout> loops{};  ///< Set if the CPU device runs its threads as loops.
};

/// A kernel that is ready to launch on one device.
struct LoadedKernel {
  void* function = nullptr;
  KernelTraits traits{};
  int max_threads = 0;
  int preferred_threads = 0;  ///< A power of two that fills the device.
  int registers = 0;
  Index static_shared_bytes = 0;
  void* module = nullptr;  ///< The `CUmodule`, or the shared library.
  int file = -1;           ///< Holds the shared library open for a debugger.
};

/// A launch that is within the device's limits.
struct Geometry {
  Dim3 grid;
  Dim3 block;
  std::size_t shared_bytes = 0;
};

class Backend : Immovable {
 public:
  virtual ~Backend() = default;

  const DeviceInfo& info() const { return info_; }

  virtual Compiler compiler(const Modes& modes) = 0;
  virtual LoadedKernel load(const Binary& binary, const KernelTraits& traits) = 0;
  virtual void launch(const LoadedKernel& kernel, const Geometry& geometry, void** arguments,
                      NativeStream stream) = 0;
  /// How many blocks of this size the whole device can run at once.
  virtual Index resident_blocks(const LoadedKernel& kernel, Index threads, Index shared_bytes) = 0;

  /// No queued work may be using the kernel.
  virtual void unload(const LoadedKernel& kernel) = 0;

  virtual Queues& queues() = 0;
  virtual DeviceMemory& memory() = 0;

  /// Waits for all work on the device, whoever queued it. That invalidates any capture there.
  virtual void synchronize() = 0;
  /// Calls the user's code, which may then call the driver for this device, even during a capture.
  /// It is given `stream` as CUDA's own functions want it.
  virtual void call_user(NativeStream stream, Callback<void(NativeStream)> code) = 0;
  /// Copies from another device of the same kind. It needs no peer access.
  virtual void copy_from_peer(void* to, Backend& peer, const void* from, std::size_t bytes,
                              NativeStream stream) = 0;
  /// Gives back all that it has loaded and mapped. No array, stream or graph may be left.
  virtual void close() = 0;

 protected:
  DeviceInfo info_;
};

}  // namespace kiln::detail
