// docs/reference.md has every public name.
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iterator>

#include "docs/markdown.hpp"
#include "docs/public_names.hpp"
#include "package/commands.hpp"

using namespace testing;
namespace fs = std::filesystem;

namespace {

using Names = std::set<std::string>;

/// A program can reach these, but they are not meant for it. They cannot be private, since their
/// structs must stay aggregates, for designated initialisers or for `KILN_STRUCT`.
const Names internal{"KernelOptions::kind", "Launch::origin", "Philox::block", "Philox::block_last",
                     "RawCode::where"};

Words clang_command() {
  if (!has_program("clang++")) {
    std::puts("skipped: clang++ was not found");
    std::exit(77);
  }
  Words command{"clang++",
                "-std=c++20",
                "-w",
                "-DKILN_COMPILED",
                "-DOMPI_SKIP_MPICXX",
                "-DMPICH_SKIP_MPICXX",
                "-I" + source_root + "/include"};
  std::istringstream folders(KILN_TEST_LIBRARY_FOLDERS);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::is_directory(folder)) command = command + Words{"-idirafter", folder};
  }
  return command;
}

Names public_names(const std::string& source) {
  const TemporaryFolder folder;
  const Words command = clang_command() + Words{"-fsyntax-only", folder.write("all.cpp", source)};
  const Outcome dump =
      run_command(command + Words{"-Xclang", "-ast-dump", "-Xclang", "-ast-dump-filter=kiln"});
  if (!dump.succeeded) FAIL(output_of(command));  // The errors, without the tree.
  return PublicNames(dump.output).all();
}

/// Those of `names` that `page` lacks. A name must stand in backticks, and a member in a section
/// that also names its class or namespace.
Names missing_from(const fs::path& page, const Names& names) {
  std::vector<Names> sections;
  for (Section& section : read_sections(page)) {
    std::ranges::replace_if(section.code, std::not_fn(is_word_character), ' ');
    std::istringstream words(section.code);
    sections.emplace_back(std::istream_iterator<std::string>(words),
                          std::istream_iterator<std::string>());
  }
  const auto last_part = [](const std::string& name) { return name.substr(name.rfind(':') + 1); };
  Names missing;
  for (const std::string& name : names) {
    std::string owner = last_part(name.substr(0, name.rfind("::")));
    if (name.starts_with("Fields::")) owner = "Var";  // Which inherits them.
    const auto has_it = [&](const Names& words) {
      return words.contains(owner) && words.contains(last_part(name));
    };
    if (std::ranges::none_of(sections, has_it)) missing.insert(name);
  }
  return missing;
}

std::string joined(const Names& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : " ") + name;
  return text;
}

}  // namespace

TEST_CASE("each kind of public name is listed, and no other") {
  CHECK(joined(public_names(R"(
    namespace other { void borrowed(); }
    namespace kiln {
    namespace detail {
    template <class T> struct Base { void inherited(); };
    struct Hidden { int aliased; };
    }
    template <class T> class Box : public detail::Base<T> {
      int hidden;
     public:
      Box();
      template <class U> Box(U);
      operator int();
      int operator[](int);
      template <class U> void method();
     protected:
      void guarded();
    };
    template <> struct Box<int> { int special; };
    template <class T> using Alias = detail::Hidden;
    template <class T> concept Small = true;
    enum class Kind { first };
    using other::borrowed;
    }
    namespace kiln::inner { constexpr int constant = 1; void function(int parameter) { int local; } }
  )")) ==
        "Alias Alias::aliased Box Box::inherited Box::method Box::special Kind Kind::first Small "
        "borrowed inner inner::constant inner::function");
}

TEST_CASE("a name counts only in backticks, and a member only beside its class") {
  const TemporaryFolder folder;
  const std::string page =
      folder.write("page.md", "# A\n`Box{.near}` prose\n# B\n`far_off(far)`\n");
  CHECK(joined(missing_from(page, {"Box", "Box::near", "Box::far", "far_off", "off", "prose"})) ==
        "Box::far off prose");
}

TEST_CASE("the reference has every public name") {
  std::string source;
  bool has_all_headers = true;
  for (const std::string folder : {"kiln/", "kiln/interop/"}) {
    for (const auto& entry : fs::directory_iterator(fs::path(source_root) / "include" / folder)) {
      const std::string header = folder + entry.path().filename().string();
      if (entry.is_directory() || header == "kiln/implementation.hpp") continue;
      if (folder == "kiln/" || run_command(clang_command() + Words{"-M", entry.path()}).succeeded) {
        source += "#include <" + header + ">\n";
      } else {
        MESSAGE(header, " is not checked, since its library is missing");
        has_all_headers = false;
      }
    }
  }
  Names names = public_names(source);
  REQUIRE(names.contains("parallel_for"));
  for (const std::string& name : internal) {
    if (names.erase(name) == 0 && has_all_headers)
      FAIL_CHECK(name, " is no longer public. Take it off the list of internal names");
  }
  const Names missing = missing_from(source_root + "/docs/reference.md", names);
  if (!missing.empty()) FAIL_CHECK("docs/reference.md lacks these names: ", joined(missing));
}
