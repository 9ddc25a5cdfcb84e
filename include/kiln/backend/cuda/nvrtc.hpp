// CUDA C++ to a cubin, by NVRTC. It needs neither a GPU nor a driver.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cuda/cubin.hpp>
#include <kiln/backend/cuda/odd_paths.hpp>
#include <kiln/backend/cuda/ptx_guards.hpp>
#include <kiln/backend/cuda/toolkit_files.hpp>
#include <kiln/core/geometry.hpp>
#include <kiln/core/numbers/float_environment.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/os/subprocess.hpp>
#include <kiln/core/process_wide.hpp>
#include <kiln/core/warning.hpp>

// clang-format off
#define KILN_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
  X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) \
  X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetPTXSize) X(nvrtcGetPTX) \
  X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetLTOIRSize) X(nvrtcGetLTOIR)
// clang-format on

namespace kiln::detail {

/// The architecture that `Nvrtc::compiler` was given, without a suffix.
inline Arch arch_of(const Compiler& compiler) {
  const std::string& flag = compiler.command.front();
  return Arch{std::atoi(&flag[flag.rfind('_') + 1])};
}

/// Whether the compiler's images are PTX, which the driver compiles as it loads them.
inline bool makes_ptx(const Compiler& compiler) {
  return compiler.command.front().find("=compute_") != std::string::npos;
}

class Nvrtc {
 public:
  static constexpr const char* newer_toolkit =
      "Install a newer CUDA Toolkit, and build with it or set CUDA_HOME to it";

  /// One source, compiled. Which outputs it has depends on the flags.
  class Unit : Immovable {
   public:
    [[gnu::cold]] Unit(const Nvrtc& nvrtc, const std::vector<std::string>& flags,
                       const std::string& source)
        : nvrtc_(nvrtc) {
      const DefaultFloatEnvironment environment;  // NVRTC folds constants on this thread.
      std::vector<const char*> options = c_strings(flags);
      nvrtc.check(nvrtc.nvrtcCreateProgram(&program_, source.c_str(), "/kiln/kernel.cu", 0, nullptr,
                                           nullptr));
      status_ = nvrtc.nvrtcCompileProgram(program_, static_cast<int>(flags.size()), options.data());
    }
    ~Unit() { nvrtc_.nvrtcDestroyProgram(&program_); }

    bool has_compiled() const { return status_ == NVRTC_SUCCESS; }

    /// If the compile failed, throws with the log and any `source`.
    [[gnu::cold]] void require_success(std::string_view subject,
                                       std::string_view source = {}) const {
      if (has_compiled()) return;
      if (!nvrtc_.is_at_least(12, 1) && log().find("parameter space") != std::string::npos) {
        fail<CompileError>(
            {"its arguments take more than 4096 bytes, which needs NVRTC 12.1, but this is ",
             nvrtc_.version(), ". ", newer_toolkit, ", or pass large values in an Array"});
      }
      fail<CompileError>({"NVRTC ", nvrtc_.version(), " refused ", subject, " (",
                          nvrtc_.nvrtcGetErrorString(status_), "):\n", log(),
                          source.empty() ? "" : "\nThe source was:\n", source});
    }

    std::string log() const {
      return text(nvrtc_.nvrtcGetProgramLogSize, nvrtc_.nvrtcGetProgramLog);
    }
    std::string ptx() const { return text(nvrtc_.nvrtcGetPTXSize, nvrtc_.nvrtcGetPTX); }
    std::string cubin() const { return bytes(nvrtc_.nvrtcGetCUBINSize, nvrtc_.nvrtcGetCUBIN); }
    std::string lto_ir() const { return bytes(nvrtc_.nvrtcGetLTOIRSize, nvrtc_.nvrtcGetLTOIR); }

   private:
    using GetSize = KILN_POINTER_TO(nvrtcGetPTXSize);
    using Get = KILN_POINTER_TO(nvrtcGetPTX);

    [[gnu::cold]] std::string bytes(GetSize get_size, Get get) const {
      std::size_t size = 0;
      nvrtc_.check(get_size(program_, &size));
      std::string result(size, '\0');
      if (size > 0) nvrtc_.check(get(program_, result.data()));
      return result;
    }

    std::string text(GetSize get_size, Get get) const {
      std::string result = bytes(get_size, get);
      return result.erase(result.find_last_not_of('\0') + 1);
    }

    const Nvrtc& nvrtc_;
    nvrtcProgram program_ = nullptr;
    nvrtcResult status_{};
  };

  [[gnu::cold]] Nvrtc() {
    const SharedLibrary library = open_toolkit_library("libnvrtc", "NVRTC", "cuda-nvrtc");
#define KILN_BIND(name)                    \
  library.bind<CompileError>(&name, #name, \
                             "NVRTC is too old. Install the CUDA Toolkit 12 or later");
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
    identity_ = concat({"NVRTC ", version(), " ", file_identity(path), " ", ptx_guards_revision});
  }

  std::string version() const { return concat({major_, ".", minor_}); }

  [[gnu::cold]] Compiler compiler(Arch arch, const Modes& modes) const {
    check_supported(arch);
    if (modes.arch_suffix != '\0') arch.suffix = modes.arch_suffix;
    Compiler result{identity_, {}, compile};
    const auto add = [&](bool is_wanted, Pieces flag) {
      if (is_wanted) result.command.push_back(concat(flag));
    };
    add(true, {"--gpu-architecture=", describe(arch)});
    add(true, {"--ptxas-options=-v"});
    add(true, {"--device-int128"});
    add(!modes.optimize, {unoptimized});
    add(is_at_least(12, 4), {"--minimal"});
    add(is_at_least(12, 9), {"--no-cache"});  // Its own cache would start the driver.
    add(modes.debug, {"--device-debug"});
    add(modes.debug && modes.optimize, {"--dopt=on"});
    add(modes.lineinfo, {"--generate-line-info"});
    add(modes.fast_math, {"--use_fast_math"});
    add(!modes.fma, {"--fmad=false"});
    add(modes.max_registers > 0, {"--maxrregcount=", modes.max_registers});
    // The carveout is set on the loaded kernel, so it must be part of the cache's key.
    add(modes.shared_carveout.has_value(), {"-DKILN_CARVEOUT=", modes.shared_carveout.value_or(0)});
    return result;
  }

