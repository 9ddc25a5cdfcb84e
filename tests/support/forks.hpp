// Checks that run in a fork of the test, where they can change the process or be killed.
#pragma once

#include <functional>
#include <string>

#include <kiln/core/os/files.hpp>

namespace testing {

/// A fork can use a device only if its parent has not. One that hangs is ended after two minutes.
class Fork {
 public:
  explicit Fork(const std::function<void()>& body);
  Fork(const Fork&) = delete;
  /// Kills it, unless it has finished.
  ~Fork();

  /// Waits, and returns all that went wrong: failed checks, warnings, an exception or a signal.
  std::string finish();

 private:
  kiln::detail::File output_;
  pid_t process_;
};

/// Checks that nothing goes wrong in `body`.
void check_in_fork(const std::function<void()>& body);

}  // namespace testing
