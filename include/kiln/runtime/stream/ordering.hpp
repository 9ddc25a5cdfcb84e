// The order between streams. kiln keeps these rules, on one device and between devices:
//
//  1. Two uses of a block run in the order of their calls, if one of them writes, and one of them
//     is on a default stream. A barrier counts as a write to every block of its device.
//  2. A use comes after all work on the stream that allocated the block, which is its home. If that
//     is a default stream, rule 1 is enough, except that the use also comes after the events which
//     that stream waits for, and after its callbacks if the host can reach the block.
//  3. A block is freed after all work that may use it.
//
// Locking: one mutex guards every `Progress` and `UseHistory`. Their atomics let work that has
// nothing to wait for, and nothing new to note, go without it. No other lock of the runtime is
// taken under it, the host never waits for a device under it, and no callback takes it.
#pragma once

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include <kiln/core/callback.hpp>
#include <kiln/core/error.hpp>
#include <kiln/runtime/memory/allocation.hpp>
#include <kiln/runtime/stream/stream_state.hpp>
#include <kiln/runtime/stream/work.hpp>

namespace kiln::detail {

class Ordering {
 public:
  /// Makes the stream wait for all that `work` must come after. A graph cannot wait for work
  /// outside it, so if the stream `is_captured` the host waits instead.
  void order(StreamState& stream, const Work& work, bool is_captured) {
    if (is_captured || !is_in_order(stream, work)) add_waits(stream, work, is_captured);
  }

  /// Notes work that has been queued, and gives its epoch. The epoch is read only now, so an event
  /// that another thread has recorded meanwhile is never taken to come after the work.
  [[gnu::noinline]] Epoch note(StreamState& stream, const Work& work = {}) {
    const Epoch now = stream.progress.open;
    return is_noted(stream, work, now) ? now : add_notes(stream, work);
  }

  /// The stream's open epoch if the work needs neither `order` nor `note` during it, or else 0.
  static Epoch settled_epoch(const StreamState& stream, const Work& work) {
    const Epoch now = stream.progress.open;
    return is_noted(stream, work, now) && is_in_order(stream, work) ? now : 0;
  }

  /// Makes `later` wait for all of kiln's work on `earlier`.
  void order_after(StreamState& later, StreamState& earlier, bool is_captured) {
    Waiter waiter{later, is_captured};
    {
      const Lock lock(mutex_);
      wait(waiter, earlier, earlier.progress.last_work);
    }
    wait_on_host(waiter);
  }

  /// Makes `reclaimer` wait for all that may use a list of blocks. Fails if a capture forbids that.
  /// `in_use`, if not null, is a stream whose handle is known to be good.
  bool order_after_users(StreamState& reclaimer, const Allocation* blocks,
                         const StreamState* in_use) {
    Waiter waiter{reclaimer, false};
    {
      const Lock lock(mutex_);
      for (const auto& [stream, epoch] : users_of(blocks)) {
        // Other libraries may have added work.
        if (stream->has_lasting_handle() || stream == in_use) record_event(*stream);
        wait(waiter, *stream, std::max(epoch, stream->progress.latest.epoch));
      }
    }
    wait_on_host(waiter);
    return !waiter.has_failed;
  }

  /// Whether no stream but its home can still be using the block. It takes no lock.
  bool is_private(const Allocation& block) const {
    return !block.uses.has_left_home && (!has_opaque_ || only_opaque_ == block.home);
  }

  /// For a record that a new block takes over.
  void forget(UseHistory& history) {
    const Lock lock(mutex_);
    history.entries.clear();
    history.may_read = history.may_write = 0;
    history.has_left_home = false;
  }

  /// For a stream that `change` closes, or takes into a capture, so that no event can be recorded
  /// on it. Records one first, after which all work so far can still be waited for.
  void seal(StreamState& stream, Callback<void()> change) {
    const Lock lock(mutex_);
    record_event(stream);
    change();
  }

