// From a lowered kernel to its binary, with the logs, dumps and hints of that step.
#pragma once

#include <algorithm>
#include <cstdio>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include <kiln/ast/flow_graph.hpp>
#include <kiln/backend/cuda/cuda_backend.hpp>
#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/core/cache.hpp>
#include <kiln/core/text.hpp>
#include <kiln/launch/compile/hints.hpp>
#include <kiln/launch/compile/lowered_kernel.hpp>
#include <kiln/runtime/bundle/recorder.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>

namespace kiln::detail {

/// The first line in which two texts differ, as in "`a = 1;` became `a = 2;`".
inline std::string first_difference(std::string_view before, std::string_view after) {
  std::size_t at = 0;
  while (at < before.size() && at < after.size() && before[at] == after[at]) ++at;
  const auto line = [at](std::string_view text) {
    constexpr std::size_t margin = 80;
    const std::size_t start =
        std::min(text.find_first_not_of(' ', text.substr(0, at).rfind('\n') + 1), at);
    const std::size_t end = std::min(text.find('\n', at), text.size());
    const std::size_t first = std::max(start, at - std::min(at, margin));
    const std::size_t last = std::min(end, at + margin);
    return concat(
        {first > start ? "..." : "", text.substr(first, last - first), last < end ? "..." : ""});
  };
  return concat({"`", line(before), "` became `", line(after), "`"});
}

/// Remembers the last build under each topic, so that the next can say what changed.
class BuildHistory {
 public:
  struct Change {
    int builds = 0;          ///< Under this topic, with the new one.
    std::string difference;  ///< Empty for the first.
  };

  Change add(std::string_view topic, std::string text) {
    const auto kept = latest_.find_or_make(std::string(topic), [] { return Latest(); });
    const std::lock_guard lock(mutex_);
    Latest& latest = *kept;
    const bool differs = latest.builds > 0 && latest.text != text;
    Change change{++latest.builds, differs ? first_difference(latest.text, text) : ""};
    latest.text = std::move(text);
    return change;
  }

 private:
  struct Latest {
    int builds = 0;
    std::string text;
  };

  std::mutex mutex_;
  Cache<std::string, Latest, kept_kernels> latest_;
};

inline void dump_stage(std::string_view stage, const std::string& label, std::string_view text) {
  std::fputs(concat({"==== ", stage, " of ", label, " ====\n", text}).c_str(), stdout);
  std::fflush(stdout);
}

/// One variant of a kernel on its way to one device.
struct Build {
  const std::string& label;
  const Program& traced;
  const LoweredKernel& lowered;
  Arch arch;

  /// From a bundle, or else from the device's compiler. Null if there are bundles that lack it, and
  /// it cannot be compiled.
  std::shared_ptr<Module> for_device(Backend& backend) const {
    Bundles& bundles = process_wide<Bundles>();
    const auto compiled = [&] { return compile([&] { return backend.compiler(lowered.modes); }); };
    if (bundles.count() == 0) return compiled();

    const std::string target = target_of(backend.info());
    FetchReport report;
    if (auto module = process_wide<KernelCache>().fetch_bundled(target, lowered.key(), report)) {
      start();
      if (logs()) log({}, report);
      return finish(std::move(module));
    }
    if (!reason_not_to_compile(backend).empty()) return nullptr;
    if (const std::string mismatch = bundles.mismatch(target); !mismatch.empty()) {
      warn_once(mismatch, {mismatch, ". Until then, kernels are compiled as they run"});
      return compiled();
    }
    try {
      return compiled();
    } catch (const CompileError& error) {  // It may lack a header, a linker or a folder to work in.
      warn_once(concat({where(), " falls back"}),
                {"looking in the bundles for a general form, after this error: ", error.what()});
      return nullptr;
    }
  }

  /// From the cache, or else compiled. `plain` gives the compiler, before hooks add linked code.
  std::shared_ptr<Module> compile(Callback<Compiler()> plain) const {
    if (!settings::may_compile()) {
      fail<CompileError>(where(), {"cannot compile ", label, ": ", never_compiles,
                                   ". Unset it, or set KILN_BUNDLE to a bundle that holds the "
                                   "kernels that the program launches"});
    }
    const Compiler compiler = lowered.compiler(plain(), is_gpu());
    start();
    FetchReport report;
    auto module = fetch(compiler, report);
    if (logs()) log(compiler, report);
    if (report.origin != FetchReport::Origin::memory) watch_for_repeats(compiler);
    return finish(std::move(module));
  }

  /// Leaves the compiling to `kiln bundle`, unless that would need the program's linked inputs.
  [[gnu::cold]] void record(const std::string& target, bool has_lifted_numbers) const {
    check_options();
    const std::string& name = traced.kernel().name;
    CompileJob job{{target, name.empty() ? concat({where()}) : name, lowered.key(), {}},
                   lowered.modes,
                   lowered.source(),
                   has_lifted_numbers};
    if (traced.links_code) {
      FetchReport report;
      const Compiler plain = compiler_for_target(target, lowered.modes);
      job.entry.binary = fetch(lowered.compiler(plain, is_gpu()), report)->binary();
    }
    process_wide<Recorder>().add(job);
  }

  static std::shared_ptr<Module> gpu_module(const LoweredKernel& lowered, Arch arch) {
    const Compiler compiler =
        lowered.compiler(process_wide<Nvrtc>().compiler(arch, lowered.modes), true);
    return process_wide<KernelCache>().fetch(compiler, lowered.printed.cuda);
  }

 private:
  bool is_gpu() const { return !lowered.modes.on_cpu; }
  SourceLocation where() const { return traced.kernel().where; }

  static bool logs() { return (settings::log_topics() & settings::log_compile) != 0; }

