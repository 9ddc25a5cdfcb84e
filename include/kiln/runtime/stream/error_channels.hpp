// Gives out error channels, and takes errors from them to the threads that wait.
//
// Locking: one mutex guards all of it. Callbacks take it, so the driver is never called under it. A
// channel's `memory_mutex` comes before it.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <kiln/core/os/threads.hpp>
#include <kiln/runtime/stream/pending_errors.hpp>

namespace kiln::detail {

class ErrorChannels {
  using Lock = std::lock_guard<std::mutex>;
  using Source = PendingErrors::Source;

 public:
  /// This thread's channel for the stream.
  ErrorChannel& of(StreamState& stream) {
    const ThreadState& thread = thread_state();
    const bool is_known =
        thread.errors_stream == &stream && thread.errors_generation == stream.generation;
    return is_known ? *thread.errors : open(stream);
  }

  /// The channel of a graph that is being captured on the stream.
  ErrorChannel& of(Capture& capture, StreamState& stream) {
    capture.keep(&capture.errors, [&] {
      const Lock lock(mutex_);
      ErrorChannel& channel = take_spare(stream.device);
      capture.errors = &channel;
      if (!capture.is_own) {
        add_launcher(channel, stream);
        begin_launch(channel);
      }
      return Capture::Share(&channel, [this](ErrorChannel* left) { end_graph(*left); });
    });
    return *capture.errors;
  }

  /// This thread is about to launch the channel's graph. No other may until it sets `last_use`.
  void redirect(ErrorChannel& channel, StreamState& stream) {
    collect(channel);
    // Another thread may still be collecting a record, and the launch must find the claim free.
    const Lock collected(channel.memory_mutex), lock(mutex_);
    add_launcher(channel, stream);
    channel.last_use = ErrorChannel::unknown_epoch;  // The last was an epoch of another stream.
  }

  /// Comes before work that may report to `own`, whose `last_use` the caller then sets. This thread
  /// now depends on the arrays' suspects. Unless the work is only being captured, the arrays that
  /// it writes get all of those, and the work itself.
  void begin_work(std::span<const MemoryUse> arrays, ErrorChannel* own = nullptr,
                  bool is_captured = false) {
    const auto has_suspects = std::mem_fn(&MemoryUse::has_suspects);
    if (own == nullptr && std::none_of(arrays.begin(), arrays.end(), has_suspects)) return;
    const Lock lock(mutex_);
    suspects_.clear();

    for (const MemoryUse& array : arrays) {
      if (array.has_suspects()) inherit_suspects(*array.memory->block);
    }
    if (own != nullptr) suspect(own, begin_launch(*own), suspects_.size());
    if (is_captured || suspects_.empty()) return;
    for (const auto& [memory, use] : arrays) {
      // A record for foreign memory has no owner, and stands for other arrays too.
      if (use != Use::write || memory->block == nullptr || memory->block->owners == 0) continue;
      memory->block->suspects = suspects_;
      memory->block->has_suspects.store(true, std::memory_order_relaxed);
    }
  }

  /// Keeps the exception that a callback is throwing.
  void keep_failure(ErrorChannel& channel) {
    const Lock lock(mutex_);
    pending_.add(channel, Source::callback,
                 [error = std::current_exception()] { std::rethrow_exception(error); });
    may_have_errors_ = true;
  }

  /// For a callback that reports to `own`: what the next wait for its stream will throw, or null.
  std::exception_ptr preview(const ErrorChannel& own) {
    const Lock lock(mutex_);
    const Launcher& launcher = own.launchers.back();
    const Wait wait{own.device, launcher.stream, false, launcher.thread};
    for (const ErrorChannel* channel : active_) {
      if (channel->has_record() && PendingErrors::concerns(wait, *channel))
        return exception_of(thrower_of(*channel->record));
    }
    return exception_of(pending_.peek(wait));
  }

  /// Throws the first error that the wait should.
  void deliver(const Wait& wait) {
    if (!may_have_errors_) return;
    sweep([&](const ErrorChannel& channel) { return PendingErrors::concerns(wait, channel); });
    std::unique_lock lock(mutex_);
    const auto [thrower, channel] = pending_.take(wait);
    may_have_errors_ = !active_.empty() || !pending_.is_empty();
    lock.unlock();
    if (!thrower) return;
    // Another thread may still be collecting it, and the next kernel must find the claim free.
    const Lock collected(channel->memory_mutex);
    thrower();
  }

  /// Turns each record into an exception, after which no finished kernel's `SiteTable` is needed.
  void collect_all() {
    sweep([](const ErrorChannel& /*channel*/) { return true; });
  }

