// What the driver says of a GPU with no context on it.
#pragma once

#include <array>
#include <bit>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cuda/driver.hpp>
#include <kiln/core/cache.hpp>

namespace kiln::detail {

inline CUdevice gpu_handle(const Driver& driver, int ordinal) {
  CUdevice device = 0;
  KILN_CUDA(driver, cuDeviceGet, &device, ordinal);
  return device;
}

/// Unlike its ordinal, it is the same in every process.
inline std::array<char, 16> gpu_uuid(const Driver& driver, int ordinal) {
  CUuuid id{};
  KILN_CUDA_ENTRY(driver, cuDeviceGetUuid, &id, gpu_handle(driver, ordinal));
  return std::bit_cast<std::array<char, 16>>(id);
}

[[gnu::cold]] inline DeviceInfo read_device_info(const Driver& driver, int ordinal) {
  const CUdevice device = gpu_handle(driver, ordinal);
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

struct GpuInfos : Cache<int, DeviceInfo> {};

/// The result lasts as long as the process.
inline const DeviceInfo& gpu_info(const Driver& driver, int ordinal) {
  return process_wide<GpuInfos>().find_or_make(ordinal,
                                               [&] { return read_device_info(driver, ordinal); });
}

}  // namespace kiln::detail
