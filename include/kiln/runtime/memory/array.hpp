// `Array<T, N>`: device memory with a shape and an owner.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <kiln/core/numbers/concepts.hpp>
#include <kiln/runtime/memory/view.hpp>

/// Gives `Array` one of `View`'s operations. A view of a temporary array would dangle.
#define KILN_VIEW_OPERATION(head, name, parameters, arguments)                                  \
  head decltype(auto) name parameters& { return view_.name arguments; }                         \
  head decltype(auto) name parameters const& { return View<const T, N>(view_).name arguments; } \
  head detail::name_the_Array_first_or_this_view_will_dangle name parameters const&& = delete;

namespace kiln {
namespace detail {

/// A deleted function cannot have a message, but compilers print its signature.
struct name_the_Array_first_or_this_view_will_dangle {};

template <class F, class... Terms>
struct ArrayExpression;

template <class F, class... Terms>
inline constexpr bool is_expression<ArrayExpression<F, Terms...>> = true;

}  // namespace detail

/// An array of rank `N` in row-major order. It moves, but does not copy.
template <class T, int N = 1>
class Array {
  static_assert(
      detail::copies_as_bytes<T> && !std::is_const_v<T>,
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
      : Array(extents, detail::Buffer(detail::byte_count(extents, sizeof(T), where), where)) {}

  Array(const detail::Indices<N>& extents, detail::Buffer buffer)
      : buffer_(std::move(buffer)),
        view_(static_cast<T*>(buffer_.data()), detail::row_major<N>(extents),
              buffer_.provenance()) {}

  template <class = void>
  Array(Array& /*other*/) {
    static_assert(
        detail::always_false<T>,
        "kiln: an Array does not copy. Capture it with [&], pass it by reference or as a "
        "View, or make a new one with eval(x). In a kernel, s() is the value of one of rank 0");
  }

  template <class X>
    requires std::integral<X> || detail::is_expression<X>
  explicit(std::integral<X>) Array(const X& /*source*/) {
    static_assert(
        detail::always_false<X>,
        "kiln: make an Array with zeros<T>(n), empty<T>(n), to_device(host) or eval(expression)");
  }

  template <class X>
    requires(N > 0 && detail::is_expression<X>)
  void operator=(const X& /*source*/) {
    static_assert(detail::always_false<X>,
                  "kiln: = does not write an Array's elements. Write assign(x, expression)");
  }

  Array(Array&& other) noexcept : buffer_(std::move(other.buffer_)), view_(other.take_view()) {}

  // NOLINTNEXTLINE(performance-noexcept-move-constructor): it throws only in a trace.
  Array& operator=(Array&& other) noexcept(N > 0) {
    // In a lambda, `total = sum(x)` would look like a store.
    if constexpr (N == 0) {
      if (detail::TraceContext* trace = detail::TraceContext::innermost())
        trace->check_write(data(), {});
    }
    const View<T, N> taken = other.take_view();
    buffer_ = std::move(other.buffer_);
    std::construct_at(&view_, taken);
    return *this;
  }

  operator View<T, N>() & { return view_; }
  operator View<const T, N>() const& { return view_; }
  template <class Fix = detail::name_the_Array_first_or_this_view_will_dangle>
  operator View<T, N>() const&& = delete;
  template <class Fix = detail::name_the_Array_first_or_this_view_will_dangle>
  operator View<const T, N>() const&& = delete;

  template <std::same_as<T> To>
    requires(N == 0)
  operator To() && {
    static_assert(
        detail::always_false<To>,
        "kiln: this result is still on the device. Fetch it with .item(), as in sum(x).item()");
    return item();
  }

  T* data() { return view_.data(); }
  const T* data() const { return view_.data(); }
  Index size() const { return view_.size(); }
  Index extent(HostIndex axis) const { return view_.extent(axis); }
  Index stride(HostIndex axis) const { return view_.stride(axis); }
  const detail::Indices<N>& extents() const { return view_.extents(); }
  const detail::Indices<N>& strides() const { return view_.strides(); }
  std::size_t size_bytes() const { return view_.size_bytes(); }
  bool is_contiguous() const { return true; }
  T item(KILN_WHERE) const { return view_.item(where); }

  KILN_VIEW_OPERATION(, operator[], (detail::HostSubscript index), (index))
  KILN_VIEW_OPERATION(template <class... Rest>, operator(),
                      (detail::HostSubscript first, const Rest&... rest), (first, rest...))
  KILN_VIEW_OPERATION(template <class... Rest>, permute, (HostIndex first, const Rest&... rest),
                      (first, rest...))
  KILN_VIEW_OPERATION(, slice, (HostBound start, HostBound stop, Index step = 1),
                      (start, stop, step))
  KILN_VIEW_OPERATION(, transpose, (), ())
  KILN_VIEW_OPERATION(template <class... Rest>, reshape, (HostIndex first, const Rest&... rest),
                      (first, rest...))
  KILN_VIEW_OPERATION(template <class... Rest>, broadcast_to,
                      (HostIndex first, const Rest&... rest), (first, rest...))

  template <detail::WholeArray X>
  auto operator[](X&& indices) const& {
    return view_[std::forward<X>(indices)];
  }
  /// The expression takes over this array.
  template <detail::WholeArray X>
  auto operator[](X&& indices) && {
    return detail::Gatherer<std::remove_cvref_t<X>>::gather(std::move(*this),
                                                            std::forward<X>(indices));
  }

  // These are for a lambda that has captured the array.
  decltype(auto) operator[](const detail::KernelIndex& index) & {
    return detail::captured_item(view_, index);
  }
  decltype(auto) operator[](const detail::KernelIndex& index) const& {
    return detail::captured_item(View<const T, N>(view_), index);
  }
  KILN_VIEW_OPERATION(template <class... Rest>, operator(),
                      (const detail::KernelIndex& first, Rest... rest), (first, std::move(rest)...))
  KILN_VIEW_OPERATION(template <detail::DeviceCell Cell>, operator(),
                      (const Cell& cell, KILN_WHERE), (cell, where))
  KILN_VIEW_OPERATION(template <int Rank = N> requires(Rank == 0), operator(), (KILN_WHERE),
                      (where))
  KILN_VIEW_OPERATION(template <class... Bounds> requires(detail::DeviceValue<Bounds> || ...),
                      slice, (const Bounds&... bounds), (bounds...))

  /// Writes the one element.
  template <class X>
    requires(N == 0 && !std::is_same_v<std::remove_cvref_t<X>, Array>)
  void operator=(X&& value) & {
    detail::store_element(view_, std::forward<X>(value), false);
  }

 private:
  View<T, N> take_view() {
    const View<T, N> taken = view_;
    std::construct_at(&view_);
    return taken;
  }

  detail::Buffer buffer_;
  View<T, N> view_;
};

#undef KILN_VIEW_OPERATION

template <class T>
inline constexpr bool detail::is_device_element<Array<T, 0>> = true;

template <class T, int N>
View<T, N> view_of(Array<T, N>& array) {
  return array;
}

template <class T, int N>
View<const T, N> view_of(const Array<T, N>& array) {
  return array;
}

template <class T, int N>
detail::name_the_Array_first_or_this_view_will_dangle view_of(const Array<T, N>&& array) = delete;

namespace detail {

/// An `Array` or a `View`, or a reference to one.
template <class X>
concept DeviceArray = requires(X& array) { kiln::view_of(array); };

template <DeviceArray X>
using ViewOf = decltype(kiln::view_of(std::declval<X&>()));

template <class X>
concept OwningArray =
    std::is_same_v<std::remove_cvref_t<X>, Array<typename std::remove_cvref_t<X>::value_type,
                                                 std::remove_cvref_t<X>::rank>>;

}  // namespace detail

template <int Axis, detail::OwningArray X>
auto slice(X& array, detail::HostBound start, detail::HostBound stop, Index step = 1) {
  return slice<Axis>(view_of(array), start, stop, step);
}

template <int Axis, class T, int N>
detail::name_the_Array_first_or_this_view_will_dangle slice(const Array<T, N>&& array,
                                                            detail::HostBound start,
                                                            detail::HostBound stop,
                                                            Index step = 1) = delete;

/// A new array whose elements are not initialised.
template <class T, class... Rest>
Array<T, 1 + sizeof...(Rest)> empty(detail::HostIndex first, const Rest&... rest) {
  return {{first.value, detail::HostIndex(rest).value...}, first.where};
}

/// A new array of rank 0, whose one element is not initialised.
template <class T>
Array<T, 0> empty(KILN_WHERE) {
  return {{}, where};
}

namespace detail {

template <class T, int N>
Array<T, N> zeroed(Array<T, N> array) {
  zero_bytes(target_of(view_of(array)), array.size_bytes());
  return array;
}

}  // namespace detail

template <class T, class... Rest>
Array<T, 1 + sizeof...(Rest)> zeros(detail::HostIndex first, const Rest&... rest) {
  return detail::zeroed(kiln::empty<T>(first, rest...));
}

template <class T>
Array<T, 0> zeros(KILN_WHERE) {
  return detail::zeroed(kiln::empty<T>(where));
}

}  // namespace kiln
