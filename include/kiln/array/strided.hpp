// The kernels behind `copy`, and what `fill` shares with them.
#pragma once

#include <algorithm>
#include <cstdint>

#include <kiln/lang/memory/arrays.hpp>
#include <kiln/lang/threads/positions.hpp>
#include <kiln/lang/threads/warp.hpp>
#include <kiln/launch/kernel.hpp>

namespace kiln::detail {

/// Calls `body` with the part of each span that is `position` places from the start, in row-major
/// order. The parts keep the last `Rank` axes, and at rank 0 they are elements.
template <int Rank, class Body, class T, int N, class... Others>
void visit_part(const Var<Index>& position, Body body, const Span<T, N>& first,
                const Others&... others) {
  if constexpr (N == Rank) {
    body(first, others...);
  } else if constexpr (N == Rank + 1) {
    body(first[position], others[position]...);
  } else {
    Var<Index> parts_in_row = first.extent(1);
    for (int axis = 2; axis < N - Rank; ++axis) parts_in_row *= first.extent(axis);
    const Var<Index> row = position / parts_in_row;
    visit_part<Rank>(position - row * parts_in_row, body, first[row], others[row]...);
  }
}

/// The view of an array that is about to be written.
template <DeviceArray X>
auto destination(X& array, SourceLocation where) {
  const auto view = view_of(array);
  static_assert(!std::is_const_v<typename decltype(view)::element_type>,
                "kiln: cannot write to a const array. In copy(to, from), the first is written");
  require_alive(residence_of(view), where);
  require_distinct_elements(layout_of(view), where);
  if (TraceContext* trace = TraceContext::innermost())
    trace->check_write(view.size() != 0 ? view.data() : nullptr, where);
  return view;
}

inline KernelOptions builtin_options(const char* name) {
  return {.name = name, .debug = false, .checks = false};
}

/// One thread for each element, up to a number that fills any device.
inline Launch cover_elements(Index count, SourceLocation where = SourceLocation::current()) {
  return cover(std::min(count, Index{1} << 24), {}, where);
}

template <class T, int N>
struct CopyKernel {
  static void body(Span<T, N> to, Span<const T, N> from) {
    for (auto i : grid_stride(to.size()))
      visit_part<0>(i, [](Var<T>& target, const Var<T>& source) { target = source; }, to, from);
  }

  Kernel<void(Span<T, N>, Span<const T, N>)> run{body, builtin_options("copy")};
};

/// For long rows. A warp takes a run of one, so that finding the row costs little, and has all its
/// reads in flight at once.
template <class T, int N>
struct RowCopyKernel {
  static constexpr int held = 8;
  static constexpr int run_length = held * warp_size;

  static void move_run(const Span<T>& to, const Span<const T>& from, const Var<Index>& first) {
    const auto values = local<T>(held);
    for (auto k : range(held).unroll())
      values[k] = from[min(first + k * warp_size, from.size() - 1)];
    for (auto k : range(held).unroll())
      if_(first + k * warp_size < to.size(), [&] { to[first + k * warp_size] = values[k]; });
  }

  static void body(Span<T, N> to, Span<const T, N> from, Var<unsigned> runs, Var<unsigned> in_row) {
    const Var<unsigned> run = cast<unsigned>(global_id() / warp_size);
    return_if(run >= runs);
    const Var<Index> first = cast<Index>(run % in_row) * run_length + thread_idx().x % warp_size;
    visit_part<1>(
        cast<Index>(run / in_row),
        [&](const auto& target, const auto& source) { move_run(target, source, first); }, to, from);
  }

  /// Returns whether the shape suits it.
  bool try_on(const View<T, N>& to, const View<const T, N>& from) const {
    const Index length = to.extents().back(), in_row = blocks_for(length, run_length);
    const Index runs = to.size() / length * in_row;
    if (length < run_length / 4 || runs > INT32_MAX) return false;
    run(cover(runs * warp_size), to, from, runs, in_row);
    return true;
  }

  Kernel<void(Span<T, N>, Span<const T, N>, Var<unsigned>, Var<unsigned>)> run{
      body, builtin_options("copy_rows")};
};

/// Swaps the last two axes through shared memory, so that both reads and writes go along rows.
template <class T, int N>
struct TransposeKernel {
  static constexpr int side = 64;
  static constexpr int lanes = 32;
  static constexpr int warps = 8;

  static void move_tile(const Span<T, 2>& to, const Span<const T, 2>& from, const Var<Index>& top,
                        const Var<Index>& left) {
    const auto tile = shared<T>(side, side + 1);  // The padding spreads a column over the banks.
    const Var<int> x = thread_idx().x;
    const Var<int> y = thread_idx().y;
    // Reads past an edge are clamped. With no branch between them, they are all in flight at once.
    for (auto i : range(0, side, warps).unroll()) {
      for (int j = 0; j < side; j += lanes) {
        tile(y + i, x + j) =
            from(min(left + (y + i), from.extent(0) - 1), min(top + (x + j), from.extent(1) - 1));
      }
    }
    syncthreads();
    for (auto i : range(0, side, warps).unroll()) {
      for (int j = 0; j < side; j += lanes) {
        if_(top + (y + i) < to.extent(0) && left + (x + j) < to.extent(1),
            [&] { to(top + (y + i), left + (x + j)) = tile(x + j, y + i); });
      }
    }
  }

