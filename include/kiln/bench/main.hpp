// `bench::main`: the command line of a program of benchmarks.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <kiln/bench/report.hpp>

namespace kiln::bench {

struct Benchmark {
  std::string name;
  std::function<Report()> run;  ///< It may return what `measure`, `compare` or `sweep` does.
};

/// Runs the benchmarks that the arguments choose, prints one table, and writes the files that they
/// ask for. Returns 0, or 1 if a benchmark failed, or 2 if the arguments are wrong.
KILN_API int main(int argc, char** argv, const std::vector<Benchmark>& benchmarks);

}  // namespace kiln::bench
