// Classic bugs, each of which the sanitizer must name, and correct kernels, which it must pass.
#include <cstdint>
#include <string>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

struct Padded {
  std::int8_t tag;
  int value;
};

}  // namespace

KILN_STRUCT(Padded, tag, value);

namespace {

using Cells = Span<int>;

/// Gives the kernel 256 zeros.
template <class Body>
Ints sanitized(const Launch& launch, Body body) {
  return run(Ints(256), body, launch,
             {.name = "planted", .lineinfo = Device::current().is_gpu(), .sanitize = true});
}

/// On a GPU the bug just runs, for compute-sanitizer to judge.
template <class Body>
void check_reports(const Launch& launch, Body body, Parts parts) {
  if (Device::current().is_gpu()) return void(sanitized(launch, body));
  const WithoutCrossCheck quicker;
  check_throws<RaceError>([&] { sanitized(launch, body); }, parts);
}

/// The line that is so many below the start of the test.
std::string line(unsigned below) {
  return "sanitizer_test.cpp:" +
         std::to_string(doctest::getContextOptions()->currentTest->m_line + below) + ":";
}

std::string witness(const std::string& place, int block, int thread, const std::string& action) {
  return place + " block (" + std::to_string(block) + ", 0, 0), thread (" + std::to_string(thread) +
         ", 0, 0) " + action;
}

}  // namespace

TEST_SUITE_BEGIN("planted bugs" * needs_cpu());

TEST_CASE("bug: no barrier between filling a tile and reading it") {
  const auto body = [](Cells x) {
    const auto t = thread_idx().x;
    const auto tile = shared<int>(64);
    tile[t] = t;
    x[t] = tile[63 - t];
  };
  const std::string write = line(4), read = line(5);
  check_reports({1, 64}, body,
                {"data race in shared memory", "kernel \"planted\"",
                 witness(write, 0, 32, "writes"), witness(read, 0, 31, "read")});
}

TEST_CASE("bug: no barrier before a tile is filled again") {
  const auto body = [](Cells x) {
    const auto t = thread_idx().x;
    const auto tile = shared<int>(64);
    for (auto trip : range(4)) {
      tile[t] = trip;
      syncthreads();
      x[t] += tile[63 - t];
    }
  };
  check_reports({1, 64}, body, {"data race in shared memory", line(5), line(7)});
}

TEST_CASE("bug: a reduction trusts a warp to run in step") {
  const auto body = [](Cells x) {
    const auto t = thread_idx().x;
    const auto sums = shared<int>(64);
    sums[t] = t;
    syncthreads();
    if_(t < 32, [&] {
      for (int step = 32; step > 0; step /= 2) sums[t] += sums[t + step];
      x[t] = sums[t];
    });
  };
  check_reports({1, 64}, body, {"data race in shared memory", line(7), "syncwarp()"});
}

TEST_CASE("bug: a scan updates in place") {
  const auto body = [](Cells x) {
    const auto t = thread_idx().x;
    const auto sums = dynamic_shared<int>();
    sums[t] = 1;
    for (int step = 1; step < 64; step *= 2) {
      syncthreads();
      if_(t >= step, [&] { sums[t] += sums[t - step]; });
    }
    x[t] = sums[t];
  };
  check_reports({1, 64, 256}, body, {"data race in shared memory", line(7)});
}

TEST_CASE("bug: syncwarp stands where two warps exchange") {
  const auto body = [](Cells x) {
    const auto t = thread_idx().x;
    const auto tile = shared<int>(64);
    tile[t] = t;
    syncwarp();
    x[t] = tile[t ^ 32];
  };
  check_reports({1, 64}, body, {witness(line(4), 0, 32, "writes"), witness(line(6), 0, 0, "read")});
}

TEST_CASE("bug: a histogram is cleared with no barrier after") {
  const auto body = [](Cells x) {
    const auto t = thread_idx().x;
    const auto bins = shared<int>(64);
    bins[t] = 0;
    atomic_add(bins[t / 2], 1);
    syncthreads();
    x[t] = bins[t];
  };
  check_reports({1, 64}, body,
                {witness(line(5), 0, 1, "updates atomically"), witness(line(4), 0, 0, "wrote")});
}

TEST_CASE("bug: a histogram is never cleared") {
  const auto body = [](Cells x) {
    const auto bins = shared<int>(64);
    atomic_add(bins[thread_idx().x % 8], 1);
    syncthreads();
    x[thread_idx().x] = bins[0];
  };
  check_reports({1, 64}, body, {"no thread has written", line(3)});
}

