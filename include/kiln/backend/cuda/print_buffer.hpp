// Gives each context whose kernels print a ring to print to.
#pragma once

#include <bit>
#include <memory>
#include <mutex>
#include <vector>

#include <kiln/backend/compiler.hpp>
#include <kiln/backend/cuda/scopes.hpp>
#include <kiln/core/abi/print_ring.hpp>
#include <kiln/core/undo.hpp>

namespace kiln::detail {

/// Its functions need the context to be current.
class PrintBuffers {
 public:
  /// Sets the module's `kiln_prints`, which is at `variable`.
  void connect(const Driver& driver, CUcontext context, CUdeviceptr variable) {
    const std::lock_guard lock(mutex_);
    const auto found = find(context);
    const Buffer& buffer = found != buffers_.end() ? *found : open(driver, context);
    write_now(driver, variable, buffer.on_device);
  }

  void close(const Driver& driver, CUcontext context) {
    const std::lock_guard lock(mutex_);
    const auto found = find(context);
    if (found == buffers_.end()) return;
    const Buffer buffer = std::move(*found);
    buffers_.erase(found);
    process_wide<PrintRings>().remove(buffer.ring);
    KILN_CUDA_ENTRY(driver, cuMemHostUnregister, buffer.ring->data());
    KILN_CUDA_ENTRY(driver, cuMemFree, std::bit_cast<CUdeviceptr>(buffer.on_device.counters));
  }

 private:
  struct Buffer {
    CUcontext context;
    std::shared_ptr<PrintRing> ring;
    kiln_PrintRing on_device;
  };

  std::vector<Buffer>::iterator find(CUcontext context) {
    return std::find_if(buffers_.begin(), buffers_.end(),
                        [&](const Buffer& buffer) { return buffer.context == context; });
  }

  const Buffer& open(const Driver& driver, CUcontext context) {
    const auto ring = std::make_shared<PrintRing>(settings::print_bytes());
    KILN_CUDA_ENTRY(driver, cuMemHostRegister, ring->data(), ring->size(),
                    CU_MEMHOSTREGISTER_DEVICEMAP);
    const Undo unregister([&] { KILN_DRIVER_ENTRY(cuMemHostUnregister)(ring->data()); });
    CUdeviceptr address = 0, counters = 0;
    KILN_CUDA_ENTRY(driver, cuMemHostGetDevicePointer, &address, ring->data(), 0);
    KILN_CUDA_ENTRY(driver, cuMemAlloc, &counters, sizeof(kiln_PrintRing::Counters));
    const Undo unallocate([&] { KILN_DRIVER_ENTRY(cuMemFree)(counters); });
    write_now(driver, counters, kiln_PrintRing::Counters{});
    kiln_PrintRing on_device = ring->seen_at(std::bit_cast<void*>(address));
    on_device.counters = std::bit_cast<kiln_PrintRing::Counters*>(counters);
    process_wide<PrintRings>().add(ring);
    return buffers_.emplace_back(Buffer{context, ring, on_device});
  }

  static void write_now(const Driver& driver, CUdeviceptr to, const auto& value) {
    run_on_new_stream(driver, [&](CUstream stream) {
      KILN_CUDA(driver, cuMemcpyAsync, to, std::bit_cast<CUdeviceptr>(&value), sizeof value,
                stream);
    });
  }

  std::mutex mutex_;
  std::vector<Buffer> buffers_;
};

/// Follows the loading of a module into the current context.
inline void connect_prints(const Driver& driver, CUcontext context, CUmodule module,
                           const Binary& binary) {
  constexpr const char* name = "kiln_prints";
  if (binary.image.find(name) == std::string::npos) return;
  CUdeviceptr variable = 0;
  const CUresult status = KILN_DRIVER_ENTRY(cuModuleGetGlobal)(&variable, nullptr, module, name);
  if (status == CUDA_ERROR_NOT_FOUND) return;  // The name was part of something else.
  driver.check(status, "cuModuleGetGlobal");
  process_wide<PrintBuffers>().connect(driver, context, variable);
}

/// Shows what is left, and frees the context's ring. Its kernels have ended.
inline void close_prints(const Driver& driver, CUcontext context) {
  flush_prints();
  const ContextScope scope(driver, context);
  process_wide<PrintBuffers>().close(driver, context);
}

}  // namespace kiln::detail
