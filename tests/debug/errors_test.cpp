// Errors in kernels reach the host once, with the user's line, and leave the device usable.
#include <cmath>
#include <cstdio>
#include <new>
#include <stdexcept>

#include "support/lines.hpp"
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

const KernelOptions checked{.checks = true};
const KernelOptions unchecked{.debug = false, .checks = false};
const KernelOptions debugged{.debug = true};

/// Has no base class, and keeps the pointer that it is given.
struct Odd {
  explicit Odd(const char* message) : text(message) {}
  const char* text;
};

}  // namespace

TEST_CASE("a throw arrives as its own type, in optimised and debug kernels") {
  for (const KernelOptions& options :
       {KernelOptions{.name = "guarded"}, KernelOptions{.name = "guarded", .debug = true}}) {
    const auto guarded = kernel(
        [](Var<bool> is_bad) {
          if_(is_bad, [] { throw_<std::domain_error>("100% \"bad\" {}\n"); });
        },
        options);
    guarded({1, 1}, false);
    CHECK_NOTHROW(synchronize());
    check_throws<std::domain_error>([&] { guarded({1, 1}, true), synchronize(); },
                                    {place_of("throw_<std::domain_error>"), "100% \"bad\" {}\n",
                                     "kernel \"guarded\"", "block (0, 0, 0)"});
  }
}

TEST_CASE("any class can be thrown") {
  const auto pick = kernel([](Var<int> which) {
    if_(which == 0, [] { throw_<std::bad_alloc>(); });
    throw_<Odd>("odd one");
  });
  CHECK_THROWS_AS((pick({1, 1}, 0), synchronize()), std::bad_alloc);
  std::string text;
  try {
    pick({1, 1}, 1);
    synchronize();
  } catch (const Odd& odd) {
    text = odd.text;
  }
  check_contains(text, {"odd one"});
}

TEST_CASE("a message for a class that cannot hold one does not compile") {
  check_contains(first_error("throw_<std::bad_alloc>(\"lost\");"), {"write throw_<E>()"});
}

TEST_CASE("an error is thrown once, by the next call that waits") {
  auto x = zeros<int>(16);
  const auto fifth = kernel(
      [](Span<int> a) {
        if_(thread_idx().x == 5 && thread_idx().y == 1 && block_idx().z == 2,
            [] { throw_<std::runtime_error>("five"); });
        if_(thread_idx().y == 1 && block_idx().z == 2, [&] { a[thread_idx().x] = 1; });
      },
      unchecked);
  CHECK_NOTHROW(fifth({{1, 1, 3}, {8, 2}}, x));
  check_throws<std::runtime_error>([&] { to_host(x); },
                                   {"five", "block (0, 0, 2), thread (5, 1, 0)"});
  CHECK(to_host(x.slice(0, 8)) == Ints{1, 1, 1, 1, 1, 0, 1, 1});
}

TEST_CASE("the first of several errors wins, and outlives its kernel") {
  for (const char* text : {"first", "second"}) {
    kernel([text] { throw_<std::logic_error>(text); }, unchecked)({1, 1});
  }
  check_throws<std::logic_error>([] { synchronize(); }, {"first"});
  CHECK_NOTHROW(synchronize());
}

TEST_CASE("a debug launch throws by itself") {
  const auto thrower = kernel([] { throw_<std::range_error>("now"); }, debugged);
  check_throws<std::range_error>([&] { thrower({1, 1}); }, {"now"});
}

TEST_CASE("a throw leaves device functions, however deep") {
  const auto inner = device_function(
      [](Var<int> n) {
        if_(n < 0, [] { throw_<std::invalid_argument>("Device Function Error"); });
        return n + 1;
      },
      {.inlining = Inlining::never});
  const auto outer = device_function([&](Var<int> n) { return 2 * inner(n); });
  for (const KernelOptions& options : {unchecked, debugged}) {
    const auto body = [&](auto a) { a[0] = outer(a[0]); };
    CHECK(run({3}, body, {1, 1}, options) == Ints{8});
    check_throws<std::invalid_argument>([&] { run({-1}, body, {1, 1}, options); },
                                        {place_of("throw_<std::invalid"), "Device Function Error"});
  }
}

TEST_CASE("threads that fail do not hold up a barrier") {
  const auto body = [](auto a) {
    for ([[maybe_unused]] auto trip : range(3)) {
      a[thread_idx().x] += 1;
      syncthreads();
      syncthreads();
    }
  };
  check_throws<BoundsError>([&] { run(Ints(40), body, {1, 64}, checked); }, {"extent 40"});
  CHECK(run(Ints(64), body, {1, 64}, checked) == Ints(64, 3));
}

TEST_CASE("checks that pass do not weaken a barrier") {
  const auto body = [](Span<int> a) {
    const auto slot = shared<int>(1);
    const auto t = thread_idx().x;
    if_(t == 0, [&] { slot[a[t]] = 42; });
    syncthreads();
    a[t] = slot[a[t]];
  };
  for (const KernelOptions& options : {checked, unchecked})
    CHECK(run(Ints(64), body, {1, 64}, options) == Ints(64, 42));
}

TEST_CASE("a million failing threads give one error, all from one thread") {
  auto x = zeros<int>(3);
  kernel([](Span<int> a) { a[global_id() + 7] = 1; }, checked)({4096, 256}, x);
  std::string text;
  try {
    synchronize();
  } catch (const BoundsError& error) {
    text = error.what();
  }
  const auto number_after = [&](const std::string& label) {
    return std::stol(text.substr(text.rfind(label) + label.size()));
  };
  CHECK(number_after("extent ") == 3);
  CHECK(number_after("index ") == 256 * number_after("block (") + number_after("thread (") + 7);
  CHECK(to_host(x) == Ints{0, 0, 0});
}