  static void body(Span<T, N> to, Span<const T, N> from, Var<int> down, Var<int> across) {
    const Var<int> row = block_idx().x / across;
    const Var<Index> top = cast<Index>(row % down) * side;
    const Var<Index> left = cast<Index>(block_idx().x % across) * side;
    visit_part<2>(
        cast<Index>(row / down),
        [&](const auto& target, const auto& source) { move_tile(target, source, top, left); }, to,
        from);
  }

  Kernel<void(Span<T, N>, Span<const T, N>, Var<int>, Var<int>)> run{body,
                                                                     builtin_options("transpose")};
};

/// Runs the tiled kernel if the rows of `from` lie along another axis than those of `to`.
template <class T, int N>
bool try_transpose(const View<T, N>& to, const View<const T, N>& from) {
  Layout<N> target = layout_of(to), source = layout_of(from);
  using Tiled = TransposeKernel<T, N>;
  constexpr Index shortest_side = 8;
  constexpr std::size_t last = N - 1;
  const auto is_row = [](const Layout<N>& layout, std::size_t axis) {
    return std::abs(layout.strides[axis]) == 1 && layout.extents[axis] >= shortest_side;
  };
  std::size_t axis = 0;
  while (axis < last && !is_row(source, axis)) ++axis;
  if (axis == last || !is_row(target, last) || is_row(source, last)) return false;

  LayoutPair{target.extents, target.strides, source.strides}.swap_axes(axis, last - 1);
  source.extents = target.extents;
  std::swap(source.extents[last - 1], source.extents[last]);
  std::swap(source.strides[last - 1], source.strides[last]);
  const Index down = blocks_for(target.extents[last - 1], Tiled::side);
  const Index across = blocks_for(target.extents[last], Tiled::side);
  const Index tiles = element_count(std::span(target.extents).first(last - 1)) * down * across;
  if (tiles > INT32_MAX) return false;
  process_wide<Tiled>().run(
      {tiles, {Tiled::lanes, Tiled::warps}}, View<T, N>(to.data(), target, residence_of(to)),
      View<const T, N>(from.data(), source, residence_of(from)), down, across);
  return true;
}

/// Copies by the fastest means that the layouts allow. The two do not overlap.
template <class T, int N>
void copy_strided(const View<T, N>& given_to, const View<const T, N>& given_from) {
  Layout<N> target = layout_of(given_to), source = layout_of(given_from);
  LayoutPair pair{target.extents, target.strides, source.strides};
  simplify(pair);
  source.extents = target.extents;
  const View<T, N> to(given_to.data() + pair.to_offset, target, residence_of(given_to));
  const View<const T, N> from(given_from.data() + pair.from_offset, source,
                              residence_of(given_from));
  if (is_row_major(target) && is_row_major(source))
    return copy_bytes(target_of(to), source_of(from), to.size_bytes());
  if constexpr (N >= 2) {
    if (try_transpose(to, from) || process_wide<RowCopyKernel<T, N>>().try_on(to, from)) return;
  }
  process_wide<CopyKernel<T, N>>().run(cover_elements(to.size()), to, from);
}

/// The widest integer that a `T` is made of. Moving those, a few kernels serve every type.
template <class T>
using WordOf = std::conditional_t<alignof(T) >= 4,
                                  std::conditional_t<alignof(T) >= 8, std::uint64_t, std::uint32_t>,
                                  std::conditional_t<alignof(T) >= 2, std::uint16_t, std::uint8_t>>;

/// A `T` of several words gets one more axis. So does rank 0, which then needs no code of its own.
template <class T, int N>
auto view_as_words(const View<T, N>& view) {
  using Word = std::conditional_t<std::is_const_v<T>, const WordOf<T>, WordOf<T>>;
  constexpr Index word_size = sizeof(Word);
  constexpr Index words = Index{sizeof(T)} / word_size;
  constexpr int rank = words > 1 || N == 0 ? N + 1 : N;
  Layout<rank> layout;
  layout.extents.back() = words;
  layout.strides.back() = 1;
  for (std::size_t axis = 0; axis != N; ++axis) {
    layout.extents[axis] = view.extents()[axis];
    layout.strides[axis] = view.strides()[axis] * words;
  }
  return View<Word, rank>(reinterpret_cast<Word*>(view.data()), layout, residence_of(view));
}

/// The current device can reach both views, which do not overlap and are not empty.
template <class T, int N>
void copy_on_device(const View<T, N>& to, const View<const T, N>& from) {
  copy_strided(view_as_words(to), view_as_words(from));
}

}  // namespace kiln::detail
