#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <map>
#include <random>
#include <stdexcept>

#include "harness.hpp"

namespace harness {
namespace {

struct Entry {
  void (*run)();
  Group::Needs needs;
};

std::map<std::string, Entry>& groups() {
  static std::map<std::string, Entry> all;
  return all;
}

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

void print_time(double seconds) {
  if (seconds < 1e-3) {
    std::printf("%9.3f us", seconds * 1e6);
  } else if (seconds < 1) {
    std::printf("%9.3f ms", seconds * 1e3);
  } else {
    std::printf("%9.3f s ", seconds);
  }
}

bool run_group(const std::string& name) {
  std::printf("\n%s\n", name.c_str());
  try {
    const auto found = groups().find(name);
    require(found != groups().end(), "there is no such group");
    if (found->second.needs == Group::gpu && !kiln::Device::current().is_gpu()) {
      std::printf("  skipped: it needs a GPU\n");
    } else {
      found->second.run();
    }
    return true;
  } catch (const std::exception& error) {
    std::printf("  FAILED: %s\n", error.what());
    return false;
  }
}

}  // namespace

Group::Group(const char* name, void (*run)(), Needs needs) { groups()[name] = {run, needs}; }

Sampler on_device(Work work, Work before) {
  if (!before) before = work;
  return [work = std::move(work), before = std::move(before)] {
    cudaEvent_t start = nullptr;
    cudaEvent_t stop = nullptr;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    before();
    check(cudaEventRecord(start));
    work();
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start, stop));
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(stop));
    return milliseconds * 1e-3;
  };
}

Sampler on_host(Work work, int calls) {
  return [work = std::move(work), calls] {
    kiln::synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  };
}

void compare(const std::string& title, const Sampler& kiln, const Rival& baseline, int rounds,
             double amount, const char* unit) {
  kiln();
  baseline.sampler();
  std::vector<double> ours, theirs;
  for (int round = 0; round < rounds; ++round) {
    if (round % 2 == 1) theirs.push_back(baseline.sampler());
    ours.push_back(kiln());
    if (round % 2 == 0) theirs.push_back(baseline.sampler());
  }
  std::printf("  %-40s", title.c_str());
  print_time(median(ours));
  print_time(median(theirs));
  std::printf("  %6.3fx the time of %s", median(ours) / median(theirs), baseline.name.c_str());
  if (amount > 0) std::printf(" (%.4g %s)", amount / median(ours), unit);
  std::printf("\n");
  std::fflush(stdout);
}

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
  std::vector<std::string> names(argv + 1, argv + argc);
  if (names.empty()) {
    for (const auto& [name, entry] : harness::groups()) {
      if (entry.needs != harness::Group::request) names.push_back(name);
    }
  }
  std::printf("%s. Medians of kiln and of the baseline.\n", kiln::Device::current().name().c_str());
  bool succeeded = true;
  for (const std::string& name : names) succeeded &= harness::run_group(name);
  return succeeded ? 0 : 1;
}
