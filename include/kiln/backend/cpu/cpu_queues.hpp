// The CPU device's streams, events and graphs. Work has finished when its call returns, so a stream
// is a name, an event is a time, and a graph is a list of calls.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include <kiln/backend/queues.hpp>
#include <kiln/core/callback.hpp>
#include <kiln/core/os/threads.hpp>
#include <kiln/core/undo.hpp>

namespace kiln::detail {

class CpuQueues final : public Queues {
 public:
  /// Held while a kernel runs. It has all the cores, and no memory or code may go meanwhile.
  std::mutex running;

  /// Calls `work`. Meanwhile other threads see that the stream is not done.
  void run_now(NativeStream stream, Callback<void()> work) {
    std::unique_lock lock(mutex_);
    const Call call{name_of(stream), ++calls_begun_, std::this_thread::get_id()};
    unfinished_.push_back(call);
    lock.unlock();
    const Finally finish([&] {
      lock.lock();
      std::erase(unfinished_, call);
      finished_.notify_all();
    });
    work();
  }

  /// Calls `work` now, or keeps a copy of it if the stream is being captured.
  template <class Step>
  void run(NativeStream stream, const Step& work) {
    Recording* const recording = recording_on(stream);
    if (recording == nullptr) return run_now(stream, work);
    const std::lock_guard lock(mutex_);
    recording->steps.emplace_back(work);
  }

  void wait_for_all_streams() {
    wait_for_calls([last = calls_begun_.load()](const Call& call) { return call.number <= last; });
  }

  bool is_synchronous() const override { return true; }
  void wait_for_running_kernel() override { const std::lock_guard lock(running); }

  NativeStream create_stream(int /*priority*/) override { return new char; }
  void destroy_stream(NativeStream stream) override {
    move_to_capture(stream, 0);
    delete static_cast<char*>(stream);
  }
  void wait_for_stream(NativeStream stream) override { wait_until(end_of(stream)); }
  bool is_stream_done(NativeStream stream) override { return has_finished(end_of(stream)); }
  std::uint64_t identify(NativeStream /*stream*/) override { return 0; }

  void call(NativeStream stream, HostFunction& function) override {
    run(stream, [&function] { function.run(nullptr); });
  }
  void call_even_after_fault(NativeStream stream, HostFunction& function) override {
    call(stream, function);
  }

  NativeEvent create_event(bool /*is_timed*/) override { return new Event; }
  void destroy_event(NativeEvent event) override { delete &as_event(event); }

  void record(NativeEvent event, NativeStream stream) override {
    const Event now{steady_seconds(), capture_info(stream).id, end_of(stream)};
    const std::lock_guard lock(mutex_);
    as_event(event) = now;
  }

  /// As in CUDA, waiting takes the stream into the capture that the event was recorded in.
  void wait(NativeStream stream, NativeEvent event) override {
    if (as_event(event).capture != 0) move_to_capture(stream, as_event(event).capture);
  }

  void wait_for_event(NativeEvent event) override { wait_until(call_before(event)); }
  bool is_event_done(NativeEvent event) override { return has_finished(call_before(event)); }
  double seconds_between(NativeEvent start, NativeEvent stop) override {
    return as_event(stop).seconds - as_event(start).seconds;
  }

  bool is_under_capture(NativeStream stream) override { return recording_on(stream) != nullptr; }

  CaptureInfo capture_info(NativeStream stream) override {
    Recording* const recording = recording_on(stream);
    return {recording, recording != nullptr ? recording->id : 0};
  }

  void begin_capture(NativeStream stream) override {
    const std::lock_guard lock(mutex_);
    open_ = new Recording{++last_id_, open_, {name_of(stream)}};
  }

  NativeGraph end_capture(NativeStream stream, std::string& /*failure*/) override {
    Recording* const ended = recording_on(stream);
    const std::lock_guard lock(mutex_);
    for (Recording* each = open_; each != nullptr; each = each->next_open) {
      if (each->next_open == ended) each->next_open = ended->next_open;
    }
    if (open_ == ended) open_ = ended->next_open;
    return ended;
  }

  void call_after(NativeGraph graph, HostFunction& function) override {
    as_recording(graph).at_end = &function;
  }

