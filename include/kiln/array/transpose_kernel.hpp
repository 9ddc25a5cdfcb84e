// Copies that swap two axes. Shared memory lets both reads and writes go along rows.
#pragma once

#include <cstdlib>

#include <kiln/array/input_span.hpp>
#include <kiln/launch/traced_kernel.hpp>

namespace kiln::detail::untyped {

class TransposeKernel {
 public:
  /// Runs it if the rows of `from` and of `to` lie along different axes, and says whether it did.
  static bool try_on(AnyView to, AnyView from, SourceLocation where) {
    constexpr Index shortest_side = 8;
    const auto is_row = [](const AnyView& view, std::size_t axis) {
      return std::abs(view.strides()[axis]) == 1 && view.extents()[axis] >= shortest_side;
    };
    const std::size_t last = to.rank() - 1;
    std::size_t axis = 0;
    while (axis < last && !is_row(from, axis)) ++axis;
    if (axis == last || !is_row(to, last) || is_row(from, last)) return false;

    to.swap_axes(axis, last - 1);
    from.swap_axes(axis, last - 1);
    from.swap_axes(last - 1, last);
    const Index down = blocks_for(to.extents()[last - 1], side),
                across = blocks_for(to.extents()[last], side);
    const Index tiles = element_count(to.extents().first(last - 1)) * down * across;
    if (tiles > INT32_MAX) return false;

    const int rank = static_cast<int>(to.rank());
    const CallKey key{SourceLocation::current(), {rank, static_cast<int>(to.type->id)}};
    const auto kernel = trace_for(call_sites<true, TransposeKernel>(), key, [&](Tracing tracing) {
      return trace_kernel({.name = "transpose", .debug = false, .checks = false}, key.where,
                          tracing, [&] { record(*to.type, rank); });
    });
    const int counts[] = {static_cast<int>(down), static_cast<int>(across)};
    const Argument arguments[] = {to.argument(), from.argument(), {&counts[0]}, {&counts[1]}};
    launch_kernel(*kernel, {.grid = tiles, .block = {warp_size, warps}, .origin = {where}},
                  arguments);
    return true;
  }

 private:
  static constexpr int side = 64;
  static constexpr int warps = 8;

  static void record(const Type& word, int rank) {
    Shape all_to = span_parameter(word, rank).shape(),
          all_from = span_parameter(word, rank, true).shape();
    const Value down = parameter(types::i32), across = parameter(types::i32);
    const Value row = block_idx() / across;
    const Value top = as_index(row % down) * side, left = as_index(block_idx() % across) * side;
    for (const NodeId index :
         unravel(row / down, {all_to.extents.begin(), all_to.extents.end() - 2})) {
      all_to = all_to.row(index);
      all_from = all_from.row(index);
    }
    move_tile(Span(all_to), Span(all_from), top, left);
  }

  static void move_tile(const Span& to, const Span& from, const Value& top, const Value& left) {
    const Span tile = shared(to.element_type(),
                             {side, side + 1});  // The padding spreads a column over the banks.
    const Value x = thread_idx(0), y = thread_idx(1);
    // Reads past an edge are clamped. With no branch between them, they are all in flight at once.
    for (const Value i : range(0, side, warps).unroll()) {
      for (int j = 0; j < side; j += warp_size)
        tile(y + i, x + j) =
            from(min(left + (y + i), from.extent(0) - 1), min(top + (x + j), from.extent(1) - 1));
    }
    syncthreads();
    for (const Value i : range(0, side, warps).unroll()) {
      for (int j = 0; j < side; j += warp_size) {
        if_(top + (y + i) < to.extent(0) && left + (x + j) < to.extent(1),
            [&] { to(top + (y + i), left + (x + j)) = tile(x + j, y + i); });
      }
    }
  }
};

}  // namespace kiln::detail::untyped
