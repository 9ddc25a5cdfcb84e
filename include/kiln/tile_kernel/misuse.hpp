// Overloads that take the calls which no tile function takes, and say what to write instead.
#pragma once

#include <kiln/tile_kernel/tile.hpp>

namespace kiln {
namespace detail {

/// Takes any argument, even a list in braces, but only if no other overload takes it as it is.
struct AnyArgument {
  template <class... Xs>
  AnyArgument(const Xs&... /*parts*/) {}
};

}  // namespace detail

#define KILN_EXPLAIN(name, advice)                                                   \
  template <class Never = void>                                                      \
  auto name(detail::AnyArgument, detail::AnyArgument = {}, detail::AnyArgument = {}, \
            detail::AnyArgument = {}, detail::AnyArgument = {}) {                    \
    static_assert(detail::always_false<Never>, "kiln: write " #name advice);         \
    return detail::Refused{};                                                        \
  }
KILN_EXPLAIN(load_tile,
             "(span, {corner}, {shape}), with braces even for one axis. The span may be a captured "
             "Array or View")
KILN_EXPLAIN(
    store_tile,
    "(span, {corner}, tile), with braces even for one axis. To store one value throughout, "
    "make it a tile with full_tile")
KILN_EXPLAIN(atomic_add_tile,
             "(span, {corner}, tile), with braces even for one axis. To add to one element, use "
             "atomic_add")
KILN_EXPLAIN(gather_tile, "(span, indices), with a tile of indices. For one element, write span[i]")
KILN_EXPLAIN(scatter_tile,
             "(span, indices, values), with a tile of indices, and a tile of values or one value")
KILN_EXPLAIN(full_tile, "(value, extents...) with no braces, as in full_tile(0.0f, 64, 64)")
#undef KILN_EXPLAIN

template <class... Xs>
  requires(detail::TileValue<Xs> || ...)
auto mma(const Xs&... /*operands*/) {
  static_assert(
      (detail::always_false<Xs> && ...),
      "kiln: mma(c, a, b) takes three tiles, and adds to c, which must be a variable that "
      "is not const. Start c with full_tile, and read spans with load_tile");
  return detail::Refused{};
}

template <class T, int N, class... Axis>
auto unsqueeze(const Tile<T, N>& /*tile*/, const Axis&... /*axis*/) {
  static_assert(detail::always_false<T>,
                "kiln: the new axis is a template argument, as in unsqueeze<0>(tile)");
  return detail::Refused{};
}

}  // namespace kiln
