// Code on a device.
//
// Kernels and graphs have shares in it, and the cache destroys what nothing shares. A launch takes
// no share: the destructor waits instead, which happens only when a new kernel is built.
#pragma once

#include <kiln/runtime/cache/unload_observer.hpp>
#include <kiln/runtime/stream/error_channels.hpp>

namespace kiln::detail {

class LoadedCode {
 public:
  LoadedCode(DeviceState& device, const Binary& binary, const KernelTraits& traits)
      : device_(device),
        kernel_(with_reclaim(device, [&] { return device.backend.load(binary, traits); })) {}
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;

  [[gnu::cold]] ~LoadedCode() {
    release_quietly([&] {
      if (device_.is_closed) return;
      device_.drain();
      error_channels().collect_all();  // A sanitizer's finding points into the code.
      if (const auto notify = process_wide<UnloadObserver>().notify.load())
        notify(ordinal_of(device_), kernel_.module);
      device_.backend.unload(kernel_);
    });
  }

  const LoadedKernel& kernel() const { return kernel_; }

 private:
  DeviceState& device_;
  LoadedKernel kernel_;
};

}  // namespace kiln::detail
