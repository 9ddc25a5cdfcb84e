#pragma once

#include <algorithm>
#include <atomic>

#include <kiln/bench/autotuned.hpp>
#include <kiln/core/cache.hpp>
#include <kiln/launch/code_reuse.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln::bench::detail {

class Winners {
 public:
  /// For each shape, the valid candidates by their places in the space, the fastest first.
  Cache<std::string, std::vector<std::size_t>, kept_kernels> rankings;
  const std::shared_ptr<CodeStore> code = make_code_store();
};

KILN_API std::shared_ptr<Winners> make_winners() { return std::make_shared<Winners>(); }

inline std::vector<std::size_t> rank_trials(const std::vector<Trial>& trials,
                                            const Options& options, SourceLocation where) {
  for (const Trial& trial : trials) {
    const WorkParts& parts = parts_of(trial.work);
    if (parts.inspect || !parts.skipped.empty() || !options.outputs.empty()) continue;
    fail<Error>(where,
                {"autotuned cannot put back what the candidate ", parameters_text(trial.parameters),
                 " overwrites, since that is a plain callable. Return bench::bind(kernel, launch, "
                 "arguments...)"});
  }
  std::vector<std::size_t> ranking;
  const Tuning tuning = tune_trials(trials, options, where);
  for (const Trial& tried : tuning.trials) {
    if (tried.status > Trial::Status::dropped) break;
    ranking.push_back(static_cast<std::size_t>(
        std::ranges::find(trials, tried.parameters, &Trial::parameters) - trials.begin()));
  }
  return ranking;
}

KILN_API void run_winner(Winners& winners, std::string shape, Callback<Work(std::size_t)> make,
                         Callback<std::vector<Trial>()> list, const Options& options,
                         SourceLocation where) {
  const CodeReuse reuse(*winners.code);
  const ExpectedCompiles expected;
  append_bytes(shape, &current_device());
  // The numbers among the arguments may rule out the winner. If they rule out all that suited the
  // first call, the shape gets a further ranking.
  for (;; shape += '+') {
    bool is_new = false;
    const auto ranking = winners.rankings.find_or_make(shape, [&] {
      is_new = true;
      return rank_trials(list(), options, where);
    });
    for (const std::size_t place : *ranking) {
      const Work work = make(place);
      if (!parts_of(work).skipped.empty() && !is_new) continue;
      const StreamScope scope(options.stream);
      return work();
    }
  }
}

}  // namespace kiln::bench::detail
