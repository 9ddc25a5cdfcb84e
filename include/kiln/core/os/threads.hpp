// Threads of the host, and the clock that they wait by.
#pragma once

#include <sched.h>

#include <exception>
#include <thread>  // It brings the clock too. From g++ 13, <chrono> would bring all of <format>.

namespace kiln::detail {

/// Seconds since some fixed moment. It uses none of chrono's operators: here they would consult
/// kiln's, and settle that times are not kernel values before <kiln/chrono.hpp> says that they are.
inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The cores that this process may use. `hardware_concurrency` counts the others too.
inline int usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/// Calls `body(argument)` on a detached thread. Returns whether one could be started.
inline bool start_thread(void (*body)(void*), void* argument) {
  try {
    std::thread([=] { body(argument); }).detach();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace kiln::detail
