// Which thread gets the error of a kernel or of a callback.
#include <atomic>
#include <functional>
#include <future>
#include <stdexcept>
#include <thread>

#include <kiln/algorithm.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

const auto failing = kernel([](Span<int> x) {
  x[0] = 1;
  throw_<std::domain_error>("bad input");
});

/// It could raise, but does not.
const auto checked_copy = kernel([](Span<int> to, Span<const int> from) {
  if_(from[0] < 0, [] { throw_<std::range_error>("negative"); });
  to[0] = from[0];
});

bool gets_it(const std::function<void()>& wait) {
  try {
    wait();
  } catch (const std::domain_error&) {
    return true;
  }
  return false;
}

bool another_thread_gets_it(const std::function<void()>& wait) {
  return std::async(std::launch::async, gets_it, wait).get();
}

/// A thread that has queued some work, and lives on without waiting for it.
class Idler {
 public:
  explicit Idler(const std::function<void()>& work) {
    result_ = std::async(std::launch::async, [&] {
      work();
      has_queued_.set_value();
      may_wait_.get_future().wait();
      int errors = 0;
      while (gets_it([] { to_host(zeros<int>(1)); })) ++errors;
      return errors;
    });
    has_queued_.get_future().wait();
  }

  /// Has it wait and end. Gives the number of errors that it got.
  int finish() {
    may_wait_.set_value();
    return result_.get();
  }

 private:
  std::promise<void> has_queued_, may_wait_;
  std::future<int> result_;
};

void check_gets_it(const std::function<void()>& wait,
                   detail::SourceLocation where = detail::SourceLocation::current()) {
  check_throws<std::domain_error>(wait, {"bad input"}, where);
  wait();
  synchronize();
}

}  // namespace

TEST_CASE("a thread that waits for its own streams and arrays does not get another's error") {
  auto x = zeros<int>(1);
  const Stream mine;
  for (const StreamRef& stream : {StreamRef(mine), StreamRef::legacy()}) {
    failing({.grid = 1, .block = 1, .stream = stream}, x);
    CHECK_FALSE(another_thread_gets_it([] {
      to_host(zeros<int>(1));
      sum(full(1, 8)).item();
      StreamRef::legacy().synchronize();
      const Stream own;
      const StreamScope scope(own, {.synchronize = true});
      copy(zeros<int>(Memory::pinned, 1), zeros<int>(1));
    }));
    check_gets_it([&] { stream.synchronize(); });
  }
}

TEST_CASE("the thread that launched gets its error, even after another has had it") {
  auto x = zeros<int>(1);
  const Stream stream;
  const std::vector<std::function<void()>> waits{
      [] { synchronize(); }, [] { Device::current().synchronize(); }, [&] { stream.synchronize(); },
      [&] { to_host(x); }, [&] { sum(x).item(); }};
  for (const auto& wait : waits) {
    failing({.grid = 1, .block = 1, .stream = stream}, x);
    CHECK(another_thread_gets_it(wait));
    CHECK_FALSE(another_thread_gets_it(wait));
    check_gets_it([] { to_host(zeros<int>(1)); });
  }
}

TEST_CASE("the error of a thread that has ended goes to whoever reads what it wrote") {
  auto x = zeros<int>(1);
  for (const auto& wait : std::vector<std::function<void()>>{
           [&] { to_host(x); }, [] { synchronize(); }, [] { StreamRef().synchronize(); }}) {
    std::thread([&] { failing({1, 1}, x); }).join();
    to_host(zeros<int>(1));
    check_gets_it(wait);
  }
}

TEST_CASE("an array that was written without an error brings no later one with it") {
  const auto checked =
      kernel([](Span<int> v) { assert_(++v[0] > 0, "negative"); }, {.checks = true});
  auto good = zeros<int>(1), bad = zeros<int>(1);
  checked({1, 1}, good);
  synchronize();
  failing({1, 1}, bad);
  CHECK_FALSE(another_thread_gets_it([&] { to_host(good); }));
  check_gets_it([] { synchronize(); });
}

