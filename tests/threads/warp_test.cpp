// Votes, shuffles, barriers, reductions and scans, against plain C++.
#include <array>
#include <cstdint>
#include <functional>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// Digits in base 3, modulo 2^32. `scale` is 3 to their number.
struct Digits {
  unsigned scale;
  std::uint64_t value;
  bool operator==(const Digits&) const = default;
};

}  // namespace

KILN_STRUCT(Digits, scale, value);

namespace {

/// Runs `body(put, thread)` in one block. Row k of the result is what each thread put k-th.
template <class T = unsigned, class Body>
std::vector<std::vector<T>> rows(int threads, Body body) {
  auto out = zeros<T>(32, threads);
  kernel([&](Span<T, 2> table) {
    int row = 0;
    const auto thread = thread_idx().x;
    body([&](auto value) { table(row++, thread) = value; }, thread);
  })({1, threads}, out);
  std::vector<std::vector<T>> result;
  result.reserve(32);
  for (int row = 0; row < 32; ++row) result.push_back(to_host(out.slice(row, row + 1)));
  return result;
}

template <class T = unsigned, class F>
std::vector<T> each(int threads, F value) {
  std::vector<T> result;
  result.reserve(static_cast<std::size_t>(threads));
  for (int thread = 0; thread < threads; ++thread) result.push_back(static_cast<T>(value(thread)));
  return result;
}

}  // namespace

TEST_CASE("lanes and their masks") {
  const auto got = rows(40, [](auto put, auto) {
    put(lane_id());
    for (auto mask : {lanemask_eq, lanemask_lt, lanemask_le, lanemask_gt, lanemask_ge})
      put(mask({}));
    put(active_mask());
  });
  const auto bit = [](int t) { return 1ULL << t % 32; };
  CHECK(got[0] == each(40, [](int t) { return t % 32; }));
  CHECK(got[1] == each(40, bit));
  CHECK(got[2] == each(40, [&](int t) { return bit(t) - 1; }));
  CHECK(got[3] == each(40, [&](int t) { return 2 * bit(t) - 1; }));
  CHECK(got[4] == each(40, [&](int t) { return ~(2 * bit(t) - 1); }));
  CHECK(got[5] == each(40, [&](int t) { return ~(bit(t) - 1); }));
  CHECK(got[6] == each(40, [](int t) { return t < 32 ? ~0U : 0xffU; }));
}

TEST_CASE("votes and matches leave out lanes that are missing or have returned") {
  const auto got = rows(40, [](auto put, auto t) {
    return_if(t == 0);
    put(ballot(t % 2 == 0));
    put(warp_any(t == 35));
    put(warp_all(t < 39));
    put(warp_uniform(t > 32));
    put(match_any(t % 4));
    put(match_any(cast<std::int64_t>(t % 2) << 40));
    put(match_all(select(t == 33, 0.5, 2.5)));
    put(syncthreads_count(t % 4 == 0));
    put(syncthreads_and(t > 0) + 2 * syncthreads_and(t > 1));
    put(syncthreads_or(t == 39) + 2 * syncthreads_or(t == 0));
  });
  const auto live = [](int t) { return t < 32 ? ~1U : 0xffU; };
  const auto expect = [](auto value) {
    return each(40, [&](int t) { return t == 0 ? 0U : static_cast<unsigned>(value(t)); });
  };
  CHECK(got[0] == expect([&](int t) { return 0x55555555U & live(t); }));
  CHECK(got[1] == expect([](int t) { return t >= 32; }));
  CHECK(got[2] == expect([](int t) { return t < 32; }));
  CHECK(got[3] == expect([](int t) { return t < 32; }));
  CHECK(got[4] == expect([&](int t) { return 0x11111111U << t % 4 & live(t); }));
  CHECK(got[5] == expect([&](int t) { return 0x55555555U << t % 2 & live(t); }));
  CHECK(got[6] == expect([](int t) { return t < 32 ? ~1U : 0U; }));
  CHECK(got[7] == expect([](int) { return 9; }));
  CHECK(got[8] == expect([](int) { return 1; }));
  CHECK(got[9] == expect([](int) { return 1; }));
}

