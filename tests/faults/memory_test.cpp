// How much of the host's memory kiln holds, and what happens when it runs out. With
// KILN_TEST_FULL=1, the counts are those of the manual.
#include <sys/resource.h>

#include <atomic>
#include <fstream>
#include <thread>

#include <kiln/core/os/threads.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

constexpr Index kib = 1024, mib = 1024 * kib;
const bool is_full = std::getenv("KILN_TEST_FULL") != nullptr;

/// Sanitizers keep freed memory, and reserve terabytes of addresses.
const doctest::skip unsanitized(contains(KILN_TEST_CXX_FLAGS, "-fsanitize"));

struct Footprint {
  Footprint() {
    std::ifstream("/proc/self/statm") >> addresses >> resident;
    addresses *= ::getpagesize();
    resident *= ::getpagesize();
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) ++mappings;
  }

  Index addresses = 0, resident = 0, mappings = 0;
};

/// Makes, launches and drops a kernel for each number.
void run_distinct_kernels(int first, int count, int threads) {
  std::atomic<int> next = first, wrong = 0;
  const auto work = [&] {
    for (int number = 0; (number = next++) < first + count;) {
      const auto body = [=](Span<int> x) {
        for (auto i : grid_stride(x.size())) x[i] = number * x[i] + 1;
      };
      const KernelOptions options{.name = "distinct " + std::to_string(number)};
      if (run({1}, body, {1, 32}, options)[0] != number + 1) ++wrong;
    }
  };
  std::vector<std::jthread> helpers;
  for (int k = 1; k < threads; ++k) helpers.emplace_back(work);
  work();
  helpers.clear();
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE("launches hold no memory" * unsanitized) {
  const int launches = is_full ? 1'000'000 : 100'000;
  const auto add = kernel([](Span<int> x) { x[0] += 1; });
  auto total = zeros<int>(1);
  const auto launch = [&](int count) {
    for (int k = 0; k < count; k += 100) {
      const Stream stream;
      const StreamScope scope(stream, {.synchronize = true});
      for (int inner = 0; inner < 100; ++inner) add({1, 1}, total);
      Event().record(stream);
      zeros<int>(1 + k % 1000);
    }
  };
  launch(10'000);
  const Footprint before;
  launch(launches);
  const Index growth = Footprint().resident - before.resident;
  MESSAGE(launches, " launches added ", growth / kib, " KiB");
  CHECK(growth < mib);
  CHECK(to_host(total) == Ints{10'000 + launches});
}

TEST_CASE("each distinct kernel holds no more than the manual says" * unsanitized) {
  const int kernels = is_full ? 10'000 : 50;
  const int threads = is_full ? detail::usable_cores() : 1;
  const WithoutCrossCheck quiet;
  const TemporaryFolder cache;
  const ScopedVariable variable("KILN_CACHE_DIR", cache.path());
  run_distinct_kernels(2, 10 * threads, threads);
  const Footprint before;
  constexpr int steps = 10;
  for (int done = kernels / steps; done <= kernels; done += kernels / steps) {
    run_distinct_kernels(100'000 + done, kernels / steps, threads);
    const Footprint after;
    const Index bytes = after.resident - before.resident,
                mappings = after.mappings - before.mappings;
    MESSAGE(done, " kernels added ", bytes / kib, " KiB and ", mappings, " mappings");
    CHECK(bytes < done * 80 * kib + threads * mib);
    CHECK(mappings < 3 * done + 20 * threads);
  }
}

TEST_CASE("child: run out of addresses" * doctest::skip()) {
  const auto add = kernel(
      [](Span<int> x) {
        syncthreads();
        atomic_add(x[0], 1);
      },
      {.optimize = false});
  const auto keep = kernel([](Span<int> x) {
    const auto own = local<int>(100000);
    own[x[0]] = 1;
    syncthreads();
    x[0] += own[x[0]];
  });
  auto total = zeros<int>(1);
  add({1, 1}, total);
  static_cast<void>(keep.compile(total));
  const auto addresses = static_cast<rlim_t>(Footprint().addresses + 100 * mib);
  const rlimit limit{addresses, addresses};
  REQUIRE(::setrlimit(RLIMIT_AS, &limit) == 0);

  std::vector<Array<char>> hoard;
  check_throws<OutOfMemory>(
      [&] {
        while (hoard.size() < 100) hoard.push_back(empty<char>(40 * mib));
      },
      {here(-2), "cannot allocate 41943040 bytes"});
  check_throws<OutOfMemory>([&] { add({1, 1024}, total); }, {"stacks", "1024 threads"});
  check_throws<OutOfMemory>([&] { keep({1, 1}, total); }, {"cannot map stacks"});
  hoard.clear();
  add({1, 64}, total);
  CHECK(to_host(total) == Ints{65});
}

TEST_CASE("the CPU device runs out of memory for arrays or stacks, and goes on" * unsanitized) {
  const Outcome outcome = run_in_child("child: run out of addresses", {"KILN_DEVICE=cpu"});
  CHECK_MESSAGE(outcome.succeeded, outcome.output);
}
