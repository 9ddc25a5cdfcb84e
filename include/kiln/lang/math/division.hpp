// Division that rounds down or up, where C++'s rounds towards zero.
#pragma once

#include <utility>

#include <kiln/lang/math/bits.hpp>
#include <kiln/lang/math/real.hpp>

namespace kiln {
namespace detail {

// As with `/` and `%`, a divisor of 0 gives 0, and one of -1 never traps.

template <Op Opcode, class Host, class X, class Y>
constexpr auto call_division(Host host, SourceLocation where, X&& x, Y&& y) {
  using A = element_t<X>;
  using T = Promoted<X, Y>;
  if constexpr (HostBesideUnsigned<Y, A>) {
    return call_division<Opcode>(host, where, std::forward<X>(x), beside<A>(y, where));
  } else if constexpr (!MixedSigns<A, element_t<Y>>) {
    return call_as<Opcode, T>(host, where, std::forward<X>(x), std::forward<Y>(y));
  } else if constexpr (Opcode == Op::floor_mod) {
    using Result = std::conditional_t<SignedLike<A>, T, std::make_signed_t<T>>;
    return converted<Result>(
        call<Op::mixed_mod, T>(KILN_ON_HOST(portable::kiln_mixed_mod), where,
                               converted<T>(std::forward<X>(x), where), SignedLike<A>, false,
                               converted<T>(std::forward<Y>(y), where)),
        where);
  } else {
    // The negative of an unsigned dividend needs another bit.
    using Wide = std::conditional_t<SignedLike<A>, T, std::uint64_t>;
    return converted<std::make_signed_t<Wide>>(
        call<Op::mixed_quotient, Wide>(KILN_ON_HOST(portable::kiln_mixed_quotient), where,
                                       converted<Wide>(std::forward<X>(x), where), SignedLike<A>,
                                       Opcode == Op::ceil_div,
                                       converted<Wide>(std::forward<Y>(y), where)),
        where);
  }
}

}  // namespace detail

#define KILN_DEFINE_DIVISION(name, of_floats)                                              \
  template <class X, class Y>                                                              \
    requires detail::Scalars<X, Y>                                                         \
  constexpr auto name(X&& x, Y&& y, KILN_WHERE) {                                          \
    using namespace detail;                                                                \
    if constexpr (Floating<Promoted<X, Y>>) {                                              \
      return call_division<Op::of_floats>(KILN_ON_HOST(portable::kiln_##of_floats), where, \
                                          std::forward<X>(x), std::forward<Y>(y));         \
    } else {                                                                               \
      return call_division<Op::name>(KILN_ON_HOST(portable::kiln_##name), where,           \
                                     std::forward<X>(x), std::forward<Y>(y));              \
    }                                                                                      \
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
  return call_division<Op::ceil_div>(KILN_ON_HOST(portable::kiln_ceil_div), where,
                                     std::forward<X>(x), std::forward<Y>(y));
}

}  // namespace kiln
