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

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

template <class T>
concept HalfFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

template <class T>
concept Floating = std::is_floating_point_v<T> || HalfFloat<T>;

template <class T>
concept Scalar = Arithmetic<T> || HalfFloat<T>;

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
