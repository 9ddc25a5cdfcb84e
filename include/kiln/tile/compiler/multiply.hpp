// The instructions of one product, whose sums are in registers.
#pragma once

#include <kiln/tile/compiler/staging.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// Pairs each element of a fragment with its register. The fragment starts at this thread's piece
/// of rows `first`, and may have padding that no register stands for.
inline void for_each_pairing(const Fragment& fragment, const Registers& tile, int first,
                             Callback<void(Value& element, const Slot&)> visit) {
  const RegisterLayout& layout = tile.layout();
  const int across = fragment.columns() / 8;
  for (const Value k : range(fragment.size()).unroll()) {
    const Value row = (k / (4 * across) + first) * 2 + k / 2 % 2,
                column = k / 4 % across * 2 + k % 2;
    Conjunction exists;
    if (layout.registers(1) < 2 * first + fragment.rows() / 8) exists &= row < layout.registers(1);
    if (layout.registers(2) < 2 * across) exists &= column < layout.registers(2);
    exists.guard([&] { visit(fragment[k], {node_of(0), node_of(row), node_of(column)}); });
  }
}

inline Fragment as_sums(const Registers& tile, int first, int rows) {
  const Fragment sums(FragmentRole::c, tile.element(), rows,
                      4 * in_pieces(tile.layout()).registers(2));
  sums.fill(zero(tile.element()));
  for_each_pairing(sums, tile, first,
                   [&](Value& element, const Slot& slot) { element = tile(slot); });
  return sums;
}

inline void take_sums(const Registers& tile, int first, const Fragment& sums) {
  for_each_pairing(sums, tile, first,
                   [&](Value& element, const Slot& slot) { tile.set(slot, element); });
}

/// A left factor of 16 bits has its elements in the same order as a fragment of sums.
inline Fragment as_left_factor(const Registers& tile, int first) {
  const int depth = tile.layout().shape[2];
  const Fragment factor(FragmentRole::a, tile.element(), piece, round_up(depth, piece));
  factor.fill(zero(tile.element()));
  for_each_pairing(factor, tile, first, [&](Value& element, const Slot& slot) {
    Conjunction is_real;
    if (depth % piece != 0) is_real &= coordinate(tile.layout(), slot, 2) < depth;
    is_real.guard([&] { element = tile(slot); });
  });
  return factor;
}

/// The first factor is in shared memory or in registers.
struct LeftFactor {
  std::optional<SharedTile> shared{};
  std::optional<Registers> held{};
};

/// Where one of this warp's pieces starts along an axis.
inline Value piece_start(const RegisterLayout& sums, std::size_t axis, const Operand& index,
                         const Operand& thread = thread_idx()) {
  const Slot slot = with({}, axis, index * (axis == 1 ? 2 : 4));
  return (thread_offset(sums, axis, thread) & -piece) +
         register_offset(in_pieces(sums), slot, axis);
}

/// A warp's lines of a factor, for the step at depth `k`. `lines` is a, or the transpose of b.
inline Fragment read_piece(FragmentRole role, const SharedTile& lines, const Value& first,
                           const Value& k, int depth) {
  const int step = step_depth(lines.type());
  const bool is_left = role == FragmentRole::a;
  if (lines.type() != types::f64 || depth % (2 * step) != 0) {
    const SharedTile part = lines.part(piece, step, first, k);
    return {role, is_left ? part : part.transpose()};
  }
  // Both factors of doubles take each 16 depths in an order that meets no bank conflict, whichever
  // way they are stored.
  const Fragment result(role, lines.type(), is_left ? piece : step, is_left ? step : piece);
  const SharedTile part = lines.part(piece, 2 * step, first, k & -(2 * step));
  const Value own = (lane_id() & 1) * 3 + (lane_id() & 2) * 6;
  for (int e = 0; e < 4; ++e) {
    const int half = is_left ? e / 2 : e % 2, line = is_left ? e % 2 : e / 2;
    result[e] = part(lane_id() / 4 + 8 * line, own ^ ((k & step) / 2 + 2 * half));
  }
  return result;
}

inline void multiply_by_mma(const Registers& c, const LeftFactor& a, const SharedTile& b,
                            int depth) {
  const RegisterLayout& layout = c.layout();
  const int down = row_pieces(layout), across = in_pieces(layout).registers(2) / 4,
            step = step_depth(b.type());
  const Fragment sums = as_sums(c, 0, down * piece);
  std::vector<Fragment> held;
  held.reserve(static_cast<std::size_t>(down));
  for (int i = 0; a.held && i < down; ++i) held.push_back(as_left_factor(*a.held, i));

  for (const Value k : range(0, depth, step).unroll()) {
    const Fragment left(FragmentRole::a, b.type(), down * piece, step),
        right(FragmentRole::b, b.type(), step, across * piece);
    const auto place = [](const Fragment& whole, const Value& index, int size, const Fragment& from,
                          const Value& first) {
      for (const Value e : range(size).unroll()) whole[index * size + e] = from[first + e];
    };
    const int size = piece * step / warp_size;
    for (int i = 0; a.held && i < down; ++i)
      place(left, i, size, held[static_cast<std::size_t>(i)], k / step * size);
    if (a.shared) {
      for (const Value i : range(down).unroll())
        place(left, i, size,
              read_piece(FragmentRole::a, *a.shared, piece_start(layout, 1, i), k, depth), 0);
    }
    for (const Value j : range(across).unroll())
      place(right, j, size,
            read_piece(FragmentRole::b, b.transpose(), piece_start(layout, 2, j), k, depth), 0);
    mma(sums, left, right);
  }
  take_sums(c, 0, sums);
}

