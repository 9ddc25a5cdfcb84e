// The captures on a device's streams, whether kiln or another library began them.
//
// Locking: one mutex guards the tables. No other lock is taken, the driver is not called and no
// `Capture` is destroyed under it, since the driver's threads take it too. A stream enters one of
// kiln's captures under `Ordering`'s lock, so no other thread records an event into the capture.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include <kiln/core/undo.hpp>
#include <kiln/runtime/memory/allocation.hpp>
#include <kiln/runtime/stream/callback_order.hpp>
#include <kiln/runtime/stream/ordering.hpp>
#include <kiln/runtime/stream/stream_state.hpp>
#include <kiln/runtime/stream/work.hpp>

namespace kiln::detail {

/// What kiln keeps for one capture. It lasts until the graph has been destroyed, whichever library
/// made it. Threads whose streams have joined the capture may add to it at once.
class Capture : Immovable {
 public:
  /// A share in something that the graph needs: memory, code, a callback or an error channel.
  using Share = std::shared_ptr<const void>;

  Capture(const CaptureInfo& found, bool is_begun_by_kiln, std::atomic<int>& count)
      : info(found), is_own(is_begun_by_kiln), count_(count) {
    ++count_;
  }
  ~Capture() { --count_; }

  /// Keeps what `share` gives, unless it has a share in that already.
  void keep(const void* thing, Callback<Share()> share) {
    const std::lock_guard lock(mutex_);
    if (!kept_.contains(thing)) kept_[thing] = share();
  }

  /// Notes the work for `Graph::launch`, and has a share in its blocks until `return_blocks`.
  void add(const Work& added, Callback<Share(Allocation&)> share) {
    const std::lock_guard lock(mutex_);
    work_.is_opaque |= added.is_opaque;
    work_.polls |= added.polls;
    work_.is_callback |= added.is_callback;
    for (const auto& [memory, use] : added.arrays) {
      Allocation* const block = memory->block;
      auto& known = arrays_.try_emplace({block, memory->home}, *memory, use).first->second;
      known.second = std::max(known.second, use);
      if (block != nullptr && block->owners > 0 && !borrowed_.contains(block))
        borrowed_[block] = share(*block);
    }
  }

  bool writes(const Allocation& block) {
    const std::lock_guard lock(mutex_);
    return std::any_of(arrays_.begin(), arrays_.end(), [&](const auto& array) {
      return array.first.first == &block && array.second.second == Use::write;
    });
  }

  /// Ends the capture. The graph goes on sharing only those blocks whose arrays ended during it.
  void return_blocks() {
    std::erase_if(borrowed_, [](const auto& entry) { return entry.first->owners > 1; });
    for (const auto& [key, array] : arrays_) uses_.push_back({&array.first, array.second});
    work_.arrays = uses_;
  }

  /// All that was captured, as one piece. It needs `return_blocks`.
  const Work& work() const { return work_; }

  const CaptureInfo info;                      ///< Its graph is good only while the capture lasts.
  const bool is_own;                           ///< `Graph::capture` began it.
  std::atomic<ErrorChannel*> errors{nullptr};  ///< The graph's own, whichever stream it runs on.
  std::atomic<bool> is_watched{false};         ///< See `Captures::watch`.

 private:
  std::atomic<int>& count_;
  std::mutex mutex_;
  std::map<const void*, Share> kept_;
  std::map<Allocation*, Share> borrowed_;
  std::map<std::pair<Allocation*, StreamState*>, std::pair<Provenance, Use>> arrays_;
  std::vector<MemoryUse> uses_;
  Work work_;
};

class Captures {
  using Lock = std::lock_guard<std::mutex>;

 public:
  using Shared = std::shared_ptr<Capture>;

  explicit Captures(Queues& queues) : queues_(queues) {}

  /// The capture that the stream is in, or null. The stream's handle must be good.
  Shared on(StreamState& stream) {
    // Asking the driver would add 3% to a launch.
    const bool may_be_in_one = stream.is_exposed || stream.capture != 0;
    return may_be_in_one && !stream.is_default() ? look_up(stream) : nullptr;
  }

