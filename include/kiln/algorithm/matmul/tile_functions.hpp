// Short spellings of the operations on tiles that matmul's kernel uses.
#pragma once

#include <kiln/array/input_span.hpp>
#include <kiln/tile/compiler/operations.hpp>

namespace kiln::detail::untyped::matmul {

/// Tells the tile compiler what holds for a view parameter at each launch.
inline void promise(const Shape& view, const ViewPromise& facts) {
  Program& program = Builder::current().program();
  for (Parameter& parameter : program.kernel().parameters) {
    if (parameter.first == program[view.data].variable()) parameter.promise = facts;
  }
}

inline AnyTile zero_tile(const Type& type, std::initializer_list<Index> extents) {
  return tiles::generate(type, extents, [&](const NodeIds&) { return node_of(zero(type)); });
}

inline AnyTile reshaped(const AnyTile& tile, std::initializer_list<Index> extents) {
  return tiles::reshape(tile, extents);
}

/// The offsets from the corner of a tile of rank 2, along one of its axes.
inline AnyTile offsets_along(int axis, Index count) {
  return reshaped(tiles::iota(count), {axis == 0 ? count : 1, axis == 0 ? 1 : count});
}

inline AnyTile converted(const AnyTile& tile, const Type& type) {
  if (tile.element() == type) return tile;
  const AnyTile* const operands[] = {&tile};
  return tiles::map(type, operands,
                    [&](const NodeIds& x) { return node_of(cast(type, FromNode{x[0]})); });
}

inline void add_to(AnyTile& sums, const AnyTile& more) {
  const AnyTile* const operands[] = {&sums, &more};
  tiles::assign(sums, tiles::map(sums.element(), operands, [](const NodeIds& x) {
                  return node_of(value_of(x[0]) + value_of(x[1]));
                }));
}

}  // namespace kiln::detail::untyped::matmul
