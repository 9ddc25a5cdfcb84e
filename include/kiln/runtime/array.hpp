// `Array<T, N>`: device memory with a shape and an owner.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/runtime/view.hpp>

/// Gives `Array` one of `View`'s operations. A view of a temporary array would dangle.
#define KILN_VIEW_OPERATION(head, name, parameters, arguments)                        \
  head auto name parameters& { return view_.name arguments; }                         \
  head auto name parameters const& { return View<const T, N>(view_).name arguments; } \
  head void name parameters const&& =                                                 \
      delete; /* Name the Array first: a view of a temporary would dangle. */

namespace kiln {

/// An array of rank `N` in row-major order. It moves, but does not copy.
template <class T, int N = 1>
class Array {
  static_assert(
      std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
      "kiln: an Array cannot hold this element type. Use bool, an integer, float, double, an "
      "enum, or a struct that is registered with KILN_STRUCT");
  using HostIndex = detail::HostIndex;
  using HostBound = detail::HostBound;

 public:
  using value_type = T;
  static constexpr int rank = N;

  Array() = default;

  /// Uninitialised. Users call `empty`.
  Array(const detail::Indices<N>& extents, detail::SourceLocation where)
      : buffer_(detail::byte_count(extents, sizeof(T), where), where) {
    detail::Layout<N> layout{extents};
    detail::set_row_major(extents, layout.strides);
    view_ = {static_cast<T*>(buffer_.data()), layout};
  }

  Array(Array&& other) noexcept
      : buffer_(std::move(other.buffer_)), view_(std::exchange(other.view_, {})) {}
  Array& operator=(Array&& other) noexcept {
    buffer_ = std::move(other.buffer_);
    view_ = std::exchange(other.view_, {});
    return *this;
  }

  operator View<T, N>() & { return view_; }
  operator View<const T, N>() const& { return view_; }
  operator View<const T, N>() const&& = delete;

  T* data() { return view_.data(); }
  const T* data() const { return view_.data(); }
  Index size() const { return view_.size(); }
  Index extent(HostIndex axis) const { return view_.extent(axis); }
  Index stride(HostIndex axis) const { return view_.stride(axis); }
  T item() const { return view_.item(); }

  KILN_VIEW_OPERATION(, operator[], (HostIndex index), (index))
  KILN_VIEW_OPERATION(, slice, (HostBound start, HostBound stop, Index step = 1),
                      (start, stop, step))
  KILN_VIEW_OPERATION(, transpose, (), ())
  KILN_VIEW_OPERATION(template <class... Rest>, reshape, (HostIndex first, const Rest&... rest),
                      (first, rest...))
  KILN_VIEW_OPERATION(template <class... Rest>, broadcast_to,
                      (HostIndex first, const Rest&... rest), (first, rest...))

 private:
  detail::Buffer buffer_;
  View<T, N> view_;
};

#undef KILN_VIEW_OPERATION

template <class T, int N>
View<T, N> view_of(Array<T, N>& array) {
  return array;
}

template <class T, int N>
View<const T, N> view_of(const Array<T, N>& array) {
  return array;
}

template <class T, int N>
void view_of(const Array<T, N>&& array) =
    delete;  // Name the Array first: a view of a temporary would dangle.

namespace detail {

/// An `Array` or a `View`, or a reference to one.
template <class X>
concept DeviceArray = requires(X& array) {
  kiln::view_of(array);
};

template <DeviceArray X>
using ViewOf = decltype(kiln::view_of(std::declval<X&>()));

template <class X>
concept OwningArray =
    std::is_same_v<std::remove_cvref_t<X>, Array<typename std::remove_cvref_t<X>::value_type,
                                                 std::remove_cvref_t<X>::rank>>;

}  // namespace detail

template <int Axis, detail::OwningArray X>
auto slice(X&& array, detail::HostBound start, detail::HostBound stop, Index step = 1) {
  return slice<Axis>(view_of(std::forward<X>(array)), start, stop, step);
}

/// A new array whose elements are not initialised.
template <class T, class... Rest>
Array<T, 1 + sizeof...(Rest)> empty(detail::HostIndex first, const Rest&... rest) {
  return {{first.value, detail::HostIndex(rest).value...}, first.where};
}

/// The same at rank 0, which is one element.
template <class T>
Array<T, 0> empty() {
  return {{}, {}};
}

namespace detail {

template <class T, int N>
Array<T, N> zeroed(Array<T, N> array) {
  zero_bytes(array.data(), static_cast<std::size_t>(array.size()) * sizeof(T));
  return array;
}

}  // namespace detail

template <class T, class... Rest>
Array<T, 1 + sizeof...(Rest)> zeros(detail::HostIndex first, const Rest&... rest) {
  return detail::zeroed(kiln::empty<T>(first, rest...));
}

template <class T>
Array<T, 0> zeros() {
  return detail::zeroed(kiln::empty<T>());
}

}  // namespace kiln
