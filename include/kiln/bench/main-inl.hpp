#pragma once

#include <fnmatch.h>

#include <cstdio>

#include <kiln/bench/command_line.hpp>
#include <kiln/bench/main.hpp>
#include <kiln/bench/output/saving.hpp>
#include <kiln/bench/output/terminal.hpp>

namespace kiln::bench {
namespace detail {

inline constexpr const char* main_usage = R"( [NAME...] [OPTION...]
Runs the benchmarks that are named or that a filter matches, or else all.
  --list           print their names, and run nothing
  --filter TEXT    choose those whose names hold TEXT, in which * and ? are wildcards
  --json FILE      write the results as JSON, for `kiln compare` and `kiln plot`
  --csv FILE       write them as CSV
  --svg FILE       write a plot of them
  --force          replace files that exist
)";

inline bool matches(const std::string& name, const std::string& filter) {
  return name.find(filter) != std::string::npos ||
         ::fnmatch(concat({"*", filter, "*"}).c_str(), name.c_str(), 0) == 0;
}

inline std::vector<const Benchmark*> choose(const std::vector<Benchmark>& benchmarks,
                                            const CommandLine& line) {
  std::vector<bool> is_chosen(benchmarks.size(), line.operands.empty() && !line.has("filter"));
  const auto add = [&](const std::string& wanted, bool is_filter) {
    bool is_found = false;
    std::string names;
    for (std::size_t k = 0; k < benchmarks.size(); ++k) {
      const std::string& name = benchmarks[k].name;
      if (is_filter ? matches(name, wanted) : name == wanted) is_chosen[k] = is_found = true;
      append_item(names, {name});
    }
    if (is_found) return;
    fail<UsageError>({"no benchmark ", is_filter ? "matches" : "is named", " \"", wanted,
                      "\". There are: ", names});
  };
  for (const std::string& name : line.operands) add(name, false);
  for (const std::string& filter : line.values("filter")) add(filter, true);

  std::vector<const Benchmark*> chosen;
  for (std::size_t k = 0; k < benchmarks.size(); ++k) {
    if (is_chosen[k]) chosen.push_back(&benchmarks[k]);
  }
  return chosen;
}

/// A benchmark that fails does not stop the others. Its error goes to `failures`.
inline Report run_all(const std::vector<const Benchmark*>& chosen, std::string& failures) {
  Report report;
  Progress progress("", chosen.size());
  for (const Benchmark* benchmark : chosen) {
    progress.begin_step(benchmark->name);
    try {
      for (Measurement result : benchmark->run()) {
        if (result.name.empty()) result.name = benchmark->name;
        report.results.push_back(std::move(result));
      }
    } catch (const std::exception& error) {
      append(failures, {benchmark->name, " failed: ", error.what(), "\n"});
    }
  }
  return report;
}

inline int run_benchmarks(const CommandLine& line, const std::vector<Benchmark>& benchmarks) {
  const std::vector<const Benchmark*> chosen = choose(benchmarks, line);
  if (line.has("list")) {
    for (const Benchmark* benchmark : chosen) std::puts(benchmark->name.c_str());
    return 0;
  }
  // A bad path is found before the run, and not after it.
  DistinctTexts paths;
  for (const char* format : {"json", "csv", "svg"}) {
    if (!line.has(format)) continue;
    const std::size_t earlier = paths.size();
    if (paths.add(line.value(format)) < earlier)
      fail<UsageError>({"two formats would be written to \"", line.value(format), "\""});
    check_writable(line.value(format), line.has("force") ? "" : "add --force");
  }

  std::string failures;
  const Report report = run_all(chosen, failures);
  std::fputs(report.table().c_str(), stdout);
  std::fflush(stdout);
  std::fputs(failures.c_str(), stderr);
  if (report.size() == 0 && !failures.empty()) return 1;
  if (line.has("json")) write_whole(line.value("json"), report.json());
  if (line.has("csv")) write_whole(line.value("csv"), report.csv());
  if (line.has("svg")) write_whole(line.value("svg"), report.plot());
  return failures.empty() ? 0 : 1;
}

}  // namespace detail

KILN_API int main(int argc, char** argv, const std::vector<Benchmark>& benchmarks) {
  const char* program = argc > 0 ? argv[0] : "benchmarks";
  try {
    const detail::CommandLine line(argc, argv,
                                   {"list", "filter=", "json=", "csv=", "svg=", "force"});
    if (!line.has("help")) return detail::run_benchmarks(line, benchmarks);
    std::printf("usage: %s%s", program, detail::main_usage);
    return 0;
  } catch (const detail::UsageError& error) {
    std::fprintf(stderr, "%s: %s\nTry --help.\n", program, error.what());
  } catch (const Error& error) {
    std::fprintf(stderr, "%s: %s\n", program, error.what());
  }
  return 2;
}

}  // namespace kiln::bench
