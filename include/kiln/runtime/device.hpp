// The device that kernels run on.
#pragma once

#include <string>

#include <kiln/core/geometry.hpp>

namespace kiln {
namespace detail {
struct DeviceState;
}

/// A GPU, or the host's cores.
class Device {
 public:
  /// The one that `KILN_DEVICE` names, or else the first GPU, or else the CPU.
  KILN_API static Device current();

  KILN_API bool is_gpu() const;
  KILN_API const std::string& name() const;
  /// The CPU device gives the architecture whose limits it keeps to.
  KILN_API Arch arch() const;

  friend bool operator==(const Device&, const Device&) = default;

 private:
  explicit Device(detail::DeviceState& state) : state_(&state) {}

  detail::DeviceState* state_;
};

/// Waits for all of kiln's work. Throws the first error that a kernel has raised since the last
/// wait.
KILN_API void synchronize();

}  // namespace kiln

#ifndef KILN_COMPILED
#include <kiln/runtime/device-inl.hpp>
#endif
