// The axes that an algorithm works along.
#pragma once

#include <bit>
#include <climits>
#include <cstdint>

#include <kiln/core/layout.hpp>

namespace kiln::detail {

/// Bit `k` is for axis `k`.
using AxisSet = std::uint64_t;

/// All axes, whatever the rank is. The elements then come in row-major order.
inline constexpr AxisSet every_axis = ~AxisSet{0};

/// The `Axis` of an algorithm that takes at most one, and was given none.
inline constexpr int no_axis_given = INT_MIN;

constexpr bool has_axis(AxisSet axes, std::size_t axis) { return (axes >> axis & 1) != 0; }

/// The number of elements along these axes of a shape.
inline Index length_along(AxisSet axes, std::span<const Index> extents) {
  std::size_t length = 1;  // Unsigned, since large extents may come before a zero.
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    length *= has_axis(axes, axis) ? static_cast<std::size_t>(extents[axis]) : 1;
  return static_cast<Index>(length);
}

/// Gives these axes of a shape an extent of 1.
inline void collapse_axes(AxisSet axes, std::span<Index> extents) {
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (has_axis(axes, axis)) extents[axis] = 1;
  }
}

/// An axis that may count back from the end, as NumPy's do.
template <int Axis, int Rank>
constexpr int counted_from_front() {
  constexpr bool exists = Axis >= -Rank && Axis < Rank;
  static_assert(exists, "kiln: there is no such axis. They are counted from 0, or back from -1");
  return !exists ? 0 : Axis < 0 ? Axis + Rank : Axis;
}

/// An empty list of axes means all of them.
template <int Rank, int... Axes>
constexpr AxisSet axis_set() {
  if constexpr (((Axes == no_axis_given) && ...)) {
    return (AxisSet{1} << Rank) - 1;
  } else {
    constexpr AxisSet axes = ((AxisSet{1} << counted_from_front<Axes, Rank>()) | ...);
    static_assert(std::popcount(axes) == sizeof...(Axes),
                  "kiln: an axis is named twice. Give each once");
    return axes;
  }
}

}  // namespace kiln::detail
