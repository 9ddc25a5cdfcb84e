#pragma once

#include <kiln/bench/output/chart.hpp>
#include <kiln/bench/report.hpp>

namespace kiln::bench {
namespace detail {

using Results = std::vector<Measurement>;

/// What the y axis of a plot shows.
struct Quantity {
  std::string title;
  std::string unit;
  double Measurement::* amount;  ///< Null for the time itself.
  bool is_rate;

  bool is_known(const Measurement& result) const {
    const double least = std::min({result.lower_quartile, result.median, result.upper_quartile});
    return amount == nullptr || (result.*amount > 0 && least > 0);
  }

  Spread of(const Measurement& result) const {
    const double count = amount != nullptr ? result.*amount : 1;
    if (is_rate) {
      return {count / result.median, count / result.upper_quartile, count / result.lower_quartile};
    }
    return {result.median / count, result.lower_quartile / count, result.upper_quartile / count};
  }
};

inline Quantity choose_quantity(const Results& results, Metric metric, SourceLocation where) {
  const std::string& unit = results.front().unit;
  for (const Measurement& result : results) {
    if (result.unit == unit) continue;
    fail<Error>(where, {"cannot plot \"", full_name(results.front()), "\" in ", unit, " beside \"",
                        full_name(result), "\" in ", result.unit, ". Plot each unit apart"});
  }
  // Only seconds take prefixes, so other units stand in the title.
  const bool is_time = results.front().is_in_seconds();
  const Quantity time{is_time ? "time" : unit, is_time ? "s" : "", nullptr, false};
  const Quantity bandwidth{is_time ? "bandwidth" : "bytes" + per_unit(unit), is_time ? "B/s" : "",
                           &Measurement::bytes, true};
  const Quantity operations{is_time ? "operations" : "operations" + per_unit(unit),
                            is_time ? "op/s" : "", &Measurement::operations, true};
  const Quantity time_per_operation{time.title + " per operation", time.unit,
                                    &Measurement::operations, false};
  const auto first_without = [&](const Quantity& quantity) {
    return std::ranges::find_if(results,
                                [&](const auto& each) { return !quantity.is_known(each); });
  };
  if (metric == Metric::automatic) {
    return first_without(bandwidth) == results.end()    ? bandwidth
           : first_without(operations) != results.end() ? time
           : is_time                                    ? operations
                                                        : time_per_operation;
  }
  Quantity chosen = std::array{time, bandwidth, operations,
                               time_per_operation}[static_cast<std::size_t>(metric) - 1];
  if (const auto lacking = first_without(chosen); lacking != results.end()) {
    fail<Error>(where, {"cannot plot the ", chosen.title, " of \"", full_name(*lacking),
                        "\", which was measured without ",
                        metric == Metric::bandwidth ? ".bytes" : ".operations"});
  }
  return chosen;
}

/// The place of each result on an axis, or nothing unless all have a number there.
inline std::vector<double> places_on(const Results& results, std::string_view axis) {
  std::vector<double> places;
  for (const Measurement& result : results) {
    const auto place = number_in(value_of(result.parameters, axis));
    if (!place) return {};
    places.push_back(*place);
  }
  return places;
}

/// Empty if no numeric axis varies.
inline std::string longest_axis(const Results& results) {
  std::string longest;
  std::ptrdiff_t most = 1;
  for (const Parameter& parameter : results.front().parameters) {
    std::vector<double> places = places_on(results, parameter.name);
    std::sort(places.begin(), places.end());
    const std::ptrdiff_t count = std::unique(places.begin(), places.end()) - places.begin();
    if (count <= most) continue;
    longest = parameter.name;
    most = count;
  }
  return longest;
}

inline bool spans_a_factor(const std::vector<double>& values, double factor) {
  const auto [least, most] = std::ranges::minmax(values);
  return least > 0 && most >= factor * least;
}

inline bool have_one_name(const Results& results) {
  return std::ranges::count(results, results.front().name, &Measurement::name) ==
         std::ssize(results);
}

inline Heading heading_for(const Results& results, const std::string& title) {
  DistinctTexts facts;
  for (const Measurement& result : results) facts.add(result.hardware.device);
  for (const Measurement& result : results)
    facts.add(std::string(result.is_wall_clock ? "wall clock" : name_of(result.mode)));
  const std::string name = have_one_name(results) ? results.front().name : "Benchmarks";
  Heading heading{title.empty() ? name : title, ""};
  for (const std::string& fact : facts) append_item(heading.subtitle, {fact});
  return heading;
}

/// What tells a result from the others, apart from its place on `axis`.
inline std::string series_of(const Measurement& result, bool shows_name, std::string_view axis) {
  return joined(shows_name ? result.name : "", parameters_text(result.parameters, axis));
}

inline std::string plot_lines(const Results& results, const Heading& heading,
                              const std::string& axis, const Quantity& quantity) {
  const std::vector<double> places = places_on(results, axis);
  const bool shows_names = !have_one_name(results);
  std::vector<double> extremes;
  DistinctTexts labels;
  std::vector<std::vector<std::size_t>> members(results.size());
  for (std::size_t k = 0; k < results.size(); ++k) {
    const Spread value = quantity.of(results[k]);
    extremes.insert(extremes.end(), {value.low, value.high});
    members[labels.add(series_of(results[k], shows_names, axis))].push_back(k);
  }
  const bool is_decimal =
      std::ranges::all_of(places, [](double x) { return std::fmod(x, 10) == 0 || x <= 1; });
  const bool has_wide_times = !quantity.is_rate && spans_a_factor(extremes, 50);
  const ChartAxis y{quantity.title, quantity.unit, {extremes, has_wide_times ? 10.0 : 0.0}};
  const double base = !spans_a_factor(places, 16) ? 0 : is_decimal ? 10 : 2;
  Chart chart(heading, {axis, "", {places, base}}, y);

  for (std::size_t series = 0; series < labels.size(); ++series) {
    std::ranges::sort(members[series], {}, [&](std::size_t k) { return std::pair(places[k], k); });
    std::vector<SvgPoint> middle, band, lows;
    for (const std::size_t k : members[series]) {
      const Spread value = quantity.of(results[k]);
      middle.push_back(chart.at(places[k], value.middle));
      lows.push_back(chart.at(places[k], value.low));
      band.push_back(chart.at(places[k], value.high));
      chart.svg().dot(middle.back(), Svg::colour(series),
                      concat({full_name(results[k]), ": ", y.label(value.middle)}));
    }
    std::ranges::reverse(band);
    band.insert(band.end(), lows.begin(), lows.end());
    chart.svg().area(band, Svg::colour(series), 0.18);
    chart.svg().line(middle, Svg::colour(series), 2, Svg::dashes(series));
    if (!labels[series].empty())
      chart.add_to_legend(labels[series], Svg::colour(series), Svg::dashes(series));
  }
  return chart.finish();
}

inline std::string plot_bars(const Results& results, const Heading& heading,
                             const Quantity& quantity) {
  const bool shows_names = !have_one_name(results);
  std::vector<Bar> bars;
  std::vector<double> ends;
  DistinctTexts variants;
  for (const Measurement& result : results) {
    bars.push_back({series_of(result, shows_names, ""), quantity.of(result),
                    variants.add(value_of(result.parameters, variant_axis))});
    ends.push_back(bars.back().value.high);
  }
  return bar_chart(heading, {quantity.title, quantity.unit, {ends, 0}}, bars);
}

}  // namespace detail

KILN_API std::string Report::plot(const PlotOptions& options, Where where) const {
  using namespace detail;
  if (results.empty()) fail<Error>(where, {"there are no results to plot"});
  const Quantity quantity = choose_quantity(results, options.y, where);
  const Heading heading = heading_for(results, options.title);
  if (!options.x.empty() && places_on(results, options.x).empty()) {
    std::string usable;
    for (const Parameter& parameter : results.front().parameters) {
      if (!places_on(results, parameter.name).empty()) append_item(usable, {parameter.name});
    }
    fail<Error>(where, {"cannot plot along \"", options.x,
                        "\": not every result has a number there. The axes that would do are: ",
                        usable.empty() ? "none" : usable});
  }
  const std::string axis = options.x.empty() ? longest_axis(results) : options.x;
  return axis.empty() ? plot_bars(results, heading, quantity)
                      : plot_lines(results, heading, axis, quantity);
}

KILN_API std::string Report::roofline(Where where) const {
  using namespace detail;
  Results shown;
  std::vector<double> intensities, rates;
  for (const Measurement& result : results) {
    if (result.bytes_per_second() <= 0 || result.operations_per_second() <= 0) continue;
    shown.push_back(result);
    intensities.push_back(result.operations / result.bytes);
    rates.push_back(result.operations_per_second());
  }
  if (shown.empty())
    fail<Error>(
        where,
        {"a roofline needs results that were measured with .bytes and .operations, in seconds"});

  const double bandwidth = shown.front().hardware.peak_bandwidth;
  const double peak = shown.front().hardware.peak_operations;
  const bool has_roof = bandwidth > 0 && peak > 0;
  if (has_roof) intensities.insert(intensities.end(), {peak / bandwidth / 4, peak / bandwidth * 4});
  const Scale across(intensities, 10);
  if (has_roof) rates.insert(rates.end(), {across.low() * bandwidth, 1.2 * peak});
  Chart chart(heading_for(shown, "Roofline"), {"operations per byte", "", across},
              {"operations", "op/s", {rates, 10}});
  if (has_roof) {
    chart.svg().line({chart.at(across.low(), across.low() * bandwidth),
                      chart.at(peak / bandwidth, peak), chart.at(across.high(), peak)},
                     Svg::faint, 2, "7 4");
    chart.add_to_legend(concat({tick_text(bandwidth, "B/s"), ", ", tick_text(peak, "op/s")}),
                        Svg::faint, "7 4");
  }
  DistinctTexts labels;
  for (std::size_t k = 0; k < shown.size(); ++k) {
    // The points of a sweep share a colour.
    const std::size_t series =
        labels.add(joined(shown[k].name, value_of(shown[k].parameters, variant_axis)));
    chart.svg().dot(chart.at(intensities[k], rates[k]), Svg::colour(series),
                    concat({full_name(shown[k]), ": ", operations_text(rates[k])}));
  }
  for (std::size_t series = 0; series < labels.size(); ++series) {
    if (!labels[series].empty()) chart.add_to_legend(labels[series], Svg::colour(series), "none");
  }
  return chart.finish();
}

}  // namespace kiln::bench
