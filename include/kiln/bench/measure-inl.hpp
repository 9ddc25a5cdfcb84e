#pragma once

#include <kiln/bench/measure.hpp>
#include <kiln/bench/timing/timer.hpp>

namespace kiln::bench {

KILN_API Measurement detail::measure_work(const Work& work, const Options& options,
                                          SourceLocation where) {
  Timer timer(options, where);
  Candidate candidate{&work};
  timer.call(candidate);

  StoppingRule rule(options.min_samples, options.max_seconds);
  const auto is_settled = [&] { return steady(candidate.samples).is_settled(options.precision); };
  const Stopwatch watch;
  for (int rounds = 0; !rule.is_done(rounds, watch.seconds(), is_settled); ++rounds)
    timer.sample(candidate, [] {});
  synchronize(where);
  return timer.result(candidate);
}

}  // namespace kiln::bench
