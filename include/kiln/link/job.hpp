// All that one link needs beside the kernel's source.
#pragma once

#include <string>
#include <vector>

#include <kiln/backend/compiler.hpp>
#include <kiln/backend/cuda/odd_paths.hpp>
#include <kiln/core/options.hpp>
#include <kiln/link/input.hpp>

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
  std::string checks;  ///< Follows each .cu input.
  bool cooperates;     ///< Whether linked code may wait for the whole grid.
  bool has_clusters;   ///< Of more than one block.
  std::vector<LinkPart> parts{};
  OddPaths paths{};              ///< Those that are masked in the parts.
  bool has_odd_folders = false;  ///< Whether a header may have a path that ptxas cannot take.
};

inline constexpr const char* link_advice =
    "Each external function must be defined once, as extern \"C\" __device__, in code that is "
    "given to external_function";

}  // namespace kiln::detail
