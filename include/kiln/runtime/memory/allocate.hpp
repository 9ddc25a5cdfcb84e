// Gets a block of memory for a stream: a retired one, or a new one from the pool or an allocator.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include <kiln/runtime/device/device.hpp>
#include <kiln/runtime/memory/buffer.hpp>
#include <kiln/runtime/memory/pool.hpp>

namespace kiln::detail {

/// Assigns a new block to `stream`. A graph cannot allocate when it is replayed, so one that is
/// being captured takes a share of the block.
inline Allocation& assign_block(Allocation& block, StreamState& stream, Capture* capture) {
  block.home = &stream;
  block.has_suspects.store(false, std::memory_order_relaxed);
  const Undo unused([&] { drop_block(block); });
  if (capture != nullptr) {
    keep_in_graph(*capture, block);
  } else {
    // The pool's memory is ready only for the later work of this stream.
    const Provenance memory{.block = &block};
    const MemoryUse first{&memory, block.is_freed_by_host ? Use::poll : Use::write};
    ordering().note(stream, {.arrays = {&first, 1}});
  }
  return block;
}

/// Calls `make`, which gives a new record, or null when memory is short. Then reclaims what it can,
/// and calls it once more.
inline Allocation* make_block(StreamState& stream, Capture* capture,
                              Callback<Allocation*(NativeStream)> make) {
  DeviceState& device = stream.device;
  Allocation* block = nullptr;
  const auto attempt = [&] {
    if (capture == nullptr) return void(block = make(stream.native));
    device.streams.run_now([&](NativeStream native) { block = make(native); });
  };
  if (attempt(); block == nullptr) {
    reclaim_memory(device);
    attempt();
  }
  if (block == nullptr) return nullptr;
  ++device.blocks;
  return &assign_block(*block, stream, capture);
}

[[noreturn, gnu::cold]] inline void refuse_allocation(const std::string& owner, std::size_t bytes,
                                                      const MemoryInfo& figures,
                                                      SourceLocation where) {
  fail<OutOfMemory>(where, {"cannot allocate ", bytes, " bytes: ", owner, " has ",
                            figures.free_bytes, " free, of ", figures.total_bytes});
}

/// `allocator` may be null.
inline MemoryInfo memory_of(Backend& backend, Allocator* allocator = nullptr) {
  MemoryInfo figures{backend.memory().free_bytes(), backend.info().total_bytes};
  if (allocator == nullptr) return figures;
  backend.call_user(nullptr,
                    [&](NativeStream) { figures = allocator->memory().value_or(figures); });
  return figures;
}

inline Allocation* allocate_from(const std::shared_ptr<Allocator>& allocator, Backend& backend,
                                 std::size_t bytes, NativeStream stream) {
  void* data = nullptr;
  backend.call_user(stream, [&](NativeStream given) {
    data = allocator->allocate(bytes, static_cast<CUstream_st*>(given));
  });
  if (data == nullptr) return nullptr;
  Allocation& block = process_wide<Allocations>().add(data, bytes);
  block.release = [=, &backend](NativeStream last) {
    backend.call_user(last, [&](NativeStream given) {
      allocator->deallocate(data, bytes, static_cast<CUstream_st*>(given));
    });
  };
  return &block;
}

/// Device memory that is ready for the work that comes next on `stream`.
inline Allocation& allocate_block(StreamState& stream, std::size_t bytes, SourceLocation where) {
  DeviceState& device = stream.device;
  const DeviceInfo& info = device.backend.info();
  device.captures.collect_finished();
  const Captures::Shared capture = device.captures.on(stream);
  std::unique_lock lock(device.pool_mutex);
  const std::shared_ptr<Allocator> allocator = device.allocator;
  Allocation* block = capture || allocator ? nullptr : device.retired.take(stream, bytes);
  if (block != nullptr) {
    lock.unlock();
    block->owners.store(1, std::memory_order_relaxed);
    return assign_block(*block, stream, nullptr);
  }
  const bool recurs = device.retired.note_miss(bytes);
  Allocation* const stale = take_retired(device, Retired::stale);
  lock.unlock();

  free_blocks(device, stale, capture ? nullptr : &stream);
  block = make_block(stream, capture.get(), [&](NativeStream native) -> Allocation* {
    if (allocator) return allocate_from(allocator, device.backend, bytes, native);
    void* const data = bytes <= info.total_bytes ? device.memory.allocate(bytes, native) : nullptr;
    if (data == nullptr) return nullptr;
    Allocation& made = process_wide<Allocations>().add(data, bytes);
    // The host's allocator is fast, and its sanitizers must see each free.
    made.is_reusable = !device.queues.is_synchronous();
    made.recurs = recurs;
    return &made;
  });
  if (block != nullptr) return *block;
  refuse_allocation(concat({allocator ? "the Allocator of " : "", info.name}), bytes,
                    memory_of(device.backend, allocator.get()), where);
}

inline Provenance provenance_of(Allocation& block, MemorySpace space) {
  return {.space = space,
          .home_generation = block.home->generation,
          .home = block.home,
          .block = &block,
          .generation = block.generation};
}

/// A record for memory that cannot be freed in stream order, so that the host waits first.
inline Allocation& freed_by_host(void* memory, std::size_t bytes,
                                 std::function<void(NativeStream)> release) {
  Allocation& block = process_wide<Allocations>().add(memory, bytes);
  block.is_freed_by_host = true;
  block.release = std::move(release);
  return block;
}

/// Owns memory that is not the pool's. The host calls `release` once no work uses it.
inline Buffer adopt_memory(void* memory, std::size_t bytes, MemorySpace space,
                           std::function<void(NativeStream)> release) {
  StreamState& stream = current_stream();
  Allocation& block = freed_by_host(memory, bytes, std::move(release));
  return {*make_block(stream, stream.device.captures.on(stream).get(),
                      [&](NativeStream) { return &block; }),
          space};
}

}  // namespace kiln::detail
