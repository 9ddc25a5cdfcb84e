// Finds the user's headers that a .cu input may include, where there is no compiler to ask. So a
// bundle that was made before one of them changed is not used.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include <kiln/link/linkable.hpp>
#include <kiln/runtime/cache/sealed.hpp>

namespace kiln::detail {

/// Tries each word of each directive as a file's name, so it finds too many headers rather than too
/// few. That covers a header under `#if 0`, and one that a macro names.
class IncludedHeaders {
 public:
  explicit IncludedHeaders(const LinkInput& input) : folders_(input.user_folders()) {
    for (const std::string_view flag : input.options.nvrtc_flags) {
      for (const std::string_view option : {"-I", "--include-path="}) {
        if (flag.starts_with(option)) folders_.emplace_back(flag.substr(option.size()));
      }
    }
    for (const auto* words : {&input.options.defines, &input.options.nvrtc_flags}) {
      for (const std::string& each : *words) scan_directive(each, {});
    }
    scan(input.bytes, {});
  }

  /// Each line has a header's name and its checksum, in the order in which a compiler would look.
  const std::string& lines() const { return lines_; }

 private:
  void scan(std::string_view text, const std::string& own_folder) {
    for (const std::string_view line : split_text(text, "\n")) {
      if (line.find('#') != line.npos) scan_directive(line, own_folder);
    }
  }

  void scan_directive(std::string_view line, const std::string& own_folder) {
    for (const std::string_view name : split_text(line, "\"<>=\r")) {
      if (name.starts_with('/')) add(name, std::string(name));
      if (!own_folder.empty()) add(name, concat({own_folder, "/", name}));
      for (const std::string& folder : folders_) add(name, concat({folder, "/", name}));
    }
  }

  void add(std::string_view name, const std::string& path) {
    const std::optional<std::string> text = read_file(path);
    if (!text || !seen_.insert(real_path(path)).second) return;
    append(lines_, {name, " ", checksum(*text), "\n"});
    scan(*text, std::filesystem::path(path).parent_path());
  }

  std::vector<std::string> folders_;
  std::set<std::string> seen_;
  std::string lines_;
};

}  // namespace kiln::detail
