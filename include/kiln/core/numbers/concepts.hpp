// The kinds of number that kiln tells apart.
#pragma once

#include <concepts>
#include <type_traits>

#include <kiln/core/numbers/integers.hpp>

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

/// The built-in type that holds every value of `T`.
template <class T>
using Widened = std::conditional_t<HalfFloat<T>, float, T>;

/// The type of the right side in `a += b`. An integer on the left takes a 16-bit float as a
/// `float`, as on the host, since the sum need not fit in 16 bits.
template <class A, class B>
using UpdateOperand = std::conditional_t<std::is_integral_v<A>, Widened<B>, B>;

}  // namespace detail
}  // namespace kiln
