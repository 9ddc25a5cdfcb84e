// Arrays that a kernel makes for itself: in shared, local and constant memory, and on the heap.
#pragma once

#include <bit>
#include <iterator>
#include <string>
#include <vector>

#include <kiln/core/geometry.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/lang/memory/span.hpp>

namespace kiln {
namespace detail {

template <class T, std::size_t Alignment, int Rank>
Span<T, Rank> declare_span(Role role, std::initializer_list<Index> extents, SourceLocation where) {
  static_assert(std::has_single_bit(Alignment) && Alignment <= 1024,
                "kiln: an alignment must be a power of two, up to 1024");
  return Span<T, Rank>(declare_array(type_of<T*>(), role, extents, Alignment, where));
}

KILN_API Shape allocate_array(const Type& pointer, NodeIds extents);

/// The rank of nested host ranges, and the type of their innermost items.
template <class X>
struct Nesting {
  using Item = X;
  static constexpr int rank = 0;
};

template <class Range>
  requires requires(const Range& range) { std::begin(range) != std::end(range); }
struct Nesting<Range> {
  using Inner = Nesting<std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>>;
  using Item = typename Inner::Item;
  static constexpr int rank = 1 + Inner::rank;
};

/// Leaves padding out, since its stray bytes would make equal values miss in a cache.
KILN_API void copy_without_padding(const Type& type, const char* from, char* to);

/// The elements of a host range, or of nested ones, in row-major order.
class HostTable {
 public:
  HostTable(const Type& pointer, SourceLocation where) : pointer_(pointer), where_(where) {}

  template <class Range>
  void add(const Range& range, std::size_t axis = 0) {
    add_extent(axis, std::distance(std::begin(range), std::end(range)));
    for (const auto& part : range) {
      if constexpr (Nesting<Range>::rank > 1) {
        add(part, axis + 1);
      } else {
        typename Nesting<Range>::Item element = part;  // `part` may be a proxy.
        clear_padding(element);
        add_element(&element);
      }
    }
  }

  /// Declares the table in the kernel.
  KILN_API Shape declare(std::size_t rank) const;

 private:
  KILN_API void add_extent(std::size_t axis, Index extent);
  KILN_API void add_element(const void* element);

  const Type& pointer_;
  SourceLocation where_;
  std::vector<Index> extents_;
  std::string bytes_;
};

}  // namespace detail

/// A new, uninitialised array that the threads of a block share.
template <class T, std::size_t Alignment = alignof(T), class... Rest>
Span<T, 1 + sizeof...(Rest)> shared(detail::HostIndex first, Rest... rest) {
  return detail::declare_span<T, Alignment, 1 + sizeof...(Rest)>(
      detail::Role::shared_array, {first.value, detail::HostIndex(rest).value...}, first.where);
}

/// One shared element, as an array of rank 0.
template <class T, std::size_t Alignment = alignof(T)>
Span<T, 0> shared(KILN_WHERE) {
  return detail::declare_span<T, Alignment, 0>(detail::Role::shared_array, {}, where);
}

/// A new, uninitialised array for each thread.
template <class T, std::size_t Alignment = alignof(T), class... Rest>
Span<T, 1 + sizeof...(Rest)> local(detail::HostIndex first, Rest... rest) {
  return detail::declare_span<T, Alignment, 1 + sizeof...(Rest)>(
      detail::Role::local_array, {first.value, detail::HostIndex(rest).value...}, first.where);
}

template <class T, std::size_t Alignment = alignof(T)>
Span<T, 0> local(KILN_WHERE) {
  return detail::declare_span<T, Alignment, 0>(detail::Role::local_array, {}, where);
}

/// As many elements as fit in the launch's `.shared_bytes`. Every call views the same bytes.
template <class T, std::size_t Alignment = alignof(T)>
Span<T> dynamic_shared(KILN_WHERE) {
  return detail::declare_span<T, Alignment, 1>(detail::Role::dynamic_array, {}, where);
}

/// A new, uninitialised array for this thread, from the device's heap. It is freed when the thread
/// leaves the branch, the loop body or the function that made it.
template <class T, detail::AnyValue... Rest>
Span<T, 1 + sizeof...(Rest)> heap_array(const detail::Subscript& first, Rest&&... rest) {
  using namespace detail;
  static_assert(alignof(T) <= 16, "kiln: the heap aligns to 16 bytes at most. Use local<T>(n)");
  return Span<T, 1 + sizeof...(Rest)>(
      allocate_array(type_of<T*>(), {first.take(), Subscript(std::forward<Rest>(rest)).take()...}));
}

/// A read-only copy of a host range, as it is during tracing. Ranges of ranges give a higher rank.
template <class Range>
  requires(detail::Nesting<Range>::rank > 0)
auto constant(const Range& range, KILN_WHERE) {
  using namespace detail;
  using T = typename Nesting<Range>::Item;
  HostTable table(type_of<T*>(), where);
  table.add(range);
  return Span<const T, Nesting<Range>::rank>(table.declare(Nesting<Range>::rank));
}

template <class T>
auto constant(std::initializer_list<T> values, KILN_WHERE) {
  return constant<std::initializer_list<T>>(values, where);
}

}  // namespace kiln