TEST_CASE("bug: a later block reads shared memory that only an earlier one wrote") {
  const auto body = [](Cells x) {
    const auto tile = shared<int>(32);
    if_(global_id() < 60, [&] { tile[thread_idx().x] = 1; });
    x[global_id()] = tile[thread_idx().x];
  };
  check_reports({2, 32}, body, {"no thread has written", witness(line(4), 1, 28, "read")});
}

TEST_CASE("bug: a sum in global memory is not atomic") {
  const auto body = [](Cells x) { x[0] += 1; };
  check_reports({1, 64}, body,
                {"data race in global memory", witness(line(1), 0, 1, "reads"),
                 witness(line(1), 0, 0, "wrote")});
}

TEST_CASE("bug: syncthreads stands where blocks exchange") {
  const auto body = [](Cells x) {
    x[global_id()] = 1;
    syncthreads();
    x[128 + global_id()] = x[global_id() ^ 32];
  };
  check_reports(
      {2, 32}, body,
      {"between blocks", witness(line(2), 1, 0, "writes"), witness(line(4), 0, 0, "read")});
}

TEST_CASE("bug: a flag is raised with no fence, or with one for the block only") {
  for (const bool has_block_fence : {false, true}) {
    const auto body = [&](Cells x) {
      x[2 + block_idx().x] = 1;
      if (has_block_fence) threadfence_block();
      if_(atomic_add(x[0], 1) == 1, [&] { x[1] = x[2] + x[3]; });
    };
    check_reports({2, 1}, body, {"between blocks", line(3), line(5)});
  }
}

TEST_CASE("bug: data is written after the fence that should publish it") {
  const auto body = [](Cells x) {
    threadfence();
    x[2 + block_idx().x] = 1;
    if_(atomic_add(x[0], 1) == 1, [&] { x[1] = x[2] + x[3]; });
  };
  check_reports({2, 1}, body, {"between blocks", line(3), line(4)});
}

TEST_CASE("bug: blocks share an atomic that has the scope of one") {
  const auto body = [](Cells x) { atomic_add(x[0], 1, {.scope = MemoryScope::block}); };
  check_reports({2, 32}, body, {line(1), "MemoryScope::block"});
}

TEST_CASE("bug: a byte overlaps another thread's word, in a device function") {
  const auto clear = device_function([](Span<std::int8_t> bytes) { bytes[3] = 0; });
  const auto body = [&](Cells x) {
    if_(thread_idx().x == 0, [&] { x[0] = 1; });
    if_(thread_idx().x == 1, [&] { clear(as<std::int8_t>(x)); });
  };
  check_reports({1, 2}, body, {witness(line(1), 0, 1, "writes"), witness(line(3), 0, 0, "wrote")});
}

TEST_CASE("bug: a barrier is inside a branch") {
  const auto body = [](Cells x) {
    if_(thread_idx().x < 48, [&] {
      syncthreads();
      x[thread_idx().x] = 1;
    });
  };
  check_reports(
      {1, 64}, body,
      {"not all threads", witness(line(3), 0, 0, "waits"), "thread (48, 0, 0) reached the end"});
}

TEST_CASE("bug: each side of a branch has its own barrier") {
  const auto body = [](Cells x) {
    if_(thread_idx().x < 16, [] { syncthreads(); });
    x[thread_idx().x] = 1;
    if_(thread_idx().x >= 16, [] { syncthreads(); });
  };
  check_reports({1, 64}, body, {witness(line(2), 0, 0, "waits"), witness(line(4), 0, 16, "waits")});
}

TEST_CASE("bug: half a warp shuffles under the full mask") {
  const auto body = [](Cells x) {
    if_(lane_id() < 16, [&] { x[lane_id()] = shfl_down(lane_id(), 8); });
  };
  check_reports({1, 32}, body, {"not all lanes", line(2), "thread (16, 0, 0)"});
}

TEST_CASE("bug: a lane is not in the mask that it gives") {
  const auto body = [](Cells) { syncwarp(0xffff); };
  check_reports({1, 17}, body, {"not in its mask", witness(line(1), 0, 16, "waits")});
}

TEST_SUITE_END();

