// All that kiln keeps for one device.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include <kiln/core/append_list.hpp>
#include <kiln/core/device_abi.hpp>
#include <kiln/runtime/stream_state.hpp>

namespace kiln::detail {

class StreamSet;

/// One allocation. An array owns it, and so does each graph that may still use it.
struct Allocation {
  Allocation(void* memory, std::size_t size) : data(memory), bytes(size) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  virtual ~Allocation() = default;

  /// Gives the memory back, after the work on `stream`.
  virtual void give_back(Backend& backend, NativeStream stream) { backend.free(data, stream); }

  void* data;
  std::size_t bytes;
  StreamState* home = nullptr;  ///< Where it was allocated.
  std::uint64_t switches = 0;   ///< The device's count at that time.
  std::atomic<int> owners{1};
  bool is_pooled = false;   ///< Nothing but a GPU's pool is waiting to have it back.
  bool is_private = false;  ///< No stream but `home` had work while it lived.
  Allocation* next = nullptr;
};

/// Stands in for the pool.
class AllocationSource {
 public:
  virtual ~AllocationSource() = default;
  /// Null when there is no memory.
  virtual Allocation* make(std::size_t bytes, NativeStream stream) = 0;
};

/// Holds the first error of a stream's or a graph's kernels, until it is thrown.
struct ErrorChannel {
  unsigned* claim = nullptr;
  kiln_ErrorRecord* record = nullptr;
  std::atomic<StreamState*> stream{nullptr};  ///< Whose waits throw it.
  std::atomic<bool> is_vacant{false};

  bool has_error() const { return __atomic_load_n(&record->sites, __ATOMIC_ACQUIRE) != nullptr; }
};

struct DeviceState {
  explicit DeviceState(Backend* opened) : backend(*opened) {}

  StreamKeeper& keeper() const { return *active_keeper.load(std::memory_order_acquire); }

  Backend& backend;
  StreamState default_stream{*this};
  std::atomic<StreamKeeper*> active_keeper{new StreamKeeper(backend)};
  std::atomic<StreamSet*> stream_set{nullptr};  ///< The same object, once there is a second stream.
  std::atomic<StreamState*> last_stream{&default_stream};  ///< The last to be given work.
  std::atomic<std::uint64_t> switches{0};                  ///< How often that has changed.
  std::atomic<std::uint64_t> peers{0};  ///< A bit for each GPU whose memory its kernels can use.

  std::mutex errors_mutex;
  AppendList<ErrorChannel*> channels;

  std::mutex memory_mutex;
  Allocation* retired = nullptr;         ///< Blocks with no owner, the newest first.
  std::atomic<bool> has_overdue{false};  ///< Some of them are not the pool's.
  std::atomic<int> deferrals{0};
  std::shared_ptr<AllocationSource> source;
};

/// Follows each piece of work that kiln puts on a stream.
inline void note_work(StreamState& stream) {
  DeviceState& device = stream.device;
  stream.queued.fetch_add(1, std::memory_order_release);
  if (device.last_stream.load() != &stream) {
    ++device.switches;
    device.last_stream = &stream;
  }
  if (stream.kind.load(std::memory_order_relaxed) > StreamState::Kind::owned)
    device.keeper().mark_borrowed(stream);
}

}  // namespace kiln::detail
