// The GPU's approximations of `float` functions. The host and the CPU device use the full ones.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/math/parts.hpp>

// clang-format off
/// The functions that PTX has an instruction for, beside those of `KILN_FAST_MATH`.
#define KILN_FAST_INSTRUCTIONS(X) X(exp2, 1) X(tanh, 1) X(sqrt, 1) X(rsqrt, 1) X(rcp, 1)
// clang-format on

namespace kiln {
namespace detail {
/// A 16-bit float stays one. All else is a `float`, but a kernel's `double` is not narrowed
/// unasked.
template <class... Xs>
struct FastReal {
  static_assert(!((KernelValue<Xs> && std::is_same_v<element_t<Xs>, double>) || ...),
                "kiln: the fast:: functions take float, Half, BFloat16 and integers. For a double, "
                "use the full function, or cast<float>(x)");
  using type = std::conditional_t<HalfFloat<Real<Xs...>>, Real<Xs...>, float>;
};

template <Op Opcode, class Host, class... Xs>
auto call_fast(Host host, SourceLocation where, Xs&&... operands) {
  return call_as<Opcode, typename FastReal<Xs...>::type>(host, where,
                                                         std::forward<Xs>(operands)...);
}

}  // namespace detail

namespace fast {

#define KILN_FUNCTION(name, count) \
  KILN_DEFINE_MATH_##count(name, Scalars, kiln::name, detail::call_fast<detail::Op::fast_##name>)
#define KILN_INSTRUCTION(name, count)                                   \
  KILN_DEFINE_MATH_1(name, Scalars, detail::portable::kiln_fast_##name, \
                     detail::call_fast<detail::Op::fast_##name>)
KILN_FAST_MATH(KILN_FUNCTION)
KILN_FAST_INSTRUCTIONS(KILN_INSTRUCTION)
#undef KILN_INSTRUCTION
#undef KILN_FUNCTION

template <detail::Scalars X, detail::Scalars Y>
auto divide(X&& x, Y&& y, KILN_WHERE) {
  return detail::call_fast<detail::Op::fast_divide>([](float a, float b) { return a / b; }, where,
                                                    std::forward<X>(x), std::forward<Y>(y));
}

template <detail::Scalars X>
auto sincos(X&& x, KILN_WHERE) {
  using T = typename detail::FastReal<X>::type;
  return detail::call_pair<detail::Op::fast_sincos, T>(KILN_ON_HOST(kiln::sincos), where,
                                                       std::forward<X>(x));
}

}  // namespace fast
}  // namespace kiln
