// kiln's share in the primary context of a GPU.
#pragma once

#include <bit>

#include <kiln/backend/cuda/scopes.hpp>
#include <kiln/backend/queues.hpp>

/// Gives the status of a driver call that is not in the table, made in the context of `gpu`.
#define KILN_TRY_ON(gpu, function, ...) ((gpu).enter(), KILN_DRIVER_ENTRY(function)(__VA_ARGS__))

/// The same, but throws a `DeviceError` if it fails.
#define KILN_CALL_ON(gpu, function, ...) \
  (gpu).driver().check(KILN_TRY_ON(gpu, function, __VA_ARGS__), #function)

/// The same, but gives false if the status is `expected`, and true for success.
#define KILN_ASK_ON(gpu, expected, function, ...) \
  (gpu).driver().succeeded(KILN_TRY_ON(gpu, function, __VA_ARGS__), #function, expected)

namespace kiln::detail {

class PrimaryContext {
 public:
  PrimaryContext(const Driver& driver, int ordinal) : driver_(driver) {
    KILN_CUDA(driver_, cuDeviceGet, &device_, ordinal);
    KILN_CUDA(driver_, cuDevicePrimaryCtxRetain, &context_, device_);
  }

  const Driver& driver() const { return driver_; }
  CUdevice device() const { return device_; }
  CUcontext context() const { return context_; }

  [[gnu::noinline]] ContextScope enter() const {
    if (is_released_)
      fail<DeviceError>({"this was made before its device was reset. Make it again"});
    return {driver_, context_};
  }

  [[gnu::noinline]] RelaxedCapture relax() const { return RelaxedCapture(driver_); }

  /// Null would mean the per-thread stream in a program that is built for that default.
  static CUstream handle(NativeStream stream) {
    return static_cast<CUstream>(stream != nullptr ? stream : legacy_handle);
  }

  static CUdeviceptr address(const void* memory) { return std::bit_cast<CUdeviceptr>(memory); }

 protected:
  /// The driver destroys the context unless another library has a share too.
  void release() {
    is_released_ = true;
    KILN_CUDA_ENTRY(driver_, cuDevicePrimaryCtxRelease, device_);
  }

  const Driver& driver_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;

 private:
  bool is_released_ = false;
};

}  // namespace kiln::detail
