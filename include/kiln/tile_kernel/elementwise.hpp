// The math functions of a `Var`, applied to each element of tiles, and `map`. Tiles broadcast as
// NumPy's arrays do, and a `Var` or a number stands for every element.
#pragma once

#include <utility>

#include <kiln/core/callable.hpp>
#include <kiln/lang/math/functions.hpp>
#include <kiln/tile_kernel/tile.hpp>

namespace kiln {
namespace detail {

template <class F, class... Xs>
auto apply_to_tiles(SourceLocation where, const Xs&... operands) {
  Builder::current(where);
  return map_elements(F{}, operands...);
}

template <class F, class... Xs>
concept MapOperands = TileOperands<Xs...>;

template <class F, class... Xs>
auto map_tiles(SourceLocation where, const F& function, const Xs&... operands) {
  Builder::current(where);
  if constexpr (cannot_take<const F, Var<element_t<Xs>>...>()) {
    static_assert(always_false<F>,
                  "kiln: the function of map must take one Var<T> or auto for each operand, by "
                  "value or by const reference, and cannot be mutable");
  } else {
    const auto on_values = [&](auto... elements) {
      return function(Var<element_t<Xs>>(std::move(elements))...);
    };
    using Result = decltype(function(std::declval<Var<element_t<Xs>>>()...));
    static_assert(AnyValue<Result> || std::is_void_v<Result>,
                  "kiln: the function of map must return one value, or nothing");
    if constexpr (std::is_void_v<Result>) {
      map_elements([&](auto... elements) { return on_values(elements...), false; }, operands...);
    } else {
      return map_elements(on_values, operands...);
    }
  }
}

}  // namespace detail

#define KILN_DEFINE_UNARY(symbol, name)                             \
  template <class T, int N>                                         \
  auto operator symbol(const Tile<T, N>& tile) {                    \
    return detail::map_elements(detail::elementwise::name{}, tile); \
  }
KILN_UNARY_OPERATORS(KILN_DEFINE_UNARY)
#undef KILN_DEFINE_UNARY

template <class To, class T, int N>
Tile<To, N> cast(const Tile<T, N>& tile, KILN_WHERE) {
  detail::Builder::current(where);
  return detail::tile_as<To>(tile);
}

template <class To, class T, int N>
Tile<To, N> bit_cast(const Tile<T, N>& tile, KILN_WHERE) {
  detail::Builder::current(where);
  return detail::map_elements([](Var<T> x) { return kiln::bit_cast<To>(x); }, tile);
}

/// The tile of `function` applied to the elements of up to three operands. It gets `Var`s, and may
/// do all that a kernel's thread can do alone.
KILN_DEFINE_MATH_2(map, MapOperands, map_tiles)
KILN_DEFINE_MATH_3(map, MapOperands, map_tiles)
KILN_DEFINE_MATH_4(map, MapOperands, map_tiles)

/// `map` for four operands or more.
template <class F, class A, class B, class C, class D, class... Rest>
  requires detail::TileOperands<A, B, C, D, Rest...>
auto map(F function, A&& a, B&& b, C&& c, D&& d, Rest&&... rest) {
  return detail::map_tiles({}, function, a, b, c, d, rest...);
}

// The call is not qualified, so that it finds overloads that come later, such as the complex ones.
#define KILN_LIFT(name, count)                                  \
  namespace detail::tilewise {                                  \
  KILN_DEFINE_FUNCTOR(name##_of, using kiln::name; return name) \
  }                                                             \
  KILN_DEFINE_MATH_##count(name, TileOperands, apply_to_tiles<tilewise::name##_of>)
#define KILN_LIFT_FAST(name, count)                                                   \
  namespace detail::tilewise {                                                        \
  KILN_DEFINE_FUNCTOR(fast_##name, return fast::name)                                 \
  }                                                                                   \
  namespace fast {                                                                    \
  KILN_DEFINE_MATH_##count(name, TileOperands, apply_to_tiles<tilewise::fast_##name>) \
  }
KILN_LIFT(select, 3)
KILN_ELEMENTWISE_MATH(KILN_LIFT)
KILN_FIXED_ARITY_MATH(KILN_LIFT)
KILN_FAST_MATH(KILN_LIFT_FAST)
KILN_FAST_INSTRUCTIONS(KILN_LIFT_FAST)
KILN_LIFT_FAST(divide, 2)
#undef KILN_LIFT_FAST
#undef KILN_LIFT

// These outrank <algorithm>'s for const operands.
template <class T, int N>
Tile<T, N> min(const Tile<T, N>& a, const Tile<T, N>& b) {
  return min(a, b, detail::SourceLocation{});
}

template <class T, int N>
Tile<T, N> max(const Tile<T, N>& a, const Tile<T, N>& b) {
  return max(a, b, detail::SourceLocation{});
}

template <class T, int N>
Tile<T, N> clamp(const Tile<T, N>& x, const Tile<T, N>& low, const Tile<T, N>& high) {
  return clamp(x, low, high, detail::SourceLocation{});
}

}  // namespace kiln
