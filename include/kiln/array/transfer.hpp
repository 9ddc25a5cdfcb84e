// Copies between the host and the device.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <vector>

#include <kiln/array/copy.hpp>

namespace kiln {
namespace detail {

template <class Range>
concept HostRange = requires(const Range& range) { std::begin(range) != std::end(range); };

template <HostRange Range>
using RangeElement = std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>;

template <HostRange Range>
Index length_of(const Range& range) {
  return std::ranges::distance(std::begin(range), std::end(range));
}

template <class T, int N, class Range>
Array<T, N> upload(Array<T, N> array, const Range& range, SourceLocation where) {
  if (length_of(range) != array.size()) {
    fail<ShapeError>(where,
                     {"cannot fill shape ", describe(array.extents()), ", which holds ",
                      counted(array.size(), "element"), ", from a range of ", length_of(range)});
  }
  const auto count = static_cast<std::size_t>(array.size());
  if constexpr (std::contiguous_iterator<decltype(std::begin(range))>) {
    upload_bytes(target_of(view_of(array)), std::to_address(std::begin(range)), count * sizeof(T),
                 where);
  } else {
    const auto staged = std::make_unique<T[]>(count);
    std::copy_n(std::begin(range), count, staged.get());
    upload_bytes(target_of(view_of(array)), staged.get(), count * sizeof(T), where);
  }
  return array;
}

/// A vector of `size` elements, which `read(T*)` writes.
template <class T, class Read>
std::vector<T> read_vector(Index size, Read read) {
  const auto count = static_cast<std::size_t>(size);
  if constexpr (std::is_same_v<T, bool>) {
    const auto flags = std::make_unique<bool[]>(count);
    read(flags.get());
    return std::vector<bool>(flags.get(), flags.get() + count);
  } else {
    std::vector<T> result(count);
    read(result.data());
    return result;
  }
}

template <class Range>
concept ContiguousRange = HostRange<Range> && !DeviceArray<Range> &&
                          std::contiguous_iterator<decltype(std::begin(std::declval<Range&>()))>;

/// A host range as a view of the same shape as `other`.
template <ContiguousRange Range, class T, int N>
AnyView view_like(Range& range, const View<T, N>& other, SourceLocation where) {
  static_assert(std::is_same_v<RangeElement<Range>, std::remove_const_t<T>>,
                "kiln: copy needs one element type on both sides");
  if (length_of(range) != other.size()) {
    fail<ShapeError>(where,
                     {"cannot copy between shape ", describe(other.extents()), ", which holds ",
                      counted(other.size(), "element"), ", and a range of ", length_of(range)});
  }
  return host_view(std::to_address(std::begin(range)), other.extents(), sizeof(T));
}

}  // namespace detail

/// A new array of rank 1 with the elements of a host range.
template <detail::HostRange Range>
auto to_device(const Range& range,
               detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::upload(Array<detail::RangeElement<Range>>({detail::length_of(range)}, where),
                        range, where);
}

template <class T>
Array<T> to_device(std::initializer_list<T> values,
                   detail::SourceLocation where = detail::SourceLocation::current()) {
  return to_device<std::initializer_list<T>>(values, where);
}

/// A new array of this shape, filled in row-major order.
template <detail::HostRange Range, class... Rest>
auto to_device(const Range& range, detail::HostIndex first, const Rest&... rest) {
  return detail::upload(kiln::empty<detail::RangeElement<Range>>(first, rest...), range,
                        first.where);
}

/// Waits for all of kiln's work, and gives the elements in row-major order.
template <class T, int N>
std::vector<T> to_host(const Array<T, N>& array,
                       detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::read_vector<T>(array.size(), [&](T* host) {
    detail::download_bytes(host, detail::source_of(view_of(array)), array.size_bytes(), where);
  });
}

template <class T, int N>
auto to_host(const View<T, N>& view,
             detail::SourceLocation where = detail::SourceLocation::current()) {
  using Plain = std::remove_const_t<T>;
  return detail::read_vector<Plain>(view.size(), [&](Plain* host) {
    detail::copy_across(detail::host_view(host, view.extents(), sizeof(T)), view, where);
  });
}

/// Fills an array, in row-major order, from a host range that can be reused once this returns.
template <detail::DeviceArray To, detail::ContiguousRange Range>
void copy(To&& to, const Range& from,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  const auto view = detail::destination(to, where);
  const detail::BoundScope bound(provenance_of(view));
  detail::copy_across(view, detail::view_like(from, view, where), where);
}

/// Waits for all of kiln's work, and fills a host range in row-major order.
template <detail::ContiguousRange Range, detail::DeviceArray From>
void copy(Range&& to, const From& from,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  static_assert(!std::is_const_v<std::remove_reference_t<decltype(*std::begin(to))>>,
                "kiln: cannot write to a const array. In copy(to, from), the first is written");
  detail::copy_across(detail::view_like(to, view_of(from), where), view_of(from), where);
}

/// Any of the copies, on `stream`.
template <class To, class From>
  requires detail::DeviceArray<To> || detail::DeviceArray<From>
void copy(To&& to, const From& from, const StreamRef& stream,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  const StreamScope scope(stream);
  kiln::copy(to, from, where);
}

}  // namespace kiln
