// Arithmetic and conversions that name their rounding: `_rn` to nearest, `_rz` towards zero, `_ru`
// up and `_rd` down. They are never fused, and give the same bits everywhere.
#pragma once

#include <cfenv>
#include <limits>
#include <utility>

#include <kiln/lang/math/real.hpp>

namespace kiln {
namespace detail {

/// `odd` gives whichever neighbour has an odd last bit, so that it can be rounded again.
enum class Rounding { rn, rz, ru, rd, odd };

// clang-format off
KILN_DEFINE_PORTABLE(odd, &ops::bit_cast_snippet, T, (T below, T above), {
  if constexpr (sizeof below == 4) return kiln_bit_cast<unsigned>(below) % 2 == 1 ? below : above;
  else return kiln_bit_cast<unsigned long long>(below) % 2 == 1 ? below : above;
})

namespace portable {
// The host changes its rounding mode for one operation. Volatile values keep that in between.
#define KILN_SHARE_EXPANDED(...) KILN_SHARE_WITH_KERNELS(__VA_ARGS__)
KILN_SHARE_EXPANDED(rounding_source,
  template <class T> T kiln_pinned(T x) { volatile T pinned = x; return pinned; }
  template <class F, class... T> auto kiln_rounding(int mode, F operation, T... x) -> decltype(operation(x...)) {
    if (mode == 4) return kiln_odd(kiln_rounding(3, operation, x...), kiln_rounding(2, operation, x...));
    const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD}, old = fegetround();
    fesetround(modes[mode]);
    const auto result = kiln_pinned(operation(kiln_pinned(x)...));
    fesetround(old);
    return result;
  }
  template <class T> T kiln_fused(T a, T b, T c) {
    if constexpr (sizeof a == 4) return __builtin_fmaf(a, b, c); else return __builtin_fma(a, b, c);
  }
);
#undef KILN_SHARE_EXPANDED
}  // namespace portable

namespace math {
inline constexpr Snippet fenv_snippet{"fenv", "", "extern \"C\" int fegetround(), fesetround(int);\n"};
inline constexpr Snippet rounding_snippet{"rounding",
    "#define KILN_ROUND(f, x) (mode == 0 ? f##_rn x : mode == 1 ? f##_rz x : mode == 2 ? f##_ru x : mode == 3 ? f##_rd x : kiln_odd(f##_rd x, f##_ru x))\n",
    portable::rounding_source, {&fenv_snippet, &c_library, &odd_snippet}};
}  // namespace math

// The indirection expands the lists before they become text.
#define KILN_LIST(...) __VA_ARGS__
#define KILN_DEFINE_EXPANDED(...) KILN_DEFINE_INTRINSIC(__VA_ARGS__)
#define KILN_DEFINE_ROUNDED(name, parameters, operands, of_floats, of_doubles, value) \
  KILN_DEFINE_EXPANDED(rounded_##name, &math::rounding_snippet, T, (int mode, KILN_LIST parameters), \
      "{\n  if constexpr (sizeof a == 4) return KILN_ROUND(" #of_floats ", " #operands ");\n" \
      "  else return KILN_ROUND(" #of_doubles ", " #operands ");\n}", \
      { return kiln_rounding(mode, [] parameters { return value; }, KILN_LIST operands); })
KILN_DEFINE_ROUNDED(add,  (T a, T b),      (a, b),    __fadd,  __dadd,  a + b)
KILN_DEFINE_ROUNDED(sub,  (T a, T b),      (a, b),    __fsub,  __dsub,  a - b)
KILN_DEFINE_ROUNDED(mul,  (T a, T b),      (a, b),    __fmul,  __dmul,  a * b)
KILN_DEFINE_ROUNDED(div,  (T a, T b),      (a, b),    __fdiv,  __ddiv,  a / b)
KILN_DEFINE_ROUNDED(fma,  (T a, T b, T c), (a, b, c), __fmaf,  __fma,   kiln_fused(a, b, c))
KILN_DEFINE_ROUNDED(rcp,  (T a),           (a),       __frcp,  __drcp,  1 / a)
KILN_DEFINE_ROUNDED(sqrt, (T a),           (a),       __fsqrt, __dsqrt, sqrt(a))
#undef KILN_DEFINE_ROUNDED
#undef KILN_DEFINE_EXPANDED
#undef KILN_LIST

// These two get a `double`, or an integer of 32 or 64 bits.
KILN_DEFINE_INTRINSIC(rounded_float, &math::rounding_snippet, float, (int mode, T x),
    "{\n  if constexpr (T(0.5) != 0) return KILN_ROUND(__double2float, (x));\n"
    "  else if constexpr (T(-1) < 0) return sizeof x == 8 ? KILN_ROUND(__ll2float, (x)) : KILN_ROUND(__int2float, (x));\n"
    "  else return sizeof x == 8 ? KILN_ROUND(__ull2float, (x)) : KILN_ROUND(__uint2float, (x));\n}",
    { return kiln_rounding(mode, [](long double exact) { return float(exact); }, (long double)x); })
KILN_DEFINE_INTRINSIC(rounded_double, &math::rounding_snippet, double, (int mode, T x),
    "{ return T(-1) < 0 ? KILN_ROUND(__ll2double, (x)) : KILN_ROUND(__ull2double, (x)); }",
    { return kiln_rounding(mode, [](long double exact) { return double(exact); }, (long double)x); })

KILN_DEFINE_PORTABLE(rounded_half, &math::next_half_snippet, T, (float x, T toward), {
  const T nearest(x);
  return (toward > x ? nearest < x : nearest > x) ? kiln_next_half(nearest, toward) : nearest;
})
KILN_DEFINE_INTRINSIC(rsqrt_rn, &math::c_library, T, (T x), "{ return __frsqrt_rn(x); }",
    { return T(1 / sqrt(double(x))); })
// clang-format on

/// A `float` as a 16-bit float.
template <Rounding Mode, class To, class X>
auto narrow_rounded(X&& x, SourceLocation where) {
  constexpr To infinity = std::numeric_limits<To>::infinity();
  const To toward = Mode == Rounding::rz ? To{} : Mode == Rounding::ru ? infinity : -infinity;
  if constexpr (KernelValue<X>) {
    return make_expression<math::rounded_half, To>(where, std::forward<X>(x), toward);
  } else {
    return portable::kiln_rounded_half(x, toward);
  }
}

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
    constexpr const Operation& whole = Mode == Rounding::rn   ? math::rint
                                       : Mode == Rounding::ru ? math::ceil
                                                              : math::floor;
    const auto host = [](auto v) {
      return Mode == Rounding::rn   ? std::rint(v)
             : Mode == Rounding::ru ? std::ceil(v)
                                    : std::floor(v);
    };
    return converted<To>(call_as<whole, Widened<From>>(host, where, std::forward<X>(x)), where);
  } else if constexpr (Integer<To> || Mode == Rounding::rn || is_exact) {
    if constexpr (KernelValue<X>)
      return kiln::cast<To>(std::forward<X>(x), where);
    else
      return kiln::cast<To>(x);
  } else if constexpr (HalfFloat<To>) {
    return narrow_rounded<Mode, To>(cast_rounded<Mode, float>(std::forward<X>(x), where), where);
  } else if constexpr (std::is_same_v<To, float>) {
    return call<math::rounded_float, To>(KILN_ON_HOST(portable::kiln_rounded_float), where, mode,
                                         std::forward<X>(x));
  } else {
    return call<math::rounded_double, To>(KILN_ON_HOST(portable::kiln_rounded_double), where, mode,
                                          std::forward<X>(x));
  }
}

