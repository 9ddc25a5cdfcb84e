// Printed source to a shared object, by the machine's own C++ compiler.
#pragma once

#include <string>

#include <kiln/backend/compiler.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/subprocess.hpp>

namespace kiln::detail {

inline std::string find_host_compiler() {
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

inline Binary run_host_compiler(const Compiler& compiler, const std::string& source) {
  const ScratchFolder scratch;
  const std::string object = scratch.path("kernel.so");
  std::vector<std::string> command = compiler.command;
  for (const std::string& word :
       {scratch.write("kernel.cpp", source), std::string("-o"), object, std::string("-lm")}) {
    command.push_back(word);
  }
  const ProgramResult result = run_program(std::move(command));
  auto image = result.failure.empty() ? read_file(object) : std::nullopt;
  if (!image) {
    fail<CompileError>({compiler.command.front(), " ",
                        result.failure.empty() ? "wrote no output" : result.failure, ":\n",
                        result.output, "\nThe source was:\n", source});
  }
  return {std::move(*image), {}, {}};
}

inline bool host_has_fma() {
#ifdef __x86_64__
  return __builtin_cpu_supports("fma");
#else
  return false;  // It needs no flag.
#endif
}

inline Compiler host_compiler(const Modes& modes) {
  const std::string path = find_host_compiler();
  Compiler compiler{file_identity(path), {path}, run_host_compiler};
  // -nostdlib halves the time. A kernel finds the C library in the process that loads it.
  for (const char* flag :
       {"-std=c++20", "-shared", "-fPIC", "-pipe", "-nostdlib", "-w", "-fvisibility=hidden",
        "-fno-exceptions", "-fno-strict-aliasing", "-fwrapv", "-fno-math-errno", "-fsigned-char",
        modes.optimize ? "-O2" : "-O0", modes.fma ? "-ffp-contract=fast" : "-ffp-contract=off",
        modes.debug      ? "-g"
        : modes.lineinfo ? "-g1"
                         : "-g0"}) {
    compiler.command.emplace_back(flag);
  }
  if (host_has_fma()) compiler.command.emplace_back("-mfma");
  return compiler;
}

}  // namespace kiln::detail
