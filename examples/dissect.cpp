// Prints a card's data sheet, and draws its curves. The microbenchmarks are in dissect.hpp.
#include <cstdio>
#include <string>

#include "dissect.hpp"

using namespace dissect;

namespace {

double each(const Measurement& result) { return result.median / result.operations; }

/// The point of a sweep over bytes that is the last not to pass `bytes`.
const Measurement& up_to(const bench::Report& curve, Index bytes) {
  std::size_t k = 0;
  while (k + 1 < curve.size() && std::stoll(curve[k + 1].parameters[0].value) <= bytes) ++k;
  return curve[k];
}

class DataSheet {
 public:
  explicit DataSheet(std::string plots) : plots_(std::move(plots)) {}

  void print_memory() {
    const auto sizes = [&](int first) {
      return bench::axis("bytes", bench::powers_of_two(first, card_.is_gpu ? 29 : 16));
    };
    const auto latencies = draw("latency", bench::sweep("load latency", sizes(13), [](Index bytes) {
                                  const auto ring = make_ring(bytes);
                                  return load_latency(ring);
                                }));
    const auto rates = draw(
        "bandwidth", bench::sweep("read bandwidth", sizes(card_.is_gpu ? 21 : 14), [](Index bytes) {
          const auto data = random_chunks(bytes / 16);
          return far_bandwidth(data, example::gpu_or_cpu(1 << 26, 1 << 12));
        }));
    std::printf("\n%-14s %8s  %s\n", "memory", "cycles", "bandwidth");
    const auto near = [](const char* name, const Measurement& load, const Measurement& rate) {
      std::printf("%-14s %8.1f  %.1f bytes a cycle in each multiprocessor\n", name, each(load),
                  rate.bytes / rate.median);
    };
    near("shared", shared_latency(1), near_bandwidth(true));
    near("L1", latencies[0], near_bandwidth(false));
    for (const auto& [name, bytes] :
         {std::pair{"L2", card_.l2_bytes / 4}, {"DRAM", card_.memory_bytes}}) {
      std::printf("%-14s %8.1f  %.0f GB/s\n", name, each(up_to(latencies, bytes)),
                  up_to(rates, bytes).bytes_per_second() / 1e9);
    }
  }

  void print_conflicts() {
    std::vector<int> strides(33);
    std::iota(strides.begin(), strides.end(), 1);
    const auto curve =
        draw("banks", bench::sweep("shared loads", bench::axis("stride", strides), shared_latency));
    std::printf("\n%-14s %8s\n", "bank conflicts", "cycles");
    for (std::size_t ways = 1; ways <= 32; ways *= 2)
      std::printf("%2zu-way %7s %8.1f\n", ways, "", each(curve[ways - 1]));
  }

  void print_atomics() {
    const int most = card_.is_gpu ? 20 : 10;
    const auto curve =
        draw("atomics",
             bench::sweep("atomic_add", bench::axis("counters", bench::powers_of_two(0, most, 5)),
                          [&](Index counters) {
                            auto totals = zeros<unsigned>(counters);
                            return atomic_throughput(totals, Index{4} << most);
                          }));
    std::printf("\n%-14s %8s\n", "atomics, into", "G/s");
    for (const Measurement& point : curve)
      std::printf("%-14s %8.1f\n", point.parameters[0].value.c_str(),
                  point.operations_per_second() / 1e9);
  }

  static void print_instructions() {
    std::printf("\n%-14s %8s  %s\n", "instruction", "cycles",
                "lanes a cycle in each multiprocessor");
    // The CPU device emulates each warp's instruction slowly.
    const Load many{throughput.name, throughput.chains,
                    static_cast<int>(example::gpu_or_cpu(throughput.warps, 1))};
    for (const auto& [opcode, measure] : instructions)
      std::printf("%-14s %8.1f  %.1f\n", opcode, each(measure(latency)), 32 / each(measure(many)));
  }

 private:
  bench::Report draw(const std::string& name, bench::Report curve) const {
    curve.save(plots_ + name + ".svg", {.overwrite = true});
    return curve;
  }

  std::string plots_;
  bench::Hardware card_ = bench::hardware();
};

}  // namespace

int main(int argc, char** argv) try {
  std::string plots = "dissect-";
  example::parse_options(argc, argv,
                         {{"--plots", plots, "what the paths of the plots start with"}});

  std::printf("%s\n", Device::current().name().c_str());
  if (!Device::current().is_gpu())
    std::puts("These are the host's figures, and say nothing of a GPU.");
  DataSheet sheet(plots);
  sheet.print_memory();
  sheet.print_conflicts();
  sheet.print_atomics();
  DataSheet::print_instructions();
  std::printf("\nplots: %s{latency,bandwidth,banks,atomics}.svg\n", plots.c_str());
} catch (const std::exception& error) {
  return example::report(error);
}
