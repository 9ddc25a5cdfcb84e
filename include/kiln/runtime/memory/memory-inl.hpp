#pragma once

#include <memory>

#include <kiln/core/trace_context.hpp>
#include <kiln/runtime/memory/allocate.hpp>
#include <kiln/runtime/memory/memory.hpp>

namespace kiln {
namespace detail {

inline Backend& host_backend() { return devices().open(cpu_ordinal).backend; }

/// An upper bound on the size of an allocation in `space`.
inline std::size_t most_bytes(Backend& backend, MemorySpace space) {
  const std::size_t own = backend.info().total_bytes;
  if (space == MemorySpace::device) return own;
  Backend& host = host_backend();
  return host.info().total_bytes + (space == MemorySpace::managed && &backend != &host ? own : 0);
}

/// Null if there is no memory. It may change `space`, as `DeviceMemory::pin` says.
inline Allocation* allocate_from(const std::shared_ptr<HostAllocator>& allocator, Backend& backend,
                                 Memory kind, std::size_t bytes, MemorySpace& space,
                                 SourceLocation where) {
  void* data = nullptr;
  backend.call_user(nullptr, [&](NativeStream) { data = allocator->allocate(bytes, kind); });
  if (data == nullptr) return nullptr;
  const auto deallocate = [=, &backend] {
    backend.call_user(nullptr, [&](NativeStream) { allocator->deallocate(data, bytes, kind); });
  };
  const Undo unused(deallocate);
  const bool is_pageable = backend.memory().locate(data).space == MemorySpace::pageable;
  if (is_pageable) space = backend.memory().pin(data, bytes, where);
  return &freed_by_host(data, bytes, [=, &backend](NativeStream) {
    if (is_pageable) backend.memory().unpin(data);
    deallocate();
  });
}

KILN_API Buffer allocate_as(Memory kind, std::size_t bytes, SourceLocation where) {
  if (kind == Memory::device || bytes == 0) return {bytes, where};
  TraceContext* const trace = TraceContext::innermost();
  if (trace != nullptr) trace->check_work(where);
  StreamState& stream = current_stream();
  DeviceState& device = stream.device;
  Backend& backend = device.backend;
  MemorySpace space = space_of(kind);
  const bool is_on_host = space == MemorySpace::pinned;
  std::unique_lock lock(device.pool_mutex);
  const auto allocator = is_on_host ? device.host_allocator : nullptr;
  lock.unlock();

  const auto make = [&](NativeStream /*stream*/) -> Allocation* {
    if (allocator) return allocate_from(allocator, backend, kind, bytes, space, where);
    if (bytes > most_bytes(backend, space)) return nullptr;
    void* const data = device.memory.allocate_as(kind, bytes);
    if (data == nullptr) return nullptr;
    Allocation& block = freed_by_host(
        data, bytes, [=, &device](NativeStream) { device.memory.free_as(kind, data); });
    block.needs_attaching = kind == Memory::managed_host;
    return &block;
  };
  if (Allocation* block = make_block(stream, device.captures.on(stream).get(), make)) {
    Buffer buffer(*block, space);
    if (trace != nullptr) trace->note_allocation(block, block->data, bytes);
    return buffer;
  }
  if (!is_on_host) refuse_allocation(backend.info().name, bytes, memory_of(backend), where);
  refuse_allocation(allocator ? "the HostAllocator gave none, and the host"
                              : "pinned memory is short, and the host",
                    bytes, memory_of(host_backend()), where);
}

KILN_API Buffer pin_bytes(const void* memory, std::size_t bytes, SourceLocation where) {
  if (bytes == 0) return {};
  void* const data = const_cast<void*>(memory);
  DeviceState& device = current_device();
  const MemorySpace space =
      with_reclaim(device, [&] { return device.memory.pin(data, bytes, where); });
  return adopt_memory(data, bytes, space,
                      [&device, data](NativeStream) { device.memory.unpin(data); });
}

KILN_API Buffer hold_until_idle(void (*release)(void*), void* argument, const Provenance& memory) {
  const HomeScope scope(memory);
  return adopt_memory(nullptr, 0, MemorySpace::unknown, [=](NativeStream) { release(argument); });
}

KILN_API Device device_of(const Provenance& memory) {
  return StreamAccess::refer_to(owner_of(memory).default_stream).device();
}

KILN_API void check_host_can_use(const Provenance& memory, LayoutRef layout, SourceLocation where) {
  require_alive(memory, where);
  if (memory.space == MemorySpace::device) {
    fail<DeviceError>(where,
                      {"the host cannot use device memory in place. Copy it with to_host, or "
                       "allocate it as Memory::mapped or Memory::managed"});
  }
  require_row_major(layout, "host_span", where);
  if (TraceContext* trace = TraceContext::innermost()) trace->note_used_array();
}

}  // namespace detail

KILN_API DeferFrees::DeferFrees() : device_(detail::current_device()) { ++device_.deferrals; }

KILN_API DeferFrees::~DeferFrees() {
  --device_.deferrals;
  detail::release_quietly([&] { detail::free_overdue(device_); });
}

}  // namespace kiln
