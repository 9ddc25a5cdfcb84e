// A .cu input with its own headers, as they are at one moment. The cache's key and the compilers
// get the same copy. NVRTC could not read them itself: it does not say which headers it has read,
// and it refuses those that start with a byte order mark.
#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/codegen/line_directive.hpp>
#include <kiln/core/scratch_folder.hpp>
#include <kiln/core/string_map.hpp>
#include <kiln/link/input.hpp>

namespace kiln::detail {

class SourceFiles {
 public:
  explicit SourceFiles(const LinkInput& input) : folders_(input.include_folders()) {
    if (input.kind != CodeKind::cu) return;
    StringMap<int> numbers;
    files_.push_back({input.path.empty() ? "/kiln/from_memory.cu" : input.path, input.bytes});
    for (std::size_t k = 0; k < files_.size(); ++k) {
      std::string text = redirect_includes(files_[k], numbers);
      files_[k].text = std::move(text);
    }
  }

  /// All that decides what they compile to. Their paths matter only to line info.
  std::string key(bool with_paths) const {
    std::string key = nonce_;
    for (const Source& file : files_)
      append(key, {"\n", with_paths ? file.path : "", " ", file.text.size(), "\n", file.text});
    return key;
  }

  /// Writes the headers into `folder`, and returns the main file. `adapt` sees each first.
  std::string unpack(const ScratchFolder& folder, Callback<std::string(std::string)> adapt) const {
    const auto text = [&](const Source& file) {
      return adapt(concat({line_directive({file.path.c_str(), 1}), file.text, "\n\n"}));
    };
    for (std::size_t k = 1; k < files_.size(); ++k) folder.write(copy_name(k), text(files_[k]));
    return text(files_.front());
  }

 private:
  struct Source {
    std::string path, text;
  };

  static constexpr std::size_t npos = std::string_view::npos;

  static std::string copy_name(std::size_t number) {
    return concat({"kiln_header_", number, ".h"});
  }

  static bool skip(std::string_view& text, std::string_view word) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    if (!text.starts_with(word)) return false;
    text.remove_prefix(word.size());
    return true;
  }

  /// Follows each `#include`, whatever `#if` it is in, since too many cost nothing. Headers in none
  /// of the input's folders belong to the compiler, which is in the key too.
  std::string redirect_includes(const Source file, StringMap<int>& numbers) {
    std::string result;
    for (std::string_view rest = file.text; !rest.empty();) {
      const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      rest.remove_prefix(line.size());
      std::string_view tail = line;
      std::size_t number = 0;
      std::size_t end = npos;
      if (skip(tail, "#") && skip(tail, "include")) {
        const bool is_quoted = skip(tail, "\"");
        if (is_quoted || skip(tail, "<")) end = tail.find(is_quoted ? '"' : '>');
        if (end != npos) {
          number = find(tail.substr(0, end), is_quoted ? folder_of(file.path) : "", numbers);
        } else {
          // A macro names the file, so only compiling shows whether it has changed.
          std::random_device random;
          nonce_ = concat({random(), " ", random()});
        }
      }
      result += number == 0
                    ? std::string(line)
                    : concat({"#include \"", copy_name(number), "\"", tail.substr(end + 1)});
    }
    return result;
  }

  /// The header's place in `files_`, or 0.
  std::size_t find(std::string_view name, const std::string& own_folder, StringMap<int>& numbers) {
    std::vector<std::string> folders = folders_;
    if (!own_folder.empty()) folders.insert(folders.begin(), own_folder);
    if (name.starts_with('/')) folders = {""};
    for (const std::string& folder : folders) {
      const std::string path = concat({folder, folder.empty() ? "" : "/", name});
      const File file = open_to_read(path);
      struct stat status{};
      if (!file || ::fstat(file.descriptor(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
      int& number = numbers[concat({status.st_dev, " ", status.st_ino})];
      if (number == 0) {
        number = static_cast<int>(files_.size());
        files_.push_back({path, without_byte_order_mark(file.read().value_or(""))});
      }
      return static_cast<std::size_t>(number);
    }
    return 0;
  }

  std::vector<std::string> folders_;
  std::vector<Source> files_;  ///< The main file comes first.
  std::string nonce_;
};

}  // namespace kiln::detail
