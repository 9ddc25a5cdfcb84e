// How the cycles of timed regions reach the host.
#pragma once

#include <algorithm>
#include <map>
#include <mutex>

#include <kiln/array/transfer.hpp>
#include <kiln/bench/timed.hpp>
#include <kiln/bench/timing/instruments.hpp>
#include <kiln/core/undo.hpp>
#include <kiln/launch/code_reuse.hpp>

namespace kiln::bench::detail {

/// Where kernels on the current device leave the cycles of their slowest thread.
inline View<std::int64_t, 0> cycle_total() {
  struct Totals {
    std::mutex mutex;
    std::map<const DeviceState*, Array<std::int64_t, 0>> by_device;
  };
  // The array is no part of the trace that first asks for it.
  TraceContext* const trace = std::exchange(TraceContext::innermost(), nullptr);
  const Finally resume([&] { TraceContext::innermost() = trace; });
  Totals& totals = process_wide<Totals>();
  const std::lock_guard lock(totals.mutex);
  Array<std::int64_t, 0>& total = totals.by_device[&current_device()];
  if (total.data() == nullptr) total = zeros<std::int64_t>();
  return total;
}

/// Threads that measure share the totals, and so take turns.
inline std::unique_lock<std::mutex> lock_cycle_totals() {
  struct Turns {
    std::mutex mutex;
  };
  return std::unique_lock(process_wide<Turns>().mutex);
}

/// Runs `work`, and waits for it.
inline double count_cycles(Callback<void()> work, SourceLocation where) {
  const auto turn = lock_cycle_totals();
  const View<std::int64_t, 0> total = cycle_total();
  zero_bytes({total.data(), provenance_of(total)}, sizeof(std::int64_t));
  synchronize(where);
  work();
  synchronize(where);
  const std::int64_t cycles = total.item();
  if (cycles > 0) return static_cast<double>(cycles);
  fail<Error>(where, {"in Mode::cycles the work must run a timed region to its end, but no thread "
                      "did. Put bench::timed([&] { ... }) around the code in the kernel"});
}

/// The cycles of a region that only waits for one value, which is there already.
inline double empty_region_cycles(SourceLocation where) {
  struct Code {
    std::shared_ptr<CodeStore> store = make_code_store();
  };
  // The kernel is traced each time, since it captures the total of the current device.
  const CodeReuse reuse(*process_wide<Code>().store);
  const auto idle = kernel(
      [] {
        Var<int> value = 0;
        timed([&] { value = +value; });
      },
      instrument_options("kiln_bench_empty"));
  const auto run = [&] { return count_cycles([&] { idle({1, 1}); }, where); };
  return std::min({run(), run(), run(), run()});
}

}  // namespace kiln::bench::detail
