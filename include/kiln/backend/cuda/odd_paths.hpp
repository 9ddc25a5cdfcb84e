// ptxas refuses a quote in the name of a source file, and garbles backslashes and all but ASCII.
// So NVRTC gets placeholders of the same length, and the true names are put back in the cubin.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/core/text.hpp>

namespace kiln::detail {

class OddPaths {
 public:
  static bool is_odd(std::string_view path) {
    return std::any_of(path.begin(), path.end(), [](unsigned char byte) {
      return byte < ' ' || byte > '~' || byte == '"' || byte == '\\';
    });
  }

  /// Gives each byte that a #line directive escapes, as `\ooo`, a placeholder.
  std::string mask(std::string source) { return mask(std::move(source), "#line "); }

  /// As `mask`, for PTX, which names the headers that NVRTC found by itself.
  std::string mask_ptx(std::string ptx) {
    constexpr std::string_view directive = "\t.file\t";
    for (std::size_t at = 0; (at = ptx.find(directive, at)) != ptx.npos; ++at) {
      const std::string line = ptx.substr(at, ptx.find('\n', at) - at);
      ptx.replace(at, line.size(),
                  replace_all(replace_all(line, R"(\\)", R"(\134)"), R"(\")", R"(\042)"));
    }
    return mask(std::move(ptx), directive);
  }

  [[gnu::cold]] void restore(std::string& cubin) const {
    for (const auto& [masked, original] : names_) {
      const std::string_view terminated(masked.c_str(), masked.size() + 1);
      for (std::size_t at = 0; (at = cubin.find(terminated, at)) != std::string::npos; ++at)
        cubin.replace(at, masked.size(), original);
    }
  }

 private:
  [[gnu::cold]] std::string mask(std::string source, std::string_view directive) {
    constexpr std::size_t npos = std::string::npos;
    for (std::size_t at = 0; (at = source.find(directive, at)) != npos; ++at) {
      if (at > 0 && source[at - 1] != '\n') continue;  // It may be in the user's text.
      const std::size_t start = source.find_first_of("\"\n", at) + 1;
      const std::size_t end = source.find_first_of("\"\n", start);
      if (start == 0 || end == npos || source[start - 1] != '"') continue;
      std::string path = source.substr(start, end - start);
      std::string masked = path;
      for (std::size_t k = 0; (k = masked.find('\\', k)) != npos && k + 3 < masked.size(); ++k) {
        const int byte = (path[k + 1] & 7) << 6 | (path[k + 2] & 7) << 3 | (path[k + 3] & 7);
        path.replace(k, 4, 1, static_cast<char>(byte));
        masked.replace(k, 4, 1, placeholder(byte));
      }
      if (masked == path) continue;
      source.replace(start, end - start, masked);
      note(masked, path);
    }
    return source;
  }

  /// The bytes that follow the first of a UTF-8 character each have their own placeholder, so that
  /// two names of one length in another script stay apart.
  static char placeholder(int byte) {
    constexpr std::string_view letters =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+=";
    return byte >> 6 == 2 ? letters[static_cast<std::size_t>(byte & 63)] : '~';
  }

  /// A cubin holds a path whole, or as its folder and its file.
  [[gnu::cold]] void note(const std::string& masked, const std::string& path) {
    const auto add = [&](std::size_t start, std::size_t count) {
      constexpr std::size_t too_short = 4;  // It could match machine code by chance.
      std::string name = masked.substr(start, count);
      if (name.size() <= too_short) return;
      for (const Name& known : names_) {
        if (known.masked == name) return;
      }
      names_.push_back({std::move(name), path.substr(start, count)});
    };
    add(0, std::string::npos);
    add(0, path.rfind('/'));
    add(path.rfind('/') + 1, std::string::npos);
  }

  struct Name {
    std::string masked, original;
  };
  std::vector<Name> names_;
};

}  // namespace kiln::detail
