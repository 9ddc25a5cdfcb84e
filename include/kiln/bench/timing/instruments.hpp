// The kernels that surround timed work on a GPU.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include <kiln/bench/report.hpp>
#include <kiln/lang/threads/positions.hpp>
#include <kiln/lang/trace/raw.hpp>
#include <kiln/lang/values/vec.hpp>
#include <kiln/launch/kernel.hpp>
#include <kiln/runtime/device/devices.hpp>
#include <kiln/runtime/memory/pool.hpp>

namespace kiln::bench::detail {

inline KernelOptions instrument_options(const char* name) {
  return {.name = name, .debug = false, .lineinfo = false, .checks = false};
}

/// Blocks a stream while the host queues work behind it, so that the work then runs without gaps.
/// As it spins, it reads the GPU's clock rate.
class Gate {
 public:
  /// In host memory that the GPU can reach.
  struct Flags {
    std::atomic<std::uint64_t> is_open, has_timed_out, cycles, nanoseconds;
  };

  struct Spinner {
    // The timer of some cards ticks once a microsecond, so both readings are taken at a tick.
    static constexpr const char* code = R"(
      volatile unsigned long long* flags = (volatile unsigned long long*)$0;
      auto next_tick = [] {
        unsigned long long before, now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(before));
        do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now == before);
        return now;
      };
      const unsigned long long start = next_tick();
      const long long first_cycle = clock64();
      unsigned long long waited;
      do waited = next_tick() - start; while (waited < 8000);
      flags[2] = clock64() - first_cycle;
      flags[3] = waited;
      while (flags[0] == 0 && waited < $1) waited = next_tick() - start;
      flags[1] = waited >= $1;
      return;)";

    Kernel<void(Var<std::uint64_t>, Var<std::uint64_t>)> run{
        [](Var<std::uint64_t> flags, Var<std::uint64_t> patience) {
          inline_cuda({code}, flags, patience);
        },
        instrument_options("kiln_bench_gate")};
  };

  /// The gate opens by itself after `seconds`, in case the host is waiting for what is behind it.
  void close(const StreamRef& stream, double seconds) {
    flags_.is_open = 0;
    queue(stream, seconds);
  }

  /// Reads the clock rate, and blocks nothing.
  void pass(const StreamRef& stream) {
    open();
    queue(stream, 1);
  }

  void open() { flags_.is_open = 1; }

  /// `has_timed_out` and `clock_hz` are valid once the stream has been waited for.
  bool has_timed_out() const { return flags_.has_timed_out != 0; }
  double clock_hz() const {
    return 1e9 * static_cast<double>(flags_.cycles) /
           std::max(static_cast<double>(flags_.nanoseconds), 1.0);
  }

 private:
  void queue(const StreamRef& stream, double seconds) {
    process_wide<Spinner>().run({.grid = 1, .block = 1, .stream = stream},
                                reinterpret_cast<std::uintptr_t>(&flags_),
                                static_cast<std::uint64_t>(seconds * 1e9));
  }

  Flags& flags_ = *static_cast<Flags*>(allocate_mapped(current_device(), sizeof(Flags)));
};

/// Empties L2 by reading. Writing would leave dirty lines, which the timed work would pay to evict.
class CacheFlusher {
 public:
  using Chunk = Vec<unsigned, 4>;

  struct Reader {
    static void body(Span<Chunk> zeros) {
      auto i = global_id();
      return_if(i >= zeros.size());
      Var<Chunk> chunk = zeros[i];
      if_((chunk[0] | chunk[1] | chunk[2] | chunk[3]) != 0u, [&] { zeros[0] = chunk; });
    }
    Kernel<void(Span<Chunk>)> run{body, instrument_options("kiln_bench_flush")};
  };

  /// L2 does not always evict its oldest line, so the buffer is several times its size.
  explicit CacheFlusher(Index l2_bytes)
      : zeros_(zeros<Chunk>(4 * l2_bytes / Index{sizeof(Chunk)})) {}

  void flush(const StreamRef& stream) {
    process_wide<Reader>().run(cover(zeros_.size(), {.stream = stream}), zeros_);
  }

 private:
  Array<Chunk> zeros_;
};

}  // namespace kiln::bench::detail
