// Compiles each preprocessed input for the CPU device, and links them with the kernel.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <kiln/link/cpu_preprocess.hpp>

namespace kiln::detail {

inline constexpr std::string_view grid_bridge = R"(
void kiln_linked_grid_sync() { kiln_wait(kiln_Thread::grid_sync); }
)";

// On a GPU, a grid sync outside a cooperative launch is a sticky error.
inline constexpr std::string_view refusing_grid_bridge = R"(
void kiln_linked_grid_sync() {
  kiln_self->report(kiln_self, {"linked code waits for the whole grid, but the launch is not cooperative",
                                "Give external_function the option {.cooperative = true}",
                                {{"waits for the grid", kiln_self->site, blockIdx, threadIdx}}});
}
)";

inline void compile_for_cpu(const LinkJob& job, const LinkPart& part, const std::string& object) {
  if (part.kind != CodeKind::cu) {
    fail<CompileError>({part.name, " needs a GPU: the CPU device can link only .cu code"});
  }
  const ScratchFolder scratch;
  std::vector<std::string> command = host_command(job);
  // g++ would make all modules share a static variable of an inline function, by its name.
  if (part.bytes.find(gcc_mark) != std::string::npos) command.emplace_back("-fno-gnu-unique");
  command.insert(command.end(), {"-c", scratch.write("linked.ii", part.bytes), "-o", object});
  if (const ProgramResult result = run_program(command, scratch.path()); !result.failure.empty()) {
    fail<CompileError>({refusal_for_cpu(command, part.name, result)});
  }
}

inline Binary link_for_cpu(const LinkJob& job, const std::string& source) {
  const ScratchFolder scratch;
  Compiler compiler = job.plain;
  compiler.command = host_command(job);
  for (const LinkPart& part : job.parts) {
    compiler.command.push_back(scratch.path(concat({compiler.command.size(), ".o"})));
    compile_for_cpu(job, part, compiler.command.back());
  }
  // The program that loads it may have functions of the same names.
  compiler.command.emplace_back("-Wl,-Bsymbolic");
  try {
    return compiler.run(compiler,
                        concat({source, job.cooperates ? grid_bridge : refusing_grid_bridge}));
  } catch (const CompileError& error) {
    fail<CompileError>({link_advice, ". ", error.what()});
  }
}

}  // namespace kiln::detail
