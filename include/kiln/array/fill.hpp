// `fill` and `full`: one value in every element.
#pragma once

#include <kiln/array/input.hpp>
#include <kiln/lang/values/var.hpp>

namespace kiln {
namespace detail {

/// `value` has the view's `type`.
KILN_API void fill_view(AnyView to, const void* value, SourceLocation where);

}  // namespace detail

/// Sets every element to `value`.
template <detail::DeviceArray To>
void fill(To&& to, const element_t<To>& value,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  static_assert(detail::check_element<element_t<To>>());
  detail::fill_view({detail::destination(to, where), &detail::type_of<element_t<To>>()},
                    std::addressof(value), where);
}

/// The same, with a warning if an integer of another type does not fit.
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
