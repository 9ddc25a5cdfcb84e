// Functions of integers: the GPU's bit instructions, and division that rounds down or up. Where a
// signed operand meets an unsigned one they go by value, unlike C++'s operators.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/core/geometry.hpp>
#include <kiln/lang/math/define_function.hpp>

namespace kiln {
namespace detail {

/// A signed host integer, such as the 255 of `min(x, 255)`, beside an unsigned value of type `T`.
template <class X, class T>
concept HostBesideUnsigned = HostValue<X> && SignedLike<Plain<X>> && MixedSigns<Plain<X>, T>;

/// Makes an operand unsigned if it is `HostBesideUnsigned`, so that the result keeps the other
/// operand's type `T`. A negative one would make the result negative, so it is an error.
template <class T, class X>
constexpr decltype(auto) beside(X&& operand, SourceLocation where) {
  if constexpr (HostBesideUnsigned<X, T>) {
    using Unsigned = std::common_type_t<Plain<X>, T>;
    if (!fits<Unsigned>(operand)) {
      fail<TraceError>(Builder::is_active() ? Builder::current(where).where() : where,
                       {"one operand is ", static_cast<Index>(operand),
                        ", but the result has the type of the other, which is unsigned. Convert "
                        "that one with cast<Index>(...)"});
    }
    return static_cast<Unsigned>(operand);
  } else {
    return std::forward<X>(operand);
  }
}

/// `converted`, but an integer that `T` cannot hold becomes the nearest one that it can.
template <class T, class X>
constexpr auto saturated_to(X&& value, SourceLocation where) {
  if constexpr (!HostValue<X>) {
    return Var<T>(FromNode{node_saturated<T>(std::forward<X>(value), where)});
  } else {
    return nearest<T>(value);
  }
}

/// Calls a function that takes the bits of a signed operand and an unsigned one, in that order, as
/// unsigned `T`s. The operands may come in either order.
template <Op Opcode, class T, class Result, class X, class Y>
constexpr auto call_mixed_signs(SourceLocation where, X&& x, Y&& y) {
  if constexpr (SignedLike<element_t<X>>) {
    return converted<Result>(call_as<Opcode, T>(where, std::forward<X>(x), std::forward<Y>(y)),
                             where);
  } else {
    return call_mixed_signs<Opcode, T, Result>(where, std::forward<Y>(y), std::forward<X>(x));
  }
}

template <class... Xs>
inline constexpr bool are_integers = (Integer<Computed<element_t<Xs>>> && ...);

template <class... Xs>
inline constexpr bool are_up_to_32_bits =
    are_integers<Xs...> && ((sizeof(element_t<Xs>) <= 4) && ...);

/// The type that an operator would compute in.
template <class... Xs>
using Promoted = decltype((0 + ... + Computed<element_t<Xs>>{}));

template <Op Opcode, class X>
constexpr auto count_bits(SourceLocation where, X&& x) {
  static_assert(are_integers<X>,
                "kiln: popc, clz and ffs take 8-, 16-, 32- and 64-bit integers. For the bits of a "
                "float, use bit_cast first");
  using T = std::conditional_t<are_integers<X>, element_t<X>, int>;
  return call_as<Opcode, std::make_unsigned_t<T>, int>(where, std::forward<X>(x));
}

/// Mixed signs give a signed result. A mean, unlike a product's upper half, then needs 64 bits.
template <Op Opcode, Op Mixed, class X, class Y>
constexpr auto call_integer(SourceLocation where, X&& x, Y&& y) {
  static_assert(are_integers<X, Y>,
                "kiln: mulhi, hadd and rhadd take 8-, 16-, 32- and 64-bit integers");
  using A = element_t<X>;
  using B = element_t<Y>;
  using T = Promoted<X, Y>;
  if constexpr (!MixedSigns<A, B>) {
    return call_as<Opcode, T>(where, std::forward<X>(x), std::forward<Y>(y));
  } else if constexpr (KernelOperands<X, Y> &&
                       (HostBesideUnsigned<X, B> || HostBesideUnsigned<Y, A>)) {
    return call_as<Opcode, T>(where, beside<B>(std::forward<X>(x), where),
                              beside<A>(std::forward<Y>(y), where));
  } else {
    using Wide = std::conditional_t<Opcode == Op::mulhi, T, std::uint64_t>;
    return call_mixed_signs<Mixed, Wide, std::make_signed_t<Wide>>(where, std::forward<X>(x),
                                                                   std::forward<Y>(y));
  }
}

/// As with `/` and `%`, an integer divisor of 0 gives 0, and one of -1 never traps.
template <Op Opcode, Op OfFloats = Opcode, class X, class Y>
constexpr auto call_division(SourceLocation where, X&& x, Y&& y) {
  using A = element_t<X>;
  using T = Promoted<X, Y>;
  if constexpr (Floating<T>) {
    static_assert(Opcode != Op::ceil_div,
                  "kiln: ceil_div takes integers. For floats, write ceil(x / y)");
    return call_as<OfFloats, T>(where, std::forward<X>(x), std::forward<Y>(y));
  } else if constexpr (HostBesideUnsigned<Y, A>) {
    return call_division<Opcode>(where, std::forward<X>(x), beside<A>(y, where));
  } else if constexpr (!MixedSigns<A, element_t<Y>>) {
    return call_as<Opcode, T>(where, std::forward<X>(x), std::forward<Y>(y));
  } else if constexpr (Opcode == Op::floor_mod) {
    using Result = std::conditional_t<SignedLike<A>, T, std::make_signed_t<T>>;
    return converted<Result>(
        call<Op::mixed_mod, T>(where, converted<T>(std::forward<X>(x), where), SignedLike<A>, false,
                               converted<T>(std::forward<Y>(y), where)),
        where);
  } else {
    // The negative of an unsigned dividend needs another bit.
    using Wide = std::conditional_t<SignedLike<A>, T, std::uint64_t>;
    return converted<std::make_signed_t<Wide>>(
        call<Op::mixed_quotient, Wide>(where, converted<Wide>(std::forward<X>(x), where),
                                       SignedLike<A>, Opcode == Op::ceil_div,
                                       converted<Wide>(std::forward<Y>(y), where)),
        where);
  }
}

}  // namespace detail

/// The number of bits that are set. `popc`, `clz` and `ffs` do not promote narrow integers.
KILN_DEFINE_MATH_1(popc, Scalars, count_bits<Op::popc>)

/// The number of zeros above the highest set bit.
KILN_DEFINE_MATH_1(clz, Scalars, count_bits<Op::clz>)

/// The place of the lowest set bit, from 1, or 0 if there is none.
KILN_DEFINE_MATH_1(ffs, Scalars, count_bits<Op::ffs>)

/// The upper half of the whole product.
KILN_DEFINE_MATH_2(mulhi, Scalars, call_integer<Op::mulhi, Op::mixed_mulhi>)

/// The mean, rounded down. It cannot overflow.
KILN_DEFINE_MATH_2(hadd, Scalars, call_integer<Op::hadd, Op::mixed_hadd>)

/// The mean, rounded up.
KILN_DEFINE_MATH_2(rhadd, Scalars, call_integer<Op::rhadd, Op::mixed_rhadd>)

/// The bits in reverse order.
template <detail::Scalars X>
constexpr auto brev(X&& x, KILN_WHERE) {
  using namespace detail;
  static_assert(are_integers<X> && sizeof(element_t<X>) >= 4,
                "kiln: brev takes 32- and 64-bit integers");
  return call<Op::brev, element_t<X>>(where, std::forward<X>(x));
}

/// Four of the eight bytes of `x` and `y`. Each hexadecimal digit of `selector` picks one.
template <class X, class Y, class Selector>
  requires detail::Scalars<X, Y, Selector>
constexpr auto byte_perm(X&& x, Y&& y, Selector&& selector, KILN_WHERE) {
  using namespace detail;
  static_assert(are_up_to_32_bits<X, Y, Selector>,
                "kiln: byte_perm takes 8-, 16- and 32-bit integers");
  return call_as<Op::byte_perm, unsigned>(where, std::forward<X>(x), std::forward<Y>(y),
                                          std::forward<Selector>(selector));
}

/// The product of the low 24 bits of each.
template <class X, class Y>
  requires detail::Scalars<X, Y>
constexpr auto mul24(X&& x, Y&& y, KILN_WHERE) {
  using namespace detail;
  static_assert(are_up_to_32_bits<X, Y>, "kiln: mul24 takes 8-, 16- and 32-bit integers");
  return call_as<Op::mul24, Promoted<X, Y>>(where, std::forward<X>(x), std::forward<Y>(y));
}

/// `|x - y| + sum`, as an `unsigned`.
template <class X, class Y, class Sum>
  requires detail::Scalars<X, Y, Sum>
constexpr auto sad(X&& x, Y&& y, Sum&& sum, KILN_WHERE) {
  using namespace detail;
  static_assert(are_up_to_32_bits<X, Y, Sum>, "kiln: sad takes 8-, 16- and 32-bit integers");
  using T = Promoted<X, Y>;
  if constexpr (MixedSigns<element_t<X>, element_t<Y>>) {
    return call_mixed_signs<Op::mixed_distance, T, unsigned>(where, std::forward<X>(x),
                                                             std::forward<Y>(y)) +
           converted<unsigned>(std::forward<Sum>(sum), where);
  } else {
    return call<Op::sad, unsigned>(where, converted<T>(std::forward<X>(x), where),
                                   converted<T>(std::forward<Y>(y), where),
                                   converted<unsigned>(std::forward<Sum>(sum), where));
  }
}

/// The quotient, rounded down, as Python's `//` gives it.
KILN_DEFINE_MATH_2(floor_div, Scalars, call_division<Op::floor_div, Op::floor_fdiv>)

/// What `floor_div` leaves, which has the divisor's sign.
KILN_DEFINE_MATH_2(floor_mod, Scalars, call_division<Op::floor_mod, Op::floor_fmod>)

/// The quotient, rounded up. Unlike `(x + y - 1) / y`, it cannot overflow.
KILN_DEFINE_MATH_2(ceil_div, Scalars, call_division<Op::ceil_div>)

}  // namespace kiln
