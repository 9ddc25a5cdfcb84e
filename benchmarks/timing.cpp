// Whether <kiln/bench.hpp> can be trusted: it measures things whose answers are known.
#include <chrono>
#include <cmath>
#include <cstdio>

#include "harness.hpp"

using namespace kiln;
using namespace harness;
using bench::Mode;

namespace {

std::string misses;

/// Prints one finding. The group fails at its end if any did not hold.
template <class... Values>
void expect(bool holds, const char* format, Values... values) {
  std::array<char, 200> line{};
  std::snprintf(line.data(), line.size(), format, values...);
  std::printf("%-6s %s\n", holds ? "ok" : "MISSED", line.data());
  if (!holds) misses += std::string("\n  ") + line.data();
}

template <class F>
double seconds_of(F action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void spin_for(Var<std::uint64_t> nanoseconds) {
  const auto now = [] { return inline_ptx<std::uint64_t>({"mov.u64 %0, %%globaltimer;"}); };
  const Var<std::uint64_t> start = now();
  Var<std::uint64_t> waited = 0;
  while_([&] { return waited < nanoseconds; }, [&] { waited = now() - start; });
}

void time_known_spins() {
  const auto spin = kernel(spin_for);
  const auto nothing = kernel([] {});
  spin.compile(0);
  const double whole = seconds_of([&] { bench::measure([&] { spin({1, 1}, 5000); }); });
  expect(whole < 0.5, "a default measure of a short kernel takes %.3f s", whole);

  for (const Mode mode : {Mode::cold, Mode::hot}) {
    const double empty = bench::measure([&] { nothing({1, 1}); }, {.mode = mode}).median;
    for (const int nanoseconds : {5'000, 100'000, 5'000'000}) {
      const bench::Measurement result = bench::measure(
          [&] { spin({1, 1}, nanoseconds); },
          {.name = "a spin of " + std::to_string(nanoseconds / 1000) + " us", .mode = mode});
      add_to_table(result);
      const double found = result.median - empty;
      expect(std::abs(found * 1e9 - nanoseconds) <= std::max(0.02 * nanoseconds, 1000.0),
             "%s, a spin of %d us measures %.3f us, after %.3f us for an empty kernel",
             mode == Mode::cold ? "cold" : "hot", nanoseconds / 1000, found * 1e6, empty * 1e6);
    }
  }
}

void time_copies() {
  constexpr int count = 1 << 20;
  const auto from = to_device(random_floats(count));
  auto to = empty<float>(count);
  const auto work = [&] { copy(to, from); };
  const bench::Measurement alone = bench::measure(work);
  const bench::Measurement hot = bench::measure(work, {.mode = Mode::hot});
  const bench::Measurement after = bench::measure(work);
  expect(
      std::abs(after.median / alone.median - 1) <= std::max(alone.noise(), after.noise()),
      "a cold copy of 4 MiB takes %.3f us (noise %.1f%%), and %.3f us after a hot batch at %.3f us",
      alone.median * 1e6, 100 * alone.noise(), after.median * 1e6, hot.median * 1e6);
}

void judge_rivals() {
  const auto make_saxpy = [](const char* name) {
    return kernel(
        [](Span<const float> x, Span<float> y) {
          auto i = global_id();
          if_(i < y.size(), [&] { y[i] = 0.5f * x[i] + y[i]; });
        },
        {.name = name});
  };
  constexpr int count = 1 << 24, longer = count + count / 100 * 3, runs = 20;
  const auto x = to_device(random_floats(longer));
  auto y = to_device(random_floats(longer));
  const auto one = make_saxpy("one"), twin = make_saxpy("twin");
  const auto on = [&](const auto& saxpy, int size) -> bench::Work {
    return [&, size] { saxpy(cover(size), x, y.slice(0, size)); };
  };

  int ties = 0, found = 0;
  double ratio = 0;
  for (int run = 0; run < runs; ++run) {
    const bool flips = run % 2 == 1;
    const auto same = bench::compare(
        {{"a", on(flips ? twin : one, count)}, {"b", on(flips ? one : twin, count)}});
    ties += same[1].ratio->verdict == bench::Verdict::tie;
    const auto planted = bench::compare({{"a", on(one, count)}, {"b", on(one, longer)}});
    found += planted[1].ratio->verdict == bench::Verdict::slower;
    ratio += planted[1].ratio->value / runs;
  }
  expect(ties >= runs - 1, "a kernel ties with its twin in %d of %d runs", ties, runs);
  expect(found == runs, "3%% more work is found in %d of %d runs, at %.4fx", found, runs, ratio);
}

auto make_transpose(int tile, int rows, int padding) {
  return kernel([=](Span<float, 2> out, Span<const float, 2> in) {
    auto staged = shared<float>(tile, tile + padding);
    auto x = thread_idx().x, y = thread_idx().y;
    auto left = block_idx().x * tile, top = block_idx().y * tile;
    for (auto k : range(0, tile, rows)) staged(y + k, x) = in(top + y + k, left + x);
    syncthreads();
    for (auto k : range(0, tile, rows)) out(left + y + k, top + x) = staged(x, y + k);
  });
}

void tune_transposes() {
  constexpr int n = 4096;
  const FreshCache cache;
  const auto in = to_device(random_floats(n * n), n, n);
  auto out = zeros<float>(n, n);
  bench::Tuning tuning;
  const auto tune = [&] {
    tuning = bench::tune(bench::axis("tile", {8, 16, 32, 64}) * bench::axis("rows", {1, 2, 4, 8}) *
                             bench::axis("padding", {0, 1, 2, 4}),
                         [&](int tile, int rows, int padding) {
                           return bench::bind(make_transpose(tile, rows, padding),
                                              {{n / tile, n / tile}, {tile, rows}}, out, in);
                         },
                         {.file = cache.folder.path("tuning.json")});
  };
  const auto compiles = cache_stats().compiles;
  const double first = seconds_of(tune);
  expect(first < 5, "tuning %zu transposes takes %.2f s, with %d compiles. The best takes %.1f us",
         tuning.trials.size(), first, static_cast<int>(cache_stats().compiles - compiles),
         tuning.best().median * 1e6);
  const double second = seconds_of(tune);
  const auto stored = std::ranges::count(tuning.trials, true, &bench::Trial::is_stored);
  expect(stored == 64, "tuning them again takes %.2f s, and measures %d", second,
         static_cast<int>(64 - stored));
}

const Group group("timing", [] {
  time_known_spins();
  time_copies();
  judge_rivals();
  tune_transposes();
  require(misses.empty(), misses);
});

}  // namespace
