// Cuts an array into boxes that have long runs of neighbours in each of two layouts.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

#include <kiln/ast/vectors.hpp>
#include <kiln/runtime/memory/any_view.hpp>

namespace kiln::detail::untyped {

/// Some axes of an array, from the nearest in memory to the farthest.
using AxisList = std::vector<std::size_t>;

inline AxisList axes_by_stride(const AnyView& array) {
  AxisList axes(array.rank());
  std::iota(axes.rbegin(), axes.rend(), std::size_t{0});
  std::stable_sort(axes.begin(), axes.end(), [&](std::size_t a, std::size_t b) {
    return std::abs(array.strides()[a]) < std::abs(array.strides()[b]);
  });
  return axes;
}

class PermutePlan {
 public:
  /// One of the two layouts.
  struct Side {
    const AnyView& array;
    AxisList axes;  ///< The axes along which a box has several elements.
    int width = 1;  ///< The elements that each access moves.
  };

  /// A box has at most `capacity` elements.
  PermutePlan(const AnyView& to, const AnyView& from, Index capacity)
      : writing{to, axes_by_stride(to)},
        reading{from, axes_by_stride(from)},
        box(to.rank(), 1),
        extents_(to.extents()),
        capacity_(capacity) {
    while (true) {
      const bool reads_less = run_bytes(reading) < run_bytes(writing);
      if (!grow(reads_less ? reading : writing) && !grow(reads_less ? writing : reading)) break;
    }
    for (const Side* side : {&reading, &writing, &reading}) even_out(*side);
    for (Side* side : {&reading, &writing}) {
      side->width = vector_width(*side);
      std::erase_if(side->axes, [&](std::size_t axis) { return box[axis] == 1; });
    }
    for (std::size_t axis = 0; axis < box.size(); ++axis)
      counts.push_back(blocks_for(extents_[axis], box[axis]));
  }

  Side writing, reading;
  std::vector<Index> box, counts;  ///< The extents of a box, and how many lie along each axis.

 private:
  static constexpr Index word_bytes = 4;

  /// The first axis of a side that the box does not hold whole, or else its last. The run is how
  /// many elements the box has along the axes before that one.
  std::pair<std::size_t, Index> first_cut(const Side& side) const {
    Index run = 1;
    std::size_t k = 0;
    for (; k + 1 < side.axes.size() && box[side.axes[k]] == extents_[side.axes[k]]; ++k)
      run *= box[side.axes[k]];
    return {side.axes[k], run};
  }

  Index run_bytes(const Side& side) const {
    const auto [axis, run] = first_cut(side);
    return run * box[axis] * side.array.element_size();
  }

  Index room_along(std::size_t axis) const { return capacity_ / (element_count(box) / box[axis]); }

  bool grow(const Side& side) {
    const std::size_t axis = first_cut(side).first;
    const bool takes_all = extents_[axis] <= std::min(4 * box[axis], room_along(axis));
    const Index extent = takes_all ? extents_[axis] : 2 * box[axis];
    if (extent == box[axis] || extent > room_along(axis)) return false;
    box[axis] = extent;
    return true;
  }

  /// Fills the room that is left, with boxes of about one size that start at whole sectors.
  void even_out(const Side& side) {
    const auto [axis, run] = first_cut(side);
    const Index room = room_along(axis), extent = extents_[axis];
    const Index unit =
        std::min<Index>(sector_bytes / std::gcd(run * side.array.element_size(), sector_bytes),
                        Index{1} << (std::bit_width(static_cast<std::size_t>(room)) - 1));
    box[axis] = extent <= room
                    ? extent
                    : round_up(blocks_for(extent, blocks_for(extent, room / unit * unit)), unit);
  }

  /// Narrow elements move a word at a time, if each run of each box is made of aligned words.
  int vector_width(const Side& side) const {
    const Index size = side.array.element_size(), width = word_bytes / size;
    if (size > 2 || side.array.ref().address() % word_bytes != 0) return 1;
    Index run = 1;
    auto axis = side.axes.begin();
    while (run % width != 0) {
      if (axis == side.axes.end() || side.array.strides()[*axis] != run) return 1;
      const Index own = box[*axis], whole = extents_[*axis];
      ++axis;
      if (own != whole && (run * own % width != 0 || run * whole % width != 0)) return 1;
      run *= own;
    }
    const auto is_aligned = [&](std::size_t later) {
      return side.array.strides()[later] % width == 0;
    };
    return std::all_of(axis, side.axes.end(), is_aligned) ? static_cast<int>(width) : 1;
  }

  std::span<const Index> extents_;
  Index capacity_;
};

}  // namespace kiln::detail::untyped