/// Starts one group of instructions for each piece of rows. Unless it `adds`, the sums start at 0.
/// `first_thread` is this warpgroup's first. ptxas must know it to be the same throughout a warp.
inline void multiply_by_wgmma(const Registers& c, const LeftFactor& a, const SharedTile& b,
                              int depth, bool adds, const Value& first_thread) {
  const RegisterLayout& layout = c.layout();
  const int steps = round_up(depth, step_depth(b.type()));
  const auto pieces = static_cast<std::size_t>(row_pieces(layout));
  std::vector<Fragment> sums, held;
  sums.reserve(pieces), held.reserve(pieces);
  for (std::size_t i = 0; i < pieces; ++i) {
    pin_registers(sums.emplace_back(as_sums(c, static_cast<int>(i), piece)));
    if (a.held) pin_registers(held.emplace_back(as_left_factor(*a.held, static_cast<int>(i))));
  }
  const SharedTile right =
      b.part(steps, wgmma_columns(layout), 0, piece_start(layout, 2, 0, first_thread));
  for (std::size_t i = 0; i < pieces; ++i) {
    if (a.held) {
      warpgroup_mma(sums[i], held[i], right, adds);
    } else {
      warpgroup_mma(sums[i],
                    a.shared->part(warpgroup_rows, steps,
                                   piece_start(layout, 1, static_cast<int>(i), first_thread), 0),
                    right, adds);
    }
  }
  for (std::size_t i = 0; i < pieces; ++i) take_sums(c, static_cast<int>(i), sums[i]);
}

/// Tensor cores keep only about 14 bits of a sum of fp8. So each piece of rows starts from 0, and
/// is added to `c` in `float` while another warpgroup multiplies.
inline void multiply_fp8(const Registers& c, const SharedTile& a, const SharedTile& b, int depth,
                         const Value& first_thread) {
  const RegisterLayout& layout = c.layout();
  const int steps = round_up(depth, step_depth(b.type())), columns = wgmma_columns(layout);
  const SharedTile right = b.part(steps, columns, 0, piece_start(layout, 2, 0, first_thread));
  const Fragment part(FragmentRole::c, c.element(), piece, columns);
  part.fill(0.0F);
  for (int i = 0; i < row_pieces(layout); ++i) {
    warpgroup_mma(part, a.part(warpgroup_rows, steps, piece_start(layout, 1, i, first_thread), 0),
                  right, false);
    warpgroup_wait(part);
    for_each_pairing(part, c, i, [&](Value& sum, const Slot& slot) { c.set(slot, c(slot) + sum); });
  }
}

/// Adds the products of `a` and `b`, which each thread holds whole along the depth.
inline void multiply_registers(const Registers& c, const Registers& a, const Registers& b) {
  const RegisterLayout& layout = c.layout();
  const bool unrolls = is_unrolled(layout);
  const int depth = a.layout().shape[2], columns = layout.registers(2);
  const auto add_row = [&](NodeId row, NodeId k) {
    const Value factor = cast(c.element(), a({k, row, k}));
    repeat(columns, 1, unrolls, [&](NodeId step) {
      // Turning at the end of each row lets the next start with an operand that was just read.
      const NodeId column = unrolls ? node_of(select(value_of(row) % 2 == 0, value_of(step),
                                                     columns - 1 - value_of(step)))
                                    : step;
      const Slot slot{row, row, column};
      c.set(slot, c(slot) + factor * cast(c.element(), b({k, k, column})));
    });
  };
  // A core keeps a row of sums in registers, and a GPU's thread all of them.
  repeat(unrolls ? depth : layout.registers(1), 1, unrolls, [&](NodeId outer) {
    repeat(unrolls ? layout.registers(1) : depth, 1, unrolls,
           [&](NodeId inner) { unrolls ? add_row(inner, outer) : add_row(outer, inner); });
  });
}

inline void multiply_by_fma(const Registers& c, const SharedTile& a, const SharedTile& b,
                            int depth) {
  constexpr int most_unrolled = 2048;  // Instructions.
  const bool has_vectors_along_depth = !a.is_transposed() || b.is_transposed();
  const int step = has_vectors_along_depth ? std::min(widest(a.type()), 4) : 1;
  const auto without = [&](std::size_t axis) {
    RegisterLayout layout = c.layout();
    for (CoordinateBit& bit : layout.bits) bit = bit.axis == axis ? CoordinateBit{} : bit;
    layout.shape[axis] = step;
    return layout;
  };
  const int unrolled = std::clamp(most_unrolled / (c.layout().registers() * step), 1, 32);
  const Range steps = range(0, depth, step);
  for (const Value k : depth <= unrolled * step ? steps.unroll() : steps.unroll(unrolled))
    multiply_registers(c, read_shared(a, without(2), 0, k), read_shared(b, without(1), k, 0));
}

}  // namespace kiln::detail::untyped::tile_compiler
