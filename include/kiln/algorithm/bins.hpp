// Which of some bins of equal width a sample falls in.
//
// Edge `k` is exactly `low + k * (high - low) / bins`, and a sample that is the nearest `double` to
// an edge counts as on it. So 0.3 starts the fourth tenth of 0 to 1, as a reader expects.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include <kiln/core/numbers/float_environment.hpp>
#include <kiln/kiln.hpp>

namespace kiln::detail {

/// A number as the nearest `double` and what is left, which only a 64-bit integer has.
struct ExactNumber {
  double near, rest;
};

struct EqualBins {
  ExactNumber low, high;
  double bins;
  double unit;        ///< A power of two that keeps products with the width in range.
  ExactNumber width;  ///< Of all the bins, times `unit`.
  double density;     ///< Bins for each unit of that width.
  double margin;      ///< An estimate that is this far from an edge, in bins, needs no exact test.
};

}  // namespace kiln::detail

KILN_STRUCT(kiln::detail::ExactNumber, near, rest);
KILN_STRUCT(kiln::detail::EqualBins, low, high, bins, unit, width, density, margin);

namespace kiln::detail {

struct BinInRange {
  template <class T>
  Var<Index> operator()(const Var<T>& sample, const Var<EqualBins>& bins) const {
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

inline std::string shortest_text(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), number).ptr};
}

/// Call it in a `DefaultFloatEnvironment`.
[[gnu::noinline]] inline EqualBins equal_bins(ExactNumber low, ExactNumber high, Index count,
                                              SourceLocation where) {
  const bool is_ordered = low.near < high.near || (low.near == high.near && low.rest < high.rest);
  if (!is_ordered || portable::is_nan(low.near * 0 + high.near * 0)) {
    fail<ShapeError>(
        where, {"cannot make bins of the range from ", shortest_text(low.near), " to ",
                shortest_text(high.near), ". Both must be finite, and low must be less than high"});
  }
  const double size = std::max(std::fabs(low.near), std::fabs(high.near));
  const double unit = size > 0x1p900 ? 0x1p-128 : size < 0x1p-800 ? 0x1p256 : 1;
  const double first = high.near * unit - low.near * unit;
  const double second =
      portable::kiln_sum_error(high.near * unit, -low.near * unit) + (high.rest - low.rest) * unit;
  const ExactNumber width{first + second, portable::kiln_sum_error(first, second)};
  const auto bins = static_cast<double>(count);
  const double density = bins / width.near;
  const double largest_gap = (size * 0x1p-52 + 0x1p-1074) * unit;
  return {low, high, bins, unit, width, density, bins * 0x1p-50 + largest_gap * density};
}

KILN_END_EXACT_FLOATS

}  // namespace kiln::detail
