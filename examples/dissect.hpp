// The microbenchmarks of a card's data sheet. dissect.cpp prints them.
#pragma once

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include <kiln/bench.hpp>
#include <kiln/random.hpp>
#include <kiln/tile.hpp>

#include "support.hpp"

namespace dissect {

using namespace kiln;
using bench::Measurement;
using bench::Mode;

constexpr int unrolled =
    256;  ///< Operations in each trip of a loop, so that its branch costs little.
constexpr int line_bytes = 128;
using Chunk = Vec<int, 4>;

inline int trips() { return static_cast<int>(example::gpu_or_cpu(16, 1)); }

inline Measurement count_cycles(const bench::Work& work, Index operations, Index bytes = 0) {
  return bench::measure(
      work, {.bytes = bytes, .operations = operations, .mode = Mode::cycles, .max_seconds = 0.02});
}

/// Times `trips` rounds of `copies` calls of `step`.
void time_loop(const Var<int>& trips, int copies, const auto& step) {
  bench::timed([&] {
    for ([[maybe_unused]] auto trip : range(trips).unroll(1)) {
      for (int k = 0; k < copies; ++k) step(k);
    }
  });
}

/// Each line holds the address of the next. They form one ring, in an order that cannot be guessed.
inline Array<Index, 2> make_ring(Index bytes) {
  std::vector<Index> order(static_cast<std::size_t>(bytes / line_bytes));
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937());
  const auto places = to_device(order);
  auto ring = zeros<Index>(places.size(), line_bytes / 8);
  const auto start = reinterpret_cast<Index>(ring.data());
  parallel_for(places.size(), [&](auto k) {
    ring(places[k], 0) = start + line_bytes * places[(k + 1) % places.size()];
  });
  return ring;
}

/// Each load needs the one before it, and each launch goes on from where the last one stopped.
inline Measurement load_latency(View<const Index, 2> ring) {
  static const auto chase = kernel([](Span<Index, 0> place, Var<Index> warm_up, Var<int> trips) {
    Var<Index> at = place();
    for ([[maybe_unused]] auto step : range(warm_up)) at = *bit_cast<const Index*>(at);
    time_loop(trips, unrolled, [&](int) { at = *bit_cast<const Index*>(at); });
    place() = at;
  });

  auto place = full(reinterpret_cast<Index>(ring.data()));
  chase({1, 1}, place, ring.extent(0), 0);  // A whole lap fills L2. Each launch empties L1.
  example::check(place.item() == reinterpret_cast<Index>(ring.data()), "the ring is broken");
  return count_cycles(bench::bind(chase, {1, 1}, place, 4096, trips()), unrolled * trips());
}

/// Lanes that read different words of one of the 32 banks have to take turns.
inline Measurement shared_latency(int stride) {
  static const auto chase = kernel([](Var<int> words_apart, Var<int> trips) {
    auto words = shared<int>(32 * 64);
    Var<int> offset = 4 * lane_id() * words_apart;
    words[offset / 4] = offset;
    const auto bytes = as<char>(words).data();
    time_loop(trips, unrolled, [&](int) { offset = *bit_cast<int*>(bytes + offset); });
  });
  return count_cycles(bench::bind(chase, {1, 32}, stride, trips()), unrolled * trips());
}

/// Of one multiprocessor, from shared memory or from L1.
inline Measurement near_bandwidth(bool is_shared) {
  const auto read = kernel([=](Span<Chunk> global, Var<int> trips) {
    auto chunks = is_shared ? shared<Chunk>(2048) : global;
    Var<int> own = thread_idx().x;
    Var<Chunk> sum;
    for (int k = 0; k < 2; ++k) chunks[own + 1024 * k] = global[own + 1024 * k] + 1;
    // Each load has its own address, and each trip other ones, so that none can be merged.
    time_loop(16 * trips, 16, [&](int k) { sum ^= chunks[(k == 0 ? own ^= 32 : own) + 64 * k]; });
  });
  auto data = zeros<Chunk>(2048);
  return count_cycles(bench::bind(read, {1, 1024}, data, trips()), 0, 16 * 1024 * 256 * trips());
}

