// `histogram`: how many samples fall in each bin.
//
// Edge `k` is exactly `low + k * (high - low) / bins`, and a sample that is the nearest `double` to
// an edge counts as on it. So 0.3 starts the fourth tenth of 0 to 1, as a reader expects.
#pragma once

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/core/numbers/float_environment.hpp>
#include <kiln/lang/math/reductions.hpp>
#include <kiln/lang/values/record.hpp>

namespace kiln::detail {

/// A number as the nearest `double` and what is left, which only a 64-bit integer has.
struct ExactNumber {
  double near, rest;
};

/// For an estimate in `float`, which settles the bin of nearly every sample. The fields mean what
/// those of `EqualBins` do.
struct RoughBins {
  float low, density, bins, margin;
  float margin_of_floats;  ///< For samples that a `float` holds. Negative if the estimate is exact.
  float first;             ///< The least `float` in the range.
};

struct EqualBins {
  ExactNumber low, high;
  double bins;
  double unit;        ///< A power of two that keeps products with the width in range.
  ExactNumber width;  ///< Of all the bins, times `unit`.
  double density;     ///< Bins for each unit of that width.
  double margin;      ///< An estimate that is this far from an edge, in bins, needs no exact test.
  RoughBins rough;
};

}  // namespace kiln::detail

KILN_STRUCT(kiln::detail::ExactNumber, near, rest);
KILN_STRUCT(kiln::detail::RoughBins, low, density, bins, margin, margin_of_floats, first);
KILN_STRUCT(kiln::detail::EqualBins, low, high, bins, unit, width, density, margin, rough);

namespace kiln {
namespace detail {

struct BinInRange {
  template <class T>
  Var<Index> operator()(const Var<T>& sample, const Var<EqualBins>& bins) const {
    const auto& rough = bins.rough;
    constexpr bool fits_float = Scalar<T> && (sizeof(T) <= 2 || std::is_same_v<T, float>);
    using Exact = std::conditional_t<fits_float, float, double>;
    const Var<Exact> x = kiln::cast<Exact>(sample);
    const Var<float> unclamped = (kiln::cast<float>(x) - rough.low) * rough.density;
    // Samples outside the range, and NaNs, land in the middle of a bin that does not exist. Samples
    // at the range's start, which are common, land in the middle of the first bin.
    const Var<bool> is_from_low =
        fits_float ? Var<bool>(x >= rough.first) : Var<bool>(x >= bins.low.near);
    const Var<float> estimate =
        kiln::select(is_from_low, kiln::min(kiln::max(unclamped, 0.5f), rough.bins + 0.5f), -0.5f);
    // Adding this leaves the nearest integer in the lowest bits.
    constexpr float rounder = 0x1.8p23f;
    const Var<float> rounded = estimate + rounder, past_edge = estimate - (rounded - rounder);
    Var<Index> bin = kiln::bit_cast<int>(rounded) - std::bit_cast<int>(rounder) - (past_edge < 0);
    if_(kiln::fabs(past_edge) <= (fits_float ? rough.margin_of_floats : rough.margin),
        [&] { bin = exactly(sample, bins); });
    return bin;
  }

 private:
  template <class T>
  static Var<Index> exactly(const Var<T>& sample, const Var<EqualBins>& bins) {
    const Var<double> x = kiln::cast<double>(sample);
    Var<double> rest;
    Var<bool> may_be_rounded = true;
    if constexpr (Integer<KeyOf<T>> && sizeof(T) == 8) {
      rest = make_expression<Op::rest_of, double>({}, with_same_bits<KeyOf<T>>(sample));
      // Large integers are so few doubles apart that one could pass for an edge just above it.
      may_be_rounded = kiln::fabs(x) < 0x1p32;
    }
    return make_expression<Op::bin_of, Index>({}, x, rest, may_be_rounded, bins);
  }
};

KILN_BEGIN_EXACT_FLOATS

template <class T>
ExactNumber exact_bound(const T& bound) {
  if constexpr (Integer<KeyOf<T>> && sizeof(T) == 8) {
    return {static_cast<double>(bound), portable::kiln_rest_of(static_cast<KeyOf<T>>(bound))};
  } else {
    return {static_cast<double>(bound), 0};
  }
}

/// Call it in a `DefaultFloatEnvironment`.
KILN_API EqualBins equal_bins(ExactNumber low, ExactNumber high, Index count, SourceLocation where);

KILN_END_EXACT_FLOATS

/// Sets `counts` from an input of this shape, whose elements are integers.
KILN_API void count_input(const AnyView& counts, const Input& input, std::span<const Index> extents,
                          SourceLocation where);

template <class Count, int N, class E>
void count_integers(const View<Count, N>& counts, const E& samples, SourceLocation where) {
  static_assert(N == 1 && Integer<Count> && sizeof(Count) >= 4,
                "kiln: histogram counts in an array of rank 1, of 32- or 64-bit integers");
  count_input({counts, &type_of<Count>()}, ErasedInput<E, element_t<E>, Count>(samples, where),
              extents_of(where, samples), where);
}

}  // namespace detail

/// Sets `counts[k]` to the number of samples that equal `k`. Other samples are left out.
template <detail::DeviceArray Counts, detail::Elementwise Samples>
void histogram(Counts&& counts, const Samples& samples,
               detail::SourceLocation where = detail::SourceLocation::current()) {
  static_assert(
      detail::IntegerLike<element_t<Samples>> || std::is_enum_v<element_t<Samples>>,
      "kiln: only integers and enums are their own bins. Give the range that the bins share: "
      "histogram(counts, samples, low, high)");
  detail::count_integers(detail::writable_view(counts, where), samples, where);
}

/// Counts samples in bins of equal width, from `low` to before `high`. NaNs are left out too.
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
  static_assert(!Integer128<element_t<Samples>>,
                "kiln: histogram takes samples of up to 64 bits. Convert these with cast<double>");
  const EqualBins bins = [&] {
    const DefaultFloatEnvironment environment;
    return equal_bins(exact_bound(low), exact_bound(high), counts.size(), where);
  }();
  kiln::histogram(counts, combine(BinInRange{}, samples, bins), where);
}

}  // namespace kiln
