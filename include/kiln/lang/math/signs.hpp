// What the functions of integers share to go by value where a signed operand meets an unsigned one.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/core/geometry.hpp>
#include <kiln/lang/math/function.hpp>

namespace kiln::detail {

/// A signed host integer, such as the 255 of `min(x, 255)`, beside a value of the unsigned type
/// `T`.
template <class X, class T>
concept HostBesideUnsigned = HostValue<X> && SignedLike<Plain<X>> && MixedSigns<Plain<X>, T>;

/// Such an integer as an unsigned one, so that the result keeps the type of the other operand. It
/// is for operands that, if negative, make the result negative. Any other operand stays as it is.
template <class T, class X>
constexpr decltype(auto) beside(X&& operand, SourceLocation where) {
  if constexpr (HostBesideUnsigned<X, T>) {
    using Unsigned = std::common_type_t<Plain<X>, T>;
    if (!fits<Unsigned>(operand)) {
      fail<TraceError>(Builder::is_active() ? Builder::current(where).where() : where,
                       {"one operand is ", static_cast<Index>(operand),
                        ", but the result has the type of the other, which is unsigned. Convert "
                        "that one with cast<Index>(...)"});
    }
    return static_cast<Unsigned>(operand);
  } else {
    return std::forward<X>(operand);
  }
}

/// `converted`, but an integer that `T` cannot hold becomes the nearest one that it can.
template <class T, class X>
constexpr auto saturated_to(X&& value, SourceLocation where) {
  if constexpr (KernelValue<X>) {
    return Var<T>(FromNode{node_saturated<T>(std::forward<X>(value), where)});
  } else {
    return nearest<T>(value);
  }
}

/// Calls a function that takes the bits of a signed operand and an unsigned one, in that order, as
/// unsigned `T`s. The operands may come in either order.
template <Op Opcode, class T, class Result, class Host, class X, class Y>
constexpr auto call_mixed(Host host, SourceLocation where, X&& x, Y&& y) {
  if constexpr (SignedLike<element_t<X>>) {
    return converted<Result>(
        call_as<Opcode, T>(host, where, std::forward<X>(x), std::forward<Y>(y)), where);
  } else {
    return call_mixed<Opcode, T, Result>(host, where, std::forward<Y>(y), std::forward<X>(x));
  }
}

}  // namespace kiln::detail