  /// For a stream of a device that is idle, and is being reset.
  void close(StreamState& stream) {
    const Lock lock(mutex_);
    complete(stream, close_epoch(stream));
    Progress& progress = stream.progress;
    progress.before_polls.push_back(std::exchange(progress.latest, {}));
    for (const Progress::Marker& marker : std::exchange(progress.before_polls, {})) {
      if (marker.event != nullptr) stream.queues.destroy_event(marker.event);
    }
  }

  /// Sets kiln's work so far apart from later work, so that waiting for it waits for nothing else.
  void checkpoint(StreamState& stream) {
    const Lock lock(mutex_);
    if (stream.progress.last_work > stream.progress.completed)
      ensure_event(stream, stream.progress.last_work);
  }

  /// Whether the work of a closed stream has finished, so that another can have its state.
  bool has_finished(StreamState& closed) {
    const Lock lock(mutex_);
    Progress& progress = closed.progress;
    if (progress.latest.event != nullptr && !closed.queues.is_event_done(progress.latest.event))
      return false;
    complete(closed, close_epoch(closed));
    forget_waits(closed);
    return true;
  }

  /// For a handle that has come to mean another stream, which inherits the old one's work.
  void inherit(StreamState& stream) {
    const Lock lock(mutex_);
    forget_waits(stream);
    if (stream.progress.latest.event != nullptr)
      stream.queues.wait(stream.native, stream.progress.latest.event);
  }

  /// Precedes a wait for the stream, or an event on it. Gives the epoch that those will complete.
  Epoch end_epoch(StreamState& stream) {
    const Lock lock(mutex_);
    return close_epoch(stream);
  }

  void note_completed(StreamState& stream, Epoch epoch) {
    const Lock lock(mutex_);
    complete(stream, epoch);
  }

  /// Calls `wait`, which must wait for all streams of the device.
  void synchronize(const DeviceState& device, Callback<void()> wait) {
    std::vector<std::pair<StreamState*, Epoch>> ends;
    std::unique_lock lock(mutex_);
    for (StreamState* stream : busy_.all()) {
      if (&stream->device == &device) ends.emplace_back(stream, close_epoch(*stream));
    }
    lock.unlock();
    wait();
    lock.lock();
    for (const auto& [stream, epoch] : ends) complete(*stream, epoch);
  }

  /// Waits for the stream's work, except what a capture hides. Its handle need not be valid.
  void drain(StreamState& stream) {
    Waiter waiter{stream, true};
    {
      const Lock lock(mutex_);
      if (stream.has_lasting_handle()) record_event(stream);
      if (stream.progress.latest.event != nullptr)
        waiter.host_waits.push_back({&stream, stream.progress.latest});
    }
    wait_on_host(waiter);
  }

  /// The device's streams with work that the host has not waited for.
  std::vector<StreamState*> busy_streams(const DeviceState& device) {
    std::vector<StreamState*> streams;
    const Lock lock(mutex_);
    for (StreamState* stream : busy_.all()) {
      if (&stream->device == &device) streams.push_back(stream);
    }
    return streams;
  }

  /// Whether kiln's work on the stream has finished. Its handle need not be good.
  bool is_idle(StreamState& stream) {
    const Lock lock(mutex_);
    return has_passed(stream, stream.progress.last_work);
  }

 private:
  using Lock = std::lock_guard<std::mutex>;

  /// A stream that is being made to wait.
  struct Waiter {
    StreamState& stream;
    bool is_captured;
    /// For when the lock is released.
    std::vector<std::pair<StreamState*, Progress::Marker>> host_waits{};
    bool has_failed = false;  ///< A capture has hidden work that it must wait for.
  };

  /// What rule 2 makes a use of this memory wait for, on its home.
  static Epoch home_epoch(const Provenance& memory) {
    const StreamState& home = *memory.home;
    const Progress& progress = home.progress;
    if (home.generation != memory.home_generation) return 0;
    if (!home.is_default()) return progress.last_work;
    const Epoch callback = memory.space != MemorySpace::device ? progress.last_callback.load() : 0;
    return std::max(progress.last_wait.load(), callback);
  }

