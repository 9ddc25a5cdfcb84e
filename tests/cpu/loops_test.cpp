// The CPU device runs a block's threads as loops wherever it can.
#include <numeric>
#include <random>

#include "cpu/both_ways.hpp"

using namespace kiln;
using namespace testing;

namespace {

struct OnCpu {
  DeviceScope scope{Device::cpu()};
};

std::vector<float> random_floats(std::size_t count) {
  std::mt19937 engine(7);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(engine() % 20001) / 7000 - 1;
  return values;
}

/// Checks that the kernel runs as loops, with the result of fibers, and returns that.
template <class T = int>
Outcome<T> run_both_ways(Index size, const Launch& launch, const auto& body) {
  const auto run = [&](const KernelOptions& options, View<T> out) {
    Kernel<void(Span<T>)>(body, options)(launch, out);
  };
  const Outcome<T> wanted = outcome_of<T>(true, size, run), got = outcome_of<T>(false, size, run);
  CHECK(got.ran_as_loops);
  CHECK_FALSE(wanted.ran_as_loops);
  CHECK(got.values == wanted.values);
  if (detail::volume(launch.grid) == 1) CHECK(got.error == wanted.error);
  return got;
}

bool runs_as_loops(const auto& body, const KernelOptions& options = {}) {
  const LastKernel last;
  run(Ints(64), body, {1, 64}, options);
  return last.loops.has_value();
}

/// The statements of the printed kernel that start with these words, such as a store.
std::vector<std::string> lines_with(const std::string& source, std::string_view start) {
  std::vector<std::string> lines;
  for (std::size_t at = 0;
       (at = source.find("  " + std::string(start), at + 1)) != std::string::npos;)
    lines.push_back(source.substr(at, source.find('\n', at) - at));
  return lines;
}

TEST_CASE_FIXTURE(OnCpu, "only the kernels that need fibers get them") {
  CHECK(runs_as_loops([](Span<int> x) { x[global_id()] = block_reduce(lane_id()); }));
  CHECK(runs_as_loops([](Span<int> x) {
    if_(global_id() < 50, [&] { x[global_id()] = syncthreads_count(true); });
  }));
  CHECK(runs_as_loops([](Span<int> x) {
    if_(thread_idx().x < 32, [&] { x[lane_id()] = shfl_xor(lane_id(), 1); });
    x[global_id()] += 1;
  }));

  CHECK_FALSE(runs_as_loops([](Span<int> x) {
    if_(global_id() == 63, [&] { atomic_store(x[0], 1); });
    while_([&] { return atomic_load(x[0]) == 0; }, [] {});
  }));
  CHECK_FALSE(runs_as_loops([](Span<int> x) {
    if_(lane_id() < 7, [] { syncthreads(); }).else_([] { syncthreads(); });
    x[global_id()] = 1;
  }));
  const auto plain = [](Span<int> x) { x[global_id()] = 1; };
  CHECK(runs_as_loops(plain, {.lineinfo = true, .checks = true}));
  CHECK_FALSE(runs_as_loops(plain, {.sanitize = true}));
  CHECK_FALSE(runs_as_loops(plain, {.debug = true}));
}

TEST_CASE_FIXTURE(OnCpu, "the loop over the inside of an array has no checks") {
  const LastKernel last;
  auto in = to_device(random_floats(1200), 30, 40), out = zeros<float>(30, 40);
  parallel_for(
      in.extents(),
      [](auto i, auto j, auto to, auto from) {
        const auto n = from.extent(1);
        to(i, j) = from(max(i - 1, Index{0}), j) + from(i, (j + 1) % n) +
                   select(j > 0, from(i, j - 1), 0.0F);
      },
      out, in);
  const std::vector<std::string> stores = lines_with(last.source, "arg0[");
  REQUIRE(stores.size() == 2);
  CHECK(contains(stores[1], "kiln_checked"));
  CHECK_FALSE(contains(stores[0], "kiln_checked"));
  CHECK_FALSE(contains(stores[0], "?"));

  const std::vector<float> x = to_host(in), y = to_host(out);
  for (std::size_t k = 0; k < y.size(); ++k)
    REQUIRE(y[k] ==
            x[k < 40 ? k : k - 40] + x[k / 40 * 40 + (k + 1) % 40] + (k % 40 > 0 ? x[k - 1] : 0));
}

TEST_CASE_FIXTURE(OnCpu,
                  "an error names the first block and thread that fail, and the others go on") {
  const std::string line = here(2);
  const auto body = [](Span<int> x) {
    x[global_id() % 700000 + select(global_id() % 1000 == 77, 1000000, 0)] = 1;
  };
  for (int round = 0; round < 3; ++round) {
    auto x = zeros<int>(700000);
    kernel(body)({700, 1000}, x);
    check_throws<BoundsError>([] { synchronize(); }, {line, "index 1000077 is out of bounds",
                                                      "block (0, 0, 0), thread (77, 0, 0)"});
  }

  // Rows run across blocks here, so the failure in the second block comes sooner.
  const auto rows = run_both_ways(200, {{2, 1}, {16, 16}}, [](Span<int> x) {
    x.reshape(10, 20)(global_id(1), global_id(0)) = 1;
  });
  check_contains(rows.error,
                 {"index 10 is out of bounds for axis 0", "block (0, 0, 0), thread (0, 10, 0)"});
  CHECK(rows.values == Ints(200, 1));

  // Threads make the trips of this loop together, so the last of them fails first.
  const auto trips = run_both_ways(100, {1, 64}, [](Span<int> x) {
    for (auto k : range(x.size())) atomic_add(x[global_id() + k], 1);
  });
  check_contains(trips.error, {"index 100 is out of bounds", "thread (1, 0, 0)"});
}

TEST_CASE_FIXTURE(OnCpu, "an index that wraps in its type is checked as it is") {
  const auto bytes = run_both_ways(
      250, {1, 300}, [](Span<int> x) { x[cast<std::uint8_t>(thread_idx().x + 100)] = 1; });
  check_contains(bytes.error, {"index 250 is out of bounds", "thread (150, 0, 0)"});
  const auto huge = run_both_ways(64, {1, 64}, [](Span<int> x) {
    x[cast<Index>(cast<std::uint64_t>(global_id()) * (std::uint64_t{1} << 62))] = 1;
  });
  check_contains(huge.error, {"index 4611686018427387904 is out of bounds", "thread (1, 0, 0)"});
  run_both_ways(64, {1, 64}, [](Span<int> x) {
    if_(cast<unsigned>(thread_idx().x) - 10U < 20U, [&] { x[thread_idx().x] = 1; });
  });
}

TEST_CASE_FIXTURE(OnCpu, "an index from a product of sizes that overflows is still checked") {
  const auto overflowed = run_both_ways(256, {1, 64}, [](Span<int> x) {
    const Var<int> size = cast<int>(x.size());
    x[global_id()] = x.slice(0, 16)[min(size * size * size * 128, 15)];
  });
  check_contains(overflowed.error, {"index -2147483648 is out of bounds"});
}

TEST_CASE_FIXTURE(OnCpu, "a thread that a guard leaves out still fails before it") {
  const auto edge = run_both_ways(256, {1, 128}, [](Span<int> x) {
    auto i = global_id();
    const Var<int> left = select(i > 0, x[i + 127], x[x.size()]);
    if_(i >= 32, [&] { x[i] = left; });
  });
  check_contains(edge.error, {"index 256 is out of bounds", "thread (0, 0, 0)"});
  const auto either = run_both_ways(256, {1, 128}, [](Span<int> x) {
    auto i = global_id();
    if_(i < 100 || x[i + 1000] > 0, [&] { if_(i < 50, [&] { x[i] = 1; }); });
  });
  check_contains(either.error, {"index 1100 is out of bounds", "thread (100, 0, 0)"});
}

TEST_CASE_FIXTURE(OnCpu, "a short loop far from zero makes all its trips") {
  const auto far = run_both_ways<Index>(64, {1, 64}, [](Span<Index> x) {
    constexpr Index start = Index{1} << 60;
    for (auto k : range(start, start + 3)) x[global_id()] += k & 7;
  });
  CHECK(far.values[63] == 3);
}

TEST_CASE_FIXTURE(OnCpu, "a loop that all threads share does not run once all have returned") {
  const auto none = run_both_ways(0, {1, 64}, [](Span<int> x) {
    return_if(global_id() >= x.size());
    Var<Index> left = 256;
    while_([&] { return left > 0; }, [&] { left -= x.size(); });
    syncthreads();
    x[global_id()] = cast<int>(left);
  });
  CHECK(none.error.empty());
}

TEST_CASE_FIXTURE(OnCpu, "a strided loop that ends at the greatest integer makes its trips once") {
  const auto ends = run_both_ways<Index>(64, {1, 64}, [](Span<Index> x) {
    const Var<Index> start = x[global_id()] + (INT64_MAX - 100);
    for (auto k : range(start + global_id(), INT64_MAX, 64)) x[global_id()] += 1 + 0 * k;
  });
  CHECK(std::accumulate(ends.values.begin(), ends.values.end(), Index{0}) == 100);
}

TEST_CASE_FIXTURE(OnCpu, "what a thread owns lasts across barriers") {
  const auto bump = device_function([](Var<int>& value, Span<int> row) {
    syncthreads();
    value += row[1];
  });
  const auto kept = run_both_ways(96, {1, {8, 4, 3}}, [&](Span<int> x) {
    const Var<int> rank = (thread_idx().z * 4 + thread_idx().y) * 8 + thread_idx().x;
    auto direct = local<int>(2, 3), viewed = local<int>(2, 3);
    Var<Vec<int, 2>> pair{rank, 2};
    for (auto k : range(6)) direct(k / 3, k % 3) = viewed(k / 3, k % 3) = rank + k;
    Span<int> row = viewed[rank % 2];
    auto pairs = local<int>(4);
    pairs.fill(rank);
    x = x.slice(rank, rank + 1);
    syncthreads();
    bump(pair[1], row);
    x[0] = as<Vec<int, 2>>(pairs)[1][1] + direct(1, rank % 3) + pair[0] * pair[1];
  });
  CHECK(kept.values[5] == 5 + (5 + 3 + 2) + 5 * (2 + 5 + 4));
}

TEST_CASE_FIXTURE(OnCpu, "a guard does not skip the one thread whose index is an exception") {
  const auto marked = run_both_ways(64, {1, 64}, [](Span<int> x) {
    const Var<Index> i = global_id();
    if_(select(i == 40, Index{0}, i) < 5, [&] { x[i] = 1; });
  });
  CHECK(marked.values[40] == 1);
}

TEST_CASE_FIXTURE(OnCpu, "a read is checked in the threads that then drop its value") {
  const auto stray = run_both_ways(64, {1, 64}, [](Span<int> x) {
    const Var<Index> i = global_id();
    const Var<int> far = x[i * i];
    if_(i == 0, [&] { x[i] = far; }).else_([&] { x[i] = 0; });
  });
  check_contains(stray.error, {"index 64 is out of bounds", "thread (8, 0, 0)"});
}

TEST_CASE_FIXTURE(OnCpu, "a division by zero stops its thread before the next store") {
  const auto launch = [](KernelOptions options, View<int> out) {
    options.checks = true;
    kernel(
        [](Span<int> x) {
          const Var<int> t = thread_idx().x, share = 64 / t;
          x[t] = 1;
          syncthreads();
          x[t] += share;
        },
        options)({1, 4}, out);
  };
  const auto got = outcome_of<int>(false, 4, launch);
  CHECK(got.ran_as_loops);
  CHECK(got.values == Ints{0, 65, 33, 22});
  check_contains(got.error, {"integer division by zero", "thread (0, 0, 0)"});
}

TEST_CASE_FIXTURE(OnCpu, "a loop with a barrier ends once all threads have failed") {
  const auto stuck = run_both_ways(4, {1, 8}, [](Span<int> x) {
    Var<int> k = 0;
    while_([&] { return k >= 0; },
           [&] {
             atomic_add(x[k], 1);
             syncthreads();
             k += 1;
           });
  });
  CHECK(stuck.values == Ints(4, 8));
  check_contains(stuck.error, {"index 4 is out of bounds", "thread (0, 0, 0)"});
}

TEST_CASE_FIXTURE(OnCpu, "atomic adds to one total all arrive, also if the kernel reads it") {
  constexpr int threads = 1 << 20;
  auto totals = zeros<int>(2);
  parallel_for(threads,
               [&](auto i) { atomic_add(totals[0], 1), atomic_add(totals[1], cast<int>(i % 2)); });
  CHECK(to_host(totals) == Ints{threads, threads / 2});
  const auto read = run_both_ways(2, {1, 64}, [](Span<int> x) {
    atomic_add(x[0], 1);
    syncthreads();
    if_(thread_idx().x == 0, [&] { x[1] = x[0]; });
  });
  CHECK(read.values == Ints{64, 64});
}

TEST_CASE_FIXTURE(OnCpu, "large views are right with each pattern of strides, and in place") {
  constexpr Index side = 150;
  const std::vector<float> x = random_floats(side * side);
  const auto add = kernel([](Span<float, 2> to, Span<const float, 2> a, Span<const float, 2> b) {
    auto i = global_id(1), j = global_id(0);
    if_(i < side && j < side, [&] { to(i, j) = a(i, j) + b(i, j); });
  });
  const auto check = [&](const auto& choose, const auto& other) {
    auto m = to_device(x, side, side), source = to_device(x, side, side);
    add(cover({side, side}), m, m, choose(source));
    const std::vector<float> sums = to_host(m);
    for (std::size_t k = 0; k < x.size(); ++k)
      REQUIRE(sums[k] == x[k] + x[other(k / side, k % side)]);
  };
  check([](auto& m) { return m.slice(0, side); }, [](auto i, auto j) { return i * side + j; });
  check([](auto& m) { return m.transpose(); }, [](auto i, auto j) { return j * side + i; });
  check([](auto& m) { return view_of(m.data(), {side, side}, {side, 0}); },
        [](auto i, auto) { return i * side; });
  check([](auto& m) { return view_of(m.data() + side - 1, {side, side}, {side, -1}); },
        [](auto i, auto j) { return i * side + side - 1 - j; });
}

TEST_CASE_FIXTURE(OnCpu, "an element rounds the same at an edge as inside") {
  const auto x = full(1.0F + 0x1p-12F, 1000);
  auto y = zeros<float>(1000);
  kernel([](Span<float> to, Span<const float> from) {
    auto i = global_id();
    if_(i < to.size(),
        [&] { to[i] = from[i] * from[max(i - 1, Index{0})] - from[min(i + 1, to.size() - 1)]; });
  })(cover(1000), y, x);
  const float inside = to_host(y)[500];
  CHECK(inside > 0);
  CHECK(to_host(y) == std::vector<float>(1000, inside));
}

TEST_CASE("collectives of floats give the bits of a GPU" * needs_gpu()) {
  const auto combine = kernel(
      [](Span<float, 2> out, Span<const float> x, Var<int> gap) {
        auto i = global_id();
        return_if(i % gap == 3);
        out(i, 0) = block_reduce(x[i] * x[i] + 1);
        out(i, 1) = block_scan(x[i]);
        out(i, 2) = block_exclusive_scan(x[i], 0.1F);
        out(i, 3) = warp_reduce(x[i], std::plus<>{}, {.width = 16}) + warp_scan(x[i]);
      },
      {.fma = false});
  for (const int block : {1024, 352, 77}) {
    for (const int gap : {2, 11}) {
      const auto result = [&] {
        auto out = zeros<float>(2 * block, 4);
        combine({2, block}, out, to_device(random_floats(2048)), gap);
        return to_host(out);
      };
      const std::vector<float> on_gpu = result();
      const OnCpu cpu;
      CHECK(result() == on_gpu);
    }
  }
}

}  // namespace
