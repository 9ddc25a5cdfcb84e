// Copies between views of any layout and in any memory.
#pragma once

#include <kiln/array/input.hpp>
#include <kiln/lang/trace/operands.hpp>

namespace kiln {
namespace detail {

/// The two have one shape and one size of element. They may overlap, and may be anywhere.
KILN_API void copy_views(const AnyView& to, const AnyView& from, SourceLocation where);

/// The same where the current device can reach both, and they do not overlap and are not empty.
KILN_API void copy_on_device(AnyView to, AnyView from, SourceLocation where);

/// The same where one device cannot reach both. A side with gaps is staged where it lives.
KILN_API void copy_across(const AnyView& to, const AnyView& from, SourceLocation where);

/// Pageable memory in row-major order.
inline AnyView host_view(const void* data, std::span<const Index> extents,
                         std::size_t element_size) {
  return row_major_view(data, extents, static_cast<Index>(element_size), {MemorySpace::pageable});
}

}  // namespace detail

/// Copies between arrays of one shape and element type. They may have any strides, may overlap, and
/// may be on the host or on any device.
template <detail::DeviceArray To, detail::DeviceArray From>
void copy(To&& to, const From& from,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  using T = element_t<To>;
  constexpr int rank = detail::Plain<To>::rank;
  static_assert(std::is_same_v<T, element_t<From>> && rank == From::rank,
                "kiln: copy needs one element type and one rank on both sides");
  detail::copy_views(detail::destination(to, where), view_of(from), where);
}

}  // namespace kiln
