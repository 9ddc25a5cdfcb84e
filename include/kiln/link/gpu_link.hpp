// Compiles a kernel and its .cu inputs with NVRTC, and links them with all the others.
#pragma once

#include <array>
#include <string>
#include <vector>

#include <kiln/backend/cuda/nvjitlink.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/link/job.hpp>

namespace kiln::detail {

/// NVRTC has no C library, but files that were written for nvcc include these from habit.
inline void write_standard_headers(const ScratchFolder& folder) {
  struct Header {
    std::string_view stem, text;
  };
  constexpr std::array<Header, 7> headers{{
      {"stdint",
       "#include <cuda/std/cstdint>\n#define KILN_USE(N) using cuda::std::int##N##_t; using "
       "cuda::std::uint##N##_t; namespace std { using ::int##N##_t; using ::uint##N##_t; "
       "}\nKILN_USE(8) KILN_USE(16) KILN_USE(32) KILN_USE(64) KILN_USE(ptr)\n"},
      {"stddef", "namespace std { using ::size_t; using ::ptrdiff_t; }\n"},
      {"math",
       "#ifndef INFINITY\n#define INFINITY __int_as_float(0x7f800000)\n#define NAN "
       "__int_as_float(0x7fffffff)\n#endif\n#define M_PI 3.14159265358979323846\nnamespace std { "
       "using ::abs, ::fabs, ::sqrt, ::exp, ::log, ::pow, ::sin, ::cos, ::tan, ::tanh, ::floor, "
       "::ceil, ::fmin, ::fmax, ::fma; }\n"},
      {"float", "#include <cuda/std/cfloat>\n"},
      {"stdio", ""},
      {"stdlib", ""},
      {"assert", ""},
  }};
  for (const auto& [stem, text] : headers) {
    folder.write(concat({stem, ".h"}), concat({"#pragma once\n", text}));
    folder.write(concat({"c", stem}), concat({"#include <", stem, ".h>\n"}));
  }
}

class GpuLink {
 public:
  explicit GpuLink(const LinkJob& job)
      : job_(job), uses_lto_(!job.modes.debug && job.modes.optimize) {}

  Binary run(const std::string& source) {
    const Nvrtc::Unit kernel(process_wide<Nvrtc>(), flags(), paths_.mask(source));
    kernel.require_success("the kernel", source);
    add_unit(kernel, "the kernel");
    for (const JobInput& input : job_.inputs) {
      input.given.kind == CodeKind::cu ? compile(input) : add(input.given);
    }

    Binary binary;
    link(binary);
    if (uses_lto_) {  // Otherwise ptxas does not optimise, and has no faults.
      binary.ptx = apply_lto();
      guard(binary);
    }
    binary.ptx += parts_.front().bytes;
    paths_.restore(binary.image);
    return binary;
  }

 private:
  struct Part {
    nvJitLinkInputType type;
    std::string bytes;
    std::string name;
  };

  std::vector<std::string> flags() const {
    std::vector<std::string> result = job_.plain.command;
    result.emplace_back("--relocatable-device-code=true");
    if (uses_lto_) result.emplace_back("--dlink-time-opt");
    return result;
  }

  void add_unit(const Nvrtc::Unit& unit, std::string name) {
    parts_.push_back({uses_lto_ ? NVJITLINK_INPUT_LTOIR : NVJITLINK_INPUT_PTX,
                      uses_lto_ ? unit.lto_ir() : unit.ptx(), std::move(name)});
  }

  void add(const LinkInput& input) {
    // In the order of `CodeKind`.
    constexpr std::array types{NVJITLINK_INPUT_NONE,   NVJITLINK_INPUT_PTX,
                               NVJITLINK_INPUT_CUBIN,  NVJITLINK_INPUT_FATBIN,
                               NVJITLINK_INPUT_OBJECT, NVJITLINK_INPUT_LIBRARY,
                               NVJITLINK_INPUT_LTOIR};
    parts_.push_back({types[static_cast<std::size_t>(input.kind)], input.bytes, input.name()});
  }

  void compile(const JobInput& input) {
    const ScratchFolder headers;
    write_standard_headers(headers);
    const std::string source =
        input.files.unpack(headers, [&](std::string text) { return paths_.mask(std::move(text)); });
    std::vector<std::string> command = flags();
    std::erase(command, "--minimal");
    std::erase_if(command, [](const std::string& flag) { return flag.starts_with("--ptxas"); });
    command.insert(command.end(), {"--std=c++20", "--device-as-default-execution-space"});
    input.add_flags(command, headers);

    const std::string name = input.given.name();
    const Nvrtc::Unit unit(process_wide<Nvrtc>(), command, source + job_.checks);
    unit.require_success(name);
    if (const std::string log = unit.log(); log.find("warning") != std::string::npos) {
      warn(input.given.where, {"NVRTC says of ", name, ":\n", log});
    }
    add_unit(unit, name);
  }

