// All that one link needs beside the kernel's source.
#pragma once

#include <string>
#include <vector>

#include <kiln/backend/backend.hpp>
#include <kiln/backend/cuda/odd_paths.hpp>
#include <kiln/backend/cuda/toolkit_files.hpp>
#include <kiln/codegen/line_directive.hpp>
#include <kiln/core/options.hpp>
#include <kiln/link/linkable.hpp>
#include <kiln/link/prototype.hpp>

namespace kiln::detail {

/// An input that depends on no file any more. One that was a .cu file is preprocessed text for the
/// CPU device, and LTO-IR or PTX for a GPU.
struct LinkPart {
  CodeKind kind;
  std::string bytes;
  std::string name;  ///< For messages.
};

struct LinkJob {
  bool has_line_info() const { return modes.debug || modes.lineinfo; }
  bool uses_lto() const { return !modes.debug && modes.optimize; }

  Compiler plain;  ///< For a kernel that links nothing.
  Modes modes;
  std::string checks;  ///< The checks of signatures, appended to each .cu input.
  bool cooperates;     ///< Whether linked code may wait for the whole grid.
  bool has_clusters;   ///< Of more than one block.
  std::vector<LinkPart> parts{};
  OddPaths paths{};              ///< The paths that are masked in the parts.
  bool has_odd_folders = false;  ///< Whether a header may have a path that ptxas cannot take.
};

inline constexpr const char* link_advice =
    "Each external function must be defined once, as extern \"C\" __device__, in code that is "
    "given to external_function";

inline std::string source_path(const LinkInput& input) {
  return input.path.empty() ? "/kiln/from_memory.cu" : input.path;
}

/// What either compiler is given for a .cu input. Messages will name `path` as its file. The
/// defines are lines of the text and not flags, so that one such as `T=float` cannot reach the code
/// that kiln puts in front.
inline std::string translation_unit(const LinkInput& input, const std::string& path,
                                    std::string_view checks) {
  std::string text(signature_checker);
  text += "#line 1 \"LinkOptions::defines\"\n";
  for (const std::string_view define : input.options.defines) {
    const std::size_t equals = define.find('=');
    append(text, {"#define ", define.substr(0, equals), " ",
                  equals == define.npos ? "1" : define.substr(equals + 1), "\n"});
  }
  return concat({text, line_directive({path.c_str(), 1}), input.bytes, "\n\n", checks});
}

/// Where `#include` looks, in order. `stand_ins` has the headers that only kiln provides.
inline std::vector<std::string> include_path(const LinkInput& input, const std::string& stand_ins) {
  std::vector<std::string> folders = input.user_folders();
  if (const std::string toolkit = toolkit_include_folder(); !toolkit.empty()) {
    folders.insert(folders.end(), {toolkit, toolkit + "/cccl"});
  }
  folders.push_back(stand_ins);
  return folders;
}

}  // namespace kiln::detail
