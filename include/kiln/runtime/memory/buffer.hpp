// Memory as bytes.
#pragma once

#include <cstddef>
#include <utility>

#include <kiln/core/source_location.hpp>
#include <kiln/runtime/memory/reach.hpp>
#include <kiln/runtime/stream/stream.hpp>

namespace kiln::detail {

/// Owns memory. It is freed after the work on it that is already queued, on any stream.
class Buffer {
 public:
  Buffer() = default;
  /// Allocates on the current stream.
  KILN_API Buffer(std::size_t bytes, SourceLocation where);
  KILN_API Buffer(Allocation& block, MemorySpace space);
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  KILN_API ~Buffer();

  /// Adds an owner to a block that is still alive.
  KILN_API static Buffer share(Allocation& block, MemorySpace space);

  void* data() const { return data_; }
  const Provenance& provenance() const { return provenance_; }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(provenance_, other.provenance_);
  }

  void* data_ = nullptr;
  Provenance provenance_;
};

/// The two sides of a copy.
struct CopyTarget {
  void* data;
  const Provenance& memory;
};

struct CopySource {
  const void* data;
  const Provenance& memory;
};

// These work on the current stream. Their callers have checked that the arrays are alive.

KILN_API void zero_bytes(CopyTarget to, std::size_t bytes);

/// Queues a copy between places that the device can reach.
KILN_API void copy_bytes(CopyTarget to, CopySource from, std::size_t bytes);

/// Queues a copy from host memory, which can be reused once this returns. A graph keeps the bytes.
KILN_API void upload_bytes(CopyTarget to, const void* from, std::size_t bytes,
                           SourceLocation where = {});

/// Waits for all work. Throws this thread's errors, and those of kernels that wrote the memory.
KILN_API void wait_to_read(const Provenance& memory, SourceLocation where);

/// As `wait_to_read`, and then copies to the host.
KILN_API void download_bytes(void* to, CopySource from, std::size_t bytes,
                             SourceLocation where = {});

/// Copies when one side is pageable or is on another device. Unless `to` is pageable, the current
/// device can reach it.
KILN_API void transfer_bytes(CopyTarget to, CopySource from, std::size_t bytes,
                             SourceLocation where);

KILN_API bool is_on_default_stream();
/// Waits for kiln's work on the current stream, and leaves its errors for a later wait.
KILN_API void drain_current_stream();

}  // namespace kiln::detail
