// The CUDA Toolkit's headers: from the include path, or from where the toolkit installs itself.
// Without them, or given KILN_NO_CUDA, there is no GPU and the CPU device runs everything.
#pragma once

#include <cstdint>

#include <kiln/core/error.hpp>

#if defined(KILN_NO_CUDA)
#define KILN_HAS_TOOLKIT 0
#elif __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#define KILN_HAS_TOOLKIT 1
#include <cuda.h>
#include <nvrtc.h>
#elif __has_include("/usr/local/cuda/include/nvrtc.h")
#define KILN_HAS_TOOLKIT 1
#include "/usr/local/cuda/include/cuda.h"
#include "/usr/local/cuda/include/nvrtc.h"
#else
#define KILN_HAS_TOOLKIT 0
#endif

namespace kiln::detail {

inline constexpr bool has_toolkit = KILN_HAS_TOOLKIT;
inline constexpr const char* no_toolkit = "this program was built without the CUDA Toolkit";

[[noreturn]] inline void refuse_without_toolkit() {
  fail<CompileError>({"cannot compile for a GPU: ", no_toolkit,
                      ". Install it and build again. If it is not in /usr/local/cuda, put its "
                      "headers on the include path, or give CMake -DCUDAToolkit_ROOT"});
}

}  // namespace kiln::detail

#if KILN_HAS_TOOLKIT

/// The type of a pointer to one of the toolkit's functions.
#define KILN_POINTER_TO(function) decltype(&::function)

namespace kiln::detail {
inline constexpr int toolkit_major = CUDA_VERSION / 1000;
}  // namespace kiln::detail

#else

// Stand-ins for the names that kiln's GPU code uses. No GPU is ever opened, so that code compiles
// but does not run, and their values do not matter. The CPU device uses only the two streams.
#define KILN_POINTER_TO(function) ::kiln::detail::AbsentFunction

struct CUstream_st;

namespace kiln::detail {

inline constexpr int toolkit_major = 0;

struct AbsentFunction {
  template <class... Arguments>
  int operator()(const Arguments&... /*arguments*/) const {
    fail<DeviceError>({"cannot use a GPU: part of ", no_toolkit,
                       ". Build all of its files with the toolkit's headers"});
  }

  void* address;
};

using CUstream = CUstream_st*;
using CUcontext = void*;
using CUevent = void*;
using CUfunction = void*;
using CUgraph = void*;
using CUgraphExec = void*;
using CUgraphNode = void*;
using CUmemoryPool = void*;
using CUmodule = void*;
using CUuserObject = void*;
using nvJitLinkHandle = void*;
using nvrtcProgram = void*;

using CUdevice = int;
using CUdevice_attribute = int;
using CUfunction_attribute = int;
using CUresult = int;
using CUstreamCaptureMode = int;
using CUstreamCaptureStatus = int;
using nvJitLinkInputType = int;
using nvJitLinkResult = int;
using nvrtcResult = int;
using CUdeviceptr = std::uintptr_t;
using cuuint64_t = std::uint64_t;

struct CUuuid {
  char bytes[16];
};
struct CUipcMemHandle {
  char reserved[64];
};
struct CUmemLocation {
  int type, id;
};
struct CUmemAccessDesc {
  CUmemLocation location;
  int flags;
};
struct CUmemPoolProps {
  int allocType;
  CUmemLocation location;
};
struct CUlaunchAttribute {
  int id;
  struct {
    int programmaticStreamSerializationAllowed;
  } value;
};
struct CUlaunchConfig {
  unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
  CUstream hStream;
  CUlaunchAttribute* attrs;
  unsigned numAttrs;
};

// clang-format off
inline constexpr int
    CUDA_ERROR_DEINITIALIZED{}, CUDA_ERROR_ILLEGAL_ADDRESS{}, CUDA_ERROR_ILLEGAL_INSTRUCTION{},
    CUDA_ERROR_INVALID_IMAGE{}, CUDA_ERROR_INVALID_VALUE{}, CUDA_ERROR_NO_BINARY_FOR_GPU{},
    CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED{}, CU_LIMIT_STACK_SIZE{},
    CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED{}, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR{},
    CUDA_ERROR_LAUNCH_FAILED{}, CUDA_ERROR_MISALIGNED_ADDRESS{}, CUDA_ERROR_NOT_FOUND{},
    CUDA_ERROR_NOT_READY{}, CUDA_ERROR_NO_DEVICE{}, CUDA_ERROR_OUT_OF_MEMORY{},
    CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED{}, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT{},
    CUDA_ERROR_STUB_LIBRARY{}, CUDA_SUCCESS{}, CU_DEVICE_ATTRIBUTE_CLOCK_RATE{},
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR{}, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR{},
    CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH{}, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE{},
    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X{}, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y{},
    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z{}, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X{},
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y{}, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z{},
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN{},
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK{},
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR{}, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE{},
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT{}, CU_EVENT_DEFAULT{}, CU_EVENT_DISABLE_TIMING{},
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES{}, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK{},
    CU_FUNC_ATTRIBUTE_NUM_REGS{}, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT{},
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES{}, CU_GRAPH_USER_OBJECT_MOVE{},
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION{},
    CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS{}, CU_MEMHOSTALLOC_DEVICEMAP{}, CU_MEMHOSTALLOC_PORTABLE{},
    CU_MEMHOSTALLOC_WRITECOMBINED{}, CU_MEMHOSTREGISTER_DEVICEMAP{}, CU_MEMHOSTREGISTER_PORTABLE{},
    CU_MEMORYTYPE_DEVICE{}, CU_MEMORYTYPE_HOST{}, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD{},
    CU_MEM_ACCESS_FLAGS_PROT_READWRITE{}, CU_MEM_ALLOCATION_TYPE_PINNED{}, CU_MEM_ATTACH_GLOBAL{},
    CU_MEM_ATTACH_HOST{}, CU_MEM_LOCATION_TYPE_DEVICE{}, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL{},
    CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE{}, CU_POINTER_ATTRIBUTE_IS_MANAGED{},
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE{}, CU_STREAM_CAPTURE_MODE_RELAXED{},
    CU_STREAM_CAPTURE_STATUS_ACTIVE{}, CU_STREAM_CAPTURE_STATUS_NONE{}, CU_STREAM_NON_BLOCKING{},
    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC{}, NVJITLINK_INPUT_CUBIN{}, NVJITLINK_INPUT_FATBIN{},
    NVJITLINK_INPUT_LIBRARY{}, NVJITLINK_INPUT_LTOIR{}, NVJITLINK_INPUT_NONE{},
    NVJITLINK_INPUT_OBJECT{}, NVJITLINK_INPUT_PTX{}, NVJITLINK_SUCCESS{}, NVRTC_SUCCESS{};
// clang-format on

}  // namespace kiln::detail

#endif
