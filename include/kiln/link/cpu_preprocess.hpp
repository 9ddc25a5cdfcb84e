// Preprocesses a .cu input for the CPU device. The result holds all that the host's compiler read,
// so it is both the cache's key and what is compiled.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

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

/// Cuts each `alignas(...)` out of a declaration, and gives them all.
inline std::string take_alignments(std::string& text) {
  std::string taken;
  for (std::size_t at = 0; (at = text.find("alignas", at)) != text.npos; ++at) {
    std::size_t end = text.find_first_not_of(" \n", at + 7);
    if (end == text.npos || text[end] != '(') continue;
    for (int depth = 1; depth > 0 && ++end < text.size();)
      depth += (text[end] == '(') - (text[end] == ')');
    taken += text.substr(at, end + 1 - at);
    text.replace(at, end + 1 - at, " ");
  }
  return taken;
}

/// Defines each `name[]` of a declaration as a reference to the pointer to the block's dynamic
/// shared memory. A name that its scope has defined already gets an unused one in its place.
inline std::string lower_dynamic_shared(std::string text, std::string_view scope,
                                        std::set<std::string>& seen) {
  for (std::size_t end = text.size(), at = end; at > 0 && (at = text.rfind('[', at - 1)) < end;) {
    const std::size_t close = text.find_first_not_of(" \n", at + 1);
    if (close == text.npos || text[close] != ']') continue;
    std::string name;
    for (at = text.find_last_not_of(" \n", at - 1) + 1; at > 0 && is_word(text[at - 1]);)
      name.insert(0, 1, text[--at]);
    while (!seen.insert(concat({scope, " ", name})).second) name.insert(0, "kiln_");
    text.insert(end, " = reinterpret_cast<decltype(" + name + ")>(kiln_linked::dynamic_shared)");
    text.replace(at, close + 1 - at, "(*const& " + name + ")");
    end = std::min(text.rfind(',', at), at);
  }
  return text;
}

/// The place of the quote that ends the string literal which `open` starts.
inline std::size_t closing_quote(std::string_view text, std::size_t open) {
  if (text[open - 1] == 'R') {
    const std::string end =
        concat({")", text.substr(open + 1, text.find('(', open) - open - 1), "\""});
    return std::min(text.find(end, open), text.size()) + end.size() - 1;
  }
  while (++open < text.size() && text[open] != '"' && text[open] != '\n')
    open += text[open] == '\\';
  return open;
}

/// Gives each `__shared__` its meaning, which no macro can. A thread of the host runs one cluster
/// at a time, so `thread_local` memory is a block's own only if the cluster has no others.
inline std::string lower_shared(const std::string& text, const LinkInput& input,
                                const LinkJob& job) {
  std::string result;
  std::vector<std::string> scopes{""};  // A namespace is known by its name, any other by its place.
  std::set<std::string> seen;
  std::size_t copied = 0, start = 0, statement = 0;  // Only `start` moves at each new line.
  for (std::size_t at = 1, end = text.rfind(shared_mark) + 1; at < end; ++at) {
    if (text[at + 1] == '\'' && (text[at - 1] == '\'' || text[at - 1] == '\\')) continue;
    if (text[at] == '"') {
      at = std::min(closing_quote(text, at), end);
    } else if (text[at] == '{') {
      std::string head = text.substr(statement, at - statement);
      std::erase_if(head, [](char letter) { return letter == ' ' || letter == '\n'; });
      const bool reopens = head.starts_with("namespace");
      const bool is_linkage = head.starts_with("extern\"") && head.ends_with('"');
      scopes.push_back(scopes.back() + (reopens ? head : is_linkage ? "" : concat({" ", at})));
    } else if (text[at] == '}' && scopes.size() > 1) {
      scopes.pop_back();
    } else if (text.compare(at, shared_mark.size(), shared_mark) == 0) {
      at = std::min(text.find(';', at), text.size());
      std::string fixed = replace_all(text.substr(start, at - start), shared_mark, "thread_local");
      const std::string aligned = take_alignments(fixed);  // C++ allows them only in front.
      const std::string dynamic = lower_dynamic_shared(fixed, scopes.back(), seen);
      if (dynamic == fixed && job.has_clusters) {
        fail<CompileError>(input.where,
                           {input.name(), " has static __shared__ memory, which the CPU device ",
                            "cannot give to each block of a .cluster. Use extern __shared__"});
      }
      result.append(text, copied, start - copied);
      result += dynamic == fixed ? aligned + fixed : replace_all(dynamic, "extern ", "static ");
      copied = at;
    }
    if (std::string_view(";{}\n").find(text[at]) == text.npos) continue;
    if (text[at] != '\n' || text[start] == '#') statement = at + 1;
    start = at + 1;
  }
  return result.append(text, copied);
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
