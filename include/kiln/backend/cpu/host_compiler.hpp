// Printed source to a shared object, by the machine's own C++ compiler.
#pragma once

#include <elf.h>

#include <array>
#include <cstring>
#include <string>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cpu/fiber.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/os/processor.hpp>
#include <kiln/core/os/subprocess.hpp>

namespace kiln::detail {

[[gnu::cold]] inline std::string find_host_compiler() {
  if (const std::string_view chosen = settings::text("KILN_CXX"); !chosen.empty()) {
    std::string path = find_program(chosen);
    if (path.empty()) {
      fail<CompileError>({"KILN_CXX is \"", chosen,
                          "\", but there is no such program. Set it to the name or the "
                          "path of a C++ compiler, or unset it and install g++"});
    }
    return path;
  }
  for (const char* name : {"g++", "clang++", "c++"}) {
    if (std::string path = find_program(name); !path.empty()) return path;
  }
  fail<CompileError>(
      {"the CPU device needs a C++ compiler, and PATH has no g++, clang++ or c++. Install g++, "
       "or set KILN_CXX to a compiler"});
}

/// Loading a library that is cut short would crash. Linkers put its table of sections last.
inline bool is_whole_library(std::string_view image) {
  Elf64_Ehdr header;
  if (image.size() < sizeof header || !image.starts_with(ELFMAG)) return false;
  std::memcpy(&header, image.data(), sizeof header);
  return header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize <= image.size();
}

[[gnu::cold]] inline Binary run_host_compiler(const Compiler& compiler, const std::string& source) {
  const ScratchFolder scratch;
  const std::string object = scratch.path("kernel.so");
  std::vector<std::string> command = compiler.command;
  // The linker's two flags leave a kernel with two of the process's 65,530 mappings, not five.
  // libgcc divides and converts 128-bit integers.
  command.insert(command.end(), {scratch.write("kernel.cpp", source), "-o", object, "-lm", "-lgcc",
                                 "-Wl,-z,noseparate-code,-z,norelro"});
  // A compiler that crashes leaves its own temporary files, so they go in the same folder.
  const ProgramResult result = run_program(command, scratch.path());
  std::string image = read_file(object).value_or("");
  if (result.failure.empty() && is_whole_library(image)) return {std::move(image), {}, {}};

  const std::string& name = compiler.command.front();
  if (result.has_exited && !result.failure.empty()) {
    fail<CompileError>(
        {name, " ", result.failure, ":\n", result.output, "\nThe source was:\n", source});
  }
  fail<CompileError>({name, " ", result.failure.empty() ? "wrote no whole library" : result.failure,
                      ". Repair it, or set KILN_CXX to another C++ compiler",
                      result.output.empty() ? "" : ". It said:\n", result.output});
}

/// g++'s flags for a kernel whose threads are loops. kiln has already done most of what -O2 would
/// add, which would make such a kernel take half as long again to compile.
inline constexpr std::array loop_flags{"-O1",
                                       "-ftree-vectorize",
                                       "-fvect-cost-model=dynamic",
                                       "-funswitch-loops",
                                       "-fno-thread-jumps",
                                       "-ftree-pre",
                                       "-finline-small-functions",
                                       "-fexpensive-optimizations",
                                       "-fpeephole2",
                                       "-falign-loops",
                                       "-ftree-switch-conversion",
                                       "--param=max-completely-peel-times=4"};

[[gnu::cold]] inline Compiler host_compiler(
    const Modes& modes, const InstructionSet& instructions = host_instructions()) {
  const std::string path = find_host_compiler();
  Compiler compiler{file_identity(path), {path}, run_host_compiler};
  const char* const debug_info = modes.debug ? "-g" : modes.lineinfo ? "-g1" : "-g0";
  // -nostdlib halves the time. A kernel finds the C library in the process that loads it.
  for (const char* flag :
       {"-std=c++20", "-shared", "-fPIC", "-pipe", "-nostdlib", "-w", "-fvisibility=hidden",
        "-fno-exceptions", "-fno-strict-aliasing", "-fwrapv", "-fno-math-errno", "-fsigned-char",
        modes.optimize ? "-O2" : "-O0",
        modes.fma && !modes.as_loops ? "-ffp-contract=fast" : "-ffp-contract=off", debug_info}) {
    compiler.command.emplace_back(flag);
  }
  for (const char* extension : instructions.extensions)
    compiler.command.push_back(concat({"-m", extension}));
  // Without this, a branch between floats would keep its loop from being vectorised.
  if (modes.as_loops) compiler.command.emplace_back("-fno-trapping-math");
  if (path.find("clang", path.rfind('/') + 1) != std::string::npos) {
    // By default it takes only 256 levels, and a kernel's blocks and expressions may have more.
    compiler.command.emplace_back("-fbracket-depth=20000");
  } else {
    // Kernels always round to nearest. But without this, g++ folds `0.0f - abs(x)` to a negation
    // even at -O0, and so gives -0 where IEEE 754 and a GPU give +0.
    compiler.command.emplace_back("-frounding-math");
    if (modes.as_loops)
      compiler.command.insert(compiler.command.end(), loop_flags.begin(), loop_flags.end());
  }
#if defined(__x86_64__)
  compiler.command.emplace_back("-mcx16");  // For atomic_cas of 16 bytes.

  // The loader would refuse a library that is not marked as fit for shadow stacks.
  if (has_shadow_stack()) compiler.command.emplace_back("-fcf-protection");
#elif defined(__aarch64__)
  // By default an atomic calls a function of the static libgcc, whose start-up code a kernel lacks.
  compiler.command.emplace_back("-mno-outline-atomics");
#endif
  return compiler;
}

}  // namespace kiln::detail
