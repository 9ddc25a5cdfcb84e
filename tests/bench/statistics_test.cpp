#include <doctest/doctest.h>

#include <numeric>
#include <random>

#include <kiln/bench/timing/statistics.hpp>

using namespace kiln::bench;
using namespace kiln::bench::detail;

namespace {

Distribution one_to(std::size_t count) {
  std::vector<double> values(count);
  std::iota(values.rbegin(), values.rend(), 1.0);
  return Distribution(values);
}

/// Rounds of two variants with skewed noise, rare stalls, and a drift that they share.
Ratio judge_simulated(std::mt19937& random, double slowdown) {
  std::lognormal_distribution<double> noise(0, 0.01);
  std::bernoulli_distribution stalls(0.05);
  Samples baseline, variant;
  for (int round = 0; round < 60; ++round) {
    const double drift = 1 + 0.01 * round;
    baseline.push_back({drift * noise(random) * (stalls(random) ? 10 : 1)});
    variant.push_back({slowdown * drift * noise(random) * (stalls(random) ? 10 : 1)});
  }
  return judge(paired_ratios(variant, baseline), 0.005);
}

}  // namespace

TEST_CASE("quantiles interpolate between samples") {
  CHECK(one_to(4).median() == 2.5);
  CHECK(one_to(4).quantile(0.25) == 1.75);
  CHECK(one_to(4).quantile(1) == 4);
  CHECK(one_to(1).quantile(0.75) == 1);
}

TEST_CASE("the median's interval has the ranks of the sign test") {
  const auto check = [](std::size_t count, double low, double high) {
    CHECK(one_to(count).median_interval().low == low);
    CHECK(one_to(count).median_interval().high == high);
  };
  check(7, 0, INFINITY);
  check(8, 1, 8);
  check(20, 4, 17);
  check(100, 37, 64);
  check(10'000, 4871, 5130);
}

TEST_CASE("the interval holds the true median 99 times in 100, for skewed times") {
  std::mt19937 random(1);
  std::exponential_distribution<double> time;
  int misses = 0;
  for (int run = 0; run < 4000; ++run) {
    std::vector<double> times(40);
    for (double& each : times) each = time(random);
    const auto [low, high] = Distribution(times).median_interval();
    misses += std::log(2.0) < low || std::log(2.0) > high;
  }
  CHECK(misses > 0);
  CHECK(misses <= 40);
}

TEST_CASE("equals tie and 3% is found, through drift and stalls") {
  std::mt19937 random(2);
  int ties = 0, slower = 0, faster = 0;
  for (int run = 0; run < 200; ++run) {
    ties += judge_simulated(random, 1).verdict == Verdict::tie;
    slower += judge_simulated(random, 1.03).verdict == Verdict::slower;
    faster += judge_simulated(random, 1 / 1.03).verdict == Verdict::faster;
  }
  CHECK(ties >= 198);
  CHECK(slower >= 198);
  CHECK(faster >= 198);
}

TEST_CASE("a difference below the precision is a tie, and so is one from too few samples") {
  CHECK(judge(Distribution(std::vector(500, 1.002)), 0.005).verdict == Verdict::tie);
  CHECK(judge(Distribution(std::vector(500, 1.002)), 0.001).verdict == Verdict::slower);
  CHECK(judge(Distribution(std::vector(7, 2.0)), 0.005).verdict == Verdict::tie);
}

TEST_CASE("throttled samples are dropped and counted, but a clock that is always low is kept") {
  Samples samples(6, {1.0, 1.9e9});
  samples.insert(samples.end(), 7, {1.5, 1.2e9});
  Measurement result;
  summarize(samples, result);
  CHECK(result.median == 1.0);
  CHECK(result.samples == 6);
  CHECK(result.throttled == 7);
  CHECK(result.clock_hz == 1.9e9);
  CHECK(paired_ratios(samples, Samples(13, {1.0, 1.9e9})).size() == 6);

  summarize(Samples(10, {2.0, 0.5e9}), result);
  CHECK(result.samples == 10);
}

TEST_CASE("sampling stops when it has settled or time is up, and never before the least count") {
  const auto rounds_until_done = [](double seconds_each, bool is_settled) {
    StoppingRule rule(10, 1.0);
    int rounds = 0;
    while (!rule.is_done(rounds, rounds * seconds_each, [&] { return is_settled; })) ++rounds;
    return rounds;
  };
  CHECK(rounds_until_done(1.0 / 64, true) == 10);
  CHECK(rounds_until_done(1.0 / 64, false) == 64);
  CHECK(rounds_until_done(5, false) == 10);
  CHECK(rounds_until_done(1.0 / 1024, true) == 103);
  CHECK(Distribution(std::vector(10, 1.0)).is_settled(0.005));
  CHECK_FALSE(one_to(100).is_settled(0.005));
}
