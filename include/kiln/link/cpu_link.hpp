// Compiles .cu inputs for the CPU device, each on its own, and links them with the kernel.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <kiln/core/device_abi.hpp>
#include <kiln/core/scratch_folder.hpp>
#include <kiln/core/subprocess.hpp>
#include <kiln/link/cpu_shim.hpp>
#include <kiln/link/job.hpp>

namespace kiln::detail {

// Follows the kernel's source, and lends its thread to the other files.
inline constexpr std::string_view thread_bridge = R"(
kiln_Thread* kiln_linked_thread() { return kiln_self; }
int kiln_linked_barrier(int predicate) { return kiln_wait(kiln_Thread::barrier, predicate)->votes; }
)";

inline constexpr std::string_view grid_bridge = R"(
void kiln_linked_grid_sync() { kiln_wait(kiln_Thread::grid_sync); }
)";

// On a GPU, that wait would be a fault that lasts.
inline constexpr std::string_view refusing_grid_bridge = R"(
void kiln_linked_grid_sync() {
  kiln_self->report(kiln_self, {"linked code waits for the whole grid, but the launch is not cooperative",
                                "Give external_function the option {.cooperative = true}",
                                {{"waits for the grid", kiln_self->site, blockIdx, threadIdx}}});
}
)";

inline void compile_for_cpu(const LinkJob& job, const JobInput& input, const std::string& object) {
  const std::string name = input.given.name();
  if (input.given.kind != CodeKind::cu) {
    fail<CompileError>({name, " needs a GPU: the CPU device can link only .cu code"});
  }
  const ScratchFolder copies;
  copies.write("cooperative_groups.h", "");  // The shim has it.
  const std::string source = input.files.unpack(copies, [](std::string text) { return text; });
  const std::string path =
      copies.write("linked.cpp", concat({cpu_thread_source, linked_file_shim, source, job.checks}));
  std::vector<std::string> command = job.plain.command;
  input.add_flags(command, copies);
  command.insert(command.end(), {"-c", path, "-o", object});
  if (const ProgramResult result = run_program(command); !result.failure.empty()) {
    fail<CompileError>(
        {command.front(), " refused ", name, ", for the CPU device:\n", result.output});
  }
}

inline Binary link_for_cpu(const LinkJob& job, const std::string& source) {
  const ScratchFolder scratch;
  Compiler compiler = job.plain;
  for (const JobInput& input : job.inputs) {
    compiler.command.push_back(scratch.path(concat({compiler.command.size(), ".o"})));
    compile_for_cpu(job, input, compiler.command.back());
  }
  // The program that loads it may have functions of the same names.
  compiler.command.emplace_back("-Wl,-Bsymbolic");
  try {
    return compiler.run(compiler, concat({source, thread_bridge,
                                          job.cooperates ? grid_bridge : refusing_grid_bridge}));
  } catch (const CompileError& error) {
    fail<CompileError>({link_advice, ". ", error.what()});
  }
}

}  // namespace kiln::detail