  /// For a GPU that is present. If NVRTC does not know it, the image is PTX for an older
  /// architecture, which the driver compiles as it loads it.
  [[gnu::cold]] Compiler compiler_for_device(Arch arch, const Modes& modes) const {
    Arch older{};
    for (const unsigned sm : archs_) {
      if (static_cast<int>(sm) <= arch.sm) older.sm = std::max(older.sm, static_cast<int>(sm));
    }
    if (older.sm == arch.sm || older.sm == 0) return compiler(arch, modes);
    warn_once(concat({"NVRTC lacks ", describe(arch)}),
              {"NVRTC ", version(), " does not know this GPU's ", describe(arch),
               ", so the driver compiles kernels from PTX for ", describe(older),
               ". They load more slowly, and may run more slowly. ", newer_toolkit});
    Compiler result = compiler(older, modes);
    result.command.front() = concat({"--gpu-architecture=compute_", older.sm});
    result.run = compile_to_ptx;
    return result;
  }

  unsigned faults(Arch arch) const { return ptxas_faults(major_, minor_, arch); }

  bool is_at_least(int major, int minor) const {
    return major_ > major || (major_ == major && minor_ >= minor);
  }

 private:
  static constexpr const char* unoptimized = "--ptxas-options=-O0";

  void check(nvrtcResult status) const {
    if (status != NVRTC_SUCCESS)
      fail<CompileError>({"NVRTC failed: ", nvrtcGetErrorString(status)});
  }

  [[gnu::cold]] void check_supported(Arch arch) const {
    std::string known;
    for (const unsigned sm : archs_) {
      if (static_cast<int>(sm) == arch.sm) return;
      append_item(known, {sm});
    }
    const bool is_dropped = arch.sm < static_cast<int>(archs_.front());
    fail<CompileError>(
        {"NVRTC ", version(), " cannot compile for ", describe(arch), ". It knows ", known, ". ",
         is_dropped ? "Build the program with an older CUDA Toolkit" : newer_toolkit});
  }

  [[gnu::cold]] static Binary compile(const Compiler& self, const std::string& source) {
    const Nvrtc& nvrtc = process_wide<Nvrtc>();
    OddPaths paths;
    const Unit unit(nvrtc, self.command, paths.mask(source));
    unit.require_success("the kernel", source);
    Binary binary{unit.cubin(), unit.ptx(), read_resources(unit.log())};
    const bool optimizes = std::count(self.command.begin(), self.command.end(), unoptimized) == 0;
    avoid_faults(optimizes ? nvrtc.faults(arch_of(self)) : 0, binary.image,
                 [&](unsigned suspected) {
                   if (guard_ptx(binary.ptx, suspected)) nvrtc.assemble(self.command, binary);
                 });
    paths.restore(binary.image);
    return binary;
  }

  /// The driver's ptxas is of an unknown version, so all of its faults are guarded against.
  [[gnu::cold]] static Binary compile_to_ptx(const Compiler& self, const std::string& source) {
    const Unit unit(process_wide<Nvrtc>(), self.command, OddPaths().mask(source));
    unit.require_success("the kernel", source);
    std::string ptx = unit.ptx();
    guard_ptx(ptx, ~0U);
    return {ptx, ptx, {}};
  }

  /// Makes the rest of `binary` from its PTX. NVRTC takes only C++, and nvJitLink or a driver may
  /// be missing. So the module goes in as inline PTX that closes one empty function and opens
  /// another, and ptxas drops both.
  [[gnu::cold]] void assemble(std::vector<std::string> flags, Binary& binary) const {
    for (std::string& flag : flags) {
      // The PTX has its line table already.
      if (flag == "--generate-line-info" || flag == "--device-debug")
        flag = "--ptxas-options=--generate-line-info";
    }
    std::erase(flags, "--dopt=on");
    const std::size_t header_end = binary.ptx.find('\n', binary.ptx.find(".address_size"));
    const Unit unit(*this, flags,
                    concat({"__device__ __attribute__((used)) void kiln_before() { asm "
                            "volatile(R\"kiln_ptx(ret; }",
                            std::string_view(binary.ptx).substr(header_end),
                            "\n.func kiln_after() {)kiln_ptx\"); }"}));
    unit.require_success("the kernel's guarded PTX", binary.ptx);
    binary.image = unit.cubin();
    binary.resources = read_resources(unit.log());
  }

#define KILN_DECLARE(name) KILN_POINTER_TO(name) name {};
  KILN_NVRTC_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
  int major_ = 0, minor_ = 0;
  std::vector<unsigned> archs_;
  std::string identity_;
};

inline std::string compile_to_lto_ir(const std::string& source, Arch arch, const Modes& modes) {
  const Nvrtc& nvrtc = process_wide<Nvrtc>();
  std::vector<std::string> flags = nvrtc.compiler(arch, modes).command;
  flags.insert(flags.end(), {"--relocatable-device-code=true", "--dlink-time-opt"});
  const Nvrtc::Unit unit(nvrtc, flags, OddPaths().mask(source));
  unit.require_success("to make LTO-IR", source);
  return unit.lto_ir();
}

}  // namespace kiln::detail
