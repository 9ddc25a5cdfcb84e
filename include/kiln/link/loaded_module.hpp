// `LoadedModule`: how the callbacks of linked code reach its global variables.
#pragma once

#include <string>

#include <kiln/backend/backend.hpp>
#include <kiln/runtime/memory/view.hpp>

namespace kiln {

/// One kernel and the code that is linked to it, on one device. `on_load` and `on_unload` get it.
class LoadedModule {
  using Where = detail::SourceLocation;

 public:
  LoadedModule(const detail::LoadedKernel& kernel, detail::Backend& backend)
      : module_(kernel.module), backend_(&backend) {}

  /// The `CUmodule`, or on the CPU device what `dlopen` returned.
  void* native() const { return module_; }

  /// A `__device__` or `__constant__` variable, by its symbol. A scalar has one element.
  template <class T>
  View<T> global(const std::string& name, Where where = Where::current()) const {
    const auto [address, bytes] = find(name);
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

  KILN_API Symbol find(const std::string& name) const;

  void* module_;
  detail::Backend* backend_;
};

}  // namespace kiln
