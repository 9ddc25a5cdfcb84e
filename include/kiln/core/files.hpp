// Whole files and folders through POSIX: <filesystem> and <fstream> would double the time that a
// header-only program takes to parse.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include <kiln/core/callback.hpp>
#include <kiln/core/settings.hpp>

namespace kiln::detail {

/// An open file. After a failure, `errno` has the cause.
class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    const int cause = errno;
    if (descriptor_ >= 0) ::close(descriptor_);
    errno = cause;
  }

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  std::optional<std::string> read() const {
    struct stat status{};
    if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    std::string bytes(static_cast<std::size_t>(status.st_size), '\0');
    for (std::size_t done = 0; done < bytes.size();) {
      const ssize_t count = ::read(descriptor_, &bytes[done], bytes.size() - done);
      if (count <= 0) return std::nullopt;
      done += static_cast<std::size_t>(count);
    }
    return bytes;
  }

  bool write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
      if (count < 0) return false;
      bytes.remove_prefix(static_cast<std::size_t>(count));
    }
    return true;
  }

 private:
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

/// Calls `visit` with the path and the status of each regular file.
inline void for_each_file(const std::string& folder,
                          Callback<void(const std::string&, const struct stat&)> visit) {
  struct Listing {
    DIR* stream;
    ~Listing() {
      if (stream != nullptr) ::closedir(stream);
    }
  } const listing{::opendir(folder.c_str())};
  if (listing.stream == nullptr) return;
  while (const dirent* entry = ::readdir(listing.stream)) {
    const std::string path = concat({folder, "/", static_cast<const char*>(entry->d_name)});
    struct stat status{};
    if (::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) visit(path, status);
  }
}

/// Makes `path` and its parents, for the owner alone.
inline bool make_folders(const std::string& path) {
  if (::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return true;
  const std::size_t slash = path.rfind('/');
  if (errno != ENOENT || slash == 0 || slash == std::string::npos) return false;
  return make_folders(path.substr(0, slash)) &&
         (::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST);
}

/// Changes whenever the program or library at `path` is replaced.
inline std::string file_identity(const std::string& path) {
  struct stat status{};
  ::stat(path.c_str(), &status);
  return concat({path, " ", status.st_size, " ", status.st_mtime});
}

/// A private folder that is removed with the files in it.
class ScratchFolder {
 public:
  ScratchFolder() {
    const std::string_view chosen = settings::text("TMPDIR");
    path_ = concat({chosen.empty() ? "/tmp" : chosen, "/kiln-XXXXXX"});
    if (::mkdtemp(path_.data()) == nullptr) fail_to_write(path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    for_each_file(path_,
                  [](const std::string& file, const struct stat&) { ::unlink(file.c_str()); });
    ::rmdir(path_.c_str());
  }

  const std::string& path() const { return path_; }
  std::string path(std::string_view name) const { return concat({path_, "/", name}); }

  /// Returns the new file's path.
  std::string write(std::string_view name, std::string_view bytes) const {
    std::string target = path(name);
    const File file(::open(target.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!file || !file.write(bytes)) fail_to_write(target);
    return target;
  }

 private:
  [[noreturn]] static void fail_to_write(const std::string& path) {
    fail<CompileError>({"cannot write ", path, ": ", std::strerror(errno),
                        ". Set TMPDIR to a writable folder with free space"});
  }

  std::string path_;
};

}  // namespace kiln::detail
