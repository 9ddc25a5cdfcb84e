#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <kiln/ast/builder/untyped.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/core/undo.hpp>
#include <kiln/tile/compiler/limits.hpp>
#include <kiln/tile/compiler/operations.hpp>

namespace kiln::detail::tiles {

struct TileTrace {
  bool is_tile_kernel = false;
  bool is_in_region = false;
};

/// Throws unless an operation on tiles can be recorded here.
inline Builder builder_for_tiles() {
  const Builder builder = Builder::current();
  const TileTrace& state = builder.state<TileTrace>();
  demand(state.is_tile_kernel, {},
         {"a Tile belongs to a whole block, so it exists only in a tile kernel. Give this lambda "
          "to tile_kernel"});
  demand(builder.trace().function() == 0, {},
         {"a device_function cannot work on tiles. Use a plain function or a lambda"});
  demand(!state.is_in_region, {},
         {"this works on a tile inside a function of single elements. Do it before the map or the "
          "reduction, and pass the result to that"});
  return builder;
}

inline std::vector<Index> extents_of(const AnyTile& tile) {
  return {tile.shape().end() - tile.rank, tile.shape().end()};
}

inline std::string describe_shape(const AnyTile& tile) { return describe(extents_of(tile)); }

inline const Type& tile_type(const Type& element, const TileShape& shape) {
  return intern({.kind = Type::Kind::tile, .element = &element, .shape = shape});
}

inline TileShape checked_shape(std::span<const Index> extents) {
  TileShape shape{1, 1, 1};
  Index elements = 1;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const Index extent = extents[axis];
    demand(extent >= 1, {},
           {"a tile cannot have the shape ", describe(extents), ". Each extent must be 1 or more"});
    elements *= std::min(extent, register_file_bytes + 1);
    demand(elements <= register_file_bytes, {},
           {"a tile of shape ", describe(extents), " is too large", advice_on_size});
    shape[3 - extents.size() + axis] = static_cast<int>(extent);
  }
  return shape;
}

inline NodeId place_of(const AnyTile& tile) { return tile.value.handle().place(Role::temporary); }

inline AnyTile perform(Op op, const Type& type, int rank, NodeIds operands) {
  const Builder builder = builder_for_tiles();
  return {untyped::value_of(builder.perform(builder.apply(op, type, std::move(operands)))), rank};
}

/// Records an operation whose region takes elements of these types, and returns its result.
inline NodeId record_with_region(Op op, const Type& type, NodeIds operands,
                                 const std::vector<const Type*>& input_types,
                                 ElementFunction function) {
  const Builder builder = builder_for_tiles();
  const SourceLocation where = builder.where();
  Program& program = builder.program();
  const RegionInputs attribute{static_cast<VariableId>(program.variables.size()),
                               static_cast<std::uint32_t>(input_types.size())};
  NodeIds inputs;
  for (const Type* input : input_types)
    inputs.push_back(make_variable(program, {input, Role::operand}));
  const NodeId value = make_operation(program, op, type, std::move(operands), where, attribute);
  const NodeId result = make_variable(program, {&type, Role::temporary});

  bool& is_in_region = builder.state<TileTrace>().is_in_region = true;
  const Finally leave([&] { is_in_region = false; });
  ScopedArm region(
      builder.trace().record({.kind = Statement::Kind::declare, .target = result, .value = value}),
      Arm::body);
  untyped::perform(Op::yield, {FromNode{function(inputs)}});
  region.close();
  Builder::current(where);
  return result;
}

KILN_API AnyTile iota(Index extent) {
  return perform(Op::iota_tile, tile_type(types::i32, checked_shape({&extent, 1})), 1, {});
}

KILN_API AnyTile generate(const Type& element, std::span<const Index> extents,
                          ElementFunction function) {
  const TileShape shape = checked_shape(extents);  // g++ 13 warns of a temporary.
  const Type& type = tile_type(element, shape);
  return {untyped::value_of(record_with_region(Op::map_tile, type, {}, {}, function)),
          static_cast<int>(extents.size())};
}

