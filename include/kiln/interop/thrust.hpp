// Views of Thrust's vectors, and Thrust's iterators over arrays.
#pragma once

#include <thrust/device_ptr.h>

#include <kiln/kiln.hpp>
#include <kiln/runtime/memory/array.hpp>

namespace kiln {
namespace detail {

/// Its `data()` is one of Thrust's wrapped pointers.
template <class Vector>
concept ThrustVector = requires(Vector& vector) {
  vector.size();
  typename Vector::allocator_type;
  requires std::is_pointer_v<decltype(vector.data().get())>;
};

template <class T>
struct ThrustRange {
  thrust::device_ptr<T> first, last;

  thrust::device_ptr<T> begin() const { return first; }
  thrust::device_ptr<T> end() const { return last; }
};

}  // namespace detail

/// A view of a `device_vector` or a `universal_vector`. It lasts until the vector reallocates.
template <detail::ThrustVector Vector>
auto view_of(Vector& vector, detail::SourceLocation where = detail::SourceLocation::current()) {
  return view_of(vector.data().get(), {detail::HostIndex(vector.size(), where)});
}

/// A contiguous array as Thrust's algorithms take it, with `begin()` and `end()`.
template <detail::DeviceArray X>
auto to_thrust(X&& array, detail::SourceLocation where = detail::SourceLocation::current()) {
  const auto view = view_of(std::forward<X>(array));
  using T = typename decltype(view)::element_type;
  detail::require_row_major(layout_of(view), "to_thrust", where);
  return detail::ThrustRange<T>{thrust::device_ptr<T>(view.data()),
                                thrust::device_ptr<T>(view.data() + view.size())};
}

}  // namespace kiln
