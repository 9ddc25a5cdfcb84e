// Changes to the calling thread's state in the driver, which last for a scope.
#pragma once

#include <kiln/backend/cuda/driver.hpp>

namespace kiln::detail {

/// Makes a context current for a few calls. A thread that had none keeps it, and one that had
/// another gets that back.
class ContextScope {
 public:
  ContextScope(const Driver& driver, CUcontext context) : driver_(driver) {
    CUcontext current = nullptr;
    KILN_CUDA(driver, cuCtxGetCurrent, &current);
    if (current == context) return;
    KILN_CUDA(driver, cuCtxSetCurrent, context);
    callers_ = current;
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    if (callers_ != nullptr) driver_.cuCtxSetCurrent(callers_);
  }

 private:
  const Driver& driver_;
  CUcontext callers_ = nullptr;
};

/// Lets this thread make calls that a capture, on whatever stream, would otherwise forbid.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) {
    KILN_CUDA(driver, cuThreadExchangeStreamCaptureMode, &mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace kiln::detail
