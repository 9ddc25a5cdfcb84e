// Ties printed source to the user's file and line.
#pragma once

#include <algorithm>
#include <string>

#include <kiln/core/os/files.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// A compiler would resolve a relative path itself, but then the cache's key would lack the working
/// directory.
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
