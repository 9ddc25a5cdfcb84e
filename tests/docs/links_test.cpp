// Every relative link in the manual leads to a file, and every #anchor to a heading.
#include <doctest/doctest.h>

#include <map>
#include <regex>
#include <set>

#include "docs/markdown.hpp"
#include "support/programs.hpp"

using namespace testing;
namespace fs = std::filesystem;

namespace {

/// The anchors that GitHub gives to a page's headings.
std::set<std::string> anchors_of(const fs::path& page) {
  static const std::regex link_target(R"(\]\([^)]*\))");
  std::set<std::string> anchors;
  std::map<std::string, int> uses;
  for (const Section& section : read_sections(page)) {
    std::string anchor;
    for (const char c : std::regex_replace(section.heading, link_target, "")) {
      if (c == ' ' || c == '-') anchor += '-';
      if (is_word_character(c)) anchor += static_cast<char>(std::tolower(c));
    }
    const int earlier = uses[anchor]++;
    anchors.insert(earlier == 0 ? anchor : anchor + "-" + std::to_string(earlier));
  }
  return anchors;
}

/// The targets of a page's links and images that lead nowhere, each followed by a space.
std::string broken_links(const fs::path& page) {
  // The target of [text](target), of [label]: target, or of an HTML tag.
  static const std::regex link(R"re((?:\]\(|\n\[[^\]\n]+\]: +|\b(?:src|href)=")([^\s)"]+))re");
  static const std::regex absolute("^[a-z]+:");
  std::string broken;
  for (const Section& section : read_sections(page)) {
    const std::string& prose = section.prose;
    for (std::sregex_iterator match(prose.begin(), prose.end(), link), end; match != end; ++match) {
      const std::string target = (*match)[1];
      if (std::regex_search(target, absolute)) continue;
      const std::size_t hash = target.find('#');
      const fs::path file = hash == 0 ? page : page.parent_path() / target.substr(0, hash);
      const bool names_heading = hash != std::string::npos && file.extension() == ".md";
      if (!fs::exists(file) ||
          (names_heading && !anchors_of(file).contains(target.substr(hash + 1))))
        broken += target + " ";
    }
  }
  return broken;
}

}  // namespace

TEST_CASE("a link to a missing file or heading is found, and code is not taken for a link") {
  const TemporaryFolder folder;
  folder.write("other.md",
               "# [`<a/b_c.hpp>`](x.md), Split-K\n## Twice\n## Twice\n```\n# No\n```\n");
  const std::string page = folder.write(
      "page.md",
      "# Here\n[a](#here) [`b`](other.md#ab_chpp-split-k) [c](other.md#twice-1) [d](https://a.b)\n"
      "`[&](auto i)` ``a`[k](b)``\n```cpp\nf[k](x);\n```\n"
      "[e](#gone) [f\ng](gone.md) [h](other.md#no) <img src=\"gone.svg\">\n\n[i]: gone.txt\n");
  CHECK(broken_links(page) == "#gone gone.md other.md#no gone.svg gone.txt ");
}

TEST_CASE("the manual's links lead somewhere") {
  const fs::path root = KILN_TEST_SOURCE_DIR;
  std::vector<fs::path> pages{root / "README.md", root / "CHANGELOG.md"};
  for (const char* folder : {"docs", "examples"}) {
    for (const auto& entry : fs::recursive_directory_iterator(root / folder)) {
      if (entry.path().extension() == ".md") pages.push_back(entry.path());
    }
  }
  for (const fs::path& page : pages) {
    const std::string broken = broken_links(page);
    if (!broken.empty()) FAIL_CHECK(page.string(), " has links that lead nowhere: ", broken);
  }
}
