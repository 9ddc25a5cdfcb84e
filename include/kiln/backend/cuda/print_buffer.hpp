// The ring that one GPU's kernels print to. It is made when the first such kernel is loaded.
#pragma once

#include <bit>
#include <mutex>
#include <utility>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cuda/context.hpp>
#include <kiln/core/abi/print_ring.hpp>
#include <kiln/core/undo.hpp>

namespace kiln::detail {

class PrintBuffer {
 public:
  explicit PrintBuffer(const PrimaryContext& gpu) : gpu_(gpu), driver_(gpu.driver()) {}

  /// Sets the module's `kiln_prints`, if it has one. The context is current.
  [[gnu::cold]] void connect(CUmodule module, const Binary& binary) {
    constexpr const char* name = "kiln_prints";
    if (binary.image.find(name) == std::string::npos) return;
    CUdeviceptr variable = 0;
    const CUresult status = KILN_DRIVER_ENTRY(cuModuleGetGlobal)(&variable, nullptr, module, name);
    // The name may have been part of something else.
    if (!driver_.succeeded(status, "cuModuleGetGlobal", CUDA_ERROR_NOT_FOUND)) return;
    const std::lock_guard lock(mutex_);
    if (ring_ == nullptr) open();
    write_now(variable, on_device_);
  }

  /// Shows what is left, and frees the ring. The kernels have ended.
  [[gnu::cold]] void close() {
    flush_prints();
    if (ring_ == nullptr) return;
    const Finally remove(
        [&] { process_wide<PrintRings>().remove(*std::exchange(ring_, nullptr)); });
    KILN_CALL_ON(gpu_, cuMemHostUnregister, ring_->data());
    KILN_CALL_ON(gpu_, cuMemFree, PrimaryContext::address(on_device_.counters));
  }

 private:
  [[gnu::cold]] void open() {
    PrintRing& ring = process_wide<PrintRings>().add(settings::print_bytes());
    const Undo remove([&] { process_wide<PrintRings>().remove(ring); });
    KILN_CUDA_ENTRY(driver_, cuMemHostRegister, ring.data(), ring.size(),
                    CU_MEMHOSTREGISTER_DEVICEMAP);
    const Undo unregister([&] { KILN_DRIVER_ENTRY(cuMemHostUnregister)(ring.data()); });
    CUdeviceptr address = 0, counters = 0;
    KILN_CUDA_ENTRY(driver_, cuMemHostGetDevicePointer, &address, ring.data(), 0);
    KILN_CUDA_ENTRY(driver_, cuMemAlloc, &counters, sizeof(kiln_PrintRing::Counters));
    const Undo unallocate([&] { KILN_DRIVER_ENTRY(cuMemFree)(counters); });
    write_now(counters, kiln_PrintRing::Counters{});
    on_device_ = ring.seen_at(std::bit_cast<void*>(address));
    on_device_.counters = std::bit_cast<kiln_PrintRing::Counters*>(counters);
    ring_ = &ring;
  }

  template <class T>
  void write_now(CUdeviceptr to, const T& value) const {
    run_on_new_stream(driver_, [&](CUstream stream) {
      KILN_CUDA(driver_, cuMemcpyAsync, to, PrimaryContext::address(&value), sizeof value, stream);
    });
  }

  const PrimaryContext& gpu_;
  const Driver& driver_;
  std::mutex mutex_;
  PrintRing* ring_ = nullptr;
  kiln_PrintRing on_device_{};
};

}  // namespace kiln::detail
