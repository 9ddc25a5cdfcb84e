// The kinds of number that kiln tells apart.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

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

/// The built-in type that holds every value of `T`.
template <class T>
using Widened = std::conditional_t<HalfFloat<T>, float, T>;

/// As in NumPy, integers are summed in 64 bits and averaged as doubles.
template <class T>
using SumOf = std::conditional_t<
    std::is_integral_v<T>,
    std::conditional_t<Integer<T> && std::is_unsigned_v<T>, std::uint64_t, std::int64_t>,
    Widened<T>>;

template <class T>
using MeanOf = std::conditional_t<std::is_integral_v<T>, double, Widened<T>>;

}  // namespace detail
}  // namespace kiln
