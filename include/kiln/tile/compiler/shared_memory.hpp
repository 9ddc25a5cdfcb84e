// Moves a thread's share of a tile between its registers and shared memory.
#pragma once

#include <kiln/tile/compiler/registers.hpp>

namespace kiln::detail::untyped::tile_compiler {

inline Vector vector_of(const SharedTile& tile, const RegisterLayout& layout) {
  const std::size_t axis = tile.is_transposed() ? 1 : 2;
  return {axis, std::min(layout.run(axis), widest(tile.type()))};
}

/// The part of a shared tile from (`row`, `column`) on.
inline Registers read_shared(const SharedTile& tile, const RegisterLayout& layout,
                             const Value& row = 0, const Value& column = 0) {
  const Registers to(tile.type(), layout);
  const Vector vector = vector_of(tile, layout);
  const Value padding = repeated(zero(tile.type()), vector.width);
  for_each_slot(layout, vector, [&](const Slot& slot) {
    Value word = padding;
    holds_element(layout, slot).guard([&] {
      word = word_at(tile.near(thread_offset(layout, 1), thread_offset(layout, 2),
                               row + register_offset(layout, slot, 1),
                               column + register_offset(layout, slot, 2)),
                     vector.width);
    });
    to.unpack(slot, vector, word);
  });
  return to;
}

/// What the shared tile has beyond the shape of `from` becomes 0.
inline void write_shared(const SharedTile& tile, const Registers& from) {
  const RegisterLayout& layout = from.layout();
  Vector vector = vector_of(tile, layout);
  vector.width = std::min(vector.width, lowest_bit(layout.shape[vector.axis]));
  is_owner(layout).guard([&] {
    for_each_slot(layout, vector, [&](const Slot& slot) {
      holds_element(layout, slot).guard([&] {
        const Value word = from.pack(slot, vector);
        word_at(tile(coordinate(layout, slot, 1), coordinate(layout, slot, 2)), vector.width) =
            word;
      });
    });
  });
  if (tile.rows() == layout.shape[1] && tile.columns() == layout.shape[2]) return;
  for_each_run(tile, 1, layout.threads, false, [&](const Value& row, const Value& column) {
    if_(row >= layout.shape[1] || column >= layout.shape[2],
        [&] { tile(row, column) = zero(tile.type()); });
  });
}

}  // namespace kiln::detail::untyped::tile_compiler
