// Descriptors for TMA, from the driver.
#pragma once

#include <array>
#include <cstring>
#include <span>

#include <kiln/backend/cuda/cuda_backend.hpp>

namespace kiln::detail {

/// Fills `words` with a descriptor for swizzled boxes of that many rows and columns. Axes start
/// with the contiguous one, which `byte_strides` leaves out.
inline void encode_tensor_map([[maybe_unused]] CudaBackend& gpu,
                              [[maybe_unused]] unsigned long long (&words)[16],
                              [[maybe_unused]] void* data,
                              [[maybe_unused]] std::span<const int> extents,
                              [[maybe_unused]] std::span<const long long> byte_strides,
                              [[maybe_unused]] int element_bytes,
                              [[maybe_unused]] std::array<int, 2> box) {
#if KILN_HAS_TOOLKIT
  constexpr std::size_t most_axes = 5;
  std::array<cuuint64_t, most_axes> sizes{}, strides{};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    sizes[axis] = static_cast<cuuint64_t>(extents[axis]);
    if (axis > 0) strides[axis - 1] = static_cast<cuuint64_t>(byte_strides[axis - 1]);
  }
  const std::array<cuuint32_t, most_axes> steps{1, 1, 1, 1, 1};
  const std::array<cuuint32_t, most_axes> moved{static_cast<cuuint32_t>(box[1]),
                                                static_cast<cuuint32_t>(box[0]), 1, 1, 1};
  const auto type = element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                    : element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                    : element_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                         : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  const int row_bytes = box[1] * element_bytes;
  const auto swizzle = row_bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                       : row_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                         : CU_TENSOR_MAP_SWIZZLE_32B;
  CUtensorMap descriptor;
  KILN_CALL_ON(gpu, cuTensorMapEncodeTiled, &descriptor, type,
               static_cast<cuuint32_t>(extents.size()), data, sizes.data(), strides.data(),
               moved.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
               CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  static_assert(sizeof descriptor == sizeof words);
  std::memcpy(words, &descriptor, sizeof words);
#endif
}

}  // namespace kiln::detail
