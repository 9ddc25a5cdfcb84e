// Where the kernels of one thread on one stream, or those of one graph, report their first error.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include <kiln/runtime/memory/pool.hpp>
#include <kiln/runtime/stream/kernel_errors.hpp>

namespace kiln::detail {

/// A stream, and not a later one that has taken over its state.
struct StreamId {
  StreamState* state = nullptr;
  std::uint32_t generation = 0;

  static StreamId of(StreamState& stream) { return {&stream, stream.generation}; }
  bool operator==(const StreamId&) const = default;
};

/// A thread that has queued work on a stream, and so must get its error. In a pending error, one
/// with no stream has used the results instead, and gets it at any wait.
struct Launcher {
  ThreadId thread;
  StreamId stream;
  Epoch epoch = 0;  ///< Of its last such work, once another launcher has followed it.
  bool has_ended = false;
};

/// It is never destroyed. Once its launches have settled, another thread or graph takes it over.
struct ErrorChannel {
  /// Stands for the epoch of work that is just being queued, or that kiln does not see.
  static constexpr Epoch unknown_epoch = ~Epoch{0};

  bool has_record() const {
    const kiln_ErrorRecord* const mapped = record;
    return mapped != nullptr && __atomic_load_n(&mapped->sites, __ATOMIC_ACQUIRE) != nullptr;
  }

  /// The hidden argument for a kernel with these sites.
  kiln_ErrorChannel argument(const SiteTable& sites) {
    if (record == nullptr) with_reclaim(device, [&] { allocate(); });
    return {claim, record, &sites, 0};
  }

  /// Lets the next kernel that fails write the record. The caller holds `memory_mutex`.
  void release_claim() {
    device.streams.run_now(
        [&](NativeStream native) { device.memory.zero(claim, sizeof *claim, native); });
  }

  [[gnu::noinline]] void allocate() {
    const std::lock_guard lock(memory_mutex);
    if (record != nullptr) return;
    device.streams.run_now([&](NativeStream native) {
      claim = static_cast<unsigned*>(device.memory.allocate(sizeof *claim, native));
    });
    if (claim == nullptr)
      fail<OutOfMemory>({"no device memory is left to report kernels' errors in"});
    const Undo unused([&] { device.memory.free(claim, nullptr); });
    release_claim();
    record = static_cast<kiln_ErrorRecord*>(allocate_mapped(device, sizeof(kiln_ErrorRecord)));
  }

  DeviceState& device;
  std::mutex memory_mutex{};  ///< Held while the next two are made or reset.
  unsigned* claim = nullptr;
  std::atomic<kiln_ErrorRecord*> record{nullptr};  ///< Null until a kernel that can raise needs it.

  std::atomic<Epoch> last_use{0};  ///< Of its last launch, on the last launcher's stream.

  // `ErrorChannels` guards the rest.
  std::vector<Launcher> launchers{};  ///< Only a graph's has several. Any may have been the one.
  /// Other threads, each with the last launch whose results it has used.
  std::map<ThreadId, std::uint64_t> users{};
  std::uint64_t launches = 0;   ///< Numbers the pieces of work that may report here.
  std::uint64_t collected = 0;  ///< No launch up to this one can still fail.
  std::uint64_t settled = 0;    ///< The same, nor has one an error that some thread must still get.
  bool is_active = false;       ///< Waits must look at it.
  int pending_errors = 0;
  bool has_owner = true;  ///< Its thread or its graph exists.
};

}  // namespace kiln::detail
