// Tests that need a compiler or another process.
#pragma once

#include <string>
#include <vector>

namespace testing {

using Words = std::vector<std::string>;

/// A new folder, removed with all that is in it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& stem = "kiln-test");
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  /// Returns the file's path.
  std::string write(const std::string& name, const std::string& text) const;
  /// The paths of its files, sorted.
  Words files() const;

 private:
  std::string path_;
};

struct Outcome {
  bool succeeded = false;
  std::string output;  ///< Standard output and standard error.
};

/// Runs a program with `variables`, each "NAME=value", added to the environment.
Outcome run_command(const Words& command, const Words& variables = {});

/// Runs the test case `name` of this same program in a new process, even if it is marked skipped.
Outcome run_in_child(const std::string& name, const Words& variables = {});

/// The start of a command that compiles against kiln's headers.
Words compile_command();

/// Builds `source` against `kiln::compiled` in `folder`, and returns the program's path.
std::string build_program(const TemporaryFolder& folder, const std::string& source,
                          const Words& flags = {});

/// The compiler's first error for `statements`, which stand in a function, or "" if they compile.
/// `globals` come before that function, after <kiln/kiln.hpp> and `using namespace kiln`.
std::string first_error(const std::string& statements, const std::string& globals = "");

}  // namespace testing
