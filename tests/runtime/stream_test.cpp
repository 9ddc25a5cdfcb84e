#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>

#include "runtime/slow_work.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

const auto fail_if_positive = kernel(
    [](Span<const int> x) { if_(x[0] > 0, [] { throw_<std::domain_error>("it is positive"); }); });

}  // namespace

TEST_CASE("a download waits for every stream") {
  auto x = zeros<int>(64);
  const Stream stream;
  fill_slowly(x, 7, stream);
  CHECK(to_host(x) == Ints(64, 7));
  fill_slowly(x, 8, stream);
  CHECK(to_host(x.slice(none, none, -2)) == Ints(32, 8));
  fill_slowly(x, 9, stream);
  CHECK(x[63].item() == 9);
}

TEST_CASE("work on an array follows the stream that made it") {
  auto x = zeros<int>(64);
  const Stream stream;
  add({.grid = 1, .block = 32, .stream = stream}, x, 1);
  stream.synchronize();  // The home stream does not wait for others.
  fill_slowly(x, 7, {});
  add({.grid = 1, .block = 32, .stream = stream}, x, 1);
  CHECK(to_host(x) == Ints(64, 8));
}

TEST_CASE("memory is not reused while another stream has work on it") {
  const Stream a, b;
  const StreamScope scope(a);
  for (const bool is_b_closed : {false, true}) {
    {
      auto t = empty<int>(4096);
      is_b_closed ? fill_slowly(t, 1, Stream()) : fill_slowly(t, 1, b);
    }
    const auto u = full(2, 4096);
    CHECK(to_host(u) == Ints(4096, 2));
  }
}

TEST_CASE("memory that its stream is still using is safe to use on another") {
  const Stream a, b;
  const StreamScope scope(a);
  {
    auto t = empty<int>(4096);
    fill_slowly(t, 1, a);
  }
  auto u = empty<int>(4096);
  {
    const StreamScope inner(b);
    fill(u, 2);
  }
  CHECK(to_host(u) == Ints(4096, 2));
}

TEST_CASE("temporaries on one stream do not hold up another" * needs_gpu()) {
  const Stream held, free;
  auto x = zeros<int>(8);
  add(cover(8), x, 1);
  const Gate gate(held);
  const StreamScope scope(free);
  for (const int size : {100, 200, 100}) {
    auto temporary = zeros<int>(size);
    add(cover(8), x, 1);
  }
  free.synchronize();
  CHECK(free.is_done());
  CHECK(!held.is_done());
}

TEST_CASE("a stream is not done while another thread's work on it runs") {
  const Stream busy, idle;
  Event before, during;
  before.record(busy);
  before.synchronize();
  std::atomic<bool> has_begun{false}, may_end{false}, has_ended{false};
  std::thread other([&] {
    busy.then([&] {
      has_begun = true;
      while (!may_end) std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      has_ended = true;
    });
  });
  while (!has_begun) std::this_thread::yield();
  during.record(busy);
  CHECK_FALSE(busy.is_done());
  CHECK_FALSE(during.is_done());
  CHECK(before.is_done());
  CHECK(idle.is_done());
  may_end = true;
  busy.synchronize();
  CHECK(has_ended);
  CHECK(busy.is_done());
  CHECK(during.is_done());
  other.join();
}

TEST_CASE("dropping an array does not wait for another thread's callback") {
  auto array = zeros<int>(4);
  synchronize();
  std::atomic<bool> has_begun{false}, is_dropped{false}, has_seen_drop{false};
  std::thread other([&] {
    StreamRef().then([&] {
      has_begun = true;
      for (int k = 0; k < 5000 && !is_dropped; ++k)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      has_seen_drop = is_dropped.load();
    });
  });
  while (!has_begun) std::this_thread::yield();
  array = {};
  is_dropped = true;
  other.join();
  synchronize();
  CHECK(has_seen_drop);
}

