// `histogram`: how many samples fall in each bin.
#pragma once

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/algorithm/histogram/bins.hpp>

namespace kiln {
namespace detail {

/// Sets `counts` from an input of this shape, whose elements are integers.
KILN_API void count_input(const AnyView& counts, const Input& input, std::span<const Index> extents,
                          SourceLocation where);

template <class Count, int N, class E>
void count_integers(const View<Count, N>& counts, const E& samples, SourceLocation where) {
  static_assert(N == 1 && Integer<Count> && sizeof(Count) >= 4,
                "kiln: histogram counts in an array of rank 1, of 32- or 64-bit integers");
  count_input({counts, &type_of<Count>()}, ErasedInput<E, element_t<E>, Count>(samples),
              extents_of(where, samples), where);
}

}  // namespace detail

/// Sets `counts[k]` to the number of samples that equal `k`. Other samples are left out.
template <detail::DeviceArray Counts, detail::Elementwise Samples>
void histogram(Counts&& counts, const Samples& samples,
               detail::SourceLocation where = detail::SourceLocation::current()) {
  static_assert(
      std::is_integral_v<element_t<Samples>> || std::is_enum_v<element_t<Samples>>,
      "kiln: only integers and enums are their own bins. Give the range that the bins share: "
      "histogram(counts, samples, low, high)");
  detail::count_integers(detail::writable_view(counts, where), samples, where);
}

/// The same for bins of equal width, from `low` to before `high`. NaNs are left out too.
template <detail::DeviceArray Counts, detail::Elementwise Samples, class Low = double,
          class High = double>
void histogram(Counts&& counts, const Samples& samples, Low low, High high,
               detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  static_assert(
      std::is_constructible_v<double, element_t<Samples>> && std::is_constructible_v<double, Low> &&
          std::is_constructible_v<double, High>,
      "kiln: histogram takes samples and bounds that are real numbers. Make a number from "
      "each, such as abs(z), a field, or a duration divided by its unit");
  const EqualBins bins = [&] {
    const DefaultFloatEnvironment environment;
    return equal_bins(exact_bound(low), exact_bound(high), counts.size(), where);
  }();
  kiln::histogram(counts, combine(BinInRange{}, samples, bins), where);
}

}  // namespace kiln
