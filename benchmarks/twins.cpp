// Each twin of twins/ against its CUDA form: its time on the GPU beside nvcc's code, and the time
// that it takes to compile beside NVRTC's on the hand-written source.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "harness.hpp"
#include "twins/compile.hpp"

using namespace kiln;
using namespace harness;

namespace {

std::string symbol_of(std::size_t twin) { return "twin" + std::to_string(twin); }

/// All the CUDA forms, from one run of nvcc.
cudaLibrary_t build_with_nvcc() {
  const detail::ScratchFolder folder;
  std::string source;
  for (std::size_t k = 0; k < twins::all().size(); ++k)
    source += twins::source_of(*twins::all()[k], symbol_of(k));
  const std::string cubin = folder.path() + "/twins.cubin";
  const auto result = detail::run_program(
      {KILN_BENCH_NVCC, "-cubin", "-arch=native", "-o", cubin, folder.write("twins.cu", source)});
  require(result.failure.empty(), result.output);
  cudaLibrary_t library = nullptr;
  check(cudaLibraryLoadFromFile(&library, cubin.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  return library;
}

/// The CUDA form, in the quickest of its launches.
Work best_launch(cudaKernel_t kernel, const twins::Pair& pair) {
  const auto in_cuda = [](const Dim3& size) {
    return dim3(static_cast<unsigned>(size.x), static_cast<unsigned>(size.y),
                static_cast<unsigned>(size.z));
  };
  std::vector<void*> arguments;
  for (const std::string& bytes : pair.arguments)
    arguments.push_back(const_cast<char*>(bytes.data()));
  Work best;
  double least = HUGE_VAL;
  for (const Launch& launch : pair.launches) {
    const Work work = [=]() mutable {
      check(cudaLaunchKernel(kernel, in_cuda(launch.grid), in_cuda(launch.block), arguments.data(),
                             static_cast<std::size_t>(launch.shared_bytes), nullptr));
    };
    if (pair.launches.size() == 1) return work;
    const double seconds =
        bench::measure(work, {.mode = bench::Mode::hot, .max_seconds = 0.01}).median;
    if (seconds < least) best = work, least = seconds;
  }
  return best;
}

double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// kiln's time is that of its passes, its printer and its compiler, guards against ptxas included.
/// NVRTC gets the same options on both sides.
bench::Report compare_compiling(const twins::Twin& twin, const detail::Program& traced) {
  const Arch arch = Device::current().arch();
  const Work theirs = [&] { twins::compile(twin, arch); };
  const Work ours = [&] { twins::compile(traced, arch); };
  bench::Report report = bench::compare(
      {{"NVRTC", [&] { return seconds_for(theirs); }}, {"kiln", [&] { return seconds_for(ours); }}},
      {.name = "compiling " + twin.name,
       .mode = bench::Mode::manual,
       .max_seconds = 0,
       .min_samples = 5});
  report.results.back().notes.clear();
  return report;
}

/// The speeds of one kind of row: the baseline's time over kiln's.
class Speeds {
 public:
  void add(const std::string& name, const bench::Report& report) {
    rows_.emplace_back(report.results.front().median / report.results.back().median, name);
    add_to_table(report);
  }

  void print(const char* kind) const {
    if (rows_.empty()) return;
    double logs = 0;
    for (const auto& [speed, name] : rows_) logs += std::log(speed);
    const auto [worst, best] = std::ranges::minmax(rows_);
    std::printf(
        "%s, %zu rows: speed %.3f in the geometric mean, %.3f at worst (%s), %.3f at best (%s)\n",
        kind, rows_.size(), std::exp(logs / static_cast<double>(rows_.size())), worst.first,
        worst.second.c_str(), best.first, best.second.c_str());
  }

 private:
  std::vector<std::pair<double, std::string>> rows_;
};

const Group group("twins", [] {
  cudaLibrary_t library = build_with_nvcc();
  Speeds kernels, loops, capturing, compiles;
  for (std::size_t k = 0; k < twins::all().size(); ++k) {
    const twins::Twin& twin = *twins::all()[k];
    cudaKernel_t by_nvcc = nullptr;
    check(cudaLibraryGetKernel(&by_nvcc, library, symbol_of(k).c_str()));
    twins::Race race(true, [&](const twins::Pair& pair) {
      const detail::Program traced = twins::first_launch(pair);
      const std::vector<bench::Variant> both{{"nvcc", best_launch(by_nvcc, pair)},
                                             {"kiln", pair.kiln}};
      const auto time = [&](const std::string& name, const std::vector<bench::Variant>& variants) {
        return bench::compare(
            variants,
            {.name = name, .mode = bench::Mode::hot, .max_seconds = 0.05, .outputs = pair.outputs});
      };
      (pair.is_loop ? loops : kernels).add(twin.name, time(twin.name, both));
      if (pair.is_loop)
        capturing.add(twin.name, time("capturing " + twin.name,
                                      {{"arguments", pair.kiln}, {"captures", pair.capturing}}));
      compiles.add(twin.name, compare_compiling(twin, traced));
    });
    twin.run(race);
  }
  check(cudaLibraryUnload(library));
  kernels.print("kernel");
  loops.print("parallel_for");
  capturing.print("parallel_for with captures, against arguments");
  compiles.print("compiling");
});

}  // namespace
