// Tells a profiler which part of a program to look at.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln {

/// Turns a profiler on for the current device while it lives, as `ncu --profile-from-start off`
/// expects. With no profiler, and on the CPU device, it does nothing.
class [[nodiscard]] ProfilerScope {
 public:
  ProfilerScope() : gpu_(detail::CudaBackend::of(detail::current_device().backend)) {
    if (gpu_ == nullptr) return;
    stop_ = gpu_->driver().entry<Switch>("cuProfilerStop");
    flip(gpu_->driver().entry<Switch>("cuProfilerStart"), "cuProfilerStart");
  }

  ProfilerScope(const ProfilerScope&) = delete;
  ProfilerScope& operator=(const ProfilerScope&) = delete;

  ~ProfilerScope() {
    try {
      if (gpu_ != nullptr) flip(stop_, "cuProfilerStop");
    } catch (const Error& error) {
      detail::warn_once("profiler", {error.what()});
    }
  }

 private:
  /// The type of cuProfilerStart and cuProfilerStop, whose header is a package of its own.
  using Switch = KILN_POINTER_TO(cuCtxSynchronize);

  void flip(Switch call, const char* name) const {
    const detail::ContextScope scope = gpu_->enter();
    gpu_->driver().check(call(), name);
  }

  detail::CudaBackend* gpu_;
  Switch stop_{};
};

}  // namespace kiln
