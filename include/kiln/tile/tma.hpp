// Whole tiles, moved by the copy engine (TMA) at one thread's request.
#pragma once

#include <kiln/tile/barrier.hpp>
#include <kiln/tile/tensor_map.hpp>

namespace kiln {
namespace detail {
/// The indices of a tile's first element, from the last axis to the first.
using Coordinates = std::array<Var<int>, 5>;

inline bool is_int_value(const Program& program, NodeId id) {
  const Node& node = program[id];
  if (const auto known = integer_value(node)) return std::in_range<int>(*known);
  return node.is(Op::cast) && types::holds_all(types::i32, program.type(node.operands[0]));
}

template <int N, std::size_t Given>
Coordinates coordinates_of(const Subscript (&at)[Given]) {
  static_assert(Given == N, "kiln: give one index for each axis of the TensorMap");
  Coordinates corner;
  std::vector<Var<bool>> overflows;
  for (std::size_t k = 0; k < Given; ++k) {
    const NodeId node = at[Given - 1 - k].take();
    const bool fits = is_int_value(Builder::current().program(), node);
    const Var<Index> index(FromNode{node});
    corner[k] = kiln::cast<int>(index);
    if (!fits) overflows.emplace_back(corner[k] != index);
  }
  // An index that no `int` holds must not wrap into the array, so it moves past the last row.
  for (const Var<bool>& overflow : overflows) corner[1] = select(overflow, INT32_MAX, corner[1]);
  return corner;
}

/// Records one copy for each panel of the tile. `more` follow the operands that all copies have.
template <class T, class Element, int N, class... More>
void move_panels(Op operation, const SharedTile<T>& tile, const TensorMap<Element, N>& map,
                 const Coordinates& at, SourceLocation where, const More&... more) {
  static_assert(std::is_same_v<const T, const Element>,
                "kiln: the tile and the TensorMap must have the same element type");
  constexpr int tallest_box = 256;
  const int width = TileAccess::layout(tile).panel_columns();
  demand(!TileAccess::is_transposed(tile), where,
         {feature_of(operation),
          " cannot transpose. Give the tile as it is stored, and multiply with its "
          "transpose()"});
  demand(tile.rows() <= tallest_box && tile.columns() % width == 0, where,
         {feature_of(operation), " cannot move this tile of ",
          describe_matrix(tile.rows(), tile.columns()), ". Give it subtiles of up to ", tallest_box,
          " rows, and a multiple of ", width, " columns"});
  parameter_of(map).use_box({tile.rows(), width}, operation == Op::tma_store, where);
  for (int first = 0; first < tile.columns(); first += width) {
    const Var<T*> box = address_of(tile(0, first));
    const Var<int> column = at[0] + first;
    perform(operation,
            {node_of(N), node_of(tile.rows()), node_of(width), parameter_of(map).node(),
             temporary_of(box), temporary_of(column), temporary_of(at[1]), temporary_of(at[2]),
             temporary_of(at[3]), temporary_of(at[4]), temporary_of(more)...},
            where);
  }
}

template <class T>
void expect_tile(const Barrier& barrier, const SharedTile<T>& tile, SourceLocation where) {
  perform_on(Op::expect_bytes, where, word_of(barrier),
             tile.rows() * tile.columns() * int{sizeof(T)});
}

}  // namespace detail

/// Starts to fill a tile from the part of an array whose first element is `at`, with 0 outside the
/// array. One thread calls it, and then arrives at `barrier`, whose phase waits for the copy too.
template <class T, class From, int N, std::size_t Given>
void tma_load(const SharedTile<T>& to, const TensorMap<From, N>& from,
              const detail::Subscript (&at)[Given], const Barrier& barrier,
              detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  const Coordinates corner = coordinates_of<N>(at);
  expect_tile(barrier, to, where);
  move_panels(Op::tma_load, to, from, corner, where, 1, word_of(barrier));
}

/// The same for a tile that all blocks of the cluster want. One thread of each calls it, with the
/// same arguments. Each fetches a share of the rows, for all.
template <class T, class From, int N, std::size_t Given>
void tma_multicast(const SharedTile<T>& to, const TensorMap<From, N>& from,
                   const detail::Subscript (&at)[Given], const Barrier& barrier,
                   detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  const int blocks = cluster_size(where), rows = to.rows() / blocks;
  demand(to.rows() % (8 * blocks) == 0, where,
         {"a cluster of ", blocks, " blocks cannot share the fetching of ", to.rows(),
          " rows. They must be a multiple of ", 8 * blocks});
  Coordinates corner = coordinates_of<N>(at);
  const Var<int> rank = cluster_rank(where);
  corner[1] += kiln::cast<unsigned>(rank * rows);  // It may wrap.
  expect_tile(barrier, to, where);
  move_panels(Op::tma_multicast, to.subtile(rows, to.columns(), rank, 0, where), from, corner,
              where, blocks, word_of(barrier));
}

/// Starts to copy a tile to the part of an array whose first element is `at`. What lies outside the
/// array is left out. One thread calls it, and `wait_stores` before the tile changes.
template <class To, int N, std::size_t Given, class T>
void tma_store(const TensorMap<To, N>& to, const detail::Subscript (&at)[Given],
               const SharedTile<T>& from,
               detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  static_assert(!std::is_const_v<To>, "kiln: tma_store needs a TensorMap<T>, not of const T");
  move_panels(Op::tma_store, from, to, coordinates_of<N>(at), where);
  perform_on(Op::tma_commit, where);
}

/// Waits until at most `pending` of this thread's `tma_store`s are still reading their tiles.
inline void wait_stores(int pending = 0,
                        detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::demand(pending >= 0, where, {"wait_stores takes 0 or more stores, and not ", pending});
  detail::perform_on(detail::Op::wait_stores, where, pending);
}

/// Shows this thread's writes to shared memory to `tma_store` and `warpgroup_mma`. Each thread that
/// wrote calls it, before the barrier that comes before those.
inline void async_fence(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::perform_on(detail::Op::async_fence, where);
}

}  // namespace kiln