KILN_API AnyTile map(const Type& element, std::span<const AnyTile* const> operands,
                     ElementFunction function) {
  builder_for_tiles();
  int rank = 0;
  for (const AnyTile* operand : operands) rank = std::max(rank, operand->rank);
  std::vector<Index> extents(static_cast<std::size_t>(rank), 1);
  NodeIds tiles;
  std::vector<const Type*> elements;
  for (const AnyTile* operand : operands) {
    auto extent = extents.end() - operand->rank;
    for (const Index own : extents_of(*operand)) {
      demand(own == *extent || own == 1 || *extent == 1, {},
             {"tiles of shapes ", describe(extents), " and ", describe_shape(*operand),
              " do not broadcast. From the last axis on, extents must be equal or 1. To make a "
              "column of a tile of rank 1, write unsqueeze<1>(t)"});
      *extent = std::max(*extent, own);
      ++extent;
    }
    tiles.push_back(place_of(*operand));
    elements.push_back(&operand->element());
  }
  const TileShape shape = checked_shape(extents);  // g++ 13 warns of a temporary.
  const Type& type = tile_type(element, shape);
  return {untyped::value_of(record_with_region(Op::map_tile, type, tiles, elements, function)),
          rank};
}

KILN_API void assign(AnyTile& target, const AnyTile& value) {
  const Builder builder = builder_for_tiles();
  demand(target.shape() == value.shape(), {},
         {"this assigns a tile of shape ", describe_shape(value), " to one of shape ",
          describe_shape(target), ". A tile keeps its shape: give the new one a name of its own"});
  const NodeId source = place_of(value);
  builder.assign(place_of(target), source);
}

inline AnyTile permute(const AnyTile& tile, const TileShape& order, int rank) {
  NodeIds operands{place_of(tile)};
  TileShape shape{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    shape[axis] = tile.shape()[static_cast<std::size_t>(order[axis])];
    operands.push_back(Builder::current().integer(order[axis]));
  }
  return perform(Op::permute_tile, tile_type(tile.element(), shape), rank, std::move(operands));
}

KILN_API AnyTile transpose(const AnyTile& tile) {
  TileShape order{0, 1, 2};
  std::reverse(order.end() - tile.rank, order.end());
  return permute(tile, order, tile.rank);
}

KILN_API AnyTile reshape(const AnyTile& tile, std::span<const Index> wanted) {
  const int size = elements_in(tile.shape());
  std::vector<Index> extents(wanted.begin(), wanted.end());
  if (const auto open = std::ranges::find(extents, -1); open != extents.end()) {
    *open = 1;
    demand(std::ranges::count(extents, -1) == 0, {},
           {"cannot reshape a tile to ", describe(wanted), ". Only one extent may be -1"});
    *open = std::max(size / elements_in(checked_shape(extents)), 1);
  }
  const TileShape shape = checked_shape(extents);
  demand(elements_in(shape) == size, {},
         {"cannot reshape a tile of shape ", describe_shape(tile), " to ", describe(wanted),
          ". The number of elements must stay ", size});

  // Where only axes of extent 1 come and go, the others keep their order.
  const auto longer_axes_first = [](const TileShape& of) {
    TileShape axes{0, 1, 2};
    // clang 14 cannot compile the form for ranges.
    std::stable_partition(axes.begin(), axes.end(),
                          [&](int axis) { return of[static_cast<std::size_t>(axis)] > 1; });
    return axes;
  };
  const TileShape from = longer_axes_first(tile.shape()), to = longer_axes_first(shape);
  TileShape order{};
  bool only_moves_axes = true;
  for (std::size_t k = 0; k < 3; ++k) {
    const auto axis = static_cast<std::size_t>(to[k]);
    order[axis] = from[k];
    only_moves_axes &= shape[axis] == tile.shape()[static_cast<std::size_t>(from[k])];
  }
  const auto rank = static_cast<int>(extents.size());
  if (only_moves_axes) return permute(tile, order, rank);
  return perform(Op::reshape_tile, tile_type(tile.element(), shape), rank, {place_of(tile)});
}

