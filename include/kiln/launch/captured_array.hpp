// Device arrays that a kernel's lambda captures.
#pragma once

#include <kiln/lang/span.hpp>
#include <kiln/runtime/array.hpp>

namespace kiln {

/// A captured `Array` or `View`, in a kernel. Its address and its shape become constants, so later
/// writes to its elements show, and it must outlive the kernel's launches.
template <detail::DeviceArray X>
auto span_of(X&& array, detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  const auto view = view_of(std::forward<X>(array));
  Trace& trace = Trace::current(where);
  Shape shape{node_of(view.data())};
  for (const Index extent : layout_of(view).extents) shape.extents.push_back(trace.integer(extent));
  for (const Index stride : layout_of(view).strides) shape.strides.push_back(trace.integer(stride));
  return Span<std::remove_pointer_t<decltype(view.data())>, Plain<X>::rank>(shape);
}

}  // namespace kiln
