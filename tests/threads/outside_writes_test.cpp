// What a kernel only reads may be written by the host, a peer or another stream while it runs.
#include <atomic>
#include <bit>
#include <cstdint>
#include <functional>
#include <thread>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// Whether a view that is read before and after `between` is taken to be constant.
bool assumes_constant(const std::function<void(Span<int>)>& between) {
  const auto read = device_function([](Span<const float> data) { return data[0]; });
  const auto twice = kernel([&](Span<int> flag, Span<const float> data, Span<float> out) {
    const Var<float> before = data[0];
    between(flag);
    out[0] = read(data) - before;
  });
  const std::string ptx = twice.compile(Arch{90}).ptx();
  const std::size_t first = ptx.find("ld.global.f32");
  const bool reads_twice = first != std::string::npos && first != ptx.rfind("ld.global.f32");
  return contains(ptx, "ld.global.nc") || !reads_twice;
}

}  // namespace

TEST_CASE("a view is read again after whatever can tell of an outside write") {
  using Flag = Span<int>;
  static constexpr AtomicOptions acquire{.order = std::memory_order_acquire};
  CHECK_FALSE(assumes_constant([](Flag flag) { atomic_load(flag[0], acquire); }));
  CHECK_FALSE(assumes_constant([](Flag flag) { atomic_add(flag[0], 1, acquire); }));
  CHECK_FALSE(assumes_constant([](Flag) { threadfence_system(); }));
  CHECK_FALSE(assumes_constant([](Flag) { grid_sync(); }));
  CHECK_FALSE(assumes_constant([](Flag) { inline_ptx({"fence.acq_rel.sys;"}); }));
  CHECK_FALSE(assumes_constant([](Flag) { device_function([] { threadfence(); })(); }));
  CHECK_FALSE(assumes_constant(
      [](Flag flag) { while_([&] { return atomic_add(flag[0], 0) == 0; }, [&] { ++flag[1]; }); }));
  CHECK_FALSE(assumes_constant(
      [](Flag flag) { while_([&] { return ldcv(flag[0]) == 0; }, [&] { ++flag[1]; }); }));
}

TEST_CASE("a view stays constant across barriers, shuffles, counts and tickets") {
  CHECK(assumes_constant([](Span<int> flag) {
    flag[1] = block_reduce(shfl_xor(flag[1], 1));
    atomic_max(flag[2], 3);
    flag[atomic_add(flag[0], flag[3])] = 1;
  }));
  CHECK(assumes_constant([](Span<int> flag) {
    while_([&] { return atomic_add(flag[0], 1) < 9; }, [&] { ++flag[1]; });
  }));
}

TEST_CASE("a running kernel sees each value that the host hands it" * needs_gpu()) {
  constexpr int rounds = 8;
  static constexpr AtomicOptions acquire{std::memory_order_acquire, MemoryScope::system};
  static constexpr AtomicOptions release{std::memory_order_release, MemoryScope::system};
  auto turn = zeros<int>(Memory::mapped, 1), mail = zeros<int>(Memory::mapped, 1);
  auto seen = zeros<int>(rounds);
  kernel([](Span<int> turn, Span<const int> mail, Span<int> out) {
    for (const auto k : range(rounds).unroll()) {
      atomic_store(turn[0], 2 * k + 1, release);
      while_([&] { return atomic_load(turn[0], acquire) % 2 != 0; }, [] { nanosleep(20); });
      out[k] = mail[0];
    }
  })({1, 1}, turn, mail, seen);
  const std::atomic_ref<int> whose(host_span(turn)[0]);
  for (int k = 0; k < rounds; ++k) {
    while (whose.load() % 2 == 0) std::this_thread::yield();
    host_span(mail)[0] = k + 1;
    ++whose;
  }
  CHECK(to_host(seen) == Ints{1, 2, 3, 4, 5, 6, 7, 8});
}

TEST_CASE("parallel_for loads no element ahead of code that may change it") {
  auto x = zeros<int>(4096), y = zeros<int>(4096);
  parallel_for(
      4096,
      [](auto i, auto in, auto out, auto address) {
        inline_cuda({.code = "((int*)$0)[$1] = 7;", .cpu = "((int*)$0)[$1] = 7;"}, address, i);
        out[i] = in[i];
      },
      x, y, std::bit_cast<std::uint64_t>(x.data()));
  CHECK(to_host(y) == Ints(4096, 7));
}
