// Queues of work on a device.
#pragma once

namespace kiln {

/// A stream that something else owns. The default is the device's default stream.
class StreamRef {
 public:
  StreamRef() = default;
  /// Takes a `CUstream` or a `cudaStream_t`.
  explicit StreamRef(void* native) : native_(native) {}

  void* native() const { return native_; }

 private:
  void* native_ = nullptr;
};

}  // namespace kiln
