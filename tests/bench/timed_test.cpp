// Timed regions, and the values and instructions that microbenchmarks are made of.
#include <numeric>

#include <kiln/backend/cuda/toolkit_files.hpp>
#include <kiln/bench.hpp>
#include <kiln/bench/timing/plausibility.hpp>
#include <kiln/core/parse/sass_reader.hpp>
#include <kiln/tile.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;
using bench::Mode;

namespace {

const bench::Options cycles{.mode = Mode::cycles, .max_seconds = 0, .min_samples = 3};

doctest::skip needs_nvdisasm() {
  return !detail::has_toolkit || detail::find_toolkit_program("nvdisasm").empty();
}

Instructions instructions_of(const auto& body) {
  return kernel(body).compile(Arch{90}).instructions();
}

}  // namespace

TEST_CASE("a timed region changes no result") {
  auto x = to_device<int>({1, 2, 3, 4});
  const auto twice = device_function([](Var<int>& v) { v *= 2; });
  kernel([&](Span<int> y, Var<float> scale) {
    const auto i = thread_idx().x;
    Var<int> v = y[i];
    Var<Vec<char, 3>> bytes{1, 2, 3};
    const Var<bool> is_odd = i % 2 == 1;
    auto own = local<int>(2);
    own[0] = own[1] = 5;
    Var<int*> place = y.data() + i;
    std::vector<Var<int>> made;
    bench::timed([&] {
      twice(v);
      bytes[1] += 1;
      own[i % 2] += v;
      made.emplace_back(cast<int>(scale * 2));
      bench::timed([&] { v += select(is_odd, 100, 0); });
    });
    for (auto k : range(2)) if_(i > 0, [&] { bench::timed([&] { v += 1000 * cast<int>(k); }); });
    return_if(i == 3);
    *place = v + bytes[1] + own[0] + own[1] + made[0];
  })({1, 4}, x, 3.0f);
  CHECK(to_host(x) == Ints{23, 1127, 1031, 4});
}

TEST_CASE("a sample is what the slowest thread's regions add up to") {
  auto own = zeros<std::int64_t>(3, 8);
  const auto run = kernel([](Span<std::int64_t, 2> counts) {
    Var<float> v = 0.5f;
    for (auto& count : counts[block_idx().x]) {
      count = bench::timed([&] {
        for ([[maybe_unused]] auto k : range(50 * block_idx().x)) v = fma(v, v, 0.1f);
      });
    }
  });
  const bench::Measurement result = bench::measure(
      bench::bind(run, {3, 1}, own), {.mode = Mode::cycles, .max_seconds = 0, .min_samples = 1});
  const std::vector<std::int64_t> counts = to_host(own);
  std::int64_t most = 0;
  for (auto row = counts.begin(); row != counts.end(); row += 8)
    most = std::max(most, std::accumulate(row, row + 8, std::int64_t{0}));
  CHECK(result.median == double(most));
  CHECK(result.unit == "cycles");
  CHECK(result.overhead > 0);
  CHECK(result.bytes_per_second() == 0);
}

TEST_CASE("cycles need a region, and a region needs a kernel") {
  check_throws<Error>([] { bench::measure([] {}, cycles); }, {here(), "bench::timed"});
  const auto in_loop = [](auto) { bench::timed([] {}); };
  check_throws<TraceError>([&] { parallel_for(1, in_loop); }, {here(-1), "Write a kernel"});
  const auto function = device_function([] { bench::timed([] {}); });
  check_throws<TraceError>([&] { kernel([&] { function(); }); }, {here(-1), "device function"});
  const auto leaves = [] { bench::timed([] { return_if(global_id() > 0); }); };
  check_throws<TraceError>([&] { kernel(leaves); }, {here(-1), "jumps out of a timed region"});
  const auto once = bench::bind(kernel([] { bench::timed([] {}); }), {1, 1});
  check_throws<Error>([&] { bench::measure(once.then(once), cycles); }, {"Measure each apart"});
  check_throws<Error>([] { bench::measure([] {}, {.unit = "GB/s"}); }, {"less must be better"});
  check_throws<Error>([] { bench::measure([] {}, {.unit = "J"}); }, {here(), "Mode::manual"});
}

