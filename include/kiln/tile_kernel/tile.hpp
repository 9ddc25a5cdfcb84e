// `Tile<T, N>`: a small array that a whole block holds as one value.
#pragma once

#include <array>
#include <concepts>
#include <tuple>
#include <type_traits>
#include <utility>

#include <kiln/algorithm/expression/axes.hpp>
#include <kiln/array/operators.hpp>
#include <kiln/tile/compiler/operations.hpp>

namespace kiln {

template <class T, int N = 1>
class Tile;

namespace detail {

template <class T, int N>
inline constexpr int tile_rank<Tile<T, N>> = N;

/// Operands of an operation that gives a tile.
template <class... Xs>
concept TileOperands = (TileValue<Xs> || ...) && ((TileValue<Xs> || AnyValue<Xs>) && ...);

/// One extent of a tile, with the user's line.
struct TileExtent {
  template <IntegerLike X>
  TileExtent(X extent, KILN_WHERE) : value(saturated<Index>(extent)) {
    Builder::current(where);
  }

  template <KernelValue X>
  TileExtent(const X& /*extent*/) {
    static_assert(always_false<X>,
                  "kiln: a tile's extents are host integers. Capture a bound for them: load_tile "
                  "pads what lies outside the span");
  }

  Index value = 0;
};

template <std::size_t N>
std::array<Index, N> values_of(const TileExtent (&extents)[N]) {
  std::array<Index, N> values{};
  for (std::size_t axis = 0; axis < N; ++axis) values[axis] = extents[axis].value;
  return values;
}

/// An operand as a function of elements gets it. A host number stays one, as it would in C++.
template <class X>
using ElementOfOperand = std::conditional_t<HostValue<X>, Plain<X>, Var<element_t<X>>>;

/// Gives a tile or a host number as it is. Any other operand is evaluated now, outside the function
/// of elements.
template <class X>
decltype(auto) evaluated_once(const X& operand) {
  if constexpr (TileValue<X> || HostValue<X>) {
    return operand;
  } else {
    return FromNode{variable_of(operand)};
  }
}

/// The tile of `function` applied to each element of the operands, which broadcast.
template <class F, class... Xs>
auto map_elements(const F& function, const Xs&... operands) {
  using T = element_t<std::invoke_result_t<const F&, ElementOfOperand<Xs>...>>;
  std::array<const AnyTile*, (0 + ... + int{TileValue<Xs>})> tiles{};
  auto next_tile = tiles.begin();
  const auto note = [&]<class X>(const X& operand) {
    if constexpr (TileValue<X>) *next_tile++ = &untyped_of(operand);
  };
  (note(operands), ...);

  const auto record = [&](const auto&... held) {
    return tiles::map(type_of<T>(), tiles, [&](const NodeIds& inputs) {
      auto input = inputs.begin();
      const auto source = [&]<class X>(const X& operand) {
        if constexpr (TileValue<X>) {
          return FromNode{*input++};
        } else {
          return operand;
        }
      };
      // Braces run from left to right, as the inputs do.
      const std::tuple sources{source(held)...};
      return std::apply(
          [&](const auto&... each) { return node_of(function(ElementOfOperand<Xs>(each)...)); },
          sources);
    });
  };
  return Tile<T, std::max({tile_rank<Xs>...})>(record(evaluated_once(operands)...));
}

/// `cast`, which records nothing if the type is right already.
template <class To, class T, int N>
decltype(auto) tile_as(const Tile<T, N>& tile) {
  if constexpr (std::is_same_v<To, T>) {
    return tile;
  } else {
    return map_elements([](Var<T> x) { return kiln::cast<To>(std::move(x)); }, tile);
  }
}

/// The tile of that shape whose elements are all `value`.
template <class T, std::size_t N, AnyValue X>
auto filled_tile(const X& value, const std::array<Index, N>& extents) {
  const NodeId each = Builder::current().snapshot(node_as<T>(value));
  return Tile<T, static_cast<int>(N)>(
      tiles::generate(type_of<T>(), extents, [&](const NodeIds& /*none*/) { return each; }));
}

/// Operators cannot have default arguments, so they learn the user's line from this conversion.
template <class SomeTile>
struct Located {
  Located(SomeTile& operand, KILN_WHERE) : tile(operand) { Builder::current(where); }
  SomeTile& tile;
};

namespace elementwise {

// `&&` and `||` of tiles do not short-circuit, since both sides have been computed already.
#define KILN_DEFINE_LOGICAL(symbol, name)                      \
  struct name##_of_values {                                    \
    Var<bool> operator()(const auto& a, const auto& b) const { \
      return Var<bool>(a) symbol Var<bool>(b);                 \
    }                                                          \
  };
KILN_LOGICAL_OPERATORS(KILN_DEFINE_LOGICAL)
#undef KILN_DEFINE_LOGICAL

}  // namespace elementwise

/// Operators that take a `Located` must be found through the tile, so they are friends of its base.
template <class Self>
struct TileOperators {
#define KILN_DEFINE_BINARY(symbol, name)                                      \
  template <class Right>                                                      \
    requires TileOperands<Self, Right>                                        \
  friend auto operator symbol(Located<const Self> left, const Right& right) { \
    return map_elements(elementwise::name{}, left.tile, right);               \
  }                                                                           \
  template <AnyValue Left>                                                    \
  friend auto operator symbol(const Left& left, Located<const Self> right) {  \
    return map_elements(elementwise::name{}, left, right.tile);               \
  }
#define KILN_DEFINE_UPDATE(symbol, name)                                                  \
  template <class Right>                                                                  \
    requires TileOperands<Self, Right>                                                    \
  friend Self& operator symbol##=(Located<Self> left, const Right & right) {              \
    static_assert(                                                                        \
        tile_rank<Right> <= tile_rank<Self>,                                              \
        "kiln: the right side has more axes than the tile on the left. Reduce it first"); \
    const auto update = [](auto a, auto b) -> decltype(a) { return a symbol## = b; };     \
    if constexpr (tile_rank<Right> <= tile_rank<Self>)                                    \
      left.tile = map_elements(update, left.tile, right);                                 \
    return left.tile;                                                                     \
  }
// C++20 also tries these reversed, which for two tiles would be ambiguous with a `Located`.
#define KILN_DEFINE_EQUALITY(symbol, name)                            \
  KILN_DEFINE_BINARY(symbol, name)                                    \
  template <TileValue Right>                                          \
  friend auto operator symbol(const Self& left, const Right& right) { \
    return map_elements(elementwise::name{}, left, right);            \
  }
#define KILN_DEFINE_LOGICAL(symbol, name) KILN_DEFINE_BINARY(symbol, name##_of_values)
  KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_BINARY)
  KILN_COMPARISON_OPERATORS(KILN_DEFINE_BINARY)
  KILN_EQUALITY_OPERATORS(KILN_DEFINE_EQUALITY)
  KILN_LOGICAL_OPERATORS(KILN_DEFINE_LOGICAL)
  KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_UPDATE)
