// Records operations on tiles whose element type and rank are known only while tracing.
// `Tile<T, N>` is their typed face.
#pragma once

#include <span>

#include <kiln/ast/builder/span.hpp>
#include <kiln/core/callback.hpp>

namespace kiln::detail {

struct KernelKind;

/// As the `.kind` of a kernel's options, it makes that a tile kernel.
KILN_API const KernelKind& tile_kind();

/// A value of a tile type, and how many of its axes the user sees.
struct AnyTile {
  untyped::Value value;
  int rank;

  const Type& element() const { return *value.type().element; }
  const TileShape& shape() const { return value.type().shape; }
  /// Axes are counted as the user does.
  int extent(int axis) const { return shape().end()[axis - rank]; }
};

/// Traces one element of a result, given a variable for each element that goes into it.
using ElementFunction = Callback<NodeId(const NodeIds& inputs)>;

/// How a reduction or a scan combines elements.
struct TileCombiner {
  NodeId identity;
  bool commutes;
  ElementFunction combine;
};

namespace tiles {

KILN_API AnyTile iota(Index extent);
KILN_API AnyTile generate(const Type& element, std::span<const Index> extents, ElementFunction);
/// The operands broadcast.
KILN_API AnyTile map(const Type& element, std::span<const AnyTile* const> operands,
                     ElementFunction);
/// Throws unless the shapes are the same.
KILN_API void assign(AnyTile& target, const AnyTile& value);

KILN_API AnyTile transpose(const AnyTile& tile);
/// One extent may be -1.
KILN_API AnyTile reshape(const AnyTile& tile, std::span<const Index> extents);

KILN_API AnyTile load(const Shape& span, const NodeIds& corner, std::span<const Index> extents,
                      NodeId padding);
/// `op` is `Op::store_tile` or `Op::add_tile`. The span has the tile's rank and element type.
KILN_API void store(Op op, const Shape& span, const NodeIds& corner, const AnyTile& tile);

KILN_API NodeId reduce(const AnyTile& tile, const TileCombiner& combiner);
/// The result has one axis fewer, so the tile has at least two.
KILN_API AnyTile reduce(const AnyTile& tile, int axis, const TileCombiner& combiner);
KILN_API AnyTile scan(const AnyTile& tile, int axis, const TileCombiner& combiner);

/// The factors have one type. It is that of `c`, or one whose products tensor cores add up in it.
KILN_API void mma(AnyTile& c, const AnyTile& a, const AnyTile& b);

}  // namespace tiles
}  // namespace kiln::detail
