// What can be read from a cubin, and from the log of its compiler, with no GPU.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <kiln/backend/cuda/toolkit_files.hpp>
#include <kiln/core/geometry.hpp>
#include <kiln/core/os/subprocess.hpp>
#include <kiln/core/parse/elf.hpp>
#include <kiln/core/resources.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// An image that is PTX has no sections.
inline void for_each_section(const std::string& cubin, SectionVisitor visit) {
  if (cubin.size() < sizeof(Elf64_Ehdr) || !cubin.starts_with(ELFMAG)) return;
  for_each_elf_section(
      [&](std::uint64_t offset, std::uint64_t count) { return cubin.substr(offset, count); },
      visit);
}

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
  const int per_warp = round_up(std::max(registers, 1) * warp_size, 256);
  return std::min(16384 / per_warp * 4 * warp_size, most_block_threads);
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

/// The number before `label` in ptxas's report, or 0.
inline int number_before(std::string_view log, std::string_view label) {
  const std::size_t end = log.find(label);
  if (end == std::string_view::npos) return 0;
  const std::size_t start = log.find_last_not_of("0123456789", end - 1) + 1;
  return static_cast<int>(whole_number(log.substr(start, end - start)).value_or(0));
}

/// From what `ptxas -v` prints.
[[gnu::cold]] inline Resources read_resources(std::string_view log) {
  constexpr std::string_view frame = " bytes stack frame";
  int all_frames = 0;
  for (std::string_view rest = log; rest.find(frame) != std::string_view::npos;
       rest.remove_prefix(rest.find(frame) + frame.size()))
    all_frames += number_before(rest, frame);
  // The kernel's own figures follow this line. Those of device functions may come before it.
  log.remove_prefix(std::min(log.find("Compiling entry"), log.size()));
  return {.registers = number_before(log, " registers"),
          .spill_bytes = number_before(log, " bytes spill stores"),
          .shared_bytes = number_before(log, " bytes smem"),
          .local_bytes = number_before(log, frame),
          .function_bytes = all_frames - number_before(log, frame)};
}

}  // namespace kiln::detail
