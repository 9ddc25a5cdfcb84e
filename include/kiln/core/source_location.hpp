// A place in the user's program.
#pragma once

namespace kiln::detail {

/// Stands in for `std::source_location`, which clang 14 lacks.
struct SourceLocation {
  const char* file = nullptr;
  int line = 0;

  /// As a default argument, gives the caller's place.
  static constexpr SourceLocation current(const char* file = __builtin_FILE(),
                                          int line = __builtin_LINE()) {
    return {file, line};
  }
};

}  // namespace kiln::detail
