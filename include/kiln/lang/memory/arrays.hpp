// Arrays that a kernel declares for itself.
#pragma once

#include <bit>
#include <span>

#include <kiln/core/geometry.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/lang/memory/span.hpp>

namespace kiln {
namespace detail {

template <class T, std::size_t Alignment, int Rank>
Span<T, Rank> declare_span(Role role, std::initializer_list<Index> extents, SourceLocation where) {
  static_assert(check_element<T>());
  static_assert(std::has_single_bit(Alignment) && Alignment <= 1024,
                "kiln: an alignment must be a power of two, up to 1024");
  return Span<T, Rank>(declare_array(type_of<T*>(), role, extents, Alignment, where));
}

}  // namespace detail

/// A new, uninitialised array that the threads of a block share.
template <class T, std::size_t Alignment = alignof(T), class... Rest>
Span<T, 1 + sizeof...(Rest)> shared(detail::HostIndex first, Rest... rest) {
  return detail::declare_span<T, Alignment, 1 + sizeof...(Rest)>(
      detail::Role::shared_array, {first.value, detail::HostIndex(rest).value...}, first.where);
}

/// The same at rank 0, which is one element.
template <class T, std::size_t Alignment = alignof(T)>
Span<T, 0> shared(detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::declare_span<T, Alignment, 0>(detail::Role::shared_array, {}, where);
}

/// A new, uninitialised array for each thread.
template <class T, std::size_t Alignment = alignof(T), class... Rest>
Span<T, 1 + sizeof...(Rest)> local(detail::HostIndex first, Rest... rest) {
  return detail::declare_span<T, Alignment, 1 + sizeof...(Rest)>(
      detail::Role::local_array, {first.value, detail::HostIndex(rest).value...}, first.where);
}

template <class T, std::size_t Alignment = alignof(T)>
Span<T, 0> local(detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::declare_span<T, Alignment, 0>(detail::Role::local_array, {}, where);
}

/// As many elements as fit in the launch's `.shared_bytes`. Every call views the same bytes.
template <class T, std::size_t Alignment = alignof(T)>
Span<T> dynamic_shared(detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::declare_span<T, Alignment, 1>(detail::Role::dynamic_array, {}, where);
}

}  // namespace kiln
