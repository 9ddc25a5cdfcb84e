// Compiles a kernel with NVRTC, and links it with its inputs.
#pragma once

#include <array>
#include <string>
#include <vector>

#include <kiln/backend/cuda/nvjitlink.hpp>
#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/link/header_overlay.hpp>
#include <kiln/link/job.hpp>
#include <kiln/link/nvrtc_headers.hpp>

namespace kiln::detail {

inline std::vector<std::string> relocatable_flags(const LinkJob& job) {
  std::vector<std::string> flags = job.plain.command;
  flags.emplace_back("--relocatable-device-code=true");
  if (job.uses_lto()) flags.emplace_back("--dlink-time-opt");
  return flags;
}

inline LinkPart part_of(const Nvrtc::Unit& unit, const LinkJob& job, std::string name) {
  if (job.uses_lto()) return {CodeKind::lto_ir, unit.lto_ir(), std::move(name)};
  return {CodeKind::ptx, unit.ptx(), std::move(name)};
}

inline std::vector<std::string> input_flags(const LinkJob& job, const LinkOptions& options) {
  std::vector<std::string> flags = relocatable_flags(job);
  // A virtual architecture leaves ptxas to the link.
  if (!job.uses_lto()) flags.front() = replace_all(flags.front(), "=sm_", "=compute_");
  std::erase(flags, "--minimal");
  std::erase_if(flags, [](const std::string& flag) { return flag.starts_with("--ptxas"); });
  flags.emplace_back("--device-as-default-execution-space");
  const std::vector<std::string>& own = options.nvrtc_flags;
  const auto names_dialect = [](const std::string& flag) {
    return flag.starts_with("--std") || flag.starts_with("-std");
  };
  if (std::none_of(own.begin(), own.end(), names_dialect)) flags.emplace_back("--std=c++20");
  flags.insert(flags.end(), own.begin(), own.end());
  return flags;
}

/// Compiles a .cu input to LTO-IR or PTX. NVRTC cannot tell which files it has read or looked for.
/// So this step is never cached, and its result is the key of the steps that follow.
inline LinkPart compile_for_gpu(const LinkInput& input, LinkJob& job) {
  const ScratchFolder stand_ins;
  write_nvrtc_headers(stand_ins);
  // LTO-IR holds the file's path, and moving the file should not change the key.
  const std::string path = source_path(input);
  const std::string shown = job.has_line_info() ? path : "/kiln" + path.substr(path.rfind('/'));
  const std::string source = job.paths.mask(translation_unit(input, shown, job.checks));
  const std::vector<std::string> folders = include_path(input, stand_ins.path());
  job.has_odd_folders |= std::any_of(folders.begin(), folders.end(), OddPaths::is_odd);
  for (HeaderOverlay overlay;;) {
    std::vector<std::string> flags = input_flags(job, input.options);
    for (const std::string& folder : folders)
      flags.push_back(concat({"-I", overlay.view_of(folder)}));
    const Nvrtc::Unit unit(process_wide<Nvrtc>(), flags, source);
    const std::string log =
        replace_all(overlay.with_true_paths("\n" + unit.log()), "\n" + shown, "\n" + path);
    if (!unit.has_compiled()) {
      if (overlay.copy_refused_headers(log)) continue;
      fail<CompileError>(input.where, {"NVRTC ", process_wide<Nvrtc>().version(), " refused ",
                                       input.name(), ":", log});
    }
    if (log.find("warning") != log.npos)
      warn(input.where, {"NVRTC says of ", input.name(), ":", log});
    return part_of(unit, job, input.name());
  }
}

class GpuLink {
 public:
  explicit GpuLink(const LinkJob& job) : job_(job), paths_(job.paths) {}

  Binary run(const std::string& source) {
    const Nvrtc::Unit kernel(process_wide<Nvrtc>(), relocatable_flags(job_), paths_.mask(source));
    kernel.require_success("the kernel", source);
    parts_.push_back(part_of(kernel, job_, "the kernel"));
    parts_.insert(parts_.end(), job_.parts.begin(), job_.parts.end());

    // A header's path is not masked until there is PTX, so one that is odd must not reach ptxas by
    // way of LTO-IR.
    Binary binary;
    const bool links_ptx = !job_.uses_lto() || (job_.modes.lineinfo && job_.has_odd_folders);
    if (!links_ptx) link(binary);
    if (job_.uses_lto()) binary.ptx = apply_lto();
    for (LinkPart& part : parts_) {
      if (part.kind == CodeKind::ptx) part.bytes = paths_.mask_ptx(std::move(part.bytes));
    }
    if (links_ptx) link(binary);
    if (job_.uses_lto()) guard(binary);  // Otherwise ptxas does not optimise, and has no faults.
    binary.ptx += parts_.front().bytes;
    paths_.restore(binary.image);
    return binary;
  }

