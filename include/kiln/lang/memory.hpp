// Arrays that a kernel declares for itself.
#pragma once

#include <concepts>
#include <span>

#include <kiln/core/host_index.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/lang/span.hpp>

namespace kiln {
namespace detail {

KILN_API Shape declare_array(Variable::Role role, const Type& pointer,
                             std::initializer_list<Index> extents, SourceLocation where);

}  // namespace detail

/// A new, uninitialised array that the threads of a block share.
template <class T, class... Rest>
Span<T, 1 + sizeof...(Rest)> shared(detail::HostIndex first, const Rest&... rest) {
  using namespace detail;
  return Span<T, 1 + sizeof...(Rest)>(declare_array(Variable::Role::shared_array, pointer_to<T>,
                                                    {first.value, HostIndex(rest).value...},
                                                    first.where));
}

}  // namespace kiln

#ifndef KILN_COMPILED
#include <kiln/lang/memory-inl.hpp>
#endif
