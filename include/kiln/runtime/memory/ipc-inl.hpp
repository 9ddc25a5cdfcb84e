#pragma once

#include <unistd.h>

#include <bit>

#include <kiln/runtime/memory/allocate.hpp>
#include <kiln/runtime/memory/ipc.hpp>
#include <kiln/runtime/stream/waiting.hpp>

namespace kiln::detail {

KILN_API IpcAddress export_address(const void* data, const Provenance& memory,
                                   SourceLocation where) {
  Backend& backend = owner_of(memory).backend;
  require_gpu(backend.info(), "export_ipc", where);
  const CudaBackend& gpu = *CudaBackend::of(backend);
  wait_to_read(memory, where);
  const CUdeviceptr address = CudaBackend::address(data);
  std::uint64_t is_shareable = 0;
  const CUresult status = KILN_TRY_ON(gpu, cuPointerGetAttribute, &is_shareable,
                                      CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, address);
  if (status != CUDA_SUCCESS || is_shareable == 0) {
    fail<DeviceError>(where, {"CUDA cannot share this memory with another process. Allocate the "
                              "array with empty<T>(Memory::shareable, extents...)"});
  }
  CUdeviceptr start = 0;
  CUipcMemHandle handle{};
  KILN_CALL_ON(gpu, cuMemGetAddressRange, &start, nullptr, address);
  KILN_CALL_ON(gpu, cuIpcGetMemHandle, &handle, start);
  return {std::bit_cast<decltype(IpcAddress::handle)>(handle),
          gpu_uuid(gpu.driver(), gpu.info().ordinal), static_cast<Index>(address - start),
          ::getpid()};
}

/// Maps the allocation into the current device, which is a GPU.
inline CUresult try_to_open(const IpcAddress& address, Buffer& claim) {
  const CudaBackend& gpu = *CudaBackend::of(current_device().backend);
  CUdeviceptr start = 0;
  const CUresult status =
      KILN_TRY_ON(gpu, cuIpcOpenMemHandle, &start, std::bit_cast<CUipcMemHandle>(address.handle),
                  CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  if (status == CUDA_SUCCESS) {
    claim = adopt_memory(
        std::bit_cast<void*>(start), 0, MemorySpace::device,
        [&gpu, start](NativeStream) { KILN_CALL_ON(gpu, cuIpcCloseMemHandle, start); });
  }
  return status;
}

KILN_API Buffer open_address(const IpcAddress& address, SourceLocation where) {
  const Device current = Device::current();
  Device holder = current;
  for (int ordinal = 0; ordinal < Device::gpu_count(); ++ordinal) {
    if (gpu_uuid(devices().driver(), ordinal) == address.gpu) holder = Device::gpu(ordinal);
  }
  if (!holder.is_gpu()) require_gpu(current_device().backend.info(), "open_ipc", where);

  Buffer claim;
  if (current != holder && current.is_gpu() && try_to_open(address, claim) == CUDA_SUCCESS)
    return claim;
  const DeviceScope scope(holder);
  if (const CUresult status = try_to_open(address, claim); status != CUDA_SUCCESS) {
    fail<DeviceError>(where,
                      {"cannot open this IpcHandle: ", devices().driver().describe(status),
                       address.process == ::getpid()
                           ? ". This process exported it, so use the array itself"
                           : ". Its array must still exist, on a GPU that this process can see"});
  }
  return claim;
}

}  // namespace kiln::detail
