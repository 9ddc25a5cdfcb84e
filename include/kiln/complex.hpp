// `std::complex<float>` and `std::complex<double>` in kernels.
#pragma once

#include <kiln/array/operands.hpp>
#include <kiln/kiln.hpp>
#include <kiln/lang/values/complex.hpp>

namespace kiln {
namespace detail {

/// The real or the imaginary parts of an array: every other number of its memory.
template <int Which, class T, int N>
auto part_view(const View<T, N>& view) {
  Layout<N> layout = layout_of(view);
  for (Index& stride : layout.strides) stride *= 2;
  auto* const parts = reinterpret_cast<PartLike<T>*>(view.data());
  return View<PartLike<T>, N>(parts == nullptr ? parts : parts + Which, layout,
                              provenance_of(view));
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

// These take a const reference where they can, so that a program's own `norm` of an array wins.
#define KILN_LIFT(name, Kind)                                    \
  namespace detail::elementwise {                                \
  KILN_DEFINE_FUNCTOR(name##_of, return kiln::name)              \
  }                                                              \
  template <detail::Kind X>                                      \
    requires detail::Complex<element_t<X>>                       \
  auto name(const X& z) {                                        \
    return detail::combine(detail::elementwise::name##_of{}, z); \
  }
#define KILN_LIFT_ANY(name)                                                 \
  KILN_LIFT(name, Elementwise)                                              \
  template <detail::Complex T, int N>                                       \
  auto name(Array<T, N>&& z) {                                              \
    return detail::combine(detail::elementwise::name##_of{}, std::move(z)); \
  }
KILN_LIFT(real, Composite)
KILN_LIFT(imag, Composite)
KILN_LIFT_ANY(conj)
KILN_LIFT_ANY(proj)
KILN_LIFT_ANY(arg)
KILN_LIFT_ANY(norm)
#undef KILN_LIFT_ANY
#undef KILN_LIFT
KILN_DEFINE_ELEMENTWISE_OF(polar, 2)

/// For const operands, which would otherwise match `std::polar` better.
template <class X>
  requires detail::Elementwise<X>
auto polar(const X& length, const X& angle) {
  return detail::combine(detail::elementwise::polar_of{}, length, angle);
}

}  // namespace kiln