TEST_CASE("the clocks go forward, and opaque keeps a value") {
  auto out = zeros<std::int64_t>(5);
  kernel([](Span<std::int64_t> y) {
    const auto cycle = bench::cycle_count(), time = bench::global_timer();
    while_([&] { return bench::global_timer() < time + 2000; }, [&] { ++y[4]; });
    y[0] = bench::cycle_count() > cycle;
    y[1] = bench::sm_id() >= 0;
    y[2] = bench::opaque(std::int64_t{1} << 40) + cast<int>(bench::opaque(Half(3))) +
           bench::opaque(true);
    y[3] = *bench::opaque(y.data());
    y[4] = 0;
  })({1, 1}, out);
  CHECK(to_host(out) == std::vector<std::int64_t>{1, 1, (std::int64_t{1} << 40) + 4, 1, 0});
}

TEST_CASE("nothing moves into or out of a region" * needs_nvdisasm()) {
  const auto chain = instructions_of([](Span<float> x) {
    Var<float> v = x[0] * x[1], known = 1.0f;
    const auto before = x[2] + x[3];
    bench::timed([&] {
      for (int k = 0; k < 32; ++k) v = fma(v, before, v), known = fma(known, known, known);
    });
    x[0] = v * v;
  });
  CHECK(chain.timed["FFMA"] == 64);
  for (const char* outside : {"LDG", "FMUL", "FADD", "STG", "BAR"}) {
    CHECK(chain.timed[outside] == 0);
    CHECK(chain.kernel[outside] > 0);
  }

  const auto repeated = instructions_of([](Span<const float> x, Var<float> a, Var<int> trips) {
    Var<float> v = x[0] * a;
    bench::keep(v);
    for ([[maybe_unused]] auto trip : range(trips)) bench::timed([&] { v = x[0] * a; });
  });
  CHECK(repeated.timed["LDG"] == 1);
  CHECK(repeated.timed["FMUL"] == 1);

  const auto products = instructions_of([] {
    FragmentC<float> c(16, 8);
    const FragmentA<Half> a(16, 16);
    const FragmentB<Half> b(16, 8);
    bench::timed([&] { mma(c, a, b), mma(c, a, b); });
  });
  CHECK(products.timed["HMMA"] == 2);
  CHECK(products.kernel["LDL"] == 0);
}

TEST_CASE("a region repeats loads and work that came before it, in a branch too" *
          needs_nvdisasm()) {
  const auto loads = instructions_of([](Span<const int> x) {
    auto words = shared<int>(1);
    if_(thread_idx().x == 0, [&] {
      words[0] = x[x[0]];
      bench::timed([&] { bench::keep(x[x[0]] + words[0]); });
    });
  });
  CHECK(loads.timed["LDG"] == 2);
  CHECK(loads.timed["LDS"] == 1);

  const auto square =
      device_function([](Var<float> v) { return v * v; }, {.inlining = Inlining::never});
  const auto positions = instructions_of([&](Span<float> x) {
    const auto i = global_id();
    for (int round = 0; round < 2; ++round) {
      bench::timed([&] { x[i] = fma(cast<float>(thread_idx().x), cast<float>(i), 1.0f); });
    }
    bench::timed([&] { x[i] = square(x[i]); });
  });
  CHECK(positions.timed["FFMA"] == 2);
  CHECK(positions.timed["FMUL"] == 1);

  const auto in_memory = instructions_of([](Var<int> start) {
    auto next = local<int>(200);
    for (auto k : range(200)) next[k] = (k + start) % 200;
    bench::timed([&] { bench::keep(next[next[start]]); });
  });
  CHECK(in_memory.timed["LDL"] == 2);
}

TEST_CASE("no compiler drops what is kept, or knows what is opaque" * needs_nvdisasm()) {
  CHECK(instructions_of([](Span<const float> x) { bench::keep(x[0] * x[1]); }).kernel["FMUL"] == 1);
  CHECK(instructions_of([](Span<const Vec<int, 4>> x) {
          bench::keep(x[global_id()]);
        }).kernel["LDG.E.128"] == 1);
  const auto twins = instructions_of([] {
    for (int k = 0; k < 3; ++k) bench::keep(bench::opaque(2.0) * 3.0);
  });
  CHECK(twins.kernel["DMUL"] == 3);
  CHECK(instructions_of([] { bench::keep(shfl_xor(bench::opaque(1), 1)); }).kernel["SHFL"] == 1);
  const auto accesses = instructions_of([](Span<Vec<int, 4>> x) {
    for (int k = 0; k < 3; ++k) volatile_store(x[1], volatile_load(x[0]));
  });
  CHECK(accesses.kernel["LDG.E.128"] == 3);
  CHECK(accesses.kernel["STG.E.128"] == 3);
}

