// The one way that work goes on a stream.
#pragma once

#include <kiln/runtime/memory/pool.hpp>
#include <kiln/runtime/stream/error_channels.hpp>
#include <kiln/runtime/stream/ordering.hpp>

namespace kiln::detail {

class Submission {
 public:
  explicit Submission(StreamState& stream)
      : stream_(stream), capture_(stream.device.captures.on(stream)) {}

  /// Null unless the stream is being captured.
  const Captures::Shared& capture() const { return capture_; }

  /// Where the work will report its errors.
  ErrorChannel& errors() {
    return capture_ ? error_channels().of(*capture_, stream_)
                    : *(errors_ = &error_channels().of(stream_));
  }
  void report_to(ErrorChannel& channel) { errors_ = &channel; }

  /// Calls `enqueue(native)` in its place in the order of streams. The caller has checked that the
  /// arrays are alive.
  template <class Enqueue>
  void run(const Work& work, const Enqueue& enqueue) {
    const Epoch epoch = is_plain(work) ? Ordering::settled_epoch(stream_, work) : 0;
    if (epoch == 0) return run_slow_path(work, enqueue);
    with_reclaim(stream_.device, [&] { enqueue(stream_.native); });
    if (stream_.progress.open != epoch) ordering().note(stream_, work);
  }

 private:
  /// Whether the work has nothing to do with captures, errors, or memory that needs attaching.
  bool is_plain(const Work& work) const {
    bool result = !capture_ && errors_ == nullptr && stream_.bypassed_capture == nullptr;
    for (const MemoryUse& array : work.arrays) {
      const Allocation* const block = array.memory->block;
      result &= block == nullptr || (!block->needs_attaching && !block->has_suspects);
    }
    return result;
  }

  [[gnu::noinline]] void run_slow_path(const Work& work, Callback<void(NativeStream)> enqueue) {
    Epoch epoch = stream_.progress.last_work;
    const Finally note_errors([&] {
      if (errors_ != nullptr) errors_->last_use.store(epoch, std::memory_order_release);
    });
    for (const MemoryUse& array : work.arrays) {
      if (array.memory->block != nullptr) prepare(*array.memory->block);
    }
    // One of kiln's own graphs takes its place when it is launched.
    if (!capture_ || !capture_->is_own) ordering().order(stream_, work, capture_ != nullptr);
    error_channels().begin_work(work.arrays, errors_, capture_ != nullptr);
    with_reclaim(stream_.device, [&] { enqueue(stream_.native); });
    if (capture_) return capture_->add(work, [](Allocation& each) { return share_block(each); });
    epoch = ordering().note(stream_, work);
  }

  void prepare(Allocation& block) {
    if (block.needs_attaching) {
      DeviceState& device = block.home->device;
      device.streams.run_now(
          [&](NativeStream native) { device.memory.attach(block.data, native); });
      block.needs_attaching = false;
    }
    if (stream_.bypassed_capture != nullptr && stream_.bypassed_capture->writes(block)) {
      fail<TraceError>(
          {"a kernel that is first used in a capture makes a table from an array that "
           "the graph has yet to write. Pass that array as an argument"});
    }
  }

  StreamState& stream_;
  Captures::Shared capture_;
  ErrorChannel* errors_ = nullptr;
};

/// Notes that the stream has waited, or that another library may have given it work.
inline void note_wait(StreamState& stream) {
  if (!stream.device.captures.on(stream)) ordering().note(stream, {.is_wait = true});
}

/// Puts the later work of one stream after the work that kiln has queued on another.
inline void order_after(StreamState& later, StreamState& earlier) {
  if (&later == &earlier) return;
  ordering().order_after(later, earlier, later.device.captures.on(later) != nullptr);
  note_wait(later);
}

}  // namespace kiln::detail
