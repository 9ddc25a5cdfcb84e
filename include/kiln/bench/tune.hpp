// `tune`: the fastest of many candidates that gives the right answer.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include <kiln/bench/measure.hpp>
#include <kiln/bench/sweep.hpp>
#include <kiln/core/warning.hpp>

namespace kiln::bench {

/// What became of one candidate.
struct Trial {
  enum class Status {
    measured,
    dropped,  ///< A few samples showed it to be slow.
    skipped,  ///< It could not be made, compiled or launched.
    wrong     ///< Its outputs differ from the reference's, or it raised an error.
  };

  Parameters parameters;
  Work work;
  Status status = Status::measured;
  std::string reason{};  ///< Why it was skipped or is wrong.
  double median = 0;
  int samples = 0;
  bool is_stored = false;  ///< Whether its time comes from an earlier run.

  /// Its value on an axis, as a number, a bool, an enum or a `std::string`.
  template <class T>
  T get(std::string_view axis,
        detail::SourceLocation where = detail::SourceLocation::current()) const {
    const Parameter* found = detail::find_parameter(parameters, axis);
    if (found != nullptr) {
      if constexpr (std::is_same_v<T, std::string>) {
        return found->value;
      } else if constexpr (std::is_same_v<T, bool>) {
        if (found->value == "true" || found->value == "false") return found->value == "true";
      } else if constexpr (std::is_same_v<T, Mode>) {
        const auto name = std::ranges::find(detail::mode_names, found->value);
        if (name != detail::mode_names.end())
          return static_cast<T>(name - detail::mode_names.begin());
      } else {
        using Number = std::conditional_t<std::is_enum_v<T>, Index, T>;
        if (const auto value = detail::number_in<Number>(found->value))
          return static_cast<T>(*value);
      }
    }
    detail::fail<Error>(where, {"this candidate has no ", detail::type_name<T>(), " named \"", axis,
                                "\". It has ", detail::parameters_text(parameters)});
  }
};

struct Tuning {
  std::string name;
  std::vector<Trial> trials;     ///< The fastest first, and then the skipped and the wrong.
  std::string unit = "seconds";  ///< Of their medians.

  const Trial& best() const { return trials.front(); }
  KILN_API std::string table() const;
};

namespace detail {

/// `reachable` is restored too if some candidate may write arrays that kiln cannot name.
KILN_API Tuning tune_trials(std::vector<Trial> trials, const Options& options, SourceLocation where,
                            const Outputs* reachable = nullptr);

template <class... Axes, class Make>
std::vector<Trial> make_trials(const Space<Axes...>& space, Make& make, SourceLocation where) {
  std::vector<Trial> trials;
  trials.reserve(space.checked_size(where));
  space.for_each([&](const Parameters& point, const auto&... values) {
    if constexpr (std::is_invocable_r_v<Work, Make&, decltype(values)...>) {
      try {
        trials.push_back({point, make(values...)});
      } catch (const Error& error) {
        trials.push_back({point, skip(error.what())});
      }
    } else {
      static_assert(always_false<Make, decltype(values)...>,
                    "kiln: the function of tune takes one value for each axis, in their order, and "
                    "returns bench::bind(kernel, launch, arguments...) or a callable");
    }
  });
  return trials;
}

}  // namespace detail

/// Calls `make` with a value from each axis, for the `Work` of that candidate. The outputs end as
/// they began. Throws if no candidate is left.
template <class... Axes, class Make>
Tuning tune(const detail::Space<Axes...>& space, Make make, const Options& options = {},
            detail::SourceLocation where = detail::SourceLocation::current()) {
  const detail::ExpectedCompiles expected;
  return detail::tune_trials(detail::make_trials(space, make, where), options, where);
}

}  // namespace kiln::bench
