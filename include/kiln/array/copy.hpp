// Copies between views of any layout, and fills.
#pragma once

#include <array>
#include <utility>

#include <kiln/lang/thread.hpp>
#include <kiln/launch/kernel.hpp>

namespace kiln {
namespace detail {

/// The element that is `position` places from the start, in row-major order.
template <class T, int N>
decltype(auto) element_at(const Span<T, N>& span, const Var<Index>& position) {
  if constexpr (N == 0) {
    return span();
  } else if constexpr (N == 1) {
    return span[position];
  } else {
    const Var<Index> row_size = span[0].size();
    return element_at(span[position / row_size], position % row_size);
  }
}

template <class T, int N>
struct CopyKernel {
  Kernel<void(Span<T, N>, Span<const T, N>)> run{[](Span<T, N> to, Span<const T, N> from) {
                                                   for (auto i : grid_stride(to.size()))
                                                     element_at(to, i) = element_at(from, i);
                                                 },
                                                 {.name = "copy", .debug = false, .checks = false}};
};

template <class T>
struct FillKernel {
  Kernel<void(Span<T>, Var<T>)> run{[](Span<T> to, Var<T> value) {
                                      for (auto i : grid_stride(to.size())) to[i] = value;
                                    },
                                    {.name = "fill", .debug = false, .checks = false}};
};

/// One thread for each element, up to a number that fills any device.
inline Launch cover_elements(Index count) { return cover(std::min(count, Index{1} << 24)); }

template <class T, int N>
bool may_overlap(const View<T, N>& a, const View<const T, N>& b) {
  const Reach of_a = reach(layout_of(a));
  const Reach of_b = reach(layout_of(b));
  return a.data() + of_a.lowest <= b.data() + of_b.highest &&
         b.data() + of_b.lowest <= a.data() + of_a.highest;
}

template <class T, int N>
void copy_views(const View<T, N>& to, const View<const T, N>& from, SourceLocation where) {
  if (layout_of(to).extents != layout_of(from).extents) {
    fail<ShapeError>(where, {"cannot copy an array of shape ", describe(layout_of(from).extents),
                             " to one of shape ", describe(layout_of(to).extents),
                             ". The shapes must be equal"});
  }
  if (to.size() == 0) return;
  if (may_overlap(to, from)) {
    Array<T, N> staged(layout_of(from).extents, where);
    copy_views<T, N>(staged, from, where);
    copy_views<T, N>(to, staged, where);
  } else if (is_row_major(layout_of(to)) && is_row_major(layout_of(from))) {
    copy_bytes(to.data(), from.data(), static_cast<std::size_t>(to.size()) * sizeof(T));
  } else {
    process_wide<CopyKernel<T, N>>().run(cover_elements(to.size()), to, from);
  }
}

}  // namespace detail

/// Copies between arrays of one shape and element type. They may have any strides, and may overlap.
template <detail::DeviceArray To, detail::DeviceArray From>
void copy(To&& to, const From& from,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  using T = element_t<To>;
  constexpr int rank = detail::Plain<To>::rank;
  static_assert(std::is_same_v<T, element_t<From>> && rank == From::rank,
                "kiln: copy needs one element type and one rank on both sides");
  static_assert(std::is_same_v<detail::ViewOf<To>, View<T, rank>>,
                "kiln: copy(to, from) cannot write to a const array");
  detail::copy_views<T, rank>(view_of(to), view_of(from), where);
}

/// A new array with `value` in every element.
template <detail::Storable T, class... Rest>
Array<T, 1 + sizeof...(Rest)> full(const T& value, detail::HostIndex first, const Rest&... rest) {
  auto array = kiln::empty<T>(first, rest...);
  detail::process_wide<detail::FillKernel<T>>().run(detail::cover_elements(array.size()),
                                                    array.reshape(array.size()), value);
  return array;
}

template <detail::Storable T>
Array<T, 0> full(const T& value) {
  auto array = kiln::empty<T>();
  detail::copy_bytes(array.data(), &value, sizeof value);
  return array;
}

}  // namespace kiln
