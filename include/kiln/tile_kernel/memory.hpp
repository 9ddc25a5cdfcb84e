// Tiles to and from memory. Each function takes a `Span`, or an array that the lambda captured,
// with any strides and alignment. What lies outside it is not touched.
#pragma once

#include <kiln/lang/threads/atomic.hpp>
#include <kiln/launch/arguments/captured_array.hpp>
#include <kiln/tile_kernel/elementwise.hpp>

namespace kiln {
namespace detail {

template <class X>
inline constexpr bool is_tile_source = CapturedArray<X>;
template <class T, int N>
inline constexpr bool is_tile_source<Span<T, N>> = true;

template <class X>
concept TileSource = is_tile_source<Plain<X>>;

template <TileSource X>
auto as_span(X& source, SourceLocation where) {
  Builder::current(where);
  if constexpr (CapturedArray<X>) {
    return span_of(source, where);
  } else {
    return source;
  }
}

/// The padding of a load that was given none: an element whose bytes are all 0.
struct ZeroPadding {};

template <class T, class Padding>
Var<T> padding_as(const Padding& padding) {
  if constexpr (std::is_same_v<Padding, ZeroPadding>) {
    return blank_value<T>();
  } else if constexpr (Scalar<Padding> && Scalar<T>) {
    return Var<T>(padding);
  } else if constexpr (HostValue<Padding>) {
    return static_cast<T>(padding);
  } else {
    return kiln::cast<T>(Var(padding));
  }
}

/// Calls `access` with the element at `index`, if there is one.
template <class T, int N, class I>
void if_inside(const Span<T, N>& span, const Var<I>& index, const auto& access) {
  static_assert(Integer<I>, "kiln: indices must be a tile of integers. Convert it with cast<int>");
  static_assert(
      N == 1,
      "kiln: gather_tile and scatter_tile take a span of rank 1. Reshape it, or index it in a map");
  if constexpr (Integer<I> && N == 1)
    if_(cast<std::uint64_t>(index) < cast<std::uint64_t>(span.size()),
        [&] { access(span[index]); });
}

template <class T, int N, std::size_t Indices, class U, int M>
void write_tile(Op op, const Span<T, N>& span, const Subscript (&corner)[Indices],
                const Tile<U, M>& tile) {
  static_assert(check_writable<T>());
  static_assert(
      Indices == N && M == N,
      "kiln: the corner and the tile need one axis for each of the span's. For a row of a "
      "matrix, write m[row]. To add an axis to the tile, use unsqueeze");
  const auto& converted = tile_as<std::remove_const_t<T>>(tile);
  const NodeIds indices = nodes_of(corner);
  tiles::store(op, shape_of(span), indices, untyped_of(converted));
}

}  // namespace detail

/// The tile of that `shape` whose first element is the span's at `corner`. Elements that lie
/// outside the span are `padding`.
template <detail::TileSource X, std::size_t Indices, std::size_t Extents,
          class Padding = detail::ZeroPadding>
auto load_tile(X&& source, const detail::Subscript (&corner)[Indices],
               const detail::TileExtent (&shape)[Extents], const Padding& padding = {},
               KILN_WHERE) {
  using namespace detail;
  using T = element_t<X>;
  constexpr int rank = Plain<X>::rank;
  static_assert(Indices == rank && Extents == rank,
                "kiln: the corner and the shape need one number for each axis of the span. For a "
                "row of a matrix, write m[row]");
  const auto span = as_span(source, where);
  const Var<T> outside = padding_as<T>(padding);
  const NodeIds indices = nodes_of(corner);
  return Tile<T, rank>(tiles::load(shape_of(span), indices, values_of(shape), node_of(outside)));
}

/// Converts the tile to the span's type, and writes it from `corner` on.
template <detail::TileSource X, std::size_t Indices, class T, int N>
void store_tile(X&& target, const detail::Subscript (&corner)[Indices], const Tile<T, N>& tile,
                KILN_WHERE) {
  detail::write_tile(detail::Op::store_tile, detail::as_span(target, where), corner, tile);
}

/// As `store_tile`, but each element is added atomically.
template <detail::TileSource X, std::size_t Indices, class U, int N>
void atomic_add_tile(X&& target, const detail::Subscript (&corner)[Indices], const Tile<U, N>& tile,
                     KILN_WHERE) {
  using T = element_t<X>;
  static_assert(detail::AtomicNumber<T>,
                "kiln: atomic_add_tile adds to 32- and 64-bit integers, float, double, Half and "
                "BFloat16");
  detail::write_tile(detail::Op::add_tile, detail::as_span(target, where), corner, tile);
}

/// The tile of `source[i]` for each of `indices`, and of `padding` where that lies outside.
template <detail::TileSource X, class I, int N, class Padding = detail::ZeroPadding>
Tile<element_t<X>, N> gather_tile(X&& source, const Tile<I, N>& indices,
                                  const Padding& padding = {}, KILN_WHERE) {
  using T = element_t<X>;
  const auto span = detail::as_span(source, where);
  const Var<T> outside = detail::padding_as<T>(padding);
  const auto fetch = [&](Var<I> index) {
    Var<T> element = outside;
    detail::if_inside(span, index, [&](const auto& found) { element = found; });
    return element;
  };
  return detail::map_elements(fetch, indices);
}

/// Converts each of `values` to the span's type, and writes it at its index. The two broadcast.
template <detail::TileSource X, class I, int N, class Values>
  requires detail::TileOperands<Tile<I, N>, Values>
void scatter_tile(X&& target, const Tile<I, N>& indices, const Values& values, KILN_WHERE) {
  const auto span = detail::as_span(target, where);
  const auto write = [&](Var<I> index, Var<element_t<Values>> value) {
    detail::if_inside(span, index, [&](auto&& found) { found = cast<element_t<X>>(value); });
  };
  detail::map_tiles(where, write, indices, values);
}

}  // namespace kiln
