// A reduction as a term of an expression.
#pragma once

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/algorithm/reduce/reducers.hpp>

namespace kiln::detail {

struct NoInit {};

/// Reduces its term along `Axes`, which keep an extent of 1.
template <class Reducer, AxisSet Axes, class Init = NoInit>
struct Reducing {
  [[no_unique_address]] Reducer reducer;
  [[no_unique_address]] Init init;
};

template <class Reducer, AxisSet Axes, class Init, class Term>
using ReducedTerm = ArrayExpression<Reducing<Reducer, Axes, Init>, Term>;

template <class Reducer, AxisSet Axes, class Init, class Term>
struct ElementOfCall<Reducing<Reducer, Axes, Init>, Term>
    : std::type_identity<Var<typename Reducer::Result>> {};
template <class Reducer, AxisSet Axes, class Init>
inline constexpr std::size_t own_leaf_count<Reducing<Reducer, Axes, Init>> = 1;
template <class Reducer, AxisSet Axes, class Init>
inline constexpr bool is_stateless<Reducing<Reducer, Axes, Init>> = is_stateless<Reducer>;
template <class Reducer, AxisSet Axes, class Init, class Term>
inline constexpr std::size_t lazy_count<ReducedTerm<Reducer, Axes, Init, Term>> =
    lazy_count<Term> + 1;

template <int... Axes, class Reducer, class E, class Init = NoInit>
auto reducing(Reducer reducer, E&& values, const Init& init = {}) {
  return combine(Reducing<Reducer, axis_set<rank_of<E>, Axes...>(), Init>{std::move(reducer), init},
                 std::forward<E>(values));
}

template <class Reducer, AxisSet Axes, class Init, class Term>
void for_each_shape(const ReducedTerm<Reducer, Axes, Init, Term>& term, SourceLocation where,
                    const auto& visit) {
  auto extents = extents_of(where, only_term(term));
  collapse_axes(Axes, extents);
  visit(extents);
}

template <class Reducer, class Element>
NodeId trace_lift(const void* erased, const NodeIds& values, NodeId first, NodeId step) {
  const Reducer& reducer = *static_cast<const Reducer*>(erased);
  const reducers::Run<Element> run{values, first, step};
  if constexpr (requires { reducer.lift_run(run); }) {
    return node_of(reducer.lift_run(run));
  } else {
    const Var<Index> unused;
    Var<typename Reducer::State> state = reducer.lift(run[0], unused);
    for (int k = 1; k < run.size(); ++k) state = reducer(state, reducer.lift(run[k], unused));
    return node_of(state);
  }
}

template <class Reducer, class Init>
NodeId trace_finish(const void* erased, NodeId state, [[maybe_unused]] NodeId length,
                    [[maybe_unused]] NodeId init) {
  const Reducer& reducer = *static_cast<const Reducer*>(erased);
  const Var<typename Reducer::State> total(FromNode{state});
  if constexpr (requires { typename Reducer::NeedsLength; }) {
    return node_of(reducer.finish(total, Var<Index>(FromNode{length})));
  } else if constexpr (std::is_same_v<Init, NoInit>) {
    return node_of(reducer.finish(total));
  } else {
    return node_of(reducer.finish(total, Var<Init>(FromNode{init})));
  }
}

template <class Reducer, AxisSet Axes, class Init, class Term>
void erase_term(const ReducedTerm<Reducer, Axes, Init, Term>& term, Eraser& next) {
  const auto& [reducer, init] = term.function;
  const Input input = input_of<element_t<Term>, Reducer, Init>(only_term(term), next.leaf);
  erase_term(only_term(term), next);
  next.leaf->type = &type_of<typename Reducer::Result>();
  next.leaf++->kind = AnyView::Kind::unused;

  LazyReduction& erased = *next.reduction++;
  erased.input = input;
  if (!is_stateless<Reducer>) erased.input.sites = nullptr;
  erased.shape = row_major_view(nullptr, extents_of(next.where, only_term(term)), 1, {});
  erased.axes = Axes;
  constexpr bool has_op = reducers::HasUserOp<Reducer>, has_init = !std::is_same_v<Init, NoInit>;
  erased.reducer = {.name = Reducer::name,
                    .commutes = Reducer::commutes,
                    .uses_positions = reducers::UsesPositions<Reducer>,
                    .needs_elements = reducers::NeedsElements<Reducer> || (has_op && !has_init),
                    .identity = [] { return node_of(Reducer::identity()); },
                    .lift = trace_lift<Reducer, element_t<Term>>,
                    .finish = trace_finish<Reducer, Init>,
                    .combine = erase_operation<typename Reducer::State>(reducer),
                    .user_op = {},
                    .init = has_init ? std::addressof(init) : nullptr};
  if constexpr (has_op)
    erased.reducer.user_op = erase_operation<typename Reducer::Value>(reducer.combine);
}

}  // namespace kiln::detail
