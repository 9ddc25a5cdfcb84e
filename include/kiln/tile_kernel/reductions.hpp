// Reductions and scans of tiles, with the types and the rules of those of arrays. `sum(t)` gives a
// `Var`, and `sum<Axis>(t)` a tile without that axis.
#pragma once

#include <functional>

#include <kiln/algorithm/reduce/reducers.hpp>
#include <kiln/tile_kernel/elementwise.hpp>

namespace kiln {
namespace detail {

/// Each element's position along `Axis`, or in row-major order.
template <int Axis, class T, int N>
Tile<int, N> positions_in(const Tile<T, N>& tile) {
  std::array<Index, N> extents = tile.extents();
  for (int axis = 0; Axis != no_axis_given && axis < N; ++axis) {
    if (axis != Axis) extents[static_cast<std::size_t>(axis)] = 1;
  }
  return Tile<int, N>(tiles::reshape(tiles::iota(element_count(extents)), extents));
}

/// Calls `use` with the state of each element, and with how to combine states.
template <int Axis, class Reducer, class T, int N>
auto with_states(const Reducer& reducer, const Tile<T, N>& tile, const auto& use) {
  using State = typename Reducer::State;
  const auto states = [&] {
    const auto lift = [&](Var<T> value, auto position) -> Var<State> {
      return reducer.lift(value, position);
    };
    if constexpr (reducers::UsesPositions<Reducer>) {
      return map_elements(lift, tile, positions_in<Axis>(tile));
    } else {
      return map_elements(lift, tile, 0);
    }
  }();
  const auto combine = [&](const NodeIds& both) {
    return node_of(reducer(Var<State>(FromNode{both[0]}), Var<State>(FromNode{both[1]})));
  };
  return use(untyped_of(states),
             TileCombiner{node_of(reducer.identity()), Reducer::commutes, combine});
}

/// Runs a reducer of algorithm/reduce/reducers.hpp. `extra` goes to its `finish`.
template <int Axis, class Reducer, class T, int N, class... Extra>
auto reduce_tile(const Reducer& reducer, const Tile<T, N>& tile, SourceLocation where,
                 const Extra&... extra) {
  using State = typename Reducer::State;
  using Result = Var<typename Reducer::Result>;
  constexpr int axis =
      Axis == no_axis_given ? Axis : counted_from_front<Axis == no_axis_given ? 0 : Axis, N>();
  Builder::current(where);
  const auto finish = [&](Var<State> state) -> Result { return reducer.finish(state, extra...); };
  return with_states<axis>(reducer, tile, [&](const AnyTile& states, const TileCombiner& combiner) {
    if constexpr (axis == no_axis_given || N == 1) {
      return finish(Var<State>(FromNode{tiles::reduce(states, combiner)}));
    } else {
      return map_elements(finish, Tile<State, N - 1>(tiles::reduce(states, axis, combiner)));
    }
  });
}

template <int Axis, class Reducer, class T, int N>
auto scan_tile(const Reducer& reducer, const Tile<T, N>& tile) {
  using State = typename Reducer::State;
  return with_states<Axis>(reducer, tile, [&](const AnyTile& states, const TileCombiner& combiner) {
    return map_elements([&](Var<State> state) { return reducer.finish(state); },
                        Tile<State, N>(tiles::scan(states, Axis, combiner)));
  });
}

}  // namespace detail

#define KILN_DEFINE_REDUCTION(name, ...)                          \
  template <int Axis = detail::no_axis_given, class T, int N>     \
  [[nodiscard]] auto name(const Tile<T, N>& tile, KILN_WHERE) {   \
    using namespace detail::reducers;                             \
    return detail::reduce_tile<Axis>(__VA_ARGS__{}, tile, where); \
  }

/// Integers are summed in 64 bits, and 16-bit floats as `float`.
KILN_DEFINE_REDUCTION(sum, Sum<detail::SumOf<T>>)
KILN_DEFINE_REDUCTION(any, Truth<false>)
KILN_DEFINE_REDUCTION(all, Truth<true>)

// These ignore NaNs. A position is the first of its value: along the axis, or in row-major order.
KILN_DEFINE_REDUCTION(min, Extreme<T, Seek::least, true>)
KILN_DEFINE_REDUCTION(max, Extreme<T, Seek::greatest, true>)
KILN_DEFINE_REDUCTION(argmin, PositionOfExtreme<T, Seek::least, int>)
KILN_DEFINE_REDUCTION(argmax, PositionOfExtreme<T, Seek::greatest, int>)

#undef KILN_DEFINE_REDUCTION

/// Over all elements of the tile, and so over those that `load_tile` padded too.
template <int Axis = detail::no_axis_given, class T, int N>
[[nodiscard]] auto mean(const Tile<T, N>& tile, KILN_WHERE) {
  const Index count = Axis == detail::no_axis_given ? tile.size() : tile.extent((Axis + N) % N);
  return detail::reduce_tile<Axis>(detail::reducers::Mean<T>{}, tile, where, count);
}

/// Combines `init` and then the elements, in their order. `op` must be associative.
template <int Axis = detail::no_axis_given, class T, int N, detail::AnyValue Init, class Op>
[[nodiscard]] auto reduce(const Tile<T, N>& tile, const Init& init, Op op, KILN_WHERE) {
  using Types = detail::reducers::FoldTypes<T, element_t<Init>, Op>;
  using State = typename Types::State;
  const Var<State> first = cast<State>(Var<element_t<Init>>(init, where));
  return detail::reduce_tile<Axis>(
      detail::reducers::Fold<State, Op, typename Types::Result>{{std::move(op)}}, tile, where,
      first);
}

/// `reduce` with no initial value.
template <int Axis = detail::no_axis_given, class T, int N, class Op>
[[nodiscard]] auto reduce(const Tile<T, N>& tile, Op op, KILN_WHERE) {
  return detail::reduce_tile<Axis>(detail::reducers::Fold<T, Op>{{std::move(op)}}, tile, where);
}

/// Each element becomes the total of those up to and including it along `Axis`. A sum has the type
/// that `sum` gives. Any other `op` must be associative.
template <int Axis = detail::no_axis_given, class T, int N, class Op = std::plus<>>
[[nodiscard]] auto inclusive_scan(const Tile<T, N>& tile, Op op = {}, KILN_WHERE) {
  using namespace detail;
  static_assert(Axis != no_axis_given || N == 1,
                "kiln: say which axis to scan along, as in inclusive_scan<1>(t)");
  constexpr int axis = counted_from_front<Axis == no_axis_given ? 0 : Axis, N>();
  Builder::current(where);
  if constexpr (std::is_same_v<Op, std::plus<>>) {
    return scan_tile<axis>(reducers::Sum<SumOf<T>>{}, tile);
  } else {
    return scan_tile<axis>(reducers::Fold<T, Op>{{std::move(op)}}, tile);
  }
}

}  // namespace kiln
