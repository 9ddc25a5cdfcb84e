// Streams that kiln owns, the thread's current stream, and events.
#pragma once

#include <utility>

#include <kiln/runtime/device/device.hpp>
#include <kiln/runtime/stream/stream_ref.hpp>

struct CUevent_st;

namespace kiln {

struct StreamOptions {
  int priority = 0;  ///< Lower numbers run first. It is clamped to what the device has.
};

/// A new stream on the current device. It runs beside every other, but work on one array keeps its
/// order between this and the default stream.
/// Destroying it does not wait: its work still finishes.
class Stream : public StreamRef {
 public:
  Stream() : Stream(StreamOptions{}) {}
  KILN_API explicit Stream(const StreamOptions& options);
  Stream(Stream&& other) noexcept { swap(other); }
  Stream& operator=(Stream other) noexcept {
    swap(other);
    return *this;
  }
  KILN_API ~Stream();

  /// Another library's stream, which its owner keeps while the result lives. For that promise, work
  /// on the stream costs no more than on one of kiln's own.
  [[nodiscard]] static Stream borrow(void* native,
                                     detail::NullStream null = {KILN_NULL_IS_PER_THREAD}) {
    return borrow_stream(StreamRef(native, null));
  }

 private:
  enum class Hold { none, owned, borrowed };

  Stream(const StreamRef& stream, Hold hold) : StreamRef(stream), hold_(hold) {}

  KILN_API static Stream borrow_stream(const StreamRef& foreign);

  void swap(Stream& other) noexcept {
    std::swap(static_cast<StreamRef&>(*this), static_cast<StreamRef&>(other));
    std::swap(hold_, other.hold_);
  }

  Hold hold_ = Hold::none;
};

struct StreamScopeOptions {
  bool synchronize = false;  ///< Waits for the stream at the end of the scope.
};

/// While it lives, this thread's launches, copies and allocations go to a stream and its device.
class [[nodiscard]] StreamScope {
 public:
  KILN_API explicit StreamScope(const StreamRef& stream, const StreamScopeOptions& options = {},
                                KILN_WHERE);
  template <class... Options>
  explicit StreamScope(Stream&& /*temporary*/, Options... /*options*/) {
    static_assert(detail::always_false<Options...>,
                  "kiln: this Stream would be gone before its scope starts. Name the Stream first");
  }
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  /// With `.synchronize`, throws the errors of kernels, unless an exception is leaving the scope.
  KILN_API ~StreamScope() noexcept(false);

 private:
  detail::StreamState* outer_ = nullptr;
  detail::StreamState* awaited_ = nullptr;
  int exceptions_ = 0;
  detail::SourceLocation where_;
};

struct EventOptions {
  bool timing = true;  ///< Without it an event is cheaper, but `seconds_since` throws.
};

/// A point in a stream. One that has not been recorded counts as done.
class Event {
 public:
  Event() = default;
  explicit Event(const EventOptions& options) : is_timed_(options.timing) {}
  Event(Event&& other) noexcept { swap(other); }
  Event& operator=(Event other) noexcept {
    swap(other);
    return *this;
  }
  KILN_API ~Event();

  /// Moves it to the present end of the stream.
  KILN_API void record(const StreamRef& stream = {}, KILN_WHERE);
  KILN_API bool is_done(KILN_WHERE) const;
  /// Waits until it is done. Throws the first error of its stream's kernels.
  KILN_API void synchronize(KILN_WHERE) const;
  /// Waits for both events, and gives the device's time between them.
  KILN_API double seconds_since(const Event& start, KILN_WHERE) const;
  /// Converts to `CUevent` and `cudaEvent_t`. It is null until the first `record`.
  CUevent_st* native() const { return static_cast<CUevent_st*>(native_); }

 private:
  friend StreamRef;

  void swap(Event& other) noexcept {
    std::swap(native_, other.native_);
    std::swap(stream_, other.stream_);
    std::swap(generation_, other.generation_);
    std::swap(epoch_, other.epoch_);
    std::swap(is_timed_, other.is_timed_);
    std::swap(is_captured_, other.is_captured_);
  }

  KILN_API void check_can_wait(detail::SourceLocation where) const;

  void* native_ = nullptr;
  detail::StreamState* stream_ = nullptr;
  std::uint64_t epoch_ = 0;  ///< The last of that stream that comes before it.
  std::uint32_t generation_ = 0;
  bool is_timed_ = true;
  bool is_captured_ = false;
};

}  // namespace kiln
