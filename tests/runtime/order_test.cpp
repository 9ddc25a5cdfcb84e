// The order that kiln keeps between the default stream and the others. Only a GPU can get it wrong.
#include <unistd.h>

#include <functional>
#include <thread>

#include <kiln/algorithm.hpp>

#include "runtime/slow_work.hpp"
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

constexpr int size = 64;

const auto copy_slowly = kernel([](Span<int> to, Span<const int> from, Var<int> rounds) {
  const Var<int> offset = slow_zero(rounds);
  for (auto i : grid_stride(to.size())) to[i] = from[i + offset];
});

struct Pointer {
  int* data;
};

}  // namespace

KILN_STRUCT(Pointer, data);

namespace {

/// Runs `test(first, second)` with the default stream on either side. The first round compiles,
/// which would hide a race.
void both_ways(const std::function<void(const StreamRef&, const StreamRef&)>& test) {
  const Stream stream;
  for (int round = 0; round < 2; ++round) {
    for (const StreamRef& other : {StreamRef(stream), StreamRef::per_thread()}) {
      test(other, StreamRef::legacy());
      test(StreamRef::legacy(), other);
    }
  }
}

}  // namespace

TEST_CASE("every kind of read comes after a write on the other stream") {
  using Read = std::function<Array<int>(View<int>)>;
  const auto into = [](auto write) -> Read {
    return [=](View<int> x) {
      auto y = empty<int>(size);
      write(y, x);
      return y;
    };
  };
  const std::vector<Read> reads{
      [](View<int> x) { return eval(x + 0); },
      [](View<int> x) { return eval(x * 0 + max(x)); },
      into([](View<int> y, View<int> x) { copy(y, x); }),
      into([](View<int> y, View<int> x) { copy(y, x.slice(none, none, -1)); }),
      into([](View<int> y, View<int> x) { copy(y.reshape(8, 8), x.reshape(8, 8).transpose()); }),
      into([](View<int> y, View<int> x) { copy(y, view_of(x.data(), {size})); }),
      into([](View<int> y, View<int> x) {
        parallel_for(size, [](auto i, auto to, auto from) { to[i] = from[i]; }, y, x);
      }),
      into([](View<int> y, View<int> x) {
        kernel([=](Span<int> to) { to[global_id()] = span_of(x)[global_id()]; })({1, size}, y);
      }),
      into([](View<int> y, View<int> x) { Graph::capture({}, [&] { copy(y, x); }).launch(); })};
  auto x = zeros<int>(size);
  int value = 0;
  for (std::size_t k = 0; k < reads.size(); ++k) {
    CAPTURE(k);
    both_ways([&](const StreamRef& writer, const StreamRef& reader) {
      fill_slowly(x, ++value, writer);
      const StreamScope scope(reader);
      CHECK(to_host(reads[k](x)) == Ints(size, value));
    });
  }
}

TEST_CASE("every kind of write comes after a read or a write on the other stream") {
  const auto ones = full(1, size);
  const std::vector<std::function<void(View<int>)>> writes{
      [](View<int> x) { fill(x, 1); },
      [](View<int> x) { copy(x, Ints(size, 1)); },
      [&](View<int> x) { copy(x, ones); },
      [&](View<int> x) { assign(x, ones * 1); },
      [&](View<int> x) { inclusive_scan(x, ones, [](auto a, auto b) { return max(a, b); }); },
      [](View<int> x) { Graph::capture({}, [&] { fill(x, 1); }).launch(); }};
  auto x = empty<int>(size), y = empty<int>(size);
  for (std::size_t k = 0; k < writes.size(); ++k) {
    CAPTURE(k);
    both_ways([&](const StreamRef& first, const StreamRef& second) {
      const StreamScope scope(second);
      fill_slowly(x, 7, first);
      writes[k](x);
      CHECK(to_host(x) == Ints(size, 1));

      fill(x, 7);
      copy_slowly({.grid = 1, .block = 32, .stream = first}, y, x, many_rounds());
      writes[k](x);
      CHECK(to_host(y) == Ints(size, 7));
    });
  }
}

TEST_CASE("a kernel that follows a pointer is ordered with all work on the other stream") {
  const auto by_pointer = kernel([](Var<Pointer> to, Var<int> value, Var<int> rounds) {
    to.data[global_id()] = value + slow_zero(rounds);
  });
  auto x = zeros<int>(size);
  int value = 0;
  both_ways([&](const StreamRef& first, const StreamRef& second) {
    by_pointer({.grid = 1, .block = size, .stream = first}, Pointer{x.data()}, ++value,
               many_rounds());
    add({.grid = 1, .block = 32, .stream = second}, x, 100);
    CHECK(to_host(x) == Ints(size, value + 100));

    fill_slowly(x, -1, first);
    by_pointer({.grid = 1, .block = size, .stream = second}, Pointer{x.data()}, value, 1);
    CHECK(to_host(x) == Ints(size, value));
  });
}

TEST_CASE("the default stream waits for each stream that has used the array") {
  auto x = zeros<int>(8, size);
  for (int round = 1; round <= 2; ++round) {
    const std::vector<Stream> streams(8);
    for (int k = 0; k < 8; ++k) fill_slowly(x[k], round, streams[static_cast<std::size_t>(k)]);
    CHECK(sum(x).item() == 8 * size * round);
  }
}

