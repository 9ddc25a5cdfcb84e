// Host threads that share a job with their caller.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <condition_variable>
#include <mutex>

#include <kiln/core/callback.hpp>

namespace kiln::detail {

/// The cores that this process may use.
inline int usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/// The threads start on demand and are never joined, so this object must never be destroyed.
class Workers {
 public:
  /// Calls `job(0)` here and `job(1)` to `job(helpers)` on those workers that wake in time. So the
  /// calls must take their work from one queue. Only one thread may call this at a time.
  void run(int helpers, Callback<void(int)> job) {
    if (helpers == 0) return job(0);
    std::unique_lock lock(mutex_);
    while (started_ < helpers && start_thread()) ++started_;
    job_ = &job;
    vacancies_ = helpers;
    lock.unlock();
    wake_.notify_all();

    job(0);
    lock.lock();
    vacancies_ = 0;
    while (busy_ > 0) done_.wait(lock);
  }

 private:
  bool start_thread() {
    pthread_t thread{};
    const auto main = [](void* self) -> void* { static_cast<Workers*>(self)->serve(); };
    return ::pthread_create(&thread, nullptr, main, this) == 0 && ::pthread_detach(thread) == 0;
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      while (vacancies_ == 0) wake_.wait(lock);
      const int seat = vacancies_--;
      ++busy_;
      lock.unlock();
      (*job_)(seat);
      lock.lock();
      if (--busy_ == 0) done_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_, done_;
  const Callback<void(int)>* job_ = nullptr;
  int started_ = 0;
  int vacancies_ = 0;
  int busy_ = 0;
};

}  // namespace kiln::detail
