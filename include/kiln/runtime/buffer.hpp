// Device memory as bytes.
#pragma once

#include <cstddef>
#include <utility>

#include <kiln/core/source_location.hpp>
#include <kiln/runtime/device.hpp>

namespace kiln::detail {

/// Owns memory on the current device. It is freed after the work that is already queued.
class Buffer {
 public:
  Buffer() = default;
  KILN_API Buffer(std::size_t bytes, SourceLocation where);
  Buffer(Buffer&& other) noexcept
      : device_(other.device_), data_(std::exchange(other.data_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(device_, other.device_);
    std::swap(data_, other.data_);
    return *this;
  }
  KILN_API ~Buffer();

  void* data() const { return data_; }

 private:
  DeviceState* device_ = nullptr;
  void* data_ = nullptr;
};

KILN_API void zero_bytes(void* memory, std::size_t bytes);

/// Queues a copy from the host or the device. Host memory can be reused once this returns.
KILN_API void copy_bytes(void* to, const void* from, std::size_t bytes);

/// Waits for all work, and then copies to the host.
KILN_API void download_bytes(void* to, const void* from, std::size_t bytes);

}  // namespace kiln::detail

#ifndef KILN_COMPILED
#include <kiln/runtime/buffer-inl.hpp>
#endif
