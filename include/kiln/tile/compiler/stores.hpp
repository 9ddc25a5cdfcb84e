// Brings a tile that is stored into the layout in which memory takes it best.
#pragma once

#include <kiln/tile/compiler/values.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// Whether a contiguous access of rank 2 turns out to be made of whole, aligned vectors.
inline Value has_whole_vectors(const Access& access) {
  const int width = widest(access.element());
  const auto offset = [&](std::size_t axis) {
    return value_of(access.corner[axis]) * value_of(access.strides[axis]);
  };
  const Value first = apply(Op::address_bits, types::i64, {FromNode{access.data}}) +
                      (offset(0) + offset(access.axis)) * size_of(access.element());
  const Value left = value_of(access.extents[access.axis]) - value_of(access.corner[access.axis]);
  const Value lengths = value_of(access.strides[3 - access.axis]) |
                        value_of(access.corner[access.axis]) |
                        min(left, access.shape()[access.axis]);
  return ((first & (width * size_of(access.element()) - 1)) | (lengths & (width - 1))) == 0;
}

class Stores {
 public:
  Stores(const Analysis& analysis, const Plan& plan, Block& block, Values& values)
      : analysis_(analysis), plan_(plan), block_(block), values_(values) {
    if (!plan.has_store_buffers) return;
    const int bytes = plan.threads / warp_size * store_buffer_bytes;
    buffers_ = shared(types::u8, {bytes}, widest_vector).shape().data;
  }

  void store(StepId step) {
    const Access& access = analysis_.accesses.at(step);
    const VariableId tile = analysis_.program[access.last].variable();
    const RegisterLayout own = values_.own_or_plain(tile);
    if (const int columns = buffered_columns(access, own)) {
      const Registers from = values_.copy(tile, own);
      prepare(step);
      return through_buffers(access, from, columns);
    }
    const auto store_as = [&](const Access& known, Callback<Reader(const RegisterLayout&)> read) {
      const RegisterLayout layout = known.route(own).first;
      const Reader source = read(layout);
      prepare(step);
      Window(known, layout, {plan_.predicates}).store(source);
    };
    if (!tests_alignment(access))
      return store_as(access, [&](const auto& layout) { return values_.read(tile, layout); });
    const Registers from = values_.copy(tile, own);
    const auto read = [&](const auto& layout) { return exchange(block_, from, layout).reader(); };
    // A barrier finishes pending products. Only one arm may have one, so finish them for both.
    block_.before_barrier();
    block_.branch(
        node_of(has_whole_vectors(access)), [&] { store_as(access.aligned(), read); },
        [&] { store_as(access, read); });
  }

 private:
  void prepare(StepId step) {
    block_.prepare(
        analysis_.graph.does(step, Op::add_tile) ? AccessKind::atomic_add : AccessKind::write,
        analysis_.graph[step].behaviour.writes);
  }

  static bool is_plain_matrix(const Access& access) {
    return access.op == Op::store_tile && access.is_contiguous && access.shape()[0] == 1 &&
           access.shape()[access.axis] % widest(access.element()) == 0;
  }

  /// Beside a product the code for a second case costs little, and one kernel then serves results
  /// of any alignment.
  bool tests_alignment(const Access& access) const {
    return !plan_.products.empty() && plan_.threads > 1 && is_plain_matrix(access) &&
           access.width < widest(access.element());
  }

  /// The columns that a warp passes through its buffer at once, or 0 if the store cannot.
  int buffered_columns(const Access& access, const RegisterLayout& layout) const {
    const int size = size_of(access.element());
    if (!plan_.has_store_buffers || !is_plain_matrix(access) || access.axis != 2 ||
        access.may_start_before[1] || access.may_start_before[2] || size > 8 ||
        count_ones(size) > 1 || layout != wgmma_layout(layout.shape, layout.threads) ||
        layout.reach(1) != layout.shape[1] || layout.reach(2) != layout.shape[2] ||
        layout.threads_along(no_axis) != 0)
      return 0;
    const int columns = std::min(lowest_bit(4 * layout.registers(2)), cache_line_bytes / size);
    return columns >= piece && columns * size >= 2 * chunk_bytes ? columns : 0;
  }

  /// The sums of `wgmma` lie in pairs, down eight rows. Each warp turns pieces of them into whole
  /// lines of the cache in a buffer of its own, and so waits for no other.
  void through_buffers(const Access& access, const Registers& from, int columns) const {
    const RegisterLayout& layout = from.layout();
    const Type& type = access.element();
    const Value own = address_of(at(buffers_, thread_idx() / warp_size * store_buffer_bytes));
    const SharedTile buffer(cast(pointer_to(type), own), {piece, columns, size_of(type)});
    const Vector pair{2, 2};
    const auto store_pieces = [&](const Access& known) {
      for (int down = 0; down < row_pieces(layout); ++down) {
        for (int across = 0; across < layout.registers(2) / (columns / 4); ++across) {
          syncwarp();
          for_each_slot({1, 2, columns / 4}, pair.steps(), true, [&](const Slot& slot) {
            const Value word =
                from.pack(advanced(advanced(slot, 1, 2 * down), 2, across * columns / 4), pair);
            word_at(buffer(lane_id() / 4 + 8 * value_of(slot[1]),
                           lane_id() % 4 * 2 + 4 * value_of(slot[2])),
                    2) = word;
          });
          syncwarp();
          empty_buffer(buffer, known, piece_start(layout, 1, down),
                       piece_start(layout, 2, across * columns / piece));
        }
      }
    };
    if (access.edge_multiple >= widest(type) && access.width == widest(type))
      return store_pieces(access);
    Access elements = access;
    elements.width = 1;
    if_(
        has_whole_vectors(access), [&] { store_pieces(access.aligned()); },
        [&] { store_pieces(elements); });
  }

  /// The buffer holds the part of the tile from (`row`, `column`) on.
  void empty_buffer(const SharedTile& buffer, const Access& access, const Value& row,
                    const Value& column) const {
    const auto corner = [&](std::size_t axis) { return value_of(access.corner[axis]); };
    const auto room = [&](std::size_t axis) {
      return as_int(
          max(min(value_of(access.extents[axis]) - corner(axis), access.shape()[axis]), 0));
    };
    const Value rows = select(corner(0) >= 0 && room(0) > 0, room(1), 0) - row;
    const Value columns = room(2) - column, stride = value_of(access.strides[1]);
    const Value first =
        corner(0) * value_of(access.strides[0]) + (corner(1) + row) * stride + corner(2) + column;
    for_each_run(buffer, access.width, warp_size, access.width > 1,
                 [&](const Value& i, const Value& j) {
                   const Value word = word_at(buffer(i, j), access.width);
                   store_if(i < rows && j < columns,
                            word_at(at(access.data, first + i * stride + j), access.width), word,
                            plan_.predicates);
                 });
  }

  const Analysis& analysis_;
  const Plan& plan_;
  Block& block_;
  Values& values_;
  NodeId buffers_ = no_node;  ///< Bytes, which are `store_buffer_bytes` for each warp.
};

}  // namespace kiln::detail::untyped::tile_compiler
