// Threads of the host, and the clock that they wait by.
#pragma once

#include <sched.h>

#include <condition_variable>
#include <exception>
#include <mutex>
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

/// Threads that share a job with their caller. They start on demand and are never joined, so this
/// object must never be destroyed.
class Workers {
 public:
  /// Calls `job(0)` here and `job(1)` to `job(helpers)` on those workers that wake in time. So the
  /// calls must take their work from one queue. Only one thread may call this at a time.
  void run(int helpers, Callback<void(int)> job) {
    if (helpers == 0) return job(0);
    std::unique_lock lock(mutex_);
    const auto main = [](void* self) { static_cast<Workers*>(self)->serve(); };
    while (started_ < helpers && start_thread(main, this)) ++started_;
    job_ = &job;
    unclaimed_ = helpers;
    lock.unlock();
    wake_.notify_all();

    job(0);
    lock.lock();
    unclaimed_ = 0;
    while (busy_ > 0) done_.wait(lock);
  }

 private:
  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      while (unclaimed_ == 0) wake_.wait(lock);
      const int worker = unclaimed_--;
      ++busy_;
      lock.unlock();
      (*job_)(worker);
      lock.lock();
      if (--busy_ == 0) done_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_, done_;
  const Callback<void(int)>* job_ = nullptr;
  int started_ = 0;
  int unclaimed_ = 0;  ///< The calls of `job_` that no worker has begun.
  int busy_ = 0;
};

}  // namespace kiln::detail
