// Tensor maps, and the copies of whole tiles that TMA makes through them at one thread's request.
#pragma once

#include <array>

#include <kiln/launch/arguments/binding.hpp>
#include <kiln/tile/untyped/barrier.hpp>

namespace kiln::detail {

struct DeviceState;

/// Why TMA cannot address the array, or nothing if it can.
KILN_API std::string unmappable(const ViewRef& array, bool is_stored_to = false);

/// For an array that TMA can address. A copy moves `box` rows and columns. With no `device`, the
/// result lacks the descriptor.
KILN_API kiln_TensorMap make_tensor_map(const ViewRef& array, std::array<int, 2> box,
                                        DeviceState* device);

/// Checks an argument, and describes it for the tiles that the kernel moves through it.
KILN_API ArrayArgument<kiln_TensorMap> pack_tensor_map(const ViewRef& array,
                                                       const Provenance& memory,
                                                       const ArgumentPlace& place);

namespace untyped {

/// TMA's limits: the axes of an array, and the rows that one copy moves.
inline constexpr std::size_t most_map_axes = 5;
inline constexpr int tallest_box = 256;

/// Declares a kernel parameter. TMA reads a descriptor where the launch put it, so this class
/// refers to the parameter and never copies it.
class TensorMap {
 public:
  explicit TensorMap(int rank) : rank_(rank) {}

  int rank() const { return rank_; }

  FromNode parameter() const {
    Builder::current().trace().check_visible(point_, where_);
    return {node_};
  }

  Value extent(int axis, SourceLocation where = {}) const {
    demand(axis >= 0 && axis < rank_, where,
           {"a tensor map of rank ", rank_, " has no axis ", axis});
    return apply(Op::map_extent, types::i64, {parameter(), rank_ - 1 - axis});
  }

  /// Notes the rows and columns that one copy moves, which the descriptor must hold.
  void use_box(std::array<int, 2> box, bool stores) const {
    std::vector<Parameter>& parameters = Builder::current().program().kernel().parameters;
    parameter();  // Throws if it is another kernel's.
    for (Parameter& part : parameters) {
      if (part.argument != parameters[index_].argument) continue;
      demand(part.box == box || part.box[0] == 0, {},
             {"this tensor map already moves boxes of ", describe_matrix(part.box[0], part.box[1]),
              ", and this tile needs ", describe_matrix(box[0], box[1]),
              ". Pass the array twice, with a TensorMap for each shape of tile"});
      part.box = box;
      part.is_stored_to |= stores;
    }
  }

 private:
  int rank_;
  NodeId node_ = Builder::current().add_parameter(types::tensor_map)[0];
  std::size_t index_ = Builder::current().program().kernel().parameters.size() - 1;
  InsertionPoint point_ = Builder::current().trace().now();
  SourceLocation where_ = Builder::current().where();
};

/// The indices of a tile's first element, as `int`s from the last axis to the first.
using Coordinates = std::array<Value, most_map_axes>;

inline bool is_int_value(const Program& program, NodeId id) {
  const Node& node = program[id];
  if (const auto known = integer_value(node)) return std::in_range<int>(*known);
  const auto is_int = [&](NodeId value) {
    return types::holds_all(types::i32, program.type(value));
  };
  return is_int(id) || (node.is(Op::cast) && is_int(node.operands[0]));
}

inline Coordinates coordinates_of(const NodeIds& indices) {
  Coordinates corner{0, 0, 0, 0, 0};
  std::vector<Value> overflows;
  for (std::size_t k = 0; k < indices.size(); ++k) {
    const NodeId node = indices[indices.size() - 1 - k];
    const Value index = value_of(node);
    corner[k] = index;
    if (!is_int_value(Builder::current().program(), node)) overflows.push_back(corner[k] != index);
  }
  // An index that no `int` holds must not wrap into the array, so it moves past the last row.
  for (const Value& overflow : overflows) corner[1] = select(overflow, INT32_MAX, corner[1]);
  return corner;
}

/// Records one copy for each panel of the tile. A load has a `barrier`, which waits for a tile
/// from each of `blocks` blocks.
inline void move_panels(Op op, const SharedTile& tile, const TensorMap& map, const Coordinates& at,
                        int blocks = 0, const Barrier* barrier = nullptr) {
  const int width = tile.layout().panel_columns();
  demand(!tile.is_transposed(), {},
         {feature_of(op),
          " cannot transpose. Give the tile as it is stored, and multiply with its transpose()"});
  demand(tile.rows() <= tallest_box && tile.columns() % width == 0, {},
         {feature_of(op), " cannot move this tile of ",
          describe_matrix(tile.rows(), tile.columns()), ". Give it subtiles of up to ", tallest_box,
          " rows, and a multiple of ", width, " columns"});
  map.use_box({tile.rows(), width}, op == Op::tma_store);
  const int bytes = blocks * tile.rows() * tile.columns() * tile.layout().element_bytes;
  if (barrier != nullptr) perform(Op::expect_bytes, {barrier->address(), bytes});
  const Builder builder = Builder::current();
  for (int first = 0; first < tile.columns(); first += width) {
    const Value box = address_of(tile(0, first)), column = at[0] + first;
    NodeIds operands = nodes_of(
        {map.rank(), tile.rows(), width, map.parameter(), box, column, at[1], at[2], at[3], at[4]});
    if (barrier != nullptr) {
      for (const NodeId more : nodes_of({blocks, barrier->address()})) operands.push_back(more);
    }
    builder.perform(builder.apply(op, types::nothing, std::move(operands)));
  }
}

inline void tma_load(const SharedTile& to, const TensorMap& from, const NodeIds& at,
                     const Barrier& barrier, SourceLocation where = {}) {
  Builder::current(where);
  move_panels(Op::tma_load, to, from, coordinates_of(at), 1, &barrier);
}

inline void tma_multicast(const SharedTile& to, const TensorMap& from, const NodeIds& at,
                          const Barrier& barrier, SourceLocation where = {}) {
  const int blocks = cluster_size(where), rows = to.rows() / blocks;
  demand(to.rows() % (8 * blocks) == 0, where,
         {"a cluster of ", blocks, " blocks cannot share the fetching of ", to.rows(),
          " rows. They must be a multiple of ", 8 * blocks});
  Coordinates corner = coordinates_of(at);
  const Value rank = cluster_rank();
  corner[1] += as_unsigned(rank * rows);  // It may wrap.
  move_panels(Op::tma_multicast, to.subtile(rows, to.columns(), rank, 0), from, corner, blocks,
              &barrier);
}

inline void tma_store(const TensorMap& to, const NodeIds& at, const SharedTile& from,
                      SourceLocation where = {}) {
  Builder::current(where);
  move_panels(Op::tma_store, from, to, coordinates_of(at));
  perform(Op::tma_commit);
}

}  // namespace untyped
}  // namespace kiln::detail
