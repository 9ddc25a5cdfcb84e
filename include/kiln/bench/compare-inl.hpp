#pragma once

#include <kiln/bench/compare.hpp>
#include <kiln/bench/field.hpp>

namespace kiln::bench {

KILN_API Report compare(const std::vector<Variant>& variants, const Options& options,
                        detail::SourceLocation where) {
  using detail::concat, detail::Entrant;
  if (variants.size() < 2) {
    detail::fail<Error>(where, {"compare needs two variants or more, but it was given ",
                                variants.size(), ". Use measure for one"});
  }
  std::vector<const Work*> works(variants.size());
  std::ranges::transform(variants, works.begin(), [](const Variant& each) { return &each.work; });
  detail::Field field(works, options, where);
  Entrant& baseline = field.entrants.front();
  Entrant& reference = options.reference ? field.entrants.back() : baseline;
  field.take_as_reference(reference);

  std::vector<Entrant*> running;
  for (const Variant& variant : variants) {
    Entrant* entrant = running.emplace_back(&field.entrants[running.size()]);
    const std::string fault = entrant != &reference ? field.check(*entrant) : "";
    if (fault.empty()) continue;
    detail::fail<MismatchError>(
        where, {"\"", variant.name, "\" disagrees with ",
                options.reference ? "the reference" : concat({"\"", variants.front().name, "\""}),
                ": ", fault});
  }

  const auto ratios_of = [&](const Entrant* entrant) {
    return detail::paired_ratios(entrant->samples, baseline.samples);
  };
  const auto are_settled = [&] {
    return std::ranges::all_of(running, [&](const Entrant* each) {
      return ratios_of(each).is_settled(options.precision);
    });
  };
  detail::StoppingRule rule(options.min_samples,
                            options.max_seconds * static_cast<double>(running.size()));
  const detail::Stopwatch watch;
  for (int rounds = 0; !rule.is_done(rounds, watch.seconds(), are_settled); ++rounds)
    field.sample_round(running);
  synchronize(where);

  Report report;
  for (std::size_t k = 0; k < variants.size(); ++k) {
    Measurement& result = report.results.emplace_back(field.timer.result(*running[k]));
    result.parameters = {{std::string(detail::variant_axis), variants[k].name}};
    if (k == 0) continue;
    result.ratio = detail::judge(ratios_of(running[k]), options.precision);
    result.ratio->baseline = variants.front().name;
    if (!field.referee.checks_anything()) result.notes.emplace_back(detail::unchecked_note);
  }
  return report;
}

}  // namespace kiln::bench
