// What can be read from a cubin, with no GPU.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <kiln/backend/cuda/elf.hpp>
#include <kiln/backend/cuda/toolkit_files.hpp>
#include <kiln/core/os/scratch_folder.hpp>
#include <kiln/core/os/subprocess.hpp>

namespace kiln::detail {

/// The bytes of a section, or 0 if there is none of that name.
inline std::size_t section_size(const std::string& cubin, std::string_view name) {
  std::size_t size = 0;
  for_each_section(cubin, [&](std::string_view own_name, const Elf64_Shdr& section) {
    if (own_name == name) size = section.sh_size;
  });
  return size;
}

/// On every architecture that NVRTC knows, a multiprocessor has four files of 16384 registers, and
/// a warp takes them from one file, 256 at a time.
constexpr int threads_that_fit(int registers) {
  const int per_warp = (std::max(registers, 1) * 32 + 255) / 256 * 256;
  return std::min(16384 / per_warp * 4 * 32, 1024);
}

inline std::string disassemble(const std::string& cubin, const char* flag, SourceLocation where) {
  const std::string program = find_toolkit_program("nvdisasm");
  if (program.empty()) {
    fail<CompileError>(where,
                       {"SASS needs nvdisasm, which is neither on PATH nor in the CUDA "
                        "Toolkit's bin folder. Install the toolkit's cuda-nvdisasm package"});
  }
  const ScratchFolder scratch;
  ProgramResult result =
      run_program({program, "--print-code", flag, scratch.write("kernel.cubin", cubin)});
  if (!result.failure.empty()) {
    fail<CompileError>(where, {program, " ", result.failure, ":\n", result.output});
  }
  return std::move(result.output);
}

}  // namespace kiln::detail