// This one would hang a GPU.
TEST_CASE("bug: a flag is polled with plain reads" * needs_cpu()) {
  const auto body = [](Cells x) {
    if_(block_idx().x == 1, [&] { x[0] = 1; });
    while_([&] { return x[0] == 0; }, [] {});
  };
  check_reports({2, 1}, body, {witness(line(2), 1, 0, "writes"), witness(line(3), 0, 0, "read")});
}

TEST_CASE("correct: barriers, syncwarp, early returns, neighbouring bytes and padded structs") {
  const CaughtWarnings ignored;
  const Ints x = sanitized({3, 64}, [](Cells out) {
    const auto t = thread_idx().x;
    return_if(t >= 60);
    const auto tile = shared<Padded>(64);
    const auto bytes = shared<std::int8_t>(64);
    const auto own = local<int>(2);
    const auto scratch = heap_array<int>(2);
    scratch[0] = t;
    own[t % 2] = scratch[0];
    tile[t].tag = bytes[t] = 1;
    tile[t].value = own[t % 2];
    syncwarp();
    const Var<Padded> neighbour = tile[t ^ 1];
    out[global_id()] = syncthreads_count(neighbour.tag) + neighbour.value;
    tile[t].value = bytes[59 - t];
    // Lanes 0 and 2 meet only through lane 1.
    if_(t < 2, [] { syncwarp(0b011); });
    if_(t == 1 || t == 2, [] { syncwarp(0b110); });
    if_(t == 2, [&] { out[global_id()] += tile[0].value; });
    atomic_max(out[255], block_reduce(t));
  });
  CHECK(Ints{x[0], x[66], x[255]} == Ints{61, 64, 1770});
}

TEST_CASE("correct: the last block sums what the others published") {
  const CaughtWarnings ignored;
  for (const bool all_fence : {false, true}) {
    const Ints x = sanitized({6, 40}, [&](Cells out) {
      const auto is_last = shared<bool>(1);
      out[2 + global_id()] = 1;
      if (all_fence) threadfence();
      syncthreads();
      if_(thread_idx().x == 0, [&] {
        if (!all_fence) threadfence();
        is_last[0] = atomic_add(out[0], 1) == grid_dim().x - 1;
        threadfence();
      });
      syncthreads();
      return_if(!is_last[0]);
      if_(thread_idx().x == 1, [&] { out[0] = 0; });
      for (auto block : range(6)) atomic_add(out[1], out[2 + 40 * block + thread_idx().x]);
    });
    CHECK(x[1] == 240);
  }
}

TEST_CASE("correct: locks, a chain of releases, and grid_sync") {
  const CaughtWarnings ignored;
  const Ints x = sanitized({4, 33}, [](Cells out) {
    while_([&] { return atomic_cas(out[0], 0, 1) != 0; }, [] { nanosleep(20); });
    threadfence();
    out[1] += 1;
    threadfence();
    atomic_exch(out[0], 0);
    grid_sync();
    // Each block waits for the next, and the first reads what the last wrote.
    const auto block = block_idx().x;
    return_if(thread_idx().x != block);
    if_(block == 3, [&] { out[2] = out[1]; }).else_([&] {
      while_([&] { return atomic_load(out[11 + block], {std::memory_order_acquire}) == 0; },
             [] { nanosleep(20); });
    });
    atomic_store(out[10 + block], 1, {std::memory_order_release});
    if_(block == 0, [&] { out[3] = out[2]; });
  });
  CHECK(x[3] == 132);
}

TEST_CASE("KILN_SANITIZE turns it on, and the option outranks that" * needs_cpu()) {
  const auto racy = [](Cells x) { x[0] = thread_idx().x; };
  CHECK(run(Ints{0}, racy, {1, 2}, {.debug = true}) == Ints{1});
  const ScopedVariable setting("KILN_SANITIZE", "1");
  check_throws<RaceError>([&] { run(Ints{0}, racy, {1, 2}); }, {line(1)});
  CHECK(run(Ints{0}, racy, {1, 2}, {.sanitize = false}) == Ints{1});
}

TEST_CASE("code for a GPU has no checks, and says so") {
  const CaughtWarnings warnings;
  const auto body = [](Cells x) { x[0] = 1; };
  CHECK(kernel(body, {.sanitize = true}).compile(Arch{90}).source() ==
        kernel(body).compile(Arch{90}).source());
  REQUIRE(warnings.all.size() == 1);
  check_contains(warnings.all[0], {line(3), "KILN_DEVICE=cpu"});
}