TEST_CASE("shuffles, at the edges of a warp and of narrower groups") {
  const auto got = rows<int>(64, [](auto put, auto t) {
    put(shfl(t, 5));
    put(shfl(t, t + 1, {.width = 8}));
    put(shfl(t, -1));
    put(shfl_up(t, 3));
    put(shfl_up(t, 3, {.width = 16}));
    put(shfl_down(t, 3));
    put(shfl_down(t, 3, {.width = 4}));
    put(shfl_xor(t, 17));
    put(shfl_xor(t, 8, {.width = 8}));
    put(shfl_xor(cast<std::int8_t>(-t), 1));
    put(shfl_xor(t % 3 == 0, 1));
    put(shfl_xor(t * 0x1p40 + t, 2) - (t ^ 2) * 0x1p40);
    put(shfl_xor(Var<Digits>{t, cast<std::uint64_t>(t) << 33}, 4).value >> 33);
  });
  const auto expect = [](auto value) { return each<int>(64, value); };
  CHECK(got[0] == expect([](int t) { return t / 32 * 32 + 5; }));
  CHECK(got[1] == expect([](int t) { return t / 8 * 8 + (t + 1) % 8; }));
  CHECK(got[2] == expect([](int t) { return t | 31; }));
  CHECK(got[3] == expect([](int t) { return t % 32 < 3 ? t : t - 3; }));
  CHECK(got[4] == expect([](int t) { return t % 16 < 3 ? t : t - 3; }));
  CHECK(got[5] == expect([](int t) { return t % 32 > 28 ? t : t + 3; }));
  CHECK(got[6] == expect([](int t) { return t % 4 > 0 ? t : t + 3; }));
  CHECK(got[7] == expect([](int t) { return t ^ 17; }));
  CHECK(got[8] == expect([](int t) { return t & ~8; }));
  CHECK(got[9] == expect([](int t) { return -(t ^ 1); }));
  CHECK(got[10] == expect([](int t) { return (t ^ 1) % 3 == 0; }));
  CHECK(got[11] == expect([](int t) { return t ^ 2; }));
  CHECK(got[12] == expect([](int t) { return t ^ 4; }));
}

TEST_CASE("a shuffle goes by the value of its distance, whatever its size and sign") {
  const auto got = rows<int>(32, [](auto put, auto t) {
    put(shfl_down(t, 33));
    put(shfl_up(t, 32U));
    put(shfl_xor(t, 33));
    put(shfl_down(t, t + (Index{1} << 32) + 1));
    put(shfl_up(t, cast<std::uint64_t>(t - t - 1)));
    put(shfl_down(t, -2));
    put(shfl_up(t, 3 * t - 40, {.width = 16}));
    put(shfl(t, t - (Index{1} << 32) - 1, {.width = 8}));
  });
  const auto expect = [](auto value) { return each<int>(32, value); };
  for (std::size_t k = 0; k < 5; ++k) CHECK(got[k] == expect([](int t) { return t; }));
  CHECK(got[5] == expect([](int t) { return t < 2 ? t : t - 2; }));
  CHECK(got[6] == expect([](int t) { return (40 - 2 * t) >> 4 == t >> 4 ? 40 - 2 * t : t; }));
  CHECK(got[7] == expect([](int t) { return t / 8 * 8 + (t + 7) % 8; }));
}

TEST_CASE("a distance that is known in the end costs a shuffle nothing") {
  const auto cubin = [](auto distance) {
    const auto body = [&](Span<int> x) { x[lane_id()] = shfl_down(x[lane_id()], distance()); };
    return kernel(body, {.name = "shift"}).compile(Arch{90}).cubin();
  };
  CHECK(cubin([] { return Var<int>(1) << 2; }).size() == cubin([] { return 4; }).size());
}

TEST_CASE("each side of a branch works under its own mask") {
  const auto got = rows(32, [](auto put, auto t) {
    const auto thirds = ballot(t % 3 == 0);
    const auto slots = shared<int>(32);
    if_(t % 3 == 0, [&] {
      put(ballot(t < 10, {.mask = thirds}));
      put(shfl(t, 30, {.mask = thirds}));
      put(warp_reduce(t, std::plus<>{}, {.mask = thirds}));
    }).else_([&] {
      slots[t] = t;
      syncwarp(~thirds);
      put(slots[31]);
      put(warp_scan(1, std::plus<>{}, {.width = 16, .mask = ~thirds}));
    });
    syncwarp();
    put(warp_reduce(t, [](auto a, auto b) { return max(a, b); }, {.width = 8}));
  });
  CHECK(got[0] == each(32, [](int t) { return t % 3 == 0 ? 0b1001001001 : 0; }));
  CHECK(got[1] == each(32, [](int t) { return t % 3 == 0 ? 30 : 0; }));
  CHECK(got[2] == each(32, [](int t) { return t % 3 == 0 ? 165 : 0; }));
  CHECK(got[3] == each(32, [](int t) { return t % 3 == 0 ? 0 : 31; }));
  CHECK(got[4] == each(32, [](int t) { return t % 3 == 0 ? 0 : t - t / 3 - t / 16 * 10; }));
  CHECK(got[5] == each(32, [](int t) { return t | 7; }));
}