#undef KILN_DEFINE_LOGICAL
#undef KILN_DEFINE_EQUALITY
#undef KILN_DEFINE_UPDATE
#undef KILN_DEFINE_BINARY
};

}  // namespace detail

/// An array of rank `N` with a fixed shape. It copies, converts and is assigned as a `Var` is.
template <class T, int N>
class Tile : detail::TileOperators<Tile<T, N>> {
  static_assert(N >= 1 && N <= 3,
                "kiln: a tile has 1 to 3 axes. Pick the leading ones of a span first: x[batch]");
  static_assert(!std::is_const_v<T> && !std::is_pointer_v<T>,
                "kiln: a tile holds plain values. For addresses, use indices and gather_tile");

 public:
  using value_type = T;
  static constexpr int rank = N;

  explicit Tile(const detail::AnyTile& untyped) : tile_(untyped) {}

  Tile(const Tile& other, KILN_WHERE) : tile_((detail::Builder::current(where), other.tile_)) {}

  template <class U>
    requires(!std::is_same_v<U, T> && detail::ConvertsTo<Var<U>, T>)
  Tile(const Tile<U, N>& other, KILN_WHERE)
      : Tile((detail::Builder::current(where), detail::tile_as<T>(other))) {}

  /// By value, so that the copy learns the user's line.
  Tile& operator=(Tile other) & {
    detail::tiles::assign(tile_, other.tile_);
    return *this;
  }

