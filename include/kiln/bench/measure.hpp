// `measure`: how long some work takes. `compare`: which of several ways to do it is faster.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <kiln/bench/report.hpp>
#include <kiln/bench/work.hpp>

namespace kiln::bench {
namespace detail {

/// A `double` that takes any number, even one that braces would refuse to narrow.
struct Amount {
  template <Arithmetic X = int>
  Amount(X number = 0) : value(static_cast<double>(number)) {}
  operator double() const { return value; }

  double value;
};

}  // namespace detail

/// For `measure`, `compare` and `tune`.
struct Options {
  std::string name{};
  detail::Amount bytes{};        ///< Read and written by one call.
  detail::Amount operations{};   ///< Done by one call.
  detail::Amount working_set{};  ///< The bytes of memory that a call touches, if not `bytes`.
  Mode mode = Mode::cold;
  int batch = 0;                  ///< Calls in a sample, unless cold. 0 lets kiln choose.
  std::function<void()> setup{};  ///< Runs before each sample, and is not timed.
  StreamRef stream{};             ///< Where the work goes. It is current during the calls.

  double precision = 0.005;  ///< Sampling stops once the median is known to this share of itself,
  double max_seconds = 0.2;  ///< or after this long for each variant,
  int min_samples = 10;      ///< but never before this many.

  /// What `compare` and `tune` check and restore. Work from `bind` needs none.
  detail::Outputs outputs{};
  /// The relative error allowed in floating-point outputs. The default suits their type.
  std::optional<double> tolerance{};
  std::optional<Work> reference{};  ///< Gives the right outputs. By default the first variant does.
  /// Where `tune` keeps its results. By default that is in the cache folder, and "" keeps none.
  std::optional<std::string> file{};

  std::string unit{};     ///< Of what the callable returns in `Mode::manual`. By default, seconds.
  bool counters = false;  ///< Whether to read the hardware's counters too, in further calls.
};

/// The figures of the current device.
KILN_API Hardware hardware();

namespace detail {

inline constexpr const char* unchecked_note =
    "Nothing checked that the variants agree: no output is known that the reference changes. Name "
    "the arrays that it writes in .outputs.";

KILN_API Measurement measure_work(const Work& work, const Options& options, SourceLocation where);

}  // namespace detail

/// Times a callable that queues work on the device. It is called many times.
template <class F>
Measurement measure(F&& work, const Options& options = {},
                    detail::SourceLocation where = detail::SourceLocation::current()) {
  if constexpr (std::is_same_v<std::remove_cvref_t<F>, Work>) {
    return detail::measure_work(work, options, where);
  } else if constexpr (std::is_invocable_v<F&>) {
    return detail::measure_work(std::ref(work), options, where);
  } else {
    static_assert(detail::always_false<F>,
                  "kiln: measure takes a callable with no arguments. Wrap the launch in a lambda, "
                  "as in [&] { saxpy(cover(n), a, x, y); }");
    return {};
  }
}

/// The variants of a comparison gave different outputs.
struct KILN_EXPORT MismatchError : Error {
  using Error::Error;
};

struct Variant {
  std::string name;
  Work work;
};

/// Checks that the variants agree, and times them in turns. The report has a result for each, and
/// all but the first have their `ratio` to the first. The outputs end as they began.
KILN_API Report compare(const std::vector<Variant>& variants, const Options& options = {},
                        detail::SourceLocation where = detail::SourceLocation::current());

}  // namespace kiln::bench