TEST_CASE("every axis of every kind of array is checked") {
  const auto probe = kernel(
      [](Span<int, 2> m, Var<int> kind, Var<int> i, Var<int> j) {
        const auto when = [&](int which, const auto& array) {
          if_(kind == which, [&] { array(i, j) = 1; });
        };
        when(0, m);
        when(1, shared<int>(2, 3));
        when(2, local<int>(2, 3));
        when(3, slice<1>(shared<int>(4, 9).slice(1, 3), 0, none, 3));
        when(4, local<int>(3, 2).transpose());
        when(5, dynamic_shared<int>().reshape(2, 3));
        if_(kind == 6, [&] { m[i][j] = 1; });
        if_(kind == 7, [&] { atomic_add(m(i, j), 1); });
        if_(kind == 8, [&] { m(0, 0) = m(i, j); });
      },
      checked);
  auto m = zeros<int>(2, 3);
  for (int kind = 0; kind <= 8; ++kind) {
    CAPTURE(kind);
    const auto at = [&](int i, int j) { probe({1, 1, 24}, m, kind, i, j), synchronize(); };
    CHECK_NOTHROW(at(1, 2));
    check_throws<BoundsError>([&] { at(2, 0); },
                              {"errors_test.cpp:", "index 2 ", "axis 0", "extent 2"});
    check_throws<BoundsError>([&] { at(0, 3); }, {"index 3 ", "extent 3"});
    check_throws<BoundsError>([&] { at(1, -1); }, {"index -1 ", "extent 3"});
  }
}

TEST_CASE("checks are part of what the cache remembers") {
  auto buffer = to_device(Ints{0, 1, 2, 3, 4, 5, 6, 7});
  const auto body = [](Span<int> a) { a[0] = a[4]; };
  kernel(body, unchecked)({1, 1}, buffer.slice(0, 4));
  CHECK(to_host(buffer)[0] == 4);
  kernel(body, checked)({1, 1}, buffer.slice(0, 4));
  check_throws<BoundsError>([] { synchronize(); },
                            {place_of("a[0] = a[4]"), "index 4", "extent 4"});
}

TEST_CASE("an axis that is chosen at run time is checked, or else clamped") {
  const auto body = [](auto a) {
    if_(thread_idx().x == 2, [&] { a[0] = cast<int>(a.extent(-thread_idx().x)); });
  };
  CHECK(run({0, 1}, body, {1, 3}, unchecked) == Ints{2, 1});
  check_throws<BoundsError>([&] { run({0, 1}, body, {1, 3}, debugged); },
                            {"axis -2 is out of range", "thread (2, 0, 0)"});
  check_throws<TraceError>([] { run({0}, [](auto a) { a.extent(1); }); },
                           {place_of("a.extent(1)"), "has no axis 1"});
}

TEST_CASE("assert_ acts only under checks") {
  const auto body = [](Span<int> a) {
    assert_(a[0] > 0 && a[1] > 0, "both must be positive");
    assert_(a[0] != 7);
    a[0] = 9;
  };
  CHECK(run({1, 1}, body, {1, 1}, checked) == Ints{9, 1});
  CHECK(run({1, 0}, body, {1, 1}, unchecked) == Ints{9, 0});
  check_throws<AssertionError>(
      [&] { run({1, 0}, body, {1, 1}, checked); },
      {place_of("assert_(a[0] > 0"), "assertion failed: both must be positive"});
  check_throws<AssertionError>([&] { run({7, 1}, body, {1, 1}, debugged); },
                               {"assertion failed, in"});

  const auto plain = [](Span<int> a) { a[0] = 9; };
  CHECK(kernel(body, unchecked).compile(Arch{90}).source() ==
        kernel(plain, unchecked).compile(Arch{90}).source());
}

TEST_CASE("an option wins over the environment") {
  const auto body = [](auto a) { assert_(a[0] == 1); };
  const ScopedVariable checks("KILN_CHECKS", "1");
  check_throws<AssertionError>([&] { run({0}, body); }, {place_of("assert_(a[0] == 1")});
  CHECK(run({0}, body, {1, 1}, unchecked) == Ints{0});
}

TEST_CASE("integer division by zero is an error under checks") {
  const auto body = [](auto a) {
    a[0] = a[0] / a[1];
    a[0] %= a[2];
  };
  CHECK(run({17, 2, 5}, body, {1, 1}, checked) == Ints{3, 2, 5});
  check_throws<DivisionError>([&] { run({1, 0, 1}, body, {1, 1}, checked); },
                              {place_of("a[0] / a[1]"), "integer division by zero"});
  check_throws<DivisionError>([&] { run({1, 1, 0}, body, {1, 1}, checked); },
                              {place_of("%= a[2]")});
  CHECK_NOTHROW(run({1, 0, 0}, body, {1, 1}, unchecked));
}

TEST_CASE("float division by zero goes on, except under debug") {
  const auto body = [](Span<double> r, Span<double> x, Span<double> y) {
    r[0] = y[0] / x[0];
    r[1] = y[0];
  };
  auto x = zeros<double>(1);
  auto y = full(1.0, 1);
  auto stopped = zeros<double>(2);
  check_throws<DivisionError>([&] { kernel(body, debugged)({1, 1}, stopped, x, y); },
                              {place_of("y[0] / x[0]"), "division by zero"});
  CHECK(to_host(stopped) == std::vector<double>{0, 0});

  auto r = zeros<double>(2);
  kernel(body, checked)({1, 1}, r, x, y);
  CHECK(to_host(r) == std::vector<double>{INFINITY, 1});
}
