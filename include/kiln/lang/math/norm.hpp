// The Euclidean length of any number of values.
#pragma once

#include <limits>
#include <span>

#include <kiln/lang/memory/span.hpp>

namespace kiln {
namespace detail {

/// The length of `values`, or its inverse. A length that is infinite, or so small that its steps
/// were subnormal, is measured again at another scale.
template <bool Inverts, class Item, class Values>
auto measure_length(const Values& values, SourceLocation where) {
  using Result = Real<ComponentOf<Item>>;
  using T = Widened<Result>;
  constexpr bool is_traced = !requires { std::span(values); };
  using Length = std::conditional_t<is_traced, Var<T>, T>;
  const auto length_at = [&](const auto& scale) {
    Length length = 0;
    const auto add = [&](const auto& value) {
      if constexpr (Scalar<Item>) {
        length = hypot(length, cast<T>(value) * scale);
      } else {
        length = hypot(length, hypot(value.real() * scale, value.imag() * scale));
      }
    };
    if constexpr (is_traced) {
      for (auto i : range(0, values.size(where), 1, where)) add(values[i]);
    } else {
      for (const auto value : values) add(value);
    }
    return length;
  };
  constexpr T factor = 0x1p48f, least = std::numeric_limits<T>::min() * 0x1p16f;
  Length length = length_at(T(1)), scale = 1;
  const auto measure_again = [&] {
    scale = select(length < least, factor, 1 / factor);
    length = length_at(scale);
  };
  const auto is_out_of_range = (length > 0 && length < least) || (Inverts && isinf(length));
  if constexpr (is_traced) {
    if_(is_out_of_range, measure_again);
    return Var<Result>(Inverts ? scale / length : length / scale, where);
  } else {
    if (is_out_of_range) measure_again();
    return static_cast<Result>(Inverts ? scale / length : length / scale);
  }
}

/// Real and complex numbers.
template <class T>
concept HasLength = Scalar<T> || (Number<T> && HasComponents<T>);

}  // namespace detail

// `norm` is the square root of the sum of squares, with no overflow on the way, and `rnorm` is one
// over that. In a kernel, one thread does all of it.
#define KILN_DEFINE_NORM(name, inverts)                                              \
  template <class T>                                                                 \
    requires detail::HasLength<std::remove_const_t<T>>                               \
  auto name(const Span<T>& values, KILN_WHERE) {                                     \
    return detail::measure_length<inverts, std::remove_const_t<T>>(values, where);   \
  }                                                                                  \
  template <class Values>                                                            \
    requires detail::Scalar<typename Values::value_type> &&                          \
             requires(const Values& values) { std::span(values); }                   \
  auto name(const Values& values) {                                                  \
    return detail::measure_length<inverts, typename Values::value_type>(values, {}); \
  }
KILN_DEFINE_NORM(norm, false)
KILN_DEFINE_NORM(rnorm, true)
#undef KILN_DEFINE_NORM

}  // namespace kiln
