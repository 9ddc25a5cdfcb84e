// `std::complex<float>` and `std::complex<double>` in kernels.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/lang/complex/functions.hpp>

namespace kiln {
namespace detail {

/// The real or the imaginary parts of an array: every other number of its memory.
template <int Which, class T, int N>
auto part_view(const View<T, N>& view) {
  Layout<N> layout = layout_of(view);
  for (Index& stride : layout.strides) stride *= 2;
  auto* const parts = reinterpret_cast<PartLike<T>*>(view.data());
  return View<PartLike<T>, N>(parts == nullptr ? parts : parts + Which, layout);
}

}  // namespace detail

template <detail::DeviceArray X>
  requires detail::Complex<element_t<X>>
auto real(X&& array) {
  return detail::part_view<0>(view_of(std::forward<X>(array)));
}

template <detail::DeviceArray X>
  requires detail::Complex<element_t<X>>
auto imag(X&& array) {
  return detail::part_view<1>(view_of(std::forward<X>(array)));
}

}  // namespace kiln
