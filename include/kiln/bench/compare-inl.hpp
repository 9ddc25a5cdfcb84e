#pragma once

#include <kiln/bench/compare.hpp>
#include <kiln/bench/timing/candidate_set.hpp>

namespace kiln::bench {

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
    if (k == 0) continue;
    result.ratio = detail::judge(ratios_of(running[k]), options.precision);
    result.ratio->baseline = variants.front().name;
    if (!set.validator.checks_anything()) result.notes.emplace_back(detail::unchecked_note);
  }
  return report;
}

}  // namespace kiln::bench