template <const Operation& Op, Rounding Mode, class T, class Host, class... Xs>
auto call_rounded_as(Host host, SourceLocation where, Xs&&... operands) {
  if constexpr (HalfFloat<T> && Mode == Rounding::rn && sizeof...(Xs) == 3) {
    return kiln::fma(converted<T>(std::forward<Xs>(operands), where)..., where);
  } else {
    return cast_rounded<Mode, T>(
        call<Op, Widened<T>>(host, where, static_cast<int>(Mode),
                             converted<Widened<T>>(std::forward<Xs>(operands), where)...),
        where);
  }
}

template <class X>
inline constexpr bool is_wide_integer = Integer<element_t<X>> && sizeof(element_t<X>) > 1;

/// Whether it is known while tracing that the 16-bit float `T` holds the operand.
template <class T, class X>
bool is_known_to_fit(const X& operand) {
  if constexpr (is_wide_integer<X> && HostValue<X>) {
    return portable::is_float16<std::numeric_limits<T>::digits - 1>(operand);
  } else {
    return !is_wide_integer<X>;
  }
}

template <const Operation& Op, Rounding Mode, class Host, class... Xs>
auto call_rounded(Host host, SourceLocation where, Xs&&... operands) {
  using T = std::common_type_t<element_t<Xs>...>;
  static_assert(Floating<T>,
                "kiln: arithmetic that names its rounding takes float, double, Half and BFloat16");
  if constexpr (HalfFloat<T> && (is_wide_integer<Xs> || ...)) {
    using Result = std::conditional_t<(KernelValue<Xs> || ...), Var<T>, T>;
    if ((is_known_to_fit<T>(operands) && ...))
      return Result(call_rounded_as<Op, Mode, T>(host, where, std::forward<Xs>(operands)...));
    constexpr Rounding first = Mode == Rounding::rn ? Rounding::odd : Mode;
    return Result(cast_rounded<Mode, T>(
        call<Op, double>(host, where, static_cast<int>(first),
                         cast_rounded<Rounding::odd, double>(std::forward<Xs>(operands), where)...),
        where));
  } else {
    return call_rounded_as<Op, Mode, T>(host, where, std::forward<Xs>(operands)...);
  }
}

}  // namespace detail

#define KILN_DEFINE_ROUNDED(name, mode, count)                                    \
  KILN_DEFINE_MATH_##count(                                                       \
      name##_##mode, Scalars, detail::portable::kiln_rounded_##name,              \
      detail::call_rounded<detail::math::rounded_##name, detail::Rounding::mode>) \
      KILN_REFUSE_OTHER_TYPES(name##_##mode, count)
#define KILN_DEFINE_MODE(mode)                                                                     \
  KILN_DEFINE_ROUNDED(add, mode, 2)                                                                \
  KILN_DEFINE_ROUNDED(sub, mode, 2)                                                                \
  KILN_DEFINE_ROUNDED(mul, mode, 2)                                                                \
  KILN_DEFINE_ROUNDED(div, mode, 2)                                                                \
  KILN_DEFINE_ROUNDED(fma, mode, 3)                                                                \
  KILN_DEFINE_ROUNDED(rcp, mode, 1)                                                                \
  KILN_DEFINE_ROUNDED(sqrt, mode, 1)                                                               \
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
  return call<math::rsqrt_rn, float>(KILN_ON_HOST(portable::kiln_rsqrt_rn), where,
                                     std::forward<X>(x));
}

}  // namespace kiln
