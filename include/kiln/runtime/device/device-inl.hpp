#pragma once

#include <unistd.h>

#include <kiln/runtime/cache/cache_stats.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>
#include <kiln/runtime/device/device.hpp>
#include <kiln/runtime/device/devices.hpp>
#include <kiln/runtime/memory/allocate.hpp>
#include <kiln/runtime/stream/waiting.hpp>

namespace kiln {

KILN_API Device Device::current() { return Device(detail::current_device().backend.info()); }

KILN_API Device Device::cpu() {
  return Device(detail::devices().open(detail::cpu_ordinal).backend.info());
}

KILN_API Device Device::gpu(int ordinal, detail::SourceLocation where) {
  if (const std::string lack = detail::devices().lacks_gpu(ordinal); !lack.empty())
    detail::fail<DeviceError>(where, {"there is no cuda:", ordinal, ": ", lack});
  return Device(detail::gpu_info(detail::devices().driver(), ordinal));
}

KILN_API std::vector<Device> Device::all() {
  const int gpus = detail::devices().driver().device_count();
  std::vector<Device> devices(static_cast<std::size_t>(gpus) + 1, cpu());
  for (int k = 0; k < gpus; ++k) devices[static_cast<std::size_t>(k)] = gpu(k);
  return devices;
}

KILN_API int Device::gpu_count() noexcept {
  try {
    return detail::devices().driver().device_count();
  } catch (const Error&) {
    return 0;
  }
}

KILN_API std::string Device::summary() {
  using namespace detail;
  try {
    const Driver& driver = devices().driver();
    if (driver.device_count() == 0) return concat({"no GPU: ", driver.absence(), "\n"});
    std::string text = concat({"driver for CUDA ", driver.version(), "\n"});
    for (int ordinal = 0; ordinal < driver.device_count(); ++ordinal) {
      const DeviceInfo& gpu = gpu_info(driver, ordinal);
      append(text, {"cuda:", ordinal, ": ", gpu.name, ", ", describe(gpu.arch), ", ",
                    gpu.processors, " multiprocessors, ", gpu.total_bytes >> 20, " MiB\n"});
    }
    return text;
  } catch (const Error& error) {
    return concat({"no GPU: ", error.what(), "\n"});
  }
}

KILN_API detail::DeviceState& Device::state() const { return detail::devices().open(ordinal()); }

KILN_API bool Device::is_gpu() const { return info_->is_gpu; }
KILN_API int Device::ordinal() const { return detail::ordinal_of(*info_); }
KILN_API const std::string& Device::name() const { return info_->name; }
KILN_API Arch Device::arch() const { return info_->arch; }
KILN_API int Device::processors() const { return info_->processors; }

KILN_API MemoryInfo Device::memory() const {
  detail::DeviceState& device = state();
  std::unique_lock lock(device.pool_mutex);
  const auto allocator = device.allocator;
  lock.unlock();
  return detail::memory_of(device.backend, allocator.get());
}

KILN_API std::string Device::uuid(detail::SourceLocation where) const {
  using namespace detail;
  require_gpu(*info_, "uuid()", where);
  const auto id = gpu_uuid(devices().driver(), ordinal());
  std::string text = "GPU";
  for (std::size_t k = 0; k < id.size(); ++k) {
    if (k == 0 || k == 4 || k == 6 || k == 8 || k == 10) text += '-';
    for (const int shift : {4, 0}) text += "0123456789abcdef"[id[k] >> shift & 15];
  }
  return text;
}

KILN_API int Device::attribute(int which, detail::SourceLocation where) const {
  using namespace detail;
  require_gpu(*info_, "attribute()", where);
  const Driver& driver = devices().driver();
  int value = 0;
  if (driver.cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(which),
                                  gpu_handle(driver, ordinal())) != CUDA_SUCCESS) {
    fail<DeviceError>(where, {"the driver knows no attribute ", which, " of ", name()});
  }
  return value;
}

KILN_API void Device::select() const { detail::thread_state().stream = &state().default_stream; }

