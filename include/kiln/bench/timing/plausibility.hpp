// Notices figures that no hardware could give.
#pragma once

#include <optional>
#include <string>

#include <kiln/bench/output/text.hpp>
#include <kiln/bench/report.hpp>

namespace kiln::bench::detail {

/// The most threads for which a multiprocessor starts an instruction in one cycle.
inline constexpr int lanes_per_processor = 128;

/// The most bytes a second that could reach the multiprocessors, given where the data must be.
inline double bandwidth_ceiling(const Measurement& result) {
  // For each multiprocessor. No architecture that kiln knows has more.
  constexpr double l1_bytes = 256 * 1024, l1_width = 256, l2_width = 128;
  const Hardware& hardware = result.hardware;
  const double clocks = hardware.clock_hz * hardware.processors;
  const bool is_cold = result.mode == Mode::cold;
  const double all_l1 = is_cold ? 0 : l1_bytes * hardware.processors;
  const double all_caches = is_cold ? 0 : all_l1 + static_cast<double>(hardware.l2_bytes);
  double seconds = result.bytes / (l1_width * clocks);
  seconds = std::max(seconds, (result.working_set - all_l1) / (l2_width * clocks));
  seconds = std::max(seconds, (result.working_set - all_caches) / hardware.peak_bandwidth);
  return result.bytes / seconds;
}

/// A note if a GPU cannot have done the declared work in the time that was measured. For
/// `scalar_lanes`, see `KernelsSeen`.
inline std::optional<std::string> implausibility_note(const Measurement& result,
                                                      std::optional<double> scalar_lanes) {
  constexpr double slack = 1.05;       // For a clock above its nominal rate.
  constexpr double tensor_gain = 256;  // Of sparse 4-bit products over `float`.
  const auto removed = [](Pieces evidence) {
    return concat({concat(evidence),
                   ", so the work was probably removed by the compiler, or is "
                   "less than was declared. Pass its results to bench::keep."});
  };
  const Hardware& hardware = result.hardware;
  const bool is_cycles = result.mode == Mode::cycles;
  if (!hardware.is_gpu || hardware.peak_bandwidth <= 0 || result.mode == Mode::host ||
      result.median <= 0 || !(is_cycles || result.is_in_seconds()))
    return std::nullopt;
  if (is_cycles && result.median <= result.overhead && result.bytes + result.operations > 1)
    return removed({"The region takes no longer than an empty one"});

  const double seconds = is_cycles ? result.median / hardware.clock_hz : result.median;
  if (result.bytes > 0 && result.bytes / seconds > slack * bandwidth_ceiling(result)) {
    const bool fits_l2 =
        result.mode == Mode::cold && result.working_set <= static_cast<double>(hardware.l2_bytes);
    return removed({"The bandwidth is above the hardware's peak for such a working set"}) +
           (fits_l2 ? " Or else its writes had not yet left L2." : "");
  }
  const double lanes = double{lanes_per_processor} * hardware.processors;
  const double in_cycle = 2 * (scalar_lanes ? std::min(*scalar_lanes, lanes) : tensor_gain * lanes);
  if (result.operations / seconds > slack * in_cycle * hardware.clock_hz)
    return removed({"The rate of operations is above the hardware's peak"});
  return std::nullopt;
}

}  // namespace kiln::bench::detail
