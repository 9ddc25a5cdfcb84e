// Writes files of results. A failed write leaves the earlier file intact.
#pragma once

#include <cerrno>
#include <cstring>
#include <string>

#include <kiln/bench/report.hpp>
#include <kiln/core/os/files.hpp>

namespace kiln::bench::detail {

[[noreturn]] inline void fail_to_write(const std::string& path, int cause) {
  fail<Error>({"cannot write \"", path, "\": ", std::strerror(cause)});
}

inline std::string folder_holding(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}

/// Throws if `path` cannot be written, or if a write would replace its contents. `remedy` tells the
/// user how to allow that, and is empty if it is allowed.
inline void check_writable(const std::string& path, std::string_view remedy) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    if (path.empty() || ::access(folder_holding(path).c_str(), W_OK) != 0)
      fail_to_write(path, errno);
    return;
  }
  if (S_ISDIR(status.st_mode)) fail_to_write(path, EISDIR);
  if (::access(path.c_str(), W_OK) != 0) fail_to_write(path, errno);
  if (S_ISREG(status.st_mode) && status.st_size > 0 && !remedy.empty())
    fail<Error>({"\"", path, "\" already exists. Choose another name, or ", remedy});
}

/// The file appears whole, by a rename. A link is followed, and a pipe or a terminal is written to.
inline void write_whole(const std::string& path, std::string_view text) {
  struct stat status{};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && (!S_ISREG(status.st_mode) || path.starts_with("/dev/std"))) {
    const File stream(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!stream || !stream.write(text)) fail_to_write(path, errno);
    return;
  }
  if (!replace_file(real_path(path), text, exists ? status.st_mode & 0777 : 0666))
    fail_to_write(path, errno);
}

}  // namespace kiln::bench::detail
