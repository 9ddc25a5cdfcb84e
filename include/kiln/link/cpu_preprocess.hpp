// Preprocesses a .cu input for the CPU device. The result holds all that the host's compiler read,
// so it is both the cache's key and what is compiled.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/core/os/scratch_folder.hpp>
#include <kiln/core/os/subprocess.hpp>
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

/// Turns `extern T name[]` into a reference to the pointer to the block's dynamic shared memory,
/// and leaves any other declaration as it is.
inline std::string lower_dynamic_shared(std::string declaration) {
  const std::size_t open = declaration.find('[');
  const std::size_t close = declaration.find_first_not_of(" \n", open + 1);
  if (open == declaration.npos || close == declaration.npos || declaration[close] != ']')
    return declaration;
  std::size_t start = declaration.find_last_not_of(" \n", open - 1);
  while (start > 0 && is_word(declaration[start - 1])) --start;
  const std::string name = declaration.substr(start, open - start);
  return concat({replace_all(declaration.substr(0, start), "extern ", "static "), "(*const& ", name,
                 ")", declaration.substr(close + 1), " = reinterpret_cast<decltype(", name,
                 ")>(kiln_linked::dynamic_shared)"});
}

/// Gives each `__shared__` its meaning, which no macro can. A thread of the host runs one block at
/// a time, so `thread_local` memory is the block's own.
inline std::string lower_shared(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(shared_mark)) != text.npos;) {
    const std::size_t start = text.find_last_of(";{}\n", at) + 1;
    const std::size_t end = std::min(text.find(';', at), text.size());
    append(result,
           {text.substr(0, start), lower_dynamic_shared(replace_all(text.substr(start, end - start),
                                                                    shared_mark, "thread_local"))});
    text.remove_prefix(end);
  }
  return result += text;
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

  std::string text = lower_shared(read_file(work.path("linked.ii")).value_or(""));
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
