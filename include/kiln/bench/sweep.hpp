// `sweep`: one benchmark at every point of some axes.
#pragma once

#include <string>
#include <type_traits>

#include <kiln/bench/axes.hpp>
#include <kiln/bench/progress.hpp>
#include <kiln/bench/report.hpp>
#include <kiln/core/warning.hpp>

namespace kiln::bench {

/// Calls `run` with a value from each axis. It returns what `measure` or `compare` does, or an
/// empty `Report` to leave the point out.
template <class... Axes, class Run>
Report sweep(const std::string& name, const detail::Space<Axes...>& space, Run run,
             detail::SourceLocation where = detail::SourceLocation::current()) {
  const detail::ExpectedCompiles expected;
  detail::Progress progress(name, space.checked_size(where));
  Report report;
  space.for_each([&](const Parameters& point, const auto&... values) {
    if constexpr (std::is_invocable_r_v<Report, Run&, decltype(values)...>) {
      progress.begin_step(detail::parameters_text(point));
      for (Measurement result : Report(run(values...))) {
        result.name = result.name == name ? name : detail::joined(name, result.name);
        result.parameters.insert(result.parameters.begin(), point.begin(), point.end());
        report.results.push_back(std::move(result));
      }
    } else {
      static_assert(detail::always_false<Run, decltype(values)...>,
                    "kiln: the function of a sweep takes one value for each axis, in their order, "
                    "and returns what measure or compare does");
    }
  });
  return report;
}

}  // namespace kiln::bench
