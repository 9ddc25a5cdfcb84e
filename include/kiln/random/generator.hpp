// What the generators share.
#pragma once

#include <concepts>
#include <numbers>
#include <type_traits>

#include <kiln/lang/math.hpp>
#include <kiln/lang/record.hpp>

namespace kiln::detail {

/// A `T`, in the kernel if any of `Xs` is.
template <class T, class... Xs>
using Like = std::conditional_t<(KernelValue<Xs> || ...), Var<T>, T>;

/// A `T`, on either side.
template <class G, class T>
concept ValueOf = AnyValue<G> && std::is_same_v<element_t<G>, T>;

template <class G, class T = float>
constexpr void check_draw() {
  static_assert(
      !std::is_const_v<std::remove_reference_t<G>>,
      "kiln: a draw changes its generator. Take the states as Span<T>, not Span<const T>");
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "kiln: random_uniform and random_normal give float or double");
}

/// A normal number from two uniform ones, of which the first is given by its logarithm.
template <class T, class X, class Y>
Like<T, X> box_muller(const X& logarithm, const Y& turn) {
  return sqrt(T(-2) * logarithm) * cos(2 * std::numbers::pi_v<T> * turn);
}

}  // namespace kiln::detail
