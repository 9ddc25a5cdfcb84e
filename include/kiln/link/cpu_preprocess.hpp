// Preprocesses a .cu input for the CPU device. The result holds all that the host's compiler read,
// so it is both the cache's key and what is compiled.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/core/os/subprocess.hpp>
#include <kiln/link/cpu_shared_memory.hpp>
#include <kiln/link/cpu_shim.hpp>
#include <kiln/link/job.hpp>

namespace kiln::detail {

/// Unlike a printed kernel, a user's file may need the C++ library and exceptions.
inline std::vector<std::string> host_command(const LinkJob& job) {
  std::vector<std::string> command = job.plain.command;
  std::erase(command, "-nostdlib");
  std::erase(command, "-fno-exceptions");
  return command;
}

inline std::string refusal_for_cpu(const std::vector<std::string>& command, std::string_view name,
                                   const ProgramResult& result) {
  return concat({command.front(), " refused ", name, ", for the CPU device (it ", result.failure,
                 "). Put what only a GPU has under #ifdef __CUDA_ARCH__\n", result.output});
}

inline LinkPart preprocess_for_cpu(const LinkInput& input, const LinkJob& job) {
  const ScratchFolder stand_ins, work;
  // The shim has what device code needs of these, even where there is no toolkit.
  for (const char* name : {"cooperative_groups.h", "cuda.h", "cuda_runtime.h", "cuda_runtime_api.h",
                           "device_launch_parameters.h", "vector_types.h"}) {
    stand_ins.write(name, "");
  }
  const std::string source = work.write(
      "linked.cpp", linked_file_shim() + translation_unit(input, source_path(input), job.checks));
  std::vector<std::string> command = host_command(job);
  for (const std::string& folder : include_path(input, stand_ins.path()))
    command.push_back(concat({"-I", folder}));
  command.insert(command.end(), {"-E", source, "-o", work.path("linked.ii")});
  if (const ProgramResult result = run_program(command, work.path()); !result.failure.empty())
    fail<CompileError>(input.where, {refusal_for_cpu(command, input.name(), result)});

  std::string text = lower_shared(read_file(work.path("linked.ii")).value_or(""), input, job);
  // cuRAND's headers declare these for compilers other than nvcc, and the shim has its own.
  for (const char* declaration : {"extern const dim3 blockDim;", "extern const uint3 threadIdx;"})
    text = replace_all(text, declaration, "");
  for (const ScratchFolder* folder : {&stand_ins, &work})
    text = replace_all(text, folder->path(), "/kiln");
  return {CodeKind::cu, std::move(text), input.name()};
}

/// A hash, since the text runs to megabytes. Without line info, the paths in the preprocessor's
/// line markers are left out, so that moving the files costs no compile.
inline std::string preprocessed_key(std::string_view text, bool with_paths) {
  std::string kept;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    const bool is_marker = line.size() > 2 && line.starts_with("# ") && is_digit(line[2]);
    kept += is_marker && !with_paths ? line.substr(0, line.find('"')) : line;
  }
  return concat({kept.size(), " ", std::hash<std::string>{}(kept)});
}

}  // namespace kiln::detail
