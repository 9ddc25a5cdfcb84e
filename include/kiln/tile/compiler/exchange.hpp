// Moves a tile from one layout to another: by renaming registers, by shuffles, or through shared
// memory.
#pragma once

#include <optional>
#include <vector>

#include <kiln/tile/compiler/block.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// The bits of a lane's index that must, in this order, trade places with a bit of the registers.
/// Null if such swaps cannot turn `from` into `to`.
inline std::optional<std::vector<std::size_t>> find_swaps(RegisterLayout from,
                                                          const RegisterLayout& to) {
  std::vector<std::size_t> swaps;
  for (bool has_moved = from.shape == to.shape; std::exchange(has_moved, false);) {
    for (std::size_t k = 0; k < lane_bits; ++k) {
      const CoordinateBit old = from.bits[k], next = to.bits[k];
      if (old == next || old.axis != next.axis || (from.spread(old.axis) >> next.place & 1) != 0 ||
          from.shape[old.axis] % (2 << std::max(old.place, next.place)) != 0)
        continue;
      from.bits[k] = next;
      swaps.push_back(k);
      has_moved = true;
    }
  }
  return from == to ? std::optional(swaps) : std::nullopt;
}

/// The cost of `exchange`, in instructions of one thread, roughly.
inline int exchange_cost(const RegisterLayout& from, const RegisterLayout& to,
                         const Type& element) {
  constexpr int barriers = 40;
  if (const auto swaps = find_swaps(from, to))
    return static_cast<int>(swaps->size()) * from.registers() * std::max(size_of(element), 2) * 7 /
           8;
  return barriers + 2 * (from.registers() + to.registers());
}

/// Each lane gives half of its registers to the lane that differs in this bit.
inline Registers swap_lane_bit(const Registers& from, std::size_t bit, int place) {
  RegisterLayout layout = from.layout();
  const std::size_t axis = layout.bits[bit].axis;
  const int old_place = std::exchange(layout.bits[bit].place, place);
  const Registers to(from.element(), layout);
  const int leaving = count_ones(~from.layout().spread(axis) & ((1 << place) - 1));
  const int arriving = count_ones(~layout.spread(axis) & ((1 << old_place) - 1));
  const int in_word = std::clamp(4 / size_of(from.element()), 1, widest(from.element()));
  const Vector word{axis, std::min({in_word, from.layout().run(axis), layout.run(axis)})};

  TileShape pairs = layout.register_counts();
  pairs[axis] /= 2;
  const Value is_upper = (thread_idx() & 1 << bit) != 0;
  for_each_slot(pairs, word.steps(), is_unrolled(layout), [&](const Slot& pair) {
    const auto half = [&](int index_bit, int which) {
      return advanced(pair, axis,
                      (value_of(pair[axis]) & -(1 << index_bit)) + (which << index_bit));
    };
    const Value low = from.pack(half(leaving, 0), word), high = from.pack(half(leaving, 1), word);
    const Value other = shuffle(Op::shfl_xor, select(is_upper, low, high), 1 << bit);
    to.unpack(half(arriving, 0), word, select(is_upper, other, low));
    to.unpack(half(arriving, 1), word, select(is_upper, high, other));
  });
  return to;
}

