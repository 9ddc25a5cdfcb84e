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
concept HostRange = requires(const Range& range) {
  std::begin(range) != std::end(range);
};

template <HostRange Range>
using RangeElement = std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>;

template <HostRange Range>
Index length_of(const Range& range) {
  return std::ranges::distance(std::begin(range), std::end(range));
}

template <class T, int N, class Range>
Array<T, N> upload(Array<T, N> array, const Range& range, SourceLocation where) {
  if (length_of(range) != array.size()) {
    fail<ShapeError>(
        where, {"cannot fill shape ", describe(layout_of(view_of(array)).extents), ", which holds ",
                array.size(), " elements, from a range of ", length_of(range)});
  }
  const auto count = static_cast<std::size_t>(array.size());
  if constexpr (std::contiguous_iterator<decltype(std::begin(range))>) {
    copy_bytes(array.data(), std::to_address(std::begin(range)), count * sizeof(T));
  } else {
    const auto staged = std::make_unique<T[]>(count);
    std::copy_n(std::begin(range), count, staged.get());
    copy_bytes(array.data(), staged.get(), count * sizeof(T));
  }
  return array;
}

template <class T>
std::vector<T> download(const T* data, Index size) {
  const auto count = static_cast<std::size_t>(size);
  if constexpr (std::is_same_v<T, bool>) {
    const auto bytes = download(reinterpret_cast<const unsigned char*>(data), size);
    return {bytes.begin(), bytes.end()};
  } else {
    std::vector<T> result(count);
    download_bytes(result.data(), data, count * sizeof(T));
    return result;
  }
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
std::vector<T> to_host(const Array<T, N>& array) {
  return detail::download(array.data(), array.size());
}

template <class T, int N>
std::vector<std::remove_const_t<T>> to_host(
    const View<T, N>& view, detail::SourceLocation where = detail::SourceLocation::current()) {
  if (detail::is_row_major(layout_of(view))) return detail::download(view.data(), view.size());
  Array<std::remove_const_t<T>, N> gathered(layout_of(view).extents, where);
  synchronize();
  kiln::copy(gathered, view, where);
  return to_host(gathered);
}

}  // namespace kiln
