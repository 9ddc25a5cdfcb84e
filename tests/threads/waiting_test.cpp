// Threads that wait for each other: spin loops, grid_sync, and what ends a wait that would not.
#include <numeric>
#include <stdexcept>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

constexpr AtomicOptions acquire{std::memory_order_acquire}, release{std::memory_order_release};

void wait_for(const Var<int>& flag, const Var<int>& value) {
  while_([&] { return atomic_load(flag, acquire) != value; }, [] { nanosleep(20); });
}

/// Each trip moves every element one place, through the other half of `x`.
const auto rotate = kernel(
    [](Span<int, 2> x, Var<int> trips) {
      const auto i = global_id();
      const auto n = x.extent(1);
      return_if(i >= n);
      for (auto trip : range(trips)) {
        x((trip + 1) % 2, (n + i - 1) % n) = x(trip % 2, i);
        grid_sync();
      }
    },
    {.name = "rotate"});

Array<int, 2> numbered(int n) {
  Ints values(2 * static_cast<std::size_t>(n));
  std::iota(values.begin(), values.end(), 0);
  return to_device(values, 2, n);
}

bool is_rotated(const Array<int, 2>& x, int trips) {
  const Ints values = to_host(x.slice(0, 1));
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (values[k] != static_cast<int>((k + static_cast<std::size_t>(trips)) % values.size()))
      return false;
  }
  return true;
}

}  // namespace

TEST_CASE("a lock is shared by all threads of all blocks") {
  CHECK(run({0, 0},
            [](auto x) {
              while_([&] { return atomic_cas(x[0], 0, 1, acquire) != 0; }, [] { nanosleep(20); });
              x[1] += 1;
              atomic_store(x[0], 0, release);
            },
            {4, 70}) == Ints{0, 280});
}

TEST_CASE("a thread can wait for a later thread, and a block for a later block") {
  CHECK(run(Ints{0},
            [](auto turn) {
              const Var<int> mine = global_size() - 1 - global_id();
              wait_for(turn[0], mine);
              atomic_store(turn[0], mine + 1, release);
            },
            {20, 5}) == Ints{100});
}

TEST_CASE("a wait may count its trips, have a limit, or sit in a device function") {
  const auto is_set = device_function([](Span<int> x) { return atomic_load(x[1]) != 0; });
  CHECK(run({0, 0, 0, 0},
            [&](auto x) {
              if_(block_idx().x == 5, [&] { atomic_store(x[0], 1); });
              Var<unsigned> trips = 0U;
              while_([&] { return atomic_add(x[0], 0) == 0; }, [&] { ++trips; });
              if_(thread_idx().x == 1, [&] { atomic_store(x[1], 1); });
              for ([[maybe_unused]] auto trip : range(Index{1} << 60))
                if_(is_set(x), [] { break_(); });
              atomic_add(x[2], 1);
              atomic_and(x[3], trips);
            },
            {6, 2}) == Ints{1, 1, 12, 0});
}

TEST_CASE("grid_sync orders all blocks, launch after launch") {
  auto x = numbered(1000);
  for (int launch = 0; launch < 3; ++launch) rotate(cover(1000), x, 10);
  CHECK(is_rotated(x, 30));
  rotate({40, 64}, x, 4);  // Most of these blocks return at once.
  CHECK(is_rotated(x, 34));
}

TEST_CASE("grid_sync works on several streams at once, and in a graph") {
  auto x = numbered(300), y = numbered(500);
  rotate({3, 128}, x, 0);
  synchronize();
  Stream first, second;
  for (int launch = 0; launch < 4; ++launch) {
    rotate({.grid = 3, .block = 128, .stream = first}, x, 20);
    rotate({.grid = 8, .block = 64, .stream = second}, y, 10);
  }
  const Graph graph = Graph::capture(first, [&] {
    rotate({.grid = 3, .block = 128, .stream = first}, x, 2);
    rotate({.grid = 5, .block = 64, .stream = first}, x, 4);
  });
  for (int launch = 0; launch < 3; ++launch) graph.launch();
  CHECK(is_rotated(x, 98));
  CHECK(is_rotated(y, 40));
}

TEST_CASE("threads and blocks that have returned count as arrived at grid_sync") {
  // Thread k of the grid stays for k / 6 barriers.
  const Ints seen = run(Ints(12),
                        [](auto counts) {
                          for (auto trip : range(12)) {
                            return_if(global_id() / 6 < trip);
                            atomic_add(counts[trip], 1);
                            grid_sync();
                            assert_(counts[trip] == 72 - 6 * trip, "a thread passed too early");
                          }
                        },
                        {9, 8}, {.checks = true});
  CHECK(seen == Ints{72, 66, 60, 54, 48, 42, 36, 30, 24, 18, 12, 6});
}

