// A place where a kernel can fail.
#pragma once

#include <string>

#include <kiln/core/source_location.hpp>

namespace kiln::detail {

/// The printed source holds only a site's number, so a new message or line compiles nothing.
struct Site {
  SourceLocation where;
  std::string message;
  bool shows_values = false;  ///< Whether `{}` in the message stands for the reported values.
  void (*raise)(const std::string& message) = nullptr;
};

template <class Exception>
[[noreturn]] void raise_as(const std::string& message) {
  throw Exception(message);
}

}  // namespace kiln::detail
