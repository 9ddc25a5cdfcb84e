// Arrays that a kernel declares for itself.
#pragma once

#include <bit>
#include <span>

#include <kiln/core/geometry.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/lang/memory/span.hpp>

namespace kiln {
namespace detail {

/// `array` has all but its count.
KILN_API Shape declare_array(Variable array, std::initializer_list<Index> extents,
                             SourceLocation where);
KILN_API Shape declare_dynamic_array(Variable array, SourceLocation where);

template <class T, std::size_t Alignment>
Variable array_of(Variable::Role role) {
  static_assert(check_element<T>());
  static_assert(std::has_single_bit(Alignment) && Alignment <= 1024,
                "kiln: an alignment must be a power of two, up to 1024");
  return {.type = &pointer_to<std::remove_const_t<T>>,
          .role = role,
          .alignment = std::max(Alignment, alignof(T))};
}

}  // namespace detail

/// A new, uninitialised array that the threads of a block share.
template <class T, std::size_t Alignment = alignof(T), class... Rest>
Span<T, 1 + sizeof...(Rest)> shared(detail::HostIndex first, Rest... rest) {
  using namespace detail;
  return Span<T, 1 + sizeof...(Rest)>(
      declare_array(array_of<T, Alignment>(Variable::Role::shared_array),
                    {first.value, HostIndex(rest).value...}, first.where));
}

/// The same at rank 0, which is one element.
template <class T, std::size_t Alignment = alignof(T)>
Span<T, 0> shared(detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  return Span<T, 0>(declare_array(array_of<T, Alignment>(Variable::Role::shared_array), {}, where));
}

/// A new, uninitialised array for each thread.
template <class T, std::size_t Alignment = alignof(T), class... Rest>
Span<T, 1 + sizeof...(Rest)> local(detail::HostIndex first, Rest... rest) {
  using namespace detail;
  return Span<T, 1 + sizeof...(Rest)>(
      declare_array(array_of<T, Alignment>(Variable::Role::local_array),
                    {first.value, HostIndex(rest).value...}, first.where));
}

template <class T, std::size_t Alignment = alignof(T)>
Span<T, 0> local(detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  return Span<T, 0>(declare_array(array_of<T, Alignment>(Variable::Role::local_array), {}, where));
}

/// As many elements as fit in the launch's `.shared_bytes`. Every call views the same bytes.
template <class T, std::size_t Alignment = alignof(T)>
Span<T> dynamic_shared(detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  return Span<T>(
      declare_dynamic_array(array_of<T, Alignment>(Variable::Role::dynamic_array), where));
}

}  // namespace kiln

#ifndef KILN_COMPILED
#include <kiln/lang/memory/arrays-inl.hpp>
#endif
