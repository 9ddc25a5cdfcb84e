// Division that rounds down or up, where C++'s rounds towards zero.
#pragma once

#include <utility>

#include <kiln/lang/math/bits.hpp>
#include <kiln/lang/math/real.hpp>

namespace kiln {
namespace detail {

// As with `/` and `%`, a divisor of 0 gives 0, and one of -1 never traps.
// clang-format off
KILN_DEFINE_PORTABLE(floor_div, nullptr, T, (T a, T b), {
  if (b == 0 || (b < 0 && b == T(-1))) return T((unsigned long long)a * (unsigned long long)b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
})
KILN_DEFINE_PORTABLE(ceil_div, nullptr, T, (T a, T b), {
  if (b == 0 || (b < 0 && b == T(-1))) return T((unsigned long long)a * (unsigned long long)b);
  return a / b + (a % b != 0 && (a < 0) == (b < 0));
})
KILN_DEFINE_PORTABLE(floor_mod, nullptr, T, (T a, T b), {
  const T rest = b == 0 || (b < 0 && b == T(-1)) ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
})

// `floor(a / b)` would be one too high where the quotient rounds up to a whole number.
KILN_DEFINE_PORTABLE(floor_fdiv, &math::c_library, T, (T a, T b), {
  if (b == 0) return a / b;
  const T rest = fmod(a, b);
  const T whole = rint((a - rest) / b) - T(rest != 0 && (rest < 0) != (b < 0));
  return whole != 0 ? whole : copysign(T(0), a / b);
})
KILN_DEFINE_PORTABLE(floor_fmod, &math::c_library, T, (T a, T b), {
  const T rest = fmod(a, b);
  return rest == 0 ? copysign(T(0), b) : (rest < 0) != (b < 0) ? rest + b : rest;
})
// The bits of a signed and an unsigned operand, in either order, as unsigned `T`s.
KILN_DEFINE_PORTABLE(mixed_quotient, nullptr, T, (T a, bool a_is_signed, bool rounds_up, T b), {
  const bool is_negative = a_is_signed ? a > ~a : b > ~b;
  if (is_negative) (a_is_signed ? a : b) *= ~T(0);
  const T size = b == 0 ? 0 : a / b + (a % b != 0 && is_negative != rounds_up);
  return is_negative ? 0 - size : size;
})
KILN_DEFINE_PORTABLE(mixed_mod, &math::mixed_quotient_snippet, T, (T a, bool a_is_signed, bool, T b), {
  return b == 0 ? 0 : a - b * kiln_mixed_quotient(a, a_is_signed, false, b);
})
// clang-format on

/// `Op`, marked so that its divisor, which is its last operand, is checked as that of `/` is.
template <const Operation& Op>
inline constexpr Operation dividing{Op.name,  Op.spelling,   Op.conversion,       Op.effects,
                                    Op.needs, Op.precedence, Code::rounded_divide};

template <const Operation& Op, class Host, class X, class Y>
constexpr auto call_division(Host host, SourceLocation where, X&& x, Y&& y) {
  using A = element_t<X>;
  using T = Promoted<X, Y>;
  if constexpr (HostBesideUnsigned<Y, A>) {
    return call_division<Op>(host, where, std::forward<X>(x), beside<A>(y, where));
  } else if constexpr (!MixedSigns<A, element_t<Y>>) {
    return call_as<dividing<Op>, T>(host, where, std::forward<X>(x), std::forward<Y>(y));
  } else if constexpr (Op.name == math::floor_mod.name) {
    using Result = std::conditional_t<SignedLike<A>, T, std::make_signed_t<T>>;
    return converted<Result>(
        call<dividing<math::mixed_mod>, T>(KILN_ON_HOST(portable::kiln_mixed_mod), where,
                                           converted<T>(std::forward<X>(x), where), SignedLike<A>,
                                           false, converted<T>(std::forward<Y>(y), where)),
        where);
  } else {
    // The negative of an unsigned dividend needs another bit.
    using Wide = std::conditional_t<SignedLike<A>, T, std::uint64_t>;
    return converted<std::make_signed_t<Wide>>(
        call<dividing<math::mixed_quotient>, Wide>(
            KILN_ON_HOST(portable::kiln_mixed_quotient), where,
            converted<Wide>(std::forward<X>(x), where), SignedLike<A>,
            Op.name == math::ceil_div.name, converted<Wide>(std::forward<Y>(y), where)),
        where);
  }
}

}  // namespace detail

#define KILN_DEFINE_DIVISION(name, of_floats)                                                \
  template <class X, class Y>                                                                \
    requires detail::Scalars<X, Y>                                                           \
  constexpr auto name(X&& x, Y&& y, KILN_WHERE) {                                            \
    using namespace detail;                                                                  \
    if constexpr (Floating<Promoted<X, Y>>) {                                                \
      return call_division<math::of_floats>(KILN_ON_HOST(portable::kiln_##of_floats), where, \
                                            std::forward<X>(x), std::forward<Y>(y));         \
    } else {                                                                                 \
      return call_division<math::name>(KILN_ON_HOST(portable::kiln_##name), where,           \
                                       std::forward<X>(x), std::forward<Y>(y));              \
    }                                                                                        \
  }

/// The quotient, rounded down, as Python's `//` gives it.
KILN_DEFINE_DIVISION(floor_div, floor_fdiv)

/// What `floor_div` leaves, which has the divisor's sign.
KILN_DEFINE_DIVISION(floor_mod, floor_fmod)
#undef KILN_DEFINE_DIVISION

/// The quotient, rounded up. Unlike `(x + y - 1) / y`, it cannot overflow.
template <class X, class Y>
  requires detail::Scalars<X, Y>
constexpr auto ceil_div(X&& x, Y&& y, KILN_WHERE) {
  using namespace detail;
  static_assert(!Floating<Promoted<X, Y>>,
                "kiln: ceil_div takes integers. For floats, write ceil(x / y)");
  return call_division<math::ceil_div>(KILN_ON_HOST(portable::kiln_ceil_div), where,
                                       std::forward<X>(x), std::forward<Y>(y));
}

}  // namespace kiln
