// Products of tiles.
#pragma once

#include <type_traits>

#include <kiln/tile_kernel/tile.hpp>

namespace kiln {
namespace detail {

/// Whether every `T` is a value of the 16-bit float `To`. Only `BFloat16` has the range of E8M0.
template <class T, class To>
concept ExactIn =
    std::is_same_v<T, To> || (std::is_integral_v<T> && sizeof(T) == 1) ||
    is_fp8(description_of<T>) || (description_of<T> == types::e8m0 && std::is_same_v<To, BFloat16>);

/// The type that both factors are converted to: one of the tensor cores' where that loses nothing.
template <class Sum, class A, class B>
auto factor_type() {
  if constexpr (std::is_same_v<Sum, int> && std::is_same_v<A, B> && Integer<A> && sizeof(A) == 1) {
    return std::type_identity<A>{};
  } else if constexpr (std::is_same_v<Sum, float> && ExactIn<A, Half> && ExactIn<B, Half>) {
    return std::type_identity<Half>{};
  } else if constexpr (std::is_same_v<Sum, float> && ExactIn<A, BFloat16> && ExactIn<B, BFloat16>) {
    return std::type_identity<BFloat16>{};
  } else {
    return std::type_identity<Sum>{};
  }
}

template <class T, class Sum>
concept FactorOf = (Integer<Sum> && std::is_integral_v<T> && sizeof(T) <= sizeof(Sum)) ||
                   (Floating<Sum> && (std::is_integral_v<T> || description_of<T>.is_narrow_float ||
                                      (Floating<T> && sizeof(T) <= sizeof(Widened<Sum>))));

}  // namespace detail

/// Adds the matrix product of `a` and `b` to `c`, on tensor cores where those lose no bits of the
/// factors.
template <class C, int NC, class A, int NA, class B, int NB>
void mma(Tile<C, NC>& c, const Tile<A, NA>& a, const Tile<B, NB>& b, KILN_WHERE) {
  using namespace detail;
  static_assert(NC == 2 && NA == 2 && NB == 2,
                "kiln: mma takes tiles of rank 2. Make a row or a column with unsqueeze");
  static_assert(
      FactorOf<A, C> && FactorOf<B, C>,
      "kiln: the first tile of mma must hold real numbers of the factors' kind, at least as "
      "wide: float for Half, BFloat16 or float, and int for int8_t");
  Builder::current(where);
  using Sum = std::conditional_t<Floating<C>, Widened<C>, decltype(+C{})>;
  if constexpr (std::is_same_v<Sum, C>) {
    using Factor = typename decltype(factor_type<Sum, A, B>())::type;
    const auto& left = tile_as<Factor>(a);
    const auto& right = tile_as<Factor>(b);
    tiles::mma(untyped_of(c), untyped_of(left), untyped_of(right));
  } else {
    Tile<Sum, NC> sums = tile_as<Sum>(c);
    mma(sums, a, b, where);
    c = tile_as<C>(sums);
  }
}

}  // namespace kiln
