// Arrays whose size one thread chooses as it runs.
#pragma once

#include <kiln/lang/memory/span.hpp>

namespace kiln {
namespace detail {

KILN_API Shape allocate_array(const Type& pointer, NodeIds extents);

}  // namespace detail

/// A new, uninitialised array for this thread, from the device's heap. It is freed when the thread
/// leaves the branch, the loop body or the function that made it.
template <class T, detail::AnyValue... Rest>
Span<T, 1 + sizeof...(Rest)> heap_array(const detail::Subscript& first, Rest&&... rest) {
  using namespace detail;
  static_assert(check_element<T>());
  static_assert(alignof(T) <= 16, "kiln: the heap aligns to 16 bytes at most. Use local<T>(n)");
  return Span<T, 1 + sizeof...(Rest)>(
      allocate_array(type_of<T*>(), {first.take(), Subscript(std::forward<Rest>(rest)).take()...}));
}

}  // namespace kiln