 private:
  static void link_parts(DeviceLink& link, std::span<const LinkPart> parts) {
    // In the order of `CodeKind`.
    constexpr std::array types{NVJITLINK_INPUT_NONE,   NVJITLINK_INPUT_PTX,
                               NVJITLINK_INPUT_CUBIN,  NVJITLINK_INPUT_FATBIN,
                               NVJITLINK_INPUT_OBJECT, NVJITLINK_INPUT_LIBRARY,
                               NVJITLINK_INPUT_LTOIR};
    for (const LinkPart& part : parts)
      link.add(types[static_cast<std::size_t>(part.kind)], part.bytes, part.name);
    link.complete(link_advice);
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

  static bool is_lto_ir(const LinkPart& part) { return part.kind == CodeKind::lto_ir; }

  void link(Binary& binary) const {
    std::vector<std::string> reports{"-Xptxas=-v"};
    // Older linkers print their own figures on the program's standard output.
    if (process_wide<Nvrtc>().is_at_least(12, 9)) reports.emplace_back("-verbose");
    DeviceLink link(link_flags(std::move(reports)));
    link_parts(link, parts_);
    binary.image = link.cubin();
    binary.resources = resources(link.report());
  }

  /// Only the linker can tell what a fatbin, an object or an archive holds.
  bool holds_lto_ir(const LinkPart& part) const {
    if (is_lto_ir(part)) return true;
    if (part.kind == CodeKind::ptx || part.kind == CodeKind::cubin) return false;
    try {
      DeviceLink link(link_flags({"-ptx"}));
      link_parts(link, {&part, 1});
      return !link.ptx().empty();
    } catch (const CompileError&) {
      return false;
    }
  }

  /// Replaces all LTO-IR among the parts by one PTX module: the kernel with what was inlined into
  /// it. Returns a note on each other part.
  std::string apply_lto() {
    std::vector<LinkPart> inlined, others;
    for (const LinkPart& part : parts_) (holds_lto_ir(part) ? inlined : others).push_back(part);
    std::vector<std::string> flags{"-ptx"};
    if (!others.empty()) flags.emplace_back("-Xnvvm=--device-c");  // Keeps what they may call.
    DeviceLink link(link_flags(std::move(flags)));
    link_parts(link, inlined);

    std::string notes;
    parts_ = {{CodeKind::ptx, link.ptx(), "the kernel"}};
    for (LinkPart& part : others) {
      append(notes, {"// warning: ", part.name, " is not LTO-IR, so it is linked but not shown\n"});
      parts_.push_back(std::move(part));
    }
    return notes;
  }

  /// Links again if some PTX has a pattern that ptxas miscompiles.
  void guard(Binary& binary) {
    const NvJitLink& linker = process_wide<NvJitLink>();
    const unsigned faults = ptxas_faults(linker.major, linker.minor, arch_of(job_.plain));
    avoid_faults(faults, binary.image, [&](unsigned suspected) {
      bool has_changed = false;
      for (LinkPart& part : parts_) {
        if (part.kind == CodeKind::ptx) has_changed |= guard_ptx(part.bytes, suspected);
      }
      if (has_changed) link(binary);
    });
  }

  /// The linker's own figures, which come last, count the functions that the kernel calls.
  static Resources resources(std::string_view report) {
    Resources result = read_resources(report);
    report.remove_prefix(std::min(report.find(": used "), report.size()));
    result.registers = std::max(result.registers, number_before(report, " registers"));
    result.local_bytes = std::max(result.local_bytes, number_before(report, " stack,"));
    return result;
  }

  const LinkJob& job_;
  OddPaths paths_;
  std::vector<LinkPart> parts_;  ///< The kernel comes first.
};

}  // namespace kiln::detail
