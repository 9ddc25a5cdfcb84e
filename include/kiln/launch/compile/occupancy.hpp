// How much of a GPU a kernel can keep busy, as the driver reckons it.
#pragma once

#include <memory>

#include <kiln/backend/cuda/cuda_backend.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

class OccupancyCalculator {
 public:
  /// `reserved` is the dynamic shared memory that the kernel's own arrays take.
  OccupancyCalculator(const CudaBackend& gpu, std::shared_ptr<const LoadedKernel> kernel,
                      Index reserved)
      : gpu_(gpu), kernel_(std::move(kernel)), reserved_(reserved) {
    KILN_CUDA(gpu.driver(), cuDeviceGetAttribute, &capacity_,
              CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, gpu.device());
  }

  Occupancy at(int threads, Index shared_bytes) const {
    const Index room = gpu_.info().max_shared_bytes - kernel_->static_shared_bytes - reserved_;
    int blocks = 0;
    if (threads <= kernel_->max_threads && shared_bytes <= room) {
      KILN_CALL_ON(gpu_, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks,
                   static_cast<CUfunction>(kernel_->function), threads,
                   static_cast<std::size_t>(reserved_ + shared_bytes));
    }
    const int whole_warps = (std::min(threads, kernel_->max_threads) + warp - 1) / warp * warp;
    return {threads, blocks, blocks * gpu_.info().processors,
            static_cast<double>(blocks * whole_warps) / capacity_};
  }

  /// Among equals, the largest block, as CUDA's own calculator chooses.
  Occupancy best(Index shared_bytes) const {
    Occupancy result = at(std::min(warp, kernel_->max_threads), shared_bytes);
    for (int threads = 2 * warp; threads <= kernel_->max_threads; threads += warp) {
      if (const Occupancy next = at(threads, shared_bytes); next.fraction >= result.fraction)
        result = next;
    }
    return result;
  }

 private:
  static constexpr int warp = 32;

  const CudaBackend& gpu_;
  std::shared_ptr<const LoadedKernel> kernel_;
  Index reserved_;
  int capacity_ = 0;  ///< Threads of one multiprocessor.
};

}  // namespace kiln::detail
