#pragma once

#include <bit>
#include <optional>

#include <kiln/runtime/foreign_memory.hpp>
#include <kiln/runtime/memory.hpp>

namespace kiln {
namespace detail {

class UserSource final : public AllocationSource {
 public:
  UserSource(Backend& backend, std::shared_ptr<Allocator> allocator)
      : backend_(backend), allocator_(std::move(allocator)) {}

  Allocation* make(std::size_t bytes, NativeStream stream) override {
    const Call call(backend_, stream);
    void* memory = allocator_->allocate(bytes, call.stream);
    return memory != nullptr ? new Made(memory, bytes, allocator_) : nullptr;
  }

 private:
  /// What `Allocator` is promised.
  struct Call {
    Call(Backend& backend, NativeStream native) {
      const CudaBackend* gpu = CudaBackend::of(backend);
      if (gpu == nullptr) return;
      context.emplace(gpu->driver(), gpu->context());
      relaxed.emplace(gpu->driver());
      stream = CudaBackend::handle(native);
    }

    std::optional<ContextScope> context;
    std::optional<RelaxedCapture> relaxed;
    CUstream stream = nullptr;
  };

  struct Made final : Allocation {
    Made(void* memory, std::size_t size, std::shared_ptr<Allocator> maker)
        : Allocation(memory, size), allocator(std::move(maker)) {}

    void give_back(Backend& backend, NativeStream stream) override {
      if (!backend.info().is_gpu) backend.synchronize();  // Another thread may be in a kernel.
      allocator->deallocate(data, bytes, Call(backend, stream).stream);
    }

    std::shared_ptr<Allocator> allocator;
  };