TEST_CASE("reductions and scans keep the order of threads, in blocks of any shape") {
  // Associative, but not commutative.
  const auto join = []<class A>(const A& left, const A& right) {
    return A{left.scale * right.scale, (left.value * right.scale + right.value) & 0xffffffffU};
  };
  const auto combine = kernel(
      [&](Span<const bool> takes_part, Span<Digits, 3> out) {
        const auto t =
            (thread_idx().z * block_dim().y + thread_idx().y) * block_dim().x + thread_idx().x;
        return_if(!takes_part[t]);
        for (auto trip : range(out.extent(0))) {
          const Var<Digits> own{3U, cast<std::uint64_t>(t + trip)};
          out(trip, t, 0) = warp_reduce(own, join);
          out(trip, t, 1) = warp_scan(own, join);
          out(trip, t, 2) = block_reduce(own, join);
          out(trip, t, 3) = block_scan(own, join);
          out(trip, t, 4) = block_exclusive_scan(own, Digits{3, 7}, join);
        }
      },
      {.sanitize = true, .max_threads = 1024});

  const std::array<bool (*)(int), 3> patterns{[](int) { return true; },
                                              [](int t) { return t < 45; },
                                              [](int t) { return t % 7 > 2 && t / 32 % 3 != 0; }};
  for (const Dim3 block :
       {Dim3(1), Dim3(20), Dim3(32), Dim3(33), Dim3(7, 9), Dim3(5, 6, 7), Dim3(1024)}) {
    for (const auto takes_part : patterns) {
      const int threads = static_cast<int>(block.x * block.y * block.z);
      std::vector<Digits> expected;
      for (int trip = 0; trip < 2; ++trip) {
        const auto fold = [&](int first, int last, Digits sum = {1, 0}) {
          for (int t = first; t < std::min(last, threads); ++t) {
            if (takes_part(t)) sum = join(sum, Digits{3, static_cast<std::uint64_t>(t + trip)});
          }
          return sum;
        };
        const Digits total = fold(0, threads);
        for (int t = 0; t < threads; ++t) {
          const int warp = t / 32 * 32;
          for (const Digits& value : {fold(warp, warp + 32), fold(warp, t + 1), total,
                                      fold(0, t + 1), fold(0, t, {3, 7})}) {
            expected.push_back(takes_part(t) ? value : Digits{});
          }
        }
      }
      std::array<bool, 1024> flags{};
      for (int t = 0; t < threads; ++t) flags[static_cast<std::size_t>(t)] = takes_part(t);
      auto out = zeros<Digits>(2, threads, 5);
      combine({1, block}, to_device(flags), out);
      CAPTURE(threads);
      CHECK((to_host(out) == expected));
    }
  }
}

TEST_CASE("a sum gives every thread the same bits") {
  const auto got = rows<float>(100, [](auto put, auto t) {
    put(block_reduce(1.0f / cast<float>(t + 1)));
    put(block_scan(2.0f));
    put(block_exclusive_scan(2.0f, 1));
  });
  CHECK(got[0][0] == doctest::Approx(5.187378));
  CHECK(got[0] == std::vector(100, got[0][0]));
  CHECK(got[1] == each<float>(100, [](int t) { return 2 * t + 2; }));
  CHECK(got[2] == each<float>(100, [](int t) { return 2 * t + 1; }));
}

TEST_CASE("sums of flags and of narrow integers do not wrap") {
  const auto body = [](Span<int> x) {
    const Var<std::uint8_t> byte = 200;
    x[thread_idx().x] = block_reduce(byte) + warp_scan(byte > 0);
  };
  CHECK(run(Ints(3), body, {1, 3}) == Ints{601, 602, 603});
}

TEST_CASE("a bad width or mask is refused with its line") {
  check_throws<TraceError>([] { kernel([] { shfl(1, 0, {.width = 12}); }); },
                           {here(-1), ".width is 12"});
  check_throws<TraceError>([] { kernel([] { syncwarp(0); }); }, {here(), ".mask is 0"});
}

TEST_CASE("fences, sleep and breakpoint become their instructions") {
  const std::string ptx = kernel([] {
                            threadfence_block();
                            threadfence();
                            threadfence_system();
                            nanosleep(32);
                            breakpoint();
                          })
                              .compile(Arch{90})
                              .ptx();
  check_contains(ptx, {"membar.cta", "membar.gl", "membar.sys", "nanosleep.u32", "brkpt"});
}
