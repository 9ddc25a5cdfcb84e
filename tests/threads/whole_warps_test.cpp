// Reductions and scans leave out the path for partial warps only where no thread can be missing.
#include <random>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

const KernelOptions unchecked{.checks = false};

/// Whether the kernel asks which lanes, or how many threads, have come.
bool counts_threads(const auto& body) {
  const std::string source =
      Kernel<void(Span<float>, Var<int>)>(body, unchecked).compile(Arch{90}).source();
  const std::string_view own = std::string_view(source).substr(source.find("__global__"));
  return contains(own, "__ballot_sync") || contains(own, "__syncthreads_count");
}

std::vector<float> random_floats(Index count) {
  std::minstd_rand engine(1);
  std::vector<float> values(static_cast<std::size_t>(count));
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(engine);
  return values;
}

}  // namespace

TEST_CASE("whole warps are certain after loops, and under tests that their lanes agree on") {
  CHECK_FALSE(counts_threads([](auto x, auto) {
    Var<float> sum = 0;
    for (auto i : grid_stride(x.size())) sum += x[i];
    x[0] = block_reduce(sum) + warp_scan(sum);
  }));
  CHECK_FALSE(counts_threads([](auto x, auto n) {
    return_if(global_id() / 32 >= n || thread_idx().y > n);
    for (auto row : range((block_idx().x * block_dim().x + thread_idx().x) >> 5, n, 9))
      x[row] = warp_reduce(x[lane_id()]);
  }));
  CHECK_FALSE(counts_threads([](auto x, auto n) {
    if_(block_idx().x < n, [&] { x[0] = block_scan(x[1]); });
    return_if(thread_idx().x != 0);
  }));
}

TEST_CASE("whole warps are not certain where a lane may have left") {
  CHECK(counts_threads([](auto x, auto n) {
    return_if(global_id() >= n);
    x[0] = warp_reduce(x[1]);
  }));
  CHECK(counts_threads(
      [](auto x, auto n) { if_(global_id() / 16 < n, [&] { x[0] = warp_reduce(x[1]); }); }));
  CHECK(counts_threads(
      [](auto x, auto n) { if_((global_id() + 1) / 32 < n, [&] { x[0] = warp_reduce(x[1]); }); }));
  CHECK(counts_threads([](auto x, auto n) {
    if_((thread_idx().x - 32) / 32 < n, [&] { x[0] = warp_reduce(x[1]); });
  }));
  CHECK(counts_threads(
      [](auto x, auto n) { if_(global_id() / 32 < n, [&] { x[0] = block_reduce(x[1]); }); }));
  CHECK(counts_threads([](auto x, auto) {
    for (auto i : grid_stride(x.size())) x[i] = warp_reduce(x[i]);
  }));
  CHECK(counts_threads([](auto x, auto n) {
    for (auto k : range(n)) {
      x[k] = warp_reduce(x[k]);
      return_if(lane_id() == k);
    }
  }));
  CHECK(counts_threads([](auto x, auto n) {
    for (auto k : range(n)) {
      x[k] = warp_reduce(x[k]);
      if_(lane_id() == k, [] { break_(); });
    }
  }));
  CHECK(counts_threads([](auto x, auto n) {
    if_(lane_id() == n, [] { throw_<std::runtime_error>("a lane has failed"); });
    x[0] = warp_reduce(x[1]);
  }));
}

TEST_CASE("a block's sums have the same bits whether or not its threads are counted") {
  const auto sums = [](bool may_return) {
    return kernel(
        [=](Span<const float> x, Span<float, 2> out, Var<int> rounds) {
          auto i = thread_idx().x;
          if (may_return) return_if(i >= x.size());
          out(0, i) = block_reduce(x[i]);
          out(1, i) = block_reduce(x[i], [](auto a, auto b) { return a * 0.5f + b; });
          out(2, i) = block_reduce(x[i], [](auto a, auto b) { return max(b, a); });
          out(3, i) = block_scan(x[i]);
          out(4, i) = block_exclusive_scan(x[i], 1.0f);
          out(5, i) = block_reduce(-0.0f * abs(x[i]));
          for (auto round : range(rounds)) out(6, i) += block_reduce(x[i] * round);
        },
        {.checks = false, .fma = false});
  };
  const auto certain = sums(false), counted = sums(true);
  for (const int threads : {32, 64, 96, 160, 256, 288, 544, 1024, 33}) {
    INFO(threads, " threads");
    const auto x = to_device(random_floats(threads));
    const auto bits_from = [&](const auto& sum) {
      auto out = zeros<float>(7, threads);
      sum({1, threads}, x, out, 20);
      Ints bits;
      for (const float value : to_host(out)) bits.push_back(std::bit_cast<int>(value));
      return bits;
    };
    CHECK(bits_from(certain) == bits_from(counted));
  }
}

TEST_CASE("a whole warp's integers are added or compared by one instruction") {
  const auto body = [](Span<int> x) {
    auto v = x[thread_idx().x];
    auto sum = warp_reduce(v), least = warp_reduce(v, [](auto a, auto b) { return min(a, b); });
    auto most = warp_reduce(cast<unsigned>(v), [](auto a, auto b) { return max(b, a); });
    syncwarp();
    x[0] = sum, x[1] = least, x[2] = cast<int>(most);
  };
  CHECK_FALSE(contains(kernel(body).compile(Arch{80}).ptx(), "shfl"));
  CHECK(contains(kernel(body).compile(Arch{75}).ptx(), "shfl"));
  Ints values(32, 2);
  values[5] = -7, values[20] = -1;
  values = run(values, body, {1, 32}, unchecked);
  CHECK(Ints(values.begin(), values.begin() + 3) == Ints{52, -7, -1});
}

TEST_CASE("a block that is not one row of whole warps gets a variant that allows for it") {
  const auto count = kernel(
      [](Span<int> out) {
        atomic_max(out[0], block_reduce(1));
        atomic_add(out[1], warp_reduce(1));
        atomic_add(out[2], lane_id());
      },
      unchecked);
  const auto counted = [&](const Launch& launch) {
    auto out = zeros<int>(3);
    count(launch, out);
    return to_host(out);
  };
  CHECK(counted({1, 64}) == Ints{64, 2 * 32 * 32, 2 * 496});
  CHECK(counted({1, {32, 2}}) == Ints{64, 2 * 32 * 32, 2 * 496});
  CHECK(counted({1, {8, 8}}) == Ints{64, 2 * 32 * 32, 2 * 496});
  CHECK(counted({1, 35}) == Ints{35, 32 * 32 + 9, 496 + 3});
  CHECK(counted(cover({4, 64})) == Ints{256, 8 * 32 * 32, 8 * 496});
}
