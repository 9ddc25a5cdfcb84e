// The devices of this process, each opened at first use, and the one that each thread is on.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>
#include <mutex>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cpu/cpu_backend.hpp>
#include <kiln/backend/cuda/cuda_backend.hpp>
#include <kiln/core/settings.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/runtime/bundle/bundles.hpp>
#include <kiln/runtime/device/device.hpp>
#include <kiln/runtime/memory/retired_blocks.hpp>
#include <kiln/runtime/stream/captures.hpp>
#include <kiln/runtime/stream/registry.hpp>
#include <kiln/runtime/stream/stream_ref.hpp>

namespace kiln::detail {

/// All that kiln keeps for one device.
struct DeviceState {
  [[gnu::cold]] DeviceState(Backend& opened, DeviceState* previous)
      : backend(opened), older(previous) {}

  /// Waits for kiln's work on all streams, without invalidating any capture.
  void drain() const {
    for (StreamState* stream : ordering().busy_streams(*this)) ordering().drain(*stream);
  }

  /// As `drain`, and also waits for other libraries' work unless kiln is capturing.
  void synchronize() {
    const auto wait = [&] { ordering().synchronize(*this, [&] { backend.synchronize(); }); };
    if (!captures.try_outside_capture(wait)) drain();
  }

  Backend& backend;
  DeviceState* const older;  ///< The one that was opened before it.
  Queues& queues = backend.queues();
  DeviceMemory& memory = backend.memory();
  std::atomic<bool> is_closed{false};   ///< By `Device::reset`. The next use makes a new state.
  std::atomic<std::uint64_t> peers{0};  ///< A bit for each GPU whose memory its kernels can use.

  StreamState default_stream{*this, queues, default_stream, StreamState::Kind::legacy};
  StreamRegistry streams{default_stream};
  Captures captures{queues};

  /// Guards the next three. Callbacks take it, so the driver is never called under it.
  std::mutex pool_mutex;
  RetiredBlocks retired;
  std::shared_ptr<Allocator> allocator;
  std::shared_ptr<HostAllocator> host_allocator;

  std::atomic<bool> has_overdue{false};  ///< Retired blocks that no array can reuse await freeing.
  std::atomic<int> blocks{0};            ///< All that have not been given back, retired or not.
  std::atomic<int> deferrals{0};
};

/// How a layer above learns that code is about to be unloaded.
struct UnloadObserver {
  /// For one module of a device, or given null for all. They still work during the call.
  std::atomic<void (*)(int ordinal, const void* module)> notify{nullptr};
};

inline constexpr int cpu_ordinal = -1;

inline int ordinal_of(const DeviceInfo& info) { return info.is_gpu ? info.ordinal : cpu_ordinal; }
inline int ordinal_of(const DeviceState& device) { return ordinal_of(device.backend.info()); }

/// A GPU's place in `DeviceState::peers`, or 0 if it has none.
inline std::uint64_t peer_bit(int ordinal) {
  return ordinal >= 0 && ordinal < 64 ? std::uint64_t{1} << ordinal : 0;
}

/// As `KILN_DEVICE` spells it.
inline std::string label_of(const DeviceState& device) {
  return device.backend.info().is_gpu ? concat({"cuda:", ordinal_of(device)}) : "cpu";
}

inline void require_gpu(const DeviceInfo& device, const char* feature, SourceLocation where) {
  if (!device.is_gpu)
    fail<DeviceError>(where, {feature, " needs a GPU, and this is the CPU device"});
}

/// Unlike the system's thread ids, these are never reused.
using ThreadId = std::uint64_t;

struct ThreadState {
  StreamState* stream = nullptr;  ///< Null stands for the default stream of the default device.
  bool is_in_callback = false;

  // `ErrorChannels` keeps the rest.
  ThreadId id = 0;                 ///< 0 until it needs one.
  ErrorChannel* errors = nullptr;  ///< Its last channel, which is for `errors_stream`.
  const StreamState* errors_stream = nullptr;
  std::uint32_t errors_generation = 0;
};

inline namespace KILN_ABI {

KILN_EXPORT inline ThreadState& thread_state() {
  static thread_local ThreadState state;
  return state;
}

}  // namespace KILN_ABI

class Devices {
 public:
  /// Calls `visit` with each device that is open.
  void for_each(Callback<void(DeviceState&)> visit) const {
    for (DeviceState* device = newest_; device != nullptr; device = device->older) {
      if (!device->is_closed) visit(*device);
    }
  }

  /// Null unless it is open.
  DeviceState* find(int ordinal) const {
    for (DeviceState* device = newest_; device != nullptr; device = device->older) {
      if (ordinal_of(*device) == ordinal) return device->is_closed ? nullptr : device;
    }
    return nullptr;
  }

  bool is_forked() const { return is_forked_; }

  DeviceState& preferred() {
    DeviceState* device = preferred_.load(std::memory_order_acquire);
    return device != nullptr ? *device : choose_preferred();
  }

  const Driver& driver() {
    watch_for_fork();
    return process_wide<Driver>();
  }

  /// The ordinal is that of a GPU that exists, or `cpu_ordinal`.
  DeviceState& open(int ordinal) {
    DeviceState* const device = find(ordinal);
    return device != nullptr ? *device : open_anew(ordinal);
  }

