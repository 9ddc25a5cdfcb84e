// What is known of a load or a store of a tile, and the layout in which it is cheapest.
#pragma once

#include <kiln/ast/analysis/intervals.hpp>
#include <kiln/tile/compiler/exchange.hpp>
#include <kiln/tile/compiler/facts.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// Where the corner along an axis is among an access's operands. Its extent and stride follow.
constexpr std::size_t corner_operand(std::size_t axis) { return 1 + 3 * axis; }

struct Access {
  Access(const Program& program, const Node& node, const Divisibility& zeros,
         const Intervals& intervals)
      : op(node.op),
        tile(op == Op::load_tile ? node.type : &program.type(node.operands.back())),
        data(node.operands.front()),
        last(node.operands.back()) {
    for (std::size_t k = 0; k < 3; ++k) {
      corner[k] = node.operands[corner_operand(k)];
      extents[k] = node.operands[corner_operand(k) + 1];
      strides[k] = node.operands[corner_operand(k) + 2];
      may_start_before[k] = intervals[corner[k]].low < 0;
      is_whole[k] = integer_value(program[corner[k]]) == 0 &&
                    integer_value(program[extents[k]]) >= shape()[k];
      if (shape()[k] == 1) continue;
      known_strides[k] = std::abs(integer_value(program[strides[k]]).value_or(far));
      const bool is_unit = integer_value(program[strides[k]]) == 1;
      if (is_unit || !is_contiguous) axis = k;
      is_contiguous |= is_unit;
    }
    if (!is_contiguous || op == Op::add_tile) return;
    const int size = low_zeros(element().size);
    int alignment = zeros[data];
    for (std::size_t k = 0; k < 3; ++k) {
      const int index = k == axis || shape()[k] == 1 ? zeros[corner[k]] : 0;
      alignment = std::min(alignment, index + zeros[strides[k]] + size);
    }
    width = std::min(widest(element()), 1 << std::max(alignment - size, 0));
    edge_multiple = std::min(1 << zeros[extents[axis]], lowest_bit(shape()[axis]));
  }

  const Type& element() const { return *tile->element; }
  const TileShape& shape() const { return tile->shape; }
  Vector vector_in(const RegisterLayout& layout) const {
    return {axis, std::min(width, layout.run(axis))};
  }

  /// This access, for code that a run-time test has found to have whole, aligned vectors.
  Access aligned() const {
    Access result = *this;
    result.width = result.edge_multiple = widest(element());
    return result;
  }

  /// The cost in instructions of one thread, roughly. A warp's access takes a turn of the L1 cache
  /// for each line that it touches, and a store passes each of its sectors on.
  int cost_in(const RegisterLayout& layout) const {
    const auto pieces_of = [&](Index bytes) {
      int count = 1;
      for (std::size_t k = 0; k < lane_bits; ++k) {
        const CoordinateBit bit = layout.bits[k];
        if (bit.axis == no_axis) continue;
        const Index stride = bit.axis == axis ? 1 : std::min(known_strides[bit.axis], far);
        if ((stride * size_of(element()) << bit.place) >= bytes) count *= 2;
      }
      return count;
    };
    const int turns =
        pieces_of(cache_line_bytes) + (op != Op::load_tile ? pieces_of(sector_bytes) / 4 : 0);
    return layout.registers() / vector_in(layout).width * (2 + 4 * turns);
  }

  /// For a tile that the kernel holds in `own`: the best layout for the access, and the cost of the
  /// access and the exchange together.
  std::pair<RegisterLayout, int> route(const RegisterLayout& own) const {
    std::pair best{own, cost_in(own)};
    const auto consider = [&](const RegisterLayout& other) {
      const int cost = cost_in(other) + exchange_cost(own, other, element());
      if (cost < best.second) best = {other, cost};
    };
    const int share = 1 << log2_ceil(std::max(elements_in(shape()) / own.threads, 1));
    const RegisterLayout natural = blocked_layout(
        shape(), own.threads, axis, std::min({width, share, 1 << log2_ceil(shape()[axis])}));
    consider(widened(own));
    consider(narrowed(own));
    // Shared memory and barriers cost more than their instructions, so they must gain much.
    if (may_pass_through_shared && cost_in(best.first) > 2 * cost_in(natural)) consider(natural);
    return best;
  }

  Op op;
  const Type* tile;
  NodeId data;
  NodeId last;  ///< The padding of a load, or the tile of a store.
  std::array<NodeId, 3> corner{}, extents{}, strides{};
  static constexpr Index far = cache_line_bytes;  ///< Stands for a stride that is not known.
  std::array<Index, 3> known_strides{far, far, far};
  std::array<bool, 3> may_start_before{};
  std::array<bool, 3> is_whole{};  ///< Along this axis, the tile is certain to lie inside.
  std::size_t axis = 2;            ///< The axis along which elements are nearest.
  bool is_contiguous = false;
  int width = 1;          ///< Of the widest vectors that are certain to be aligned.
  int edge_multiple = 1;  ///< Vectors that are no wider lie wholly inside or outside.
  bool may_pass_through_shared = true;

 private:
  /// With the lanes moved together, so that vectors shorter than their runs leave no gaps.
  RegisterLayout narrowed(RegisterLayout layout) const {
    for (std::size_t k = lane_bits; k-- > 0;) {
      CoordinateBit& bit = layout.bits[k];
      const int unused = log2_floor(lowest_bit(~layout.spread(axis) & -width));
      if (bit.axis == axis && unused < bit.place && shape()[axis] % (2 << bit.place) == 0)
        bit.place = unused;
    }
    return layout;
  }

  /// With the lanes moved apart, so that each holds whole vectors.
  RegisterLayout widened(RegisterLayout layout) const {
    for (std::size_t k = 0; k < lane_bits; ++k) {
      CoordinateBit& bit = layout.bits[k];
      const int unused = lowest_bit(~layout.spread(axis) & -width);
      if (bit.axis == axis && (1 << bit.place) < width && shape()[axis] % (2 * unused) == 0)
        bit.place = log2_floor(unused);
    }
    return layout;
  }
};

}  // namespace kiln::detail::untyped::tile_compiler