TEST_CASE("scopes nest, and belong to their thread") {
  const Stream outer, inner({.priority = -1});
  CHECK(StreamRef::current().native() == nullptr);
  {
    const StreamScope first(outer);
    {
      const StreamScope second(inner);
      CHECK(StreamRef::current().native() == inner.native());
      std::thread([] { CHECK(StreamRef::current().native() == nullptr); }).join();
    }
    CHECK(StreamRef::current().native() == outer.native());
  }
  CHECK(StreamRef::current().native() == nullptr);
  CHECK(outer.device() == Device::current());
}

TEST_CASE("a stream that has been destroyed is refused") {
  const StreamRef dangling = Stream();
  check_throws<DeviceError>([&] { dangling.synchronize(); }, {"this Stream has been destroyed"});
}

TEST_CASE("each stream has its own errors") {
  const auto one = full(1, 1);
  const Stream bad, good;
  fail_if_positive({.grid = 4, .block = 64, .stream = bad}, one);
  good.synchronize();
  check_throws<std::domain_error>([&] { bad.synchronize(); }, {"it is positive"});
  bad.synchronize();

  fail_if_positive({.grid = 1, .block = 1, .stream = bad}, one);
  fail_if_positive({.grid = 1, .block = 1, .stream = Stream()}, one);
  check_throws<std::domain_error>([] { synchronize(); }, {"it is positive"});
  check_throws<std::domain_error>([] { synchronize(); }, {"it is positive"});
  synchronize();

  check_throws<std::domain_error>(
      [&] {
        const StreamScope scope(good, {.synchronize = true});
        fail_if_positive({1, 1}, one);
      },
      {"it is positive"});
}

TEST_CASE("events order streams and measure time") {
  auto x = zeros<int>(64);
  const Stream a, b;
  Event start, stop, untimed({.timing = false});
  CHECK(start.is_done());
  check_throws<Error>([&] { stop.seconds_since(start); }, {here(), "call record() on both"});
  start.record(a);
  fill_slowly(x, 7, a);
  stop.record(a);
  b.wait(stop);
  add({.grid = 1, .block = 32, .stream = b}, x, 1);
  CHECK(stop.seconds_since(start) > 0);
  CHECK(stop.is_done());
  CHECK(to_host(x) == Ints(64, 8));
  untimed.record(a);
  check_throws<Error>([&] { untimed.seconds_since(start); }, {".timing = false"});

  fail_if_positive({.grid = 1, .block = 1, .stream = a}, x);
  untimed.record(a);
  check_throws<std::domain_error>([&] { untimed.synchronize(); }, {"it is positive"});
}

TEST_CASE("callbacks run in order, and their exceptions reach the next wait") {
  const Stream stream;
  Ints calls;
  for (int k = 0; k < 3; ++k)
    stream.then([&calls, owned = std::make_unique<int>(k)] { calls.push_back(*owned); });
  stream.then([kept = zeros<int>(4)] {});
  stream.synchronize();
  CHECK(calls == Ints{0, 1, 2});

  stream.then([] { throw std::length_error("from the callback"); });
  check_throws<std::length_error>([&] { stream.synchronize(); }, {"from the callback"});
  stream.then([] { synchronize(); });
  check_throws<DeviceError>([] { synchronize(); }, {"callback cannot use a device"});
  synchronize();
}

TEST_CASE("a callback can learn of the errors before it, which the next wait still throws") {
  const auto one = full(1, 1);
  const Stream stream, other;
  std::vector<std::string> seen;
  const auto note = [&](const std::exception_ptr& status) {
    try {
      if (status) std::rethrow_exception(status);
      seen.emplace_back("fine");
    } catch (const std::exception& error) {
      seen.emplace_back(error.what());
    }
  };
  stream.then(note);
  fail_if_positive({.grid = 1, .block = 1, .stream = stream}, one);
  stream.then(note);
  check_throws<std::domain_error>([&] { stream.synchronize(); }, {"it is positive"});

  const Graph graph = Graph::capture(stream, [&] {
    fail_if_positive({1, 1}, one);
    stream.then(note);
  });
  graph.launch(other);
  check_throws<std::domain_error>([&] { other.synchronize(); }, {"it is positive"});
  stream.then(note);
  stream.then([] { throw std::length_error("from the callback"); });
  stream.then(note);
  check_throws<std::length_error>([&] { stream.synchronize(); }, {"from the callback"});

  REQUIRE(seen.size() == 5);
  for (const auto& [k, text] : {std::pair{0U, "fine"},
                                {1U, "it is positive"},
                                {2U, "it is positive"},
                                {3U, "fine"},
                                {4U, "from the callback"}})
    check_contains(seen[k], {text});
}

