#pragma once

#include <kiln/bench/report.hpp>
#include <kiln/bench/saving.hpp>
#include <kiln/bench/table.hpp>

namespace kiln::bench {
namespace detail {

inline std::string hardware_text(const Hardware& hardware) {
  if (!hardware.is_gpu) return hardware.device + ": wall-clock times, which say nothing of a GPU";
  return concat({hardware.device, " (", hardware.arch, ", ",
                 size_text(static_cast<double>(hardware.l2_bytes)), " of L2, peaks of ",
                 bandwidth_text(hardware.peak_bandwidth), " and ",
                 operations_text(hardware.peak_operations), " in float)"});
}

/// As in "hot x128, 0.16 x L2".
inline std::string method_text(const Measurement& result) {
  const bool is_on_device = result.mode == Mode::cold || result.mode == Mode::hot;
  std::string text(is_on_device && result.is_wall_clock ? "wall clock" : name_of(result.mode));
  if (result.batch > 1) append(text, {" x", result.batch});
  if (is_on_device && result.working_set > 0 && result.hardware.l2_bytes > 0) {
    const double share = result.working_set / static_cast<double>(result.hardware.l2_bytes);
    append(text, {", ", share < 0.005 ? "<0.01" : fixed(share, share < 10 ? 2 : 0), " x L2"});
  }
  return text;
}

inline std::string ratio_text(const Ratio& ratio) {
  const std::string value = fixed(ratio.value, 3) + "x";
  if (!std::isfinite(ratio.high))
    return concat({value, " ", ratio.baseline, ", from too few samples to judge"});
  return concat({value, " [", fixed(ratio.low, 3), ", ", fixed(ratio.high, 3), "] ",
                 name_of(ratio.verdict), ratio.verdict == Verdict::tie ? " with " : " than ",
                 ratio.baseline});
}

inline std::string rate_text(double rate, double share, std::string (*text_of)(double)) {
  if (rate <= 0) return "";
  if (share <= 0) return text_of(rate);
  const std::string of_peak = fixed(100 * share, 0) + "%";
  return text_of(rate) + std::string(of_peak.size() < 4 ? 5 - of_peak.size() : 1, ' ') + of_peak;
}

/// Quoted where CSV needs it. A spreadsheet would run text that starts like a formula.
inline std::string csv_field(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0 && !number_in(text)) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string field = "\"";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

inline std::string csv_line(const std::vector<std::string>& fields) {
  std::string line;
  for (const std::string& field : fields) append(line, {csv_field(field), ","});
  line.back() = '\n';
  return line;
}

/// The columns that follow the name and the parameters.
inline Parameters csv_figures(const Measurement& result) {
  const auto known = [](double value) {
    return value > 0 && std::isfinite(value) ? digits(value) : "";
  };
  const Ratio ratio = result.ratio.value_or(Ratio{.value = 0, .low = 0, .high = 0});
  return {{"mode", std::string(name_of(result.mode))},
          {"clock", result.is_wall_clock          ? "wall"
                    : result.mode == Mode::manual ? ""
                                                  : "events"},
          {"median_seconds", digits(result.median)},
          {"lower_quartile_seconds", digits(result.lower_quartile)},
          {"upper_quartile_seconds", digits(result.upper_quartile)},
          {"fastest_seconds", digits(result.fastest)},
          {"noise", digits(result.noise())},
          {"samples", digits(result.samples)},
          {"throttled", digits(result.throttled)},
          {"batch", digits(result.batch)},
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
          {"device", result.hardware.device}};
}

}  // namespace detail

KILN_API std::string Report::table() const {
  using namespace detail;
  if (results.empty()) return "No results.\n";
  Table table({{"benchmark"},
               {"case"},
               {"median", Table::right},
               {"noise", Table::right},
               {"bandwidth", Table::right},
               {"operations", Table::right},
               {"samples", Table::right},
               {"first call", Table::right},
               {"method"},
               {"time against the baseline"},
               {"notes"}});
  std::vector<std::string> devices, notes;
  const std::string* name_above = nullptr;
  for (const Measurement& result : results) {
    add_once(devices, hardware_text(result.hardware));
    std::string marks;
    for (const std::string& note : result.notes)
      append(marks, {"[", add_once(notes, note) + 1, "]"});
    table.add(
        {name_above != nullptr && *name_above == result.name ? "" : result.name,
         parameters_text(result.parameters), time_text(result.median), percent(result.noise()),
         rate_text(result.bytes_per_second(), result.share_of_peak_bandwidth(), bandwidth_text),
         rate_text(result.operations_per_second(), result.share_of_peak_operations(),
                   operations_text),
         concat(
             {result.samples, result.throttled > 0 ? concat({" (-", result.throttled, ")"}) : ""}),
         result.first_call > 0 ? time_text(result.first_call) : "", method_text(result),
         result.ratio ? ratio_text(*result.ratio) : "", marks});
    name_above = &result.name;
  }
  std::string text;
  for (const std::string& device : devices) append(text, {printable(device), "\n"});
  text += table.text();
  for (std::size_t k = 0; k < notes.size(); ++k)
    append(text, {"[", k + 1, "] ", printable(notes[k]), "\n"});
  return text;
}

KILN_API std::string Report::csv() const {
  using namespace detail;
  std::vector<std::string> axes;
  for (const Measurement& result : results) {
    for (const Parameter& parameter : result.parameters) add_once(axes, parameter.name);
  }
  const Parameters figures = csv_figures({});
  std::vector<std::string> fields{"name"};
  for (const std::string& axis : axes) {
    const bool is_taken = axis == "name" || find_parameter(figures, axis) != nullptr;
    fields.push_back(is_taken ? axis + "_axis" : axis);
  }
  for (const Parameter& figure : figures) fields.push_back(figure.name);

  std::string text = csv_line(fields);
  for (const Measurement& result : results) {
    fields = {result.name};
    for (const std::string& axis : axes) {
      const Parameter* parameter = find_parameter(result.parameters, axis);
      fields.push_back(parameter != nullptr ? parameter->value : "");
    }
    for (const Parameter& figure : csv_figures(result)) fields.push_back(figure.value);
    text += csv_line(fields);
  }
  return text;
}

KILN_API void Report::save(const std::string& path, const SaveOptions& options, Where where) const {
  using namespace detail;
  if (!path.ends_with(".json") && !path.ends_with(".csv") && !path.ends_with(".svg"))
    fail<Error>(where,
                {"cannot tell the format of \"", path, "\". End it with .json, .csv or .svg"});
  const std::string text = path.ends_with(".json")  ? json()
                           : path.ends_with(".csv") ? csv()
                                                    : plot({}, where);
  try {
    check_writable(path, options.overwrite ? "" : "pass {.overwrite = true}");
    write_whole(path, text);
  } catch (const Error& error) {
    fail<Error>(where, {error.what()});
  }
}

}  // namespace kiln::bench
