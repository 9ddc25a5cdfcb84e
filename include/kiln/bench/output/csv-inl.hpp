#pragma once

#include <kiln/bench/output/text.hpp>
#include <kiln/bench/report.hpp>

namespace kiln::bench {
namespace detail {

/// The bytes of the first of `prefixes` that `text` starts with, or 0.
inline std::size_t prefix_length(std::string_view text,
                                 std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (text.starts_with(prefix)) return prefix.size();
  }
  return 0;
}

/// Puts a ' before each line that a spreadsheet could run as a formula. Some trim spaces first,
/// some take the full-width signs too, and some start a new row at a quoted line break.
inline std::string without_formulas(std::string_view text) {
  if (number_in(text)) return std::string(text);
  std::string safe;
  while (!text.empty()) {
    std::size_t start = 0;
    while (const std::size_t blank = prefix_length(
               text.substr(start), {" ", "\t", "\v", "\f", "\u00a0", "\u3000", "\ufeff"}))
      start += blank;
    if (prefix_length(text, {"\t", "\r"}) != 0 ||
        prefix_length(text.substr(start),
                      {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"}) != 0)
      safe += '\'';
    const std::size_t line_end = std::min(text.find_first_of("\r\n", start), text.size());
    const std::size_t next = std::min(text.find_first_not_of("\r\n", line_end), text.size());
    safe += text.substr(0, next);
    text.remove_prefix(next);
  }
  return safe;
}

/// Quoted where CSV needs it.
inline std::string csv_field(std::string_view given) {
  std::string text = without_formulas(given);
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return concat({"\"", replace_all(text, "\"", "\"\""), "\""});
}

inline std::string csv_line(const std::vector<std::string>& fields) {
  std::string line;
  for (const std::string& field : fields) append(line, {csv_field(field), ","});
  line.back() = '\n';
  return line;
}

/// The choices of columns that hold for all rows of a file.
struct CsvColumns {
  std::string suffix;  ///< Of the names of times, if all are in seconds.
  bool has_counters;
};

/// The columns that follow the name and the parameters.
inline Parameters csv_figures(const Measurement& result, const CsvColumns& columns) {
  const auto known = [](double value) {
    return value > 0 && std::isfinite(value) ? shortest_text(value) : "";
  };
  const Ratio ratio = result.ratio.value_or(Ratio{.value = 0, .low = 0, .high = 0});
  Parameters figures{{"mode", std::string(name_of(result.mode))},
                     {"clock", result.is_wall_clock                                    ? "wall"
                               : result.mode == Mode::cold || result.mode == Mode::hot ? "events"
                                                                                       : ""},
                     {"median" + columns.suffix, shortest_text(result.median)},
                     {"lower_quartile" + columns.suffix, shortest_text(result.lower_quartile)},
                     {"upper_quartile" + columns.suffix, shortest_text(result.upper_quartile)},
                     {"fastest" + columns.suffix, shortest_text(result.fastest)},
                     {"noise", shortest_text(result.noise())},
                     {"samples", decimal(result.samples)},
                     {"throttled", decimal(result.throttled)},
                     {"batch", decimal(result.batch)},
                     {"first_call_seconds", known(result.first_call)},
                     {"bytes_per_second", known(result.bytes_per_second())},
                     {"share_of_peak_bandwidth", known(result.share_of_peak_bandwidth())},
                     {"operations_per_second", known(result.operations_per_second())},
                     {"share_of_peak_operations", known(result.share_of_peak_operations())},
                     {"baseline", ratio.baseline},
                     {"ratio", known(ratio.value)},
                     {"ratio_low", known(ratio.low)},
                     {"ratio_high", known(ratio.high)},
                     {"verdict", std::string(result.ratio ? name_of(ratio.verdict) : "")},
                     {"device", result.hardware.device},
                     {"unit", result.unit},
                     {"modes", result.modes},
                     {"driver", result.hardware.driver_release},
                     {"nvrtc", result.hardware.nvrtc}};
  if (!columns.has_counters) return figures;
  for (const auto& [name, member] : counter_fields)
    figures.push_back({concat({"counted_", name}),
                       result.counters ? shortest_text(*result.counters.*member) : ""});
  figures.push_back({"limiter", result.limiter});
  return figures;
}

}  // namespace detail

KILN_API std::string Report::csv() const {
  using namespace detail;
  DistinctTexts axes;
  for (const Measurement& result : results) {
    for (const Parameter& parameter : result.parameters) axes.add(parameter.name);
  }
  const CsvColumns columns{
      std::ranges::all_of(results, &Measurement::is_in_seconds) ? "_seconds" : "",
      std::ranges::any_of(results,
                          [](const Measurement& each) { return each.counters.has_value(); })};
  const Parameters figures = csv_figures({}, columns);
  std::vector<std::string> fields{"name"};
  for (const std::string& axis : axes) {
    const bool is_taken = axis == "name" || find_parameter(figures, axis) != nullptr;
    fields.push_back(is_taken ? axis + "_axis" : axis);
  }
  for (const Parameter& figure : figures) fields.push_back(figure.name);

  std::string text = csv_line(fields);
  for (const Measurement& result : results) {
    fields = {result.name};
    for (const std::string& axis : axes) fields.push_back(value_of(result.parameters, axis));
    for (const Parameter& figure : csv_figures(result, columns)) fields.push_back(figure.value);
    text += csv_line(fields);
  }
  return text;
}

}  // namespace kiln::bench
