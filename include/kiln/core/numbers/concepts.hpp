// The kinds of number that kiln tells apart.
#pragma once

#include <concepts>
#include <limits>
#include <type_traits>
#include <utility>

// clang-format off
#define KILN_ARITHMETIC_OPERATORS(X) \
  X(+, add) X(-, subtract) X(*, multiply) X(/, divide) X(%, modulo) \
  X(&, bit_and) X(|, bit_or) X(^, bit_xor) X(<<, shift_left) X(>>, shift_right)
#define KILN_COMPARISON_OPERATORS(X) \
  X(<, less) X(<=, less_equal) X(>, greater) X(>=, greater_equal)
#define KILN_EQUALITY_OPERATORS(X) X(==, equal) X(!=, not_equal)
// clang-format on

namespace kiln {

struct Half;
struct BFloat16;

namespace detail {

template <class T>
concept UnscopedEnum = std::is_enum_v<T> && std::is_convertible_v<T, int>;

/// The type that a `T` computes as: for an unscoped enum, the integer that C++ promotes it to.
template <class T>
using Computed = typename std::conditional_t<UnscopedEnum<T>, std::common_type<T, int>,
                                             std::type_identity<T>>::type;

/// An integer of 128 bits. The standard library counts it as one only under -std=gnu++20, so the
/// concepts here say for themselves whether they take it. Most functions do not.
template <class T>
concept Integer128 = std::is_same_v<std::remove_cv_t<T>, __int128_t> ||
                     std::is_same_v<std::remove_cv_t<T>, __uint128_t>;

/// An integer of up to 64 bits, a `bool` or an unscoped enum.
template <class T>
concept IntegerLike = (std::integral<T> && !Integer128<T>) || UnscopedEnum<T>;

/// An `IntegerLike`, or an integer of 128 bits.
template <class T>
concept IntegerLikeOrWide = IntegerLike<T> || Integer128<T>;

template <class T>
concept SignedLike = IntegerLikeOrWide<T> && std::numeric_limits<Computed<T>>::is_signed;

template <class T>
using MakeSigned =
    std::conditional_t<Integer128<T>, std::type_identity<__int128_t>, std::make_signed<T>>;

template <class T>
using MakeUnsigned =
    std::conditional_t<Integer128<T>, std::type_identity<__uint128_t>, std::make_unsigned<T>>;

/// Whether C++ would make a huge number of a negative `A` or `B` that meets the other.
template <class A, class B>
concept MixedSigns =
    IntegerLikeOrWide<A> && IntegerLikeOrWide<B> && (SignedLike<A> || SignedLike<B>) &&
    !SignedLike<std::common_type_t<Computed<A>, Computed<B>>>;

/// The common type, but signed where the signs are mixed. It holds the lesser of two values.
template <class A, class B>
using SignedCommon =
    typename std::conditional_t<MixedSigns<A, B>, MakeSigned<std::common_type_t<A, B>>,
                                std::common_type<A, B>>::type;

template <IntegerLikeOrWide To, IntegerLikeOrWide From>
constexpr bool fits(From value) {
  const auto number = +static_cast<Computed<From>>(value);
  const auto converted = +static_cast<To>(number);
  return static_cast<decltype(+number)>(converted) == number && (converted > 0) == (number > 0);
}

/// The `To` that is nearest to `value`.
template <IntegerLikeOrWide To, IntegerLikeOrWide From>
constexpr To saturated(From value) {
  using Limits = std::numeric_limits<To>;
  if (fits<To>(value)) return static_cast<To>(value);
  return +static_cast<Computed<From>>(value) > 0 ? Limits::max() : Limits::min();
}

template <class T>
concept Arithmetic = std::is_arithmetic_v<T> && !Integer128<T>;

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool> && !Integer128<T>;

template <class T>
concept IntegerOrWide = Integer<T> || Integer128<T>;

template <class T>
concept HalfFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

template <class T>
concept Floating = std::is_floating_point_v<T> || HalfFloat<T>;

template <class T>
concept Scalar = Arithmetic<T> || HalfFloat<T>;

template <class T>
concept ScalarOrWide = Scalar<T> || Integer128<T>;

/// A number, or an unscoped enum.
template <class T>
concept Numeric = Scalar<Computed<T>>;

/// Whether a copy of its bytes is a copy of a `T`. Headers in `interop/` add other libraries'
/// types.
template <class T>
inline constexpr bool copies_as_bytes = std::is_trivially_copyable_v<T>;

/// The built-in type that holds every value of `T`.
template <class T>
using Widened = std::conditional_t<HalfFloat<T>, float, T>;

/// The type of the right side in `a += b`. An integer on the left takes a 16-bit float as a
/// `float`, as on the host, since the sum need not fit in 16 bits.
template <class A, class B>
using UpdateOperand = std::conditional_t<std::is_integral_v<A>, Widened<B>, B>;

}  // namespace detail
}  // namespace kiln