  template <class U, int M>
    requires(M != N)
  Tile& operator=(const Tile<U, M>& /*other*/) & {
    static_assert(detail::always_false<U>,
                  "kiln: a tile takes only a tile of its own rank. Reduce the right side, or "
                  "reshape it");
    return *this;
  }

  /// Fills the tile.
  template <detail::ConvertsTo<T> X>
  Tile& operator=(const X& value) & {
    return *this = detail::filled_tile<T>(value, extents());
  }

  Index extent(int axis, KILN_WHERE) const {
    detail::demand(axis >= 0 && axis < N, where, {"a tile of rank ", N, " has no axis ", axis});
    return tile_.extent(axis);
  }

  std::array<Index, N> extents() const {
    std::array<Index, N> all{};
    std::copy(tile_.shape().end() - N, tile_.shape().end(), all.begin());
    return all;
  }

  Index size() const { return detail::element_count(extents()); }

  /// The same elements with the axes reversed.
  Tile transpose(KILN_WHERE) const {
    detail::Builder::current(where);
    return Tile(detail::tiles::transpose(tile_));
  }

  /// The same elements in row-major order, in another shape. One extent may be -1.
  template <class... Rest>
  Tile<T, 1 + sizeof...(Rest)> reshape(detail::TileExtent first, Rest... rest) const {
    return Tile<T, 1 + sizeof...(Rest)>(
        detail::tiles::reshape(tile_, detail::values_of({first, detail::TileExtent(rest)...})));
  }

  template <class X>
  Var<T> operator[](const X& /*index*/) const {
    static_assert(detail::always_false<X>,
                  "kiln: a tile takes no index, since its elements lie in different threads. Index "
                  "the span, or reduce: sum(select(iota_tile(n) == i, t, 0))");
    return {};
  }

  template <std::same_as<bool> Truth>
  explicit operator Truth() const {
    static_assert(detail::always_false<Truth>,
                  "kiln: a tile is not one condition. Use select, or if_(any(t), ...)");
    return false;
  }

 private:
  friend const detail::AnyTile& untyped_of(const Tile& tile) { return tile.tile_; }
  friend detail::AnyTile& untyped_of(Tile& tile) { return tile.tile_; }

  detail::AnyTile tile_;
};

/// The tile of that shape whose elements are all `value`.
template <detail::AnyValue X, class... Rest>
auto full_tile(const X& value, detail::TileExtent first, Rest... rest) {
  return detail::filled_tile<element_t<X>>(value,
                                           detail::values_of({first, detail::TileExtent(rest)...}));
}

/// The numbers from 0 to `extent` - 1.
inline Tile<int> iota_tile(detail::TileExtent extent) {
  return Tile<int>(detail::tiles::iota(extent.value));
}

/// The same elements with a new axis of extent 1, which becomes `Axis`.
template <int Axis, class T, int N>
Tile<T, N + 1> unsqueeze(const Tile<T, N>& tile, KILN_WHERE) {
  constexpr int added = detail::counted_from_front<Axis, N + 1>();
  detail::Builder::current(where);
  std::array<Index, N + 1> extents{};
  for (int axis = 0; axis <= N; ++axis)
    extents[static_cast<std::size_t>(axis)] =
        axis == added ? 1 : tile.extent(axis - (axis > added));
  return Tile<T, N + 1>(detail::tiles::reshape(untyped_of(tile), extents));
}

}  // namespace kiln
