// `Span<T, N>`: an array as a kernel sees it.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/core/slice.hpp>
#include <kiln/lang/memory/span_algorithms.hpp>
#include <kiln/lang/values/pointer.hpp>
#include <kiln/lang/values/vec.hpp>

namespace kiln {

namespace detail {

template <class X>
concept SliceStep = IntegerValue<X> || is_untyped<Plain<X>>;

template <class X>
concept SliceBound = SliceStep<X> || std::is_same_v<Plain<X>, Omitted>;

template <class T, int N>
Shape shape_of(const Span<T, N>& span) {
  return untyped_of(span).shape();
}

template <std::size_t N>
NodeIds nodes_of(const Subscript (&numbers)[N]) {
  NodeIds nodes;
  for (const Subscript& number : numbers) nodes.push_back(number.take());
  return nodes;
}

template <SliceBound X>
auto slice_bound(X&& bound) {
  if constexpr (IntegerValue<X>) {
    return Var<Index>(FromNode{node_saturated<Index>(std::forward<X>(bound))});
  } else if constexpr (is_untyped<Plain<X>>) {
    return Var<Index>(FromNode{slice_bound_node(std::forward<X>(bound))});
  } else {
    return none;
  }
}

}  // namespace detail

/// The elements from `start` to `stop` along `Axis`, by NumPy's rules.
template <int Axis, class T, int N, detail::SliceBound Start, detail::SliceBound Stop,
          detail::SliceStep Step = int>
Span<T, N> slice(const Span<T, N>& span, Start&& start, Stop&& stop, Step&& step = 1, KILN_WHERE) {
  using namespace detail;
  static_assert(Axis >= 0 && Axis < N, "kiln: slice<Axis> needs an axis from 0 to the rank - 1");
  Builder::current(where);
  if constexpr (HostValue<Step>)
    demand(step != 0, where, {"the step of this slice is 0. Give a positive or a negative step"});
  const Var<Index> stride = slice_bound(std::forward<Step>(step));
  const SlicedAxis<Var<Index>> axis =
      slice_axis(span.extent(Axis), slice_bound(std::forward<Start>(start)),
                 slice_bound(std::forward<Stop>(stop)), stride);
  return Span<T, N>(
      shape_of(span).sliced(Axis, node_of(axis.first), node_of(axis.extent), node_of(stride)));
}

/// The same bytes as elements of type `U`. If their size differs, the last axis is rescaled, and
/// bytes at its end that do not fill a `U` are left out.
template <class U, class T, int N>
auto as(const Span<T, N>& span, KILN_WHERE) {
  using namespace detail;
  static_assert(N > 0 || sizeof(U) == sizeof(T),
                "kiln: at rank 0, as<U> needs a type of the same size. Reshape to rank 1 first");
  Builder::current(where);
  return Span<std::conditional_t<std::is_const_v<T>, const U, U>, N>(
      shape_of(span).reinterpreted(type_of<U*>()));
}

/// One of two spans. It is read-only if either is.
template <detail::NumberValue C, class T, class U, int N>
  requires std::is_same_v<const T, const U>
auto select(C&& condition, const Span<T, N>& chosen, const Span<U, N>& otherwise, KILN_WHERE) {
  const detail::Condition is_chosen(std::forward<C>(condition), where);
  Span<std::conditional_t<std::is_const_v<T>, T, U>, N> result = otherwise;
  if_(is_chosen, [&] { result = chosen; });
  return result;
}

/// A copy of `span` with this name in the debugger. A new array of rank 1 takes the name itself.
template <class T, int N>
Span<T, N> named(std::string name, Span<T, N> span, KILN_WHERE) {
  detail::Builder::current(where);
  return {untyped_of(span).shape(true), std::move(name)};
}

/// An array of rank `N` in a kernel. It is a value: copying or assigning it touches no elements.
template <class T, int N>
class Span : public detail::SpanAlgorithms<detail::Checked<T>, N> {
  static_assert(N >= 0, "kiln: the rank of a Span cannot be negative");
  using Subscript = detail::Subscript;

 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  using reference = detail::Reference<T>;
  static constexpr int rank = N;

  explicit Span(const detail::Shape& shape) : parts_(shape) {}
  Span(const detail::Shape& shape, std::string name) : parts_(shape, std::move(name)) {}

  template <class U>
    requires(std::is_same_v<const U, T> && !std::is_const_v<U>)
  Span(const Span<U, N>& other) : parts_(untyped_of(other)) {}

  template <detail::CapturedArray X>
    requires(detail::Plain<X>::rank == N) && std::is_same_v<element_t<X>, value_type> &&
            std::is_convertible_v<decltype(std::declval<X>().data()), T*>
  Span(X&& array, KILN_WHERE) : parts_(untyped_of(span_of(std::forward<X>(array), where))) {}

  Span(const Span&) = default;
  Span& operator=(const Span&) & = default;

