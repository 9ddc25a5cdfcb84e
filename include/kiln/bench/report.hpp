// `Report`: measurements, and the forms that they are shown and kept in.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <kiln/bench/measurement.hpp>

namespace kiln::bench {

enum class Metric {
  automatic,  ///< A rate that every result has, or else the time.
  time,
  bandwidth,
  operations,
  time_per_operation
};

struct PlotOptions {
  std::string title{};
  std::string x{};  ///< An axis of the sweep. By default, the numeric one with the most values.
  Metric y = Metric::automatic;
};

struct SaveOptions {
  bool overwrite = false;
};

class Report {
  using Where = detail::SourceLocation;

 public:
  Report() = default;
  Report(Measurement result) { results.push_back(std::move(result)); }

  /// Reads what `json` wrote. An error names the file and what is wrong with it.
  KILN_API static Report load(const std::string& path);

  void add(const Report& more) {
    const std::vector<Measurement> added = more.results;  // `more` may be this report.
    results.insert(results.end(), added.begin(), added.end());
  }

  std::size_t size() const { return results.size(); }
  const Measurement& operator[](std::size_t index) const { return results.at(index); }
  auto begin() const { return results.begin(); }
  auto end() const { return results.end(); }

  KILN_API std::string table() const;
  KILN_API std::string json() const;
  KILN_API std::string csv() const;
  /// SVG: a line for each series along a numeric axis, or without one a bar for each result.
  KILN_API std::string plot(const PlotOptions& options = {}, Where where = Where::current()) const;
  /// SVG of the results that have both bytes and operations, under the card's two peaks.
  KILN_API std::string roofline(Where where = Where::current()) const;

  /// Writes `json`, `csv` or `plot`, by the ending of `path`: .json, .csv or .svg.
  KILN_API void save(const std::string& path, const SaveOptions& options = {},
                     Where where = Where::current()) const;

  std::vector<Measurement> results;
};

}  // namespace kiln::bench

#ifndef KILN_COMPILED
#include <kiln/bench/output/csv-inl.hpp>
#include <kiln/bench/output/json-inl.hpp>
#include <kiln/bench/output/plot-inl.hpp>
#include <kiln/bench/report-inl.hpp>
#endif
