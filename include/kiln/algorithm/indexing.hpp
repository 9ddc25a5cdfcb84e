// Arrays of indices: `arange`, `a[indices]` and `scatter_add`.
#pragma once

#include <kiln/algorithm/assign.hpp>
#include <kiln/lang/threads/atomic.hpp>

namespace kiln {
namespace detail {
namespace elementwise {

/// With no terms: the offset of each element of a layout. The second parameter lets a caller
/// outside the namespace find kiln's operators, as the views in other expressions do.
template <int N, class = Device>
struct ElementOffsets {
  Layout<N> layout;
};

/// With no terms: the address of an array, which is a `View` or a `KeptArray`.
template <class Source>
struct AddressOf {
  Source source;
};

/// Its term, followed by `Count` axes of extent 1.
template <int Count>
struct WithUnitAxes {
  auto operator()(auto value) const { return value; }
};

/// Raises a `BoundsError` unless `index` is from 0 to before `extent`, and says whether it is.
KILN_API NodeId record_index_check(NodeId index, NodeId extent);

/// Reads the element at `offset` in a row of an array. Given a value, it adds that instead.
struct AtRow {
  using Gathers = void;
  /// Rules out the assignment of one gather to another, which would change no array.
  AtRow& operator=(const AtRow&) = delete;
  AtRow() = default;
  AtRow(const AtRow&) = default;

