// As much of Markdown as the tests of the manual need.
#pragma once

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace testing {

/// A heading and what follows it, up to the next heading. Fenced blocks are left out.
struct Section {
  std::string heading;  ///< As it is written, after the #s. Empty before a page's first.
  std::string prose;    ///< The heading and the text, outside backticks.
  std::string code;     ///< What they have inside backticks.
};

inline bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

inline std::vector<Section> read_sections(const std::filesystem::path& page) {
  std::ifstream file(page);
  if (!file) throw std::runtime_error("cannot read " + page.string());
  std::vector<Section> sections(1);
  bool is_fenced = false;
  std::size_t open_ticks = 0;  // A run of backticks is closed by one of the same length.
  for (std::string line; std::getline(file, line);) {
    const std::size_t indent = std::min(line.find_first_not_of(' '), line.size());
    const bool is_fence = line.compare(indent, 3, "```") == 0;
    is_fenced ^= is_fence;
    if (is_fence || is_fenced) continue;
    const std::size_t level = line.find_first_not_of('#');
    if (level > 0 && level < line.size() && line[level] == ' ')
      sections.push_back({line.substr(level + 1), "", ""});
    if (line.empty()) open_ticks = 0;
    line += '\n';
    for (std::size_t k = 0; k < line.size();) {
      const std::size_t ticks = line.find_first_not_of('`', k) - k;
      if (ticks > 0 && (open_ticks == 0 || open_ticks == ticks)) open_ticks ^= ticks;
      (open_ticks > 0 ? sections.back().code : sections.back().prose) += ticks > 0 ? ' ' : line[k];
      k += std::max<std::size_t>(ticks, 1);
    }
  }
  return sections;
}

}  // namespace testing