TEST_CASE("a region's instructions are found along its branches") {
  const auto counts = detail::SassReader(R"(
.text.k:
        /*0000*/                   PMTRIG 0x2 ;
        /*0010*/                   CS2R R2, SR_CLOCKLO ;
        /*0020*/               @P0 BRA `(.L_x_1) ;
.L_x_0:
        /*0030*/                   LDG.E.64 R4, desc[UR4][R4.64] ;
        /*0040*/                   CS2R R6, SR_CLOCKLO ;
        /*0050*/              @!P1 PMTRIG 0x3 ;
        /*0060*/                   LDG.E R4, desc[UR4][R4.64] ;
        /*0070*/                   EXIT ;
.L_x_1:
        /*0080*/                   FFMA R0, R0, R0, R0 ;
        /*0090*/                   BRA `(.L_x_0) ;
.L_x_2:
        /*00a0*/                   BRA `(.L_x_2);
        /*00b0*/                   NOP;
)")
                          .count();
  CHECK(counts.timed.all == decltype(counts.timed.all){{"BRA", 2}, {"FFMA", 1}, {"LDG.E.64", 1}});
  CHECK(counts.kernel["LDG"] == 2);
  CHECK(counts.kernel["LD"] + counts.kernel["NOP"] == 0);
  CHECK(counts.kernel["BRA"] == 2);
}

TEST_CASE("a rate that no hardware could reach gets a note") {
  const auto is_doubted = [](Mode mode, double bytes, double working_set, double operations,
                             std::optional<double> lanes = 1e6) {
    const bench::Measurement result{.mode = mode,
                                    .median = 1e-4,
                                    .bytes = bytes,
                                    .operations = operations,
                                    .working_set = working_set,
                                    .hardware = {.is_gpu = true,
                                                 .processors = 132,
                                                 .l2_bytes = 50 << 20,
                                                 .clock_hz = 2e9,
                                                 .peak_bandwidth = 4e12}};
    return contains(bench::detail::implausibility_note(result, lanes).value_or(""),
                    "probably removed");
  };
  CHECK_FALSE(is_doubted(Mode::cold, 4e8, 4e8, 6e9));
  CHECK(is_doubted(Mode::cold, 5e8, 5e8, 0));
  CHECK(is_doubted(Mode::hot, 6e8, 6e8, 0));
  CHECK_FALSE(is_doubted(Mode::hot, 6e8, 2e7, 0));  // From L2.
  CHECK(is_doubted(Mode::hot, 8e9, 2e4, 0));
  CHECK(is_doubted(Mode::hot, 0, 0, 8e9));
  CHECK(is_doubted(Mode::hot, 0, 0, 2e7, 32));                   // One warp.
  CHECK_FALSE(is_doubted(Mode::hot, 0, 0, 8e10, std::nullopt));  // On tensor cores.
}

TEST_CASE("a kernel whose loads were removed is reported as such" * needs_gpu()) {
  const auto x = zeros<float>(1 << 28);
  const auto read = kernel([](Span<const float> from) { [[maybe_unused]] auto unused = from[0]; });
  const auto result =
      bench::measure(bench::bind(read, {1, 1}, x), {.bytes = 4 * x.size(), .max_seconds = 0});
  check_contains(bench::Report(result).table(), {"probably removed", "NVRTC 1", "driver "});
}

TEST_CASE("a result records the modes of its kernels") {
  const auto modes_of = [](const bench::Work& work) {
    return bench::measure(work, {.mode = Mode::host, .max_seconds = 0, .min_samples = 1}).modes;
  };
  const auto plain = kernel([] {}), checked = kernel([] {}, {.checks = true, .fast_math = true});
  CHECK(modes_of([] {}).empty());
  CHECK(modes_of([&] { plain({1, 1}); }) == "default");
  CHECK(modes_of([&] { plain({1, 1}), checked({1, 1}); }) == "checks, fast_math");
}
