// Charts of lines, dots and bars.
#pragma once

#include <string>
#include <vector>

#include <kiln/bench/scale.hpp>
#include <kiln/bench/svg.hpp>

namespace kiln::bench::detail {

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

  Spot at(double x, double y) const {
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

/// `axis` is linear.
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
