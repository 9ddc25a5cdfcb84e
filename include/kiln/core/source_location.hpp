// A place in the user's program.
#pragma once

#include <string_view>

/// The last parameter of a public function, which gives it the line of its caller.
#define KILN_WHERE detail::SourceLocation where = detail::SourceLocation::current()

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

/// Whether a file is neither one of kiln's headers nor one of the C++ library's.
inline bool is_users_file(std::string_view file) {
  constexpr std::string_view self = __FILE__;
  constexpr std::string_view root = self.substr(0, self.rfind("core/"));
  // An installed kiln::compiled was built from other paths than those that its users include.
  return !file.starts_with(root) && file.find("include/kiln/") == std::string_view::npos &&
         file.find("/include/c++/") == std::string_view::npos;
}

}  // namespace kiln::detail
