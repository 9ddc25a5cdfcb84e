#pragma once

#include <kiln/bench/output/json_file.hpp>
#include <kiln/bench/report.hpp>

namespace kiln::bench {
namespace detail {

inline constexpr JsonFormat report_format{"kiln-benchmarks", 2};

/// The plain fields and their keys, for both reading and writing. `visit_new` gets the fields
/// that version 2 added. They keep their defaults when a file of version 1 is read.
template <class Record, class Visit>
void for_each_field(Record& record, const Visit& visit, const auto& visit_new) {
  if constexpr (std::is_same_v<const Record, const Hardware>) {
    visit("device", record.device);
    visit("is_gpu", record.is_gpu);
    visit("arch", record.arch);
    visit("driver", record.driver);
    visit("processors", record.processors);
    visit("memory_bytes", record.memory_bytes);
    visit("l2_bytes", record.l2_bytes);
    visit("clock_hz", record.clock_hz);
    visit("peak_bandwidth", record.peak_bandwidth);
    visit("peak_operations", record.peak_operations);
    visit_new("driver_release", record.driver_release);
    visit_new("nvrtc", record.nvrtc);
  } else if constexpr (std::is_same_v<const Record, const Counters>) {
    for (const auto& [key, member] : counter_fields) visit(key, record.*member);
  } else {
    visit("is_wall_clock", record.is_wall_clock);
    visit("median", record.median);
    visit("lower_quartile", record.lower_quartile);
    visit("upper_quartile", record.upper_quartile);
    visit("fastest", record.fastest);
    visit("samples", record.samples);
    visit("throttled", record.throttled);
    visit("batch", record.batch);
    visit("clock_hz", record.clock_hz);
    visit("first_call", record.first_call);
    visit("compiles", record.compiles);
    visit("bytes", record.bytes);
    visit("operations", record.operations);
    visit("working_set", record.working_set);
    visit_new("unit", record.unit);
    visit_new("overhead", record.overhead);
    visit_new("modes", record.modes);
    visit_new("limiter", record.limiter);
  }
}

template <class Record>
Json with_fields(const Record& record, Json object = Json::object()) {
  const auto write = [&](const char* key, const auto& value) { object[key] = value; };
  for_each_field(record, write, write);
  return object;
}

template <class Record>
void read_fields(const JsonCursor& cursor, Record& record, int version) {
  const auto read = [&](const char* key, auto& value) { cursor[key].read(value); };
  for_each_field(record, read, [&](const char* key, auto& value) {
    if (version > 1) read(key, value);
  });
}

inline Json json_of(const Measurement& result, const Hardware& usual) {
  Json object = with_fields(result, {{"name", result.name},
                                     {"parameters", json_of(result.parameters)},
                                     {"mode", name_of(result.mode)}});
  if (const auto& ratio = result.ratio) {
    object["ratio"] = {{"baseline", ratio->baseline},
                       {"value", ratio->value},
                       {"low", ratio->low},
                       {"high", ratio->high},  // Infinity is written as null.
                       {"verdict", name_of(ratio->verdict)}};
  }
  if (result.counters) object["counters"] = with_fields(*result.counters);
  if (!result.notes.empty()) object["notes"] = result.notes;
  if (result.hardware != usual) object["hardware"] = with_fields(result.hardware);
  return object;
}

inline Ratio read_ratio(const JsonCursor& cursor) {
  Ratio ratio{.high = std::numeric_limits<double>::infinity()};
  cursor["baseline"].read(ratio.baseline);
  cursor["value"].read(ratio.value);
  cursor["low"].read(ratio.low);
  if (cursor.has("high")) cursor["high"].read(ratio.high);
  cursor["verdict"].read(ratio.verdict, verdict_names);
  return ratio;
}

inline Measurement read_measurement(const JsonCursor& cursor, const JsonCursor& root) {
  int version = 0;
  root["version"].read(version);
  Measurement result;
  cursor["name"].read(result.name);
  cursor["parameters"].read(result.parameters);
  cursor["mode"].read(result.mode, mode_names);
  read_fields(cursor, result, version);
  if (cursor.has("counters")) read_fields(cursor["counters"], result.counters.emplace(), version);
  if (cursor.has("ratio")) result.ratio = read_ratio(cursor["ratio"]);
  if (cursor.has("notes")) {
    for (const JsonCursor& note : cursor["notes"].items()) note.read(result.notes.emplace_back());
  }
  read_fields((cursor.has("hardware") ? cursor : root)["hardware"], result.hardware, version);
  return result;
}

}  // namespace detail

KILN_API std::string Report::json() const {
  using namespace detail;
  const Hardware usual = results.empty() ? Hardware{} : results.front().hardware;
  Json root = report_format.start();
  root["hardware"] = with_fields(usual);
  root["results"] = Json::array();
  for (const Measurement& result : results) root["results"].push_back(json_of(result, usual));
  return text_of(root) + "\n";
}

KILN_API Report Report::load(const std::string& path) {
  using namespace detail;
  Report report;
  report_format.read(path, [&](const JsonCursor& root) {
    for (const JsonCursor& cursor : root["results"].items())
      report.results.push_back(read_measurement(cursor, root));
  });
  return report;
}

}  // namespace kiln::bench
