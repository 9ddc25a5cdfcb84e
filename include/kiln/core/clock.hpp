// The time, without <chrono>, which is slow to compile.
#pragma once

#include <ctime>

namespace kiln::detail {

/// Seconds since some fixed moment.
inline double steady_seconds() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace kiln::detail
