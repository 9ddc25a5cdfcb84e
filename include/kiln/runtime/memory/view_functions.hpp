// The free functions that make a view of an `Array` or a `View`.
#pragma once

#include <vector>

#include <kiln/runtime/memory/array.hpp>

namespace kiln {

/// The same bytes as elements of type `U`. Another size changes the extent of the last axis.
template <class U, detail::DeviceArray X>
auto as(X&& array, KILN_WHERE) {
  const auto view = view_of(std::forward<X>(array));
  using T = typename decltype(view)::element_type;
  using Result = std::conditional_t<std::is_const_v<T>, const U, U>;
  constexpr int rank = decltype(view)::rank;
  static_assert(detail::copies_as_bytes<std::remove_const_t<U>>,
                "kiln: as<U> needs a trivially copyable type");
  static_assert(rank > 0 || sizeof(U) == sizeof(T),
                "kiln: at rank 0, as<U> needs a type of the same size. Write reshape(1) first");

  detail::Layout<rank> layout = layout_of(view);
  if constexpr (sizeof(U) != sizeof(T))
    detail::resize_elements(layout.extents, layout.strides, sizeof(T), sizeof(U), where);
  if (view.size() != 0) detail::require_aligned(view.data(), alignof(U), where);
  return View<Result, rank>(reinterpret_cast<Result*>(view.data()), layout, provenance_of(view));
}

/// Removes an axis whose extent is 1.
template <int Axis, detail::DeviceArray X>
auto squeeze(X&& array, KILN_WHERE) {
  const auto view = view_of(std::forward<X>(array));
  constexpr int rank = decltype(view)::rank;
  static_assert(Axis >= 0 && Axis < rank,
                "kiln: squeeze<Axis> needs an axis from 0 to the rank - 1");
  if (view.extent(Axis) != 1) {
    detail::fail<ShapeError>(where, {"cannot squeeze axis ", Axis, " of ",
                                     detail::describe(view.extents()), ": its extent must be 1"});
  }
  detail::Layout<rank> layout = layout_of(view);
  for (auto* list : {&layout.extents, &layout.strides})
    std::rotate(list->begin(), list->begin() + Axis, list->begin() + Axis + 1);
  const decltype(view) rotated(view.data(), layout, provenance_of(view));
  return rotated[0];
}

/// Adds an axis whose extent is 1.
template <int Axis, detail::DeviceArray X>
auto unsqueeze(X&& array) {
  const auto view = view_of(std::forward<X>(array));
  constexpr int rank = decltype(view)::rank;
  static_assert(Axis >= 0 && Axis <= rank,
                "kiln: unsqueeze<Axis> needs an axis from 0 to the rank");
  detail::Layout<rank + 1> layout;
  layout.extents[Axis] = layout.strides[Axis] = 1;
  for (int axis = 0; axis < rank; ++axis) {
    const auto place = static_cast<std::size_t>(axis < Axis ? axis : axis + 1);
    layout.extents[place] = view.extent(axis);
    layout.strides[place] = view.stride(axis);
  }
  return View<typename decltype(view)::element_type, rank + 1>(view.data(), layout,
                                                               provenance_of(view));
}

/// The same elements, with `stream` in the place of the one that made the array. So kiln's work on
/// the result starts after the work that any library has queued there so far. Its copies and fills
/// run there too, where they would have run on the default stream.
template <detail::DeviceArray X>
auto bound_to(X&& array, const StreamRef& stream, KILN_WHERE) {
  const auto view = view_of(std::forward<X>(array));
  return detail::ViewOf<X>(view.data(), layout_of(view),
                           detail::rehome(provenance_of(view), stream, true, where));
}

/// Cuts an axis into pieces of `length`. The last may be shorter.
template <int Axis = 0, detail::DeviceArray X>
auto split(X&& array, detail::HostIndex length) {
  auto view = view_of(std::forward<X>(array));
  if (length.value <= 0) {
    detail::fail<ShapeError>(length.where, {"cannot split an array into pieces of ", length.value,
                                            ". Give a length of 1 or more"});
  }
  std::vector<decltype(view)> pieces;
  for (; view.extent(Axis) > 0; view = slice<Axis>(view, length.value, none))
    pieces.push_back(slice<Axis>(view, 0, length.value));
  return pieces;
}

}  // namespace kiln
