// Adds the hardware's counters to a measurement, from calls that are not timed.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <kiln/ast/vectors.hpp>
#include <kiln/bench/counters/limiter.hpp>
#include <kiln/bench/counters/range_profiler.hpp>
#include <kiln/bench/timing/timer.hpp>
#include <kiln/bench/timing/validator.hpp>

namespace kiln::bench::detail {

/// One of Nsight Compute's metrics, and the field that it goes into.
struct HardwareMetric {
  const char* name;
  double Profile::* field;
  int oldest_sm = 0;
};

// clang-format off
#define KILN_SHARE(name) name ".pct_of_peak_sustained_elapsed"
#define KILN_STALL(name) "smsp__average_warps_issue_stalled_" name "_per_issue_active.ratio"
inline constexpr HardwareMetric hardware_metrics[] = {
  {"gpu__time_duration.sum",                                      &Profile::seconds},
  {KILN_SHARE("gpu__dram_throughput.avg"),                        &Profile::dram},
  {KILN_SHARE("lts__throughput.avg"),                             &Profile::l2},
  {KILN_SHARE("l1tex__throughput.avg"),                           &Profile::l1},
  {KILN_SHARE("sm__pipe_fma_cycles_active.avg"),                  &Profile::fma},
  {KILN_SHARE("sm__pipe_fmaheavy_cycles_active.avg"),             &Profile::fma, 86},  // The half that multiplies integers.
  {KILN_SHARE("sm__pipe_alu_cycles_active.avg"),                  &Profile::alu},
  {KILN_SHARE("sm__pipe_fp64_cycles_active.avg"),                 &Profile::fp64},
  {KILN_SHARE("sm__inst_executed_pipe_xu.avg"),                   &Profile::special},
  {KILN_SHARE("sm__pipe_tensor_cycles_active.avg"),               &Profile::tensor},
  {KILN_SHARE("sm__issue_active.avg"),                            &Profile::issue},
  {KILN_SHARE("lts__d_atomic_input_cycles_active.max"),           &Profile::atomics},
  {KILN_SHARE("sm__cycles_active.avg"),                           &Profile::active},
  {KILN_SHARE("l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"),  &Profile::shared},
  {"sm__warps_active.avg.pct_of_peak_sustained_active",           &Profile::occupancy},
  {"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",              &Profile::shared_wavefronts},
  {"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum",      &Profile::shared_atomics},
  {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",          &Profile::bank_conflicts},
  {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",              &Profile::global_sectors},
  {"l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",              &Profile::global_sectors},
  {"l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",             &Profile::global_requests},
  {"l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",             &Profile::global_requests},
  {"l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum",               &Profile::local_sectors},
  {"l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum",               &Profile::local_sectors},
  {"l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum",            &Profile::atomic_sectors},
  {"l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum",             &Profile::atomic_sectors},
  {KILN_STALL("long_scoreboard"),                                 &Profile::memory_stalls},
  {KILN_STALL("lg_throttle"),                                     &Profile::memory_stalls},
  {KILN_STALL("drain"),                                           &Profile::memory_stalls},
  {KILN_STALL("short_scoreboard"),                                &Profile::shared_stalls},
  {KILN_STALL("mio_throttle"),                                    &Profile::shared_stalls},
  {KILN_STALL("wait"),                                            &Profile::result_stalls},
  {KILN_STALL("barrier"),                                         &Profile::barrier_stalls}};
#undef KILN_STALL
#undef KILN_SHARE
// clang-format on

inline std::vector<HardwareMetric> metrics_for(Arch arch) {
  std::vector<HardwareMetric> metrics(std::begin(hardware_metrics), std::end(hardware_metrics));
  std::erase_if(metrics, [&](const HardwareMetric& each) { return arch.sm < each.oldest_sm; });
  return metrics;
}

/// Counts that share a field add up. Of two shares of a peak, the larger is kept.
inline Profile profile_of(const std::vector<HardwareMetric>& metrics,
                          const std::vector<double>& values) {
  Profile profile;
  for (std::size_t k = 0; k < metrics.size(); ++k) {
    const double value = std::isfinite(values[k]) ? std::max(values[k], 0.0) : 0;
    double& field = profile.*metrics[k].field;
    const bool is_share = std::string_view(metrics[k].name).find(".pct_") != std::string_view::npos;
    field = is_share ? std::max(field, value / 100) : field + value;
  }
  profile.seconds *= 1e-9;
  profile.sectors_per_request = profile.global_sectors / std::max(profile.global_requests, 1.0);
  profile.spill_bytes = double{sector_bytes} * profile.local_sectors;
  return profile;
}

/// A profile of each kernel that one call launches. The arrays that it writes are restored.
inline std::vector<Profile> profile_work(const Candidate& candidate, Timer& timer,
                                         const Options& options, SourceLocation where) {
  CudaBackend* const gpu = CudaBackend::of(current_device().backend);
  if (gpu == nullptr) fail<NoCounters>({"they need a GPU, and this is the CPU device"});
  const std::vector<HardwareMetric> metrics = metrics_for(gpu->info().arch);
  std::vector<const char*> names(metrics.size());
  std::ranges::transform(metrics, names.begin(), &HardwareMetric::name);

  Validator validator(options);
  validator.save(candidate.kernels.written());
  const auto reset = [&] {
    validator.restore();
    if (options.setup) options.setup();
    synchronize(where);
  };
  const auto work = [&] {
    (*candidate.work)();
    synchronize(where);
  };
  std::vector<Profile> profiles;
  for (const std::vector<double>& row : process_wide<RangeProfiler>().collect(
           *gpu, names, [&] { timer.prepare_caches(candidate, reset); }, work))
    profiles.push_back(profile_of(metrics, row));
  if (profiles.empty())
    fail<NoCounters>(
        {"the work launched no kernel that CUPTI saw. Launch it directly, and not in a graph"});
  return profiles;
}

/// Without counters the result gets a note, and keeps its time.
inline void add_counters(Measurement& result, const Candidate& candidate, Timer& timer,
                         const Options& options, SourceLocation where) {
  try {
    const std::vector<Profile> profiles = profile_work(candidate, timer, options, where);
    const Profile longest = std::ranges::max(profiles, {}, &Profile::seconds);
    result.counters = static_cast<const Counters&>(longest);
    result.limiter = find_limiter(longest, candidate.kernels.widest_access());
    if (profiles.size() > 1)
      result.notes.push_back(
          concat({"The counters are of the longest of ", profiles.size(), " kernels."}));
  } catch (const NoCounters& error) {
    result.notes.push_back(concat({"There are no counters: ", error.what(), "."}));
  }
}

}  // namespace kiln::bench::detail
