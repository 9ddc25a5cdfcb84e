// The scales of a chart, with round ticks.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include <kiln/bench/figures.hpp>

namespace kiln::bench::detail {

/// Places values between two ends, which are round numbers.
class Scale {
 public:
  /// With a `base` of 0 it is linear, and includes 0. Otherwise the values must be positive.
  Scale(const std::vector<double>& values, double base) : base_(base) {
    const auto [least, most] = std::ranges::minmax(values);
    low_ = base > 0 ? warp(least) : std::min(least, 0.0);
    high_ = base > 0 ? warp(most) : std::max(most, 0.0);
    if (base == 0 && high_ > low_) {
      const double rough = high_ / 6 - low_ / 6;
      const double power = std::pow(10, std::floor(std::log10(rough)));
      step_ = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    }
    constexpr double rounding = 1e-9;
    const double unit = step_;
    low_ = std::floor(low_ / unit + rounding) * unit;
    high_ = std::max(std::ceil(high_ / unit - rounding) * unit, low_ + unit);
    if (base > 0) step_ = std::ceil((high_ - low_) / most_steps);
  }

  /// From 0 at the low end to 1 at the high end.
  double share(double value) const { return (warp(value) - low_) / (high_ - low_); }
  double low() const { return unwarp(low_); }
  double high() const { return unwarp(high_); }
  bool is_binary() const { return base_ == 2; }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int k = 0; k <= most_steps && low_ + k * step_ <= high_ + step_ / 1000; ++k)
      values.push_back(unwarp(low_ + k * step_));
    return values;
  }

 private:
  static constexpr int most_steps = 10;

  double warp(double value) const {
    return base_ > 0 ? std::log(std::max(value, 1e-300)) / std::log(base_) : value;
  }
  double unwarp(double place) const { return base_ > 0 ? std::pow(base_, place) : place; }

  double base_;
  double low_, high_;
  double step_ = 1;
};

/// As in "250 us", "1.5 TB/s" or, without a unit, "64Ki".
inline std::string tick_text(double value, std::string_view unit, bool is_binary = false) {
  constexpr std::array prefixes{"p", "n", "u", "m", "", "k", "M", "G", "T", "P"};
  constexpr std::array binary_prefixes{"", "Ki", "Mi", "Gi", "Ti", "Pi"};
  if (value == 0 || !std::isfinite(value)) return digits(std::abs(value));
  const double step = is_binary ? 1024 : 1000;
  const double power = std::clamp(std::floor(std::log(std::abs(value)) / std::log(step) + 1e-9),
                                  unit == "s" ? -4.0 : 0.0, unit == "s" ? 0.0 : 5.0);
  return concat({digits(value / std::pow(step, power), std::chars_format::general, 4),
                 unit.empty() ? "" : " ",
                 is_binary ? binary_prefixes[static_cast<std::size_t>(power)]
                           : prefixes[static_cast<std::size_t>(power + 4)],
                 unit});
}

}  // namespace kiln::bench::detail
