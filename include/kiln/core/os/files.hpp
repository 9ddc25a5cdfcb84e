// Whole files and folders. Files go through POSIX, since streams cannot set flags or permissions.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <kiln/core/callback.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// An open file. After a failure, `errno` has the cause.
class File : Immovable {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  ~File() {
    const int cause = errno;
    if (descriptor_ >= 0) ::close(descriptor_);
    errno = cause;
  }

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  /// Leaves it open, for the caller to close.
  int release() { return std::exchange(descriptor_, -1); }

  /// All zeros if the file is not open.
  struct stat status() const {
    struct stat found{};
    ::fstat(descriptor_, &found);
    return found;
  }

  /// All of a regular file.
  std::optional<std::string> read() const {
    const struct stat found = status();
    if (!S_ISREG(found.st_mode)) return std::nullopt;
    return read(0, static_cast<std::size_t>(found.st_size));
  }

  /// Nothing, unless the file has all of those bytes.
  std::optional<std::string> read(std::size_t offset, std::size_t size) const {
    std::string bytes(size, '\0');
    for (std::size_t done = 0; done < size;) {
      const ssize_t count =
          ::pread(descriptor_, &bytes[done], size - done, static_cast<off_t>(offset + done));
      if (count <= 0) return std::nullopt;
      done += static_cast<std::size_t>(count);
    }
    return bytes;
  }

  bool write(std::string_view bytes) const {
    if (would_pass_limit(bytes.size())) {
      errno = EFBIG;
      return false;
    }
    while (!bytes.empty()) {
      const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return false;
      if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
    }
    return true;
  }

 private:
  /// A write past `ulimit -f` would end the process with SIGXFSZ.
  bool would_pass_limit(std::size_t added) const {
    const struct stat found = status();
    rlimit limit{};
    return S_ISREG(found.st_mode) && ::getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           static_cast<std::size_t>(found.st_size) + added > limit.rlim_cur;
  }

  int descriptor_;
};

/// Does not block, even if `path` is a pipe.
inline File open_to_read(const std::string& path) {
  return File(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

inline std::optional<std::string> read_file(const std::string& path) {
  const File file = open_to_read(path);
  return file ? file.read() : std::nullopt;
}

/// In the name of a file that `replace_file` has not finished.
inline constexpr std::string_view partial_mark = ".partial-";

/// The file appears whole, by a rename. After a failure, `errno` has the cause.
[[gnu::cold]] inline bool replace_file(const std::string& path, std::string_view bytes,
                                       mode_t permissions) {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  const std::string partial = concat({path, partial_mark, ::gettid(), "-", now.tv_nsec});
  const File file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions));
  if (!file) return false;
  if (file.write(bytes) && ::rename(partial.c_str(), path.c_str()) == 0) return true;
  const int cause = errno;
  ::unlink(partial.c_str());
  errno = cause;
  return false;
}

/// Whether a temporary file or folder is so old that the process that made it must have died.
inline bool is_abandoned(const struct stat& status) {
  constexpr std::time_t an_hour = 3600;
  return status.st_mtime < std::time(nullptr) - an_hour;
}

/// Calls `visit` with the path and the status of each thing in the folder whose name starts with
/// `prefix`. Links are not followed.
[[gnu::cold]] inline void for_each_path(
    const std::string& folder, Callback<void(const std::string&, const struct stat&)> visit,
    std::string_view prefix = {}) {
  std::error_code error;
  for (std::filesystem::directory_iterator each(folder, error), end; each != end;
       each.increment(error)) {
    const std::string& path = each->path().native();
    if (path.compare(path.rfind('/') + 1, prefix.size(), prefix) != 0) continue;
    struct stat status{};
    if (::lstat(path.c_str(), &status) == 0) visit(path, status);
  }
}

/// Makes `path` and its parents, for the owner alone, which `create_directories` cannot do.
[[gnu::cold]] inline bool make_folders(const std::string& path) {
  if (::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return true;
  const std::size_t slash = path.rfind('/');
  if (errno != ENOENT || slash == 0 || slash == std::string::npos) return false;
  return make_folders(path.substr(0, slash)) &&
         (::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST);
}

/// Puts the working directory before a relative path. Links and dots stay.
inline std::string absolute_path(std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::current_path(error);
  return error ? std::string(path) : concat({folder.native(), "/", path});
}

/// Without links or dots. A path that leads nowhere stays as it is.
inline std::string real_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path resolved = std::filesystem::canonical(path, error);
  return error ? path : resolved.native();
}

/// A path that no program takes for an option, or for a file of options.
inline std::string as_operand(std::string_view path) {
  return concat({path.starts_with('-') || path.starts_with('@') ? "./" : "", path});
}

/// Changes whenever the program or library at `path` is replaced.
inline std::string file_identity(const std::string& path) {
  struct stat status{};
  ::stat(path.c_str(), &status);
  return concat({path, " ", status.st_size, " ", status.st_mtime});
}

}  // namespace kiln::detail
