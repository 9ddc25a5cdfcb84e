#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <map>
#include <numeric>
#include <random>
#include <span>
#include <sstream>
#include <stdexcept>

#include <kiln/core/os/subprocess.hpp>

#include "harness.hpp"

namespace harness {
namespace {

namespace bench = kiln::bench;

struct Entry {
  void (*run)();
  Group::Needs needs;
};

std::map<std::string, Entry>& groups() {
  static std::map<std::string, Entry> all;
  return all;
}

/// Of the group that is running.
bench::Report rows;

/// Each benchmark checks its own outputs.
bench::Report compare_as(bench::Mode mode, const std::string& title, const bench::Work& kiln,
                         const bench::Variant& baseline, bench::Options options) {
  options.name = title;
  options.mode = mode;
  bench::Report report = bench::compare({baseline, {"kiln", kiln}}, options);
  std::erase(report.results.back().notes, bench::detail::unchecked_note);
  return report;
}

double sample(const bench::Work& work, bench::Mode mode, int batch) {
  return bench::measure(work, {.mode = mode, .batch = batch, .max_seconds = 0, .min_samples = 1})
      .median;
}

bench::Report run_group(const std::string& name, const Entry& group) {
  rows = {};
  if (group.needs == Group::gpu && !kiln::Device::current().is_gpu()) {
    std::printf("%s is skipped: it needs a GPU\n", name.c_str());
  } else {
    group.run();
  }
  return rows;
}

}  // namespace

Group::Group(const char* name, void (*run)(), Needs needs) { groups()[name] = {run, needs}; }

void add_to_table(const bench::Report& report) { rows.add(report); }

void compare_on_device(const std::string& title, const bench::Work& kiln,
                       const bench::Variant& baseline, bench::Options options) {
  options.max_seconds = std::min(options.max_seconds, 0.1);
  rows.add(compare_as(bench::Mode::hot, title, kiln, baseline, std::move(options)));
}

void compare_on_host(const std::string& title, const bench::Work& kiln,
                     const bench::Variant& baseline, bench::Options options) {
  rows.add(compare_as(bench::Mode::host, title, kiln, baseline, std::move(options)));
}

void compare_by_hand(const std::string& title, const bench::Work& kiln,
                     const bench::Variant& baseline, int samples) {
  rows.add(compare_as(bench::Mode::manual, title, kiln, baseline,
                      {.max_seconds = 0, .min_samples = samples}));
}

void add_point(const std::string& title, const std::string& axis, kiln::Index place,
               const Work& race) {
  const std::size_t first = rows.size();
  race();
  for (bench::Measurement& result : std::span(rows.results).subspan(first)) {
    result.name = title;
    result.parameters.push_back({axis, std::to_string(place)});
  }
}

std::vector<Peer> run_script(const std::string& name, std::vector<std::string> script) {
  script[0].insert(0, KILN_BENCH_SOURCE_DIR "/benchmarks/baselines/");
  script.insert(script.begin(), {kiln::detail::find_program("python3"), "-B"});
  const auto result = kiln::detail::run_program(script);
  if (script[0].empty() || result.output.find("ModuleNotFoundError") != std::string::npos) {
    std::printf("%s is skipped: it needs python3, with the modules that %s imports\n", name.c_str(),
                script[2].c_str());
    return {};
  }
  std::vector<Peer> peers;
  std::istringstream lines(result.output);
  for (std::string line, word; std::getline(lines, line);) {
    std::istringstream words(line);
    if (words >> word && word == "seconds")
      peers.push_back({name, {std::istream_iterator<double>(words), {}}});
  }
  require(result.failure.empty() && !peers.empty(), result.output);
  return peers;
}

std::vector<Peer> run_peer(const std::string& name, const std::vector<std::string>& cases) {
  std::vector<std::string> script{"peers.py", name};
  script.insert(script.end(), cases.begin(), cases.end());
  std::vector<Peer> peers = run_script(name, script);
  require(peers.empty() || peers.size() == cases.size(), name + " left out a case");
  return peers;
}

Peer time_as_peer(const std::string& name, const bench::Work& work) {
  Peer peer{name, std::vector<double>(21)};
  for (double& seconds : peer.seconds) seconds = sample(work, bench::Mode::hot, 1);
  return peer;
}

double median_of(Peer peer) {
  std::ranges::sort(peer.seconds);
  return peer.seconds[peer.seconds.size() / 2];
}

void Summary::add(double ours, double theirs) {
  speeds_.push_back(theirs / ours);
  if (ours > 10e-6) worst_ = std::min(worst_, theirs / ours);
}

void Summary::print(const char* name) const {
  if (speeds_.empty()) return;
  double logs = 0;
  for (const double speed : speeds_) logs += std::log(speed);
  std::printf("%s: %zu rows, geometric mean %.2f, worst over 10 us %.2f, best %.2f\n", name,
              speeds_.size(), std::exp(logs / static_cast<double>(speeds_.size())), worst_,
              std::ranges::max(speeds_));
}

std::vector<unsigned> chosen_seeds(unsigned usual_count) {
  unsigned first = 0, count = usual_count;
  std::istringstream(std::string(kiln::detail::settings::text("KILN_BENCH_SEEDS"))) >> first >>
      count;
  std::vector<unsigned> seeds(count);
  std::iota(seeds.begin(), seeds.end(), first);
  return seeds;
}

double compare_with_peer(const std::string& title, const bench::Work& kiln, const Peer& peer,
                         bench::Options options) {
  const bench::Mode mode = options.mode == bench::Mode::host ? options.mode : bench::Mode::hot;
  const int batch = std::max(std::exchange(options.batch, 0), 1);
  const auto ours = [&] { return sample(kiln, mode, batch); };
  const auto theirs = [&, next = std::size_t{0}]() mutable {
    return peer.seconds[next++ % peer.seconds.size()];
  };
  options.max_seconds = 0;
  options.min_samples = static_cast<int>(peer.seconds.size());
  bench::Report report = compare_as(bench::Mode::manual, title, ours, {peer.name, theirs}, options);
  for (bench::Measurement& result : report.results) {
    result.mode = mode;
    result.is_wall_clock = mode == bench::Mode::host;
    result.batch = batch;
    result.first_call = 0;
  }
  report.results.front().notes = {"It ran just before kiln, and Python in a process of its own."};
  rows.add(report);
  return report.results.back().median;
}

FreshCache::FreshCache() : outer_(kiln::detail::settings::text("KILN_CACHE_DIR")) {
  ::setenv("KILN_CACHE_DIR", folder.path().c_str(), 1);
}

FreshCache::~FreshCache() { ::setenv("KILN_CACHE_DIR", outer_.c_str(), 1); }

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

std::vector<float> random_floats(kiln::Index count) {
  static std::mt19937_64 engine(std::random_device{}());
  std::vector<float> values(static_cast<std::size_t>(count));
  for (float& value : values) value = static_cast<float>(engine() >> 40) * 0x1p-23f - 1;
  return values;
}

void require_close(const std::vector<float>& actual, const std::vector<float>& expected,
                   float tolerance, const std::string& what) {
  const auto is_close = [&](float a, float b) { return std::abs(a - b) <= tolerance; };
  require(std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(), is_close),
          what + " differs from its baseline");
}

}  // namespace harness

int main(int argc, char** argv) {
  std::vector<kiln::bench::Benchmark> benchmarks;
  for (const auto& group : harness::groups()) {
    const bool is_named = std::find(argv, argv + argc, group.first) != argv + argc;
    if (group.second.needs == harness::Group::request && !is_named) continue;
    benchmarks.push_back(
        {group.first, [&] { return harness::run_group(group.first, group.second); }});
  }
  return kiln::bench::main(argc, argv, benchmarks);
}
