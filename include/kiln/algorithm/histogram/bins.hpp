// Which of some bins of equal width a sample falls in.
//
// Edge `k` is exactly `low + k * (high - low) / bins`, and a sample that is the nearest `double` to
// an edge counts as on it. So 0.3 starts the fourth tenth of 0 to 1, as a reader expects.
#pragma once

#include <kiln/core/numbers/float_environment.hpp>
#include <kiln/lang/math/reductions.hpp>
#include <kiln/lang/values/record.hpp>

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

/// Call it in a `DefaultFloatEnvironment`.
KILN_API EqualBins equal_bins(ExactNumber low, ExactNumber high, Index count, SourceLocation where);

KILN_END_EXACT_FLOATS

}  // namespace kiln::detail
