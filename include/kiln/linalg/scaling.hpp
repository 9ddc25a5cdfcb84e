// Exact scaling by powers of two, which keeps huge and tiny matrices from overflow and underflow.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include <kiln/linalg/lanewise.hpp>

namespace kiln::detail::linalg {

template <class V>
auto largest_magnitude(const V& v) {
  auto largest = read(kiln::abs(v[0]));
  for (int k = 1; k < lane_count<V>; ++k) largest = kiln::max(largest, kiln::abs(v[k]));
  return largest;
}

template <class X>
struct Scale {
  X factor, inverse;
};

/// The `factor` that brings `magnitude` near 1. It and its `inverse` are normal numbers, even for
/// 0, so neither needs a division.
template <class X>
Scale<X> scale_for(const X& magnitude) {
  using T = element_t<X>;
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr auto exponent_bits = std::bit_cast<Bits>(Limits::infinity());
  constexpr auto one = std::bit_cast<Bits>(T{1});
  const X normal = kiln::min(kiln::max(magnitude, Limits::min()), 1 / Limits::min());
  const auto power = read(kiln::bit_cast<Bits>(normal) & exponent_bits);
  return {kiln::bit_cast<T>(2 * one - power), kiln::bit_cast<T>(power)};
}

}  // namespace kiln::detail::linalg