  /// Why there is no such GPU, or nothing if there is.
  std::string lacks_gpu(int ordinal) {
    const int count = driver().device_count();
    if (ordinal >= 0 && ordinal < count) return {};
    if (count == 0) return driver().absence();
    return count == 1 ? "the only GPU is cuda:0"
                      : concat({"the GPUs are cuda:0 to cuda:", count - 1});
  }

 private:
  [[gnu::cold]] DeviceState& open_anew(int ordinal) {
    watch_for_fork();
    process_wide<Bundles>().open_all();
    const std::lock_guard lock(mutex_);
    if (DeviceState* device = find(ordinal)) return *device;
    Backend* const backend = ordinal == cpu_ordinal
                                 ? static_cast<Backend*>(&process_wide<CpuBackend>())
                                 : new CudaBackend(driver(), gpu_info(driver(), ordinal));
    const Undo unopen([&] { backend->close(); });
    DeviceState* const device = newest_ = new DeviceState(*backend, newest_);
    if (preferred_ != nullptr && ordinal_of(*preferred_) == ordinal) preferred_ = device;
    return *device;
  }

  void watch_for_fork() {
    if (!is_watching_.exchange(true))
      ::pthread_atfork(nullptr, nullptr, [] { process_wide<Devices>().is_forked_ = true; });
  }

  [[gnu::noinline]] DeviceState& choose_preferred() {
    DeviceState* chosen = &open(preferred_ordinal());
    DeviceState* earlier = nullptr;
    return preferred_.compare_exchange_strong(earlier, chosen) ? *chosen : *earlier;
  }

  [[gnu::cold]] int preferred_ordinal() {
    using Kind = settings::DeviceChoice::Kind;
    const settings::DeviceChoice choice = settings::device();
    if (choice.kind == Kind::cpu) return cpu_ordinal;
    const std::string lack = lacks_gpu(choice.ordinal);
    if (lack.empty())
      return choice.kind == Kind::best ? driver().current_ordinal() : choice.ordinal;
    if (choice.kind == Kind::cuda) {
      fail<DeviceError>({"KILN_DEVICE is \"", settings::text("KILN_DEVICE"), "\", but ", lack,
                         ". Unset it, or set it to cpu"});
    }
    warn_once("no GPU", {lack,
                         ", so kernels run on the CPU. Set KILN_DEVICE=cpu to choose that "
                         "without this warning"});
    return cpu_ordinal;
  }

  std::mutex mutex_;
  std::atomic<DeviceState*> newest_{nullptr};  ///< Closed ones stay, so readers need no lock.
  std::atomic<DeviceState*> preferred_{nullptr};
  std::atomic<bool> is_watching_{false};
  bool is_forked_ = false;
};

/// Whether this thread may give work to a device.
inline bool can_use_devices() {
  return !process_wide<Devices>().is_forked() && !thread_state().is_in_callback;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_devices() {
  fail<DeviceError>(
      {thread_state().is_in_callback
           ? "a stream's callback cannot use a device. Hand the work to another thread"
           : "this process is a fork of one that had used a device, so it cannot use one. Call "
             "fork before kiln's first use, or start the child with exec or posix_spawn"});
}

inline Devices& devices() {
  if (!can_use_devices()) refuse_devices();
  return process_wide<Devices>();
}

/// For destructors. After a fork, a fault or the driver's exit, there is nothing left to release.
inline void release_quietly(Callback<void()> release) noexcept {
  try {
    if (can_use_devices()) release();
  } catch (const Error&) {
    return;
  }
}

/// The device's present state, given one that a reset may have closed.
inline DeviceState& reopened(DeviceState& device) {
  return device.is_closed ? devices().open(ordinal_of(device)) : device;
}

/// Reopens a default stream and its device. Throws for any other closed stream.
[[gnu::cold, gnu::noinline]] inline StreamState& reopened(StreamState& closed) {
  if (&closed != &closed.device.default_stream) {
    fail<DeviceError>(
        {"this Stream has been destroyed. Keep it for as long as a StreamRef, a StreamScope or a "
         "bound view that names it is used"});
  }
  StreamState& stream = reopened(closed.device).default_stream;
  if (thread_state().stream == &closed) thread_state().stream = &stream;
  return stream;
}

inline StreamState& require_open(StreamState& stream) {
  const bool is_closed = stream.kind.load(std::memory_order_relaxed) == StreamState::Kind::closed;
  return is_closed ? reopened(stream) : stream;
}

/// Also throws if another stream has taken the state over since `generation`.
inline StreamState& require_open(StreamState& stream, std::uint32_t generation) {
  return stream.generation == generation ? require_open(stream) : reopened(stream);
}

inline StreamState& current_stream() {
  Devices& all = devices();
  StreamState* selected = thread_state().stream;
  return require_open(selected != nullptr ? *selected : all.preferred().default_stream);
}

inline DeviceState& current_device() { return current_stream().device; }

struct StreamAccess {
  static StreamRef refer_to(StreamState& state) { return {state.native, &state, state.generation}; }

  static StreamState& resolve(const StreamRef& stream) {
    if (stream.is_foreign_) return current_device().streams.find(stream.native_);
    if (stream.state_ == nullptr) return current_stream();
    devices();  // Throws in a forked child and in a callback.
    return require_open(*stream.state_, stream.generation_);
  }
};

/// The stream that work goes to, when it is given `stream`.
inline StreamState& resolve(const StreamRef& stream) { return StreamAccess::resolve(stream); }

}  // namespace kiln::detail
