// What lets one template compute on host values and trace kernel values.
#pragma once

#include <type_traits>

#include <kiln/core/geometry.hpp>
#include <kiln/lang/control/loop.hpp>
#include <kiln/lang/values/vec.hpp>

namespace kiln::detail::linalg {

template <class X>
using LaneOf = typename VecTraits<element_t<X>>::Lane;

/// 1 for a scalar.
template <class X>
inline constexpr int lane_count = VecTraits<element_t<X>>::lanes;

/// A copy. An element of an array is loaded once, as a whole, and not again for each use.
template <class X>
constexpr Like<element_t<X>, X> read(const X& x) {
  return x;
}

/// The `Vec` whose lanes are `lane(0)` to `lane(N - 1)`, in the kernel if they are.
template <int N, class F>
constexpr auto vec_from(F lane) {
  using V = Vec<element_t<decltype(lane(0))>, N>;
  if constexpr (KernelValue<decltype(lane(0))>) {
    return make_vec<V>([&](std::size_t k) { return lane(static_cast<int>(k)); });
  } else {
    V result{};
    for (int k = 0; k < N; ++k) result[k] = lane(k);
    return result;
  }
}

/// `term(0) + ... + term(N - 1)`, from the left.
template <int N, class F>
constexpr auto sum_of(F term) {
  if constexpr (N == 1) {
    return +term(0);
  } else {
    auto others = sum_of<N - 1>(term);  // Named, to fix the order in which the terms are traced.
    return read(std::move(others) + term(N - 1));
  }
}

/// `if` on the host, and `if_` in a kernel.
template <class Condition, class F>
constexpr void when(const Condition& condition, F body) {
  if constexpr (KernelValue<Condition>) {
    if_(condition, body);
  } else if (condition) {
    body();
  }
}

/// Runs `body` until it returns false, at most `limit` times. In a kernel this is a device loop.
template <class F>
void repeat_while(int limit, F body) {
  if constexpr (KernelValue<decltype(body())>) {
    for ([[maybe_unused]] auto trip : range(limit)) if_(!body(), [] { break_(); });
  } else {
    for (int trip = 0; trip < limit && body(); ++trip) {
    }
  }
}

}  // namespace kiln::detail::linalg