KILN_API void Device::synchronize(detail::SourceLocation where) const {
  if (auto* trace = detail::TraceContext::innermost()) trace->check_wait(where);
  detail::DeviceState& device = state();
  detail::unless_exiting([&] {
    if (detail::StreamState* stream = detail::thread_state().stream)
      detail::check_can_wait(*stream, where);
    device.synchronize();
    detail::finish_wait(device, {}, detail::Errors::any);
  });
}

KILN_API bool Device::enable_peer_access(const Device& owner) const {
  using namespace detail;
  if (*this == owner) return true;
  if (peer_bit(ordinal()) == 0 || peer_bit(owner.ordinal()) == 0) return false;
  CudaBackend& gpu = *CudaBackend::of(state().backend);
  if (!gpu.enable_peer_access(*CudaBackend::of(owner.state().backend))) return false;
  state().peers |= peer_bit(owner.ordinal());
  return true;
}

KILN_API void Device::trim_memory(detail::SourceLocation where) const {
  synchronize(where);
  detail::reclaim_memory(state());
}

// The old allocator goes after the lock does, since it may own arrays.

KILN_API void Device::set_allocator(std::shared_ptr<Allocator> allocator) const {
  detail::DeviceState& device = state();
  // The pool's blocks would otherwise stay, with nothing to take them.
  detail::free_retired(device, detail::Retired::all);
  const std::lock_guard lock(device.pool_mutex);
  device.allocator.swap(allocator);
}

KILN_API void Device::set_host_allocator(std::shared_ptr<HostAllocator> allocator) const {
  detail::DeviceState& device = state();
  const std::lock_guard lock(device.pool_mutex);
  device.host_allocator.swap(allocator);
}

KILN_API DeviceScope::DeviceScope(const Device& device) : outer_(detail::thread_state().stream) {
  device.select();
}

KILN_API DeviceScope::~DeviceScope() { detail::thread_state().stream = outer_; }

KILN_API void synchronize(detail::SourceLocation where) {
  detail::wait_for_all(detail::Errors::any, where);
}

namespace detail {

/// Frees all that has no owner, and throws if anything has one.
inline void require_unused(DeviceState& device, SourceLocation where) {
  // The driver says that a graph has gone on a thread of its own, a moment after it has.
  for (int milliseconds = 0; milliseconds < 100 && device.captures.count_graphs() > 0;
       ++milliseconds)
    ::usleep(1000);
  reclaim_memory(device);
  std::string users;
  const auto mention = [&](int count, const char* thing) {
    if (count > 0) append_item(users, {count, " ", thing, count > 1 ? "s" : ""});
  };
  mention(device.blocks, "array");
  mention(device.streams.count_owned(), "Stream");
  mention(device.captures.count_graphs(), "graph");
  mention(device.deferrals, "DeferFrees object");
  if (!users.empty()) {
    fail<DeviceError>(where, {"cannot reset ", label_of(device), " while it has ", users,
                              ". Destroy them first"});
  }
}

}  // namespace detail

// The device's state is closed and stays in memory, so whatever still points to it finds that out,
// and kernels load again for the state that replaces it.
KILN_API void Device::reset(detail::SourceLocation where) const {
  using namespace detail;
  DeviceState* const device = devices().find(ordinal());
  if (device == nullptr) return;
  synchronize(where);
  require_unused(*device, where);
  if (const auto notify = process_wide<UnloadObserver>().notify.load()) {
    notify(ordinal(), nullptr);
    require_unused(*device, where);
  }

  error_channels().close(*device);
  device->allocator.reset();
  device->host_allocator.reset();
  device->is_closed = true;
  devices().for_each([&](DeviceState& other) { other.peers &= ~peer_bit(ordinal()); });
  device->streams.close_all();
  device->backend.close();
}

KILN_API CacheStats cache_stats() {
  const auto& counts = detail::process_wide<detail::KernelCache>().counts();
  return {counts.compiles, counts.disk_hits, counts.memory_hits};
}

}  // namespace kiln
