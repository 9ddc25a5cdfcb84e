// kiln's counters beside those of Nsight Compute, for the same kernels.
#include <filesystem>
#include <sstream>

#include <kiln/bench/counters/counting.hpp>

#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

/// Kernels that each keep another unit busy.
struct Subjects {
  Subjects() {
    const Launch card{8 * Device::current().processors(), 256};
    const auto gather = kernel([](Span<float> to, Span<const float> from, Var<int> stride) {
      to[global_id()] = from[global_id() * stride];
    });
    const auto banks = kernel([] {
      auto words = shared<int>(256);
      words[thread_idx().x] = 0;
      for ([[maybe_unused]] auto k : range(512)) bench::keep(volatile_load(words[lane_id() * 8]));
    });
    const auto squares = kernel([](auto v) {
      for ([[maybe_unused]] auto trip : range(4096)) v = fma(v, v, v);
      bench::keep(v);
    });
    const auto count = kernel([](Span<float> to) { atomic_add(to[global_id() % 64], 1.0f); });
    all = {{"a copy", bench::bind(gather, cover(x.size()), y, x, 1)},
           {"a strided read", bench::bind(gather, cover(x.size() / 16), y, x, 16)},
           {"bank conflicts", bench::bind(banks, card)},
           {"float", bench::bind(squares, card, 0.5f)},
           {"double", bench::bind(squares, card, 0.5)},
           {"atomics", bench::bind(count, cover(1 << 22), y)}};
  }

  Array<float> x = to_device(random_floats(1 << 26)), y = empty<float>(1 << 26);
  std::vector<bench::Variant> all;
};

const Group launcher(
    "launch-for-ncu",
    [] {
      for (const Subjects subjects; const bench::Variant& each : subjects.all) each.work();
    },
    Group::request);

/// For each kernel of `launcher`. Each line of ncu's CSV ends with a metric's name, unit and value.
std::vector<bench::detail::Profile> profile_with_ncu(const std::string& ncu) {
  using namespace bench::detail;
  const std::vector<HardwareMetric> metrics = metrics_for(Device::current().arch());
  std::string names;
  for (const HardwareMetric& metric : metrics)
    append(names, {names.empty() ? "" : ",", metric.name});
  const auto result =
      run_program({ncu, "--csv", "--print-units", "base", "--clock-control", "none", "--metrics",
                   names, std::filesystem::read_symlink("/proc/self/exe"), "launch-for-ncu"});
  require(result.failure.empty(), result.output);
  std::vector<std::vector<double>> rows;
  std::istringstream lines(result.output);
  for (std::string line; std::getline(lines, line);) {
    for (std::size_t k = 0; k < metrics.size(); ++k) {
      if (line.find(concat({"\"", metrics[k].name, "\""})) == std::string::npos) continue;
      const std::size_t launch = std::stoul(line.substr(1));
      rows.resize(std::max(rows.size(), launch + 1), std::vector<double>(metrics.size()));
      rows[launch][k] = std::stod(replace_all(line.substr(line.rfind("\",\"") + 3), ",", ""));
    }
  }
  std::vector<Profile> profiles;
  profiles.reserve(rows.size());
  for (const std::vector<double>& row : rows) profiles.push_back(profile_of(metrics, row));
  return profiles;
}

const Group group("counters", [] {
  const std::string ncu = detail::find_toolkit_program("ncu");
  require(!ncu.empty(), "this group needs Nsight Compute's ncu");
  const auto profiles = profile_with_ncu(ncu);
  const Subjects subjects;
  require(profiles.size() == subjects.all.size(), "ncu saw other kernels");
  for (std::size_t k = 0; k < profiles.size(); ++k) {
    const auto& [name, work] = subjects.all[k];
    const bench::Measurement result =
        bench::measure(work, {.name = name, .max_seconds = 0.02, .counters = true});
    require(result.counters.has_value(), bench::Report(result).table());
    add_to_table(result);
    std::printf("%s, by kiln and by ncu:", name.c_str());
    for (const auto& [field, member] : bench::detail::counter_fields) {
      const double ours = *result.counters.*member, theirs = profiles[k].*member;
      if (std::max(ours, theirs) >= 0.05) std::printf("  %s %.3g %.3g", field, ours, theirs);
    }
    std::puts("");
  }
});

}  // namespace