TEST_CASE("work on a bound view follows its stream, and its copies run there") {
  auto x = zeros<int>(64);
  auto y = zeros<int>(64);
  const Stream stream;
  fill_slowly(x, 7, stream);
  const auto bound = bound_to(x, stream);
  add({1, 32}, bound, 1);
  copy(y, bound);  // After the default stream's earlier work, and before its later work.
  add({1, 32}, y, 1);
  CHECK(to_host(y) == Ints(64, 9));

  // A capture takes only the work of its own stream.
  const Graph graph = Graph::capture(stream, [&] {
    const DeviceScope on_default_stream(Device::current());
    fill(bound.slice(0, 1), 1);
    copy(bound.slice(1, 2), Ints{2});
    copy(bound.slice(2, 3), y.slice(0, 1));
  });
  CHECK(to_host(x.slice(0, 4)) == Ints{8, 8, 8, 8});
  graph.launch();
  CHECK(to_host(x.slice(0, 4)) == Ints{1, 2, 9, 8});

  const auto orphan = bound_to(x, Stream());
  check_throws<DeviceError>([&] { fill(orphan, 0); }, {"Stream has been destroyed", "bound view"});
}

TEST_CASE("a captured array follows the stream that made it") {
  auto x = zeros<int>(64);
  const auto bump = kernel([&] { span_of(x)[global_id()] += 1; });
  const Stream stream;
  bump({.grid = 1, .block = 64, .stream = stream});
  stream.synchronize();
  fill_slowly(x, 7, {});
  bump({.grid = 1, .block = 64, .stream = stream});
  CHECK(to_host(x) == Ints(64, 8));
}

TEST_CASE("borrowing a stream that kiln knows changes nothing") {
  auto x = zeros<int>(4);
  const Stream own;
  for (const StreamRef& stream : {StreamRef(own), StreamRef::legacy(), StreamRef::per_thread()}) {
    add(cover(4, {.stream = Stream::borrow(stream.native())}), x, 1);
    stream.synchronize();
  }
  CHECK(to_host(x) == Ints(4, 3));
}