/// Zeros would take less power to move than real data does.
inline Array<Chunk> random_chunks(Index count) {
  auto chunks = empty<Chunk>(count);
  parallel_for(count, [&](auto i) {
    auto generator = philox(1, i);
    for (int k = 0; k < 4; ++k) chunks[i][k] = cast<int>(random_bits(generator));
  });
  return chunks;
}

/// Of the whole card, from L2 or from device memory, whichever holds that many bytes.
inline Measurement far_bandwidth(View<const Chunk> data, Index reads) {
  static const auto read = kernel([](Span<const Chunk> chunks) {
    const auto first = block_idx().x * 1024u + thread_idx().x;
    const auto mask = cast<unsigned>(chunks.size() - 1);
    Var<Chunk> sum;
    for (unsigned k = 0; k < 4; ++k) sum += ldcg(chunks[(first + 256 * k) & mask]);
    bench::keep(sum);
  });
  return bench::measure(bench::bind(read, {reads / 1024, 256}, data),
                        {.bytes = 16 * reads,
                         .working_set = 16 * data.size(),
                         .mode = Mode::hot,
                         .max_seconds = 0.02});
}

inline Measurement atomic_throughput(View<unsigned> counters, Index additions) {
  static const auto count = kernel(
      [](Span<unsigned> totals) { atomic_add(totals[global_id() & (totals.size() - 1)], 1u); });
  count(cover(additions), counters);
  example::check(counters[0].item() == additions / counters.size(), "an addition was lost");
  return bench::measure(bench::bind(count, cover(additions, {.block = 256}), counters),
                        {.operations = additions, .mode = Mode::hot, .max_seconds = 0.02});
}

/// One chain in one warp shows an instruction's latency. Many show its throughput.
struct Load {
  const char* name;
  int chains, warps;
};

constexpr Load latency{"latency", 1, 1}, throughput{"throughput", 4, 32};

/// `.operations` counts the instructions of whole warps.
template <class T>
Measurement instruction(Load load, const auto& apply) {
  const auto run = kernel(
      [&](Var<int> trips) {
        const Var<T> other = bench::opaque(T{});
        std::vector<Var<T>> values(std::size_t(load.chains), other);
        time_loop(trips, unrolled, [&](std::size_t k) {
          values[k % values.size()] = apply(values[k % values.size()], other);
        });
      },
      {.fast_math = true});
  return count_cycles(bench::bind(run, {1, 32 * load.warps}, trips()),
                      unrolled * trips() * load.warps);
}

inline Measurement mma_instruction(Load load) {
  const auto run = kernel([&](Var<int> trips) {
    const FragmentA<Half> a(16, 16);
    const FragmentB<Half> b(16, 8);
    std::vector sums(std::size_t(load.chains), FragmentC<float>(16, 8));
    time_loop(16 * trips, 16, [&](std::size_t k) { mma(sums[k % sums.size()], a, b); });
  });
  return count_cycles(bench::bind(run, {1, 32 * load.warps}, trips()),
                      unrolled * trips() * load.warps);
}

struct Instruction {
  const char* opcode;
  Measurement (*measure)(Load);
};

// clang-format off
#define INSTRUCTION(opcode, T, result) \
  {opcode, [](Load load) { return instruction<T>(load, [](const Var<T>& v, [[maybe_unused]] const Var<T>& a) { return result; }); }}
inline const Instruction instructions[] = {
    INSTRUCTION("FADD",     float,    v + a),
    INSTRUCTION("FMUL",     float,    v * a),
    INSTRUCTION("FFMA",     float,    fma(v, v, a)),
    INSTRUCTION("DADD",     double,   v + a),
    INSTRUCTION("DFMA",     double,   fma(v, v, a)),
    INSTRUCTION("IMAD",     unsigned, v * v + a),
    INSTRUCTION("IMAD.HI",  unsigned, mulhi(v, a)),
    INSTRUCTION("I2F",      unsigned, bit_cast<unsigned>(cast<float>(v))),
    INSTRUCTION("POPC",     unsigned, cast<unsigned>(popc(v))),
    INSTRUCTION("MUFU.RSQ", float,    fast::rsqrt(v)),
    INSTRUCTION("MUFU.EX2", float,    fast::exp2(v)),
    INSTRUCTION("SHFL",     unsigned, shfl_xor(v, 1)),
    {"HMMA", mma_instruction}};
#undef INSTRUCTION
// clang-format on

}  // namespace dissect
