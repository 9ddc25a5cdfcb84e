// `kiln compare`, which looks for regressions between runs of benchmarks.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <span>

#include <kiln/bench/output/terminal.hpp>
#include <kiln/bench/timing/statistics.hpp>
#include <kiln/core/os/files.hpp>

#include "commands.hpp"

namespace kiln::tool {
namespace {

using namespace bench;
using namespace bench::detail;

using Runs = std::vector<Measurement>;

/// One benchmark, with its result in each run of each side.
struct Row {
  Runs old, current;
};

/// Equal for two results of one benchmark, whatever the order of their parameters.
std::string key_of(const Measurement& result) {
  const auto counted = [](const std::string& text) { return concat({text.size(), ":", text}); };
  std::vector<std::string> parameters;
  parameters.reserve(result.parameters.size());
  for (const auto& [name, value] : result.parameters)
    parameters.push_back(counted(name) + counted(value));
  std::ranges::sort(parameters);
  std::string key = concat({name_of(result.mode), counted(result.unit), counted(result.name)});
  for (const std::string& parameter : parameters) key += parameter;
  return key;
}

/// A folder stands for the JSON files in it.
std::vector<std::string> files_of(std::span<const std::string> paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (!std::filesystem::is_directory(path)) {
      files.push_back(path);
      continue;
    }
    const std::size_t earlier = files.size();
    for (const auto& entry : std::filesystem::directory_iterator(path)) {
      if (entry.path().extension() == ".json") files.push_back(entry.path());
    }
    if (files.size() == earlier) fail<Error>({"the folder \"", path, "\" holds no .json file"});
  }
  // A file that counted twice would make the noise look smaller.
  std::ranges::sort(files);
  std::set<std::string> seen;
  std::erase_if(files,
                [&](const std::string& file) { return !seen.insert(real_path(file)).second; });
  return files;
}

/// In the order of the new runs, and then of the old.
std::vector<Row> load_rows(const std::vector<std::string>& operands) {
  const std::span<const std::string> all = operands;
  const auto split = static_cast<std::size_t>(std::ranges::find(all, "vs") - all.begin());
  const bool has_lists = split > 0 && split + 1 < all.size();
  if (!has_lists && (all.size() != 2 || split < 2))
    fail<UsageError>(
        {"compare takes two files or folders, the old one first, or OLD... vs NEW..."});

  std::vector<Row> rows;
  std::map<std::pair<std::string, int>, std::size_t> places;
  const auto load = [&](std::span<const std::string> paths, Runs Row::* side) {
    for (const std::string& file : files_of(paths)) {
      std::map<std::string, int> repeats;  // Results that share a key are matched in order.
      for (const Measurement& result : load_results(file)) {
        const std::string key = key_of(result);
        const auto [place, is_new] = places.try_emplace({key, repeats[key]++}, rows.size());
        if (is_new) rows.emplace_back();
        (rows[place->second].*side).push_back(result);
      }
    }
  };
  load(all.subspan(has_lists ? split + 1 : 1), &Row::current);
  load(all.first(has_lists ? split : 1), &Row::old);
  return rows;
}

double median_of(const Runs& runs, double Measurement::* figure = &Measurement::median) {
  std::vector<double> values(runs.size());
  std::ranges::transform(runs, values.begin(), figure);
  return Distribution(std::move(values)).median();
}

/// How far apart two processes of one program may put a median, though each is steady in itself.
/// Their code and their arrays lie at other addresses, and the host's cores differ.
double noise_between_processes(const Measurement& result, double median) {
  if (result.is_wall_clock) return 0.5 * median + 1e-6;
  if (result.mode == Mode::cycles && !result.hardware.is_gpu) return 0.5 * median + 100;
  if (result.mode == Mode::cycles) return std::max(0.03 * median, 10.0);
  const double share = result.mode == Mode::manual ? 0.05 : 0.025;
  return std::max(share * median, result.is_in_seconds() ? 1.5e-6 : 0);
}

/// The least change that the runs can tell from noise.
double least_change(const Row& row) {
  const auto count = [](const Runs& runs) { return static_cast<double>(runs.size()); };
  const double scale = std::sqrt(1 / count(row.old) + 1 / count(row.current));
  std::vector<double> distances;
  double spread = 0;
  for (const Runs* runs : {&row.old, &row.current}) {
    const double middle = median_of(*runs);
    for (const Measurement& run : *runs) distances.push_back(std::abs(run.median - middle));
    spread += (median_of(*runs, &Measurement::upper_quartile) -
               median_of(*runs, &Measurement::lower_quartile)) /
              2;
  }
  // A report has many rows, so each gets a wide margin. One disturbed run does not widen it.
  constexpr double standard_errors = 5, deviations_in_median_distance = 1.4826;
  const double deviation =
      deviations_in_median_distance * Distribution(std::move(distances)).median();
  const double expected =
      std::max(noise_between_processes(row.old.front(), median_of(row.old)), spread);
  return scale * std::max(expected / std::sqrt(2.0), standard_errors * deviation);
}

/// Adds a line for each way in which the runs were not alike.
void note_differences(const Row& row, DistinctTexts& notes) {
  const auto check = [&](const char* subject, const auto& read) {
    const auto list = [&](const Runs& runs) {
      std::set<std::string> values;
      for (const Measurement& run : runs) values.insert(read(run));
      values.erase("");  // Not recorded.
      std::string text;
      for (const std::string& value : values) append(text, {text.empty() ? "" : " or ", value});
      return text;
    };
    const std::string before = list(row.old), after = list(row.current);
    if (before.empty() || after.empty() || before == after) return;
    notes.add(concat({"The ", subject, " differ: ", before, " then, and ", after, " now."}));
  };
  check("devices", [](const Measurement& run) { return run.hardware.device; });
  check("drivers", [](const Measurement& run) { return run.hardware.driver_release; });
  check("drivers' versions of CUDA", [](const Measurement& run) { return run.hardware.driver; });
  check("versions of NVRTC", [](const Measurement& run) { return run.hardware.nvrtc; });
  check("kernels' modes", [](const Measurement& run) { return run.modes; });
}

double threshold_of(const CommandLine& line) {
  std::string text = line.value("threshold", "2");
  if (text.ends_with('%')) text.pop_back();
  const double number = number_in(text).value_or(-1);
  if (number < 0)
    fail<UsageError>(
        {"--threshold is \"", line.value("threshold"), "\", but it takes a percentage"});
  return number / 100;
}

}  // namespace

