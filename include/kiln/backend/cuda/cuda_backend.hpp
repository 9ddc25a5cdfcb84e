// A GPU, through the driver API on its primary context.
#pragma once

#include <bit>
#include <mutex>
#include <vector>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cuda/context.hpp>
#include <kiln/backend/cuda/cuda_memory.hpp>
#include <kiln/backend/cuda/cuda_queues.hpp>
#include <kiln/backend/cuda/driver.hpp>
#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/backend/cuda/print_buffer.hpp>
#include <kiln/core/undo.hpp>

namespace kiln::detail {

/// The most stack that a thread of the kernel can use. Between two checks of the stack, a recursion
/// enters each function at most once.
inline std::size_t stack_bytes(const Binary& binary, const KernelTraits& traits) {
  const auto own = static_cast<std::size_t>(binary.resources.local_bytes);
  if (traits.recursion_bytes == 0) return own;
  constexpr std::size_t for_driver = 2048;  // Its printf and its malloc.
  const std::size_t reported = own + static_cast<std::size_t>(binary.resources.function_bytes);
  const bool has_report = binary.resources.registers > 0;  // PTX has none.
  return traits.recursion_bytes + (has_report ? reported : 2 * traits.local_bytes) + for_driver;
}

struct StackLimit {
  std::mutex mutex;  ///< Held from reading a context's limit to setting it.
};

/// The driver sizes the stack for each kernel, except one that recurses. For that, this raises the
/// current context's limit. It never lowers it.
inline void reserve_stack(const Driver& driver, const Binary& binary, const KernelTraits& traits) {
  if (traits.recursion_bytes == 0) return;
  const std::lock_guard lock(process_wide<StackLimit>().mutex);
  const std::size_t wanted = stack_bytes(binary, traits);
  std::size_t limit = 0;
  KILN_CUDA_ENTRY(driver, cuCtxGetLimit, &limit, CU_LIMIT_STACK_SIZE);
  if (limit >= wanted) return;
  const CUresult status = KILN_DRIVER_ENTRY(cuCtxSetLimit)(CU_LIMIT_STACK_SIZE, wanted);
  if (status == CUDA_ERROR_OUT_OF_MEMORY || status == CUDA_ERROR_INVALID_VALUE) {
    fail<OutOfMemory>({"the GPU has no room to give each of its threads the stack of ", wanted,
                       " bytes that ", traits.entry,
                       " needs to recurse. Lower the .stack_bytes of its device_function from ",
                       traits.recursion_bytes, ", or destroy some arrays"});
  }
  driver.check(status, "cuCtxSetLimit");
}

class CudaBackend final : public Backend, public PrimaryContext {
 public:
  [[gnu::cold]] CudaBackend(const Driver& driver, const DeviceInfo& info)
      : PrimaryContext(driver, info.ordinal), memory_(*this, info.ordinal) {
    info_ = info;
  }

  /// Null for the CPU device.
  static CudaBackend* of(Backend& backend) {
    return backend.info().is_gpu ? static_cast<CudaBackend*>(&backend) : nullptr;
  }

  Queues& queues() override { return queues_; }
  CudaMemory& memory() override { return memory_; }

  [[gnu::cold]] void close() override {
    synchronize();
    prints_.close();
    for (void* module : modules_)
      KILN_CALL_ON(*this, cuModuleUnload, static_cast<CUmodule>(module));
    memory_.close();
    release();
  }

  /// Lets this GPU's kernels use the memory of another GPU. Returns whether they can.
  [[gnu::cold]] bool enable_peer_access(CudaBackend& owner) {
    if (!owner.memory_.open_to(*this, info_.ordinal)) return false;
    KILN_ASK_ON(*this, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, cuCtxEnablePeerAccess,
                owner.context(), 0);
    return true;
  }

  void copy_from_peer(void* to, Backend& peer, const void* from, std::size_t bytes,
                      NativeStream stream) override {
    KILN_CALL_ON(*this, cuMemcpyPeerAsync, address(to), context_, address(from),
                 of(peer)->context(), bytes, handle(stream));
  }

  Compiler compiler(const Modes& modes) override {
    return process_wide<Nvrtc>().compiler_for_device(info_.arch, modes);
  }