  void check_options() const {
    if (lowered.modes.max_cluster_blocks > 0)
      require_architecture("the option .max_cluster_blocks", Arch{90}, arch, label, where());
  }

  void start() const {
    check_options();
    const std::uint32_t stages = settings::dump_stages();
    if ((stages & settings::dump_capture) != 0) dump("capture", dump_tree(traced, true));
    if ((stages & settings::dump_passes) != 0) dump_passes();
    if ((stages & settings::dump_ast) != 0) dump("ast", dump_tree(lowered.program));
    if ((stages & settings::dump_cfg) != 0) dump("cfg", dump_flow_graph(lowered.program));
    if ((stages & settings::dump_source) != 0) dump("source", lowered.printed.cuda);
    if ((stages & settings::dump_cpu) != 0 && !is_gpu()) dump("cpu", lowered.source());
  }

  std::shared_ptr<Module> finish(std::shared_ptr<Module> module) const {
    if (is_gpu()) check_stack(module->binary());
    const std::uint32_t stages = settings::dump_stages();
    if ((stages & settings::dump_ptx) != 0) {
      dump("ptx", (module->binary().has_ptx() ? module : gpu_module(lowered, arch))->binary().ptx);
    }
    if ((stages & settings::dump_sass) != 0)
      dump_sass(is_gpu() ? module : gpu_module(lowered, arch));
    return module;
  }

  std::shared_ptr<Module> fetch(const Compiler& compiler, FetchReport& report) const {
    try {
      return process_wide<KernelCache>().fetch(compiler, lowered.source(), &report);
    } catch (const CompileError& error) {
      fail<CompileError>(where(), {"cannot compile ", label, ": ", error.what()});
    }
  }

  /// Tracing counts only `local` arrays. The compiler adds other values, and with `.debug` it keeps
  /// arrays apart that are never in use together.
  void check_stack(const Binary& binary) const {
    const KernelTraits traits = lowered.traits();
    const std::size_t bytes = stack_bytes(binary, traits);
    if (bytes <= most_local_bytes) return;
    fail<CompileError>(
        where(), {label, " needs ", bytes,
                  " bytes of local memory in each thread, but a thread has ", most_local_bytes,
                  " at most. ", traits.recursion_bytes > 0 ? "Lower .stack_bytes, or pass" : "Pass",
                  " an Array as scratch space"});
  }

  void dump(std::string_view stage, std::string_view text) const { dump_stage(stage, label, text); }

  /// `KILN_DUMP=all` must not stop a program for want of nvdisasm.
  void dump_sass(const std::shared_ptr<Module>& module) const {
    try {
      dump("sass", disassemble(module->binary().image, "--print-line-info-inline", where()));
    } catch (const CompileError& error) {
      dump("sass", concat({error.what(), "\n"}));
    }
  }

  /// Lowers the kernel once more, to show the tree after each pass.
  void dump_passes() const {
    Program program = traced;
    std::string last;
    const auto show = [&](const char* pass) {
      std::string text = dump_tree(program);
      dump(concat({"the tree after ", pass}), text == last ? "unchanged\n" : text);
      last = std::move(text);
    };
    Modes modes = lowered.modes;
    modes.as_loops = false;
    lower(program, lowered.variant, modes, show);
    if (!lowered.layout) return;
    program = traced;
    lower_to_loops(program, lowered.variant, lowered.pattern, lowered.modes,
                   lowered.footprint.reserved_shared, show);
  }

  void log(const Compiler& compiler, const FetchReport& report) const {
    constexpr const char* variants[] = {"fast", "compact", "general"};
    const std::string subject =
        concat({label, " for ", is_gpu() ? describe(arch) : "the CPU", " (",
                variants[static_cast<std::size_t>(lowered.variant)], " variant",
                is_gpu() || lowered.layout ? ")" : ", on fibers)"});
    if (report.origin == FetchReport::Origin::memory) {
      return log_line({"found ", subject, " in the memory cache"});
    }
    if (report.origin == FetchReport::Origin::bundle)
      return log_line({"loaded ", subject, " from a bundle"});
    const std::string time =
        concat({report.microseconds / 1000, ".", report.microseconds % 1000 / 100, " ms"});
    const auto change = process_wide<BuildHistory>().add(
        concat({where(), subject}), concat({flags_of(compiler), "\n", lowered.source()}));
    if (report.origin == FetchReport::Origin::disk) {
      return log_line({"loaded ", subject, " from the disk cache in ", time});
    }
    log_line({"compiled ", subject, " in ", time, ". The cache missed: ", report.miss,
              change.difference.empty() ? "" : ". Since its last build, ", change.difference});
  }

  /// Counts the builds that have the same place, options and operations, and so differ only in
  /// their constants. A helper that makes many different kernels on one line is not blamed.
  void watch_for_repeats(const Compiler& compiler) const {
    constexpr int suspicious = 10;
    if (ExpectedCompiles::depth() > 0 || traced.links_code || !gives_hints(where())) return;
    std::string shape =
        concat({where(), label, flags_of(compiler), lowered.modes.max_threads,
                static_cast<int>(lowered.variant), " ", hash_key(lowered.pattern.unit_axes), " ",
                lowered.pattern.broadcasts});
    for (const Node& node : traced.nodes) append(shape, {info(node.op).name, node.type->id});
    const auto change = process_wide<BuildHistory>().add(
        concat({std::hash<std::string_view>{}(shape)}), lowered.source());
    if (change.builds != suspicious) return;
    warn_once(concat({where(), " keeps compiling"}),
              {where(), ": this kernel has been compiled ", suspicious,
               " times, because it captures a host value that keeps changing (", change.difference,
               "). That value is a constant of the kernel: pass it as an argument instead"});
  }
};

}  // namespace kiln::detail