int compare(const CommandLine& line) {
  const double threshold = threshold_of(line);
  Table table({{"benchmark"},
               {"mode"},
               {"old", Table::right},
               {"new", Table::right},
               {"change", Table::right},
               {"noise", Table::right},
               {"verdict"}});
  DistinctTexts notes;
  int matched = 0, regressions = 0;
  bool is_unsure = false;
  for (const Row& row : load_rows(line.operands)) {
    const Measurement& any = (row.old.empty() ? row.current : row.old).front();
    const auto cell = [&](const Runs& runs) {
      return runs.empty() ? "" : amount_text(median_of(runs), any.unit);
    };
    const auto add = [&](const std::string& change, const std::string& noise, const char* verdict) {
      table.add({full_name(any), std::string(name_of(any.mode)), cell(row.old), cell(row.current),
                 change, noise, verdict});
    };
    if (row.old.empty() || row.current.empty()) {
      add("", "", row.old.empty() ? "only in the new file" : "only in the old file");
      continue;
    }
    const double before = median_of(row.old), after = median_of(row.current);
    const double change = after - before, noise = least_change(row);
    const bool is_large = std::abs(change) > threshold * std::min(before, after);
    const bool is_clear = is_large && std::abs(change) > noise;
    add(before > 0 ? concat({change >= 0 ? "+" : "", percent(change / before)}) : "",
        before > 0 ? percent(noise / before) : "",
        !is_large    ? "same"
        : !is_clear  ? "within the noise"
        : change > 0 ? "REGRESSION"
                     : "faster");
    note_differences(row, notes);
    ++matched;
    regressions += is_clear && change > 0 ? 1 : 0;
    is_unsure |= is_large && !is_clear;
  }
  if (matched == 0)
    fail<Error>(
        {"the old and the new results have no benchmark in common, with the same name, parameters, "
         "mode and unit"});

  print(table.text());
  for (const std::string& note : notes) print(printable(note) + "\n");
  if (is_unsure)
    print("More runs of each side would narrow the noise: kiln compare OLD... vs NEW...\n");
  print(concat(
      {regressions, " of ", matched, " regressed by more than ", percent(threshold), ".\n"}));
  return regressions > 0 ? 1 : 0;
}

}  // namespace kiln::tool