  template <class T, class I, class... Added>
  Var<std::remove_const_t<T>> operator()(const Var<T*>& array, const Var<Index>& rows,
                                         const Var<Index>& stride, const Var<Index>& offset,
                                         const Var<I>& row, const Var<Added>&... added) const {
    Var<std::remove_const_t<T>> element = blank_value<std::remove_const_t<T>>();
    if_(Var<bool>(FromNode{record_index_check(node_of(row), node_of(rows))}), [&] {
      const Var<Index> place = kiln::cast<Index>(row) * stride + offset;
      if constexpr (sizeof...(Added) == 0) {
        element = array[place];
      } else {
        atomic_add(array[place], kiln::cast<T>(added)...);
      }
    });
    return element;
  }
};

}  // namespace elementwise

template <int N>
inline constexpr int result_rank<elementwise::ElementOffsets<N>> = N;
template <int N>
struct ElementOfCall<elementwise::ElementOffsets<N>> : std::type_identity<Index> {};
template <int N>
inline constexpr std::size_t own_leaf_count<elementwise::ElementOffsets<N>> = 1;
template <int N>
inline constexpr bool is_stateless<elementwise::ElementOffsets<N>> = true;

template <int N>
void for_each_shape(const ArrayExpression<elementwise::ElementOffsets<N>>& term,
                    SourceLocation /*where*/, const auto& visit) {
  visit(term.function.layout.extents);
}

template <int N>
void erase_term(const ArrayExpression<elementwise::ElementOffsets<N>>& term, Eraser& next) {
  const Layout<N>& layout = term.function.layout;
  *next.leaf = {{nullptr, {layout.extents, layout.strides}, 1}, {}, &types::i64};
  next.leaf++->kind = AnyView::Kind::positions;
}

template <class Source>
struct ElementOfCall<elementwise::AddressOf<Source>>
    : std::type_identity<Var<typename Source::element_type*>> {};
template <class Source>
inline constexpr std::size_t own_leaf_count<elementwise::AddressOf<Source>> = 1;
template <class Source>
inline constexpr bool is_stateless<elementwise::AddressOf<Source>> = true;

template <class Source>
void erase_term(const ArrayExpression<elementwise::AddressOf<Source>>& term, Eraser& next) {
  erase_term(term.function.source, next);
  next.leaf[-1].kind = AnyView::Kind::table;
}

template <int Count, class Term>
inline constexpr int result_rank<elementwise::WithUnitAxes<Count>, Term> = rank_of<Term> + Count;

template <int Count, class Term>
void for_each_shape(const ArrayExpression<elementwise::WithUnitAxes<Count>, Term>& term,
                    SourceLocation where, const auto& visit) {
  Indices<rank_of<Term> + Count> extents{};
  extents.fill(1);
  std::ranges::copy(extents_of(where, only_term(term)), extents.begin());
  visit(extents);
}

template <int Count, class Term>
void erase_term(const ArrayExpression<elementwise::WithUnitAxes<Count>, Term>& term, Eraser& next) {
  const Eraser start = next;
  erase_term(only_term(term), next);
  for (int k = 0; k < Count; ++k) {
    for (AnyView& leaf : std::span(start.leaf, next.leaf)) {
      if (leaf.is_shaped()) leaf.insert_axis(leaf.rank());
    }
    for (LazyReduction& each : std::span(start.reduction, next.reduction))
      each.shape.insert_axis(each.shape.rank());
  }
}

/// The expression of `AtRow` for each element of the rows of `source` that `indices` name.
template <class Source, class X, class... Added>
auto at_rows(Source source, X&& indices, const Added&... added) {
  using namespace elementwise;
  constexpr int inner = Source::rank - 1;
  const Layout<Source::rank> whole = layout_of(source);
  Layout<inner> row{};
  std::copy(whole.extents.begin() + 1, whole.extents.end(), row.extents.begin());
  std::copy(whole.strides.begin() + 1, whole.strides.end(), row.strides.begin());
  return combine(AtRow{}, combine(AddressOf<Source>{std::move(source)}), whole.extents[0],
                 whole.strides[0], combine(ElementOffsets<inner>{row}),
                 combine(WithUnitAxes<inner>{}, std::forward<X>(indices)), added...);
}

template <class Source, class X>
constexpr bool can_index() {
  constexpr bool are_integers = Integer<element_t<X>>;
  static_assert(are_integers,
                "kiln: indices must be integers of up to 64 bits. To pick elements by flags, use "
                "copy_if or select");
  static_assert(rank_of<Source> > 0, "kiln: an array of rank 0 takes no indices");
  return are_integers && rank_of<Source> > 0;
}

template <WholeArray Places>
struct Gatherer<Places> {
  template <class Source, class X>
  static auto gather(Source&& source, X&& indices) {
    if constexpr (can_index<Source, X>())
      return at_rows(term_of(std::forward<Source>(source)), std::forward<X>(indices));
  }
};

/// Evaluates an input of this shape, whose first leaf is the array that it adds to. Returns false,
/// and adds nothing, if the input may also read that array and `is_new` is false.
KILN_API bool try_scatter(Input& input, std::span<const Index> extents, bool is_new,
                          SourceLocation where);

}  // namespace detail

/// The expression of the `Index`es from 0 to before `count`.
inline auto arange(detail::HostIndex count) {
  return detail::combine(
      detail::elementwise::ElementOffsets<1>{{{std::max<Index>(count.value, 0)}, {1}}});
}

/// Only says what to write for NumPy's `arange(start, stop, step)`.
template <class Stop, class... Step>
auto arange(detail::HostIndex start, const Stop& /*stop*/, const Step&... /*step*/) {
  static_assert(detail::always_false<Stop>,
                "kiln: arange takes only a count. Write start + arange(stop - start), or "
                "start + step * arange(count)");
  return kiln::arange(start);
}

/// Adds `values` to the rows of `to` that `indices` name, once for each time that a row is named.
/// They broadcast to the shape of `to[indices]`.
template <detail::DeviceArray To, detail::Elementwise X, detail::ElementwiseOrScalar Values>
void scatter_add(To&& to, const X& indices, const Values& values, KILN_WHERE) {
  using namespace detail;
  static_assert(
      AtomicNumber<element_t<To>>,
      "kiln: scatter_add adds to 32- and 64-bit integers, float, double, Half and BFloat16");
  static_assert(rank_of<Values> < rank_of<X> + rank_of<To>,
                "kiln: the values have more axes than to[indices]. Reshape them, or the indices");
  if constexpr (can_index<To, X>() && AtomicNumber<element_t<To>>) {
    check_fit<element_t<To>>(values, where);
    const auto try_on = [&](const View<element_t<To>, rank_of<To>>& target, bool is_new) {
      const auto additions = at_rows(target, indices, values);
      ErasedInput<Plain<decltype(additions)>> input(additions, where);
      return try_scatter(input, extents_of(where, at_rows(target, indices)), is_new, where);
    };
    if (try_on(writable_view(to, where), false)) return;
    Array<element_t<To>, rank_of<To>> staged(view_of(to).extents(), where);
    kiln::copy(staged, to, where);
    try_on(staged, true);
    kiln::copy(to, staged, where);
  }
}

}  // namespace kiln
