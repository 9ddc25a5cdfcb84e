// Arithmetic and conversions that name their rounding: `_rn` to nearest, `_rz` towards zero, `_ru`
// up and `_rd` down. They are never fused, and give the same bits everywhere.
#pragma once

#include <cfenv>
#include <limits>
#include <utility>

#include <kiln/lang/math/real.hpp>

namespace kiln {
namespace detail {

/// `odd` is round-to-odd, whose result can be rounded again with no double-rounding error.
enum class Rounding { rn, rz, ru, rd, odd };

/// Rounding twice in one direction is the same as rounding once, so a half can go through `float`.
template <Rounding Mode, class To, class X>
auto cast_rounded(X&& x, SourceLocation where) {
  static_assert(Floating<To> || Integer<To>,
                "kiln: cast_rn and its kin convert to integers, float, double, Half and BFloat16");
  using From = element_t<X>;
  constexpr int mode = static_cast<int>(Mode);
  constexpr bool is_exact =
      !HalfFloat<To> && std::numeric_limits<From>::digits <= std::numeric_limits<To>::digits;
  if constexpr (Integer<To> && Floating<From> && Mode != Rounding::rz) {
    constexpr Op whole = Mode == Rounding::rn   ? Op::rint
                         : Mode == Rounding::ru ? Op::ceil
                                                : Op::floor;
    return converted<To>(call_as<whole, Widened<From>>(where, std::forward<X>(x)), where);
  } else if constexpr (Integer<To> || Mode == Rounding::rn || is_exact) {
    if constexpr (KernelValue<X>)
      return kiln::cast<To>(std::forward<X>(x), where);
    else
      return kiln::cast<To>(x);
  } else if constexpr (HalfFloat<To>) {
    constexpr To infinity = std::numeric_limits<To>::infinity();
    const To toward = Mode == Rounding::rz ? To{} : Mode == Rounding::ru ? infinity : -infinity;
    return call_directly<Op::rounded_half, To>(
        where, cast_rounded<Mode, float>(std::forward<X>(x), where), toward);
  } else if constexpr (std::is_same_v<To, float>) {
    return call<Op::rounded_float, To>(where, mode, std::forward<X>(x));
  } else {
    return call<Op::rounded_double, To>(where, mode, std::forward<X>(x));
  }
}

template <Op Opcode, Rounding Mode, class T, class... Xs>
auto call_rounded_as(SourceLocation where, Xs&&... operands) {
  if constexpr (HalfFloat<T> && Mode == Rounding::rn && sizeof...(Xs) == 3) {
    return kiln::fma(converted<T>(std::forward<Xs>(operands), where)..., where);
  } else {
    return cast_rounded<Mode, T>(
        call<Opcode, Widened<T>>(where, static_cast<int>(Mode),
                                 converted<Widened<T>>(std::forward<Xs>(operands), where)...),
        where);
  }
}

template <class X>
inline constexpr bool is_multibyte_integer = Integer<element_t<X>> && sizeof(element_t<X>) > 1;

/// Whether it is known while tracing that the 16-bit float `T` holds the operand.
template <class T, class X>
bool is_known_to_fit(const X& operand) {
  if constexpr (is_multibyte_integer<X> && HostValue<X>) {
    return portable::is_float16<std::numeric_limits<T>::digits - 1>(operand);
  } else {
    return !is_multibyte_integer<X>;
  }
}

template <Op Opcode, Rounding Mode, class... Xs>
auto call_rounded(SourceLocation where, Xs&&... operands) {
  using T = std::common_type_t<element_t<Xs>...>;
  static_assert(Floating<T>,
                "kiln: arithmetic that names its rounding takes float, double, Half and BFloat16");
  if constexpr (HalfFloat<T> && (is_multibyte_integer<Xs> || ...)) {
    using Result = std::conditional_t<(KernelValue<Xs> || ...), Var<T>, T>;
    if ((is_known_to_fit<T>(operands) && ...))
      return Result(call_rounded_as<Opcode, Mode, T>(where, std::forward<Xs>(operands)...));
    constexpr Rounding first = Mode == Rounding::rn ? Rounding::odd : Mode;
    return Result(cast_rounded<Mode, T>(
        call<Opcode, double>(
            where, static_cast<int>(first),
            cast_rounded<Rounding::odd, double>(std::forward<Xs>(operands), where)...),
        where));
  } else {
    return call_rounded_as<Opcode, Mode, T>(where, std::forward<Xs>(operands)...);
  }
}

}  // namespace detail

// clang-format off
/// The arithmetic that has a function for each mode.
#define KILN_ROUNDED_MATH(X, mode) \
  X(add, mode, 2) X(sub, mode, 2) X(mul, mode, 2) X(div, mode, 2) X(fma, mode, 3) \
  X(rcp, mode, 1) X(sqrt, mode, 1)
// clang-format on

#define KILN_DEFINE_ROUNDED(name, mode, count)                               \
  KILN_DEFINE_MATH_##count(name##_##mode, Scalars,                           \
                           call_rounded<Op::rounded_##name, Rounding::mode>) \
      KILN_REFUSE_OTHER_TYPES(name##_##mode, count)
#define KILN_DEFINE_MODE(mode)                                                                     \
  KILN_ROUNDED_MATH(KILN_DEFINE_ROUNDED, mode)                                                     \
  template <class To, detail::Scalars X>                                                           \
  auto cast_##mode(X&& x, KILN_WHERE) {                                                            \
    return detail::cast_rounded<detail::Rounding::mode, element_t<To>>(std::forward<X>(x), where); \
  }
KILN_DEFINE_MODE(rn)
KILN_DEFINE_MODE(rz)
KILN_DEFINE_MODE(ru)
KILN_DEFINE_MODE(rd)
#undef KILN_DEFINE_MODE
#undef KILN_DEFINE_ROUNDED

template <detail::Scalars X>
auto rsqrt_rn(X&& x, KILN_WHERE) {
  using namespace detail;
  static_assert(std::is_same_v<element_t<X>, float>,
                "kiln: rsqrt_rn takes a float. For other types, use rsqrt");
  return call<Op::rsqrt_rn, float>(where, std::forward<X>(x));
}

}  // namespace kiln
