// Charts of lines, dots and bars, as SVG.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include <kiln/bench/output/json_file.hpp>
#include <kiln/bench/output/text.hpp>

namespace kiln::bench::detail {

/// Maps values onto a linear or logarithmic axis, whose ends are round numbers.
class Scale {
 public:
  /// With a `base` of 0 it is linear, and includes 0. Otherwise the values must be positive.
  Scale(const std::vector<double>& values, double base) : base_(base) {
    const auto [least, most] = std::ranges::minmax(values);
    low_ = base > 0 ? to_axis(least) : std::min(least, 0.0);
    high_ = base > 0 ? to_axis(most) : std::max(most, 0.0);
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
  double share(double value) const { return (to_axis(value) - low_) / (high_ - low_); }
  double low() const { return from_axis(low_); }
  double high() const { return from_axis(high_); }
  bool is_binary() const { return base_ == 2; }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int k = 0; k <= most_steps && low_ + k * step_ <= high_ + step_ / 1000; ++k)
      values.push_back(from_axis(low_ + k * step_));
    return values;
  }

 private:
  static constexpr int most_steps = 10;

  double to_axis(double value) const {
    return base_ > 0 ? std::log(std::max(value, 1e-300)) / std::log(base_) : value;
  }
  double from_axis(double place) const { return base_ > 0 ? std::pow(base_, place) : place; }

  double base_;
  double low_, high_;
  double step_ = 1;
};

/// As in "250 us", "1.5 TB/s" or, without a unit, "64Ki".
inline std::string tick_text(double value, std::string_view unit, bool is_binary = false) {
  constexpr std::array prefixes{"p", "n", "u", "m", "", "k", "M", "G", "T", "P"};
  constexpr std::array binary_prefixes{"", "Ki", "Mi", "Gi", "Ti", "Pi"};
  if (value == 0 || !std::isfinite(value)) return shortest_text(std::abs(value));
  const double step = is_binary ? 1024 : 1000;
  const double power = std::clamp(std::floor(std::log(std::abs(value)) / std::log(step) + 1e-9),
                                  unit == "s" ? -4.0 : 0.0, unit == "s" ? 0.0 : 5.0);
  return concat({format_number(value / std::pow(step, power), std::chars_format::general, 4),
                 unit.empty() ? "" : " ",
                 is_binary ? binary_prefixes[static_cast<std::size_t>(power)]
                           : prefixes[static_cast<std::size_t>(power + 4)],
                 unit});
}

struct SvgPoint {
  double x, y;
};

/// The canvas that a chart is drawn on.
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

  void text(SvgPoint at, const std::string& content, std::string_view anchor = "start",
            std::string_view fill = ink, std::string_view attributes = "") {
    append(body_, {"<text x='", fixed(at.x, 1), "' y='", fixed(at.y, 1), "' text-anchor='", anchor,
                   "' fill='", fill, "' ", attributes, ">", escaped(content), "</text>\n"});
  }

  void line(const std::vector<SvgPoint>& points, std::string_view stroke, int width = 1,
            std::string_view pattern = "none") {
    append(body_, {"<polyline points='", points_text(points), "' fill='none' stroke='", stroke,
                   "' stroke-width='", width, "' stroke-dasharray='", pattern, "'/>\n"});
  }

  void area(const std::vector<SvgPoint>& points, std::string_view fill, double opacity) {
    append(body_, {"<polygon points='", points_text(points), "' fill='", fill, "' fill-opacity='",
                   fixed(opacity, 2), "'/>\n"});
  }

  /// A viewer shows `tip` under the pointer.
  void dot(SvgPoint at, std::string_view fill, const std::string& tip) {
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
    std::string valid = Json::parse(text_of(Json(text))).get<std::string>();
    // Beside controls, it forbids U+FFFE and U+FFFF. They become U+FFFD.
    for (const char* banned : {"\xef\xbf\xbe", "\xef\xbf\xbf"})
      valid = replace_all(valid, banned, "\xef\xbf\xbd");
    return replace_all(replace_all(replace_all(printable(valid), "&", "&amp;"), "<", "&lt;"), ">",
                       "&gt;");
  }

  static std::string points_text(const std::vector<SvgPoint>& points) {
    std::string list;
    for (const SvgPoint& point : points)
      append(list, {fixed(point.x, 1), ",", fixed(point.y, 1), " "});
    return list;
  }

  std::string body_;
};

