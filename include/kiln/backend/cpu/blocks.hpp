// What both ways of running a block on the CPU device need.
#pragma once

#include <algorithm>
#include <cstddef>

#include <kiln/backend/backend.hpp>
#include <kiln/core/abi/device_abi.hpp>

namespace kiln::detail {

/// The shared memory that a block of the CPU device may have. It is an H100's.
inline constexpr Index cpu_shared_bytes = max_shared_bytes_of({90});

/// The stack that a kernel gets besides what its arrays need.
inline constexpr std::size_t base_stack_bytes = std::size_t{256} * 1024;

struct alignas(1024) SharedMemory {
  SharedMemory() {}  // NOLINT(modernize-use-equals-default): that would zero it.
  unsigned char bytes[cpu_shared_bytes];
};

using KernelEntry = void (*)(kiln_Thread* self, void** arguments);

inline kiln_Thread::Axes axes(const Dim3& size) {
  return {static_cast<unsigned>(size.x), static_cast<unsigned>(size.y),
          static_cast<unsigned>(size.z)};
}

inline kiln_Thread::Axes position(Index index, const Dim3& size) {
  return axes({index % size.x, index / size.x % size.y, index / size.x / size.y});
}

/// Sends an error down a kernel's channel. Returns false if one is there already.
inline bool publish(const kiln_ErrorChannel& errors, const kiln_ErrorRecord& record) {
  if (!__sync_bool_compare_and_swap(errors.claim, 0U, 1U)) return false;
  errors.record->site = record.site;
  std::ranges::copy(record.block, errors.record->block);
  std::ranges::copy(record.thread, errors.record->thread);
  std::ranges::copy(record.values, errors.record->values);
  __atomic_store_n(&errors.record->sites, errors.sites, __ATOMIC_RELEASE);
  return true;
}

}  // namespace kiln::detail
