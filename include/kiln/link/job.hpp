// All that one link needs beside the kernel's source.
#pragma once

#include <string>
#include <vector>

#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/link/source_files.hpp>

namespace kiln::detail {

struct JobInput {
  const LinkInput& given;
  SourceFiles files;

  /// `copies` is where the files were unpacked.
  void add_flags(std::vector<std::string>& command, const ScratchFolder& copies) const {
    std::vector<std::string> folders = given.include_folders();
    if (const std::string toolkit = toolkit_include_folder(); !toolkit.empty()) {
      folders.insert(folders.end(), {toolkit, toolkit + "/cccl"});
    }
    folders.push_back(copies.path());
    for (const std::string& folder : folders) command.push_back(concat({"-I", folder}));
    for (const std::string& define : given.options.defines)
      command.push_back(concat({"-D", define}));
  }
};

struct LinkJob {
  Compiler plain;  ///< For a kernel that links nothing.
  Modes modes;
  std::vector<JobInput> inputs;
  std::string checks;  ///< Follows each .cu input.
  bool cooperates;     ///< Whether linked code may wait for the whole grid.
};

inline constexpr const char* link_advice =
    "Each external function must be defined once, as extern \"C\" __device__, in code that is "
    "given to external_function";

}  // namespace kiln::detail
