#include <doctest/doctest.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "support/forks.hpp"

namespace testing {
namespace {

[[noreturn]] void run_and_exit(const std::function<void()>& body, int output) {
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  ::alarm(120);
  try {
    body();
  } catch (const std::exception& error) {
    std::cout << "threw: " << error.what() << '\n';
  } catch (...) {
    std::cout << "a required check failed\n";
  }
  std::cout.flush();
  ::_exit(0);
}

}  // namespace

Fork::Fork(const std::function<void()>& body) : output_(::memfd_create("fork", MFD_CLOEXEC)) {
  std::cout.flush();
  process_ = ::fork();
  if (process_ < 0 || !output_) throw std::runtime_error("cannot fork");
  if (process_ == 0) run_and_exit(body, output_.descriptor());
}

Fork::~Fork() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  ::waitpid(process_, nullptr, 0);
}

std::string Fork::finish() {
  int status = 0;
  ::waitpid(std::exchange(process_, 0), &status, 0);
  return output_.read().value_or("") +
         (status != 0 ? "ended with status " + std::to_string(status) : "");
}

void check_in_fork(const std::function<void()>& body) {
  const std::string faults = Fork(body).finish();
  CHECK_MESSAGE(faults.empty(), faults);
}

}  // namespace testing
