// Ties printed source to the user's file and line.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <string>

#include <kiln/core/text.hpp>

namespace kiln::detail {

/// Compilers would put the working directory before a relative path themselves, but then the
/// cache's key would lack it.
inline std::string absolute_path(std::string_view path) {
  std::array<char, PATH_MAX> folder;
  if (path.starts_with('/') || ::getcwd(folder.data(), folder.size()) == nullptr) {
    return std::string(path);
  }
  return concat({folder.data(), "/", path});
}

inline std::string line_directive(SourceLocation where) {
  std::string line = concat({"#line ", std::max(where.line, 1), " \""});
  for (const char letter : absolute_path(where.file)) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte >= ' ' && byte <= '~' && letter != '"' && letter != '\\') {
      line += letter;
    } else {
      append(line, {"\\", byte >> 6, byte >> 3 & 7, byte & 7});
    }
  }
  return line += "\"\n";
}

}  // namespace kiln::detail
