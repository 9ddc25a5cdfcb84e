#pragma once

#include <memory>

#include <kiln/backend/cuda/cubin.hpp>
#include <kiln/backend/cuda/cuda_backend.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/parse/sass_reader.hpp>
#include <kiln/launch/compile/build.hpp>
#include <kiln/launch/compile/compiled_kernel.hpp>
#include <kiln/launch/limits.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln::detail {

/// How much of a GPU a kernel can keep busy, as the driver reckons it.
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
    const int whole_warps = round_up(std::min(threads, kernel_->max_threads), warp_size);
    return {threads, blocks, blocks * gpu_.info().processors,
            static_cast<double>(blocks * whole_warps) / capacity_};
  }

  /// Among equals, the largest block, as CUDA's own calculator chooses.
  Occupancy best(Index shared_bytes) const {
    Occupancy result = at(std::min(warp_size, kernel_->max_threads), shared_bytes);
    for (int threads = 2 * warp_size; threads <= kernel_->max_threads; threads += warp_size) {
      if (const Occupancy next = at(threads, shared_bytes); next.fraction >= result.fraction)
        result = next;
    }
    return result;
  }

 private:
  const CudaBackend& gpu_;
  std::shared_ptr<const LoadedKernel> kernel_;
  Index reserved_;
  int capacity_ = 0;  ///< Threads of one multiprocessor.
};

}  // namespace kiln::detail

namespace kiln {

KILN_API std::shared_ptr<const detail::Binary> CompiledKernel::binary() const {
  const auto module =
      lowered_->modes.on_cpu ? detail::Build::gpu_module(*lowered_, arch_) : module_;
  return {module, &module->binary()};
}

KILN_API std::string CompiledKernel::ast() const { return detail::dump_tree(lowered_->program); }
KILN_API std::string CompiledKernel::source() const { return lowered_->printed.cuda; }

KILN_API std::string CompiledKernel::ptx() const {
  const auto code = binary();
  return code->has_ptx() ? code->ptx : detail::Build::gpu_module(*lowered_, arch_)->binary().ptx;
}

KILN_API std::vector<std::byte> CompiledKernel::cubin() const {
  const auto code = binary();
  const auto bytes = std::as_bytes(std::span(code->image));
  return {bytes.begin(), bytes.end()};
}

KILN_API std::vector<std::byte> CompiledKernel::lto_ir() const {
  const std::string code = detail::compile_to_lto_ir(source(), arch_, lowered_->modes);
  const auto bytes = std::as_bytes(std::span(code));
  return {bytes.begin(), bytes.end()};
}

KILN_API Resources CompiledKernel::resources() const {
  const auto code = binary();
  Resources resources = code->resources;
  resources.shared_bytes += static_cast<int>(lowered_->footprint.reserved_shared);
  resources.constant_bytes = static_cast<int>(detail::section_size(code->image, ".nv.constant3"));
  const int bound = lowered_->modes.max_threads;
  resources.max_threads =
      std::min(detail::threads_that_fit(resources.registers), bound > 0 ? bound : INT32_MAX);
  return resources;
}

KILN_API std::string CompiledKernel::sass(Where where) const {
  return detail::disassemble(binary()->image, "--print-line-info-inline", where);
}

KILN_API std::string CompiledKernel::sass_graph(Where where) const {
  return detail::disassemble(binary()->image, "--output-control-flow-graph", where);
}

KILN_API Instructions CompiledKernel::instructions(Where where) const {
  return detail::SassReader(sass(where)).count();
}

KILN_API Index CompiledKernel::max_cooperative_blocks(const Dim3& block, Index shared_bytes,
                                                      Where where) const {
  using namespace detail;
  if (backend_ == nullptr) {
    fail<LaunchError>(where, {"max_cooperative_blocks depends on the device, but this kernel was "
                              "compiled for an Arch. Use compile(args...)"});
  }
  const Launch launch{.grid = loaded_->traits.cluster,
                      .block = block,
                      .shared_bytes = shared_bytes,
                      .origin = {where}};
  if (!has_threads(launch, "this kernel")) return 0;
  const Geometry geometry =
      resolve_geometry(launch, *loaded_, static_cast<Index>(lowered_->footprint.reserved_shared),
                       backend_->info(), "this kernel");
  return backend_->resident_blocks(*loaded_, volume(block),
                                   static_cast<Index>(geometry.shared_bytes));
}

KILN_API detail::OccupancyCalculator CompiledKernel::calculator(int threads, Index shared_bytes,
                                                                Where where) const {
  using namespace detail;
  CudaBackend* gpu = CudaBackend::of(current_device().backend);
  if (gpu == nullptr) {
    fail<DeviceError>(where, {"occupancy needs a GPU, and this is the CPU device. resources() "
                              "gives the figures that it follows from"});
  }
  if (gpu->info().arch.sm != arch_.sm) {
    fail<DeviceError>(
        where, {"this kernel was compiled for ", describe(arch_), ", but ", gpu->info().name,
                " is ", describe(gpu->info().arch), ". Compile it for Device::current().arch()"});
  }
  if (threads < 1 || shared_bytes < 0) {
    fail<LaunchError>(where, {"a block cannot have ", threads, " threads and ", shared_bytes,
                              " bytes of dynamic shared memory"});
  }
  const auto module = backend_ != nullptr && !lowered_->modes.on_cpu
                          ? std::const_pointer_cast<Module>(module_)
                          : Build::gpu_module(*lowered_, arch_);
  return {*gpu,
          {module, &module->load(current_device(), lowered_->traits())},
          static_cast<Index>(lowered_->footprint.reserved_shared)};
}

KILN_API Occupancy CompiledKernel::occupancy(int threads, Index shared_bytes, Where where) const {
  return calculator(threads, shared_bytes, where).at(threads, shared_bytes);
}

KILN_API Occupancy CompiledKernel::best_occupancy(Index shared_bytes, Where where) const {
  return calculator(1, shared_bytes, where).best(shared_bytes);
}

}  // namespace kiln
