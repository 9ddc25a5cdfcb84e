#pragma once

#include <kiln/bench/output/saving.hpp>
#include <kiln/bench/output/terminal.hpp>
#include <kiln/bench/report.hpp>

namespace kiln::bench {
namespace detail {

inline std::string hardware_text(const Hardware& hardware) {
  if (!hardware.is_gpu) return hardware.device + ": wall-clock times, which say nothing of a GPU";
  return concat({hardware.device, " (", hardware.arch, ", ",
                 size_text(static_cast<double>(hardware.l2_bytes)), " of L2, peaks of ",
                 bandwidth_text(hardware.peak_bandwidth), " and ",
                 operations_text(hardware.peak_operations), " in float",
                 hardware.driver_release.empty() ? "" : ", driver ", hardware.driver_release,
                 hardware.nvrtc.empty() ? "" : ", NVRTC ", hardware.nvrtc, ")"});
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
  if (result.overhead > 0) append(text, {", ", shortest_text(result.overhead), " if empty"});
  if (result.modes != default_modes && !result.modes.empty()) append(text, {", ", result.modes});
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

/// Work that passes the peak for `float` runs on tensor cores, and so has no share of it.
inline double share_of_float_peak(const Measurement& result) {
  return result.share_of_peak_operations() <= 1 ? result.share_of_peak_operations() : 0;
}

inline std::string rate_text(double rate, double share, std::string (*text_of)(double)) {
  if (rate <= 0) return "";
  if (share <= 0) return text_of(rate);
  const std::string of_peak = whole_percent(share);
  return text_of(rate) + std::string(of_peak.size() < 4 ? 5 - of_peak.size() : 1, ' ') + of_peak;
}

/// The cells for bandwidth, for operations, and for each operation.
inline std::array<std::string, 3> rate_cells(const Measurement& result) {
  if (result.is_in_seconds()) {
    return {
        rate_text(result.bytes_per_second(), result.share_of_peak_bandwidth(), bandwidth_text),
        rate_text(result.operations_per_second(), share_of_float_peak(result), operations_text)};
  }
  const auto quotient = [](double amount, double whole, Pieces unit) {
    return amount > 0 && whole > 0 ? amount_text(amount / whole, concat(unit)) : "";
  };
  return {quotient(result.bytes, result.median, {"B", per_unit(result.unit)}),
          quotient(result.operations, result.median, {"op", per_unit(result.unit)}),
          quotient(result.median, result.operations, {result.unit})};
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
               {"each", Table::right},
               {"samples", Table::right},
               {"first call", Table::right},
               {"method"},
               {"time against the baseline"},
               {"notes"},
               {"limiter"}});
  DistinctTexts devices, notes;
  const std::string* name_above = nullptr;
  for (const Measurement& result : results) {
    devices.add(hardware_text(result.hardware));
    std::string marks;
    for (const std::string& note : result.notes) append(marks, {"[", notes.add(note) + 1, "]"});
    const auto [bandwidth, operations, each] = rate_cells(result);
    table.add({name_above != nullptr && *name_above == result.name ? "" : result.name,
               parameters_text(result.parameters), amount_text(result.median, result.unit),
               percent(result.noise()), bandwidth, operations, each,
               concat({result.samples,
                       result.throttled > 0 ? concat({" (-", result.throttled, ")"}) : ""}),
               result.first_call > 0 ? time_text(result.first_call) : "", method_text(result),
               result.ratio ? ratio_text(*result.ratio) : "", marks, result.limiter});
    name_above = &result.name;
  }
  std::string text;
  for (const std::string& device : devices) append(text, {printable(device), "\n"});
  text += table.text();
  for (std::size_t k = 0; k < notes.size(); ++k)
    append(text, {"[", k + 1, "] ", printable(notes[k]), "\n"});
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
