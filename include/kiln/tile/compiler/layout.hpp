// Which thread holds each element of a tile, and in which of its registers.
//
// Each bit of a thread's index gives one bit of one coordinate, or none, and then threads hold
// copies. The other bits of the coordinates count a thread's registers. So an extent that is no
// power of two is padded, but only with the registers that some thread needs. This is the subset of
// linear layouts (arXiv 2505.23819) whose matrices are permutations.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include <kiln/launch/limits.hpp>
#include <kiln/tile/compiler/limits.hpp>

namespace kiln::detail::untyped::tile_compiler {

using tiles::bytes_in, tiles::elements_in;

inline constexpr std::size_t no_axis = 3;
inline constexpr std::size_t lane_bits = 5;

constexpr int log2_ceil(int value) { return log2_floor(value - 1) + 1; }
constexpr int lowest_bit(int value) { return value & -value; }
constexpr int count_ones(int value) { return std::popcount(static_cast<unsigned>(value)); }

/// The low bits of `value`, moved to where `mask` has its ones.
constexpr int deposit(int value, int mask) {
  int result = 0;
  for (; value != 0 && mask != 0; value >>= 1, mask &= mask - 1)
    result |= (value & 1) * lowest_bit(mask);
  return result;
}

struct CoordinateBit {
  std::size_t axis = no_axis;
  int place = 0;

  bool operator==(const CoordinateBit&) const = default;
};

/// A permutation: axis `k` of a view is axis `order[k]` of its tile.
using AxisOrder = std::array<std::size_t, 3>;

constexpr AxisOrder inverse(const AxisOrder& order) {
  AxisOrder result{};
  for (std::size_t axis = 0; axis < 3; ++axis) result[order[axis]] = axis;
  return result;
}

struct RegisterLayout {
  TileShape shape{1, 1, 1};
  /// It need be no power of two, if the missing threads would hold only padding or copies.
  int threads = 1;
  std::array<CoordinateBit, 10> bits{};  ///< For each bit of a thread's index.

  bool operator==(const RegisterLayout&) const = default;

  std::size_t thread_bits() const { return static_cast<std::size_t>(log2_ceil(threads)); }

  /// The bits of a coordinate that come from the thread.
  int spread(std::size_t axis) const {
    int mask = 0;
    for (const CoordinateBit& bit : bits) mask |= bit.axis == axis ? 1 << bit.place : 0;
    return mask;
  }

  /// The bits of a thread's index that give bits of this axis. For `no_axis`, the bits in which
  /// threads with the same elements differ.
  int threads_along(std::size_t axis) const {
    int mask = 0;
    for (std::size_t k = 0; k < thread_bits(); ++k) mask |= bits[k].axis == axis ? 1 << k : 0;
    return mask;
  }

  /// How many registers a thread has along an axis, padded to a whole `run`.
  int registers(std::size_t axis) const {
    const int mask = spread(axis);
    int count = 0;
    for (int bit = 1 << log2_floor(shape[axis]); bit != 0; bit >>= 1) {
      if ((shape[axis] & bit) == 0) continue;
      count += 1 << count_ones(~mask & (bit - 1));
      if ((mask & bit) != 0) break;
    }
    return mask != 0 ? round_up(count, lowest_bit(mask)) : count;
  }

  TileShape register_counts() const { return {registers(0), registers(1), registers(2)}; }
  int registers() const { return elements_in(register_counts()); }

  /// The largest aligned vector of neighbours along the axis that each thread has whole.
  int run(std::size_t axis) const {
    return lowest_bit(spread(axis) != 0 ? spread(axis) : shape[axis]);
  }

  /// The greatest coordinate of any thread's first register.
  int farthest_thread(std::size_t axis) const {
    int farthest = 0;
    for (int last = threads - 1; last >= 0; last -= warp_size) {
      int first = 0;
      for (std::size_t k = 0; k < bits.size(); ++k)
        first |= bits[k].axis == axis ? (last >> k & 1) << bits[k].place : 0;
      farthest = std::max(farthest, first);
    }
    return farthest;
  }

  /// One more than the greatest coordinate that a register stands for, padding included.
  int reach(std::size_t axis) const {
    return farthest_thread(axis) + deposit(registers(axis) - 1, ~spread(axis)) + 1;
  }

  RegisterLayout permuted(const AxisOrder& order) const {
    RegisterLayout result = *this;
    for (std::size_t axis = 0; axis < 3; ++axis) result.shape[axis] = shape[order[axis]];
    for (CoordinateBit& bit : result.bits) {
      if (bit.axis != no_axis) bit.axis = inverse(order)[bit.axis];
    }
    return result;
  }

  /// The layout of a tile which broadcasts to this one, such that each thread has what it needs.
  RegisterLayout projected(const TileShape& smaller) const {
    RegisterLayout result{smaller, threads, bits};
    for (CoordinateBit& bit : result.bits) {
      if (bit.axis != no_axis && smaller[bit.axis] != shape[bit.axis]) bit = {};
    }
    return result;
  }

  /// The layout of the same elements in another shape, if no element need change its thread or its
  /// place among the registers.
  std::optional<RegisterLayout> reshaped(const TileShape& other) const {
    RegisterLayout result{other, threads};
    if (threads == 1) return result;
    const auto from = first_bits(shape), to = first_bits(other);
    if (!from || !to) return std::nullopt;
    for (std::size_t k = 0; k < bits.size(); ++k) {
      if (bits[k].axis == no_axis) continue;
      if (bits[k].place >= log2_ceil(shape[bits[k].axis])) return std::nullopt;
      const int place = (*from)[bits[k].axis] + bits[k].place;
      std::size_t axis = 0;
      while (other[axis] == 1 || (*to)[axis] > place) ++axis;
      result.bits[k] = {axis, place - (*to)[axis]};
    }
    return result;
  }

 private:
  /// Where each coordinate starts among the bits of a row-major position, if they do not overlap.
  static std::optional<TileShape> first_bits(const TileShape& of) {
    if ((of[0] > 1 && count_ones(of[1]) > 1) || (of[0] * of[1] > 1 && count_ones(of[2]) > 1))
      return std::nullopt;
    return TileShape{log2_ceil(of[1]) + log2_ceil(of[2]), log2_ceil(of[2]), 0};
  }
};

/// Each thread holds runs of `width` along the axis `inner`. Up to 2^`inner_bits` threads go side
/// by side along that, and the rest along the other axes, from the last.
inline RegisterLayout blocked_layout(const TileShape& shape, int threads, std::size_t inner,
                                     int width, int inner_bits = 10) {
  RegisterLayout layout{shape, threads};
  TileShape taken{};
  taken[inner] = log2_floor(width);
  std::size_t next = 0;
  const auto hand_out = [&](std::size_t axis, int most) {
    while (most-- > 0 && (2 << next) <= threads && taken[axis] < log2_ceil(shape[axis]))
      layout.bits[next++] = {axis, taken[axis]++};
  };
  hand_out(inner, inner_bits);
  for (std::size_t axis = 3; axis-- > 0;) hand_out(axis, axis == inner ? 0 : 10);
  hand_out(inner, 10);
  return layout;
}

}  // namespace kiln::detail::untyped::tile_compiler
