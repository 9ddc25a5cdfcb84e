// All that kiln keeps for one device.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include <kiln/backend/backend.hpp>
#include <kiln/runtime/memory/retired_blocks.hpp>
#include <kiln/runtime/stream/captures.hpp>
#include <kiln/runtime/stream/registry.hpp>

namespace kiln {
class Allocator;
class HostAllocator;
}  // namespace kiln

namespace kiln::detail {

struct DeviceState {
  [[gnu::cold]] DeviceState(Backend& opened, DeviceState* previous)
      : backend(opened), older(previous) {}

  /// Waits for kiln's work on all streams, without spoiling any capture.
  void drain() const {
    for (StreamState* stream : ordering().busy_streams(*this)) ordering().drain(*stream);
  }

  /// The same, and for other libraries' work unless kiln is capturing.
  void synchronize() {
    const auto wait = [&] { ordering().synchronize(*this, [&] { backend.synchronize(); }); };
    if (!captures.try_between(wait)) drain();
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

  std::atomic<bool> has_overdue{false};  ///< Some retired blocks are not reusable.
  std::atomic<int> blocks{0};            ///< All that have not been given back, retired or not.
  std::atomic<int> deferrals{0};
};

}  // namespace kiln::detail
