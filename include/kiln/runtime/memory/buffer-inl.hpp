#pragma once

#include <array>
#include <cstring>

#include <kiln/runtime/bundle/rehearsal.hpp>
#include <kiln/runtime/memory/allocate.hpp>
#include <kiln/runtime/memory/buffer.hpp>
#include <kiln/runtime/stream/submission.hpp>
#include <kiln/runtime/stream/waiting.hpp>

namespace kiln::detail {

KILN_API Buffer::Buffer(std::size_t bytes, SourceLocation where) {
  TraceContext* const trace = TraceContext::innermost();
  if (trace != nullptr) trace->check_work(where);
  StreamState& stream = current_stream();
  if (bytes == 0) return;
  *this = Buffer(allocate_block(stream, bytes, where), MemorySpace::device);
  if (trace != nullptr) trace->note_allocation(provenance_.block, data_, bytes);
}

KILN_API Buffer::Buffer(Allocation& block, MemorySpace space)
    : data_(block.data), provenance_(provenance_of(block, space)) {}

KILN_API Buffer::~Buffer() {
  if (provenance_.block == nullptr) return;
  if (TraceContext* trace = TraceContext::innermost()) trace->note_release(provenance_.block);
  release_block(*provenance_.block);
}

KILN_API Buffer Buffer::share(Allocation& block, MemorySpace space) {
  ++block.owners;
  return {block, space};
}

KILN_API void zero_bytes(CopyTarget to, std::size_t bytes) {
  if (bytes == 0 || is_rehearsal()) return;
  StreamState& stream = current_stream();
  const MemoryUse use{&to.memory, Use::write};
  Submission(stream).run({.arrays = {&use, 1}}, [&](NativeStream native) {
    stream.device.memory.zero(to.data, bytes, native);
  });
}

inline void submit_copy(CopyTarget to, CopySource from, Callback<void(NativeStream)> enqueue) {
  const std::array<MemoryUse, 2> uses{{{&to.memory, Use::write}, {&from.memory, Use::read}}};
  Submission(current_stream()).run({.arrays = uses}, enqueue);
}

KILN_API void copy_bytes(CopyTarget to, CopySource from, std::size_t bytes) {
  if (bytes == 0 || is_rehearsal()) return;
  DeviceMemory& memory = current_device().memory;
  submit_copy(to, from,
              [&](NativeStream native) { memory.copy(to.data, from.data, bytes, native); });
}

KILN_API void upload_bytes(CopyTarget to, const void* from, std::size_t bytes,
                           SourceLocation where) {
  if (bytes == 0) return;
  StreamState& stream = current_stream();
  DeviceState& device = stream.device;
  if (device.captures.on(stream)) {
    const Buffer kept(bytes, where);
    device.streams.run_now(
        [&](NativeStream native) { device.memory.copy(kept.data(), from, bytes, native); });
    return copy_bytes(to, {kept.data(), kept.provenance()}, bytes);
  }
  const Provenance source = locate(from);
  copy_bytes(to, {from, source}, bytes);
  // The driver stages pageable memory before it returns, but reads any other kind in its own time.
  if (source.space != MemorySpace::pageable) ordering().drain(stream);
}

KILN_API void wait_to_read(const Provenance& memory, SourceLocation where) {
  require_alive(memory, where);
  const MemoryUse use{&memory, Use::read};
  error_channels().begin_work({&use, 1});
  wait_for_all(Errors::own, where);
}

KILN_API void download_bytes(void* to, CopySource from, std::size_t bytes, SourceLocation where) {
  if (TraceContext* trace = TraceContext::innermost()) trace->check_work(where);
  wait_to_read(from.memory, where);
  if (bytes == 0) return;
  if (from.data == nullptr)
    fail<Error>(where, {"this array has no memory: it was made with no shape, or moved from"});
  if (from.memory.is_on_host()) return void(std::memmove(to, from.data, bytes));
  DeviceState& device = owner_of(from.memory);
  device.streams.run_now(
      [&](NativeStream native) { device.memory.copy(to, from.data, bytes, native); });
}

KILN_API void transfer_bytes(CopyTarget to, CopySource from, std::size_t bytes,
                             SourceLocation where) {
  const auto is_cpu = [](const DeviceState& device) { return ordinal_of(device) == cpu_ordinal; };
  DeviceState& device = current_device();
  if (to.memory.space == MemorySpace::pageable ||
      (is_cpu(device) && from.memory.space != MemorySpace::pageable))
    return download_bytes(to.data, from, bytes, where);

  if (from.memory.home == nullptr || is_cpu(owner_of(from.memory)))
    return upload_bytes(to, from.data, bytes, where);
  if (to.memory.space != MemorySpace::device) return copy_bytes(to, from, bytes);
  submit_copy(to, from, [&](NativeStream native) {
    device.backend.copy_from_peer(to.data, owner_of(from.memory).backend, from.data, bytes, native);
  });
}

KILN_API bool is_on_default_stream() { return current_stream().is_default(); }

KILN_API void drain_current_stream() { ordering().drain(current_stream()); }

}  // namespace kiln::detail