  void destroy_graph(NativeGraph graph) override {
    Recording& recording = as_recording(graph);
    if (--recording.owners != 0) return;
    if (recording.at_end != nullptr) recording.at_end->run(nullptr);
    delete &recording;
  }

  NativeExecutable instantiate(NativeGraph graph) override {
    ++as_recording(graph).owners;
    return graph;
  }

  void launch(NativeExecutable graph, NativeStream stream) override {
    run_now(stream, [&] {
      for (const auto& step : as_recording(graph).steps) step();
    });
  }

  void destroy_executable(NativeExecutable graph) override { destroy_graph(graph); }

 private:
  /// A graph, and also each executable that is made from it.
  struct Recording {
    std::uint64_t id;
    Recording* next_open;
    std::vector<void*> streams;  ///< Those that are being captured into it, by `name_of`.
    std::vector<std::function<void()>> steps{};
    HostFunction* at_end = nullptr;
    std::atomic<int> owners{1};
  };

  struct Call {
    void* stream = nullptr;    ///< By `name_of`.
    std::uint64_t number = 0;  ///< Counts the calls of `run_now` on all streams.
    std::thread::id thread{};

    /// Whether it is `last`, or came before `last` on the same stream.
    bool is_up_to(const Call& last) const { return stream == last.stream && number <= last.number; }
    friend bool operator==(const Call&, const Call&) = default;
  };

  struct Event {
    double seconds = 0;
    std::uint64_t capture = 0;
    Call after{};
  };

  static Event& as_event(NativeEvent event) { return *static_cast<Event*>(event); }
  static Recording& as_recording(NativeGraph graph) { return *static_cast<Recording*>(graph); }

  static void* name_of(NativeStream stream) {
    static thread_local char this_thread = 0;
    return stream == per_thread_handle ? &this_thread : stream;
  }

  Call end_of(NativeStream stream) const { return {name_of(stream), calls_begun_}; }

  /// A copy, since another thread may record the event again.
  Call call_before(NativeEvent event) {
    const std::lock_guard lock(mutex_);
    return as_event(event).after;
  }

  bool has_finished(const Call& last) {
    const std::lock_guard lock(mutex_);
    return std::ranges::none_of(unfinished_, [&](const Call& call) { return call.is_up_to(last); });
  }

  void wait_until(const Call& last) {
    wait_for_calls([&](const Call& call) { return call.is_up_to(last); });
  }

  /// Also waits for the kernel that runs on any stream, since streams do not order each other here.
  /// This thread's own unfinished calls are its callers, and so are left out.
  void wait_for_calls(Callback<bool(const Call&)> is_awaited) {
    wait_for_running_kernel();
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] {
      return std::ranges::none_of(unfinished_, [&](const Call& call) {
        return call.thread != std::this_thread::get_id() && is_awaited(call);
      });
    });
  }

  Recording* recording_on(NativeStream stream) {
    if (open_ == nullptr) return nullptr;
    const std::lock_guard lock(mutex_);
    for (Recording* each = open_; each != nullptr; each = each->next_open) {
      if (std::count(each->streams.begin(), each->streams.end(), name_of(stream)) != 0) return each;
    }
    return nullptr;
  }

  /// An `id` of 0 only takes the stream out of its capture. An ended capture's id changes nothing.
  void move_to_capture(NativeStream stream, std::uint64_t id) {
    const std::lock_guard lock(mutex_);
    Recording* joined = open_;
    while (joined != nullptr && joined->id != id) joined = joined->next_open;
    if (joined == nullptr && id != 0) return;
    for (Recording* each = open_; each != nullptr; each = each->next_open)
      std::erase(each->streams, name_of(stream));
    if (joined != nullptr) joined->streams.push_back(name_of(stream));
  }

  std::mutex mutex_;                       ///< Guards events, open recordings and `unfinished_`.
  std::atomic<Recording*> open_{nullptr};  ///< A list by `next_open`, newest first.
  std::uint64_t last_id_ = 0;
  std::vector<Call> unfinished_;
  std::condition_variable finished_;
  std::atomic<std::uint64_t> calls_begun_{0};
};

}  // namespace kiln::detail
