// Pieces of device code to one cubin, by nvJitLink. Like NVRTC, it needs no GPU.
#pragma once

#include <bit>
#include <string>
#include <vector>

#include <kiln/backend/cuda/nvrtc.hpp>

#if KILN_HAS_TOOLKIT && __has_include(<nvJitLink.h>)
#include <nvJitLink.h>
#elif KILN_HAS_TOOLKIT && __has_include("/usr/local/cuda/include/nvJitLink.h")
#include "/usr/local/cuda/include/nvJitLink.h"
#elif KILN_HAS_TOOLKIT
#error "kiln: <kiln/link.hpp> needs nvJitLink.h. Install the toolkit's libnvjitlink-dev package"
#endif

// clang-format off
#define KILN_NVJITLINK_FUNCTIONS(X) \
  X(nvJitLinkCreate) X(nvJitLinkDestroy) X(nvJitLinkAddData) X(nvJitLinkComplete) \
  X(nvJitLinkGetLinkedCubinSize) X(nvJitLinkGetLinkedCubin) \
  X(nvJitLinkGetLinkedPtxSize) X(nvJitLinkGetLinkedPtx) \
  X(nvJitLinkGetErrorLogSize) X(nvJitLinkGetErrorLog) \
  X(nvJitLinkGetInfoLogSize) X(nvJitLinkGetInfoLog)
// clang-format on

namespace kiln::detail {

struct NvJitLink {
  NvJitLink() {
    const SharedLibrary library = open_toolkit_library("libnvJitLink", "nvJitLink", "libnvjitlink");
#define KILN_BIND(name)                                                                    \
  library.bind<CompileError>(&name, concat({"__" #name "_", toolkit_major, "_0"}).c_str(), \
                             "install the nvJitLink of your CUDA Toolkit");
    KILN_NVJITLINK_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
    identity = file_identity(SharedLibrary::path_of(std::bit_cast<void*>(nvJitLinkCreate)));
    // Before 12.3 it cannot report its version. Those all have the ptxas faults of 12.0.
    if (void* version = library.find("nvJitLinkVersion"))
      std::bit_cast<int (*)(int*, int*)>(version)(&major, &minor);
  }

#define KILN_DECLARE(name) KILN_POINTER_TO(name) name {};
  KILN_NVJITLINK_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
  std::string identity;
  int major = 12, minor = 0;  ///< It has a ptxas of its own, whose version need not be NVRTC's.
};

/// One run of the linker.
class DeviceLink {
 public:
  explicit DeviceLink(const std::vector<std::string>& flags) : DeviceLink() {
    check(api_.nvJitLinkCreate(&handle_, static_cast<std::uint32_t>(flags.size()),
                               c_strings(flags).data()),
          {"refused its options"});
  }
  ~DeviceLink() {
    if (handle_ != nullptr) api_.nvJitLinkDestroy(&handle_);
  }

  /// `name` is for messages.
  void add(nvJitLinkInputType type, const std::string& bytes, const std::string& name) {
    const std::size_t size = bytes.size() + (type == NVJITLINK_INPUT_PTX ? 1 : 0);
    check(api_.nvJitLinkAddData(handle_, type, bytes.c_str(), size, name.c_str()),
          {"refused ", name});
  }

  void complete(std::string_view advice) {
    check(api_.nvJitLinkComplete(handle_), {"cannot link it. ", advice});
  }

  std::string cubin() const {
    return fetch(api_.nvJitLinkGetLinkedCubinSize, api_.nvJitLinkGetLinkedCubin);
  }
  std::string ptx() const {
    return text(api_.nvJitLinkGetLinkedPtxSize, api_.nvJitLinkGetLinkedPtx);
  }
  std::string report() const {
    return text(api_.nvJitLinkGetInfoLogSize, api_.nvJitLinkGetInfoLog);
  }

 private:
  using GetSize = KILN_POINTER_TO(nvJitLinkGetInfoLogSize);

  DeviceLink() = default;  ///< Delegating to it makes a throw run the destructor.

  template <class Get>
  std::string fetch(GetSize get_size, Get get) const {
    std::size_t size = 0;
    if (handle_ == nullptr || get_size(handle_, &size) != NVJITLINK_SUCCESS || size == 0) return {};
    std::string bytes(size, '\0');
    if (get(handle_, bytes.data()) != NVJITLINK_SUCCESS)
      fail<CompileError>({"nvJitLink has lost its output"});
    return bytes;
  }

  std::string text(GetSize get_size, KILN_POINTER_TO(nvJitLinkGetInfoLog) get) const {
    std::string result = fetch(get_size, get);
    return result.erase(result.find_last_not_of('\0') + 1);
  }

  /// Some errors show only in the log.
  void check(nvJitLinkResult status, Pieces what) const {
    const std::string log = text(api_.nvJitLinkGetErrorLogSize, api_.nvJitLinkGetErrorLog);
    if (status == NVJITLINK_SUCCESS && log.find("error ") == std::string::npos) return;
    fail<CompileError>({"nvJitLink ", concat(what), ":\n",
                        log.empty() ? concat({"status ", static_cast<int>(status)}) : log});
  }

  DefaultFloatEnvironment environment_;  ///< The linker folds constants on this thread.
  const NvJitLink& api_ = process_wide<NvJitLink>();
  nvJitLinkHandle handle_ = nullptr;
};

}  // namespace kiln::detail
