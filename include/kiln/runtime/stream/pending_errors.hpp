// The errors that have happened, and which waits throw them.
//
// The thread that launched always gets its error. Another gets it too if it waits for all work with
// `synchronize`, or for that very stream, and none has had it yet. All threads have the default
// stream, so waiting for that counts only once the launcher has ended. When the first thread gets
// it, it is also owed to each that has used the failed kernel's results, even indirectly.
#pragma once

#include <algorithm>
#include <cstdio>
#include <exception>
#include <list>
#include <set>
#include <tuple>
#include <vector>

#include <kiln/runtime/stream/error_channel.hpp>

namespace kiln::detail {

/// What a thread has just waited for.
struct Wait {
  const DeviceState& device;
  StreamId stream{};       ///< With no state, it waited for all.
  bool takes_any = false;  ///< It wants the errors of every thread.
  ThreadId thread = thread_state().id;

  bool covers(const Launcher& launcher) const {
    return stream.state == nullptr || stream == launcher.stream;
  }
};

/// Callers hold a lock.
class PendingErrors {
 public:
  enum class Source { kernel, callback };

  /// The channel's launches since `collected` may have caused it.
  void add(ErrorChannel& channel, Source source, Thrower thrower) {
    for (const Entry& known : errors_) {
      const bool is_later = known.channel == &channel && known.source == source &&
                            !known.is_reported && covers_all(known.launchers, channel.launchers);
      if (is_later) return;
    }
    errors_.push_back({std::move(thrower), &channel, source, channel.collected, channel.launchers});
    ++channel.pending_errors;
    if (errors_.size() > next_trim_) trim();
  }

  bool is_empty() const { return errors_.empty(); }

  /// Whether the wait would throw an error of the channel.
  static bool concerns(const Wait& wait, const ErrorChannel& channel) {
    return is_own(wait, channel.launchers) ||
           takes_others(wait, channel, channel.launchers, channel.collected);
  }

  struct Taken {
    Thrower thrower;
    ErrorChannel* channel = nullptr;
  };

  /// The first of the thread's own that the wait should throw, or else the first of another's.
  Taken take(const Wait& wait) {
    const auto found = find(wait);
    if (found == errors_.end()) return {};
    Taken taken{found->thrower, found->channel};
    add_users(*found);
    found->is_reported = true;
    std::erase_if(found->launchers, [&](const Launcher& each) {
      return each.thread == wait.thread || each.has_ended;
    });
    if (found->launchers.empty()) remove(found);
    return taken;
  }

  /// As `take`, but the error stays pending.
  Thrower peek(const Wait& wait) {
    const auto found = find(wait);
    return found != errors_.end() ? found->thrower : nullptr;
  }

  void end_thread(ThreadId thread) {
    for (auto each = errors_.begin(); each != errors_.end();) {
      for (Launcher& launcher : each->launchers) launcher.has_ended |= launcher.thread == thread;
      each = each->is_reported && is_orphan(*each) ? remove(each) : std::next(each);
    }
  }

  void print_unreported() const {
    for (const Entry& entry : errors_) {
      if (!entry.is_reported) print(entry.thrower);
    }
  }

  static void print(const Thrower& thrower) {
    const char* const format = "kiln: error: nothing has waited for this: %s\n";
    try {
      thrower();
    } catch (const std::exception& caught) {
      std::fprintf(stderr, format, caught.what());
    } catch (...) {
      std::fprintf(stderr, format, "an exception that is no std::exception");
    }
  }

 private:
  struct Entry {
    Thrower thrower;
    ErrorChannel* channel;
    Source source;
    std::uint64_t last_good;  ///< It may have spoilt the results of the channel's later launches.
    std::vector<Launcher> launchers;  ///< The threads that are still owed it.
    bool is_reported = false;         ///< Some thread has had it.
  };

  using Place = std::list<Entry>::iterator;

  static bool covers_all(const std::vector<Launcher>& known, const std::vector<Launcher>& others) {
    return std::all_of(others.begin(), others.end(), [&](const Launcher& other) {
      return std::any_of(known.begin(), known.end(), [&](const Launcher& each) {
        return each.thread == other.thread && each.stream == other.stream;
      });
    });
  }

  static bool is_orphan(const Entry& entry) {
    return std::all_of(entry.launchers.begin(), entry.launchers.end(),
                       [](const Launcher& each) { return each.has_ended; });
  }

  static bool is_own(const Wait& wait, const std::vector<Launcher>& launchers) {
    return std::any_of(launchers.begin(), launchers.end(), [&](const Launcher& each) {
      const StreamState* const stream = each.stream.state;
      return each.thread == wait.thread &&
             (stream == nullptr || (wait.covers(each) && &stream->device == &wait.device));
    });
  }

  static bool takes_others(const Wait& wait, const ErrorChannel& channel,
                           const std::vector<Launcher>& launchers, std::uint64_t last_good) {
    const auto use = channel.users.find(wait.thread);
    if (use != channel.users.end() && use->second > last_good) return true;
    if (&channel.device != &wait.device) return false;
    return wait.takes_any ||
           std::any_of(launchers.begin(), launchers.end(), [&](const Launcher& each) {
             return wait.stream.state != nullptr && each.stream == wait.stream &&
                    (!wait.stream.state->is_default() || each.has_ended);
           });
  }

  Place find(const Wait& wait) {
    const auto own = std::find_if(errors_.begin(), errors_.end(),
                                  [&](const Entry& each) { return is_own(wait, each.launchers); });
    if (own != errors_.end()) return own;
    return std::find_if(errors_.begin(), errors_.end(), [&](const Entry& each) {
      return !each.is_reported && takes_others(wait, *each.channel, each.launchers, each.last_good);
    });
  }

  /// Owes the error to the threads that have used what it may have spoilt, unless one has had it.
  static void add_users(Entry& entry) {
    for (const auto& [thread, launch] : entry.channel->users) {
      const Launcher user{thread, {}};
      if (!entry.is_reported && launch > entry.last_good && !covers_all(entry.launchers, {user}))
        entry.launchers.push_back(user);
    }
  }

  Place remove(Place entry) {
    ErrorChannel& channel = *entry->channel;
    if (--channel.pending_errors == 0) channel.settled = channel.collected;
    return errors_.erase(entry);
  }

  /// A server must not keep errors for ever. The oldest go, except each living thread's first on
  /// each stream, and those that no thread has had are printed.
  void trim() {
    // Streams that are gone count as one for each `StreamState`, or they would have no bound.
    std::set<std::tuple<ThreadId, const StreamState*, bool>> has_first;
    for (auto each = errors_.begin(); each != errors_.end() && errors_.size() > most_kept / 2;) {
      add_users(*each);
      bool is_first = false;
      for (const Launcher& launcher : each->launchers) {
        const auto [state, generation] = launcher.stream;
        const bool is_gone = state != nullptr && state->generation != generation;
        is_first |=
            !launcher.has_ended && has_first.emplace(launcher.thread, state, is_gone).second;
      }
      if (!is_first && !each->is_reported) print(each->thrower);
      each = is_first ? std::next(each) : remove(each);
    }
    next_trim_ = errors_.size() + most_kept / 2;
  }

  static constexpr std::size_t most_kept = 256;

  std::list<Entry> errors_;
  std::size_t next_trim_ = most_kept;
};

}  // namespace kiln::detail
