#pragma once

#include <algorithm>

#include <kiln/ast/vectors.hpp>
#include <kiln/bench/autotuned.hpp>
#include <kiln/core/cache.hpp>
#include <kiln/launch/code_reuse.hpp>
#include <kiln/runtime/cache/sealed.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln::bench::detail {

KILN_API void append_shape(const ViewRef& array, std::string& shape) {
  for (const Index extent : array.layout.extents) shape += bytes_of(extent);
  for (const Index stride : array.layout.strides) shape += bytes_of(stride);
  shape += reinterpret_cast<std::uintptr_t>(array.data) % widest_vector == 0 ? 'a' : 'u';
}

class RankingCache {
 public:
  Cache<std::string, Ranking, kept_kernels> rankings;  ///< For each shape.
  const std::shared_ptr<CodeStore> code = make_code_store();
};

KILN_API std::shared_ptr<RankingCache> make_ranking_cache() {
  return std::make_shared<RankingCache>();
}

KILN_API Ranking rank_trials(const std::vector<Trial>& trials, const Outputs& writable,
                             const Options& options, SourceLocation where) {
  Ranking ranking;
  const Tuning tuning = tune_trials(trials, options, where, &writable);
  for (const Trial& tried : tuning.trials) {
    if (tried.status > Trial::Status::dropped) break;
    ranking.push_back(static_cast<std::size_t>(
        std::ranges::find(trials, tried.parameters, &Trial::parameters) - trials.begin()));
  }
  return ranking;
}

KILN_API void run_winner(RankingCache& cache, const void* types, std::string shape,
                         Callback<Work(std::size_t)> make, Callback<Ranking()> rank,
                         const StreamRef& stream) {
  const CodeReuse reuse(*cache.code);
  const ExpectedCompiles expected;
  shape.append(bytes_of(types)).append(bytes_of(&current_device()));
  // The numbers among the arguments may rule out the winner. If they rule out every ranked
  // candidate, the shape is tuned again under a longer key.
  for (;; shape += '+') {
    bool is_new = false;
    const auto ranking = cache.rankings.find_or_make(shape, [&] {
      is_new = true;
      return rank();
    });
    for (const std::size_t place : *ranking) {
      std::optional<Work> work;
      try {
        work = make(place);
      } catch (const Error&) {
        if (is_new) throw;
      }
      if (!is_new && (!work || !parts_of(*work).skipped.empty())) continue;
      const StreamScope scope(stream);
      return (*work)();
    }
  }
}

}  // namespace kiln::bench::detail
