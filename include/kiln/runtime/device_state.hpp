// The devices of this process, each opened at first use.
#pragma once

#include <memory>
#include <mutex>

#include <kiln/backend/cpu/cpu_backend.hpp>
#include <kiln/backend/cuda/cuda_backend.hpp>
#include <kiln/core/append_list.hpp>
#include <kiln/core/settings.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/runtime/kernel_errors.hpp>

namespace kiln::detail {

struct DeviceState {
  explicit DeviceState(Backend* opened) : backend(*opened), errors(backend) {}

  /// Waits for all work, and throws the first error of a kernel.
  void wait() {
    backend.synchronize();
    errors.deliver();
  }

  Backend& backend;
  ErrorChannel errors;
};

inline DeviceState* open_default_device() {
  using Kind = settings::DeviceChoice::Kind;
  const settings::DeviceChoice choice = settings::device();
  if (choice.kind == Kind::cpu) return new DeviceState(new CpuBackend);

  const Driver& driver = process_wide<Driver>();
  if (choice.ordinal < driver.device_count())
    return new DeviceState(new CudaBackend(driver, choice.ordinal));
  if (choice.kind == Kind::cuda) {
    const std::string found = concat({"the GPUs are cuda:0 to cuda:", driver.device_count() - 1});
    fail<DeviceError>({"KILN_DEVICE is \"", settings::text("KILN_DEVICE"), "\", but ",
                       driver.device_count() == 0 ? driver.absence() : found.c_str(),
                       ". Unset it, or set it to cpu"});
  }
  warn_once(
      "no GPU",
      {driver.absence(),
       ", so kernels run on the CPU. Set KILN_DEVICE=cpu to choose that without this warning"});
  return new DeviceState(new CpuBackend);
}

struct DefaultDevice {
  DeviceState& state = *open_default_device();
};

inline DeviceState& current_device() { return process_wide<DefaultDevice>().state; }

}  // namespace kiln::detail