  /// Frees the memory of a device's channels, which is idle and is being reset.
  void close(DeviceState& device) {
    collect_all();
    std::unique_lock lock(mutex_);
    const std::vector<ErrorChannel*> all = all_;
    lock.unlock();
    for (ErrorChannel* channel : all) {
      if (&channel->device == &device && channel->record.exchange(nullptr) != nullptr)
        device.memory.free(channel->claim, nullptr);
    }
  }

 private:
  /// Gives this thread its id, and sees to its channels when it ends. The caller holds the lock.
  ThreadId this_thread() {
    struct End {
      ~End() { process_wide<ErrorChannels>().end_thread(); }
    };
    ThreadId& id = thread_state().id;
    if (id == 0) {
      static thread_local const End end;
      id = ++last_thread_;
    }
    return id;
  }

  void end_thread() {
    if (process_wide<Devices>().is_forked()) return;
    ThreadState& thread = thread_state();
    thread.errors_stream = nullptr;
    thread.errors = nullptr;
    const Lock lock(mutex_);
    for (ErrorChannel* channel : all_) {
      for (Launcher& each : channel->launchers) each.has_ended |= each.thread == thread.id;
      channel->users.erase(thread.id);
    }
    auto each = by_thread_.lower_bound({thread.id, nullptr});
    for (; each != by_thread_.end() && each->first.first == thread.id;
         each = by_thread_.erase(each))
      if (each->second != nullptr) disown(*each->second);
    pending_.end_thread(thread.id);
  }

  void end_graph(ErrorChannel& channel) {
    const Lock lock(mutex_);
    if (channel.last_use == ErrorChannel::unknown_epoch) channel.last_use = 0;
    disown(channel);
  }

  void disown(ErrorChannel& channel) {
    channel.has_owner = false;
    if (!channel.is_active) spare_.emplace(&channel.device, &channel);
  }

  [[gnu::noinline]] ErrorChannel& open(StreamState& stream) {
    std::unique_lock lock(mutex_);
    ErrorChannel*& slot = by_thread_[{this_thread(), &stream}];
    if (slot == nullptr || slot->launchers.back().stream != StreamId::of(stream)) {
      // A program that never waits through kiln must get its channels back too.
      lock.unlock();
      sweep([](const ErrorChannel& /*channel*/) { return false; });
      lock.lock();
      if (slot != nullptr) disown(*slot);
      slot = &take_spare(stream.device);
      add_launcher(*slot, stream);
    }
    ThreadState& thread = thread_state();
    thread.errors_stream = &stream;
    thread.errors_generation = stream.generation;
    return *(thread.errors = slot);
  }

  /// The channel may be among the first `known` of `suspects_` already.
  void suspect(ErrorChannel* channel, std::uint64_t launch, std::size_t known) {
    for (auto& [listed, last] : std::span(suspects_).first(known)) {
      if (listed != channel) continue;
      last = std::max(last, launch);
      return;
    }
    suspects_.emplace_back(channel, launch);
  }

  /// Adds the block's suspects to `suspects_`, less the settled ones, and makes this thread a user.
  void inherit_suspects(Allocation& block) {
    const std::size_t known = suspects_.size();
    std::erase_if(block.suspects, [](auto& each) { return each.second <= each.first->settled; });
    if (block.suspects.empty()) block.has_suspects = false;
    for (const auto& [channel, launch] : block.suspects) {
      suspect(channel, launch, known);
      const ThreadId thread = this_thread();
      // Its own errors arrive by their streams.
      if (channel->launchers.back().thread != thread)
        channel->users[thread] = std::max(channel->users[thread], launch);
    }
  }

  /// Passes over a channel whose error is pending, or whose claim `collect` has yet to release.
  ErrorChannel& take_spare(DeviceState& device) {
    const auto [first, last] = spare_.equal_range(&device);
    const auto spare = std::find_if(first, last, [](const auto& each) {
      return each.second->pending_errors == 0 &&
             std::unique_lock(each.second->memory_mutex, std::try_to_lock).owns_lock();
    });
    if (spare == last) {
      if (all_.empty()) std::atexit([] { process_wide<ErrorChannels>().report_at_exit(); });
      return *all_.emplace_back(new ErrorChannel{device});
    }
    ErrorChannel& channel = *spare->second;
    spare_.erase(spare);
    channel.has_owner = true;
    channel.launchers.clear();
    channel.last_use = 0;
    return channel;
  }

  void add_launcher(ErrorChannel& channel, StreamState& stream) {
    const Launcher added{this_thread(), StreamId::of(stream)};
    if (!channel.launchers.empty()) channel.launchers.back().epoch = channel.last_use;
    std::erase_if(channel.launchers, [&](const Launcher& each) {
      const bool has_passed = each.epoch <= each.stream.state->progress.completed;
      return (each.thread == added.thread && each.stream == added.stream) ||
             (has_passed && !channel.has_record());
    });
    channel.launchers.push_back(added);
  }

