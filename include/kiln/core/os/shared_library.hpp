// A library that is loaded at run time. Destroying the object does not unload it.
#pragma once

#include <dlfcn.h>

#include <cstring>
#include <string>

#include <kiln/core/error.hpp>

/// The name that a symbol has after the toolkit's macros have added its version.
#define KILN_SYMBOL_NAME(name) KILN_SYMBOL_TEXT(name)
#define KILN_SYMBOL_TEXT(name) #name

namespace kiln::detail {

class SharedLibrary {
 public:
  SharedLibrary() = default;
  [[gnu::cold]] explicit SharedLibrary(const std::string& path)
      : handle_(::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) failure_ = ::dlerror();
  }

  explicit operator bool() const { return handle_ != nullptr; }
  void* handle() const { return handle_; }
  const std::string& failure() const { return failure_; }

  /// Null if the library has no such symbol.
  void* find(const char* symbol) const { return ::dlsym(handle_, symbol); }

  /// Sets the pointer at `function`, or throws `Exception` with `advice`.
  template <class Exception>
  [[gnu::noinline]] void bind(void* function, const char* symbol, const char* advice) const {
    const void* const address = find(symbol);
    if (address == nullptr) fail<Exception>({symbol, " is missing: ", advice});
    std::memcpy(function, &address, sizeof address);
  }

  /// The file that holds a loaded symbol.
  static std::string path_of(void* symbol) {
    Dl_info info{};
    return ::dladdr(symbol, &info) != 0 ? info.dli_fname : "";
  }

 private:
  void* handle_ = nullptr;
  std::string failure_;
};

}  // namespace kiln::detail
