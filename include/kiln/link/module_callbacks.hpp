// Runs the `on_load` and `on_unload` of linked code, once for each module.
#pragma once

#include <cstdlib>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <kiln/core/warning.hpp>
#include <kiln/link/linkable.hpp>
#include <kiln/runtime/device/device.hpp>
#include <kiln/runtime/device/devices.hpp>
#include <kiln/runtime/stream/stream.hpp>
#include <kiln/runtime/stream/waiting.hpp>

namespace kiln::detail {

class ModuleCallbacks {
 public:
  void load(const std::shared_ptr<const LinkInput>& input, const LoadedKernel& kernel,
            Backend& backend) {
    // Held during the callback, so that no other thread launches before it has ended.
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries_) {
      if (entry.input == input && entry.module.native() == kernel.module) return;
    }
    const DeviceInfo& info = backend.info();
    const Entry entry{
        input, {kernel, backend}, info.is_gpu ? Device::gpu(info.ordinal) : Device::cpu()};
    run(input->options.on_load, entry);
    if (!std::exchange(is_watching_, true)) {
      std::atexit([] { process_wide<ModuleCallbacks>().unload({}); });
      process_wide<UnloadObserver>().notify = [](int ordinal, const void* module) {
        process_wide<ModuleCallbacks>().unload(ordinal, module);
      };
    }
    entries_.push_back(entry);
  }

 private:
  struct Entry {
    std::shared_ptr<const LinkInput> input;
    LoadedModule module;
    Device device;
  };

  /// The callback's work has a stream of its own and is waited for. So no graph captures it, and it
  /// comes before a launch on any stream.
  static void run(const std::function<void(const LoadedModule&)>& callback, const Entry& entry) {
    if (!callback) return;
    const DeviceScope on_device(entry.device);
    const Stream stream;
    const StreamScope on_stream(stream);
    callback(entry.module);
    wait_if_running(resolve(stream));
  }

  /// Unloads one module, all on one device, or with no `ordinal` all, in reverse order of loading.
  void unload(std::optional<int> ordinal, const void* module = nullptr) {
    if (!can_use_devices()) return;  // A fork's modules are its parent's.
    const std::lock_guard lock(mutex_);
    for (auto k = std::ssize(entries_); k-- > 0;) {
      const Entry entry = *(entries_.begin() + k);
      if (ordinal && entry.device.ordinal() != *ordinal) continue;
      if (module != nullptr && entry.module.native() != module) continue;
      entries_.erase(entries_.begin() + k);
      try {
        // Its kernels may still be running.
        if (entry.input->options.on_unload) devices().open(entry.device.ordinal()).drain();
        run(entry.input->options.on_unload, entry);
      } catch (const std::exception& error) {
        warn(entry.input->where, {"on_unload threw: ", error.what()});
      }
    }
  }

  std::recursive_mutex mutex_;  ///< A callback may launch another kernel that links code.
  std::vector<Entry> entries_;
  bool is_watching_ = false;  ///< Whether the hooks for exit and for unloading are installed.
};

}  // namespace kiln::detail