  /// Gives the launch's number.
  std::uint64_t begin_launch(ErrorChannel& channel) {
    channel.last_use.store(ErrorChannel::unknown_epoch, std::memory_order_relaxed);
    if (!std::exchange(channel.is_active, true)) active_.push_back(&channel);
    may_have_errors_ = true;
    return ++channel.launches;
  }

  static StreamState& last_stream(const ErrorChannel& channel) {
    return *channel.launchers.back().stream.state;
  }

  static bool is_idle(const ErrorChannel& channel) {
    return channel.last_use <= last_stream(channel).progress.completed;
  }

  /// Takes the channel out of use if its work has finished with no record. Returns whether it has.
  bool deactivate(ErrorChannel& channel) {
    if (!is_idle(channel) || channel.has_record()) return false;
    channel.collected = channel.launches;
    if (channel.pending_errors == 0) channel.settled = channel.launches;
    channel.is_active = false;
    if (!channel.has_owner) spare_.emplace(&channel.device, &channel);
    return true;
  }

  /// Collects the records of finished work, and those that `is_wanted` even if that must wait.
  void sweep(Callback<bool(const ErrorChannel&)> is_wanted) {
    constexpr std::size_t few = 8;
    std::vector<ErrorChannel*> failed;
    std::vector<StreamState*> polled;
    {
      const Lock lock(mutex_);
      std::erase_if(active_, [&](ErrorChannel* channel) { return deactivate(*channel); });
      for (ErrorChannel* channel : active_) {
        if (channel->has_record() && (is_idle(*channel) || is_wanted(*channel)))
          failed.push_back(channel);
      }
      // Streams that nobody waits for would stay in the list, so two are asked each time.
      for (int k = 0; k < 2 && active_.size() > few; ++k)
        polled.push_back(&last_stream(*active_[++turn_ % active_.size()]));
    }
    for (StreamState* stream : polled) ordering().is_idle(*stream);
    for (ErrorChannel* channel : failed) collect(*channel);
  }

  /// Turns its record, if it has one, into a pending error.
  void collect(ErrorChannel& channel) {
    if (!channel.has_record()) return;
    std::unique_lock lock(mutex_);
    StreamState* const running =
        channel.is_active && !is_idle(channel) ? &last_stream(channel) : nullptr;
    lock.unlock();
    // Threads of the kernel that failed must not claim the record again.
    if (running != nullptr) ordering().drain(*running);
    const Lock resetting(channel.memory_mutex);
    if (!channel.has_record()) return;
    kiln_ErrorRecord& record = *channel.record;
    const std::unique_ptr<const kiln_Thread::Finding> owned(finding_of(record));
    lock.lock();
    pending_.add(channel, Source::kernel, thrower_of(record));
    __atomic_store_n(&record.sites, nullptr, __ATOMIC_RELEASE);
    // That moves `collected` past the error, so that a later one does not taint these launches.
    std::erase_if(active_,
                  [&](ErrorChannel* each) { return each == &channel && deactivate(channel); });
    lock.unlock();
    channel.release_claim();
  }

  /// Work that might still fail gets a moment to finish, but cannot keep the program from ending.
  void report_at_exit() {
    if (process_wide<Devices>().is_forked()) return;
    constexpr double timeout_seconds = 2;
    const double deadline = steady_seconds() + timeout_seconds;
    std::unique_lock lock(mutex_);
    std::vector<StreamState*> busy;
    for (const ErrorChannel* channel : active_) {
      if (!is_idle(*channel)) busy.push_back(&last_stream(*channel));
    }
    lock.unlock();
    release_quietly([&] {
      for (StreamState* stream : busy) {
        while (!ordering().is_idle(*stream) && steady_seconds() < deadline) ::usleep(1000);
      }
    });
    lock.lock();
    pending_.print_unreported();
    for (const ErrorChannel* channel : active_) {
      if (channel->has_record()) PendingErrors::print(thrower_of(*channel->record));
    }
  }

  std::mutex mutex_;
  std::vector<ErrorChannel*> all_;
  std::vector<ErrorChannel*> active_;  ///< With work that has not been seen to finish cleanly.
  std::multimap<const DeviceState*, ErrorChannel*> spare_;
  Suspects suspects_;  ///< Scratch for `begin_work`, which spares each launch an allocation.
  std::map<std::pair<ThreadId, const StreamState*>, ErrorChannel*> by_thread_;
  PendingErrors pending_;
  std::atomic<bool> may_have_errors_{false};  ///< Some channel is active, or some error is pending.
  ThreadId last_thread_ = 0;
  std::size_t turn_ = 0;
};

inline ErrorChannels& error_channels() { return process_wide<ErrorChannels>(); }

}  // namespace kiln::detail
