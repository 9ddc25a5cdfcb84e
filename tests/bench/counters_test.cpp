// Hardware counters, and what they say bounds a kernel.
#include <kiln/bench.hpp>
#include <kiln/bench/counters/limiter.hpp>
#include <kiln/tile.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;
using bench::Measurement;

namespace {

const bench::Options counted{
    .mode = bench::Mode::hot, .max_seconds = 0, .min_samples = 1, .counters = true};

Measurement count(const bench::Work& work) { return bench::measure(work, counted); }

doctest::skip needs_counters() {
  if (!Device::current().is_gpu()) return true;
  static const bool has_them = count([] { kernel([] {})({1, 1}); }).counters.has_value();
  return !has_them;
}

Launch whole_card(int threads = 256) { return {8 * Device::current().processors(), threads}; }

bench::Counters check_limiter(const std::string& name, const bench::Work& work) {
  const Measurement result = count(work);
  INFO(bench::Report(result).csv());
  CHECK(result.limiter.substr(0, result.limiter.find(':')) == name);
  return result.counters.value();
}

}  // namespace

TEST_CASE("without counters the time still comes, with a note" * needs_cpu()) {
  const Measurement result = count([] { kernel([] {})({1, 1}); });
  CHECK(result.median > 0);
  CHECK_FALSE(result.counters);
  check_contains(result.notes.at(0), {"no counters", "need a GPU"});
}

TEST_CASE("the limiter blames a habit only where it is what bounds the kernel") {
  bench::detail::Profile profile;
  const auto limiter = [&](int widest = 4) { return bench::detail::find_limiter(profile, widest); };
  profile.active = 1;
  profile.global_sectors = 1000;
  profile.sectors_per_request = 16;
  profile.dram = 0.9;
  check_contains(limiter(),
                 {"uncoalesced access: 16.0 sectors for each request, where 4 would do"});
  check_contains(limiter(16), {"DRAM: at 90% of its peak"});
  profile.fma = profile.issue = 0.95;
  check_contains(limiter(), {"FMA: at 95%"});
  profile.fma = profile.issue = profile.dram = profile.occupancy = 0.02;
  profile.memory_stalls = 100;
  check_contains(limiter(), {"latency:", "global or local memory", "occupancy of 2%"});
}

TEST_CASE("counters name the level of memory that bounds a kernel" * needs_counters()) {
  const auto read = kernel([](Span<const Vec<int, 4>> x) {
    for (int k = 0; k < 4; ++k)
      bench::keep(ldcg(x[(global_id() + k * global_size()) & (x.size() - 1)]));
  });
  const auto large = zeros<Vec<int, 4>>(1 << 25), small = zeros<Vec<int, 4>>(1 << 17);
  const auto counters = check_limiter("DRAM", [&] { read(cover(1 << 23), large); });
  CHECK(counters.sectors_per_request == doctest::Approx(16).epsilon(0.01));
  CHECK(counters.spill_bytes == 0);
  CHECK(check_limiter("L2", [&] { read(cover(1 << 23), small); }).dram < 0.1);
}

TEST_CASE("counters find uncoalesced access, bank conflicts, spills and atomics" *
          needs_counters()) {
  auto x = zeros<float>(1 << 26);
  const auto strided = kernel(
      [](Span<const float> from, Var<int> stride) { bench::keep(from[global_id() * stride]); });
  for (const int stride : {2, 32}) {
    CHECK(check_limiter("uncoalesced access", [&] {
            strided(cover(x.size() / stride), x, stride);
          }).sectors_per_request == doctest::Approx(std::min(4 * stride, 32)).epsilon(0.01));
  }

  const auto banks = kernel([](Var<int> stride) {
    auto words = shared<int>(1024);
    for (auto k : range(thread_idx().x, 1024, 256)) words[k] = 0;
    syncthreads();
    for ([[maybe_unused]] auto k : range(512))
      bench::keep(volatile_load(words[lane_id() * stride]));
  });
  const auto conflicted = check_limiter("bank conflicts", [&] { banks(whole_card(), 8); });
  CHECK(conflicted.bank_conflicts / conflicted.shared_wavefronts ==
        doctest::Approx(7.0 / 8).epsilon(0.02));

  const auto crowded = kernel(
      [](Span<float> y) {
        std::vector<Var<float>> values;
        for (int k = 0; k < 96; ++k) values.push_back(bench::opaque(float(k)));
        for ([[maybe_unused]] auto trip : range(64).unroll(1)) {
          for (std::size_t k = 0; k < 96; ++k)
            values[k] = fma(values[k], values[(k + 37) % 96], 1.0f);
        }
        for (const auto& value : values) y[global_id()] += value;
      },
      {.max_registers = 32});
  CHECK(check_limiter("spills", [&] { crowded(whole_card(), x); }).spill_bytes > 1e8);

  const auto add = kernel([](Span<float> to) {
    for (int k = 0; k < 8; ++k) atomic_add(to[(global_id() + 4096 * k) & (to.size() - 1)], 1.0f);
  });
  for (const Index counters : {1, 64, 1 << 16})
    check_limiter("atomics", [&] { add(cover(1 << 20), x.slice(0, counters)); });
}

TEST_CASE("counters name the pipe that bounds a kernel, or else latency" * needs_counters()) {
  const auto fmas = kernel([] {
    Var<float> v = bench::opaque(1.0f);
    for ([[maybe_unused]] auto trip : range(100)) {
      for (int k = 0; k < 128; ++k) v = fma(v, v, 1.0f);
    }
    bench::keep(v);
  });
  CHECK(check_limiter("FMA", [&] { fmas(whole_card()); }).fma > 0.8);
  CHECK(check_limiter("latency", [&] { fmas({1, 32}); }).occupancy < 0.05);

  const auto products = kernel([] {
    FragmentA<Half> a(16, 16);
    FragmentB<Half> b(16, 32);
    FragmentC<float> c(16, 32);
    a.fill(bench::opaque(Half(1)));
    b.for_each([](auto& item) { item = bench::opaque(Half(1)); });
    for ([[maybe_unused]] auto trip : range(1000)) mma(c, a, b);
    c.for_each([](auto& item) { bench::keep(item); });
  });
  check_limiter("tensor cores", [&] { products(whole_card()); });

  const auto chase = kernel([](Span<const int> next) {
    Var<Index> at = global_id() * 4099;
    for ([[maybe_unused]] auto trip : range(200)) at = (at + next[at] + 65599) & (next.size() - 1);
    bench::keep(at);
  });
  const auto ring = zeros<int>(1 << 26);
  check_limiter("latency", [&] { chase({32, 32}, ring); });
}

TEST_CASE("counting leaves in-place work as the timed calls left it" * needs_counters()) {
  auto x = zeros<int>(100);
  const auto add = kernel([](Span<int> y) { ++y[global_id()]; });
  auto options = counted;
  options.mode = bench::Mode::cold;
  Ints seen;
  options.setup = [&] { seen.push_back(x[0].item()); };
  const Measurement result = bench::measure([&] { add({1, 100}, x), add({1, 1}, x); }, options);
  check_contains(result.notes.back(), {"the longest of 2 kernels"});
  REQUIRE(seen.size() > 4);
  CHECK(seen[seen.size() - 3] == seen.back());
  CHECK(x[0].item() == seen.back());

  const bench::Report both = bench::compare(
      {{"a", bench::bind(add, {1, 100}, x)}, {"b", bench::bind(add, {2, 50}, x)}}, counted);
  CHECK((both[0].counters && both[1].counters));
  CHECK(x[0].item() == seen.back());
}
