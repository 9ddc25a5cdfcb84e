#pragma once

#include <unistd.h>

#include <bit>

#include <kiln/runtime/foreign_memory.hpp>
#include <kiln/runtime/ipc.hpp>
#include <kiln/runtime/waiting.hpp>

namespace kiln::detail {

KILN_API IpcAddress export_address(const void* data, const Residence& memory,
                                   SourceLocation where) {
  DeviceState& device = memory.home != nullptr ? memory.home->device : current_device();
  const CudaBackend& gpu = require_gpu(device, "export_ipc", where);
  wait_for_all(where);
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
  return {std::bit_cast<decltype(IpcAddress::handle)>(handle), static_cast<Index>(address - start),
          ::getpid()};
}

KILN_API Buffer open_address(const IpcAddress& address, SourceLocation where) {
  const CudaBackend& gpu = require_gpu(current_device(), "open_ipc", where);
  CUdeviceptr start = 0;
  const CUresult status =
      KILN_TRY_ON(gpu, cuIpcOpenMemHandle, &start, std::bit_cast<CUipcMemHandle>(address.handle),
                  CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  if (status != CUDA_SUCCESS) {
    fail<DeviceError>(where,
                      {"cannot open this IpcHandle: ", gpu.driver().describe(status),
                       address.process == ::getpid()
                           ? ". This process exported it, so use the array itself"
                           : ". Its array must still exist, on this GPU or on a peer of it"});
  }
  return hold(std::bit_cast<void*>(start), 0, Residence::Kind::device,
              [&gpu, start] { KILN_CALL_ON(gpu, cuIpcCloseMemHandle, start); });
}

}  // namespace kiln::detail
