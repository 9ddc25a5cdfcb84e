// The parts of a chart: a canvas, and scales with round ticks.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include <kiln/bench/json_file.hpp>
#include <kiln/bench/wording.hpp>

namespace kiln::bench::detail {

struct Spot {
  double x, y;
};

class Svg {
 public:
  static constexpr const char* ink = "#222222";
  static constexpr const char* faint = "#666666";
  static constexpr const char* grid = "#e3e3e3";

  /// Okabe and Ito's colours, which most colour-blind readers can tell apart.
  static const char* colour(std::size_t series) { return palette[series % palette.size()]; }
  /// Tells apart the series that share a colour.
  static const char* dashes(std::size_t series) {
    return std::array{"none", "7 4", "2 3"}[series / palette.size() % 3];
  }
  static double width_of_text(std::string_view text) {
    return 7.2 * static_cast<double>(width_of(text));
  }

  void text(Spot at, const std::string& content, std::string_view anchor = "start",
            std::string_view fill = ink, std::string_view attributes = "") {
    append(body_, {"<text x='", fixed(at.x, 1), "' y='", fixed(at.y, 1), "' text-anchor='", anchor,
                   "' fill='", fill, "' ", attributes, ">", escaped(content), "</text>\n"});
  }

  void line(const std::vector<Spot>& spots, std::string_view stroke, int width = 1,
            std::string_view pattern = "none") {
    append(body_, {"<polyline points='", points(spots), "' fill='none' stroke='", stroke,
                   "' stroke-width='", width, "' stroke-dasharray='", pattern, "'/>\n"});
  }

  void area(const std::vector<Spot>& spots, std::string_view fill, double opacity) {
    append(body_, {"<polygon points='", points(spots), "' fill='", fill, "' fill-opacity='",
                   fixed(opacity, 2), "'/>\n"});
  }

  /// A viewer shows `tip` under the pointer.
  void dot(Spot at, std::string_view fill, const std::string& tip) {
    append(body_, {"<circle cx='", fixed(at.x, 1), "' cy='", fixed(at.y, 1), "' r='3.5' fill='",
                   fill, "'><title>", escaped(tip), "</title></circle>\n"});
  }

  std::string finish(double width, double height) const {
    const std::string across = fixed(width, 0), down = fixed(height, 0);
    return concat({"<svg xmlns='http://www.w3.org/2000/svg' width='", across, "' height='", down,
                   "' viewBox='0 0 ", across, " ", down,
                   "' font-family='sans-serif' font-size='12'>\n",
                   "<rect width='100%' height='100%' fill='white'/>\n", body_, "</svg>\n"});
  }

 private:
  static constexpr std::array palette{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#000000"};

  static std::string escaped(const std::string& text) {
    // XML allows only UTF-8. The JSON writer replaces every byte that is not.
    const std::string valid = Json::parse(text_of(Json(text))).get<std::string>();
    std::string safe;
    for (const char letter : printable(valid)) {
      safe += letter == '<'   ? "&lt;"
              : letter == '>' ? "&gt;"
              : letter == '&' ? "&amp;"
                              : std::string(1, letter);
    }
    return safe;
  }

  static std::string points(const std::vector<Spot>& spots) {
    std::string list;
    for (const Spot& spot : spots) append(list, {fixed(spot.x, 1), ",", fixed(spot.y, 1), " "});
    return list;
  }

  std::string body_;
};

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
