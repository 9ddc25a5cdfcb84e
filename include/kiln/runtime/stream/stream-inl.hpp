#pragma once

#include <exception>
#include <memory>

#include <kiln/runtime/stream/callback_order.hpp>
#include <kiln/runtime/stream/stream.hpp>
#include <kiln/runtime/stream/stream_state.hpp>
#include <kiln/runtime/stream/submission.hpp>
#include <kiln/runtime/stream/waiting.hpp>

namespace kiln {
namespace detail {

/// While it lives, the thread may not use a device.
class InCallback : Immovable {
 public:
  InCallback() : was_in_callback_(std::exchange(thread_state().is_in_callback, true)) {
    CallbackOrder::acquire();
  }
  ~InCallback() {
    thread_state().is_in_callback = was_in_callback_;
    CallbackOrder::release();
  }

 private:
  bool was_in_callback_;
};

/// A callback on its way to the host. Unless a graph owns it, it deletes itself when it has run.
class HostCall final : public HostFunction {
 public:
  HostCall(std::unique_ptr<HostTask> task, ErrorChannel& errors, bool runs_once)
      : task_(std::move(task)), errors_(errors), runs_once_(runs_once) {}

  void run(const std::exception_ptr& fault) noexcept override {
    const InCallback scope;  // The task may own arrays.
    const std::unique_ptr<HostCall> last_use(runs_once_ ? this : nullptr);
    try {
      flush_prints();
      task_->run(fault || !task_->wants_status ? fault : error_channels().preview(errors_));
    } catch (...) {
      error_channels().keep_failure(errors_);
    }
  }

