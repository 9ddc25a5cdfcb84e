// The GPU's instructions for integers.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/math/signs.hpp>

namespace kiln {
namespace detail {

template <class... Xs>
inline constexpr bool are_integers = (Integer<Computed<element_t<Xs>>> && ...);

template <class... Xs>
inline constexpr bool are_words = are_integers<Xs...> && ((sizeof(element_t<Xs>) <= 4) && ...);

/// The type that an operator would compute in.
template <class... Xs>
using Promoted = decltype((0 + ... + Computed<element_t<Xs>>{}));

template <Op Opcode, class Host, class X>
constexpr auto count_bits(Host host, SourceLocation where, X&& x) {
  static_assert(are_integers<X>,
                "kiln: popc, clz and ffs take 8-, 16-, 32- and 64-bit integers. For the bits of a "
                "float, use bit_cast first");
  using T = std::conditional_t<are_integers<X>, element_t<X>, int>;
  return call_as<Opcode, std::make_unsigned_t<T>, int>(host, where, std::forward<X>(x));
}

/// With mixed signs the result is signed. A mean, unlike a product's upper half, then needs 64
/// bits.
template <Op Opcode, Op Mixed, class Host, class MixedHost, class X, class Y>
constexpr auto call_integer(Host host, MixedHost mixed_host, SourceLocation where, X&& x, Y&& y) {
  static_assert(are_integers<X, Y>,
                "kiln: mulhi, hadd and rhadd take 8-, 16-, 32- and 64-bit integers");
  using A = element_t<X>;
  using B = element_t<Y>;
  using T = Promoted<X, Y>;
  if constexpr (!MixedSigns<A, B>) {
    return call_as<Opcode, T>(host, where, std::forward<X>(x), std::forward<Y>(y));
  } else if constexpr (KernelOperands<X, Y> &&
                       (HostBesideUnsigned<X, B> || HostBesideUnsigned<Y, A>)) {
    return call_as<Opcode, T>(host, where, beside<B>(std::forward<X>(x), where),
                              beside<A>(std::forward<Y>(y), where));
  } else {
    using Wide = std::conditional_t<Opcode == Op::mulhi, T, std::uint64_t>;
    return call_mixed<Mixed, Wide, std::make_signed_t<Wide>>(mixed_host, where, std::forward<X>(x),
                                                             std::forward<Y>(y));
  }
}

}  // namespace detail

/// The number of bits that are set. This and the next two look at the type's own bits.
KILN_DEFINE_MATH_1(popc, Scalars, detail::portable::kiln_popc, detail::count_bits<detail::Op::popc>)

/// The number of zeros above the highest set bit.
KILN_DEFINE_MATH_1(clz, Scalars, detail::portable::kiln_clz, detail::count_bits<detail::Op::clz>)

/// The place of the lowest set bit, from 1, or 0 if there is none.
KILN_DEFINE_MATH_1(ffs, Scalars, detail::portable::kiln_ffs, detail::count_bits<detail::Op::ffs>)

#define KILN_DEFINE_INTEGER(name)                                                              \
  template <class X, class Y>                                                                  \
    requires detail::Scalars<X, Y>                                                             \
  constexpr auto name(X&& x, Y&& y, KILN_WHERE) {                                              \
    using namespace detail;                                                                    \
    return call_integer<Op::name, Op::mixed_##name>(                                           \
        KILN_ON_HOST(portable::kiln_##name), KILN_ON_HOST(portable::kiln_mixed_##name), where, \
        std::forward<X>(x), std::forward<Y>(y));                                               \
  }
/// The upper half of the whole product.
KILN_DEFINE_INTEGER(mulhi)
/// The mean, rounded down. It cannot overflow.
KILN_DEFINE_INTEGER(hadd)
/// The mean, rounded up.
KILN_DEFINE_INTEGER(rhadd)
#undef KILN_DEFINE_INTEGER

/// The bits in reverse order.
template <detail::Scalars X>
constexpr auto brev(X&& x, KILN_WHERE) {
  using namespace detail;
  static_assert(are_integers<X> && sizeof(element_t<X>) >= 4,
                "kiln: brev takes 32- and 64-bit integers");
  return call<Op::brev, element_t<X>>(KILN_ON_HOST(portable::kiln_brev), where, std::forward<X>(x));
}

/// Four of the eight bytes of `x` and `y`. Each hexadecimal digit of `selector` picks one.
template <class X, class Y, class Selector>
  requires detail::Scalars<X, Y, Selector>
constexpr auto byte_perm(X&& x, Y&& y, Selector&& selector, KILN_WHERE) {
  using namespace detail;
  static_assert(are_words<X, Y, Selector>, "kiln: byte_perm takes 8-, 16- and 32-bit integers");
  return call_as<Op::byte_perm, unsigned>(KILN_ON_HOST(portable::kiln_byte_perm), where,
                                          std::forward<X>(x), std::forward<Y>(y),
                                          std::forward<Selector>(selector));
}

/// The product of the low 24 bits of each.
template <class X, class Y>
  requires detail::Scalars<X, Y>
constexpr auto mul24(X&& x, Y&& y, KILN_WHERE) {
  using namespace detail;
  static_assert(are_words<X, Y>, "kiln: mul24 takes 8-, 16- and 32-bit integers");
  return call_as<Op::mul24, Promoted<X, Y>>(KILN_ON_HOST(portable::kiln_mul24), where,
                                            std::forward<X>(x), std::forward<Y>(y));
}

/// `|x - y| + sum`, as an `unsigned`.
template <class X, class Y, class Sum>
  requires detail::Scalars<X, Y, Sum>
constexpr auto sad(X&& x, Y&& y, Sum&& sum, KILN_WHERE) {
  using namespace detail;
  static_assert(are_words<X, Y, Sum>, "kiln: sad takes 8-, 16- and 32-bit integers");
  using T = Promoted<X, Y>;
  if constexpr (MixedSigns<element_t<X>, element_t<Y>>) {
    return call_mixed<Op::mixed_distance, T, unsigned>(KILN_ON_HOST(portable::kiln_mixed_distance),
                                                       where, std::forward<X>(x),
                                                       std::forward<Y>(y)) +
           converted<unsigned>(std::forward<Sum>(sum), where);
  } else {
    return call<Op::sad, unsigned>(KILN_ON_HOST(portable::kiln_sad), where,
                                   converted<T>(std::forward<X>(x), where),
                                   converted<T>(std::forward<Y>(y), where),
                                   converted<unsigned>(std::forward<Sum>(sum), where));
  }
}

}  // namespace kiln