/// All but the last operand of an access. Each is a variable or a constant.
inline NodeIds access_operands(const Shape& span, const NodeIds& corner) {
  const Builder builder = builder_for_tiles();
  NodeIds operands{builder.snapshot(span.data)};
  for (std::size_t axis = corner.size(); axis < 3; ++axis) {
    for (const int part : {0, 1, 0}) operands.push_back(builder.integer(part));
  }
  for (std::size_t axis = 0; axis < corner.size(); ++axis) {
    for (const NodeId part : {corner[axis], span.extents[axis], span.strides[axis]})
      operands.push_back(builder.snapshot(part));
  }
  return operands;
}

KILN_API AnyTile load(const Shape& span, const NodeIds& corner, std::span<const Index> extents,
                      NodeId padding) {
  const Builder builder = builder_for_tiles();
  NodeIds operands = access_operands(span, corner);
  operands.push_back(builder.snapshot(padding));
  return perform(Op::load_tile, tile_type(builder.type(padding), checked_shape(extents)),
                 static_cast<int>(extents.size()), std::move(operands));
}

KILN_API void store(Op op, const Shape& span, const NodeIds& corner, const AnyTile& tile) {
  const Builder builder = builder_for_tiles();
  NodeIds operands = access_operands(span, corner);
  operands.push_back(place_of(tile));
  builder.perform(builder.apply(op, types::nothing, std::move(operands)));
}

/// Bit `k` of `axes` is for axis `k` of the tile's `TileShape`.
inline NodeId record_fold(Op op, const Type& type, const AnyTile& tile, int axes,
                          const TileCombiner& combiner) {
  const Builder builder = builder_for_tiles();
  const NodeIds operands{place_of(tile), builder.snapshot(combiner.identity), builder.integer(axes),
                         builder.constant(types::boolean, combiner.commutes ? 1 : 0)};
  return record_with_region(op, type, operands, {&tile.element(), &tile.element()},
                            combiner.combine);
}

KILN_API NodeId reduce(const AnyTile& tile, const TileCombiner& combiner) {
  return record_fold(Op::reduce_tile, tile.element(), tile, 0b111, combiner);
}

KILN_API AnyTile reduce(const AnyTile& tile, int axis, const TileCombiner& combiner) {
  const int own = 3 - tile.rank + axis;
  TileShape shape = tile.shape();
  shape[static_cast<std::size_t>(own)] = 1;
  const AnyTile kept{
      untyped::value_of(
          record_fold(Op::reduce_tile, tile_type(tile.element(), shape), tile, 1 << own, combiner)),
      tile.rank};
  std::vector<Index> extents = extents_of(tile);
  extents.erase(extents.begin() + axis);
  return reshape(kept, extents);
}

KILN_API AnyTile scan(const AnyTile& tile, int axis, const TileCombiner& combiner) {
  const int axes = 1 << (3 - tile.rank + axis);
  return {untyped::value_of(record_fold(Op::scan_tile, tile.value.type(), tile, axes, combiner)),
          tile.rank};
}

KILN_API void mma(AnyTile& c, const AnyTile& a, const AnyTile& b) {
  const Builder builder = builder_for_tiles();
  demand(a.extent(0) == c.extent(0) && b.extent(1) == c.extent(1) && a.extent(1) == b.extent(0), {},
         {"mma cannot add the product of ", describe_shape(a), " and ", describe_shape(b), " to ",
          describe_shape(c), ". The shapes must be {m, k}, {k, n} and {m, n}"});
  demand(bytes_in(a.value.type()) + bytes_in(b.value.type()) <= most_factor_bytes, {},
         {"factors of shapes ", describe_shape(a), " and ", describe_shape(b), " are too large",
          advice_on_size});
  // The copies are never assigned to, whatever becomes of the factors.
  const NodeId left = builder.snapshot(place_of(a)), right = builder.snapshot(place_of(b));
  const NodeId sums = place_of(c);
  builder.assign(sums, builder.apply(Op::mma_tile, c.value.type(), {sums, left, right}));
}

}  // namespace kiln::detail::tiles
