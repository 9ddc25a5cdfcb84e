// Device arrays that a kernel's lambda captures.
#pragma once

#include <vector>

#include <kiln/lang/memory/span.hpp>
#include <kiln/runtime/memory/array.hpp>

namespace kiln {
namespace detail {

/// A launch checks and orders them as it does its arguments.
struct CapturedMemory {
  struct Entry {
    Index address;
    Provenance memory;
    SourceLocation where;
  };

  std::vector<Entry> arrays;
  std::vector<Buffer> kept;  ///< Those that the lambda made, which would otherwise end with it.
};

/// Adds an array to the `CapturedMemory` of the current trace.
KILN_API void capture_array(const ViewRef& array, const Provenance& memory, SourceLocation where);

}  // namespace detail

/// A captured `Array` or `View`, in a kernel. Its address and its shape become constants, so later
/// writes to its elements show, and a launch throws once it is gone. The kernel keeps one that its
/// lambda made.
template <detail::DeviceArray X>
auto span_of(X&& array, detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  const auto view = view_of(std::forward<X>(array));
  const Builder builder = Builder::current(where);
  capture_array(erased(view), provenance_of(view), where);
  Shape shape{node_of(view.data())};
  for (const Index extent : layout_of(view).extents)
    shape.extents.push_back(builder.integer(extent));
  for (const Index stride : layout_of(view).strides)
    shape.strides.push_back(builder.integer(stride));
  return Span<std::remove_pointer_t<decltype(view.data())>, Plain<X>::rank>(shape);
}

}  // namespace kiln
