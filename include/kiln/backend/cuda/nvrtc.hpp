// CUDA C++ to a cubin, by NVRTC. It needs neither a GPU nor a driver.
#pragma once

#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/backend/compiler.hpp>
#include <kiln/backend/shared_library.hpp>
#include <kiln/core/files.hpp>
#include <kiln/core/geometry.hpp>
#include <kiln/core/options.hpp>

// clang-format off
#define KILN_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
  X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) \
  X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetPTXSize) X(nvrtcGetPTX) \
  X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
// clang-format on

namespace kiln::detail {

/// Opens a library of the CUDA Toolkit: where the loader finds it, or where toolkits are installed.
inline SharedLibrary open_toolkit_library(const std::string& file) {
  SharedLibrary library(file);
#ifdef KILN_TOOLKIT_ROOT
  const std::string_view configured = KILN_TOOLKIT_ROOT;
#else
  const std::string_view configured;
#endif
  const std::string_view standard = "/usr/local/cuda";
  for (const std::string_view root :
       {settings::text("CUDA_HOME"), settings::text("CUDA_PATH"), configured, standard}) {
    for (const char* folder : {"/lib64/", "/lib/"}) {
      if (!library && !root.empty()) library = SharedLibrary(concat({root, folder, file}));
    }
  }
  return library;
}

/// The number before `label` in ptxas's report, or 0.
inline int figure_before(std::string_view log, std::string_view label) {
  const std::size_t end = log.find(label);
  if (end == std::string_view::npos) return 0;
  const std::size_t start = log.find_last_not_of("0123456789", end - 1) + 1;
  return static_cast<int>(settings::whole_number(log.substr(start, end - start)).value_or(0));
}

class Nvrtc {
 public:
  Nvrtc() {
    const std::string file = concat({"libnvrtc.so.", CUDA_VERSION / 1000});
    const SharedLibrary library = open_toolkit_library(file);
    if (!library) {
      fail<CompileError>(
          {"cannot load NVRTC (", file,
           "), which compiles kernels for the GPU. Install the CUDA Toolkit ", CUDA_VERSION / 1000,
           ", or its cuda-nvrtc package, and set CUDA_HOME if that is not in /usr/local/cuda"});
    }
#define KILN_BIND(name) \
  library.bind<CompileError>(name, #name, "NVRTC is too old. Install the CUDA Toolkit 12 or later");
    KILN_NVRTC_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
    check(nvrtcVersion(&major_, &minor_));
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    archs_.resize(static_cast<std::size_t>(count));
    check(nvrtcGetSupportedArchs(reinterpret_cast<int*>(archs_.data())));

    // NVRTC opens its builtins by bare name, and so misses them unless they are already loaded.
    const std::string path = SharedLibrary::path_of(library.find("nvrtcVersion"));
    const SharedLibrary builtins(
        concat({path.substr(0, path.rfind('/') + 1), "libnvrtc-builtins.so.", version()}));
    identity_ = concat({"NVRTC ", version(), " ", file_identity(path)});
  }

  std::string version() const { return concat({major_, ".", minor_}); }

  Compiler compiler(Arch arch, const Modes& modes) const {
    check_supported(arch);
    Compiler result{identity_, {}, [](const Compiler& self, const std::string& source) {
                      return process_wide<Nvrtc>().compile(self.command, source);
                    }};
    const auto add = [&](bool is_wanted, Pieces flag) {
      if (is_wanted) result.command.push_back(concat(flag));
    };
    add(true, {"--gpu-architecture=", describe(arch)});
    add(true, {"--ptxas-options=-v", modes.optimize ? "" : ",-O0"});
    add(is_at_least(12, 4), {"--minimal"});
    add(is_at_least(12, 9), {"--no-cache"});  // Its own cache would start the driver.
    add(modes.debug, {"--device-debug"});
    add(modes.debug && modes.optimize, {"--dopt=on"});
    add(modes.lineinfo, {"--generate-line-info"});
    add(modes.fast_math, {"--use_fast_math"});
    add(!modes.fma, {"--fmad=false"});
    add(modes.max_registers > 0, {"--maxrregcount=", modes.max_registers});
    return result;
  }

 private:
  bool is_at_least(int major, int minor) const {
    return major_ > major || (major_ == major && minor_ >= minor);
  }

  void check(nvrtcResult status) const {
    if (status != NVRTC_SUCCESS)
      fail<CompileError>({"NVRTC failed: ", nvrtcGetErrorString(status)});
  }

  void check_supported(Arch arch) const {
    std::string known;
    for (const unsigned sm : archs_) {
      if (static_cast<int>(sm) == arch.sm) return;
      append_item(known, {sm});
    }
    fail<CompileError>(
        {"NVRTC ", version(), " cannot compile for ", describe(arch), ". It knows ", known});
  }

  Binary compile(const std::vector<std::string>& flags, const std::string& source) const {
    struct Unit {
      const Nvrtc& nvrtc;
      nvrtcProgram program = nullptr;
      ~Unit() { nvrtc.nvrtcDestroyProgram(&program); }
    } unit{*this};
    check(
        nvrtcCreateProgram(&unit.program, source.c_str(), "/kiln/kernel.cu", 0, nullptr, nullptr));
    const auto fetch = [&](decltype(nvrtcGetPTXSize) get_size, decltype(nvrtcGetPTX) get,
                           bool is_text) {
      std::size_t size = 0;
      check(get_size(unit.program, &size));
      std::string bytes(size, '\0');
      check(get(unit.program, bytes.data()));
      if (is_text && size > 0) bytes.pop_back();
      return bytes;
    };

    std::vector<const char*> options(flags.size());
    for (std::size_t k = 0; k < flags.size(); ++k) options[k] = flags[k].c_str();
    const nvrtcResult status =
        nvrtcCompileProgram(unit.program, static_cast<int>(options.size()), options.data());
    const std::string log = fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog, true);
    if (status != NVRTC_SUCCESS) {
      fail<CompileError>({"NVRTC ", version(), " refused the kernel (", nvrtcGetErrorString(status),
                          "):\n", log, "\nThe source was:\n", source});
    }

    // The kernel's own figures follow this line. Those of device functions may come before it.
    const std::string_view report =
        std::string_view(log).substr(std::min(log.find("Compiling entry"), log.size()));
    return {fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN, false),
            fetch(nvrtcGetPTXSize, nvrtcGetPTX, true),
            {.registers = figure_before(report, " registers"),
             .spill_bytes = figure_before(report, " bytes spill stores"),
             .shared_bytes = figure_before(report, " bytes smem"),
             .local_bytes = figure_before(report, " bytes stack frame")}};
  }

#define KILN_DECLARE(name) decltype(&::name) name = nullptr;
  KILN_NVRTC_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
  int major_ = 0, minor_ = 0;
  std::vector<unsigned> archs_;
  std::string identity_;
};

}  // namespace kiln::detail
