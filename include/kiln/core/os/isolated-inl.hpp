#pragma once

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <optional>

#include <kiln/core/error.hpp>
#include <kiln/core/numbers/float_environment.hpp>
#include <kiln/core/os/isolated.hpp>
#include <kiln/core/os/threads.hpp>
#include <kiln/core/trace_context.hpp>
#include <kiln/core/undo.hpp>

namespace kiln::detail {

[[noreturn]] inline void answer_and_exit(Callback<bool()> test, volatile bool& answer) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    std::signal(signal, ::_exit);
  ::close(STDOUT_FILENO);
  ::close(STDERR_FILENO);
  const DefaultFloatEnvironment environment;
  try {
    answer = test();
  } catch (...) {
    answer = false;
  }
  ::_exit(0);
}

/// Returns whether the child ended in time, and kills it if not. The parent keeps the time, because
/// the child inherits the program's signal mask and so may never see an alarm.
inline bool ends_within(pid_t child, double seconds) {
  const double deadline = steady_seconds() + seconds;
  while (::waitpid(child, nullptr, WNOHANG) == 0) {
    if (steady_seconds() > deadline) {
      ::kill(child, SIGKILL);
      while (::waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
      }
      return false;
    }
    ::usleep(200);
  }
  return true;
}

/// The answer of one child process, or nothing if it took too long.
inline std::optional<bool> answer_of_child(Callback<bool()> test, double seconds) {
  // The answer is not the exit status, which a program that ignores SIGCHLD would lose.
  void* const page = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const pid_t child = page == MAP_FAILED ? -1 : ::fork();
  const Finally unmap([&] { ::munmap(page, 1); });
  if (child < 0) fail<Error>({"kiln cannot start a process: ", std::strerror(errno)});
  auto& answer = *static_cast<volatile bool*>(page);
  if (child == 0) answer_and_exit(test, answer);
  return ends_within(child, seconds) ? std::optional(bool{answer}) : std::nullopt;
}

KILN_API bool holds_in_isolation(Callback<bool()> test) {
  // A lock that another thread holds during the fork stays locked in the child for ever. A later
  // fork may find it free, so the first attempts are short.
  constexpr int first_milliseconds = 10, last_milliseconds = 5120;
  for (int limit = first_milliseconds; limit <= last_milliseconds; limit *= 2) {
    if (const std::optional<bool> answer = answer_of_child(test, limit / 1000.0)) return *answer;
  }
  fail<TraceError>(
      TraceContext::innermost()->position().where,
      {"this uses a constructor or an enum's operator that did not return within ",
       last_milliseconds / 1000,
       " seconds when kiln tried it on sample values in a child process. Check that it ends for "
       "all values, and that it needs no lock that another thread holds"});
}

}  // namespace kiln::detail
