// Compiles each kernel of the CPU device for a GPU too, so that bad CUDA shows without one.
#include <mutex>
#include <set>

#include <kiln/launch/compile/lowered_kernel.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>

#include "support/testing.hpp"

namespace testing {
namespace {

using namespace kiln::detail;

Binary compile_to_ptx(const Compiler& self, const std::string& source) {
  const Nvrtc::Unit unit(process_wide<Nvrtc>(), self.command, source);
  unit.require_success("the kernel", source);
  return {unit.ptx(), unit.ptx(), {}};
}

/// Stops before the optimiser and ptxas, which take five sixths of the time.
void check_as_cuda(const LoweredKernel& lowered, kiln::Arch arch) {
  Compiler compiler = process_wide<Nvrtc>().compiler(arch, lowered.modes);
  compiler.command.front() = replace_all(compiler.command.front(), "sm_", "compute_");
  if (process_wide<Nvrtc>().is_at_least(13, 0))
    compiler.command.emplace_back("--Ofast-compile=max");
  compiler.run = compile_to_ptx;
  process_wide<KernelCache>().fetch(compiler, lowered.printed.cuda);
}

class CrossCheck final : public Hook {
 public:
  void on_load(const kiln::CompiledKernel& compiled) const override {
    const LoweredKernel& lowered = lowered_of(compiled);
    if (!is_on || is_left_to_simulation_ || !lowered.modes.on_cpu) return;
    if (!needs_ptxas(lowered)) return check_as_cuda(lowered, backend_of(compiled).info().arch);
    if (compiled.cubin().empty()) throw kiln::CompileError("NVRTC made no cubin");
  }

  bool is_on = true;

 private:
  /// Only ptxas reads inline PTX, so it gets each kernel with a statement that it has not seen.
  bool needs_ptxas(const LoweredKernel& lowered) const {
    const Modes& modes = lowered.modes;
    bool needs = lowered.program.links_code || modes.debug || modes.lineinfo || !modes.optimize;
    const std::string& source = lowered.printed.cuda;
    const std::lock_guard lock(mutex_);
    for (auto at = source.find("asm"); at != std::string::npos; at = source.find("asm", at + 1)) {
      const std::size_t end = std::min(source.find("\" :", at), source.find(");", at));
      needs |= assembled_.insert(source.substr(at, end - at)).second;
    }
    return needs;
  }

  /// The program also runs as a `simulated` test, whose kernels are those that a GPU would get.
  const bool is_left_to_simulation_ = settings::text("KILN_TEST_HAS_SIMULATION") == "1";
  mutable std::mutex mutex_;
  mutable std::set<std::string> assembled_;
};

}  // namespace

void set_cross_check(bool is_on) {
  auto& check = process_wide<CrossCheck>();
  check.is_on = is_on;
  process_wide<ProcessHook>().hook = &check;
}

}  // namespace testing
