// Threads of the host, and the clock that they wait by.
#pragma once

#include <sched.h>

#include <atomic>
#include <exception>
#include <thread>  // It brings the clock too. From g++ 13, <chrono> would bring all of <format>.

#include <kiln/core/callback.hpp>

namespace kiln::detail {

/// Seconds since some fixed moment. It uses none of chrono's operators: here they would consult
/// kiln's, and settle that times are not kernel values before <kiln/chrono.hpp> says that they are.
inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The cores that this process may use. `hardware_concurrency` counts the others too.
inline int usable_cores() {
  cpu_set_t cores[8];  // Linux has at most 8,192.
  return ::sched_getaffinity(0, sizeof cores, cores) == 0 ? CPU_COUNT_S(sizeof cores, cores) : 1;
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

/// Threads that share a job with their caller. They start on demand and are never joined, so this
/// object must never be destroyed.
class Workers {
 public:
  /// Calls `job(0)` here and `job(1)` to `job(helpers)` on those workers that wake in time. So each
  /// call must be ready to do the others' work, or to find it done and be made again. Only one
  /// thread may call this at a time.
  void run(int helpers, Callback<void(int)> job) {
    if (helpers == 0) return job(0);
    const auto main = [](void* self) { static_cast<Workers*>(self)->serve(); };
    while (started_ < helpers && start_thread(main, this)) ++started_;
    job_ = &job;
    helpers_ = helpers;
    active_ |= is_open;
    ++jobs_;
    jobs_.notify_all();

    job(0);
    for (unsigned busy = active_ &= ~is_open; busy != 0;) busy = next_value(active_, busy);
  }

 private:
  static constexpr unsigned is_open = 1U << 31;

  /// Jobs tend to come in bursts, and waking from sleep takes longer than a short one does.
  static unsigned next_value(const std::atomic<unsigned>& word, unsigned old) {
    constexpr double spin_seconds = 200e-6;
    const double start = steady_seconds();
    while (word == old && steady_seconds() - start < spin_seconds) std::this_thread::yield();
    word.wait(old);
    return word;
  }

  [[noreturn]] void serve() {
    const int worker = ++numbered_;
    for (unsigned seen = 0;;) {
      seen = next_value(jobs_, seen);
      // While a worker is counted, its caller starts no other job.
      if ((active_++ & is_open) != 0 && worker <= helpers_) (*job_)(worker);
      if (--active_ == 0) active_.notify_one();
    }
  }

  const Callback<void(int)>* job_ = nullptr;
  int helpers_ = 0, started_ = 0;
  std::atomic<int> numbered_{0};
  std::atomic<unsigned> jobs_{0};  ///< How many there have been.
  /// The workers that are looking at the job, and `is_open`.
  std::atomic<unsigned> active_{0};
};

}  // namespace kiln::detail
