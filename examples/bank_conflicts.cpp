// Shared memory has 32 banks. Lanes that read different words of one bank have to take turns.
#include <numeric>
#include <stdexcept>
#include <vector>

#include <kiln/bench.hpp>

using namespace kiln;

constexpr int words = 2048;
constexpr int threads = 256;

bench::Report conflicts() {
  // Each word holds the place of the next, so every lane moves on by one bank at each step.
  const auto walk = kernel([](Span<int> ends, Var<int> stride, Var<int> steps) {
    auto next = shared<int>(words);
    for (auto k : range(thread_idx().x, words, threads)) next[k] = (k + 1) % words;
    syncthreads();
    Var<int> at = lane_id() * stride;
    for ([[maybe_unused]] auto step : range(steps)) at = next[at];
    ends[global_id()] = at;
  });

  const Device device = Device::current();
  const int blocks = device.is_gpu() ? 8 * device.processors() : 1;
  const int steps = device.is_gpu() ? 2000 : 20;
  auto ends = empty<int>(blocks * threads);
  std::vector<int> strides(34);
  std::iota(strides.begin(), strides.end(), 0);
  return bench::sweep("shared loads", bench::axis("stride", strides), [&](int stride) {
    bench::Measurement result = bench::measure(
        [&] { walk({blocks, threads}, ends, stride, steps); },
        {.operations = ends.size() * steps, .mode = bench::Mode::hot, .max_seconds = 0.02});
    if (ends[31].item() != (31 * stride + steps) % words)
      throw std::runtime_error("the walk is wrong");
    return result;
  });
}

int main(int argc, char** argv) { return bench::main(argc, argv, {{"conflicts", conflicts}}); }