struct ChartAxis {
  std::string title;
  std::string_view unit;
  Scale scale;

  std::string label(double value) const { return tick_text(value, unit, scale.is_binary()); }
};

/// A value, and the quartiles around it.
struct Spread {
  double middle, low, high;
};

struct Heading {
  std::string title, subtitle;

  /// Returns the width that it needs.
  double draw(Svg& svg) const {
    svg.text({16, 26}, title, "start", Svg::ink, "font-size='16' font-weight='bold'");
    svg.text({16, 45}, subtitle, "start", Svg::faint);
    return 32 + std::max(1.5 * Svg::width_of_text(title), Svg::width_of_text(subtitle));
  }
};

/// Two axes, with a legend on the right.
class Chart {
 public:
  Chart(const Heading& heading, ChartAxis x, ChartAxis y)
      : x_(std::move(x)), y_(std::move(y)), width_(std::max(heading.draw(svg_), right + 40)) {
    for (const double tick : x_.scale.ticks()) {
      const double across = at(tick, y_.scale.low()).x;
      svg_.line({{across, top}, {across, bottom}}, Svg::grid);
      svg_.text({across, bottom + 18}, x_.label(tick), "middle");
    }
    for (const double tick : y_.scale.ticks()) {
      const double down = at(x_.scale.low(), tick).y;
      svg_.line({{left, down}, {right, down}}, Svg::grid);
      svg_.text({left - 8, down + 4}, y_.label(tick), "end");
    }
    svg_.line({{left, top}, {left, bottom}, {right, bottom}}, Svg::faint);
    svg_.text({(left + right) / 2, bottom + 40}, x_.title, "middle");
    svg_.text({-(top + bottom) / 2, 24}, y_.title, "middle", Svg::ink, "transform='rotate(-90)'");
  }

  Svg& svg() { return svg_; }

  SvgPoint at(double x, double y) const {
    return {std::lerp(left, right, x_.scale.share(x)), std::lerp(bottom, top, y_.scale.share(y))};
  }

  void add_to_legend(const std::string& label, std::string_view colour, std::string_view dashes) {
    svg_.line({{right + 20, legend_end_}, {right + 44, legend_end_}}, colour, 2, dashes);
    svg_.text({right + 50, legend_end_ + 4}, label);
    width_ = std::max(width_, right + 66 + Svg::width_of_text(label));
    legend_end_ += 19;
  }

  std::string finish() const { return svg_.finish(width_, std::max(bottom + 56, legend_end_)); }

 private:
  static constexpr double left = 110, right = 690, top = 66, bottom = 406;

  Svg svg_;
  ChartAxis x_, y_;
  double width_;
  double legend_end_ = top + 6;
};

struct Bar {
  std::string label;
  Spread value;
  std::size_t series;
};

/// Horizontal bars, with their quartiles. The scale of `axis` must be linear.
inline std::string bar_chart(const Heading& heading, const ChartAxis& axis,
                             const std::vector<Bar>& bars) {
  constexpr double top = 66, pitch = 24, length = 480;
  Svg svg;
  const double heading_width = heading.draw(svg);
  double left = 40;
  for (const Bar& bar : bars) left = std::max(left, 24 + Svg::width_of_text(bar.label));
  const double bottom = top + pitch * static_cast<double>(bars.size());
  const auto across = [&](double value) { return left + length * axis.scale.share(value); };

  for (const double tick : axis.scale.ticks()) {
    svg.line({{across(tick), top}, {across(tick), bottom}}, Svg::grid);
    svg.text({across(tick), bottom + 18}, axis.label(tick), "middle");
  }
  svg.text({left + length / 2, bottom + 40}, axis.title, "middle");
  double down = top + pitch / 2;
  for (const auto& [label, value, series] : bars) {
    const double end = across(value.middle);
    svg.text({left - 8, down + 4}, label, "end");
    svg.area({{left, down - 8}, {end, down - 8}, {end, down + 8}, {left, down + 8}},
             Svg::colour(series), 0.8);
    svg.line({{across(value.low), down}, {across(value.high), down}}, Svg::ink, 2);
    svg.text({across(value.high) + 6, down + 4}, axis.label(value.middle), "start", Svg::faint);
    down += pitch;
  }
  return svg.finish(std::max(heading_width, left + length + 100), bottom + 56);
}

}  // namespace kiln::bench::detail
