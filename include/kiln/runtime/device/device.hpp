// The devices that kernels run on, and the user's own sources of memory for them.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <kiln/core/geometry.hpp>
#include <kiln/core/memory_kinds.hpp>

struct CUstream_st;

namespace kiln {

/// A source of device memory for `Device::set_allocator`. Any thread may call it, with the device's
/// context current. Streams are null on the CPU device.
class Allocator {
 public:
  virtual ~Allocator() = default;
  /// Memory that is aligned to 256 bytes and ready for the next work on `stream`, or null.
  virtual void* allocate(std::size_t bytes, CUstream_st* stream) = 0;
  /// The work on `stream` may still be using the memory. No other work of kiln's is.
  virtual void deallocate(void* memory, std::size_t bytes, CUstream_st* stream) noexcept = 0;
  /// Figures for `Device::memory` and `OutOfMemory`, in place of the driver's.
  virtual std::optional<MemoryInfo> memory() { return std::nullopt; }
};

/// A source of host memory for `Device::set_host_allocator`. Any thread may call it, with the
/// device's context current. `kind` is `pinned`, `mapped` or `write_combined`.
class HostAllocator {
 public:
  virtual ~HostAllocator() = default;
  /// Memory that is aligned to 256 bytes, or null. If it is pageable, kiln pins it while it has it.
  virtual void* allocate(std::size_t bytes, Memory kind) = 0;
  /// No work of kiln's is using the memory.
  virtual void deallocate(void* memory, std::size_t bytes, Memory kind) noexcept = 0;
};

namespace detail {
struct DeviceInfo;
struct DeviceState;
struct StreamState;
}  // namespace detail

class StreamRef;

/// A GPU, or the host's cores. Naming and describing a GPU makes no context on it.
class Device {
 public:
  /// The device that this thread has selected. At first, that is the one that `KILN_DEVICE` names,
  /// or else a GPU, or else the CPU.
  KILN_API static Device current();
  KILN_API static Device cpu();
  KILN_API static Device gpu(int ordinal = 0, KILN_WHERE);
  /// Every GPU, and then the CPU.
  KILN_API static std::vector<Device> all();

  /// It never throws: with a driver that is missing or broken, it is 0.
  KILN_API static int gpu_count() noexcept;
  /// A line for the driver and for each GPU, or the reason why there are none.
  KILN_API static std::string summary();

  KILN_API bool is_gpu() const;
  /// CUDA's number for a GPU, and -1 for the CPU.
  KILN_API int ordinal() const;
  KILN_API const std::string& name() const;
  /// The CPU device gives the architecture whose limits it keeps to.
  KILN_API Arch arch() const;
  /// Multiprocessors, or cores.
  KILN_API int processors() const;
  KILN_API MemoryInfo memory() const;
  /// As nvidia-smi prints it. It needs a GPU.
  KILN_API std::string uuid(KILN_WHERE) const;
  /// Takes a `CUdevice_attribute` or a `cudaDeviceAttr`. It needs a GPU.
  KILN_API int attribute(int which, KILN_WHERE) const;

  /// Makes it this thread's device, and its default stream the current one.
  KILN_API void select() const;
  /// Waits for all work on it, and throws the first error of a kernel there.
  KILN_API void synchronize(KILN_WHERE) const;

  /// Lets its kernels use the arrays of `owner`. Returns whether the hardware can do that.
  KILN_API bool enable_peer_access(const Device& owner) const;
  /// Waits for its work, and gives the memory that the pool keeps for reuse back to the driver.
  KILN_API void trim_memory(KILN_WHERE) const;
  /// Waits for its work, and lets go of all that kiln holds on it: memory, loaded kernels,
  /// allocators, and its share in the context. Its arrays, streams and graphs must be gone, and no
  /// other thread may be using it. Kernels stay good, and the next use starts afresh.
  KILN_API void reset(KILN_WHERE) const;

  /// Its later arrays come from `allocator`, or given null from kiln's pool again.
  KILN_API void set_allocator(std::shared_ptr<Allocator> allocator) const;
  /// As `set_allocator`, for its arrays in pinned, mapped and write-combined memory.
  KILN_API void set_host_allocator(std::shared_ptr<HostAllocator> allocator) const;

  friend bool operator==(const Device& a, const Device& b) { return a.ordinal() == b.ordinal(); }

 private:
  friend class StreamRef;

  explicit Device(const detail::DeviceInfo& info) : info_(&info) {}

  /// Opens the device if that is needed.
  KILN_API detail::DeviceState& state() const;

  const detail::DeviceInfo* info_;
};

/// Selects a device for this thread while it lives.
class [[nodiscard]] DeviceScope {
 public:
  KILN_API explicit DeviceScope(const Device& device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  KILN_API ~DeviceScope();

 private:
  detail::StreamState* outer_;
};

/// Waits for all of kiln's work. Throws the first error that a kernel raised since the last wait.
KILN_API void synchronize(KILN_WHERE);

}  // namespace kiln
