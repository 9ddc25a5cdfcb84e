// The streams that kiln has used on one device, by their handles.
//
// Locking: one mutex guards the tables. `Ordering`'s lock may be taken under it.
#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>
#include <vector>

#include <kiln/core/undo.hpp>
#include <kiln/runtime/stream/ordering.hpp>

namespace kiln::detail {

class StreamRegistry {
  using Kind = StreamState::Kind;
  using Lock = std::lock_guard<std::mutex>;

 public:
  explicit StreamRegistry(StreamState& default_stream)
      : default_(default_stream),
        queues_(default_stream.queues),
        reclaimer_{default_.device, queues_, default_, Kind::utility},
        utility_(queues_.create_stream(0)) {
    const Undo unmake([&] { queues_.destroy_stream(utility_); });
    reclaimer_.native = queues_.create_stream(0);
  }

  /// Frees wait there for a block's users, so that no stream of the user's has to.
  StreamState& reclaimer() { return reclaimer_; }

  /// Runs `work` to its end, on a stream that waits for no other and is not being captured.
  void run_now(Callback<void(NativeStream)> work) {
    work(utility_);
    queues_.wait_for_stream(utility_);
  }

  StreamState& open(int priority) {
    // The new stream will want the arrays made so far, and not the default stream's next kernel.
    ordering().checkpoint(default_);
    const NativeStream native = queues_.create_stream(priority);
    const Undo unmake([&] { queues_.destroy_stream(native); });
    const Lock lock(mutex_);
    if (const auto dead = known_.find(native); dead != known_.end()) retire(*dead->second.state);
    StreamState& stream = new_state(native, Kind::owned);
    known_[native] = {&stream};
    return stream;
  }

  void close(StreamState& stream) {
    const Lock lock(mutex_);
    const Finally forget([&] { retire(stream); });
    ordering().seal(stream, [&] { stream.kind = Kind::closed; });
    queues_.destroy_stream(stream.native);
  }

  /// Treats a foreign stream as one whose handle stays good. Returns whether it is such a stream.
  bool borrow(StreamState& stream) {
    const Lock lock(mutex_);
    const auto known = known_.find(stream.native);
    if (known == known_.end() || (stream.kind != Kind::foreign && known->second.borrowers == 0))
      return false;
    ++known->second.borrowers;
    stream.kind = Kind::owned;
    return true;
  }

  void end_borrow(StreamState& stream) {
    const Lock lock(mutex_);
    const auto known = known_.find(stream.native);
    if (known == known_.end() || --known->second.borrowers > 0) return;
    const Undo regardless([&] { stream.kind = Kind::foreign; });
    ordering().seal(stream, [&] { stream.kind = Kind::foreign; });
  }

  [[gnu::noinline]] StreamState& find(NativeStream native) {
    if (native == nullptr || native == legacy_handle) return default_;
    if (native == per_thread_handle) return this_threads();
    const Lock lock(mutex_);
    const auto found = known_.find(native);
    Known* known = found != known_.end() ? &found->second : nullptr;
    if (known != nullptr && known->state->kind == Kind::owned) return *known->state;

    // The driver gives a dead stream's handle to a new one at once, even while its work still runs.
    // Asking which stream it is would spoil a capture.
    const bool is_under_capture = queues_.is_under_capture(native);
    const std::uint64_t id = is_under_capture ? 0 : queues_.identify(native);
    if (known != nullptr && !is_under_capture && known->id != id) {
      if (known->is_unverified) {
        ordering().inherit(*known->state);
      } else {
        retire(*std::exchange(known, nullptr)->state);
      }
    }
    if (known == nullptr) {
      StreamState& stream = new_state(native, Kind::foreign);
      known = &(known_[native] = {&stream});
    }
    known->is_unverified = is_under_capture;
    if (!is_under_capture) known->id = id;
    return *known->state;
  }

  int count_owned() {
    const Lock lock(mutex_);
    int count = 0;
    for (const auto& [native, known] : known_) count += known.state->kind == Kind::owned ? 1 : 0;
    return count;
  }

  /// Destroys kiln's own streams and events. The device is idle, and no `Stream` is left.
  void close_all() {
    const Lock lock(mutex_);
    all_.insert(all_.end(), {&default_, &reclaimer_});
    for (StreamState* stream : all_) {
      stream->kind = Kind::closed;
      ordering().close(*stream);
    }
    for (const NativeStream native : {utility_, reclaimer_.native}) queues_.destroy_stream(native);
  }

 private:
  struct Known {
    StreamState* state;
    std::uint64_t id = 0;        ///< Of a foreign stream. See `Queues::identify`.
    bool is_unverified = false;  ///< A capture kept its last use from checking `id`.
    int borrowers = 0;           ///< The `Stream` objects that vouch for a foreign handle.
  };

  void retire(StreamState& stream) {
    stream.kind = Kind::closed;
    known_.erase(stream.native);
    closed_.push_back(&stream);
  }

  /// Reuses the state of a stream that is gone, once its work is done.
  StreamState& new_state(NativeStream native, Kind kind) {
    for (int tries = 0; tries < 2 && !closed_.empty(); ++tries) {
      StreamState& old = *closed_.front();
      const bool is_spare = ordering().has_finished(old);
      closed_.pop_front();
      if (!is_spare) {
        closed_.push_back(&old);
        continue;
      }
      ++old.generation;
      old.capture = 0;
      old.is_exposed = kind != Kind::owned;
      old.native = native;
      old.kind = kind;
      return old;
    }
    auto* const stream = new StreamState{default_.device, queues_, default_, kind, native};
    stream->is_exposed = kind != Kind::owned;
    return *all_.emplace_back(stream);
  }

  /// A thread that ends with work on its per-thread stream hangs in the driver, unless the driver's
  /// thread for callbacks is already running.
  void start_callback_thread() {
    struct Nothing final : HostFunction {
      void run(const std::exception_ptr& /*fault*/) noexcept override {}
    };
    static Nothing nothing;
    if (has_callback_thread_) return;
    run_now([&](NativeStream native) { queues_.call(native, nothing); });
    has_callback_thread_ = true;
  }

  StreamState& this_threads() {
    struct Streams {
      ~Streams() {
        for (const auto& [registry, stream] : all) {
          const Lock lock(registry->mutex_);
          registry->retire(*stream);
        }
      }
      std::vector<std::pair<StreamRegistry*, StreamState*>> all;
    };
    static thread_local Streams mine;
    for (const auto& [registry, stream] : mine.all) {
      if (registry == this) return *stream;
    }
    start_callback_thread();
    const Lock lock(mutex_);
    return *mine.all.emplace_back(this, &new_state(per_thread_handle, Kind::per_thread)).second;
  }

  StreamState& default_;
  Queues& queues_;
  StreamState reclaimer_;
  NativeStream utility_;
  std::atomic<bool> has_callback_thread_{false};

  std::mutex mutex_;
  std::unordered_map<NativeStream, Known> known_;
  std::deque<StreamState*> closed_;
  std::vector<StreamState*> all_;
};

}  // namespace kiln::detail
