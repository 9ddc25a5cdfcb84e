// The commands of the `kiln` tool. Each returns the exit status.
#pragma once

#include <cstdio>
#include <string>

#include <kiln/bench/command_line.hpp>

namespace kiln::tool {

using bench::detail::CommandLine;
using bench::detail::UsageError;
using detail::concat;
using detail::fail;

int info(const CommandLine& line);
int cache(const CommandLine& line);
int bundle(const CommandLine& line);
int compare(const CommandLine& line);
int plot(const CommandLine& line);

inline bench::Report load_results(const std::string& path) {
  bench::Report report = bench::Report::load(path);
  if (report.size() == 0) fail<Error>({"\"", path, "\" holds no results"});
  return report;
}

inline void print(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); }

}  // namespace kiln::tool
