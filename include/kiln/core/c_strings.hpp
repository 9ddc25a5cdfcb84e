// A list of words as C libraries take it.
#pragma once

#include <string>
#include <vector>

namespace kiln::detail {

/// The pointers end with a null one, and are good while `words` is.
inline std::vector<const char*> c_strings(const std::vector<std::string>& words) {
  std::vector<const char*> pointers(words.size() + 1);
  for (std::size_t k = 0; k < words.size(); ++k) pointers[k] = words[k].c_str();
  return pointers;
}

}  // namespace kiln::detail
