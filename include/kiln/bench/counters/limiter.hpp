// From a kernel's counters to one line on what bounds it.
#pragma once

#include <algorithm>
#include <string>

#include <kiln/bench/output/text.hpp>
#include <kiln/bench/report.hpp>

namespace kiln::bench::detail {

/// The public counters, and those that only the diagnosis needs.
struct Profile : Counters {
  double global_sectors = 0, global_requests = 0, local_sectors = 0, atomic_sectors = 0;
  double shared = 0;          ///< The share of its peak that shared memory ran at.
  double shared_atomics = 0;  ///< In wavefronts.
  double active = 0;          ///< The share of the time in which a multiprocessor had a warp.
  // The cycles that a warp waits for each instruction, by what it waits for.
  double memory_stalls = 0, shared_stalls = 0, result_stalls = 0, barrier_stalls = 0;
};

struct Reading {
  const char* name;
  double value;
};

inline Reading largest(std::initializer_list<Reading> all) {
  return *std::ranges::max_element(all, {}, &Reading::value);
}

/// Names the access pattern that causes needless memory traffic. Empty if there is none.
inline std::string wasteful_access(const Profile& profile, int widest_access) {
  const double sectors = profile.global_sectors + profile.local_sectors + profile.atomic_sectors;
  if (profile.atomic_sectors > sectors / 2 || profile.atomics >= 0.6) {
    return concat({"atomics: they make ",
                   whole_percent(profile.atomic_sectors / std::max(sectors, 1.0)),
                   " of the traffic, and L2's busiest atomic unit is at ",
                   whole_percent(profile.atomics), " of its peak"});
  }
  if (profile.local_sectors > sectors / 2) {
    return concat({"spills: local memory moves ", size_text(profile.spill_bytes), ", which is ",
                   whole_percent(profile.local_sectors / sectors), " of the traffic"});
  }
  // The 32 lanes of a warp need one sector for each byte of width, and one more if misaligned.
  const int coalesced = std::max(widest_access, 4);
  if (profile.sectors_per_request < 1.7 * coalesced) return "";
  return concat({"uncoalesced access: ", fixed(profile.sectors_per_request, 1),
                 " sectors for each request, where ", coalesced, " would do"});
}

inline std::string shared_memory_limiter(const Profile& profile) {
  const double wavefronts = profile.shared_wavefronts;
  const std::string load =
      concat({"shared memory is at ", whole_percent(profile.shared), " of its peak"});
  if (profile.shared_atomics > wavefronts / 2) return "atomics: " + load + ", mostly with them";
  if (profile.bank_conflicts < 0.3 * wavefronts)
    return "shared memory: it is at " + whole_percent(profile.shared) + " of its peak";
  return concat({"bank conflicts: they cause ", whole_percent(profile.bank_conflicts / wavefronts),
                 " of the wavefronts, and ", load});
}

/// `widest_access` is the most bytes that a thread moves at once.
inline std::string find_limiter(const Profile& profile, int widest_access) {
  constexpr double busy = 0.6;
  // L2 passes on all that DRAM gives, and then seems the busier of the two.
  const double l2 = profile.dram >= 0.7 * profile.l2 ? 0 : profile.l2;
  const Reading memory = largest({{"DRAM", profile.dram}, {"L2", l2}, {"L1", profile.l1}});
  const Reading pipe = largest({{"FMA", profile.fma},
                                {"tensor cores", profile.tensor},
                                {"FP64", profile.fp64},
                                {"ALU", profile.alu},
                                {"special functions", profile.special}});
  // A pipe that takes an instruction in every cycle keeps the schedulers as busy as itself.
  const Reading compute =
      pipe.value >= 0.8 * profile.issue ? pipe : Reading{"instruction issue", profile.issue};
  const Reading stall = largest({{"global or local memory", profile.memory_stalls},
                                 {"shared memory or a special function", profile.shared_stalls},
                                 {"the result before", profile.result_stalls},
                                 {"a barrier", profile.barrier_stalls}});
  const auto at_peak = [](Reading unit) {
    return concat({unit.name, ": at ", whole_percent(unit.value), " of its peak"});
  };
  if (compute.value >= busy && compute.value >= memory.value) return at_peak(compute);
  if (profile.shared >= busy / 2 && profile.shared >= 0.7 * memory.value &&
      (memory.value >= busy || stall.value == profile.shared_stalls))
    return shared_memory_limiter(profile);
  // A few warps that chase pointers wait as long, however their loads are laid out.
  const bool is_under_load =
      profile.occupancy * profile.active >= 0.2 && stall.value == profile.memory_stalls;
  if (memory.value >= busy || is_under_load) {
    if (std::string waste = wasteful_access(profile, widest_access); !waste.empty()) return waste;
  }
  if (memory.value >= busy) return at_peak(memory);
  return concat({"latency: no unit is over ",
                 whole_percent(std::max({memory.value, profile.l2, compute.value})),
                 " of its peak. Warps wait most for ", stall.name, ", at an occupancy of ",
                 whole_percent(profile.occupancy), ", and multiprocessors are idle for ",
                 whole_percent(std::max(1 - profile.active, 0.0)), " of the time"});
}

}  // namespace kiln::bench::detail
