// Gives out error channels, and takes errors from them to the threads that wait.
//
// Locking: one mutex guards all of it. Callbacks take it, so the driver is never called under it. A
// channel's `memory_mutex` comes before it.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <kiln/core/os/threads.hpp>
#include <kiln/runtime/stream/pending_errors.hpp>

namespace kiln::detail {

class ErrorChannels {
  using Lock = std::lock_guard<std::mutex>;
  using Source = PendingErrors::Source;

 public:
  /// This thread's on the stream.
  ErrorChannel& of(StreamState& stream) {
    const ThreadState& thread = thread_state();
    const bool is_known =
        thread.errors_stream == &stream && thread.errors_generation == stream.generation;
    return is_known ? *thread.errors : open(stream);
  }

  /// That of a graph which is being captured on the stream.
  ErrorChannel& of(Capture& capture, StreamState& stream) {
    capture.keep(&capture.errors, [&] {
      const Lock lock(mutex_);
      ErrorChannel& channel = take_spare(stream.device);
      capture.errors = &channel;
      if (!capture.is_own) {
        add_launcher(channel, stream);
        channel.last_use = ErrorChannel::unknown_epoch;
        activate(channel);
      }
      return Capture::Share(&channel, [this](ErrorChannel* left) { end_graph(*left); });
    });
    return *capture.errors;
  }

  /// This thread is about to launch the channel's graph.
  void redirect(ErrorChannel& channel, StreamState& stream) {
    collect(channel);
    const Lock lock(mutex_);
    add_launcher(channel, stream);
  }

  /// Comes before work that may report to the channel, and gives its number. The caller then sets
  /// `last_use`.
  std::uint64_t begin_launch(ErrorChannel& channel) {
    channel.last_use.store(ErrorChannel::unknown_epoch, std::memory_order_relaxed);
    const std::uint64_t launch = ++channel.launches;
    if (!channel.is_active) {
      const Lock lock(mutex_);
      activate(channel);
    }
    return launch;
  }

  /// This thread is about to use the block. Returns whether a kernel that failed may have written
  /// it.
  bool note_use(const Allocation& block) {
    ErrorChannel* const channel = block.last_writer.errors.load(std::memory_order_acquire);
    const std::uint64_t launch = block.last_writer.launch;
    if (channel == nullptr || launch <= channel->settled) return false;
    if (channel == thread_state().errors) return true;
    const Lock lock(mutex_);
    const ThreadId thread = this_thread();
    // Its own errors arrive by their streams.
    if (channel->launchers.empty() || channel->launchers.back().thread != thread)
      pending_.note_use(thread, *channel, launch);
    return true;
  }

  /// Keeps the exception that a callback is throwing.
  void keep_failure(ErrorChannel& channel) {
    const Lock lock(mutex_);
    pending_.add(channel, Source::callback, [] { return std::current_exception(); });
    has_news_ = true;
  }

  /// For a callback that reports to `own`: what the next wait for its stream will throw, or null.
  std::exception_ptr preview(const ErrorChannel& own) {
    const Lock lock(mutex_);
    const Launcher& launcher = own.launchers.back();
    const Wait wait{own.device, launcher.stream, false, launcher.thread};
    for (const ErrorChannel* channel : active_) {
      if (channel->has_record() && pending_.concerns(wait, *channel))
        return exception_of(*channel->record);
    }
    return pending_.peek(wait);
  }

  /// Throws the first error that the wait should.
  void deliver(const Wait& wait) {
    if (!has_news_) return;
    sweep([&](const ErrorChannel& channel) { return pending_.concerns(wait, channel); });
    std::unique_lock lock(mutex_);
    const auto [error, channel] = pending_.take(wait);
    has_news_ = !active_.empty() || !pending_.is_empty();
    lock.unlock();
    if (!error) return;
    // Another thread may still be collecting it, and the next kernel must find the claim free.
    const Lock collected(channel->memory_mutex);
    std::rethrow_exception(error);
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
    const auto mark_end = [&](ErrorChannel& channel) {
      for (Launcher& each : channel.launchers) each.has_ended |= each.thread == thread.id;
    };
    for (ErrorChannel* channel : active_) mark_end(*channel);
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

  ErrorChannel& take_spare(DeviceState& device) {
    const auto spare = spare_.find(&device);
    if (spare == spare_.end()) {
      if (all_.empty()) std::atexit([] { process_wide<ErrorChannels>().report_at_exit(); });
      return *all_.emplace_back(new ErrorChannel{device});
    }
    ErrorChannel& channel = *spare->second;
    spare_.erase(spare);
    pending_.detach(channel);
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

  void activate(ErrorChannel& channel) {
    if (!channel.is_active.exchange(true)) active_.push_back(&channel);
    has_news_ = true;
  }

  static StreamState& last_stream(const ErrorChannel& channel) {
    return *channel.launchers.back().stream.state;
  }

  static bool is_idle(const ErrorChannel& channel) {
    return channel.last_use <= last_stream(channel).progress.completed;
  }

  /// Takes the channel out of use if its work has finished with no record. Returns whether it has.
  bool deactivate(ErrorChannel& channel) {
    const std::uint64_t launches = channel.launches;
    if (!is_idle(channel) || channel.has_record()) return false;
    channel.collected = launches;
    if (channel.pending_errors == 0) channel.settled = launches;
    // Either this sees a launch that is just beginning, or that launch sees the flag.
    channel.is_active = false;
    channel.is_active = channel.launches != launches;
    if (!channel.is_active && !channel.has_owner) spare_.emplace(&channel.device, &channel);
    return !channel.is_active;
  }

  /// Collects the records of finished work, and those that `is_wanted` even if that must wait.
  void sweep(Callback<bool(const ErrorChannel&)> is_wanted) {
    constexpr std::size_t few = 8;
    std::vector<ErrorChannel*> failed;
    std::vector<StreamState*> doubtful;
    {
      const Lock lock(mutex_);
      std::erase_if(active_, [&](ErrorChannel* channel) { return deactivate(*channel); });
      for (ErrorChannel* channel : active_) {
        if (channel->has_record() && (is_idle(*channel) || is_wanted(*channel)))
          failed.push_back(channel);
      }
      // Streams that nobody waits for would stay in the list, so two are asked each time.
      for (int k = 0; k < 2 && active_.size() > few; ++k)
        doubtful.push_back(&last_stream(*active_[++turn_ % active_.size()]));
    }
    for (StreamState* stream : doubtful) ordering().is_idle(*stream);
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
    pending_.add(channel, Source::kernel, [&] { return exception_of(record); });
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
    constexpr double patience = 2;
    const double deadline = steady_seconds() + patience;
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
      if (channel->has_record()) PendingErrors::print(exception_of(*channel->record));
    }
  }

  std::mutex mutex_;
  std::vector<ErrorChannel*> all_;
  std::vector<ErrorChannel*> active_;  ///< With work that has not been seen to finish cleanly.
  std::multimap<const DeviceState*, ErrorChannel*> spare_;
  std::map<std::pair<ThreadId, const StreamState*>, ErrorChannel*> by_thread_;
  PendingErrors pending_;
  std::atomic<bool> has_news_{false};  ///< Some channel is active, or some error is pending.
  ThreadId last_thread_ = 0;
  std::size_t turn_ = 0;
};

inline ErrorChannels& error_channels() { return process_wide<ErrorChannels>(); }

}  // namespace kiln::detail
