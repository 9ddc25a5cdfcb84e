// kiln's reference to the primary context of a GPU.
#pragma once

#include <bit>

#include <kiln/backend/cuda/driver.hpp>
#include <kiln/backend/queues.hpp>
#include <kiln/core/callback.hpp>
#include <kiln/core/undo.hpp>

/// Gives the status of a driver call that is not in the table, made in the context of `gpu`.
#define KILN_TRY_ON(gpu, function, ...) ((gpu).enter(), KILN_DRIVER_ENTRY(function)(__VA_ARGS__))

/// As `KILN_TRY_ON`, but throws a `DeviceError` if it fails.
#define KILN_CALL_ON(gpu, function, ...) \
  (gpu).driver().check(KILN_TRY_ON(gpu, function, __VA_ARGS__), #function)

/// As `KILN_CALL_ON`, but gives false if the status is `expected`, and true for success.
#define KILN_ASK_ON(gpu, expected, function, ...) \
  (gpu).driver().succeeded(KILN_TRY_ON(gpu, function, __VA_ARGS__), #function, expected)

namespace kiln::detail {

/// Makes a context current for a few calls. A thread that had none keeps it, and one that had
/// another gets that back.
class ContextScope : Immovable {
 public:
  ContextScope(const Driver& driver, CUcontext context) : driver_(driver) {
    CUcontext current = nullptr;
    KILN_CUDA(driver, cuCtxGetCurrent, &current);
    if (current == context) return;
    KILN_CUDA(driver, cuCtxSetCurrent, context);
    callers_ = current;
  }
  ~ContextScope() {
    if (callers_ != nullptr) driver_.cuCtxSetCurrent(callers_);
  }

 private:
  const Driver& driver_;
  CUcontext callers_ = nullptr;
};

/// Lets this thread make calls that a capture, on whatever stream, would otherwise forbid.
class RelaxedCapture : Immovable {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) {
    KILN_CUDA(driver, cuThreadExchangeStreamCaptureMode, &mode_);
  }
  ~RelaxedCapture() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Runs `work` to its end on a new stream of this context. Any other may be busy or in a capture.
inline void run_on_new_stream(const Driver& driver, Callback<void(CUstream)> work) {
  CUstream stream = nullptr;
  KILN_CUDA_ENTRY(driver, cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, 0);
  const Finally destroy([&] { KILN_DRIVER_ENTRY(cuStreamDestroy)(stream); });
  work(stream);
  KILN_CUDA_ENTRY(driver, cuStreamSynchronize, stream);
}

class PrimaryContext {
 public:
  PrimaryContext(const Driver& driver, int ordinal)
      : driver_(driver), device_(gpu_handle(driver, ordinal)) {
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
  /// The driver destroys the context unless another library has retained it too.
  void release() {
    is_released_ = true;
    KILN_CUDA_ENTRY(driver_, cuDevicePrimaryCtxRelease, device_);
  }

  const Driver& driver_;
  CUdevice device_;
  CUcontext context_ = nullptr;

 private:
  bool is_released_ = false;
};

}  // namespace kiln::detail