/// Where a tile's elements lie in shared memory on their way from one layout to another. Rows are
/// padded to powers of two, and swizzled so that a warp's accesses meet all banks.
class TransitLayout {
 public:
  TransitLayout(const RegisterLayout& from, const RegisterLayout& to, const Type& element)
      : most_width_(from.shape == to.shape ? widest(element) : 1),
        is_dense_(from.shape != to.shape) {
    const auto instructions = [&](std::size_t axis) {
      return from.registers() / width(from, axis) + to.registers() / width(to, axis);
    };
    for (std::size_t axis = 2; !is_dense_ && axis-- > 0;) {
      if (instructions(axis) < instructions(inner_)) inner_ = axis;
    }
    const TileShape all = strides(from.shape);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (from.shape[axis] > 1) size_ = std::max(size_, all[axis] * from.shape[axis]);
    }
    if (is_dense_ || !std::has_single_bit(element.size) || element.size > widest_vector) return;
    first_bank_bit_ =
        log2_floor(std::max({vector(from).width, vector(to).width, 4 / size_of(element)}));
    row_bits_ = log2_floor(128 / size_of(element));
    swizzle_.assign(static_cast<std::size_t>(log2_ceil(size_)), -1);
    for (const RegisterLayout* side : {&from, &to}) spread_over_banks(*side);
    size_ = round_up(size_, 1 << row_bits_);
  }

  int size() const { return size_; }
  Vector vector(const RegisterLayout& side) const { return {inner_, width(side, inner_)}; }

  /// The thread's term and the register's stay apart, so that the register's is a constant.
  Value index(const RegisterLayout& side, const Slot& slot) const {
    const TileShape steps = strides(side.shape);
    Value thread = 0, own = 0;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (side.shape[axis] == 1) continue;
      thread += thread_offset(side, axis) * steps[axis];
      own += register_offset(side, slot, axis) * steps[axis];
    }
    if (std::ranges::all_of(swizzle_, [](int place) { return place < 0; })) return thread + own;
    const int row = 1 << row_bits_;
    return (thread ^ flips(thread) ^ (own & (row - 1)) ^ flips(own)) + (own & -row);
  }

 private:
  int width(const RegisterLayout& side, std::size_t axis) const {
    return std::min({side.run(axis), most_width_, 1 << log2_ceil(side.shape[axis])});
  }

  TileShape strides(const TileShape& shape) const {
    TileShape result{};
    int stride = 1;
    const auto place = [&](std::size_t axis) {
      result[axis] = stride;
      stride *= is_dense_ ? shape[axis] : 1 << log2_ceil(shape[axis]);
    };
    place(inner_);
    for (std::size_t axis = 3; axis-- > 0;) {
      if (axis != inner_) place(axis);
    }
    return result;
  }

  /// Each bit of the lanes of one transaction that picks a row also flips a bank bit of its own.
  void spread_over_banks(const RegisterLayout& side) {
    const auto lanes =
        std::min(static_cast<std::size_t>(row_bits_ - log2_floor(vector(side).width)), lane_bits);
    int taken = (1 << first_bank_bit_) - 1;
    std::vector<std::size_t> rows;
    for (std::size_t k = 0; k < lanes; ++k) {
      const auto [axis, place] = side.bits[k];
      if (axis == no_axis || place >= log2_ceil(side.shape[axis])) continue;
      const auto bit = static_cast<std::size_t>(log2_floor(strides(side.shape)[axis]) + place);
      const int bank = std::cmp_less(bit, row_bits_) ? static_cast<int>(bit) : swizzle_[bit];
      bank >= 0 ? void(taken |= 1 << bank) : rows.push_back(bit);
    }
    for (const std::size_t bit : rows) {
      const int bank = log2_floor(lowest_bit(~taken));
      if (bank >= row_bits_) return;
      swizzle_[bit] = bank;
      taken |= 1 << bank;
    }
  }

  Value flips(const Value& index) const {
    Value result = 0;
    for (std::size_t bit = 0; bit < swizzle_.size(); ++bit) {
      if (swizzle_[bit] >= 0)
        result ^= (index >> (static_cast<int>(bit) - swizzle_[bit])) & 1 << swizzle_[bit];
    }
    return result;
  }

  int most_width_;
  bool is_dense_;  ///< The shapes differ, so that only row-major positions match.
  std::size_t inner_ = 2;
  int size_ = 1, first_bank_bit_ = 0, row_bits_ = 0;
  std::vector<int> swizzle_;  ///< For each bit of an index, the bit that it flips, or -1.
};

/// Only the first of the threads that hold an element need have its value. A tile that is larger
/// than the scratch memory takes several rounds.
inline Registers pass_through_shared(Block& block, const Registers& from,
                                     const RegisterLayout& layout) {
  const Type& element = from.element();
  const TransitLayout transit(from.layout(), layout, element);
  const int capacity = block.scratch_capacity(element);
  const SharedArray buffer = block.scratch(element, std::min(transit.size(), capacity));
  const Registers to(element, layout, [&](const Slot&) { return node_of(zero(element)); });
  for (int first = 0; first < transit.size(); first += capacity) {
    const auto for_each_word = [&](const RegisterLayout& side,
                                   Callback<void(const Slot&, Value&)> move) {
      for_each_slot(side, transit.vector(side), [&](const Slot& slot) {
        const Value index = transit.index(side, slot);
        Conjunction moves = holds_element(side, slot);
        if (transit.size() > capacity) moves &= (index & -capacity) == first;
        moves.guard([&] {
          move(slot, word_at(at(buffer.data, index - first), transit.vector(side).width));
        });
      });
    };
    block.prepare(AccessKind::write, buffer.resource);
    is_owner(from.layout()).guard([&] {
      for_each_word(from.layout(), [&](const Slot& slot, Value& word) {
        word = from.pack(slot, transit.vector(from.layout()));
      });
    });
    block.prepare(AccessKind::read, buffer.resource);
    for_each_word(layout, [&](const Slot& slot, Value& word) {
      to.unpack(slot, transit.vector(layout), Value(word));
    });
  }
  return to;
}

/// The result may be `from` itself. Its shape may be another, with the same row-major order.
inline Registers exchange(Block& block, const Registers& from, const RegisterLayout& layout) {
  if (from.layout().shape != layout.shape && from.layout().reshaped(layout.shape) == layout) {
    const Registers to(from.element(), layout);
    const int common = std::min(layout.registers(), from.layout().registers());
    repeat(common, 1, is_unrolled(layout), [&](NodeId k) { to[FromNode{k}] = from[FromNode{k}]; });
    for (int k = common; k < layout.registers(); ++k) to[k] = zero(from.element());
    return to;
  }
  const auto swaps = find_swaps(from.layout(), layout);
  if (!swaps) return pass_through_shared(block, from, layout);
  Registers result = from;
  for (const std::size_t bit : *swaps) result = swap_lane_bit(result, bit, layout.bits[bit].place);
  return result;
}

}  // namespace kiln::detail::untyped::tile_compiler
