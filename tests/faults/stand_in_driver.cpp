// A libcuda.so.1 with one GPU, for one thread. Its memory is the host's, its copies happen at once,
// and its kernels and graphs do nothing.
#include <cstdlib>
#include <cstring>

#include "stand_in_driver.hpp"

StandIn stand_in;

namespace {

CUcontext const primary = reinterpret_cast<CUcontext>(0x100);
CUcontext current = nullptr;
CUstream captured = nullptr;
CUgraph recording = nullptr;
cuuint64_t captures = 0;

bool is_failing(const char* call, bool makes) {
  if ((stand_in.only_makers && !makes) ||
      (!stand_in.only_call.empty() && stand_in.only_call != call))
    return false;
  const long number = stand_in.calls++;
  if (number < stand_in.first_failure || number >= stand_in.end_of_failures) return false;
  if (stand_in.failed_call.empty()) stand_in.failed_call = call;
  return true;
}

/// Returns from the calling function if it is that call's turn to fail.
#define MAY_FAIL(makes) \
  if (is_failing(__func__, makes)) return stand_in.failure

constexpr bool making = true, plain = false;

CUresult misuse(const std::string& what) {
  stand_in.misuses += what + "\n";
  return CUDA_ERROR_INVALID_HANDLE;
}

std::size_t free_bytes() {
  std::size_t bytes = stand_in.capacity;
  for (const auto& [address, object] : stand_in.objects)
    bytes -= object.kind == "memory" ? object.bytes : 0;
  return bytes;
}

template <class Handle>
CUresult make(Handle* handle, const char* kind, std::size_t bytes = 1) {
  if (current != primary) return misuse(std::string("no context to make a ") + kind);
  if (std::string_view(kind) == "memory" && bytes > free_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
  void* object = std::malloc(bytes);
  stand_in.objects[object] = {kind, bytes};
  *handle = reinterpret_cast<Handle>(object);
  return CUDA_SUCCESS;
}

template <class Handle>
CUresult use(Handle handle, const char* kind) {
  if (current != primary) return misuse(std::string("no context to use a ") + kind);
  const auto found = stand_in.objects.find(reinterpret_cast<void*>(handle));
  const bool is_live = found != stand_in.objects.end() && found->second.kind == kind;
  return is_live ? CUDA_SUCCESS : misuse(std::string("a dead ") + kind);
}

CUresult use(CUstream stream) {
  if (stream == nullptr) return misuse("a null stream, which a build flag may make the thread's");
  return stream == CU_STREAM_LEGACY ? CUDA_SUCCESS : use(stream, "stream");
}

template <class Handle>
CUresult destroy(Handle handle, const char* kind) {
  if (const CUresult status = use(handle, kind)) return status;
  stand_in.objects.erase(reinterpret_cast<void*>(handle));
  std::free(reinterpret_cast<void*>(handle));
  return CUDA_SUCCESS;
}

template <class T, class Value>
CUresult give(T* result, Value value) {
  *result = static_cast<T>(value);
  return CUDA_SUCCESS;
}

CUstreamCaptureStatus capture_status(CUstream stream) {
  return stream != nullptr && stream == captured ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                 : CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace

extern "C" {

CUresult cuGetErrorName(CUresult error, const char** name) {
  return give(name, error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR");
}
CUresult cuGetErrorString(CUresult, const char** text) { return give(text, "as planned"); }
CUresult cuInit(unsigned) {
  MAY_FAIL(plain);
  return CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int* version) {
  MAY_FAIL(plain);
  return give(version, stand_in.version);
}

CUresult cuDeviceGetCount(int* count) {
  MAY_FAIL(plain);
  return give(count, 1);
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  MAY_FAIL(plain);
  return give(device, ordinal);
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  MAY_FAIL(plain);
  return give(bytes, stand_in.capacity);
}
CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  MAY_FAIL(plain);
  std::strncpy(name, "Stand-in", static_cast<size_t>(length));
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  MAY_FAIL(plain);
  if (which == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) return give(value, stand_in.has_pools);
  if (which == CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED)
    return give(value, stand_in.has_host_atomics);
  if (which == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) return give(value, 99 * 1024);
  return give(value, which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? stand_in.sm / 10
                     : which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? stand_in.sm % 10
                                                                             : 1024);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  MAY_FAIL(making);
  return give(context, primary);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  MAY_FAIL(plain);
  return CUDA_SUCCESS;
}
CUresult cuCtxGetCurrent(CUcontext* context) {
  MAY_FAIL(plain);
  return give(context, current);
}
CUresult cuCtxSetCurrent(CUcontext context) {
  MAY_FAIL(plain);
  return give(&current, context);
}
CUresult cuCtxGetDevice(CUdevice* device) {
  MAY_FAIL(plain);
  return give(device, 0);
}
CUresult cuCtxSynchronize() {
  MAY_FAIL(plain);
  return CUDA_SUCCESS;
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) {
  MAY_FAIL(plain);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t* value, CUlimit) {
  MAY_FAIL(plain);
  return give(value, stand_in.stack_limit);
}
CUresult cuCtxSetLimit(CUlimit, size_t value) {
  MAY_FAIL(making);
  return give(&stand_in.stack_limit, value);
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t*, CUmodule module, const char*) {
  MAY_FAIL(plain);
  *address = reinterpret_cast<CUdeviceptr>(stand_in.variables);
  return use(module, "module");
}
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  MAY_FAIL(making);
  stand_in.image_start.assign(static_cast<const char*>(image), 400);
  return make(module, "module");
}
CUresult cuModuleUnload(CUmodule module) {
  MAY_FAIL(plain);
  return destroy(module, "module");
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char*) {
  MAY_FAIL(making);
  *function = reinterpret_cast<CUfunction>(module);
  return use(module, "module");
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction) {
  MAY_FAIL(plain);
  return give(value, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute, int) {
  MAY_FAIL(plain);
  return use(function, "module");
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int threads, size_t) {
  MAY_FAIL(plain);
  return give(blocks, 1024 / threads);
}
CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned, unsigned, unsigned, unsigned,
                                   unsigned, unsigned, unsigned, CUstream stream, void**) {
  MAY_FAIL(making);
  ++stand_in.launches;
  return use(stream) != CUDA_SUCCESS ? CUDA_ERROR_INVALID_HANDLE : use(function, "module");
}
CUresult cuLaunchKernel(CUfunction function, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, unsigned, CUstream stream, void**, void**) {
  MAY_FAIL(making);
  ++stand_in.launches;
  return use(stream) != CUDA_SUCCESS ? CUDA_ERROR_INVALID_HANDLE : use(function, "module");
}
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  MAY_FAIL(making);
  function(argument);
  return use(stream);
}

#ifndef STAND_IN_LACKS_POOLS
CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps*) {
  MAY_FAIL(making);
  return stand_in.has_pools ? make(pool, "pool") : CUDA_ERROR_NOT_SUPPORTED;
}
#endif
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  MAY_FAIL(plain);
  return destroy(pool, "pool");
}
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute, void*) {
  MAY_FAIL(plain);
  return use(pool, "pool");
}
CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t) {
  MAY_FAIL(plain);
  return use(pool, "pool");
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* memory, size_t bytes, CUmemoryPool, CUstream) {
  MAY_FAIL(making);
  return make(memory, "memory", bytes);
}
CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream) {
  MAY_FAIL(plain);
  return destroy(memory, "memory");
}
CUresult cuMemAllocManaged(CUdeviceptr* memory, size_t bytes, unsigned) {
  MAY_FAIL(making);
  return make(memory, "managed", bytes);
}
CUresult cuMemAlloc(CUdeviceptr* memory, size_t bytes) {
  MAY_FAIL(making);
  return make(memory, "unpooled", bytes);
}
CUresult cuStreamAttachMemAsync(CUstream, CUdeviceptr memory, size_t, unsigned) {
  MAY_FAIL(plain);
  ++stand_in.attachments;
  return use(memory, "managed");
}
CUresult cuMemHostRegister(void* memory, size_t bytes, unsigned) {
  MAY_FAIL(making);
  stand_in.objects[memory] = {"registered", bytes};
  return CUDA_SUCCESS;
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned) {
  MAY_FAIL(plain);
  return give(address, reinterpret_cast<CUdeviceptr>(memory));
}
CUresult cuMemHostUnregister(void* memory) {
  MAY_FAIL(plain);
  return stand_in.objects.erase(memory) == 1 ? CUDA_SUCCESS
                                             : misuse("memory that is not registered");
}
CUresult cuMemFree(CUdeviceptr memory) {
  MAY_FAIL(plain);
  const auto found = stand_in.objects.find(reinterpret_cast<void*>(memory));
  const bool is_managed = found != stand_in.objects.end() && found->second.kind == "managed";
  return destroy(memory, is_managed ? "managed" : "unpooled");
}
CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  MAY_FAIL(making);
  return make(memory, "pinned", bytes);
}
CUresult cuMemFreeHost(void* memory) {
  MAY_FAIL(plain);
  return destroy(memory, "pinned");
}
CUresult cuMemGetInfo(size_t* available, size_t* total) {
  MAY_FAIL(plain);
  *total = stand_in.capacity;
  return give(available, free_bytes());
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  MAY_FAIL(plain);
  std::memmove(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
  return use(stream);
}
CUresult cuMemsetD8Async(CUdeviceptr memory, unsigned char value, size_t bytes, CUstream stream) {
  MAY_FAIL(plain);
  std::memset(reinterpret_cast<void*>(memory), value, bytes);
  return use(stream);
}
// It knows the start of pinned memory. Else it leaves the answers at 0, which means pageable
// memory.
CUresult cuPointerGetAttributes(unsigned, CUpointer_attribute* questions, void** answers,
                                CUdeviceptr memory) {
  MAY_FAIL(plain);
  const auto found = stand_in.objects.find(reinterpret_cast<void*>(memory));
  if (found != stand_in.objects.end() && found->second.kind == "pinned" &&
      questions[0] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
    return give(static_cast<unsigned*>(answers[0]), CU_MEMORYTYPE_HOST);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned, int) {
  MAY_FAIL(making);
  return make(stream, "stream");
}
CUresult cuStreamDestroy(CUstream stream) {
  MAY_FAIL(plain);
  if (stream == captured) captured = nullptr;
  return destroy(stream, "stream");
}
CUresult cuStreamSynchronize(CUstream stream) {
  MAY_FAIL(plain);
  return use(stream);
}
CUresult cuStreamQuery(CUstream stream) {
  MAY_FAIL(plain);
  return use(stream);
}
CUresult cuStreamWaitEvent(CUstream, CUevent event, unsigned) {
  MAY_FAIL(plain);
  return use(event, "event");
}
CUresult cuEventCreate(CUevent* event, unsigned) {
  MAY_FAIL(making);
  return make(event, "event");
}
CUresult cuEventDestroy(CUevent event) {
  MAY_FAIL(plain);
  return destroy(event, "event");
}
CUresult cuEventRecord(CUevent, CUstream stream) {
  MAY_FAIL(plain);
  return use(stream);
}
CUresult cuEventQuery(CUevent event) {
  MAY_FAIL(plain);
  return use(event, "event");
}
CUresult cuEventSynchronize(CUevent event) {
  MAY_FAIL(plain);
  return use(event, "event");
}
CUresult cuEventElapsedTime(float* milliseconds, CUevent, CUevent) {
  MAY_FAIL(plain);
  return give(milliseconds, 1);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  MAY_FAIL(making);
  captured = stream;
  ++captures;
  return make(&recording, "graph");
}
CUresult cuStreamEndCapture(CUstream, CUgraph* graph) {
  captured = nullptr;  // It ends even if this fails.
  MAY_FAIL(plain);
  return give(graph, recording);
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  MAY_FAIL(plain);
  return give(status, capture_status(stream));
}
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode**, size_t*) {
  MAY_FAIL(plain);
  *id = captures;
  *graph = recording;
  return give(status, capture_status(stream));
}
CUresult cuGraphDestroy(CUgraph graph) {
  MAY_FAIL(plain);
  return destroy(graph, "graph");
}
CUresult cuGraphInstantiate(CUgraphExec* runnable, CUgraph, unsigned long long) {
  MAY_FAIL(making);
  return make(runnable, "runnable graph");
}
CUresult cuGraphLaunch(CUgraphExec runnable, CUstream) {
  MAY_FAIL(plain);
  return use(runnable, "runnable graph");
}
CUresult cuGraphExecDestroy(CUgraphExec runnable) {
  MAY_FAIL(plain);
  return destroy(runnable, "runnable graph");
}

}  // extern "C"
