// Memory other than the pool's: on the host, managed, registered, or shareable.
#pragma once

#include <cstring>
#include <iterator>
#include <span>

#include <kiln/runtime/device/device.hpp>
#include <kiln/runtime/memory/array.hpp>

namespace kiln {

/// While one lives, the current device frees nothing, so destroying an array never waits.
class [[nodiscard]] DeferFrees {
 public:
  KILN_API DeferFrees();
  DeferFrees(const DeferFrees&) = delete;
  DeferFrees& operator=(const DeferFrees&) = delete;
  KILN_API ~DeferFrees();

 private:
  detail::DeviceState& device_;
};

/// A view that holds a claim on memory which kiln did not allocate. Its destructor waits for the
/// work that is queued, and then lets go.
template <class T, int N = 1>
class ForeignArray : public View<T, N> {
 public:
  ForeignArray() = default;
  ForeignArray(const View<T, N>& view, detail::Buffer claim)
      : View<T, N>(view), claim_(std::move(claim)) {}

 private:
  detail::Buffer claim_;
};

template <class T, int N>
detail::name_the_Array_first_or_this_view_will_dangle view_of(const ForeignArray<T, N>&& array) =
    delete;

namespace detail {

KILN_API Buffer allocate_as(Memory memory, std::size_t bytes, SourceLocation where);
KILN_API Buffer pin_bytes(const void* memory, std::size_t bytes, SourceLocation where);

/// Calls `release(argument)` once the result is destroyed and the work before that has finished, on
/// each device that may use the memory.
KILN_API Buffer hold_until_idle(void (*release)(void*), void* argument, const Provenance& memory);

KILN_API Device device_of(const Provenance& memory);
KILN_API void check_host_can_use(const Provenance& memory, LayoutRef layout, SourceLocation where);

template <class T, int N>
Array<T, N> make_array(Memory memory, const Indices<N>& extents, SourceLocation where) {
  return {extents, allocate_as(memory, byte_count(extents, sizeof(T), where), where)};
}

/// The host clears what it can reach, so that `host_span` needs no wait.
template <class T, int N>
Array<T, N> zeroed_in_place(Array<T, N> array) {
  if (provenance_of(view_of(array)).space == MemorySpace::device) return zeroed(std::move(array));
  if (array.size() != 0) std::memset(static_cast<void*>(array.data()), 0, array.size_bytes());
  return array;
}

}  // namespace detail

/// A new array in that kind of memory, whose elements are not initialised.
template <class T, class... Rest>
Array<T, 1 + sizeof...(Rest)> empty(Memory memory, detail::HostIndex first, const Rest&... rest) {
  return detail::make_array<T, 1 + sizeof...(Rest)>(
      memory, {first.value, detail::HostIndex(rest).value...}, first.where);
}

template <class T, class... Rest>
Array<T, 1 + sizeof...(Rest)> zeros(Memory memory, detail::HostIndex first, const Rest&... rest) {
  return detail::zeroed_in_place(kiln::empty<T>(memory, first, rest...));
}

// `empty` and `zeros` at rank 0.

template <class T>
Array<T, 0> empty(Memory memory, KILN_WHERE) {
  return detail::make_array<T, 0>(memory, {}, where);
}

template <class T>
Array<T, 0> zeros(Memory memory, KILN_WHERE) {
  return detail::zeroed_in_place(kiln::empty<T>(memory, where));
}

/// A new array with the shape and the element type of another.
template <detail::DeviceArray X>
auto empty_like(const X& other, Memory memory = Memory::device, KILN_WHERE) {
  return detail::make_array<typename X::value_type, X::rank>(memory, other.extents(), where);
}

/// The elements of a contiguous array that is pinned, mapped or managed. It does not wait.
template <detail::DeviceArray X>
auto host_span(X&& array, KILN_WHERE) {
  const auto view = view_of(std::forward<X>(array));
  detail::check_host_can_use(provenance_of(view), layout_of(view), where);
  return std::span(view.data(), static_cast<std::size_t>(view.size()));
}

/// Pins and maps a contiguous host range for as long as the result lives.
template <class Range>
[[nodiscard]] auto pin(Range& range, KILN_WHERE) {
  const std::span elements(range);
  using T = typename decltype(elements)::element_type;
  detail::Buffer claim = detail::pin_bytes(elements.data(), elements.size_bytes(), where);
  const View<T> view(elements.data(), {{std::ssize(elements)}, {1}}, claim.provenance());
  return ForeignArray<T>(view, std::move(claim));
}

}  // namespace kiln