TEST_CASE("the errors of callbacks and of graphs go to the thread that queued them") {
  auto x = zeros<int>(1);
  const Graph graph = std::async(std::launch::async, [&] {
                        return Graph::capture({}, [&] { failing({1, 1}, x); });
                      }).get();
  for (const bool is_graph : {false, true}) {
    is_graph ? graph.launch() : StreamRef().then([] { throw std::domain_error("bad input"); });
    CHECK_FALSE(another_thread_gets_it([] { to_host(zeros<int>(1)); }));
    check_gets_it([] { to_host(zeros<int>(1)); });
  }
}

TEST_CASE("an error follows the failed kernel's results to the thread that reads them") {
  auto x = zeros<int>(1), y = zeros<int>(1), z = zeros<int>(1);
  std::thread([&] {
    failing({1, 1}, x);
    copy(y, x);
    assign(z, y + 1);
  }).join();
  check_gets_it([&] { to_host(z); });
}

TEST_CASE("an error follows results through a kernel that could raise") {
  auto x = zeros<int>(1), y = zeros<int>(1);
  Idler launcher([&] { failing({1, 1}, x); });
  Idler user([&] { checked_copy({1, 1}, y, x); });
  CHECK(gets_it([&] { to_host(y); }));
  CHECK(user.finish() == 1);
  CHECK(launcher.finish() == 1);
}

TEST_CASE("an error follows each input of a kernel") {
  for (const bool is_first : {false, true}) {
    auto bad = zeros<int>(1), good = zeros<int>(1), total = zeros<int>(1);
    Idler launcher([&] { failing({1, 1}, bad); });
    Idler bystander([&] { checked_copy({1, 1}, good, good); });
    Idler user([&] { is_first ? assign(total, bad + good) : assign(total, good + bad); });
    CHECK(gets_it([&] { to_host(total); }));
    CHECK(user.finish() == 1);
    CHECK(bystander.finish() == 0);
    CHECK(launcher.finish() == 1);
  }
}

TEST_CASE("a thread that has used the results gets the error, even after the launcher has had it") {
  auto x = zeros<int>(1), y = zeros<int>(1);
  Idler launcher([&] { failing({1, 1}, x); });
  copy(y, x);
  CHECK(launcher.finish() == 1);
  check_gets_it([&] { to_host(y); });
}

TEST_CASE("a new thread's own launches do not hide the error of one that has ended") {
  auto x = zeros<int>(1), y = zeros<int>(1);
  std::thread([&] { failing({1, 1}, x); }).join();
  to_host(y);
  // Enough streams to take over every channel that is spare.
  CHECK(another_thread_gets_it([&] {
    const std::vector<Stream> streams(64);
    for (const Stream& each : streams) {
      checked_copy({.grid = 1, .block = 1, .stream = each}, y, y);
      each.synchronize();
    }
    to_host(x);
  }));
}

TEST_CASE("threads that launch one graph at once each get its error") {
  auto x = zeros<int>(1);
  const Graph graph = Graph::capture({}, [&] { failing({1, 1}, x); });
  std::atomic<int> lost = 0;
  const auto launch_often = [&] {
    const Stream stream;
    for (int k = 0; k < 5000; ++k) {
      graph.launch(stream);
      lost += gets_it([&] { stream.synchronize(); }) ? 0 : 1;
    }
  };
  std::thread first(launch_often), second(launch_often);
  first.join();
  second.join();
  CHECK(lost == 0);
  while (gets_it([] { synchronize(); })) continue;
}

