// Finds a variable of linked code, on either device.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <bit>

#include <kiln/backend/cuda/cuda_backend.hpp>
#include <kiln/link/loaded_module.hpp>

namespace kiln {

KILN_API LoadedModule::Symbol LoadedModule::find(const std::string& name) const {
  using namespace detail;
  if (const CudaBackend* gpu = CudaBackend::of(*backend_)) {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    KILN_ASK_ON(*gpu, CUDA_ERROR_NOT_FOUND, cuModuleGetGlobal, &address, &bytes,
                static_cast<CUmodule>(module_), name.c_str());
    return {std::bit_cast<void*>(address), bytes};
  }
  void* address = ::dlsym(module_, name.c_str());
  Dl_info library{};
  void* entry = nullptr;
  if (::dladdr1(address, &library, &entry, RTLD_DL_SYMENT) == 0 || entry == nullptr) return {};
  const auto& symbol = *static_cast<const Elf64_Sym*>(entry);
  return ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT ? Symbol{address, symbol.st_size} : Symbol{};
}

}  // namespace kiln
