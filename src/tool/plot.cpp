// `kiln plot`, which draws a file of benchmarks.
#include <algorithm>
#include <array>

#include <kiln/bench/output/saving.hpp>
#include <kiln/bench/report.hpp>

#include "commands.hpp"

namespace kiln::tool {
namespace {

using namespace bench;
using namespace bench::detail;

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