TEST_CASE("a thread's first kernel can report while others collect the errors of ended threads") {
  auto x = zeros<int>(1);
  const auto reading = kernel([](Span<const int>) { throw_<std::domain_error>("bad input"); });
  std::atomic<int> lost = 0;
  const auto serve = [&] {
    for (int k = 0; k < 200; ++k) {
      std::thread([&] { reading({1, 1}, x); }).join();
      gets_it([] { synchronize(); });
      lost += another_thread_gets_it([&] {
        reading({1, 1}, x);
        to_host(x);
      })
                  ? 0
                  : 1;
    }
  };
  std::thread first(serve), second(serve);
  first.join();
  second.join();
  CHECK(lost == 0);
  while (gets_it([] { synchronize(); })) continue;
}

TEST_CASE("a living thread keeps its first error, but not all, however many follow") {
  auto x = zeros<int>(1), y = zeros<int>(1);
  const auto fail_and_pass_on = [&] {
    failing({1, 1}, x);
    CHECK(another_thread_gets_it([] { synchronize(); }));
  };
  Idler launcher([&] { failing({1, 1}, x); });
  Idler user([&] { copy(y, x); });
  CHECK(gets_it([] { synchronize(); }));
  Idler on_one_stream([&] {
    for (int k = 0; k < 600; ++k) fail_and_pass_on();
  });
  Idler on_new_streams([&] {
    for (int k = 0; k < 600; ++k) {
      const Stream stream;
      const StreamScope scope(stream);
      fail_and_pass_on();
    }
  });
  CHECK(launcher.finish() == 1);
  CHECK(user.finish() == 1);
  for (const int kept : {on_one_stream.finish(), on_new_streams.finish()}) {
    CHECK(kept >= 1);
    CHECK(kept < 400);
  }
}

TEST_CASE("a graph's error stays with its launch when another follows on another stream") {
  auto x = full(-1, 1);
  const auto once =
      kernel([](Span<int> v) { if_(++v[0] == 0, [] { throw_<std::domain_error>("bad input"); }); });
  const Stream a, b;
  const Graph graph = Graph::capture(a, [&] { once({1, 1}, x); });
  graph.launch(a);
  while (!a.is_done()) std::this_thread::yield();
  CHECK_FALSE(another_thread_gets_it([&] {
    graph.launch(b);
    b.synchronize();
  }));
  check_gets_it([&] { a.synchronize(); });
}

TEST_CASE("an event has the errors of its stream, and not those of a later one") {
  auto x = zeros<int>(1);
  Event event;
  {
    const Stream gone;
    failing({.grid = 1, .block = 1, .stream = gone}, x);
    event.record(gone);
  }
  while (!event.is_done()) std::this_thread::yield();
  const std::vector<Stream> later(32);
  for (const Stream& stream : later) stream.synchronize();
  check_gets_it([&] { event.synchronize(); });
}

TEST_CASE("a thread for each request leaves many errors" * doctest::skip()) {
  auto x = zeros<int>(1);
  for (int request = 0; request < 1000; ++request) std::thread([&] { failing({1, 1}, x); }).join();
  int kept = 0;
  while (another_thread_gets_it([] { synchronize(); })) ++kept;
  std::printf("kept %d\n", kept);
}

TEST_CASE("errors of ended threads are bounded, and each is thrown or printed") {
  const std::string output = run_in_child("a thread for each request leaves many errors").output;
  int printed = 0;
  for (std::size_t at = 0; (at = output.find("bad input", at + 1)) != std::string::npos;) ++printed;
  CHECK(printed >= 1000 - 256);
  check_contains(output, {"kept " + std::to_string(1000 - printed) + "\n"});
}

TEST_CASE("ends with errors that nothing has waited for" * doctest::skip()) {
  static auto x = zeros<int>(1);
  failing({1, 1}, x);
  Stream().then([] { throw std::runtime_error("from the callback"); });
}

TEST_CASE("errors that are left at exit are printed") {
  check_contains(run_in_child("ends with errors that nothing has waited for").output,
                 {"nothing has waited", "errors_test.cpp:", "bad input", "from the callback"});
}
