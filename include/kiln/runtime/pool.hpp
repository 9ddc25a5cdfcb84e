// The life of a block of memory.
//
// Dropping a block makes no driver call: it joins the device's retired list. The next allocation of
// that size on the same stream takes it from there. Any other allocation first frees the whole
// list, in stream order, so that the driver's pool can use it.
#pragma once

#include <mutex>
#include <utility>

#include <kiln/core/undo.hpp>
#include <kiln/runtime/devices.hpp>

namespace kiln::detail {

inline void push_retired(DeviceState& device, Allocation* block) {
  const std::lock_guard lock(device.memory_mutex);
  block->next = std::exchange(device.retired, block);
  if (!block->is_pooled) device.has_overdue = true;
}

/// Frees the retired blocks, each after all work that might use it. See `StreamKeeper::after_all`.
inline void free_retired(DeviceState& device, StreamState* in_use) {
  if (device.deferrals > 0) return;
  std::unique_lock lock(device.memory_mutex);
  Allocation* rest = std::exchange(device.retired, nullptr);
  device.has_overdue = false;
  lock.unlock();

  StreamState* after_all = nullptr;
  bool has_asked = false;
  const Undo retire_again([&] {
    while (rest != nullptr) push_retired(device, std::exchange(rest, rest->next));
  });
  while (rest != nullptr) {
    StreamState* stream = in_use;
    if (!rest->is_private || rest->home != in_use) {
      if (!std::exchange(has_asked, true))
        after_all = device.keeper().after_all(device.default_stream, in_use);
      stream = after_all;
    }
    std::unique_ptr<Allocation> block(std::exchange(rest, rest->next));
    if (stream != nullptr) {
      block->give_back(device.backend, stream->native);
    } else {
      push_retired(device, block.release());
    }
  }
}

/// Gives up one owner's share.
inline void drop_block(Allocation* block) noexcept {
  if (block->owners.fetch_sub(1) != 1) return;
  DeviceState& device = block->home->device;
  push_retired(device, block);
  if (device.has_overdue) release_quietly([&] { free_retired(device, nullptr); });
}

/// Gives up an array's share. A graph that is being captured may have recorded work on the array.
inline void release_block(Allocation* block) noexcept {
  if (process_wide<Devices>().is_forked()) return;
  DeviceState& device = block->home->device;
  StreamState* const last = device.last_stream;
  StreamState* const selected = thread_state().stream;
  for (StreamState* stream : {selected, last}) {
    if (stream != nullptr && !stream->is_default())
      stream->device.keeper().share_with_graph(*stream, *block);
  }
  block->is_private = block->is_pooled && block->owners == 1 && block->home == last &&
                      block->switches == device.switches &&
                      (selected == last || (selected == nullptr && last->is_default())) &&
                      last->kind != StreamState::Kind::closed;
  drop_block(block);
}

/// A retired block that only this stream can still be using. The caller holds the lock.
inline Allocation* reuse_retired(StreamState& stream, std::size_t bytes) {
  constexpr int longest_search = 16;
  Allocation** link = &stream.device.retired;
  for (int k = 0; *link != nullptr && k < longest_search; link = &(*link)->next, ++k) {
    Allocation* block = *link;
    if (!block->is_private || block->home != &stream || block->bytes != bytes) continue;
    *link = block->next;
    block->owners = 1;
    return block;
  }
  return nullptr;
}

/// Makes a new block the stream's.
inline Allocation* settle_block(Allocation* block, StreamState& stream) {
  note_work(stream);
  block->home = &stream;
  block->switches = stream.device.switches;
  block->is_private = false;
  if (!stream.is_default()) stream.device.keeper().share_with_graph(stream, *block);
  return block;
}

/// Calls `make`, which gives null when memory is short. Then waits for the frees that are still
/// queued, and calls it once more.
inline Allocation* make_block(StreamState& stream, Callback<Allocation*(NativeStream)> make) {
  DeviceState& device = stream.device;
  StreamKeeper& keeper = device.keeper();
  const bool is_capturing = keeper.is_capturing(stream);
  Allocation* block = nullptr;
  for (int attempt = 0; attempt < 2 && block == nullptr; ++attempt) {
    if (!is_capturing) free_retired(device, &stream);
    if (!is_capturing && attempt > 0) keeper.drain(nullptr);
    // Memory that the graph owned would be valid only while the graph runs.
    const auto attempt_on = [&](NativeStream native) { block = make(native); };
    is_capturing ? keeper.run_now(attempt_on) : attempt_on(stream.native);
  }
  return block != nullptr ? settle_block(block, stream) : nullptr;
}

[[noreturn, gnu::cold]] inline void refuse_allocation(Backend& backend, std::size_t bytes,
                                                      SourceLocation where) {
  fail<OutOfMemory>(where, {"cannot allocate ", bytes, " bytes: ", backend.info().name, " has ",
                            backend.free_bytes(), " free, of ", backend.info().total_bytes});
}

/// Device memory that is ready for the work that comes next on `stream`.
inline Allocation* allocate_block(StreamState& stream, std::size_t bytes, SourceLocation where) {
  DeviceState& device = stream.device;
  Backend& backend = device.backend;
  const bool may_reuse = stream.is_default() || !device.keeper().is_capturing(stream);
  std::unique_lock lock(device.memory_mutex);
  const std::shared_ptr<AllocationSource> source = device.source;
  Allocation* block = may_reuse && !source ? reuse_retired(stream, bytes) : nullptr;
  lock.unlock();
  if (block != nullptr) return settle_block(block, stream);

  block = make_block(stream, [&](NativeStream native) -> Allocation* {
    if (source) return source->make(bytes, native);
    void* memory = bytes <= backend.info().total_bytes ? backend.allocate(bytes, native) : nullptr;
    if (memory == nullptr) return nullptr;
    auto* made = new Allocation(memory, bytes);
    made->is_pooled = backend.info().is_gpu;
    return made;
  });
  if (block == nullptr) refuse_allocation(backend, bytes, where);
  return block;
}

}  // namespace kiln::detail
