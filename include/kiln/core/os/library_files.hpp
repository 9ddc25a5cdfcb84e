// Tells the user's source files from the library's.
#pragma once

#include <string_view>

namespace kiln::detail {

/// Whether a file is neither one of kiln's headers nor one of the C++ library's.
inline bool is_users_file(std::string_view file) {
  constexpr std::string_view self = __FILE__;
  constexpr std::string_view root = self.substr(0, self.rfind("core/"));
  // An installed kiln::compiled was built from other paths than those that its users include.
  return !file.starts_with(root) && file.find("include/kiln/") == std::string_view::npos &&
         file.find("/include/c++/") == std::string_view::npos;
}

}  // namespace kiln::detail
