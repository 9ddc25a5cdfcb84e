// Users' text as a literal, so that it stays text in printed source.
#pragma once

#include <string>
#include <string_view>

#include <kiln/core/text.hpp>

namespace kiln::detail {

/// A C string literal for any bytes.
inline std::string quoted(std::string_view text) {
  std::string out = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\' || letter == '?') out += '\\';
    if (letter == '\n') {
      out += "\\n";
    } else if (byte < ' ' || byte > '~') {
      append(out, {"\\", byte / 64, byte / 8 % 8, byte % 8});
    } else {
      out += letter;
    }
  }
  return out += '"';
}

}  // namespace kiln::detail