TEST_CASE("ten threads each use their own default stream") {
  const int rounds = Device::current().is_gpu() ? 4096 : 16;
  const StreamRef per_thread = StreamRef::per_thread();
  std::vector<Ints> results(10);
  std::vector<std::thread> threads;
  for (std::size_t k = 0; k < results.size(); ++k) {
    threads.emplace_back([&, k] {
      const StreamScope scope(per_thread);
      auto x = zeros<int>(1000);
      for (int round = 0; round < rounds; ++round) add(cover(1000), x, k);
      results[k] = to_host(x);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (std::size_t k = 0; k < results.size(); ++k)
    CHECK(results[k] == Ints(1000, rounds * static_cast<int>(k)));
}

TEST_CASE("a graph runs when it is launched, and compiles what it needs") {
  auto x = zeros<int>(100);
  const Stream stream, other;
  const auto twice_plus_one =
      kernel([](auto v) { v[global_id()] = 2 * v[global_id()] + 1; }, {.debug = true});
  int calls = 0;
  const Graph graph = Graph::capture(stream, [&] {
    twice_plus_one({1, 100}, x);
    add(cover(100, {.stream = stream}), x, 10);
    stream.then([&] { ++calls; });
  });
  CHECK(to_host(x) == Ints(100, 0));
  graph.launch();
  graph.launch();
  stream.synchronize();
  CHECK(calls == 2);
  CHECK(to_host(x) == Ints(100, 33));

  fill_slowly(x, 1, {});
  graph.launch(other);
  CHECK(to_host(x) == Ints(100, 13));

  Graph::capture(StreamRef::legacy(), [&] { add(cover(100), x, 1); }).launch();
  Graph::capture(stream, [] {}).launch();
  CHECK(to_host(x) == Ints(100, 14));
  check_throws<LaunchError>([] { Graph().launch(); }, {here(), "this Graph is empty"});
}

TEST_CASE("a graph keeps its temporaries and its uploads") {
  auto old = to_device({5, 6, 7, 8});
  Array<int> result, from_old;
  const Graph graph = Graph::capture(Stream(), [&] {
    auto temporary = to_device(Ints{1, 2, 3, 4});
    add(cover(4), temporary, 10);
    copy(temporary, temporary.slice(none, none, -1));
    result = zeros<int>(4);
    copy(result, temporary);
    from_old = empty<int>(4);
    copy(from_old, old);
    old = {};
  });
  for (int round = 0; round < 3; ++round) {
    std::vector<Array<int>> bystanders(8);
    for (auto& array : bystanders) array = full(-1, 4);
    graph.launch();
    CHECK(to_host(result) == Ints{14, 13, 12, 11});
    CHECK(to_host(from_old) == Ints{5, 6, 7, 8});
    for (const auto& array : bystanders) CHECK(to_host(array) == Ints(4, -1));
  }
}

TEST_CASE("a capture can branch to another stream") {
  auto x = zeros<int>(2, 8);
  const Stream stream, branch;
  Event event;
  const Graph graph = Graph::capture(stream, [&] {
    event.record();
    branch.wait(event);
    add(cover(8, {.stream = branch}), x[0], 1);
    add(cover(8), x[1], 2);
    event.record(branch);
    stream.wait(event);
  });
  check_throws<DeviceError>([&] { event.synchronize(); }, {"recorded in a capture"});
  CHECK(x(0, 0).item() == 0);
  graph.launch();
  graph.launch();
  CHECK(to_host(slice<1>(x, 0, 1)) == Ints{2, 4});
}

TEST_CASE("a graph's errors arrive on the stream that it runs on") {
  auto x = zeros<int>(1);
  const Stream stream, other;
  const Graph graph = Graph::capture(stream, [&] { fail_if_positive({2, 32}, x); });
  graph.launch();
  stream.synchronize();
  fill(x, 1);
  for (const Stream* target : {&stream, &other, &stream}) {
    graph.launch(*target);
    check_throws<std::domain_error>([&] { target->synchronize(); }, {"it is positive"});
    synchronize();
  }
}

TEST_CASE("a capture that fails leaves the stream usable") {
  auto x = zeros<int>(4);
  const Stream stream;
  const auto capture = [&](auto body) { Graph::capture(stream, body).launch(); };
  const auto add_and_read = [&] {
    add(cover(4), x, 1);
    stream.then([] {});
    to_host(x);
  };
  check_throws<DeviceError>([&] { capture(add_and_read); }, {here(-2), "being captured"});
  check_throws<DeviceError>([&] { capture([&] { stream.synchronize(); }); }, {"being captured"});
  check_throws<DeviceError>([&] { capture([&] { capture([] {}); }); }, {"captures do not nest"});
  capture([&] { add(cover(4), x, 3); });
  CHECK(to_host(x) == Ints(4, 3));
}

TEST_CASE("other threads carry on during a capture") {
  auto x = zeros<int>(4);
  const Stream stream;
  const Graph graph = Graph::capture(stream, [&] {
    add(cover(4), x, 1);
    std::thread([] {
      for (const int size : {10, 20}) CHECK(to_host(full(3, size)) == Ints(std::size_t(size), 3));
    }).join();
    add(cover(4), x, 1);
  });
  graph.launch();
  CHECK(to_host(x) == Ints(4, 2));
}

TEST_CASE("the handle of StreamRef() is that of the current stream") {
  const Stream stream;
  const StreamScope scope(stream);
  CHECK(StreamRef().native() == stream.native());
}