TEST_CASE("the largest cooperative grid runs, and a larger one is refused") {
  auto x = numbered(5000);
  const CompiledKernel compiled = rotate.compile(x, 0);
  const Index most = compiled.max_cooperative_blocks(256);
  CHECK(compiled.max_cooperative_blocks(128) > most);
  CHECK(compiled.max_cooperative_blocks(256, 100'000) < most);
  rotate({most, 256}, x, 2);
  CHECK(is_rotated(x, 2));
  const std::string asked = std::to_string(most + 1), limit = "at most " + std::to_string(most);
  const auto one_more = [&] { rotate({most + 1, 256}, x, 2); };
  check_throws<LaunchError>(one_more, {here(-1), "grid_sync", asked, limit});
  check_throws<LaunchError>([&] { rotate(cover(1 << 24), x, 2); }, {here(), "max_cooperative"});
  const auto without_device = [&] { rotate.compile(Arch{90}).max_cooperative_blocks(256); };
  check_throws<LaunchError>(without_device, {here(-1), "compile(args...)"});
}

TEST_CASE("grid_sync leaves room for 48 KiB of shared arrays") {
  CHECK(run(Ints{0},
            [](auto x) {
              const auto big = shared<int>(12288);
              big[12287 - thread_idx().x] = 7;
              grid_sync();
              atomic_add(x[0], big[12287]);
            },
            {3, 2}) == Ints{42});
}

TEST_CASE("a thread that raises hangs no barrier, grid_sync or lock") {
  const auto check = [](auto wait) {
    const auto body = kernel([&](Span<int> x, Var<int> failing) {
      for ([[maybe_unused]] auto trip : range(3)) {
        wait(x,
             [&] { if_(global_id() / 64 == failing, [] { throw_<std::domain_error>("stop"); }); });
      }
      atomic_add(x[1], 1);
    });
    auto x = zeros<int>(2);
    body({4, 64}, x, 1);
    check_throws<std::domain_error>([] { synchronize(); }, {"stop"});
    x = zeros<int>(2);
    body({4, 64}, x, -1);
    CHECK(to_host(x) == Ints{0, 256});
  };
  check([](auto, auto fail) {
    fail();
    grid_sync();
  });
  check([](auto x, auto fail) {
    while_([&] { return atomic_exch(x[0], 1) != 0; }, [] {});
    fail();
    atomic_exch(x[0], 0);
  });
}

TEST_CASE("a bounds error before barriers arrives once, and the next launch works") {
  const auto pass = kernel(
      [](Span<int> x) {
        const auto slot = shared<int>(1);
        for ([[maybe_unused]] auto trip : range(2)) {
          x[thread_idx().x] = 0;
          if_(thread_idx().x == 0, [&] { slot[0] = 42; });
          syncthreads();
          x[thread_idx().x] = block_reduce(slot[0]) / block_dim().x;
        }
      },
      {.checks = true});
  auto x = zeros<int>(40);
  pass({1, 64}, x);
  check_throws<BoundsError>([] { synchronize(); }, {"extent 40"});
  pass({1, 40}, x);
  CHECK(to_host(x) == Ints(40, 42));
}

TEST_CASE("the error paths of a division do not split a warp") {
  std::vector<double> start(32);
  for (unsigned i = 0; i < 32; ++i) start[i] = 1 / (i + 0.01);
  auto x = to_device(start), y = to_device(start);
  kernel(
      [](Span<double> a, Span<double> b) {
        const auto t = thread_idx().x;
        if_(t > 12, [&] {
          for (auto i : range(32)) b[i] += floor(a[i] / b[i]);
        });
        syncthreads();
        if_(t < 17, [&] {
          for (auto i : range(32)) a[i] += floor(a[i] / b[i]);
        });
      },
      {.sanitize = false})({1, 32}, x, y);
  CHECK(to_host(x) == start);
  for (double& value : start) value += 1;
  CHECK(to_host(y) == start);
}

TEST_CASE("a deadlock throws, with the lines and threads that wait" * needs_cpu()) {
  const auto mixed = kernel([] {
    if_(lane_id() < 8, [] { syncwarp(); });
    syncthreads();
  });
  const std::string warp = here(-3) + ": block (0, 0, 0), thread (0, 0, 0) waits at syncwarp";
  const std::string block =
      here(-4) + ": block (0, 0, 0), thread (8, 0, 0) waits at a block barrier";
  mixed({1, 32});
  check_throws<RaceError>([] { synchronize(); }, {"deadlock", warp, block});

  const auto late = kernel([](Span<int> flag) {
    if_(global_id() == 0, [&] { wait_for(flag[0], 1); });
    grid_sync();
    atomic_store(flag[0], 1);
  });
  auto flag = zeros<int>(1);
  late({3, 2}, flag);
  check_throws<RaceError>([] { synchronize(); }, {"deadlock", "polls memory", here(-5)});
  CHECK(to_host(flag) == Ints{0});
}
