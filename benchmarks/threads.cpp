// Block collectives beside CUB's, and grid_sync beside that of cooperative groups.
#include "baselines/together.hpp"
#include "harness.hpp"

using namespace kiln;
using namespace harness;
using together::block;

namespace {

template <class Theirs>
void race(const std::string& title, const Kernel<void(Span<float>, Span<const float>)>& ours,
          Theirs theirs) {
  constexpr int n = 1 << 24;
  const auto in = to_device(random_floats(n));
  auto out = zeros<float>(n);
  const auto run_ours = [&] { ours({n / block, block}, out, in); };
  const auto run_theirs = [&] { theirs(out.data(), in.data(), n); };
  run_theirs();
  const std::vector<float> expected = to_host(out);
  copy(out, zeros<float>(n));
  run_ours();
  require_close(to_host(out), expected, 1e-4f, title);
  compare_on_device(title, run_ours, {"CUB", run_theirs});
}

void rotate(Span<float> x, Var<int> steps) {
  auto i = block_idx().x * block + thread_idx().x;
  auto n = grid_dim().x * block;
  for (auto step : range(steps)) {
    x[(step + 1) % 2 * n + select(i + 1 == n, 0, i + 1)] = x[step % 2 * n + i];
    grid_sync();
  }
}

void run() {
  race("block_reduce, one value a thread", kernel([](Span<float> out, Span<const float> in) {
         auto sum = block_reduce(in[global_id()]);
         if_(thread_idx().x == 0, [&] { out[block_idx().x] = sum; });
       }),
       together::block_sums);
  race("block_scan, one value a thread", kernel([](Span<float> out, Span<const float> in) {
         out[global_id()] = block_scan(in[global_id()]);
       }),
       together::block_scans);

  constexpr int blocks = 128;
  const auto ours = kernel(rotate);
  for (const int steps : {2, 1000}) {
    const std::vector<float> start = random_floats(2 * blocks * block);
    auto x = to_device(start), y = to_device(start);
    const auto run_ours = [&] { ours({blocks, block}, x, steps); };
    const auto run_theirs = [&] { together::rotate(y.data(), blocks, steps); };
    run_ours();
    run_theirs();
    require_close(to_host(x), to_host(y), 0, "grid_sync");
    compare_on_device(std::to_string(steps) + " calls of grid_sync", run_ours,
                      {"cooperative groups", run_theirs});
  }
}

const Group group("threads", run);

}  // namespace