  Backend& backend_;
  std::shared_ptr<Allocator> allocator_;
};

inline Residence::Kind kind_of(Memory memory) {
  if (memory == Memory::device || memory == Memory::shareable) return Residence::Kind::device;
  const bool is_managed = memory == Memory::managed || memory == Memory::managed_host;
  return is_managed ? Residence::Kind::managed : Residence::Kind::pinned;
}

inline Backend& host_backend() { return devices().open(cpu_ordinal).backend; }

/// More than this can never fit.
inline std::size_t most_bytes(const DeviceInfo& device, Residence::Kind kind) {
  if (kind == Residence::Kind::device || !device.is_gpu) return device.total_bytes;
  return host_backend().info().total_bytes +
         (kind == Residence::Kind::managed ? device.total_bytes : 0);
}

/// Null if there is no memory.
inline Allocation* allocate_on_gpu(const CudaBackend& gpu, Memory memory, std::size_t bytes) {
  const RelaxedCapture relaxed(gpu.driver());
  const auto has_room = [&](CUresult status, const char* call) {
    if (status != CUDA_ERROR_OUT_OF_MEMORY) gpu.driver().check(status, call);
    return status == CUDA_SUCCESS;
  };
  if (kind_of(memory) == Residence::Kind::pinned) {
    const unsigned flags = CU_MEMHOSTALLOC_PORTABLE |
                           (memory != Memory::pinned ? CU_MEMHOSTALLOC_DEVICEMAP : 0) |
                           (memory == Memory::write_combined ? CU_MEMHOSTALLOC_WRITECOMBINED : 0);
    void* data = nullptr;
    if (!has_room(KILN_TRY_ON(gpu, cuMemHostAlloc, &data, bytes, flags), "cuMemHostAlloc"))
      return nullptr;
    return new WaitingAllocation(data, bytes,
                                 [&gpu, data] { KILN_CALL_ON(gpu, cuMemFreeHost, data); });
  }
  CUdeviceptr data = 0;
  const unsigned attach = memory == Memory::managed ? CU_MEM_ATTACH_GLOBAL : CU_MEM_ATTACH_HOST;
  if (memory == Memory::shareable
          ? !has_room(KILN_TRY_ON(gpu, cuMemAlloc, &data, bytes), "cuMemAlloc")
          : !has_room(KILN_TRY_ON(gpu, cuMemAllocManaged, &data, bytes, attach),
                      "cuMemAllocManaged")) {
    KILN_CALL_ON(gpu, cuMemPoolTrimTo, gpu.pool(), 0);  // It may make room for the next attempt.
    return nullptr;
  }
  return new WaitingAllocation(std::bit_cast<void*>(data), bytes,
                               [&gpu, data] { KILN_CALL_ON(gpu, cuMemFree, data); });
}

KILN_API Buffer allocate_as(Memory memory, std::size_t bytes, SourceLocation where) {
  if (memory == Memory::device || bytes == 0) return {bytes, where};
  StreamState& stream = current_stream();
  Backend& backend = stream.device.backend;
  const CudaBackend* gpu = CudaBackend::of(backend);
  const Residence::Kind kind = kind_of(memory);
  Allocation* block = make_block(stream, [&](NativeStream native) -> Allocation* {
    if (bytes > most_bytes(backend.info(), kind)) return nullptr;
    if (gpu != nullptr) return allocate_on_gpu(*gpu, memory, bytes);
    void* data = backend.allocate(bytes, native);
    return data != nullptr ? new Allocation(data, bytes) : nullptr;
  });
  if (block != nullptr) return {block, kind};
  if (kind != Residence::Kind::pinned) refuse_allocation(backend, bytes, where);
  fail<OutOfMemory>(where,
                    {"cannot allocate ", bytes, " bytes of pinned memory: the host has ",
                     host_backend().free_bytes(), " free, of ", host_backend().info().total_bytes});
}

KILN_API Buffer pin_bytes(const void* memory, std::size_t bytes, SourceLocation where) {
  if (bytes == 0) return {};
  void* const data = const_cast<void*>(memory);
  const CudaBackend* gpu = CudaBackend::of(current_device().backend);
  if (gpu == nullptr) return hold(data, bytes, Residence::Kind::pinned, [] {});

  const RelaxedCapture relaxed(gpu->driver());
  const CUresult status = KILN_TRY_ON(*gpu, cuMemHostRegister, data, bytes,
                                      CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  if (status != CUDA_SUCCESS) {
    const std::string message =
        concat({"cannot pin ", bytes, " bytes: ", gpu->driver().describe(status)});
    if (status == CUDA_ERROR_OUT_OF_MEMORY) fail<OutOfMemory>(where, {message});
    fail<DeviceError>(where, {message, ". The range must be writable, and not pinned already"});
  }
  CUdeviceptr mapped = 0;
  const bool is_in_place =
      KILN_TRY_ON(*gpu, cuMemHostGetDevicePointer, &mapped, data, 0) == CUDA_SUCCESS &&
      mapped == CudaBackend::address(data);
  // Where the device has another address for it, copies are still fast, but kernels cannot use it.
  return hold(data, bytes, is_in_place ? Residence::Kind::pinned : Residence::Kind::pageable,
              [gpu, data] { KILN_CALL_ON(*gpu, cuMemHostUnregister, data); });
}

KILN_API Buffer hold_until_idle(void (*release)(void*), void* argument) {
  return hold(nullptr, 0, Residence::Kind::unknown, [=] { release(argument); });
}

KILN_API Device device_of(const Residence& memory) {
  return memory.home != nullptr
             ? StreamAccess::refer_to(memory.home->device.default_stream).device()
             : Device::current();
}

KILN_API void check_host_can_use(const Residence& memory, LayoutRef layout, SourceLocation where) {
  if (memory.kind == Residence::Kind::device) {
    fail<DeviceError>(where,
                      {"the host cannot use device memory in place. Copy it with to_host, or "
                       "allocate it as Memory::mapped or Memory::managed"});
  }
  require_row_major(layout, "host_span", where);
}

}  // namespace detail

KILN_API void Device::set_allocator(std::shared_ptr<Allocator> allocator) const {
  std::shared_ptr<detail::AllocationSource> source;
  if (allocator)
    source = std::make_shared<detail::UserSource>(state_->backend, std::move(allocator));
  const std::lock_guard lock(state_->memory_mutex);
  state_->source.swap(source);
}

KILN_API DeferFrees::DeferFrees() : device_(detail::current_device()) { ++device_.deferrals; }

KILN_API DeferFrees::~DeferFrees() {
  --device_.deferrals;
  if (device_.has_overdue) detail::release_quietly([&] { detail::free_retired(device_, nullptr); });
}

}  // namespace kiln
