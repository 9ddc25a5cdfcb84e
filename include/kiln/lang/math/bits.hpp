// The GPU's instructions for integers.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/math/signs.hpp>

namespace kiln {
namespace detail {

// clang-format off
// The first three get an unsigned `T`.
KILN_DEFINE_INTRINSIC(popc, nullptr, int, (T x), "{ return sizeof x == 8 ? __popcll(x) : __popc(x); }",
    { return __builtin_popcountll(x); })
KILN_DEFINE_INTRINSIC(clz, nullptr, int, (T x), "{ return sizeof x == 8 ? __clzll(x) : __clz(x) + 8 * int(sizeof x) - 32; }",
    { return (x == 0 ? 64 : __builtin_clzll(x)) + 8 * int(sizeof x) - 64; })
KILN_DEFINE_INTRINSIC(ffs, nullptr, int, (T x), "{ return sizeof x == 8 ? __ffsll(x) : __ffs(x); }",
    { return x == 0 ? 0 : __builtin_ctzll(x) + 1; })

KILN_DEFINE_INTRINSIC(brev, nullptr, T, (T x), "{ return sizeof x == 8 ? __brevll(x) : __brev(x); }", {
  unsigned long long reversed = 0;
  for (unsigned k = 0; k < 8 * sizeof x; ++k) reversed = reversed << 1 | ((x >> k & 1) != 0);
  return T(reversed);
})
KILN_DEFINE_INTRINSIC(byte_perm, nullptr, T, (T x, T y, T selector), "{ return __byte_perm(x, y, selector); }", {
  const auto bytes = (unsigned long long)y << 32 | x;
  T result = 0;
  for (int k = 0; k < 4; ++k) result |= T(bytes >> 8 * (selector >> 4 * k & 7) & 0xff) << 8 * k;
  return result;
})
KILN_DEFINE_INTRINSIC(mulhi, nullptr, T, (T x, T y),
    "{\n  if constexpr (sizeof x == 8) return T(-1) < 0 ? __mul64hi(x, y) : __umul64hi(x, y);\n"
    "  else return T(-1) < 0 ? __mulhi(x, y) : __umulhi(x, y);\n}",
    { return T(__uint128_t(x) * __uint128_t(y) >> 8 * sizeof x); })
KILN_DEFINE_INTRINSIC(mul24, nullptr, T, (T x, T y), "{ return T(-1) < 0 ? __mul24(x, y) : __umul24(x, y); }",
    { return T(unsigned(x << 8 >> 8) * unsigned(y << 8 >> 8)); })
KILN_DEFINE_INTRINSIC(sad, nullptr, unsigned, (T x, T y, unsigned sum), "{ return T(-1) < 0 ? __sad(x, y, sum) : __usad(x, y, sum); }",
    { return sum + (x < y ? unsigned(y) - unsigned(x) : unsigned(x) - unsigned(y)); })
KILN_DEFINE_PORTABLE(hadd, nullptr, T, (T x, T y), { return (x & y) + ((x ^ y) >> 1); })
KILN_DEFINE_PORTABLE(rhadd, nullptr, T, (T x, T y), { return (x | y) - ((x ^ y) >> 1); })
// These are for `call_mixed`. Each corrects the unsigned result where `x` is negative.
KILN_DEFINE_PORTABLE(mixed_mulhi, &math::mulhi_snippet, T, (T x, T y), { return kiln_mulhi(x, y) - (x > ~x ? y : 0); })
KILN_DEFINE_PORTABLE(mixed_hadd, &math::hadd_snippet, T, (T x, T y), { return kiln_hadd(x, y) - (x & ~(~T(0) >> 1)); })
KILN_DEFINE_PORTABLE(mixed_rhadd, &math::rhadd_snippet, T, (T x, T y), { return kiln_rhadd(x, y) - (x & ~(~T(0) >> 1)); })
KILN_DEFINE_PORTABLE(mixed_distance, nullptr, T, (T x, T y), { return x > ~x || x < y ? y - x : x - y; })
// clang-format on

template <class... Xs>
inline constexpr bool are_integers = (Integer<Computed<element_t<Xs>>> && ...);

template <class... Xs>
inline constexpr bool are_words = are_integers<Xs...> && ((sizeof(element_t<Xs>) <= 4) && ...);

/// The type that an operator would compute in.
template <class... Xs>
using Promoted = decltype((0 + ... + Computed<element_t<Xs>>{}));

template <const Operation& Op, class Host, class X>
constexpr auto count_bits(Host host, SourceLocation where, X&& x) {
  static_assert(are_integers<X>,
                "kiln: popc, clz and ffs take 8-, 16-, 32- and 64-bit integers. For the bits of a "
                "float, use bit_cast first");
  using T = std::conditional_t<are_integers<X>, element_t<X>, int>;
  return call_as<Op, std::make_unsigned_t<T>, int>(host, where, std::forward<X>(x));
}

/// With mixed signs the result is signed. A mean, unlike a product's upper half, then needs 64
/// bits.
template <const Operation& Op, const Operation& Mixed, class Host, class MixedHost, class X,
          class Y>
constexpr auto call_integer(Host host, MixedHost mixed_host, SourceLocation where, X&& x, Y&& y) {
  static_assert(are_integers<X, Y>,
                "kiln: mulhi, hadd and rhadd take 8-, 16-, 32- and 64-bit integers");
  using A = element_t<X>;
  using B = element_t<Y>;
  using T = Promoted<X, Y>;
  if constexpr (!MixedSigns<A, B>) {
    return call_as<Op, T>(host, where, std::forward<X>(x), std::forward<Y>(y));
  } else if constexpr (KernelOperands<X, Y> &&
                       (HostBesideUnsigned<X, B> || HostBesideUnsigned<Y, A>)) {
    return call_as<Op, T>(host, where, beside<B>(std::forward<X>(x), where),
                          beside<A>(std::forward<Y>(y), where));
  } else {
    using Wide = std::conditional_t<Op.name == "mulhi", T, std::uint64_t>;
    return call_mixed<Mixed, Wide, std::make_signed_t<Wide>>(mixed_host, where, std::forward<X>(x),
                                                             std::forward<Y>(y));
  }
}

}  // namespace detail

/// The number of bits that are set. This and the next two look at the type's own bits.
KILN_DEFINE_MATH_1(popc, Scalars, detail::portable::kiln_popc,
                   detail::count_bits<detail::math::popc>)

/// The number of zeros above the highest set bit.
KILN_DEFINE_MATH_1(clz, Scalars, detail::portable::kiln_clz, detail::count_bits<detail::math::clz>)

/// The place of the lowest set bit, from 1, or 0 if there is none.
KILN_DEFINE_MATH_1(ffs, Scalars, detail::portable::kiln_ffs, detail::count_bits<detail::math::ffs>)

#define KILN_DEFINE_INTEGER(name)                                                              \
  template <class X, class Y>                                                                  \
    requires detail::Scalars<X, Y>                                                             \
  constexpr auto name(X&& x, Y&& y, KILN_WHERE) {                                              \
    using namespace detail;                                                                    \
    return call_integer<math::name, math::mixed_##name>(                                       \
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
  return call<math::brev, element_t<X>>(KILN_ON_HOST(portable::kiln_brev), where,
                                        std::forward<X>(x));
}

/// Four of the eight bytes of `x` and `y`. Each hexadecimal digit of `selector` picks one.
template <class X, class Y, class Selector>
  requires detail::Scalars<X, Y, Selector>
constexpr auto byte_perm(X&& x, Y&& y, Selector&& selector, KILN_WHERE) {
  using namespace detail;
  static_assert(are_words<X, Y, Selector>, "kiln: byte_perm takes 8-, 16- and 32-bit integers");
  return call_as<math::byte_perm, unsigned>(KILN_ON_HOST(portable::kiln_byte_perm), where,
                                            std::forward<X>(x), std::forward<Y>(y),
                                            std::forward<Selector>(selector));
}

/// The product of the low 24 bits of each.
template <class X, class Y>
  requires detail::Scalars<X, Y>
constexpr auto mul24(X&& x, Y&& y, KILN_WHERE) {
  using namespace detail;
  static_assert(are_words<X, Y>, "kiln: mul24 takes 8-, 16- and 32-bit integers");
  return call_as<math::mul24, Promoted<X, Y>>(KILN_ON_HOST(portable::kiln_mul24), where,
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
    return call_mixed<math::mixed_distance, T, unsigned>(
               KILN_ON_HOST(portable::kiln_mixed_distance), where, std::forward<X>(x),
               std::forward<Y>(y)) +
           converted<unsigned>(std::forward<Sum>(sum), where);
  } else {
    return call<math::sad, unsigned>(KILN_ON_HOST(portable::kiln_sad), where,
                                     converted<T>(std::forward<X>(x), where),
                                     converted<T>(std::forward<Y>(y), where),
                                     converted<unsigned>(std::forward<Sum>(sum), where));
  }
}

}  // namespace kiln