  template <class X>
  void operator=(const X& /*source*/) const&& {
    static_assert(detail::always_false<X>,
                  "kiln: assigning to a row or a slice would write no elements. Write "
                  "m[i].copy_from(span) or m[i].fill(value)");
  }

  /// An element, or at a higher rank a row.
  decltype(auto) operator[](const Subscript& index) const& { return at(index, false); }
  decltype(auto) operator[](const Subscript& index) const&& { return at(index, true); }

  /// An element, given one index for each axis.
  template <std::convertible_to<Subscript>... Rest>
  decltype(auto) operator()(const Subscript& first, Rest... rest) const {
    static_assert(1 + sizeof...(Rest) == N,
                  "kiln: give one index for each axis of the Span. For a row, write m[i]");
    return element({first.take(), Subscript(std::move(rest)).take()...}, parts_.shape());
  }

  /// An element, given a `Vec` with a lane for each axis.
  template <detail::VecValue Cell>
  decltype(auto) operator()(Cell&& cell, KILN_WHERE) const {
    using Traits = detail::VecTraits<element_t<Cell>>;
    static_assert(Traits::lanes == N, "kiln: give a Vec with one lane for each axis of the Span");
    static_assert(detail::IntegerLike<typename Traits::Lane>,
                  "kiln: an index must be a Vec of integers. Convert it with cast<int>(...)");
    detail::Builder::current(where);
    return element(detail::lanes_of<Index>(std::forward<Cell>(cell), 1), parts_.shape());
  }

  decltype(auto) operator()(KILN_WHERE) const {
    static_assert(N == 0, "kiln: give one index for each axis of the Span");
    detail::Builder::current(where);
    return element({}, parts_.shape());
  }

  Var<Index> size(KILN_WHERE) const {
    detail::Builder::current(where);
    return number(parts_.shape().size());
  }

  /// The address of the first element.
  Var<T*> data(KILN_WHERE) const {
    detail::Builder::current(where);
    return Var<T*>(detail::FromNode{parts_.shape().data});
  }

  Var<Index> extent(const Subscript& axis) const {
    static_assert(N > 0, "kiln: a Span of rank 0 has no axes");
    return number(parts_.along(axis.take(), 1));
  }

  /// In elements.
  Var<Index> stride(const Subscript& axis) const {
    static_assert(N > 0, "kiln: a Span of rank 0 has no axes");
    return number(parts_.along(axis.take(), 1 + N));
  }

  /// Slices the first axis.
  template <detail::SliceBound Start, detail::SliceBound Stop, detail::SliceStep Step = int>
  Span slice(Start start, Stop stop, Step step = 1, KILN_WHERE) const {
    return kiln::slice<0>(*this, std::forward<Start>(start), std::forward<Stop>(stop),
                          std::forward<Step>(step), where);
  }

  /// The same elements with the axes reversed.
  Span transpose(KILN_WHERE) const {
    detail::Builder::current(where);
    return Span(parts_.shape().transposed());
  }

  /// The same elements in another shape. They must be evenly spaced. One extent may be -1.
  template <detail::AnyValue... Rest>
  Span<T, 1 + sizeof...(Rest)> reshape(const Subscript& first, Rest... rest) const {
    detail::NodeIds extents{first.take(), Subscript(std::move(rest)).take()...};
    return Span<T, 1 + sizeof...(Rest)>(parts_.shape().reshaped(std::move(extents)));
  }

 private:
  friend const detail::untyped::Span& untyped_of(const Span& span) { return span.parts_; }

  static Var<Index> number(detail::NodeId node) { return Var<Index>(detail::FromNode{node}); }

  static decltype(auto) element(const detail::NodeIds& indices, const detail::Shape& shape) {
    return detail::element_at<T>(shape.element(indices));
  }

  decltype(auto) at(const Subscript& index, bool is_last_use) const {
    static_assert(N > 0, "kiln: a Span of rank 0 takes no index. Write s()");
    if constexpr (N <= 1) {
      return element({index.take()}, parts_.shape(is_last_use));
    } else {
      return Span<T, N - 1>(parts_.shape(is_last_use).row(index.take()));
    }
  }

  detail::untyped::Span parts_;
};

/// Wraps the elements at a pointer, which lie in row-major order.
template <class T, std::size_t N>
Span<T, N> span_of(const Var<T*>& data, const detail::Subscript (&extents)[N]) {
  return Span<T, N>(detail::Shape::row_major(node_of(data), detail::nodes_of(extents)));
}

/// Wraps the elements at a pointer, with any strides, which count elements.
template <class T, std::size_t N>
Span<T, N> span_of(const Var<T*>& data, const detail::Subscript (&extents)[N],
                   const detail::Subscript (&strides)[N]) {
  return Span<T, N>(
      detail::Shape{node_of(data), detail::nodes_of(extents), detail::nodes_of(strides)});
}

}  // namespace kiln