TEST_CASE("what the default stream has waited for comes before the use of its arrays") {
  auto x = zeros<int>(size);
  const Stream first, second;
  for (int round = 1; round <= 2; ++round) {
    fill_slowly(x, round, first);
    Event done;
    done.record(first);
    StreamRef::legacy().wait(done);
    add({.grid = 1, .block = 32, .stream = second}, x, 10);
    CHECK(to_host(x) == Ints(size, round + 10));
  }
}

TEST_CASE("work on different arrays, and reads of one, do not wait for each other" * needs_gpu()) {
  const auto input = full(3, size);
  auto a = zeros<int>(size), b = zeros<int>(size);
  copy_slowly({1, 32}, a, input, 1);
  const Stream stream;
  const auto overlap = [&](const StreamRef& held, const StreamRef& free) {
    synchronize();
    const Gate gate(held);
    copy_slowly({.grid = 1, .block = 32, .stream = held}, a, input, 1);
    copy_slowly({.grid = 1, .block = 32, .stream = free}, b, input, 1);
    free.synchronize();
    CHECK_FALSE(held.is_done());
  };
  overlap(stream, StreamRef::legacy());
  overlap(StreamRef::legacy(), stream);
}

TEST_CASE("two streams work on parts of one array at once" * needs_gpu()) {
  auto x = zeros<int>(2, size);
  add({1, 32}, x[0], 0);
  const Stream held, free;
  const Gate gate(held);
  add({.grid = 1, .block = 32, .stream = held}, x[0], 1);
  add({.grid = 1, .block = 32, .stream = free}, x[1], 1);
  free.synchronize();
  CHECK_FALSE(held.is_done());
}

TEST_CASE("a kernel that polls a flag does not hold up the work that sets it" * needs_gpu()) {
  const auto await = kernel([](Span<int> flag, Span<const int> data, Span<int> result) {
    while_([&] { return atomic_load(flag[0], {std::memory_order_acquire}) == 0; }, [] {});
    result[0] = data[0];
  });
  const auto set = kernel([](Var<int*> flag) { flag[0] = 1; });
  auto flag = zeros<int>(1), data = zeros<int>(1), result = zeros<int>(1);
  set({1, 1}, flag.data());
  await({1, 1}, flag, data, result);
  const Stream stream;
  int value = 0;
  for (const bool is_default_polling : {false, true}) {
    for (const bool is_raw : {false, true}) {
      {
        const StreamScope scope(is_default_polling ? StreamRef::legacy() : StreamRef(stream));
        fill(flag, 0);
        await({1, 1}, flag, data, result);
      }
      const StreamScope scope(is_default_polling ? StreamRef(stream) : StreamRef::legacy());
      fill(data, ++value);
      is_raw ? set({1, 1}, flag.data()) : fill(flag, 1);
      CHECK(to_host(result) == Ints{value});
    }
  }
}

TEST_CASE("a kernel that polls and follows a raw pointer waits for earlier work") {
  const auto await = kernel([](Span<int> flag, Var<int*> from, Span<int> to) {
    while_([&] { return atomic_load(flag[0]) == 0; }, [] {});
    to[0] = from[0];
  });
  auto flag = full(1, 1), x = zeros<int>(1), y = zeros<int>(1);
  await({1, 1}, flag, x.data(), y);
  int value = 0;
  both_ways([&](const StreamRef& first, const StreamRef& second) {
    fill_slowly(x, ++value, first);
    await({.grid = 1, .block = 1, .stream = second}, flag, x.data(), y);
    CHECK(to_host(y) == Ints{value});
  });
}

TEST_CASE("an atomic load in a loop does not free a kernel's other inputs from their order") {
  const auto probing =
      kernel([](Span<int> to, Span<const int> from, Span<int> table, Var<int> rounds) {
        Var<int> slot = slow_zero(rounds);
        while_([&] { return atomic_load(table[slot]) != 0; }, [&] { ++slot; });
        to[global_id()] = from[global_id() + slot];
      });
  const auto cancellable =
      kernel([](Span<int> to, Span<const int> from, Span<int> cancel, Var<int> rounds) {
        for (auto i : range(slow_zero(rounds), size)) {
          if_(atomic_load(cancel[0]) != 0, [] { break_(); });
          to[i] = from[i];
        }
      });
  auto x = empty<int>(size), y = empty<int>(size), table = zeros<int>(4);
  for (const auto* reader : {&probing, &cancellable}) {
    both_ways([&](const StreamRef& first, const StreamRef& second) {
      const StreamScope scope(second);
      fill(x, 7);
      (*reader)({.grid = 1, .block = size, .stream = first}, y, x, table, many_rounds());
      fill(x, 1);
      CHECK(to_host(y) == Ints(size, 7));
    });
  }
}

TEST_CASE("threads end with work on their own streams" * doctest::skip()) {
  ::alarm(60);
  auto x = zeros<int>(size);
  for (int round = 1; round <= 3; ++round) {
    std::thread([&] { fill_slowly(x, round, StreamRef::per_thread()); }).join();
    std::thread([] {
      add({.grid = 1, .block = 1, .stream = StreamRef::per_thread()}, zeros<int>(1), 1);
    }).join();
    CHECK(sum(x).item() == size * round);
  }
}

TEST_CASE("work on a per-thread stream is waited for after its thread has ended") {
  const Outcome outcome = run_in_child("threads end with work on their own streams");
  CHECK_MESSAGE(outcome.succeeded, outcome.output);
}

TEST_CASE("a Stream whose state another has taken over is still refused") {
  const StreamRef gone = Stream();
  synchronize();
  const std::vector<Stream> later(64);
  check_throws<DeviceError>([&] { gone.synchronize(); }, {"has been destroyed"});
}
