#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include <kiln/algorithm/histogram.hpp>
#include <kiln/algorithm/histogram/count_in_bins.hpp>
#include <kiln/array/staged_output.hpp>

namespace kiln::detail {

KILN_BEGIN_EXACT_FLOATS

[[gnu::noinline]] inline RoughBins rough_bins(double low, ExactNumber high, double bins,
                                              double density) {
  const double size = std::max(std::fabs(low), std::fabs(high.near));
  const bool suits_floats = std::fabs(low) < 0x1p53 && size < 0x1p100 && density > 0x1p-100 &&
                            density < 0x1p100 && bins < 0x1p22;
  if (!suits_floats)
    return {.low = 0, .density = 0, .bins = 0, .margin = 1, .margin_of_floats = 1, .first = 0};
  int exponent = 0;
  const bool is_exact = low == 0 && high.rest == 0 && std::frexp(density, &exponent) == 0.5 &&
                        high.near * density == bins;
  const auto near = static_cast<float>(low),
             margin = static_cast<float>((size * density + bins + 4) * 0x1p-22);
  return {near,   static_cast<float>(density), static_cast<float>(bins),
          margin, is_exact ? -1 : margin,      near < low ? std::nextafter(near, 0x1p100f) : near};
}

/// Inlined, it would be compiled with the caller's floating-point options.
[[gnu::noinline]] inline EqualBins exact_equal_bins(ExactNumber low, ExactNumber high, Index count,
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
  return {low,
          high,
          bins,
          unit,
          width,
          density,
          bins * 0x1p-50 + largest_gap * density,
          rough_bins(low.near, high, bins, unit == 1 ? density : 0)};
}

KILN_END_EXACT_FLOATS

KILN_API EqualBins equal_bins(ExactNumber low, ExactNumber high, Index count,
                              SourceLocation where) {
  return exact_equal_bins(low, high, count, where);
}

KILN_API void count_input(const AnyView& counts, const Input& input, std::span<const Index> extents,
                          SourceLocation where) {
  using untyped::BinCounter;
  untyped::Lines samples(input, extents, where);
  if (counts.size() == 0) return;
  const bool is_staged = !is_row_major(counts.layout()) || samples.may_alias(counts, false);
  StagedOutput to(counts, is_staged, true, where);
  to.set_rank(2);
  zero_bytes(to.target(), to.size_bytes());
  samples.plan([&](untyped::Lines& own) {
    own.choose_axes(every_axis, nullptr, AxisOrder::memory);
    // An integer is its own bin. A negative one wraps to far past the last.
    BinCounter::run(to, own, [](const untyped::Value& sample, BinCounter::Visitor visit) {
      visit(untyped::cast(sample.type().size <= 2 ? types::u32 : types::u64, sample));
    });
  });
  to.copy_back();
}

}  // namespace kiln::detail
