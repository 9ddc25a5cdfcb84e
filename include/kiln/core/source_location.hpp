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

/// As a member `where{}` of an aggregate, gives the place of the user's braces. There, g++ would
/// give a plain `current()` the place of the member.
struct BracesLocation : SourceLocation {
  constexpr BracesLocation(SourceLocation where = current()) : SourceLocation(where) {}
};

}  // namespace kiln::detail