  std::vector<std::string> link_flags(std::vector<std::string> result) const {
    const Modes& modes = job_.modes;
    const auto add_if = [&](bool is_wanted, Pieces flag) {
      if (is_wanted) result.push_back(concat(flag));
    };
    const std::string& arch = job_.plain.command.front();
    add_if(true, {"-arch", arch.substr(arch.find('='))});
    add_if(process_wide<Nvrtc>().is_at_least(12, 9), {"-no-cache"});
    add_if(std::any_of(parts_.begin(), parts_.end(), is_lto_ir), {"-lto"});
    add_if(!modes.optimize, {"-O0"});
    add_if(modes.debug, {"-g"});
    add_if(modes.lineinfo, {"-lineinfo"});
    add_if(modes.max_registers > 0, {"-maxrregcount=", modes.max_registers});
    add_if(!modes.fma, {"-fma=0"});
    for (const char* flag : {"-ftz=1", "-prec-div=0", "-prec-sqrt=0"})
      add_if(modes.fast_math, {flag});
    return result;
  }

  static bool is_lto_ir(const Part& part) { return part.type == NVJITLINK_INPUT_LTOIR; }

  void link(Binary& binary) const {
    std::vector<std::string> reports{"-Xptxas=-v"};
    // Older linkers print their own figures on the program's standard output.
    if (process_wide<Nvrtc>().is_at_least(12, 9)) reports.emplace_back("-verbose");
    DeviceLink link(link_flags(std::move(reports)));
    for (const Part& part : parts_) link.add(part.type, part.bytes, part.name);
    link.complete(link_advice);
    binary.image = link.cubin();
    binary.resources = resources(link.report());
  }

  /// Only the linker can tell what a fatbin, an object or an archive holds.
  bool holds_lto_ir(const Part& part) const {
    if (is_lto_ir(part)) return true;
    if (part.type == NVJITLINK_INPUT_PTX || part.type == NVJITLINK_INPUT_CUBIN) return false;
    try {
      DeviceLink link(link_flags({"-ptx"}));
      link.add(part.type, part.bytes, part.name);
      link.complete(link_advice);
      return !link.ptx().empty();
    } catch (const CompileError&) {
      return false;
    }
  }

  /// Replaces all LTO-IR among the parts by one PTX module: the kernel with what was inlined into
  /// it. Returns a note on each other part.
  std::string apply_lto() {
    std::vector<Part> inlined, others;
    for (const Part& part : parts_) (holds_lto_ir(part) ? inlined : others).push_back(part);
    std::vector<std::string> flags{"-ptx"};
    if (!others.empty()) flags.emplace_back("-Xnvvm=--device-c");  // Keeps what they may call.
    DeviceLink link(link_flags(std::move(flags)));
    for (const Part& part : inlined) link.add(part.type, part.bytes, part.name);
    link.complete(link_advice);

    std::string notes;
    parts_ = {{NVJITLINK_INPUT_PTX, link.ptx(), "the kernel"}};
    for (Part& part : others) {
      append(notes, {"// warning: ", part.name, " is not LTO-IR, so it is linked but not shown\n"});
      parts_.push_back(std::move(part));
    }
    return notes;
  }

  /// Links again if some PTX has a pattern that ptxas gets wrong.
  void guard(Binary& binary) {
    const NvJitLink& linker = process_wide<NvJitLink>();
    const unsigned faults = ptxas_faults(linker.major, linker.minor, arch_of(job_.plain));
    avoid_faults(faults, binary.image, [&](unsigned suspected) {
      bool has_changed = false;
      for (Part& part : parts_) {
        if (part.type == NVJITLINK_INPUT_PTX) has_changed |= guard_ptx(part.bytes, suspected);
      }
      if (has_changed) link(binary);
    });
  }

  /// The linker's own figures, which come last, count the functions that the kernel calls.
  static Resources resources(std::string_view report) {
    Resources result = read_resources(report);
    report.remove_prefix(std::min(report.find(": used "), report.size()));
    result.registers = std::max(result.registers, figure_before(report, " registers"));
    result.local_bytes = std::max(result.local_bytes, figure_before(report, " stack,"));
    return result;
  }

  const LinkJob& job_;
  bool uses_lto_;
  OddPaths paths_;
  std::vector<Part> parts_;  ///< The kernel comes first.
};

}  // namespace kiln::detail
