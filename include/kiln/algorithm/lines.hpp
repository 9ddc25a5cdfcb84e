// An array as lines: the runs of elements that an algorithm reduces or scans, each by itself.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#include <kiln/algorithm/fused.hpp>
#include <kiln/algorithm/line.hpp>
#include <kiln/algorithm/overlap.hpp>

namespace kiln::detail {

/// The `Axis` of an algorithm that was given none. All elements are one line, in row-major order.
inline constexpr int all_axes = INT_MIN;

template <int Axis, class E>
constexpr bool check_axis() {
  static_assert(Axis == all_axes || (Axis >= 0 && Axis < rank_of<E>),
                "kiln: this array has no such axis. Axes are counted from 0 to the rank - 1");
  return true;
}

template <int Axis, std::size_t N>
void move_last(std::array<Index, N>& axes) {
  std::rotate(axes.begin() + Axis, axes.begin() + Axis + 1, axes.end());
}

template <int Axis, int N>
Layout<N> with_axis_last(Layout<N> layout) {
  move_last<Axis>(layout.extents);
  move_last<Axis>(layout.strides);
  return layout;
}

template <int Axis, class E, int N>
FusedView<E, N> with_axis_last(FusedView<E, N> input) {
  move_last<Axis>(input.extents);
  for (LeafArgument<N>& leaf : input.leaves) leaf.layout = with_axis_last<Axis>(leaf.layout);
  return input;
}

/// Calls `use` with the same elements, along one axis if that can be had.
template <class E, int N>
void with_fewest_axes(const FusedView<E, N>& input, const auto& use) {
  if (input.is_flat()) {
    use(input.flat());
  } else if constexpr (N > 1) {
    use(input);
  }
}

template <class X>
inline constexpr std::size_t widest_leaf = HostValue<X> ? 1 : sizeof(element_t<X>);
template <class F, class... Terms>
inline constexpr std::size_t widest_leaf<ArrayExpression<F, Terms...>> =
    std::max({widest_leaf<Terms>...});

/// Whether threads leave each `T` in memory, and do not pass it through shuffles and shared memory.
/// Those take code for each word at each step, which for 512 bytes compiles for half a minute, and
/// they take more shared memory than some GPUs have. The limit is 128 bytes and a reduction's tag.
template <class T>
inline constexpr bool is_large_value = sizeof(T) > 128 + 16;

/// How many large values one thread combines, before another launch combines the results.
inline constexpr int large_value_run = 16;

/// How many elements of this size one access moves.
constexpr int word_width(std::size_t element_size) {
  return std::has_single_bit(element_size) && element_size < widest_vector
             ? static_cast<int>(widest_vector / element_size)
             : 1;
}

/// The lines of an input on the host. Each is made of its last `Inner` axes.
template <int Inner, class E, int N>
struct Lines {
  const FusedView<E, N>& input;

  Index count() const { return element_count(std::span(input.extents).first(N - Inner)); }
  Index length() const { return element_count(std::span(input.extents).last(Inner)); }

  /// Whether `Line::load` may start at any multiple of `width`.
  bool has_words(int width) const {
    return input.is_aligned(width) && (Inner == 1 || input.extents.back() % width == 0);
  }

  /// Whether a line's elements are farther apart than the lines are, in every array.
  bool are_interleaved() const {
    return std::none_of(input.leaves.begin(), input.leaves.end(), [](const auto& leaf) {
      return leaf.is_array() && std::abs(leaf.layout.strides.back()) == 1;
    });
  }
};

template <int Inner, class E, int N>
Lines<Inner, E, N> lines_of(const FusedView<E, N>& input) {
  return {input};
}

/// The threads of a block that has work for `wanted` of them.
inline int whole_warps(Index wanted, int most) {
  return static_cast<int>(
      std::clamp<Index>(blocks_for(wanted, warp_size) * warp_size, warp_size, most));
}

}  // namespace kiln::detail
