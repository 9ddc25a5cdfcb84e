// `LoadedModule`: how the callbacks of linked code reach its global variables.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <bit>
#include <string>

#include <kiln/backend/cuda/cuda_backend.hpp>
#include <kiln/runtime/memory/view.hpp>

namespace kiln {

/// One kernel and the code that is linked to it, on one device. `on_load` and `on_unload` get it.
class LoadedModule {
  using Where = detail::SourceLocation;

 public:
  LoadedModule(const detail::LoadedKernel& kernel, detail::Backend& backend)
      : module_(kernel.module), gpu_(detail::CudaBackend::of(backend)) {}

  /// The `CUmodule`, or on the CPU device what `dlopen` returned.
  void* native() const { return module_; }

  /// A `__device__` or `__constant__` variable, by its symbol. A scalar has one element.
  template <class T>
  View<T> global(const std::string& name, Where where = Where::current()) const {
    const auto [address, bytes] = gpu_ != nullptr ? find_on_gpu(name) : find_on_cpu(name);
    if (address == nullptr) {
      detail::fail<Error>(
          where,
          {"the linked code has no variable \"", name,
           "\". Declare it __device__ or __constant__, outside any namespace and not static"});
    }
    if (bytes % sizeof(T) != 0) {
      detail::fail<ShapeError>(where,
                               {"the variable \"", name, "\" has ", bytes,
                                " bytes, which is not a whole number of elements of ", sizeof(T)});
    }
    return view_of(static_cast<T*>(address), {bytes / sizeof(T)});
  }

 private:
  struct Symbol {
    void* address = nullptr;
    std::size_t bytes = 0;
  };

  Symbol find_on_gpu(const std::string& name) const {
    using namespace detail;
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    KILN_ASK_ON(*gpu_, CUDA_ERROR_NOT_FOUND, cuModuleGetGlobal, &address, &bytes,
                static_cast<CUmodule>(module_), name.c_str());
    return {std::bit_cast<void*>(address), bytes};
  }

  Symbol find_on_cpu(const std::string& name) const {
    void* address = ::dlsym(module_, name.c_str());
    Dl_info library{};
    void* entry = nullptr;
    if (::dladdr1(address, &library, &entry, RTLD_DL_SYMENT) == 0 || entry == nullptr) return {};
    const auto& symbol = *static_cast<const Elf64_Sym*>(entry);
    return ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT ? Symbol{address, symbol.st_size} : Symbol{};
  }

  void* module_;
  const detail::CudaBackend* gpu_;
};

}  // namespace kiln
