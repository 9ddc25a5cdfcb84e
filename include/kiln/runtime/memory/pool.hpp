// Letting go of blocks of memory, and getting their memory back.
//
// Dropping a pool's block makes no driver call: it joins the device's retired blocks, and an
// allocation of that size on the same stream takes it from there. An allocation that finds none
// frees the stale blocks, in stream order, and goes to the driver's pool.
#pragma once

#include <mutex>
#include <utility>

#include <kiln/core/undo.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln::detail {

inline void push_retired(DeviceState& device, Allocation& block) {
  const std::lock_guard lock(device.pool_mutex);
  device.retired.add(&block);
  if (!block.is_reusable) device.has_overdue = true;
}

enum class Retired { stale, all };

/// The blocks that may be freed now, as a list. The caller holds the lock.
inline Allocation* take_retired(DeviceState& device, Retired which) {
  if (device.deferrals > 0) return nullptr;
  device.has_overdue.store(false, std::memory_order_relaxed);
  return which == Retired::all ? device.retired.take_all()
                               : device.retired.take_stale(device.backend.info().total_bytes);
}

/// Gives the memory back after the work on `stream`, and the record at once.
inline void give_back(Allocation& block, StreamState& stream) {
  DeviceState& device = stream.device;
  void* const data = block.data;
  const auto release = std::exchange(block.release, nullptr);
  const bool is_freed_by_host = block.is_freed_by_host;
  ordering().forget(block.uses);
  process_wide<Allocations>().remove(block);
  --device.blocks;
  is_freed_by_host ? device.queues.wait_for_stream(stream.native)
                   : device.queues.wait_for_running_kernel();
  release ? release(stream.native) : device.memory.free(data, stream.native);
  ordering().note(stream);
}

/// Frees each block of a list after all work that might use it. `in_use`, if not null, is a stream
/// whose handle is good, and which is not being captured.
inline void free_blocks(DeviceState& device, Allocation* rest, StreamState* in_use) {
  if (rest == nullptr) return;
  // A thread that works on another stream must not touch the default one: that would invalidate the
  // capture of any blocking stream.
  const StreamState* const current = thread_state().stream;
  if (in_use == nullptr && (current == nullptr || current->is_default()))
    in_use = &device.default_stream;
  if (in_use != nullptr && in_use->is_default() && device.queues.is_under_capture(nullptr))
    in_use = nullptr;
  Allocation* shared = nullptr;
  const Finally retire_again([&] {
    for (Allocation* list : {rest, shared}) {
      while (list != nullptr) push_retired(device, *std::exchange(list, list->next));
    }
  });
  while (rest != nullptr) {
    Allocation& block = *std::exchange(rest, rest->next);
    if (block.is_private && block.home == in_use) {
      give_back(block, *in_use);
    } else {
      block.next = std::exchange(shared, &block);
    }
  }
  StreamState& reclaimer = device.streams.reclaimer();
  if (shared == nullptr || !ordering().order_after_users(reclaimer, shared, in_use)) return;
  while (shared != nullptr) give_back(*std::exchange(shared, shared->next), reclaimer);
}

inline void free_retired(DeviceState& device, Retired which, StreamState* in_use = nullptr) {
  std::unique_lock lock(device.pool_mutex);
  Allocation* const blocks = take_retired(device, which);
  lock.unlock();
  free_blocks(device, blocks, in_use);
}

/// Frees the retired blocks that cannot be reused, if any are still waiting.
inline void free_overdue(DeviceState& device) {
  if (device.has_overdue) free_retired(device, Retired::stale);
}

/// Frees the retired blocks, waits for that, and gives the driver what the pool does not use.
[[gnu::cold, gnu::noinline]] inline void reclaim_memory(DeviceState& device) {
  device.captures.collect_finished();
  free_retired(device, Retired::all);
  device.drain();
  device.memory.trim();
}

/// Calls `action`. If that runs out of memory, reclaims what it can, and calls it once more.
template <class Action>
auto with_reclaim(DeviceState& device, const Action& action) {
  try {
    return action();
  } catch (const OutOfMemory&) {
    if (device.queues.is_synchronous()) throw;  // It keeps no memory, and part of the work has run.
    reclaim_memory(device);
  }
  return action();
}

/// Zeroed host memory in which kernels report, which lasts until the device is reset.
inline void* allocate_mapped(DeviceState& device, std::size_t bytes) {
  void* const memory = device.memory.allocate_mapped(bytes);
  if (memory == nullptr) fail<OutOfMemory>({"no pinned memory is left for kernels to report in"});
  return memory;
}

/// Gives up one owner's share.
inline void drop_block(Allocation& block) noexcept {
  if (process_wide<Devices>().is_forked() || block.owners.fetch_sub(1) != 1) return;
  block.generation.store(block.generation + 1, std::memory_order_relaxed);
  block.is_private = !block.is_freed_by_host && ordering().is_private(block);
  StreamState* const current = thread_state().stream;
  block.dropped_on = current != nullptr ? current : &block.home->default_stream;
  block.is_private &= block.dropped_on == block.home;
  DeviceState& device = block.home->device;
  push_retired(device, block);
  if (device.has_overdue) release_quietly([&] { free_overdue(device); });
}

/// Adds an owner to a block that is alive, for as long as the result lives.
inline Capture::Share share_block(Allocation& block) {
  ++block.owners;
  return {&block, [](Allocation* shared) { drop_block(*shared); }};
}

inline void keep_in_graph(Capture& capture, Allocation& block) {
  capture.keep(&block, [&] { return share_block(block); });
}

/// Gives up an array's share. A graph that is being captured may have its address.
inline void release_block(Allocation& block) noexcept {
  const StreamState* const current = thread_state().stream;
  if (current != nullptr && !process_wide<Devices>().is_forked()) {
    if (const auto capture = current->device.captures.last_on(*current))
      keep_in_graph(*capture, block);
  }
  drop_block(block);
}

}  // namespace kiln::detail
