// Where compilers and the loader get their files.
#pragma once

#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include <kiln/core/os/files.hpp>
#include <kiln/core/settings.hpp>

namespace kiln::detail {

/// A private folder for the files of compilers and the loader, removed with all that is in it.
class ScratchFolder : Immovable {
 public:
  [[gnu::cold]] ScratchFolder() {
    const std::string_view chosen = settings::text("TMPDIR");
    const std::string parent = as_operand(chosen.empty() ? "/tmp" : chosen);
    [[maybe_unused]] static const bool is_swept =
        (for_each_path(parent, &remove_if_abandoned, stem), true);
    path_ = concat({parent, "/", stem, "XXXXXX"});
    if (::mkdtemp(path_.data()) == nullptr) fail_to_write(parent);
  }
  ~ScratchFolder() { remove(path_); }

  const std::string& path() const { return path_; }
  std::string path(std::string_view name) const { return concat({path_, "/", name}); }

  /// Returns the new file's path.
  [[gnu::cold]] std::string write(std::string_view name, std::string_view bytes) const {
    std::string target = path(name);
    const File file(
        ::open(target.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!file || !file.write(bytes)) fail_to_write(path_);
    return target;
  }

  /// It takes the place of a file or a symbolic link.
  void make_folder(std::string_view name) const {
    ::unlink(path(name).c_str());
    if (::mkdir(path(name).c_str(), 0700) != 0) fail_to_write(path_);
  }

 private:
  static constexpr std::string_view stem = "kiln-scratch-";

  [[gnu::cold]] static void remove(const std::string& folder) {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  static void remove_if_abandoned(const std::string& path, const struct stat& status) {
    if (S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() && is_abandoned(status))
      remove(path);
  }

  [[noreturn]] static void fail_to_write(const std::string& folder) {
    fail<CompileError>({"cannot write in \"", folder, "\": ", std::strerror(errno),
                        ". Set TMPDIR to a writable folder with free space"});
  }

  std::string path_;
};

}  // namespace kiln::detail
