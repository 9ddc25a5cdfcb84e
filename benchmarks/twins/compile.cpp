#include <utility>

#include <kiln/launch/compile/lowered_kernel.hpp>

#include "compile.hpp"

namespace twins {

using namespace kiln;
using namespace kiln::detail;

Program first_launch(const Pair& pair) {
  struct Observer final : Hook {
    Observer() : earlier(std::exchange(process_wide<ProcessHook>().hook, this)) {}
    ~Observer() override { process_wide<ProcessHook>().hook = earlier; }
    void on_build(const Program& traced) const override { seen = traced; }

    const Hook* earlier;
    mutable std::optional<Program> seen;
  } observer;
  pair.kiln();
  return observer.seen.value();
}

std::string source_of(const Twin& twin, const std::string& symbol) {
  const std::size_t include = twin.cuda.rfind("#include");
  const std::size_t code = include == std::string::npos ? 0 : twin.cuda.find('\n', include);
  return concat({twin.cuda.substr(0, code), "\nnamespace of_", symbol, " {",
                 replace_all(twin.cuda.substr(code), "__global__ void twin",
                             "extern \"C\" __global__ void " + symbol),
                 "\n}\n"});
}

Binary compile(const Program& traced, Arch arch) {
  const Compiler compiler = process_wide<Nvrtc>().compiler(arch, {});
  return compiler.run(compiler, LoweredKernel(traced, Variant::fast, {}).printed.cuda);
}

Binary compile(const Twin& twin, Arch arch) {
  const Nvrtc& nvrtc = process_wide<Nvrtc>();
  std::vector<std::string> flags = nvrtc.compiler(arch, {}).command;
  flags.emplace_back("-I" KILN_TWINS_CUDA_INCLUDE);
  const Nvrtc::Unit unit(nvrtc, flags, source_of(twin, "twin"));
  unit.require_success(twin.name);
  return {unit.cubin(), unit.ptx(), read_resources(unit.log())};
}

}  // namespace twins
