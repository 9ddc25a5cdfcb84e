// Copies and fills, of views of any layout and in any memory.
#pragma once

#include <kiln/array/input.hpp>
#include <kiln/lang/trace/operands.hpp>
#include <kiln/lang/values/var.hpp>

namespace kiln {
namespace detail {

/// Copies between views of one shape and element size. They may overlap, and be in any memory.
KILN_API void copy_views(const AnyView& to, const AnyView& from, SourceLocation where);

/// Copies between views that the current device can reach, and that are disjoint and not empty.
KILN_API void copy_on_device(AnyView to, AnyView from, SourceLocation where);

/// The kernel of `copy_on_device`, for views of unsigned integers.
KILN_API void copy_words(const AnyView& to, const AnyView& from, SourceLocation where);

/// Copies between views that no one device can reach. A side with gaps is staged where it lives.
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

namespace detail {

/// `value` has the view's `type`.
KILN_API void fill_view(AnyView to, const void* value, SourceLocation where);

}  // namespace detail

/// Sets every element to `value`.
template <detail::DeviceArray To>
void fill(To&& to, const element_t<To>& value,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::fill_view({detail::destination(to, where), &detail::type_of<element_t<To>>()},
                    std::addressof(value), where);
}

/// Fills with an integer of another type, and warns if that does not fit.
template <detail::DeviceArray To, detail::IntegerLike Value>
  requires detail::Scalar<element_t<To>> && (!std::is_same_v<Value, element_t<To>>)
void fill(To&& to, Value value, detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::check_fit<element_t<To>>(value, where);
  kiln::fill(to, static_cast<element_t<To>>(static_cast<detail::Computed<Value>>(value)), where);
}

/// A new array with `value` in every element.
template <detail::Storable T, class... Rest>
Array<T, 1 + sizeof...(Rest)> full(const T& value, detail::HostIndex first, const Rest&... rest) {
  auto array = kiln::empty<T>(first, rest...);
  kiln::fill(array.reshape(array.size()), value, first.where);
  return array;
}

template <detail::Storable T>
Array<T, 0> full(const T& value, detail::SourceLocation where = detail::SourceLocation::current()) {
  auto array = kiln::empty<T>(where);
  detail::upload_bytes(detail::target_of(view_of(array)), &value, sizeof value, where);
  return array;
}

}  // namespace kiln
