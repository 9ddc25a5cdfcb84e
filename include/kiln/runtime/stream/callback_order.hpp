// Shows ThreadSanitizer the order of callbacks and the host's calls.
#pragma once

#include <atomic>

#include <kiln/core/config.hpp>
#include <kiln/core/process_wide.hpp>

namespace kiln::detail {

/// The driver runs a callback after the call that queues it, and before a wait for it returns.
/// ThreadSanitizer cannot see into the driver, so kiln repeats that order with an atomic.
class CallbackOrder {
 public:
  /// Comes before a callback is queued, and after it has run.
  static void release() { count().fetch_add(1, std::memory_order_release); }
  /// Comes before a callback runs, and after a wait.
  static void acquire() { static_cast<void>(count().load(std::memory_order_acquire)); }

 private:
  static std::atomic<unsigned>& count() { return process_wide<CallbackOrder>().count_; }

  std::atomic<unsigned> count_{0};
};

}  // namespace kiln::detail
