// `select`, `cast`, `min` and `max` on host values, so that one generic function serves both sides.
#pragma once

#include <concepts>
#include <limits>
#include <type_traits>

#include <kiln/core/numbers/concepts.hpp>
#include <kiln/core/numbers/half.hpp>

namespace kiln {

template <class T, int N>
class Array;
template <class T, int N>
class View;

namespace detail {

template <class T, int N>
void match_array_or_view(const Array<T, N>*);
template <class T, int N>
void match_array_or_view(const View<T, N>*);

/// An `Array`, a `View`, or a class that derives from one.
template <class X>
concept ArrayOrView = requires(X* pointer) { detail::match_array_or_view(pointer); };

/// True for views and array expressions, which have a `select` and a `cast` of their own.
template <class T>
inline constexpr bool has_elements = false;

/// True for arrays, views and array expressions of rank 0. A kernel reads one as it would a value.
template <class T>
inline constexpr bool is_device_element = false;

/// True for the numbers of <kiln/any.hpp>, whose types are known at run time.
template <class T>
inline constexpr bool is_untyped = false;

/// True for a `Vec`, whose `cast` to a number is that of <kiln/linalg.hpp>.
template <class T>
inline constexpr bool has_lanes = false;

template <class From, class To>
concept CastsLanes = has_lanes<From> && Scalar<To>;

/// An argument of `select` with no kernel value in it.
template <class T>
concept PlainValue = std::is_trivially_copyable_v<T> && !has_elements<T> && !std::is_invocable_v<T>;

/// The order that a GPU's `min` and `max` use, in which -0 is below +0.
template <ScalarOrWide T>
constexpr bool is_below(T a, T b) {
  if constexpr (Floating<T>) {
    if (a == b)
      return portable::has_sign(static_cast<double>(a)) &&
             !portable::has_sign(static_cast<double>(b));
  }
  return a < b;
}

/// `value` in a type that is at least as wide. An integer does not wrap where the signs differ.
template <class To, class From>
constexpr To nearest(From value) {
  if constexpr (IntegerOrWide<To> && IntegerLikeOrWide<From>) return saturated<To>(value);
  return static_cast<To>(value);
}

}  // namespace detail

/// Converts as `static_cast` does, except that float to integer saturates and NaN gives 0.
template <class To, detail::PlainValue From>
  requires(std::is_trivially_copyable_v<To> && !detail::CastsLanes<From, To>)
constexpr To cast(From value) {
  if constexpr (detail::IntegerOrWide<To> && detail::HalfFloat<From>) {
    return kiln::cast<To>(static_cast<float>(value));
  } else if constexpr (detail::IntegerOrWide<To> && std::floating_point<From>) {
    using Limits = std::numeric_limits<To>;
    if (value != value) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

template <detail::ScalarOrWide Condition, detail::PlainValue A, detail::PlainValue B>
constexpr std::common_type_t<A, B> select(Condition condition, A chosen, B otherwise) {
  using Result = std::common_type_t<A, B>;
  return condition ? static_cast<Result>(chosen) : static_cast<Result>(otherwise);
}

// These two are spelt as in <algorithm>, but constrained, so they win under `using namespace std`.

/// The smaller value. A NaN is ignored.
template <class T>
  requires detail::ScalarOrWide<T>
constexpr T min(const T& a, const T& b) {
  return detail::is_below(b, a) || a != a ? b : a;
}

/// The larger value. A NaN is ignored.
template <class T>
  requires detail::ScalarOrWide<T>
constexpr T max(const T& a, const T& b) {
  return detail::is_below(a, b) || a != a ? b : a;
}

template <detail::ScalarOrWide A, detail::ScalarOrWide B>
  requires(!std::same_as<A, B>)
constexpr detail::SignedCommon<A, B> min(A a, B b) {
  using Result = detail::SignedCommon<A, B>;
  return kiln::min(detail::nearest<Result>(a), detail::nearest<Result>(b));
}

template <detail::ScalarOrWide A, detail::ScalarOrWide B>
  requires(!std::same_as<A, B>)
constexpr std::common_type_t<A, B> max(A a, B b) {
  using Result = std::common_type_t<A, B>;
  return kiln::max(detail::nearest<Result>(a), detail::nearest<Result>(b));
}

}  // namespace kiln
