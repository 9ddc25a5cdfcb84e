// What kiln knows about a stream.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include <kiln/backend/queues.hpp>
#include <kiln/core/config.hpp>
#include <kiln/core/process_wide.hpp>

namespace kiln::detail {

class Capture;
struct DeviceState;
struct StreamState;

/// Names a stretch of one stream's work. No two streams share one, and a stream's later ones are
/// larger. 0 stands for no work.
using Epoch = std::uint64_t;

class EpochClock {
 public:
  static Epoch next() { return ++process_wide<EpochClock>().last_; }

 private:
  std::atomic<Epoch> last_{0};
};

/// How far a stream has come. Only `Ordering` changes it, under its lock.
struct Progress {
  /// An event on the stream, and the last epoch that comes before it.
  struct Marker {
    NativeEvent event = nullptr;
    Epoch epoch = 0;
  };

  enum class Set { busy, opaque, unawaited_work, unawaited_barrier };

  std::atomic<Epoch> open{EpochClock::next()};  ///< New work joins it.
  std::atomic<Epoch> completed{0};              ///< The host has seen all up to it finish.

  std::atomic<Epoch> awaited_default{0};  ///< `awaited`'s entry for the default stream.
  /// Of a default stream: another stream has a barrier that it has yet to wait for.
  std::atomic<bool> has_unawaited_barriers{false};

  // The epochs of its latest work of each kind. See `Work`.
  std::atomic<Epoch> last_work{0}, last_barrier{0}, last_wait{0}, last_callback{0};
  Epoch last_opaque = 0, last_not_polling = 0;

  Marker latest{};  ///< Recorded anew when another stream or the host must wait for later work.
  /// Just before each kernel that polls, since `latest` would come after it. The oldest is first.
  std::vector<Marker> before_polls{};

  /// For each other stream, the last of its epochs that this one has been made to wait for.
  std::unordered_map<const StreamState*, Epoch> awaited{};

  std::array<std::size_t, 4> places{};  ///< In each `StreamSet`, from 1.
};

/// A stream's state is never destroyed, so views and memory can point to it after the stream is
/// gone. A later stream may reuse it.
struct StreamState {
  enum class Kind {
    legacy,      ///< The device's default stream.
    utility,     ///< kiln's own, which users never see.
    owned,       ///< A `Stream` has made it or borrowed it.
    foreign,     ///< Its owner may destroy it between any two of kiln's calls.
    per_thread,  ///< Its handle means another stream on every other thread.
    closed       ///< It has been destroyed, or its thread has ended.
  };

  DeviceState& device;
  Queues& queues;
  StreamState& default_stream;  ///< Of its device.
  std::atomic<Kind> kind;
  NativeStream native = nullptr;
  std::atomic<std::uint32_t> generation{0};  ///< Counts the streams that have had it before.

  std::atomic<std::uint64_t> capture{0};  ///< The id of the capture that it was last seen in.
  std::atomic<bool> is_exposed{false};  ///< It may enter a capture that kiln does not begin on it.
  Capture* bypassed_capture = nullptr;  ///< See `trace_outside_capture`.
  Progress progress{};

  bool is_default() const { return this == &default_stream; }
  /// Whether any thread may use `native`, at any time before the stream is closed.
  bool has_lasting_handle() const { return kind.load(std::memory_order_acquire) <= Kind::owned; }
};

/// A set of streams with constant-time removal. Each stream stores its own index, so only one set
/// of each kind can hold it.
class StreamSet {
 public:
  explicit StreamSet(Progress::Set kind) : kind_(static_cast<std::size_t>(kind)) {}

  void add(StreamState& stream) {
    if (place_of(stream) != 0) return;
    streams_.push_back(&stream);
    place_of(stream) = streams_.size();
  }

  /// The last takes its place, so a walk from the end may remove as it goes.
  void remove(StreamState& stream) {
    const std::size_t place = place_of(stream);
    if (place == 0) return;
    place_of(*(streams_[place - 1] = streams_.back())) = place;
    place_of(stream) = 0;
    streams_.pop_back();
  }

  const std::vector<StreamState*>& all() const { return streams_; }

 private:
  std::size_t& place_of(StreamState& stream) const { return stream.progress.places[kind_]; }

  std::size_t kind_;
  std::vector<StreamState*> streams_;
};

}  // namespace kiln::detail
