// What a program's own enums and structs define is honoured in a kernel, or its use is refused.
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <future>
#include <mutex>
#include <numeric>
#include <thread>

#include <kiln/algorithm.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

enum { tile_width = 16 };
enum Small : std::uint8_t { three = 3 };

enum class Heading { north, east, south, west };
constexpr Heading operator+(Heading from, int turns) { return Heading((int(from) + turns) % 4); }

enum Priority { urgent, normal };
constexpr bool operator<(Priority a, Priority b) { return int(a) > int(b); }

enum class Access : std::uint8_t { none = 0, read = 1, write = 2, run = 4 };
constexpr Access operator|(Access a, Access b) { return Access(int(a) | int(b)); }
constexpr Access operator&(Access a, Access b) { return Access(int(a) & int(b)); }
constexpr Access operator~(Access a) { return Access(~int(a) & 7); }
constexpr Access operator^(Access a, Access b) { return Access(int(a) + int(b)); }

}  // namespace

struct Window {
  Window() = default;
  Window(int centre, int radius) : first(centre - radius), last(centre + radius) {}
  int first, last;
};
KILN_STRUCT(Window, first, last);

enum class Picky { some = 1 };
Picky operator|(Picky a, Picky b) {
  if (int(a) + int(b) > 100) std::abort();
  return Picky(int(a) | int(b));
}

std::mutex audit_lock;

/// Its operator is the plain one, but takes a lock.
template <int Tag>
struct Audited {
  enum class Flags { some = 1 };
  friend Flags operator|(Flags a, Flags b) {
    const std::lock_guard lock(audit_lock);
    return Flags(int(a) | int(b));
  }
  static void set_flag(Span<int> x) { x[0] = cast<int>(cast<Flags>(x[0]) | Flags::some); }
};

struct Ratio {
  Ratio() = default;
  Ratio(int a, int b) : top(a / std::gcd(a, b)), bottom(b / std::gcd(a, b)) {}
  int top, bottom;
};
KILN_STRUCT(Ratio, top, bottom);

struct Rarely {
  Rarely() = default;
  Rarely(int a, int b) : low(a), high(a >= 0 && b < 0 ? 0 : b) {}
  int low, high;
};
KILN_STRUCT(Rarely, low, high);

struct Colour {
  Colour() = default;
  Colour(float r, float g) : red(r), green(g) {}
  Colour(int r, int g) : red(float(r) / 255), green(float(g) / 255) {}
  float red, green;
};
KILN_STRUCT(Colour, red, green);

struct Interval {
  Interval() = default;
  Interval(int centre, int radius) : first(centre - radius), last(centre + radius) {}
  int first, last;
};
KILN_STRUCT(Interval, first, last);

template <>
struct kiln::Methods<Interval> : Fields<Interval> {
  using Fields::Fields;
  Methods(const Var<int>& centre, const Var<int>& radius)
      : Fields(centre - radius, centre + radius) {}
};

struct Particle {
  Particle() = default;
  Particle(double position, float weight) : x(position), mass(weight) {}
  double x = 0;
  float mass = 1;
  int id = 7;  // Lies where padding could, and is not listed.
};
KILN_STRUCT(Particle, x, mass);

TEST_CASE("an unscoped enum computes as the integer that C++ promotes it to") {
  CHECK(run(Ints{-17, 0, 0, 0, 0}, [](Span<int> x) {
          const Var<Small> small = three;
          static_assert(std::is_same_v<element_t<decltype(x[0] / tile_width)>, int>);
          x[1] = x[0] / tile_width;
          x[2] = x[0] - tile_width >= 0;
          x[3] = x[0] % small;
          x[4] = max(x[0], tile_width);
        }) == Ints{-17, -1, 0, -2, 16});
  CHECK(to_host(to_device({-17, 33}) / tile_width) == Ints{-1, 2});
}

TEST_CASE("an enum's own operator is refused, with the line") {
  const auto turn = [](Span<int> x) { x[0] = cast<int>(cast<Heading>(x[0]) + 2); };
  check_throws<TraceError>([&] { run(Ints{3}, turn); }, {here(-1), "its own operator+"});
  const auto least = [](Span<int> x) { x[0] = min(cast<Priority>(x[0]), Var<Priority>(urgent)); };
  check_throws<TraceError>([&] { run(Ints{1}, least); }, {here(-1), "its own operator<"});
  const auto toggle = [](Span<int> x) { x[0] = cast<int>(cast<Access>(x[0]) ^ Access::read); };
  check_throws<TraceError>([&] { run(Ints{1}, toggle); }, {here(-1), "its own operator^"});
  check_throws<TraceError>([] { eval(full(Heading::west, 2) + 2); }, {"its own operator+"});
}