  /// The capture that the stream was last seen in. It asks the driver nothing.
  Shared last_on(const StreamState& stream) {
    return stream.capture != 0 ? find(stream.capture) : nullptr;
  }

  Shared begin(StreamState& stream) {
    ++own_;
    const Undo uncount([&] { --own_; });
    while (device_waits_ > 0) ::usleep(50);
    ordering().checkpoint(stream.default_stream);  // A blocking stream's capture covers it too.
    ordering().seal(stream, [&] { queues_.begin_capture(stream.native); });
    const Undo discard([&] {
      std::string failure;
      if (const NativeGraph graph = queues_.end_capture(stream.native, failure))
        queues_.destroy_graph(graph);
    });
    const CaptureInfo info = queues_.capture_info(stream.native);
    stream.capture = info.id;
    return add(info, true);
  }

  /// As `Queues::end_capture`. The caller's share in the capture is then the only one that counts.
  NativeGraph end(StreamState& origin, const Capture& capture, std::string& failure) {
    const Finally forget([&] {
      origin.capture = 0;
      --own_;
      const Lock lock(mutex_);
      known_.erase(capture.info.id);
    });
    return queues_.end_capture(origin.native, failure);
  }

  /// Keeps the capture until its graph has been destroyed and has stopped running.
  void watch(const Shared& capture) {
    if (capture->is_watched.exchange(true)) return;
    auto* const watcher = new Watcher(*this, capture);
    const Undo unwatch([&] {
      capture->is_watched = false;
      delete watcher;
    });
    CallbackOrder::release();
    queues_.call_after(capture->info.graph, *watcher);
  }

  /// Lets go of what finished graphs hold.
  void collect_finished() {
    if (!has_finished_) return;
    std::vector<Shared> finished;
    const Lock lock(mutex_);
    has_finished_ = false;
    finished.swap(finished_);
    for (const Shared& capture : finished) known_.erase(capture->info.id);
    CallbackOrder::acquire();
  }

  /// Counts the graphs that exist, or may still run.
  int count_graphs() {
    collect_finished();
    return count_;
  }

  /// Calls `wait`, which would spoil a capture, if none of kiln's is under way.
  bool try_outside_capture(Callback<void()> wait) {
    ++device_waits_;
    const Finally uncount([&] { --device_waits_; });
    if (own_ > 0) return false;
    wait();
    return true;
  }

 private:
  /// The driver's threads may not call the driver, so they leave the capture to be collected.
  class Watcher final : public HostFunction {
   public:
    Watcher(Captures& owner, Shared capture) : owner_(owner), capture_(std::move(capture)) {}

    void run(const std::exception_ptr& /*fault*/) noexcept override {
      CallbackOrder::acquire();
      const std::unique_ptr<Watcher> last_use(this);
      const Lock lock(owner_.mutex_);
      owner_.finished_.push_back(std::move(capture_));
      owner_.has_finished_ = true;
    }

   private:
    Captures& owner_;
    Shared capture_;
  };

  [[gnu::noinline]] Shared look_up(StreamState& stream) {
    const CaptureInfo info = queues_.capture_info(stream.native);
    stream.capture.store(info.id, std::memory_order_relaxed);
    if (info.graph == nullptr) return nullptr;
    if (Shared known = find(info.id)) return known;
    Shared capture = add(info, false);
    watch(capture);
    return capture;
  }

  Shared find(std::uint64_t id) {
    const Lock lock(mutex_);
    const auto found = known_.find(id);
    return found != known_.end() ? found->second : nullptr;
  }

  Shared add(const CaptureInfo& info, bool is_own) {
    const Lock lock(mutex_);
    Shared& capture = known_[info.id];
    if (!capture) capture = std::make_shared<Capture>(info, is_own, count_);
    return capture;
  }

  Queues& queues_;
  std::atomic<int> count_{0}, own_{0}, device_waits_{0};

  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Shared> known_;  ///< Another library's stay until they finish.
  std::vector<Shared> finished_;
  std::atomic<bool> has_finished_{false};
};

}  // namespace kiln::detail
