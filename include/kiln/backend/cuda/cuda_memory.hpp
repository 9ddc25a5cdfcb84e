// The memory of a GPU.
#pragma once

#include <array>
#include <cstring>
#include <mutex>
#include <vector>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cuda/context.hpp>
#include <kiln/core/undo.hpp>

namespace kiln::detail {

class CudaMemory final : public DeviceMemory {
 public:
  /// kiln has its own pool, so that it can keep freed memory without changing the device's. Some
  /// virtual GPUs have no pools.
  [[gnu::cold]] CudaMemory(const PrimaryContext& gpu, int ordinal)
      : gpu_(gpu), driver_(gpu.driver()) {
    if (gpu_attribute(driver_, gpu.device(), CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0)
      return;
    const ContextScope scope = gpu_.enter();
    const auto relaxed = gpu_.relax();
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = ordinal;
    KILN_CUDA(driver_, cuMemPoolCreate, &pool_, &properties);
    const Undo unmake([&] { KILN_DRIVER_ENTRY(cuMemPoolDestroy)(pool_); });
    cuuint64_t keep_all = UINT64_MAX;
    KILN_CUDA(driver_, cuMemPoolSetAttribute, pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
  }

  void close() {
    for (void* memory : mapped_) free_as(Memory::mapped, memory);
    if (pool_ != nullptr) KILN_CALL_ON(gpu_, cuMemPoolDestroy, pool_);
  }

  /// Lets another GPU reach the pool, which peer access between contexts does not. Returns whether
  /// the hardware can do that.
  bool open_to(const PrimaryContext& peer, int ordinal) {
    int is_possible = 0;
    KILN_CALL_ON(peer, cuDeviceCanAccessPeer, &is_possible, peer.device(), gpu_.device());
    if (is_possible == 0 || pool_ == nullptr) return is_possible != 0;
    CUmemAccessDesc access{};
    access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    access.location.id = ordinal;
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    KILN_CALL_ON(gpu_, cuMemPoolSetAccess, pool_, &access, 1);
    return true;
  }

  void* allocate(std::size_t bytes, NativeStream stream) override {
    const ContextScope scope = gpu_.enter();
    const auto relaxed = gpu_.relax();
    if (pool_ == nullptr) return allocate_unpooled(bytes);
    CUdeviceptr memory = 0;
    for (int attempt = 0; attempt < 2; ++attempt) {
      const CUresult status =
          driver_.cuMemAllocFromPoolAsync(&memory, bytes, pool_, handle(stream));
      if (driver_.succeeded(status, "cuMemAllocFromPoolAsync", no_room))
        return std::bit_cast<void*>(memory);
      trim();  // What the pool keeps may be in pieces that are too small, and others may need it.
    }
    return nullptr;
  }

  void free(void* memory, NativeStream stream) noexcept override {
    try {
      const ContextScope scope = gpu_.enter();
      const auto relaxed = gpu_.relax();
      if (pool_ != nullptr)
        return KILN_CUDA(driver_, cuMemFreeAsync, address(memory), handle(stream));
      KILN_CALL_ON(gpu_, cuStreamSynchronize, handle(stream));
      KILN_CALL_ON(gpu_, cuMemFree, address(memory));
    } catch (const Error&) {
      // The driver has shut down or faulted, and the memory has gone with it.
    }
  }

  void trim() override {
    const auto relaxed = gpu_.relax();
    if (pool_ != nullptr) KILN_CUDA(driver_, cuMemPoolTrimTo, pool_, 0);
  }

  std::size_t free_bytes() override {
    const ContextScope scope = gpu_.enter();
    const auto relaxed = gpu_.relax();
    std::size_t available = 0;
    std::size_t total = 0;
    KILN_CUDA(driver_, cuMemGetInfo, &available, &total);
    return available;
  }

  void* allocate_as(Memory kind, std::size_t bytes) override {
    const ContextScope scope = gpu_.enter();
    const auto relaxed = gpu_.relax();
    if (kind == Memory::shareable) return allocate_shareable(bytes);
    if (space_of(kind) == MemorySpace::managed) {
      CUdeviceptr memory = 0;
      const unsigned attach = kind == Memory::managed ? CU_MEM_ATTACH_GLOBAL : CU_MEM_ATTACH_HOST;
      const bool fits = KILN_ASK_ON(gpu_, no_room, cuMemAllocManaged, &memory, bytes, attach);
      return fits ? std::bit_cast<void*>(memory) : nullptr;
    }
    const unsigned flags = CU_MEMHOSTALLOC_PORTABLE |
                           (kind != Memory::pinned ? CU_MEMHOSTALLOC_DEVICEMAP : 0) |
                           (kind == Memory::write_combined ? CU_MEMHOSTALLOC_WRITECOMBINED : 0);
    void* memory = nullptr;
    const CUresult status = driver_.cuMemHostAlloc(&memory, bytes, flags);
    return driver_.succeeded(status, "cuMemHostAlloc", no_room) ? memory : nullptr;
  }

  void free_as(Memory kind, void* memory) override {
    const auto relaxed = gpu_.relax();
    if (space_of(kind) == MemorySpace::pinned) return KILN_CALL_ON(gpu_, cuMemFreeHost, memory);
    KILN_CALL_ON(gpu_, cuMemFree, address(memory));
  }

  void* allocate_mapped(std::size_t bytes) override {
    void* const memory = allocate_as(Memory::mapped, bytes);
    if (memory == nullptr) return nullptr;
    const std::lock_guard lock(mutex_);
    return std::memset(mapped_.emplace_back(memory), 0, bytes);
  }

  void attach(void* memory, NativeStream stream) override {
    const auto relaxed = gpu_.relax();
    KILN_CALL_ON(gpu_, cuStreamAttachMemAsync, handle(stream), address(memory), 0,
                 CU_MEM_ATTACH_GLOBAL);
  }

  [[gnu::cold]] MemorySpace pin(void* memory, std::size_t bytes, SourceLocation where) override {
    const auto relaxed = gpu_.relax();
    const CUresult status = KILN_TRY_ON(gpu_, cuMemHostRegister, memory, bytes,
                                        CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (status != CUDA_SUCCESS) {
      const std::string message =
          concat({"cannot pin ", bytes, " bytes: ", driver_.describe(status)});
      if (status == CUDA_ERROR_OUT_OF_MEMORY) fail<OutOfMemory>(where, {message});
      fail<DeviceError>(where, {message, ". The range must be writable, and not pinned already"});
    }
    CUdeviceptr mapped = 0;
    const bool is_in_place =
        KILN_TRY_ON(gpu_, cuMemHostGetDevicePointer, &mapped, memory, 0) == CUDA_SUCCESS &&
        mapped == address(memory);
    return is_in_place ? MemorySpace::pinned : MemorySpace::pageable;
  }

  void unpin(void* memory) override {
    const auto relaxed = gpu_.relax();
    KILN_CALL_ON(gpu_, cuMemHostUnregister, memory);
  }

  PointerInfo locate(const void* memory) override {
    unsigned type = 0;
    unsigned is_managed = 0;
    PointerInfo info;
    std::array questions{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                         CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                         CU_POINTER_ATTRIBUTE_RANGE_START_ADDR};
    std::array<void*, 4> answers{&type, &is_managed, &info.ordinal, &info.start};
    const ContextScope scope = gpu_.enter();
    KILN_CUDA(driver_, cuPointerGetAttributes, questions.size(), questions.data(), answers.data(),
              address(memory));
    if (type == CU_MEMORYTYPE_DEVICE) info.space = MemorySpace::device;
    if (type == CU_MEMORYTYPE_HOST) info.space = MemorySpace::pinned;
    if (is_managed != 0) info.space = MemorySpace::managed;
    return info;
  }

  void copy(void* to, const void* from, std::size_t bytes, NativeStream stream) override {
    const ContextScope scope = gpu_.enter();
    KILN_CUDA(driver_, cuMemcpyAsync, address(to), address(from), bytes, handle(stream));
  }

  void zero(void* memory, std::size_t bytes, NativeStream stream) override {
    const ContextScope scope = gpu_.enter();
    KILN_CUDA(driver_, cuMemsetD8Async, address(memory), 0, bytes, handle(stream));
  }

 private:
  static constexpr auto address = PrimaryContext::address;
  static constexpr auto handle = PrimaryContext::handle;
  static constexpr CUresult no_room = CUDA_ERROR_OUT_OF_MEMORY;

  void* allocate_unpooled(std::size_t bytes) {
    CUdeviceptr memory = 0;
    const bool fits = KILN_ASK_ON(gpu_, no_room, cuMemAlloc, &memory, bytes);
    return fits ? std::bit_cast<void*>(memory) : nullptr;
  }

  /// Another process maps whole blocks of 2 MiB. So no other array may share those blocks, and
  /// their old contents are cleared.
  [[gnu::cold]] void* allocate_shareable(std::size_t bytes) {
    constexpr std::size_t block = std::size_t{2} << 20;
    const std::size_t whole = round_up(bytes, block);
    void* const memory = allocate_unpooled(whole);
    if (memory == nullptr) return nullptr;
    const Undo unused([&] { free_as(Memory::shareable, memory); });
    run_on_new_stream(driver_, [&](CUstream stream) { zero(memory, whole, stream); });
    return memory;
  }

  const PrimaryContext& gpu_;
  const Driver& driver_;
  CUmemoryPool pool_ = nullptr;
  std::mutex mutex_;
  std::vector<void*> mapped_;
};

}  // namespace kiln::detail