  static bool is_settled(const MemoryUse& array, Epoch now) {
    const Allocation* const block = array.memory->block;
    if (block == nullptr) return true;
    return (array.use == Use::write ? block->uses.may_write : block->uses.may_read) == now;
  }

  static bool is_in_order(const StreamState& stream, const Work& work) {
    const Progress& progress = stream.progress;
    const Progress& legacy = stream.default_stream.progress;
    const Epoch now = progress.open;
    const Epoch awaited = std::max(progress.awaited_default.load(), legacy.completed.load());
    if (work.is_opaque || work.polls) return false;
    if (stream.is_default() ? progress.has_unawaited_barriers.load()
                            : legacy.last_barrier > awaited)
      return false;
    for (const MemoryUse& array : work.arrays) {
      if (!is_settled(array, now)) return false;
      const StreamState* const home = array.memory->home;
      if (home == nullptr || home == &stream) continue;
      const Epoch known =
          home == &stream.default_stream ? awaited : home->progress.completed.load();
      if (home_epoch(*array.memory) > known) return false;
    }
    return true;
  }

  static bool is_noted(const StreamState& stream, const Work& work, Epoch now) {
    if (stream.progress.last_work != now || work.is_opaque || work.polls || work.is_wait ||
        work.is_callback)
      return false;
    for (const MemoryUse& array : work.arrays) {
      if (!is_settled(array, now)) return false;
    }
    return true;
  }

  void add_waits(StreamState& stream, const Work& work, bool is_captured) {
    Waiter waiter{stream, is_captured};
    {
      const Lock lock(mutex_);
      wait_for_barriers(waiter, work.is_opaque);
      for (const auto& [memory, use] : work.arrays) {
        if (memory->home != nullptr) wait(waiter, *memory->home, home_epoch(*memory));
        if (memory->block != nullptr) wait_for_uses(waiter, memory->block->uses, use);
      }
      if (work.polls && !is_captured) mark_poll(stream);
    }
    // In a capture, only a wait for the default stream can fail, and CUDA itself runs that stream's
    // work before the graph.
    if (waiter.has_failed && !is_captured) {
      fail<DeviceError>(
          {"this work must wait for earlier work on a stream that another library "
           "is now capturing, or on the default stream during such a capture. Call "
           "kiln::synchronize() before the capture begins"});
    }
    wait_on_host(waiter);
  }

  void wait_for_barriers(Waiter& waiter, bool is_opaque) {
    StreamState& stream = waiter.stream;
    const auto wait_for = [&](StreamState& other) {
      const Progress& progress = other.progress;
      return wait(waiter, other,
                  is_opaque ? progress.last_not_polling : progress.last_barrier.load());
    };
    if (!stream.is_default()) return void(wait_for(stream.default_stream));
    if (!is_opaque && !stream.progress.has_unawaited_barriers) return;
    StreamSet& unawaited = is_opaque ? unawaited_work_ : unawaited_barriers_;
    for (std::size_t k = unawaited.all().size(); k-- > 0;) {
      StreamState& other = *unawaited.all()[k];
      if (&other.device == &stream.device && wait_for(other)) unawaited.remove(other);
    }
    stream.progress.has_unawaited_barriers = waiter.has_failed;
  }

  void mark_poll(StreamState& stream) {
    std::vector<Progress::Marker>& markers = stream.progress.before_polls;
    Progress::Marker marker;
    if (!markers.empty() && stream.queues.is_event_done(markers.front().event)) {
      marker = markers.front();
      complete(stream, marker.epoch);
      markers.erase(markers.begin());
    }
    if (record(stream, marker)) markers.push_back(marker);
  }

  void wait_for_uses(Waiter& waiter, UseHistory& history, Use use) {
    StreamState& stream = waiter.stream;
    if (stream.is_default()) {
      std::erase_if(history.entries, [](const UseHistory::Entry& entry) {
        return entry.used <= entry.stream->progress.completed;
      });
    }
    bool is_ordered = true;
    for (const UseHistory::Entry& other : history.entries) {
      if (!stream.is_default() && !other.stream->is_default()) break;
      is_ordered &= wait(waiter, *other.stream, use == Use::write ? other.read : other.written);
    }
    const auto own = place_of(history, stream);
    if (!is_ordered || !waiter.host_waits.empty() || own == history.entries.end()) return;
    const Epoch now = stream.progress.open;
    if (own->read == now) history.may_read = now;
    if (own->written == now && use == Use::write) history.may_write = now;
  }

