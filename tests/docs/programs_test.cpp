// Each page starts with a whole program, whose test fails if it does not print what the page says.
#include <filesystem>
#include <fstream>
#include <set>

#include "package/commands.hpp"

using namespace testing;
namespace fs = std::filesystem;

namespace {

std::string text_of(const fs::path& path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

}  // namespace

TEST_CASE("the first C++ of each page that teaches a task is a whole program") {
  const std::set<fs::path> others{"architecture.md", "install.md", "performance.md",
                                  "reference.md"};
  for (const auto& entry : fs::directory_iterator(source_root + "/docs")) {
    const fs::path& page = entry.path();
    if (page.extension() != ".md" || others.contains(page.filename())) continue;
    const std::string text = text_of(page);
    const std::size_t start = text.find("```cpp\n");
    if (text.find("int main(", start) >= text.find("```\n", start))
      FAIL_CHECK(page.string(), " does not start with a program");
  }
}

TEST_CASE("a page's program fails unless its output ends with the lines of the text block") {
  const TemporaryFolder folder;
  const std::string page = folder.write("page.md", R"(
```cpp
#include <cstdio>
int main(int, char** argv) { std::puts(argv[1]); }
```
It prints:
```text
a; "b"
```
```cpp
std::puts("This comes before main.");
```
)");
  const std::string source = folder.path() + "/page.cpp";
  output_of({KILN_TEST_CMAKE, "-DPAGE=" + page, "-DOUTPUT=" + source, "-P",
             source_root + "/cmake/extract_snippets.cmake"});
  const std::string program = build_program(folder, text_of(source));
  CHECK(output_of({program, "a; \"b\""}) == "This comes before main.\na; \"b\"\n");
  CHECK_FALSE(run_command({program, "a; \"c\""}).succeeded);
  CHECK_FALSE(run_command({program, "extra; \"b\""}).succeeded);
}
