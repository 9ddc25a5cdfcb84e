// A place where a kernel can fail.
#pragma once

#include <string>
#include <type_traits>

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
concept TakesMessage = std::is_constructible_v<Exception, const std::string&> ||
                       std::is_constructible_v<Exception, const char*>;

template <class Exception>
[[noreturn]] void raise_as(const std::string& message) {
  if constexpr (std::is_constructible_v<Exception, const std::string&>) {
    throw Exception(message);
  } else if constexpr (TakesMessage<Exception>) {
    // Such a class may keep the pointer, so the text must outlive this call.
    thread_local std::string kept;
    throw Exception((kept = message).c_str());
  } else {
    throw Exception();
  }
}

}  // namespace kiln::detail
