// Integers of different signs and widths, taken by their values.
#pragma once

#include <concepts>
#include <limits>
#include <type_traits>
#include <utility>

namespace kiln::detail {

template <class T>
concept UnscopedEnum = std::is_enum_v<T> && std::is_convertible_v<T, int>;

/// The type that a `T` computes as: for an unscoped enum, the integer that C++ promotes it to.
template <class T>
using Computed = typename std::conditional_t<UnscopedEnum<T>, std::common_type<T, int>,
                                             std::type_identity<T>>::type;

/// An integer, a `bool` or an unscoped enum.
template <class T>
concept IntegerLike = std::integral<T> || UnscopedEnum<T>;

template <class T>
concept SignedLike = std::signed_integral<Computed<T>>;

/// Whether C++ would make a huge number of a negative `A` or `B` that meets the other.
template <class A, class B>
concept MixedSigns = IntegerLike<A> && IntegerLike<B> && (SignedLike<A> || SignedLike<B>) &&
                     std::is_unsigned_v<std::common_type_t<Computed<A>, Computed<B>>>;

/// The common type, but signed where the signs are mixed. It holds the lesser of two values.
template <class A, class B>
using SignedCommon =
    typename std::conditional_t<MixedSigns<A, B>, std::make_signed<std::common_type_t<A, B>>,
                                std::common_type<A, B>>::type;

/// The `To` that is nearest to `value`.
template <std::integral To, IntegerLike From>
constexpr To saturated(From value) {
  using Limits = std::numeric_limits<To>;
  const auto number = +static_cast<Computed<From>>(value);
  if (std::cmp_less(number, +Limits::min())) return Limits::min();
  return std::cmp_greater(number, +Limits::max()) ? Limits::max() : static_cast<To>(number);
}

template <std::integral To, IntegerLike From>
constexpr bool fits(From value) {
  return std::cmp_equal(+saturated<To>(value), +static_cast<Computed<From>>(value));
}

}  // namespace kiln::detail
