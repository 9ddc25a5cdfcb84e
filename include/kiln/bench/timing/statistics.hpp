// From samples to figures. Times are skewed and have outliers, so nothing here assumes a shape.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <kiln/bench/report.hpp>

namespace kiln::bench::detail {

struct Interval {
  double low, high;
};

/// Sorted values, none of them negative.
class Distribution {
 public:
  explicit Distribution(std::vector<double> values) : sorted_(std::move(values)) {
    std::sort(sorted_.begin(), sorted_.end());
  }

  int size() const { return static_cast<int>(sorted_.size()); }

  /// Interpolates, as NumPy does. Without values it is 0.
  double quantile(double share) const {
    if (sorted_.empty()) return 0;
    const double place = share * static_cast<double>(sorted_.size() - 1);
    const auto below = static_cast<std::size_t>(place);
    return std::lerp(sorted_[below], sorted_[std::min(below + 1, sorted_.size() - 1)],
                     place - std::floor(place));
  }

  double median() const { return quantile(0.5); }

  /// Holds the true median 99 times in 100, by the sign test. Under 8 values it has no bounds.
  Interval median_interval() const {
    constexpr double risk_on_each_side = 0.005;
    const double count = size();
    std::size_t excluded = 0;
    double log_chance = -count * std::log(2.0);  // That exactly `excluded` values lie below it.
    for (double risk = std::exp(log_chance); risk <= risk_on_each_side;
         risk += std::exp(log_chance)) {
      const auto before = static_cast<double>(excluded++);
      log_chance += std::log((count - before) / (before + 1));
    }
    if (excluded == 0) return {0, std::numeric_limits<double>::infinity()};
    return {sorted_[excluded - 1], sorted_[sorted_.size() - excluded]};
  }

  /// Whether the median is known to within this share of itself.
  bool is_settled(double precision) const {
    const auto [low, high] = median_interval();
    return high - low <= 2 * precision * median();
  }

 private:
  std::vector<double> sorted_;
};

struct Sample {
  double value = 0;     ///< In seconds, unless the mode has another unit.
  double clock_hz = 0;  ///< The GPU's clock rate during the sample, or 0 if unknown.
};

using Samples = std::vector<Sample>;

/// A sample taken below this clock was throttled. The limit follows the run, and not the data
/// sheet, so that a card whose clock is locked low can still be measured.
inline double throttle_limit(const Samples& samples) {
  std::vector<double> clocks(samples.size());
  std::ranges::transform(samples, clocks.begin(), &Sample::clock_hz);
  return 0.9 * Distribution(std::move(clocks)).quantile(0.75);
}

/// One figure of the samples that were not throttled.
inline Distribution unthrottled(const Samples& samples, double Sample::* figure = &Sample::value) {
  const double limit = throttle_limit(samples);
  std::vector<double> values;
  for (const Sample& sample : samples) {
    if (sample.clock_hz >= limit) values.push_back(sample.*figure);
  }
  return Distribution(std::move(values));
}

/// The ratio in each round in which neither sample was throttled. Drift that both share cancels.
inline Distribution paired_ratios(const Samples& variant, const Samples& baseline) {
  constexpr double tick = 1e-15;  // Keeps a time of 0 from making a ratio undefined.
  const double variant_limit = throttle_limit(variant);
  const double baseline_limit = throttle_limit(baseline);
  std::vector<double> ratios;
  for (std::size_t round = 0; round < std::min(variant.size(), baseline.size()); ++round) {
    if (variant[round].clock_hz >= variant_limit && baseline[round].clock_hz >= baseline_limit) {
      ratios.push_back(std::max(variant[round].value, tick) /
                       std::max(baseline[round].value, tick));
    }
  }
  return Distribution(std::move(ratios));
}

/// A difference counts only if all of its interval is further than `precision` from 1. Enough
/// samples would otherwise tell two copies of one kernel apart, by where their code was loaded.
inline Ratio judge(const Distribution& ratios, double precision) {
  const auto [low, high] = ratios.median_interval();
  const Verdict verdict = low > 1 + precision          ? Verdict::slower
                          : high < 1 / (1 + precision) ? Verdict::faster
                                                       : Verdict::tie;
  return {.value = ratios.size() > 0 ? ratios.median() : 1,
          .low = low,
          .high = high,
          .verdict = verdict};
}

inline void summarize(const Samples& samples, Measurement& result) {
  const Distribution times = unthrottled(samples);
  result.median = times.median();
  result.lower_quartile = times.quantile(0.25);
  result.upper_quartile = times.quantile(0.75);
  result.fastest = times.quantile(0);
  result.samples = times.size();
  result.throttled = static_cast<int>(samples.size()) - times.size();
  result.clock_hz = unthrottled(samples, &Sample::clock_hz).median();
}

/// Says when there are enough rounds of samples.
class StoppingRule {
 public:
  StoppingRule(int min_rounds, double max_seconds)
      : min_rounds_(min_rounds), max_seconds_(max_seconds) {}

  /// Each check of the figures is a chance to stop on a fluke, so the checks grow rarer. The first
  /// waits for a tenth of the time, since a card that has been idle is steady but slow.
  template <class IsSettled>
  bool is_done(int rounds, double elapsed_seconds, const IsSettled& is_settled) {
    if (rounds < min_rounds_) return false;
    if (elapsed_seconds >= max_seconds_ || rounds >= most_rounds) return true;
    if (elapsed_seconds < max_seconds_ / 10 || rounds < next_check_) return false;
    next_check_ = rounds + rounds / 2;
    return is_settled();
  }

 private:
  static constexpr int most_rounds = 100'000;

  int min_rounds_;
  double max_seconds_;
  int next_check_ = 0;
};

}  // namespace kiln::bench::detail