  [[gnu::cold]] LoadedKernel load(const Binary& binary, const KernelTraits& traits) override {
    const ContextScope scope(driver_, context_);
    const RelaxedCapture relaxed(driver_);
    CUmodule module = load_module(binary);
    const Undo unload([&] { driver_.cuModuleUnload(module); });
    CUfunction function = nullptr;
    KILN_CUDA(driver_, cuModuleGetFunction, &function, module, traits.entry.c_str());
    const auto attribute = [&](CUfunction_attribute which) {
      int value = 0;
      KILN_CUDA(driver_, cuFuncGetAttribute, &value, which, function);
      return value;
    };
    LoadedKernel kernel{.function = function,
                        .traits = traits,
                        .max_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                        .registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS),
                        .static_shared_bytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)};
    KILN_CUDA(driver_, cuFuncSetAttribute, function,
              CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              static_cast<int>(info_.max_shared_bytes - kernel.static_shared_bytes));
    if (traits.shared_carveout) {
      KILN_CUDA(driver_, cuFuncSetAttribute, function,
                CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, *traits.shared_carveout);
    }
    if (traits.max_threads > 0)
      kernel.max_threads = std::min(kernel.max_threads, traits.max_threads);
    reserve_stack(driver_, binary, traits);
    prints_.connect(module, binary);
    kernel.module = module;
    kernel.preferred_threads = preferred_threads(function, kernel.max_threads);
    const std::lock_guard lock(mutex_);
    modules_.push_back(kernel.module);
    return kernel;
  }

  [[gnu::cold]] void unload(const LoadedKernel& kernel) override {
    std::unique_lock lock(mutex_);
    std::erase(modules_, kernel.module);  // First, since the next module may have the same handle.
    lock.unlock();
    const auto relaxed = relax();
    KILN_CALL_ON(*this, cuModuleUnload, static_cast<CUmodule>(kernel.module));
  }

  void launch(const LoadedKernel& kernel, const Geometry& geometry, void** arguments,
              NativeStream stream) override {
    const ContextScope scope(driver_, context_);
    const auto& [grid, block, shared_bytes] = geometry;
    if (kernel.traits.cooperates) {
      return KILN_CUDA(driver_, cuLaunchCooperativeKernel, static_cast<CUfunction>(kernel.function),
                       size(grid.x), size(grid.y), size(grid.z), size(block.x), size(block.y),
                       size(block.z), size(shared_bytes), handle(stream), arguments);
    }
    if (kernel.traits.starts_early && driver_.captures_early_starts()) {
      CUlaunchAttribute early{};
      early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      early.value.programmaticStreamSerializationAllowed = 1;
      const CUlaunchConfig config{
          size(grid.x),  size(grid.y),       size(grid.z),   size(block.x), size(block.y),
          size(block.z), size(shared_bytes), handle(stream), &early,        1};
      return KILN_CUDA_ENTRY(driver_, cuLaunchKernelEx, &config,
                             static_cast<CUfunction>(kernel.function), arguments, nullptr);
    }
    KILN_CUDA(driver_, cuLaunchKernel, static_cast<CUfunction>(kernel.function), size(grid.x),
              size(grid.y), size(grid.z), size(block.x), size(block.y), size(block.z),
              size(shared_bytes), handle(stream), arguments, nullptr);
  }

  Index resident_blocks(const LoadedKernel& kernel, Index threads, Index shared_bytes) override {
    const ContextScope scope = enter();
    int blocks = 0;
    KILN_CUDA(driver_, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks,
              static_cast<CUfunction>(kernel.function), static_cast<int>(threads),
              static_cast<std::size_t>(shared_bytes));
    return Index{blocks} * info_.processors;
  }

  void synchronize() override {
    const ContextScope scope(driver_, context_);
    KILN_CUDA(driver_, cuCtxSynchronize);
  }

  void call_user(NativeStream stream, Callback<void(NativeStream)> code) override {
    const ContextScope scope = enter();
    const auto relaxed = relax();
    code(handle(stream));
  }

 private:
  static unsigned size(std::integral auto value) { return static_cast<unsigned>(value); }

  [[gnu::cold]] CUmodule load_module(const Binary& binary) const {
    CUmodule module = nullptr;
    const CUresult status = driver_.cuModuleLoadData(&module, binary.image.data());
    const bool is_old = !driver_.suits_toolkit();
    if (status == CUDA_ERROR_INVALID_IMAGE || status == CUDA_ERROR_NO_BINARY_FOR_GPU ||
        (status != CUDA_SUCCESS && is_old)) {
      const std::string maker =
          binary.has_ptx() ? "NVRTC " + process_wide<Nvrtc>().version() : "kiln bundle";
      fail<DeviceError>({"the driver, for CUDA ", driver_.version(), ", cannot load what ", maker,
                         " compiled for ", describe(info_.arch), ": ", driver_.describe(status),
                         is_old ? concat({", since ", Driver::too_old}) : ""});
    }
    driver_.check(status, "cuModuleLoadData");
    return module;
  }

  /// The block that keeps the most threads resident. Among equals, middling sizes run best.
  int preferred_threads(CUfunction function, int limit) const {
    int best = static_cast<int>(std::bit_floor(static_cast<unsigned>(limit)));
    int most_resident = 0;
    for (const int threads : {256, 128, 512, 64, 1024, 32}) {
      if (threads > limit) continue;
      int blocks = 0;
      KILN_CUDA(driver_, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, threads,
                0);
      if (blocks * threads <= most_resident) continue;
      best = threads;
      most_resident = blocks * threads;
    }
    return best;
  }

  CudaQueues queues_{*this};
  CudaMemory memory_;
  PrintBuffer prints_{*this};
  std::mutex mutex_;
  std::vector<void*> modules_;  ///< For `close`.
};

}  // namespace kiln::detail
