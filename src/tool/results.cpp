// `kiln compare` and `kiln plot`, which read files of benchmarks.
#include <algorithm>
#include <array>
#include <unordered_map>

#include <kiln/bench/output/saving.hpp>
#include <kiln/bench/output/terminal.hpp>
#include <kiln/bench/report.hpp>

#include "commands.hpp"

namespace kiln::tool {
namespace {

using namespace bench;
using namespace bench::detail;

Report load_results(const std::string& path) {
  Report report = Report::load(path);
  if (report.size() == 0) fail<Error>({"\"", path, "\" holds no results"});
  return report;
}

/// Equal for two results of one benchmark, whatever the order of their parameters.
std::string key_of(const Measurement& result) {
  const auto counted = [](const std::string& text) { return concat({text.size(), ":", text}); };
  std::vector<std::string> parameters;
  parameters.reserve(result.parameters.size());
  for (const auto& [name, value] : result.parameters)
    parameters.push_back(counted(name) + counted(value));
  std::ranges::sort(parameters);
  std::string key = concat({name_of(result.mode), counted(result.name)});
  for (const std::string& parameter : parameters) key += parameter;
  return key;
}

/// A difference within the noise of the two runs is none.
bool is_slower(const Measurement& result, const Measurement& other, double threshold) {
  return result.median > other.median * (1 + threshold) &&
         result.lower_quartile > other.upper_quartile;
}

std::string change_text(const Measurement& before, const Measurement& after) {
  if (before.median == 0) return "";
  return (after.median >= before.median ? "+" : "") + percent(after.median / before.median - 1);
}

double threshold_of(const CommandLine& line) {
  std::string text = line.value("threshold", "5");
  if (text.ends_with('%')) text.pop_back();
  const double number = number_in(text).value_or(-1);
  if (number < 0)
    fail<UsageError>(
        {"--threshold is \"", line.value("threshold"), "\", but it takes a percentage"});
  return number / 100;
}

Metric metric_of(const CommandLine& line) {
  constexpr std::array<std::string_view, 5> names{"automatic", "time", "bandwidth", "operations",
                                                  "time-per-operation"};
  const auto* found = std::ranges::find(names, line.value("y", "automatic"));
  if (found == names.end()) {
    fail<UsageError>({"--y is \"", line.value("y"),
                      "\", but it takes time, bandwidth, operations or time-per-operation"});
  }
  return static_cast<Metric>(found - names.begin());
}

}  // namespace

int compare(const CommandLine& line) {
  const double threshold = threshold_of(line);
  const std::string &old_path = line.operands[0], &new_path = line.operands[1];
  const Report old = load_results(old_path), current = load_results(new_path);
  // A benchmark that a file has several times is matched in order, so its first place comes last.
  std::unordered_map<std::string, std::vector<std::size_t>> unmatched;
  for (std::size_t k = old.size(); k-- > 0;) unmatched[key_of(old[k])].push_back(k);
  std::vector<bool> is_matched(old.size());

  Table table({{"benchmark"},
               {"mode"},
               {"old", Table::right},
               {"new", Table::right},
               {"change", Table::right},
               {"noise", Table::right},
               {"verdict"}});
  DistinctTexts warnings;
  int matched = 0, regressions = 0;
  for (const Measurement& after : current) {
    const std::string mode(name_of(after.mode));
    std::vector<std::size_t>& places = unmatched[key_of(after)];
    if (places.empty()) {
      table.add(
          {full_name(after), mode, "", time_text(after.median), "", "", "only in the new file"});
      continue;
    }
    const Measurement& before = old[places.back()];
    is_matched[places.back()] = true;
    places.pop_back();
    const bool has_regressed = is_slower(after, before, threshold);
    const bool is_beyond = std::abs(after.median - before.median) > threshold * before.median;
    table.add({full_name(after), mode, time_text(before.median), time_text(after.median),
               change_text(before, after), percent(std::max(before.noise(), after.noise())),
               has_regressed                         ? "REGRESSION"
               : is_slower(before, after, threshold) ? "faster"
               : is_beyond                           ? "within the noise"
                                                     : "same"});
    if (before.hardware.device != after.hardware.device) {
      warnings.add(concat({"The devices differ: ", before.hardware.device, " then, and ",
                           after.hardware.device, " now."}));
    }
    ++matched;
    regressions += has_regressed ? 1 : 0;
  }
  if (matched == 0)
    fail<Error>({"\"", old_path, "\" and \"", new_path, "\" have no benchmark in common"});
  for (std::size_t k = 0; k < old.size(); ++k) {
    if (is_matched[k]) continue;
    const Measurement& before = old[k];
    table.add({full_name(before), std::string(name_of(before.mode)), time_text(before.median), "",
               "", "", "only in the old file"});
  }

  print(table.text());
  for (const std::string& warning : warnings) print(printable(warning) + "\n");
  print(concat(
      {regressions, " of ", matched, " regressed by more than ", percent(threshold), ".\n"}));
  return regressions > 0 ? 1 : 0;
}

int plot(const CommandLine& line) {
  const std::string& path = line.operands[0];
  const PlotOptions options{
      .title = line.value("title"), .x = line.value("x"), .y = metric_of(line)};
  Report report = load_results(path);
  const std::string filter = line.value("filter");
  std::erase_if(report.results, [&](const Measurement& result) {
    return full_name(result).find(filter) == std::string::npos;
  });
  if (report.size() == 0) fail<Error>({"no result in \"", path, "\" matches \"", filter, "\""});

  const SourceLocation file{path.c_str(), 1};
  const std::string svg = line.has("roofline") ? report.roofline(file) : report.plot(options, file);
  if (line.has("output")) {
    check_writable(line.value("output"), line.has("force") ? "" : "add --force");
    write_whole(line.value("output"), svg);
  } else {
    print(svg);
  }
  return 0;
}

}  // namespace kiln::tool
