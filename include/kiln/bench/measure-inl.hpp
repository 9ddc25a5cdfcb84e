#pragma once

#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/bench/counters/counting.hpp>
#include <kiln/bench/measure.hpp>
#include <kiln/bench/timing/candidate_set.hpp>
#include <kiln/bench/timing/timer.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>
#include <kiln/runtime/device/device.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln::bench {

KILN_API Hardware hardware() {
  using namespace detail;
  const Device device = Device::current();
  Hardware found{.device = device.name(),
                 .is_gpu = device.is_gpu(),
                 .processors = device.processors(),
                 .memory_bytes = static_cast<Index>(current_device().backend.info().total_bytes)};
  if (!found.is_gpu) return found;

  const int sm = device.arch().sm;
  const int float_lanes = sm == 60 || (sm >= 70 && sm <= 80) ? 64 : 128;
  const double memory_hz = 1e3 * device.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  found.arch = describe(device.arch());
  found.driver = devices().driver().version();
  found.driver_release = devices().driver().release();
  if (reason_not_to_compile(current_device().backend).empty())
    found.nvrtc = process_wide<Nvrtc>().version();
  found.l2_bytes = device.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  found.clock_hz = 1e3 * device.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  found.peak_bandwidth =
      2 * memory_hz * device.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  found.peak_operations = 2 * found.clock_hz * float_lanes * found.processors;
  return found;
}

KILN_API Measurement detail::measure_work(const Work& work, const Options& options,
                                          SourceLocation where) {
  Timer timer(options, where);
  Candidate candidate{&work};
  timer.call(candidate);

  StoppingRule rule(options.min_samples, options.max_seconds);
  const auto is_settled = [&] {
    return unthrottled(candidate.samples).is_settled(options.precision);
  };
  const Stopwatch watch;
  for (int rounds = 0; !rule.is_done(rounds, watch.seconds(), is_settled); ++rounds)
    timer.sample(candidate, [] {});
  synchronize(where);
  Measurement result = timer.result(candidate);
  if (options.counters) add_counters(result, candidate, timer, options, where);
  return result;
}

KILN_API Report compare(const std::vector<Variant>& variants, const Options& options,
                        detail::SourceLocation where) {
  using detail::concat, detail::Candidate;
  if (variants.size() < 2) {
    detail::fail<Error>(where, {"compare needs two variants or more, but it was given ",
                                variants.size(), ". Use measure for one"});
  }
  detail::CandidateSet set(variants, options, where);
  Candidate& baseline = set.candidates.front();
  Candidate& reference = options.reference ? set.candidates.back() : baseline;
  set.take_as_reference(reference);

  std::vector<Candidate*> running;
  for (const Variant& variant : variants) {
    Candidate* candidate = running.emplace_back(&set.candidates[running.size()]);
    const std::string fault = candidate != &reference ? set.check(*candidate) : "";
    if (fault.empty()) continue;
    detail::fail<MismatchError>(
        where, {"\"", variant.name, "\" disagrees with ",
                options.reference ? "the reference" : concat({"\"", variants.front().name, "\""}),
                ": ", fault});
  }

  const auto ratios_of = [&](const Candidate* candidate) {
    return detail::paired_ratios(candidate->samples, baseline.samples);
  };
  const auto are_settled = [&] {
    return std::ranges::all_of(running, [&](const Candidate* each) {
      return ratios_of(each).is_settled(options.precision);
    });
  };
  detail::StoppingRule rule(options.min_samples,
                            options.max_seconds * static_cast<double>(running.size()));
  const detail::Stopwatch watch;
  for (int rounds = 0; !rule.is_done(rounds, watch.seconds(), are_settled); ++rounds)
    set.sample_round(running);
  synchronize(where);

  Report report;
  for (std::size_t k = 0; k < variants.size(); ++k) {
    Measurement& result = report.results.emplace_back(set.timer.result(*running[k]));
    result.parameters = {{std::string(detail::variant_axis), variants[k].name}};
    if (options.counters) {
      set.validator.restore();
      detail::add_counters(result, *running[k], set.timer, options, where);
    }
    if (k == 0) continue;
    result.ratio = detail::judge(ratios_of(running[k]), options.precision);
    result.ratio->baseline = variants.front().name;
    if (!set.validator.checks_anything()) result.notes.emplace_back(detail::unchecked_note);
  }
  return report;
}

}  // namespace kiln::bench