 private:
  std::unique_ptr<HostTask> task_;
  ErrorChannel& errors_;
  bool runs_once_;
};

inline void queue_call(StreamState& stream, std::unique_ptr<HostTask> task) {
  Submission submission(stream);
  const Captures::Shared& capture = submission.capture();
  const bool outlives_faults = task->wants_status && !capture;
  auto owned = std::make_unique<HostCall>(std::move(task), submission.errors(), !capture);
  HostCall& call = *owned;
  if (capture) {
    stream.device.captures.watch(capture);
    capture->keep(&call, [&] { return Capture::Share(std::move(owned)); });
  }
  CallbackOrder::release();
  submission.run({.is_callback = true}, [&](NativeStream native) {
    outlives_faults ? stream.queues.call_even_after_fault(native, call)
                    : stream.queues.call(native, call);
    static_cast<void>(owned.release());  // NOLINT(bugprone-unused-return-value): it deletes itself.
  });
}

KILN_API void expose(StreamState& stream) {
  stream.is_exposed.store(true, std::memory_order_relaxed);
}

inline Queues& queues_of(StreamState& stream) {
  devices();  // Throws in a forked child and in a callback.
  return stream.queues;
}

}  // namespace detail

KILN_API StreamRef StreamRef::current() {
  return detail::StreamAccess::refer_to(detail::current_stream());
}

KILN_API Device StreamRef::device() const {
  return Device(detail::resolve(*this).device.backend.info());
}

KILN_API void StreamRef::synchronize(detail::SourceLocation where) const {
  detail::StreamState& stream = detail::resolve(*this);
  detail::unless_exiting([&] {
    detail::check_can_wait(stream, where);
    const detail::Epoch epoch = detail::ordering().end_epoch(stream);
    stream.queues.wait_for_stream(stream.native);
    detail::ordering().note_completed(stream, epoch);
    detail::finish_wait(stream.device, detail::StreamId::of(stream));
  });
}

KILN_API bool StreamRef::is_done(detail::SourceLocation where) const {
  detail::StreamState& stream = detail::resolve(*this);
  detail::check_can_wait(stream, where);
  const detail::Epoch epoch = detail::ordering().end_epoch(stream);
  const bool result = stream.queues.is_stream_done(stream.native);
  if (result) detail::ordering().note_completed(stream, epoch);
  detail::CallbackOrder::acquire();
  return result;
}

KILN_API void StreamRef::wait(const Event& event, detail::SourceLocation where) const {
  using namespace detail;
  refuse_while_tracing("this makes a stream wait", where);
  if (event.native_ == nullptr) return;
  StreamState& stream = resolve(*this);
  StreamState& origin = *event.stream_;
  const auto wait = [&] { stream.queues.wait(stream.native, event.native_); };
  if (stream.queues.is_synchronous() != origin.queues.is_synchronous()) {
    origin.queues.wait_for_event(event.native_);
  } else if (event.is_captured_) {
    expose(stream);  // It joins the capture, which may be anyone's.
    ordering().seal(stream, wait);
  } else {
    wait();
  }
  note_wait(stream);
}

KILN_API void StreamRef::adopt_task(detail::HostTask* task) const {
  std::unique_ptr<detail::HostTask> owned(task);
  detail::StreamState& stream = detail::resolve(*this);
  detail::queue_call(stream, std::move(owned));
}

KILN_API Stream::Stream(const StreamOptions& options) {
  using namespace detail;
  DeviceState& device = current_device();
  static_cast<StreamRef&>(*this) = with_reclaim(
      device, [&] { return StreamAccess::refer_to(device.streams.open(options.priority)); });
  hold_ = Hold::owned;
}

KILN_API Stream Stream::borrow_stream(const StreamRef& foreign) {
  detail::StreamState& state = detail::resolve(foreign);
  if (!state.device.streams.borrow(state)) return {foreign, Hold::none};
  return {detail::StreamAccess::refer_to(state), Hold::borrowed};
}

KILN_API Stream::~Stream() {
  if (hold_ == Hold::none) return;
  detail::release_quietly([&] {
    detail::StreamRegistry& streams = state_->device.streams;
    hold_ == Hold::owned ? streams.close(*state_) : streams.end_borrow(*state_);
  });
}

KILN_API StreamScope::StreamScope(const StreamRef& stream, const StreamScopeOptions& options,
                                  detail::SourceLocation where)
    : where_(where) {
  detail::StreamState& state = detail::resolve(stream);
  outer_ = std::exchange(detail::thread_state().stream, &state);
  if (!options.synchronize) return;
  awaited_ = &state;
  exceptions_ = std::uncaught_exceptions();
}

KILN_API StreamScope::~StreamScope() noexcept(false) {
  using namespace detail;
  thread_state().stream = outer_;
  if (awaited_ == nullptr) return;
  if (std::uncaught_exceptions() == exceptions_) {
    StreamAccess::refer_to(*awaited_).synchronize(where_);
  } else {
    release_quietly([&] { ordering().drain(*awaited_); });
  }
}

KILN_API Event::~Event() {
  if (native_ != nullptr)
    detail::release_quietly([&] { detail::queues_of(*stream_).destroy_event(native_); });
}

KILN_API void Event::record(const StreamRef& stream, detail::SourceLocation where) {
  using namespace detail;
  refuse_while_tracing("this records an event", where);
  StreamState& state = resolve(stream);
  if (stream_ != nullptr && &stream_->device != &state.device) *this = Event({.timing = is_timed_});
  if (native_ == nullptr)
    native_ = with_reclaim(state.device, [&] { return state.queues.create_event(is_timed_); });
  stream_ = &state;
  is_captured_ = state.device.captures.on(state) != nullptr;
  generation_ = state.generation;
  epoch_ = is_captured_ ? 0 : ordering().end_epoch(state);
  queues_of(state).record(native_, state.native);
}

KILN_API void Event::check_can_wait(detail::SourceLocation where) const {
  if (auto* trace = detail::TraceContext::innermost()) trace->check_wait(where);
  if (is_captured_) {
    detail::fail<DeviceError>(where, {"this Event was recorded in a capture, where it only orders "
                                      "streams. Record it after launching the graph"});
  }
}

KILN_API bool Event::is_done(detail::SourceLocation where) const {
  check_can_wait(where);
  const bool result = native_ == nullptr || detail::queues_of(*stream_).is_event_done(native_);
  if (result && native_ != nullptr) detail::ordering().note_completed(*stream_, epoch_);
  detail::CallbackOrder::acquire();
  return result;
}

KILN_API void Event::synchronize(detail::SourceLocation where) const {
  check_can_wait(where);
  if (native_ == nullptr) return;
  detail::unless_exiting([&] {
    detail::queues_of(*stream_).wait_for_event(native_);
    detail::ordering().note_completed(*stream_, epoch_);
    detail::finish_wait(stream_->device, {stream_, generation_});
  });
}

KILN_API double Event::seconds_since(const Event& start, detail::SourceLocation where) const {
  const auto refuse = [&](const char* reason) {
    detail::fail<Error>(where, {"cannot give the time between these events: ", reason});
  };
  if (native_ == nullptr || start.native_ == nullptr) refuse("call record() on both first");
  if (!is_timed_ || !start.is_timed_) refuse("one was made with .timing = false");
  if (&stream_->device != &start.stream_->device) refuse("they were recorded on two devices");
  start.synchronize(where);
  synchronize(where);
  return detail::queues_of(*stream_).seconds_between(start.native_, native_);
}

}  // namespace kiln
