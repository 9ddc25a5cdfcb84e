// Memory other than the pool's: on the host, managed, registered, or from the user's allocator.
#pragma once

#include <cstring>
#include <iterator>
#include <memory>
#include <span>

#include <kiln/runtime/array.hpp>

namespace kiln {

/// Where an array is. On the CPU device, all of them are ordinary memory.
enum class Memory {
  device,          ///< From the pool, or the allocator that replaces it.
  pinned,          ///< On the host. Copies are fast, and can run beside kernels.
  mapped,          ///< Pinned, for kernels to use in place.
  write_combined,  ///< Mapped, faster for the device to read and slow for the host to read.
  managed,         ///< It moves to whichever side uses it.
  managed_host,    ///< Managed, and attached to the host at first.
  shareable        ///< On the device, where `export_ipc` can offer it to other processes.
};

/// A source of device memory for `Device::set_allocator`. Any thread may call it, with the device's
/// context current. Streams are null on the CPU device.
class Allocator {
 public:
  virtual ~Allocator() = default;
  /// Memory that is aligned to 256 bytes and ready for the next work on `stream`, or null.
  virtual void* allocate(std::size_t bytes, CUstream_st* stream) = 0;
  /// The work on `stream` may still be using the memory. No other work of kiln's is.
  virtual void deallocate(void* memory, std::size_t bytes, CUstream_st* stream) noexcept = 0;
};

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

namespace detail {

KILN_API Buffer allocate_as(Memory memory, std::size_t bytes, SourceLocation where);
KILN_API Buffer pin_bytes(const void* memory, std::size_t bytes, SourceLocation where);

/// Calls `release(argument)` once the result is destroyed and the work before that has finished.
KILN_API Buffer hold_until_idle(void (*release)(void*), void* argument);

KILN_API Device device_of(const Residence& memory);
KILN_API void check_host_can_use(const Residence& memory, LayoutRef layout, SourceLocation where);

template <class T, int N>
Array<T, N> make_array(Memory memory, const Indices<N>& extents, SourceLocation where) {
  return {extents, allocate_as(memory, byte_count(extents, sizeof(T), where), where)};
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
  auto array = kiln::empty<T>(memory, first, rest...);
  if (residence_of(view_of(array)).kind == detail::Residence::Kind::device)
    return detail::zeroed(std::move(array));
  if (array.size() != 0) std::memset(static_cast<void*>(array.data()), 0, array.size_bytes());
  return array;
}

/// A new array with the shape and the element type of another.
template <detail::DeviceArray X>
auto empty_like(const X& other, Memory memory = Memory::device,
                detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::make_array<typename X::value_type, X::rank>(memory, other.extents(), where);
}

/// The elements of a contiguous array that is pinned, mapped or managed. It does not wait.
template <detail::DeviceArray X>
auto host_span(X&& array, detail::SourceLocation where = detail::SourceLocation::current()) {
  const auto view = view_of(std::forward<X>(array));
  detail::check_host_can_use(residence_of(view), layout_of(view), where);
  return std::span(view.data(), static_cast<std::size_t>(view.size()));
}

/// Pins and maps a contiguous host range for as long as the result lives.
template <class Range>
[[nodiscard]] auto pin(Range& range,
                       detail::SourceLocation where = detail::SourceLocation::current()) {
  const std::span elements(range);
  using T = typename decltype(elements)::element_type;
  detail::Buffer claim = detail::pin_bytes(elements.data(), elements.size_bytes(), where);
  const View<T> view(elements.data(), {{std::ssize(elements)}, {1}}, claim.residence());
  return ForeignArray<T>(view, std::move(claim));
}

}  // namespace kiln

#ifndef KILN_COMPILED
#include <kiln/runtime/memory-inl.hpp>
#endif
