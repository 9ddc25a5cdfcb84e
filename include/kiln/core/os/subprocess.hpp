// Runs other programs, such as compilers, and gives them a folder to work in.
#pragma once

#include <spawn.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/core/os/files.hpp>
#include <kiln/core/settings.hpp>

namespace kiln::detail {

/// Words as C libraries take them. The pointers end with a null one, and are good while `words` is.
inline std::vector<const char*> c_strings(const std::vector<std::string>& words) {
  std::vector<const char*> pointers(words.size() + 1);
  for (std::size_t k = 0; k < words.size(); ++k) pointers[k] = words[k].c_str();
  return pointers;
}

/// The path at which `name` would be run, or nothing.
[[gnu::cold]] inline std::string find_program(std::string_view name) {
  const auto runs = [](const std::string& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
           ::access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string_view::npos) {
    return runs(std::string(name)) ? as_operand(name) : std::string();
  }
  for (const std::string_view folder : split_text(settings::text("PATH"), ":")) {
    if (const std::string path = concat({folder, "/", name}); runs(path)) return as_operand(path);
  }
  return {};
}

/// This process's variables, with another TMPDIR if one is given.
[[gnu::cold]] inline std::vector<std::string> environment_with(std::string_view tmpdir) {
  std::vector<std::string> variables;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (tmpdir.empty() || !std::string_view(*variable).starts_with("TMPDIR="))
      variables.emplace_back(*variable);
  }
  if (!tmpdir.empty()) variables.push_back(concat({"TMPDIR=", tmpdir}));
  return variables;
}

struct ProgramResult {
  std::string failure;      ///< How it ended. Empty after success.
  std::string output;       ///< Standard output and standard error together.
  bool has_exited = false;  ///< If not, it crashed or never started.
};

/// Leaves the result's `output` for the caller to fill.
[[gnu::cold]] inline ProgramResult wait_for_program(pid_t child) {
  // If the program ignores SIGCHLD there is no status, and the caller goes by the child's output.
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  ProgramResult result{{}, {}, WIFEXITED(status)};
  if (WIFSIGNALED(status)) {
    result.failure = concat(
        {"was killed by signal ", WTERMSIG(status), " (", ::strsignal(WTERMSIG(status)), ")"});
  } else if (WEXITSTATUS(status) != 0) {
    result.failure = concat({"exited with status ", WEXITSTATUS(status)});
  }
  return result;
}

/// Runs `arguments[0]`, which is a path, and waits for it. No shell is involved, so text stays
/// text. `tmpdir`, if given, is its TMPDIR.
[[gnu::cold]] inline ProgramResult run_program(const std::vector<std::string>& arguments,
                                               std::string_view tmpdir = {}) {
  const auto not_started = [](int cause) {
    return ProgramResult{concat({"could not be started: ", std::strerror(cause)}), {}};
  };
  // A file on disk would lose the news of a full disk, and a daemon could hold a pipe open.
  const File log(::memfd_create("kiln log", MFD_CLOEXEC));
  if (!log) return not_started(errno);
  const std::vector<const char*> argv = c_strings(arguments);
  const std::vector<std::string> variables = environment_with(tmpdir);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDERR_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error =
      ::posix_spawn(&child, argv[0], &actions, nullptr, const_cast<char**>(argv.data()),
                    const_cast<char**>(c_strings(variables).data()));
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return not_started(error);

  ProgramResult result = wait_for_program(child);
  result.output = log.read().value_or("");
  return result;
}

/// A private folder for the files of compilers and the loader, removed with all that is in it.
class ScratchFolder : Immovable {
 public:
  [[gnu::cold]] ScratchFolder() {
    const std::string parent = parent_folder();
    [[maybe_unused]] static const bool is_swept =
        (for_each_path(parent, &remove_if_abandoned, stem), true);
    path_ = concat({parent, "/", stem, "XXXXXX"});
    if (::mkdtemp(path_.data()) == nullptr) fail_to_write(parent);
  }
  ~ScratchFolder() { remove(path_); }

  /// Whether one could be made, and libraries loaded from it.
  static bool is_possible() {
    const std::string parent = parent_folder();
    struct statvfs mount{};
    return ::access(parent.c_str(), W_OK | X_OK) == 0 && ::statvfs(parent.c_str(), &mount) == 0 &&
           (mount.f_flag & ST_NOEXEC) == 0;
  }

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

  static std::string parent_folder() {
    const std::string_view chosen = settings::text("TMPDIR");
    return as_operand(chosen.empty() ? "/tmp" : chosen);
  }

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
