// A thread's stack: its `local` arrays, and recursion.
#include <array>
#include <functional>

#include <kiln/algorithm.hpp>
#include <kiln/link.hpp>

#include "support/lines.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// Calls itself `n` deep, in a form that compilers would turn into a loop.
auto counter(const FunctionOptions& options = {}) {
  const auto body = [](auto& self, Var<int> n) -> Var<int> {
    if_(n == 0, [] { return_(0); });
    return self(n - 1) + 1;
  };
  return device_function(body, options);  // counts
}

int count_to(int depth, const FunctionOptions& options = {}, const KernelOptions& modes = {}) {
  return run({depth}, [&](auto a) { a[0] = counter(options)(a[0]); }, {1, 1}, modes)[0];
}

/// An array that the compiler cannot drop.
Span<int> used_array(Index kibibytes, const Span<int>& x) {
  const Span<int> array = local<int>(kibibytes * 256);
  array[x[0]] = x[1];
  x[2] += array[x[3]];
  return array;
}

}  // namespace

TEST_CASE("recursion that is too deep names the limit and the option, and the device goes on") {
  for (const bool debug : {false, true}) {
    for (const int depth : {1'000'000, -1}) {
      check_throws<OutOfMemory>([&] { count_to(depth, {}, {.debug = debug}); },
                                {place_of("// counts"), "stack of 8192 bytes", ".stack_bytes"});
    }
    CHECK(count_to(debug ? 50 : 200, {}, {.debug = debug}) == (debug ? 50 : 200));
  }
}

TEST_CASE(".stack_bytes raises the limit") {
  check_throws<OutOfMemory>([] { count_to(700, {.stack_bytes = 128}); }, {"stack of 128 bytes"});
  CHECK(count_to(700, {.stack_bytes = 30 * 1024}) == 700);
  check_throws<TraceError>([] { count_to(1, {.stack_bytes = 1 << 20}); },
                           {place_of("// counts"), ".stack_bytes is 1048576", "1 to 523264"});
}

TEST_CASE("large frames and functions that call each other stay within the stack") {
  std::function<Var<int>(Var<int>)> ping, pong;
  const auto with_frame = [](Index size, const Var<int>& n, const auto& next) -> Var<int> {
    const auto frame = local<int>(size);
    for (const auto k : range(size)) frame[k] = n;
    if_(n == 0, [] { return_(0); });
    const Var<int> rest = next(n - 1);
    return frame[rest % size] + rest;
  };
  ping = device_function([&](Var<int> n) { return with_frame(100, n, pong); });
  pong = device_function([&](Var<int> n) { return with_frame(1000, n, ping); });
  const auto sum_to = [&](int n) {
    const auto body = [&](auto a) {
      syncthreads();
      a[thread_idx().x] = ping(a[thread_idx().x]);
    };
    return run(Ints(64, n), body, {1, 64});
  };
  check_throws<OutOfMemory>([&] { sum_to(100'000); }, {"too deep"});
  CHECK(sum_to(2) == Ints(64, 3));
}

TEST_CASE("the stack of a recursion is checked in an algorithm") {
  const auto mapped = [](int depth) {
    return to_host(eval(map([](Var<int> n) { return counter()(n); }, full(depth, 40))));
  };
  check_throws<OutOfMemory>([&] { mapped(1'000'000); }, {".stack_bytes"});
  CHECK(mapped(5) == Ints(40, 5));
}

TEST_CASE("a kernel that recurses can first be launched in a capture") {
  auto x = full(9, 1);
  const Stream stream;
  const auto count = kernel([](Span<int> a) { a[0] += counter({.stack_bytes = 32 * 1024})(a[0]); });
  Graph::capture(stream, [&] { count({1, 1}, x); }).launch();
  synchronize();
  CHECK(to_host(x) == Ints{18});
}

TEST_CASE("a function that recurses can be exported") {
  const auto exported =
      export_function<int(int)>("count", [](Var<int> n) { return counter()(n); }, Arch{90});
  check_contains(exported.ptx, {"count("});
  CHECK_FALSE(contains(exported.ptx, "stacksave"));
}

TEST_CASE("the local arrays that a thread has at one time share its limit") {
  const auto two = [](Span<int> x) {
    used_array(300, x);
    local<int>(300 * 256);  // second
  };
  check_throws<TraceError>([&] { kernel(two); },
                           {place_of("// second"), "614400 bytes", "523264 at most"});

  const auto inner = device_function([](Span<int> x) { used_array(300, x); });
  const auto nested = [&](Span<int> x) {
    used_array(300, x);
    inner(x);  // nested
  };
  check_throws<TraceError>([&] { kernel(nested); }, {place_of("// nested"), "614400 bytes"});
}

TEST_CASE("the frame that the compiler makes is held to the limit too") {
  const auto in_turn = [](Span<int> x) {
    if_(x[4] == 0, [&] { used_array(300, x); });
    if_(x[5] == 0, [&] { used_array(300, x); });
  };
  CHECK(kernel(in_turn).compile(Arch{90}).resources().local_bytes < 400 * 1024);
  const auto debugged = kernel(in_turn, {.debug = true});  // debugged
  check_throws<CompileError>(
      [&] { debugged.compile(Arch{90}); },
      {place_of("// debugged"), "local memory in each thread", "523264 at most"});
}