  /// Where the stream's entry is, or would go.
  static std::vector<UseHistory::Entry>::iterator place_of(UseHistory& history,
                                                           const StreamState& stream) {
    const auto rank = [](const StreamState* each) {
      return std::pair(!each->is_default(), reinterpret_cast<std::uintptr_t>(each));
    };
    return std::partition_point(
        history.entries.begin(), history.entries.end(),
        [&](const UseHistory::Entry& entry) { return rank(entry.stream) < rank(&stream); });
  }

  Epoch add_notes(StreamState& stream, const Work& work) {
    const Lock lock(mutex_);
    Progress& progress = stream.progress;
    const Epoch now = progress.last_work = progress.open.load();
    busy_.add(stream);
    if (work.is_wait) progress.last_wait = now;
    if (work.is_callback) progress.last_callback = now;
    if (!work.polls) progress.last_not_polling = now;
    if (work.is_barrier()) progress.last_barrier = now;
    if (!stream.is_default() && stream.kind != StreamState::Kind::utility) {
      unawaited_work_.add(stream);
      if (work.is_barrier()) {
        unawaited_barriers_.add(stream);
        stream.default_stream.progress.has_unawaited_barriers = true;
      }
    }
    if (work.is_opaque) {
      progress.last_opaque = now;
      opaque_.add(stream);
      publish_opaque();
    }
    for (const MemoryUse& array : work.arrays) {
      if (!is_settled(array, now)) note_use(*array.memory->block, stream, array.use, now);
    }
    // The handle may be dead by the time that another stream must wait for this work.
    if (!stream.has_lasting_handle() && stream.kind != StreamState::Kind::closed)
      record_event(stream);
    if (work.polls) close_epoch(stream);  // Later work must not share an epoch that polls.
    return now;
  }

  static void note_use(Allocation& block, StreamState& stream, Use use, Epoch now) {
    UseHistory& history = block.uses;
    auto own = place_of(history, stream);
    if (own == history.entries.end() || own->stream != &stream)
      own = history.entries.insert(own, {&stream});
    own->used = now;
    if (use >= Use::read) own->read = now;
    if (use == Use::write) own->written = now;
    // A block's only user has nothing to wait for. Otherwise the next use takes the slow path.
    const bool is_alone = history.entries.size() == 1;
    history.may_read.store(is_alone ? own->read : 0, std::memory_order_release);
    history.may_write.store(is_alone ? own->written : 0, std::memory_order_release);
    if (&stream != block.home) history.has_left_home = true;
  }

  /// Each stream once, with its last epoch that may use one of the blocks.
  std::unordered_map<StreamState*, Epoch> users_of(const Allocation* blocks) {
    std::unordered_map<StreamState*, Epoch> users;
    const auto add = [&](StreamState* stream, Epoch epoch) {
      users[stream] = std::max(users[stream], epoch);
    };
    for (std::size_t k = opaque_.all().size(); k-- > 0;) {
      StreamState& stream = *opaque_.all()[k];
      if (!has_passed(stream, stream.progress.last_opaque))
        add(&stream, stream.progress.last_opaque);
    }
    bool needs_all = false;
    for (const Allocation* block = blocks; block != nullptr; block = block->next) {
      for (StreamState* stream : {block->home, block->dropped_on}) add(stream, 0);
      for (const UseHistory::Entry& entry : block->uses.entries) add(entry.stream, entry.used);
      needs_all |= block->is_freed_by_host;
    }
    if (!needs_all) return users;
    for (StreamState* stream : busy_.all()) {
      if (&stream->device == &blocks->home->device) add(stream, stream->progress.last_work);
    }
    return users;
  }

