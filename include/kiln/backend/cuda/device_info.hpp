// A GPU's name and limits, as the driver gives them.
#pragma once

#include <array>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cuda/driver.hpp>

namespace kiln::detail {

/// It needs no context.
inline DeviceInfo read_device_info(const Driver& driver, int ordinal) {
  CUdevice device = 0;
  KILN_CUDA(driver, cuDeviceGet, &device, ordinal);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    KILN_CUDA(driver, cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  KILN_CUDA(driver, cuDeviceGetName, name.data(), static_cast<int>(name.size()), device);
  DeviceInfo info{
      .name = name.data(),
      .is_gpu = true,
      .ordinal = ordinal,
      .arch = {10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
               attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)},
      .processors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .max_threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .max_block = {attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
      .max_grid = {attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                   attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                   attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
      .max_shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)};
  KILN_CUDA(driver, cuDeviceTotalMem, &info.total_bytes, device);
  return info;
}

}  // namespace kiln::detail