TEST_CASE("the operators of a bitmask enum work") {
  CHECK(run(Ints{1, 0, 0}, [](Span<int> x) {
          Var<Access> access = cast<Access>(x[0]);
          access |= Access::run;
          x[0] = cast<int>(access);
          x[1] = cast<int>(~access);
          x[2] = (access & Access::write) == Access::none;
        }) == Ints{5, 2, 1});
}

TEST_CASE("a constructor that does more than store its arguments is refused") {
  const auto body = [](Span<int> x) { x[0] = Var<Window>(x[0], 2).last; };
  check_throws<TraceError>([&] { run(Ints{10}, body); },
                           {here(-2), "Window has its own constructor", "kiln::Methods<Window>"});
}

TEST_CASE(
    "a constructor or an operator that crashes on some values is refused, and aborts nothing") {
  const auto divides = [](Span<int> x) { x[0] = Var<Ratio>(x[0], 2).top; };
  check_throws<TraceError>([&] { run(Ints{4}, divides); }, {here(-1), "Ratio has its own"});
  const auto aborts = [](Span<int> x) { x[0] = cast<int>(cast<Picky>(x[0]) | Picky::some); };
  check_throws<TraceError>([&] { run(Ints{4}, aborts); }, {here(-1), "its own operator|"});
}

TEST_CASE("an operator is accepted though another thread holds its lock for a while") {
  CHECK(run(Ints{0}, [](Span<int> x) { ++x[0]; }) ==
        Ints{1});  // Slow start-up must not use up the wait.
  std::promise<void> is_locked;
  std::thread holder([&] {
    const std::lock_guard lock(audit_lock);
    is_locked.set_value();
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  });
  is_locked.get_future().wait();
  CHECK_NOTHROW(kernel([](Span<int> x) { Audited<0>::set_flag(x); }).compile(Arch{80}));
  holder.join();
}

TEST_CASE("an operator that hangs is reported as that, with signals blocked, and is tried again") {
  const auto body = [](Span<int> x) { Audited<1>::set_flag(x); };
  sigset_t all, before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  audit_lock.lock();
  check_throws<TraceError>([&] { run(Ints{4}, body); },
                           {"user_types_test.cpp", "did not return within 5 seconds"});
  audit_lock.unlock();
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  CHECK(run(Ints{4}, body) == Ints{5});
}

TEST_CASE("the constructor that counts is the one that C++ would choose, on any signs") {
  const auto rare = [](Span<int> x) { x[0] = Var<Rarely>(x[0], 2).high; };
  check_throws<TraceError>([&] { run(Ints{4}, rare); }, {here(-1), "Rarely has its own"});
  const auto scales = [](Span<int> x) { x[0] = Var<Colour>(x[0], x[0]).red; };
  check_throws<TraceError>([&] { run(Ints{255}, scales); }, {here(-1), "Colour has its own"});
  CHECK(run(Ints{3}, [](Span<int> x) {
          x[0] = Var<Colour>(x[0] * 2.0f, 1.0f).red + Var<Particle>(x[0], 0.5).mass * 2;
        }) == Ints{7});
}

TEST_CASE("a constructor that Methods gives is used") {
  CHECK(run(Ints{10}, [](Span<int> x) { x[0] = Var<Interval>(x[0], 2).last; }) == Ints{12});
}

TEST_CASE("a field that is not listed keeps its value") {
  Particle first(1, 2);
  first.id = 42;
  CHECK(to_host(full(first, 3))[2].id == 42);

  const auto after = run<Particle>({first, {}, {}, {}}, [&](Span<Particle> p) {
    Var<Particle> copy = p[0];
    copy.mass += 1;
    p[1] = select(copy.mass > 0, copy, p[2]);
    p[2] = first;
    p[3] = {5.0, 6.0f};
  });
  CHECK(after[1].mass == 3);
  CHECK(Ints{after[1].id, after[2].id, after[3].id} == Ints{42, 42, 7});
}

TEST_CASE("items that an array's braces leave out are value-initialised") {
  const auto after = run<Particle>({{}}, [](Span<Particle> p) {
    const Var<std::array<Particle, 2>> pair{Particle(1, 2)};
    p[0] = pair[1];
  });
  CHECK(after[0].mass == 1);
}

struct Boxed {
  int value_, handle_;
};
KILN_STRUCT(Boxed, value_, handle_);

TEST_CASE("a field's name never meets one of kiln's own members") {
  CHECK(run({4}, [](Span<int> x) {
          Var<Boxed> box;
          box.value_ = x[0];
          box.handle_ = 3;
          x[0] = box.value_ * box.handle_;
        }) == Ints{12});
}