  /// Makes the waiter wait for an epoch of `earlier`. Fails if a capture forbids that.
  static bool wait(Waiter& waiter, StreamState& earlier, Epoch epoch) {
    StreamState& later = waiter.stream;
    const Progress& progress = earlier.progress;
    if (&earlier == &later || epoch <= progress.completed || earlier.queues.is_synchronous())
      return true;
    const bool is_on_host = waiter.is_captured || later.queues.is_synchronous();
    Epoch& awaited = later.progress.awaited[&earlier];
    if (!is_on_host && awaited >= epoch) return true;
    const auto early =
        std::find_if(progress.before_polls.begin(), progress.before_polls.end(),
                     [&](const Progress::Marker& marker) { return marker.epoch >= epoch; });
    const bool is_early = early != progress.before_polls.end();
    if (!is_early && !ensure_event(earlier, epoch)) {
      waiter.has_failed = true;
      return false;
    }
    const Progress::Marker& marker = is_early ? *early : progress.latest;
    if (is_on_host) {
      waiter.host_waits.emplace_back(&earlier, marker);
      return true;
    }
    later.queues.wait(later.native, marker.event);
    awaited = marker.epoch;
    if (&earlier == &later.default_stream) later.progress.awaited_default = awaited;
    return true;
  }

  void wait_on_host(const Waiter& waiter) {
    for (const auto& [stream, marker] : waiter.host_waits) {
      stream->queues.wait_for_event(marker.event);
      note_completed(*stream, marker.epoch);
    }
  }

  static void forget_waits(StreamState& stream) {
    stream.progress.awaited.clear();
    stream.progress.awaited_default = 0;
    close_epoch(stream);  // Which ends each `may_read` and `may_write` that it has.
  }

  /// Makes sure that the stream's event comes after an epoch, unless a capture forbids that.
  static bool ensure_event(StreamState& stream, Epoch epoch) {
    return stream.progress.latest.epoch >= epoch ||
           (stream.has_lasting_handle() && record_event(stream));
  }

  bool has_passed(StreamState& stream, Epoch epoch) {
    const Progress& progress = stream.progress;
    if (epoch <= progress.completed) return true;
    if (!ensure_event(stream, epoch) || !stream.queues.is_event_done(progress.latest.event))
      return false;
    complete(stream, progress.latest.epoch);
    return true;
  }

  /// The stream's handle must be good. Fails if it is being captured.
  static bool record(StreamState& stream, Progress::Marker& marker) {
    if (stream.queues.is_under_capture(stream.native)) return false;
    if (marker.event == nullptr) marker.event = stream.queues.create_event(false);
    const Epoch closed = close_epoch(stream);
    stream.queues.record(marker.event, stream.native);
    marker.epoch = closed;
    return true;
  }

  static bool record_event(StreamState& stream) { return record(stream, stream.progress.latest); }

  static Epoch close_epoch(StreamState& stream) {
    return stream.progress.open.exchange(EpochClock::next());
  }

  void complete(StreamState& stream, Epoch epoch) {
    Progress& progress = stream.progress;
    if (epoch <= progress.completed) return;
    progress.completed = epoch;
    if (progress.last_work <= epoch) busy_.remove(stream);
    if (progress.last_opaque > epoch || !has_opaque_) return;
    opaque_.remove(stream);
    publish_opaque();
  }

  void publish_opaque() {
    only_opaque_ = opaque_.all().size() == 1 ? opaque_.all().front() : nullptr;
    has_opaque_ = !opaque_.all().empty();
  }

  std::mutex mutex_;
  StreamSet busy_{Progress::Set::busy};      ///< With work that the host has not seen finish.
  StreamSet opaque_{Progress::Set::opaque};  ///< As `busy_`, for opaque work.
  // With work, or a barrier, that their default stream has not waited for.
  StreamSet unawaited_work_{Progress::Set::unawaited_work};
  StreamSet unawaited_barriers_{Progress::Set::unawaited_barrier};
  // For readers of `opaque_` that take no lock.
  std::atomic<bool> has_opaque_{false};
  std::atomic<const StreamState*> only_opaque_{nullptr};
};

inline Ordering& ordering() { return process_wide<Ordering>(); }

}  // namespace kiln::detail
