// Each figure of examples/dissect.hpp beside its twin in plain CUDA.
#include <kiln/bench/timing/instruments.hpp>

#include "../examples/dissect.hpp"
#include "baselines/microbenchmarks.hpp"
#include "harness.hpp"

using namespace dissect;
using namespace harness;

namespace {

class Agreement {
 public:
  /// A latency may be off by one cycle, and any figure by 2%.
  void add(const std::string& name, Measurement ours, const bench::Work& twin,
           bool is_latency = false) {
    const bool is_cycles = ours.mode == Mode::cycles;
    Measurement theirs = bench::measure(twin, {.bytes = ours.bytes,
                                               .operations = ours.operations,
                                               .working_set = ours.working_set,
                                               .mode = is_cycles ? Mode::manual : ours.mode,
                                               .max_seconds = 0.02,
                                               .unit = is_cycles ? "cycles" : ""});
    const double gap = std::abs(ours.median - theirs.median);
    if (gap > 0.02 * theirs.median && !(is_latency && gap <= ours.operations))
      misses_ += " " + name + ";";
    ours.ratio = bench::Ratio{"nvcc", ours.median / theirs.median,
                              ours.lower_quartile / theirs.upper_quartile,
                              ours.upper_quartile / theirs.lower_quartile};
    ours.name = theirs.name = name;
    theirs.parameters = {{"variant", "nvcc"}};
    ours.parameters = {{"variant", "kiln"}};
    add_to_table(theirs);
    add_to_table(ours);
  }

  void print() const {
    std::printf("Figures that disagree with their twins:%s\n",
                misses_.empty() ? " none" : misses_.c_str());
  }

 private:
  std::string misses_;
};

void compare_memory(Agreement& figures) {
  for (const Index bytes : bench::powers_of_two(13, 29, 2)) {
    const auto ring = make_ring(bytes);
    // A ring that barely fits L2 is faster or slower for what was there before.
    bench::detail::CacheFlusher flusher(bench::hardware().l2_bytes);
    flusher.flush({});
    const Measurement ours = load_latency(ring);
    flusher.flush({});
    auto place = full(reinterpret_cast<long long>(ring.data()));
    microbenchmarks::chase(place.data(), ring.extent(0), 0);
    figures.add(
        "latency in " + std::to_string(bytes), ours,
        [&] { return microbenchmarks::chase(place.data(), 4096, trips()); }, true);
  }
  for (const int stride : {1, 2, 4, 8, 16, 32, 33}) {
    figures.add(
        "shared latency at a stride of " + std::to_string(stride), shared_latency(stride),
        [&] { return microbenchmarks::chase_shared(stride, trips()); }, true);
  }
  auto near = zeros<Chunk>(2048);
  for (const bool is_shared : {true, false}) {
    figures.add(is_shared ? "shared bandwidth" : "L1 bandwidth", near_bandwidth(is_shared),
                [&] { return microbenchmarks::read_near(is_shared, near.data(), trips()); });
  }
  constexpr Index reads = 1 << 26, additions = 1 << 22;
  for (const Index bytes : bench::powers_of_two(21, 29, 2)) {
    const auto data = random_chunks(bytes / 16);
    figures.add("bandwidth in " + std::to_string(bytes), far_bandwidth(data, reads), [&] {
      microbenchmarks::read_far(data.data(), static_cast<unsigned>(data.size()), reads);
    });
  }
  for (const Index counters : bench::powers_of_two(0, 20, 5)) {
    auto totals = zeros<unsigned>(counters);
    figures.add("atomics into " + std::to_string(counters), atomic_throughput(totals, additions),
                [&] {
                  microbenchmarks::add_atomically(totals.data(), static_cast<unsigned>(counters),
                                                  additions);
                });
  }
}

const Group group("dissect", [] {
  Agreement figures;
  compare_memory(figures);
  for (const Instruction& each : instructions) {
    for (const Load& load : {latency, throughput}) {
      figures.add(
          std::string(each.opcode) + " " + load.name, each.measure(load),
          [&] {
            return microbenchmarks::instruction(each.opcode, load.chains, load.warps, trips());
          },
          load.warps == 1);
    }
  }
  figures.print();
});

}  // namespace
