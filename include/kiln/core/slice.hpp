// NumPy's slice arithmetic, written once for host integers and kernel values.
#pragma once

#include <type_traits>

#include <kiln/core/geometry.hpp>
#include <kiln/core/numbers/host_values.hpp>

namespace kiln {

namespace detail {

struct Omitted {};

}  // namespace detail

/// An omitted bound of a slice.
inline constexpr detail::Omitted none{};

namespace detail {

template <class Number>
struct SlicedAxis {
  Number first;  ///< The old index of the new element 0.
  Number extent;
};

/// Counts a negative bound from the end, and clamps it to [low, high].
template <class Number, class Bound>
Number resolve_bound(const Bound& bound, const Number& omitted, const Number& extent,
                     const Number& low, const Number& high) {
  if constexpr (std::is_same_v<Bound, Omitted>) {
    return omitted;
  } else {
    return select(bound < 0, max(min(bound, 0) + extent, low), min(bound, high));
  }
}

/// `Start` and `Stop` are `Number` or `Omitted`. `step` is not zero.
template <class Number, class Start, class Stop>
SlicedAxis<Number> slice_axis(const Number& extent, const Start& start, const Stop& stop,
                              const Number& step) {
  constexpr Index longest_step = Index{1} << 62;  // Keeps the rounding below from overflowing.
  const Number low = select(step < 0, -1, 0);
  const Number high = extent + low;
  const Number first = resolve_bound<Number>(start, select(step < 0, high, low), extent, low, high);
  const Number last = resolve_bound<Number>(stop, select(step < 0, low, high), extent, low, high);
  const Number abs_step = select(step < 0, -max(step, -longest_step), min(step, longest_step));
  const Number distance = select(step < 0, first - last, last - first);
  return {first, max((distance + (abs_step - 1)) / abs_step, 0)};
}

}  // namespace detail
}  // namespace kiln
