// Finds lines of a test by their text, so that formatting cannot move them.
#pragma once

#include <fstream>
#include <stdexcept>
#include <string>

#include "support/testing.hpp"

namespace testing {

/// The number of the nearest line that holds `code`, at or above the caller's.
inline int line_of(const std::string& code,
                   kiln::detail::SourceLocation where = kiln::detail::SourceLocation::current()) {
  std::ifstream file(where.file);
  std::string text;
  int found = 0;
  for (int line = 1; line <= where.line && std::getline(file, text); ++line) {
    if (contains(text.substr(0, text.find("_of(\"")), code)) found = line;
  }
  if (found == 0) throw std::runtime_error("no line above holds " + code);
  return found;
}

/// The same as messages give it, as in "errors_test.cpp:12".
inline std::string place_of(const std::string& code, kiln::detail::SourceLocation where =
                                                         kiln::detail::SourceLocation::current()) {
  return here(line_of(code, where) - where.line, where);
}

}  // namespace testing
